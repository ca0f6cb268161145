//! Bringing the parts of a home back into step, after one was lost or restored from a backup.
//!
//! The last tree that may have been signed is kept twice outside the log: in the spool, and in a
//! file beside the log's key. Losing either one, with any older copy of the log, cannot fork it.

use behalf_log::tlog::{Appender, Checkpoint, OpenLog, TILE_WIDTH};
use behalf_receipt::Digest;
use serde::{Deserialize, Serialize};

use super::drain::identify;
use super::error::{At, Error};
use super::spool::DEDUPLICATION_WINDOW;
use super::{FORMAT, Home, LOG, read_if_present};

const SIGNED_TREE: &str = "keys/signed-tree.json";

#[derive(Serialize, Deserialize)]
struct SignedTree {
    v: String,
    size: u64,
    root: Digest,
}

impl Home {
    /// The spool's memory of the tree, and the file's.
    fn memories(&self) -> Result<[Option<Checkpoint>; 2], Error> {
        let (origin, path) = (self.vkey.name(), self.path.join(SIGNED_TREE));
        // The file is written second, so it is read first.
        let file = read_if_present(&path)?
            .map(|file| serde_json::from_slice(&file))
            .transpose()
            .at(path)?;
        let in_file = file.map(|SignedTree { size, root, .. }| Checkpoint {
            origin: origin.into(),
            size,
            root,
        });
        Ok([self.database.transact(|spool| spool.tree(origin))?, in_file])
    }

    /// The last tree that may have been signed.
    pub(super) fn remembered_tree(&self) -> Result<Option<Checkpoint>, Error> {
        Ok(self.memories()?.into_iter().flatten().max_by_key(|tree| tree.size))
    }

    /// The second memory of a tree, which is written before the tree is signed.
    pub(super) fn write_signed_tree(&self, tree: &Checkpoint) -> Result<(), Error> {
        let file = SignedTree { v: FORMAT.into(), size: tree.size, root: tree.root };
        self.write_file(SIGNED_TREE, serde_json::to_vec(&file).at(SIGNED_TREE)?)
    }

    /// Lends the log to `work`, locked against other writers.
    pub(super) fn with_log<T>(
        &self,
        work: impl FnOnce(OpenLog<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let _lock = self.lock(LOG)?;
        self.with_appender(|appender| work(self.open_log(appender)?))
    }

    /// Opens the log, and finishes whatever a crash interrupted.
    fn open_log<'a>(&self, appender: Appender<'a>) -> Result<OpenLog<'a>, Error> {
        let [in_spool, in_file] = self.memories()?;
        let log = appender.open(in_spool.iter().chain(&in_file).max_by_key(|tree| tree.size))?;
        if in_spool.as_ref() != Some(log.tree()) {
            // The spool was lost, or restored from before the log. Its counters may have been used.
            self.rotate_keys()?;
            self.relearn_recent(log.tree())?;
        }
        if in_file.as_ref() != Some(log.tree()) {
            self.write_signed_tree(log.tree())?;
        }
        self.carry_own_keys()?;
        Ok(log.publish()?)
    }

    /// Makes sure that the spool is not behind the log, and that the home's keys are all in place.
    pub(super) fn repair(&self) -> Result<(), Error> {
        let [in_spool, in_file] = self.memories()?.map(|tree| tree.map(|tree| tree.size));
        if in_spool.is_none() || in_file.is_none() || in_spool < in_file {
            self.with_log(|_| Ok(()))?;
        }
        self.repair_keys()
    }

    fn relearn_recent(&self, tree: &Checkpoint) -> Result<(), Error> {
        let first_bundle = tree.size.saturating_sub(DEDUPLICATION_WINDOW) / TILE_WIDTH;
        let (mut entries, mut entry) = (self.log.entries(first_bundle, tree.size), Vec::new());
        self.database.transact(|spool| {
            while let Some(index) = entries.read_entry(&mut entry)? {
                if let Some((id, digest)) = identify(&entry) {
                    spool.note_logged(index, &id, &digest)?;
                }
                entry.clear();
            }
            spool.remove_logged_intents()?;
            spool.remember_tree(tree)
        })
    }
}
