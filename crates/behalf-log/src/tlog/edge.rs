//! The right edge of a tree: all that growing it needs, whatever its size.

use behalf_digest::Digest;
use behalf_merkle::{ProofError, Subtrees, leaf_hash, tree_hash};

use super::{Layer, LogDir, LogError, TILE_WIDTH, Tile};

/// A file to write.
pub(super) type TileFile = (String, Vec<u8>);

#[derive(Debug, Default)]
pub(super) struct Edge {
    pub(super) size: u64,
    /// The hashes of each level's partial tile.
    levels: [Vec<Digest>; 8],
    /// The partial entry bundle.
    bundle: Vec<u8>,
}

impl Edge {
    /// Reads the edge of the tree of `size`. `None` unless it gives `root`, and the last bundle
    /// holds the entries that it should.
    pub(super) fn read(log: &LogDir, size: u64, root: &Digest) -> Result<Option<Self>, LogError> {
        let mut edge = Self { size, ..Self::default() };
        for (level, hashes) in (0..).zip(&mut edge.levels) {
            if let Some(tile) = partial(Layer::Hashes(level), size) {
                *hashes = log.hashes(tile)?;
            }
        }
        let first = size.saturating_sub(1) / TILE_WIDTH;
        let (mut entries, mut entry, mut leaves) =
            (log.entries(first, size), Vec::new(), Vec::new());
        while entries.read_entry(&mut entry)?.is_some() {
            leaves.push(leaf_hash(&entry));
            frame(&entry, &mut edge.bundle);
            entry.clear();
        }
        if size.is_multiple_of(TILE_WIDTH) {
            edge.bundle.clear();
        }
        let last_tile = Tile::at(Layer::Hashes(0), first, size);
        let whole = leaves.len() as u64 == last_tile.map_or(0, |tile| tile.width)
            && leaves == last_tile.map(|tile| log.hashes(tile)).transpose()?.unwrap_or_default();
        Ok((whole && edge.root_at(size).as_ref() == Ok(root)).then_some(edge))
    }

    /// Adds entries of at most 65,535 bytes, and gives every tile that has changed.
    pub(super) fn extend<'e>(&mut self, entries: impl Iterator<Item = &'e [u8]>) -> Vec<TileFile> {
        let (before, mut files) = (self.size, Vec::new());
        let full = |layer, index| Tile { layer, index, width: TILE_WIDTH }.path();
        for entry in entries {
            frame(entry, &mut self.bundle);
            let (mut hash, mut index) = (leaf_hash(entry), self.size / TILE_WIDTH);
            self.size += 1;
            if self.size.is_multiple_of(TILE_WIDTH) {
                let next = Vec::with_capacity(self.bundle.len() + self.bundle.len() / 8);
                files
                    .push((full(Layer::Entries, index), std::mem::replace(&mut self.bundle, next)));
            }
            for (level, hashes) in (0..).zip(&mut self.levels) {
                hashes.push(hash);
                if (hashes.len() as u64) < TILE_WIDTH {
                    break;
                }
                files.push((full(Layer::Hashes(level), index), joined(hashes)));
                (hash, index) = (tree_hash(hashes.drain(..)), index / TILE_WIDTH);
            }
        }
        let changed =
            |layer| partial(layer, self.size).filter(|tile| Some(*tile) != partial(layer, before));
        files.extend(changed(Layer::Entries).map(|tile| (tile.path(), self.bundle.clone())));
        let levels = (0..).zip(&self.levels);
        files.extend(levels.filter_map(|(level, hashes)| {
            Some((changed(Layer::Hashes(level))?.path(), joined(hashes)))
        }));
        files
    }
}

/// Only the subtrees along the edge, which are enough for the root.
impl Subtrees for Edge {
    type Error = ProofError;

    fn subtree(&self, height: u32, index: u64) -> Result<Digest, ProofError> {
        let (start, count) = (((index << (height % 8)) % TILE_WIDTH) as usize, 1 << (height % 8));
        let hashes =
            self.levels.get(height as usize / 8).and_then(|level| level.get(start..start + count));
        let outside = ProofError::OutsideTree { position: index << height, size: self.size };
        Ok(tree_hash(hashes.ok_or(outside)?.iter().copied()))
    }
}

/// Where a layer of the tree of `size` ends: the index of its first tile that is not full.
pub(super) fn open_index(layer: Layer, size: u64) -> u64 {
    layer.items(size) / TILE_WIDTH
}

pub(super) fn partial(layer: Layer, size: u64) -> Option<Tile> {
    Tile::at(layer, open_index(layer, size), size)
}

fn frame(entry: &[u8], bundle: &mut Vec<u8>) {
    bundle.extend((entry.len() as u16).to_be_bytes());
    bundle.extend_from_slice(entry);
}

fn joined(hashes: &[Digest]) -> Vec<u8> {
    hashes.iter().flat_map(Digest::as_bytes).copied().collect()
}
