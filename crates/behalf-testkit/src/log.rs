use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use behalf_digest::Digest;
use behalf_log::tlog::{
    CHECKPOINT_FILE, Checkpoint, Layer, SignedNote, TILE_WIDTH, Tile, VKEY_FILE,
};
use behalf_merkle::{Subtrees, Tree, leaf_hash};

use crate::World;

/// Writes a whole log at once, with no care for crashes.
#[derive(Debug)]
pub struct LogWriter {
    folder: PathBuf,
    leaves: Vec<Digest>,
    bundle: Vec<u8>,
}

impl LogWriter {
    /// A log in `folder`.
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), leaves: Vec::new(), bundle: Vec::new() }
    }

    /// Adds an entry.
    pub fn push(&mut self, entry: &[u8]) -> Result<()> {
        self.bundle.extend(u16::try_from(entry.len())?.to_be_bytes());
        self.bundle.extend(entry);
        self.leaves.push(leaf_hash(entry));
        if (self.leaves.len() as u64).is_multiple_of(TILE_WIDTH) {
            self.write_bundle()
        } else {
            Ok(())
        }
    }

    /// Writes the tiles, the key and the checkpoint, and gives the checkpoint.
    pub fn finish(mut self, world: &World) -> Result<SignedNote> {
        self.write_bundle()?;
        let tree: Tree = self.leaves.iter().copied().collect();
        for level in 0..8 {
            for tile in (0..).map_while(|index| Tile::at(Layer::Hashes(level), index, tree.size()))
            {
                let hash = |offset| {
                    tree.subtree(8 * u32::from(level), tile.index * TILE_WIDTH + offset)
                        .map(|it| *it.as_bytes())
                };
                self.write(
                    &tile.path(),
                    &(0..tile.width).map(hash).collect::<Result<Vec<_>, _>>()?.concat(),
                )?;
            }
        }
        let checkpoint =
            Checkpoint { origin: world.vkey.name().into(), size: tree.size(), root: tree.root() };
        let note = checkpoint.sign(&world.vkey, &world.log_key)?;
        self.write(VKEY_FILE, format!("{}\n", world.vkey).as_bytes())?;
        self.write(CHECKPOINT_FILE, note.as_str().as_bytes())?;
        Ok(note)
    }

    fn write_bundle(&mut self) -> Result<()> {
        let (size, bundle) = (self.leaves.len() as u64, std::mem::take(&mut self.bundle));
        let tile = Tile::at(Layer::Entries, size.saturating_sub(1) / TILE_WIDTH, size);
        tile.filter(|_| !bundle.is_empty()).map_or(Ok(()), |tile| self.write(&tile.path(), &bundle))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.folder.join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, bytes)?)
    }
}
