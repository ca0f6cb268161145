use std::fmt;
use std::io;

use behalf_digest::Digest;
use behalf_dsse::{SignError, Signer};
use behalf_merkle::{Subtrees, verify_consistency};

use super::edge::{Edge, open_index, partial};
use super::{
    CHECKPOINT_FILE, Checkpoint, Layer, LogDir, LogError, MAX_ENTRY_BYTES, SignedNote, TILE_WIDTH,
    Tile, VKEY_FILE, VerifierKey,
};
use crate::Storage;

/// Why a log did not grow.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AppendError {
    /// The folder does not hold the tree that was last signed, so any new tree would fork the log.
    #[error(
        "the log's folder does not hold the {0} entries that were signed: it was cut, altered or restored. Put the whole folder back, or start a new log"
    )]
    Diverged(u64),
    /// The checkpoint is damaged, or is absent with nothing else to say what was signed.
    #[error("the log's checkpoint is absent, damaged or not this log's")]
    Checkpoint,
    /// An entry's length does not fit in 16 bits.
    #[error("an entry of {0} bytes passes the limit of 65,535")]
    TooLarge(usize),
    /// Reading failed.
    #[error("cannot read the log: {0}")]
    Read(#[from] LogError),
    /// Writing failed.
    #[error("cannot write the log: {0}")]
    Write(#[from] io::Error),
    /// The checkpoint could not be signed.
    #[error(transparent)]
    Sign(#[from] SignError),
}

/// A log with the means to write and sign it. The caller keeps other writers out.
#[derive(Clone, Copy)]
pub struct Appender<'a> {
    /// The log, for reading.
    pub log: &'a LogDir,
    /// The same folder, for writing.
    pub storage: &'a dyn Storage,
    /// The log's origin and public key.
    pub vkey: &'a VerifierKey,
    /// Its private key.
    pub signer: &'a dyn Signer,
}

/// A tree that the log's folder has been seen to hold.
#[derive(Debug)]
pub struct OpenLog<'a> {
    appender: Appender<'a>,
    edge: Edge,
    tree: Checkpoint,
    published: Option<Checkpoint>,
}

impl<'a> Appender<'a> {
    /// Starts a log with no entries, and gives the tree to remember.
    pub fn create(self) -> Result<Checkpoint, AppendError> {
        self.storage.write(&[(VKEY_FILE.into(), format!("{}\n", self.vkey).into())])?;
        let empty = Checkpoint { origin: self.vkey.name().into(), size: 0, root: Digest::of("") };
        Ok(self.open(Some(&empty))?.publish()?.tree)
    }

    /// Opens the log at the later of its own checkpoint and `remembered`: the last tree that
    /// [`OpenLog::append`] had the caller commit. That memory, kept outside the log's folder, is
    /// what stops a cut or restored folder from being signed anew.
    pub fn open(self, remembered: Option<&Checkpoint>) -> Result<OpenLog<'a>, AppendError> {
        let open = |note: Vec<u8>| Ok(SignedNote::parse(&note)?.verify([self.vkey])?.0);
        let published = self.log.checkpoint()?.map(open).transpose();
        let published = published.map_err(|_: super::CheckpointError| AppendError::Checkpoint)?;
        let known = || published.iter().chain(remembered);
        let tree = known().max_by_key(|tree| tree.size).ok_or(AppendError::Checkpoint)?.clone();
        let extends = |older: &Checkpoint| {
            let proof = self.log.tiles(tree.size).prove_consistency(older.size, tree.size);
            proof.is_ok_and(|proof| {
                verify_consistency((older.size, older.root), (tree.size, tree.root), &proof).is_ok()
            })
        };
        let edge = Edge::read(self.log, tree.size, &tree.root)?.filter(|_| known().all(extends));
        Ok(OpenLog {
            appender: self,
            edge: edge.ok_or(AppendError::Diverged(tree.size))?,
            tree,
            published,
        })
    }
}

impl OpenLog<'_> {
    /// The tree so far.
    pub fn tree(&self) -> &Checkpoint {
        &self.tree
    }

    /// Adds entries, in an order that any crash leaves whole: the tiles become durable, then
    /// `commit` durably remembers the new tree, and only then is it signed and published.
    pub fn append<E: From<AppendError>>(
        mut self,
        entries: &[impl AsRef<[u8]>],
        commit: impl FnOnce(&Checkpoint) -> Result<(), E>,
    ) -> Result<Self, E> {
        let entries = entries.iter().map(AsRef::as_ref);
        if let Some(entry) = entries.clone().find(|entry| entry.len() > MAX_ENTRY_BYTES) {
            return Err(AppendError::TooLarge(entry.len()).into());
        }
        self.appender.storage.write(&self.edge.extend(entries)).map_err(AppendError::from)?;
        self.tree.size = self.edge.size;
        self.tree.root =
            self.edge.root_at(self.edge.size).map_err(|error| AppendError::Read(error.into()))?;
        commit(&self.tree)?;
        Ok(self.publish()?)
    }

    /// Publishes the checkpoint, if a crash has left it behind, and removes superseded tiles.
    pub fn publish(mut self) -> Result<Self, AppendError> {
        if self.published.as_ref() != Some(&self.tree) {
            let Appender { storage, vkey, signer, .. } = self.appender;
            storage.write(&[(
                CHECKPOINT_FILE.into(),
                self.tree.sign(vkey, signer)?.as_str().into(),
            )])?;
            let before = self.published.replace(self.tree.clone()).map_or(0, |before| before.size);
            let hashes = (0..8).map(Layer::Hashes);
            hashes.chain([Layer::Entries]).try_for_each(|layer| self.tidy(layer, before))?;
        }
        Ok(self)
    }

    /// Removes the partial tiles that this tree supersedes, and any tile that an append wrote
    /// and never committed.
    fn tidy(&self, layer: Layer, before: u64) -> io::Result<()> {
        let Appender { log, storage, .. } = self.appender;
        let (open, current) = (open_index(layer, self.tree.size), partial(layer, self.tree.size));
        for index in open_index(layer, before).saturating_sub(1).. {
            let full = Tile { layer, index, width: TILE_WIDTH };
            let stored = log.stored_widths(full);
            if index > open && stored.is_empty() {
                break;
            }
            let stale = stored.iter().map(|&width| Tile { width, ..full });
            let mut stale = stale
                .filter(|tile| Some(*tile) != current && (index >= open || *tile != full))
                .peekable();
            if stale.peek().is_some() {
                stale.try_for_each(|tile| storage.remove(&tile.path()))?;
                if current.is_none_or(|tile| tile.index != index) {
                    storage.remove(&full.partials_path())?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Appender<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Appender")
            .field("log", self.log)
            .field("vkey", self.vkey)
            .finish_non_exhaustive()
    }
}
