use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;

use behalf_digest::Digest;
use behalf_merkle::{ProofError, Subtrees, tree_hash};
use serde::Deserialize;

use super::{Layer, TILE_WIDTH, Tile, VerifierKey, parse_decimal};
use crate::CarriedKeys;

/// Where a log keeps its signed checkpoint.
pub const CHECKPOINT_FILE: &str = "checkpoint";
/// Where a log carries its own verifier key.
pub const VKEY_FILE: &str = "keys/checkpoint.vkey";
/// Where a log may carry its emitters' keys.
pub const EMITTERS_FILE: &str = "keys/emitters.json";

/// The most bytes in a checkpoint or a key file.
const MAX_FILE_BYTES: u64 = 8 << 20;

/// Why a part of a log cannot be had.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    /// A file cannot be read, or does not hold what it should.
    #[error("{name}: {cause}")]
    File {
        /// Its path in the log's folder.
        name: String,
        /// What is wrong with it.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A proof was asked for a position outside the tree.
    #[error(transparent)]
    Proof(#[from] ProofError),
}

impl LogError {
    fn in_file(name: &str, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::File { name: name.into(), cause: cause.into() }
    }
}

/// A log's folder, for reading. Nothing that it returns has been checked.
#[derive(Clone, Debug)]
pub struct LogDir {
    path: PathBuf,
}

impl LogDir {
    /// The log in this folder.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// The bytes of the checkpoint, if there is one.
    pub fn checkpoint(&self) -> Result<Option<Vec<u8>>, LogError> {
        self.open(CHECKPOINT_FILE)?.map(|file| read_small(CHECKPOINT_FILE, file)).transpose()
    }

    /// The verifier key that the log carries, if it does.
    pub fn carried_vkey(&self) -> Result<Option<VerifierKey>, LogError> {
        let parse =
            |text: String| text.parse().map_err(|error| LogError::in_file(VKEY_FILE, error));
        self.read_text(VKEY_FILE)?.map(parse).transpose()
    }

    /// The emitter keys that the log carries.
    pub fn carried_emitters(&self) -> Result<CarriedKeys, LogError> {
        #[derive(Deserialize)]
        struct Set {
            keys: CarriedKeys,
        }
        let Some(text) = self.read_text(EMITTERS_FILE)? else { return Ok(CarriedKeys::default()) };
        let set = serde_json::from_str::<Set>(&text);
        set.map(|set| set.keys).map_err(|error| LogError::in_file(EMITTERS_FILE, error))
    }

    /// The hashes in a tile: as many of its `width` as are there.
    pub fn hashes(&self, tile: Tile) -> Result<Vec<Digest>, LogError> {
        let Some(file) = self.open_tile(tile)? else { return Ok(Vec::new()) };
        let bytes = read_small(&tile.path(), file.take(tile.width * 32))?;
        Ok(bytes.as_chunks().0.iter().copied().map(Digest::from).collect())
    }

    /// The entries of the tree of `size`, in order, from the start of the bundle `first_bundle`.
    pub fn entries(&self, first_bundle: u64, size: u64) -> Entries<'_> {
        Entries { log: self, size, next: first_bundle.saturating_mul(TILE_WIDTH), bundle: None }
    }

    /// The entries at these indexes and [offsets](Offsets) of the tree of `size`. One that is not
    /// there is empty, so check each against its leaf hash.
    pub fn entries_at(
        &self,
        places: impl IntoIterator<Item = (u64, u32)>,
        size: u64,
    ) -> Result<Vec<Vec<u8>>, LogError> {
        let mut open = None;
        let read = |(index, offset): (u64, u32)| {
            let Some(tile) = Tile::at(Layer::Entries, index / TILE_WIDTH, size) else {
                return Ok(Vec::new());
            };
            if open.as_ref().is_none_or(|(opened, _)| *opened != tile) {
                open = self.open_tile(tile)?.map(|file| (tile, file));
            }
            let (Some((_, bundle)), mut entry) = (&mut open, Vec::new()) else {
                return Ok(Vec::new());
            };
            bundle
                .seek(SeekFrom::Start(offset.into()))
                .and_then(|_| read_framed(bundle, &mut entry))
                .map_err(|error| LogError::in_file(&tile.path(), error))?;
            Ok(entry)
        };
        places.into_iter().map(read).collect()
    }

    /// The hashes of the tree of `size`, as a source of proofs.
    pub fn tiles(&self, size: u64) -> Tiles<'_> {
        Tiles { log: self, size, read: RefCell::default() }
    }

    /// Opens the file that best serves for `tile`: its own, else the narrowest that is wider, else
    /// the widest that is narrower.
    fn open_tile(&self, tile: Tile) -> Result<Option<File>, LogError> {
        if let Some(file) = self.open(&tile.path())? {
            return Ok(Some(file));
        }
        // An appender may replace the one that was listed before it is opened.
        for _ in 0..8 {
            let nearest = self
                .stored_widths(tile)
                .into_iter()
                .min_by_key(|width| (*width < tile.width, width.abs_diff(tile.width)));
            let Some(width) = nearest else { break };
            if let Some(file) = self.open(&Tile { width, ..tile }.path())? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// The widths at which there is a file for this tile's position.
    pub(super) fn stored_widths(&self, tile: Tile) -> Vec<u64> {
        let partials = fs::read_dir(self.path.join(tile.partials_path())).into_iter().flatten();
        let widths = partials.filter_map(|file| parse_decimal(file.ok()?.file_name().to_str()?));
        let mut widths: Vec<_> = widths.filter(|width| *width < TILE_WIDTH).collect();
        widths.extend(
            self.path
                .join(Tile { width: TILE_WIDTH, ..tile }.path())
                .exists()
                .then_some(TILE_WIDTH),
        );
        widths
    }

    fn open(&self, name: &str) -> Result<Option<File>, LogError> {
        let path = self.path.join(name);
        // Looks before opening, since opening a pipe would wait for ever.
        let opened = fs::metadata(&path).and_then(|found| {
            if found.is_file() {
                File::open(&path)
            } else {
                Err(io::Error::other("not a regular file"))
            }
        });
        match opened {
            Ok(file) => Ok(Some(file)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(LogError::in_file(name, error)),
        }
    }

    fn read_text(&self, name: &str) -> Result<Option<String>, LogError> {
        let Some(file) = self.open(name)? else { return Ok(None) };
        let bytes = read_small(name, behalf_json::as_utf8(file))?;
        String::from_utf8(bytes).map(Some).map_err(|error| LogError::in_file(name, error))
    }
}

fn read_small(name: &str, file: impl Read) -> Result<Vec<u8>, LogError> {
    let mut bytes = Vec::new();
    match file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes) {
        Ok(length) if length as u64 > MAX_FILE_BYTES => {
            Err(LogError::in_file(name, "it passes the limit of 8 MiB"))
        }
        Ok(_) => Ok(bytes),
        Err(error) => Err(LogError::in_file(name, error)),
    }
}

/// Streams a log's entries.
#[derive(Debug)]
pub struct Entries<'a> {
    log: &'a LogDir,
    size: u64,
    next: u64,
    bundle: Option<BufReader<File>>,
}

impl Entries<'_> {
    /// Appends the next entry to `out` and gives its index. `None` after the last, and from the
    /// first that is missing.
    pub fn read_entry(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>, LogError> {
        let tile = Tile::at(Layer::Entries, self.next / TILE_WIDTH, self.size);
        let Some(tile) = tile.filter(|_| self.next < self.size) else { return Ok(None) };
        if self.next.is_multiple_of(TILE_WIDTH) {
            let file = self.log.open_tile(tile)?;
            self.bundle = file.map(|file| BufReader::with_capacity(1 << 17, file));
        }
        let Some(bundle) = &mut self.bundle else { return Ok(None) };
        let found =
            read_framed(bundle, out).map_err(|error| LogError::in_file(&tile.path(), error))?;
        self.next += u64::from(found);
        Ok(found.then(|| self.next - 1))
    }
}

/// Appends the next entry of a bundle to `out`, and says whether all of it was there.
fn read_framed(bundle: &mut impl Read, out: &mut Vec<u8>) -> io::Result<bool> {
    let (start, mut length) = (out.len(), [0; 2]);
    let read = bundle.read_exact(&mut length).and_then(|()| {
        out.resize(start + usize::from(u16::from_be_bytes(length)), 0);
        bundle.read_exact(out.get_mut(start..).unwrap_or_default())
    });
    match read {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            out.truncate(start);
            Ok(false)
        }
        read => read.map(|()| true),
    }
}

/// Tells where each of a log's entries lies in its bundle, which never changes as the log grows.
#[derive(Debug, Default)]
pub struct Offsets(u32);

impl Offsets {
    /// The offset of the next entry, which has this index and length. Start at a bundle's first.
    pub fn next(&mut self, index: u64, length: usize) -> u32 {
        let offset = if index.is_multiple_of(TILE_WIDTH) { 0 } else { self.0 };
        self.0 = offset + 2 + length as u32;
        offset
    }
}

/// A tree's hash tiles, each read once. Check any proof made from them against a signed root.
#[derive(Debug)]
pub struct Tiles<'a> {
    log: &'a LogDir,
    size: u64,
    read: RefCell<HashMap<Tile, Vec<Digest>>>,
}

impl Subtrees for Tiles<'_> {
    type Error = LogError;

    fn subtree(&self, height: u32, index: u64) -> Result<Digest, LogError> {
        let (level, count) = ((height / 8).min(8) as u8, 1u64 << (height % 8));
        let first = index.saturating_mul(count);
        let tile = Tile::at(Layer::Hashes(level), first / TILE_WIDTH, self.size);
        let position = index.saturating_mul(2u64.saturating_pow(height));
        let tile = tile.ok_or(ProofError::OutsideTree { position, size: self.size })?;
        let mut read = self.read.borrow_mut();
        let hashes = match read.entry(tile) {
            Entry::Occupied(hashes) => hashes.into_mut(),
            Entry::Vacant(place) => place.insert(self.log.hashes(tile)?),
        };
        let start = (first % TILE_WIDTH) as usize;
        let hashes = hashes.get(start..start + count as usize);
        let hashes =
            hashes.ok_or_else(|| LogError::in_file(&tile.path(), "missing or too short"))?;
        Ok(tree_hash(hashes.iter().copied()))
    }
}
