//! The appender, against a tree in memory.
#![cfg(test)]

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::Path;

use behalf_dsse::PrivateKey;
use behalf_log::Folder;
use behalf_log::tlog::*;
use behalf_merkle::{Subtrees, Tree, leaf_hash};
use tempfile::TempDir;

struct Log {
    folder: TempDir,
    dir: LogDir,
    storage: Folder,
    key: PrivateKey,
    vkey: VerifierKey,
}

impl Log {
    /// Every such log has the same origin and key.
    fn of(entries: &[String]) -> Self {
        let (folder, key) = (tempfile::tempdir().unwrap(), PrivateKey::from_seed(&[1; 32]));
        let vkey = VerifierKey::new("log.example.test", key.public_key().clone()).unwrap();
        let (dir, storage) =
            (LogDir::new(folder.path()), Folder::new(folder.path(), folder.path()));
        let log = Self { folder, dir, storage, key, vkey };
        log.appender().create().unwrap();
        log.append(entries).unwrap();
        log
    }

    fn appender(&self) -> Appender<'_> {
        Appender { log: &self.dir, storage: &self.storage, vkey: &self.vkey, signer: &self.key }
    }

    fn append(&self, entries: &[String]) -> Result<(), AppendError> {
        self.appender().open(None)?.append(entries, |_| Ok(())).map(drop)
    }

    /// Stops at the commit, as a crash would, and gives the tree that was to be remembered.
    fn interrupt(&self, entries: &[String]) -> Checkpoint {
        let mut offered = None;
        let result = self.appender().open(None).unwrap().append(entries, |tree| {
            offered = Some(tree.clone());
            Err(AppendError::Checkpoint)
        });
        assert!(result.is_err());
        offered.unwrap()
    }

    fn published(&self) -> Checkpoint {
        let note = SignedNote::parse(&self.dir.checkpoint().unwrap().unwrap()).unwrap();
        note.verify([&self.vkey]).unwrap().0
    }

    fn entries(&self) -> Vec<String> {
        let mut entries = self.dir.entries(0, self.published().size);
        let next = || {
            let mut entry = Vec::new();
            entries.read_entry(&mut entry).unwrap().map(|_| String::from_utf8(entry).unwrap())
        };
        std::iter::from_fn(next).collect()
    }

    fn tiles(&self) -> BTreeSet<String> {
        files(self.folder.path(), "tile").into_iter().collect()
    }
}

fn files(root: &Path, name: &str) -> Vec<String> {
    let Ok(children) = fs::read_dir(root.join(name)) else { return vec![name.into()] };
    let names = children.map(|child| format!("{name}/{}", child.unwrap().file_name().display()));
    names.flat_map(|name| files(root, &name)).collect()
}

/// The tiles of a tree of this size, spelt as tlog-tiles has them.
fn tiles_of(size: u64) -> BTreeSet<String> {
    let layer = |(name, items): (&'static str, u64)| {
        let (full, rest) = (items / 256, items % 256);
        let partial = (rest > 0).then(|| format!("tile/{name}/{full:03}.p/{rest}"));
        (0..full).map(move |index| format!("tile/{name}/{index:03}")).chain(partial)
    };
    [("entries", size), ("0", size), ("1", size >> 8), ("2", size >> 16)]
        .into_iter()
        .flat_map(layer)
        .collect()
}

fn numbered(label: &str, range: Range<u64>) -> Vec<String> {
    range.map(|number| format!("{label}{number}")).collect()
}

#[test]
fn appends_of_any_size_give_the_tree_in_memory_and_only_its_tiles() {
    let (log, all) = (Log::of(&[]), numbered("", 0..65_900));
    let leaves: Vec<_> = all.iter().map(leaf_hash).collect();
    let mut before = 0;
    for size in [1, 2, 3, 255, 256, 256, 257, 511, 513, 1024, 1800, 65_535, 65_536, 65_537, 65_900]
    {
        log.append(&all[before..size]).unwrap();
        let (tree, signed) = (Tree::from_iter(leaves[..size].iter().copied()), log.published());
        assert_eq!((signed.size, signed.root), (tree.size(), tree.root()));
        assert_eq!(log.tiles(), tiles_of(signed.size), "at {size}");
        for index in [0, signed.size / 2, signed.size - 1] {
            let stored = log.dir.tiles(signed.size).prove_inclusion(index, signed.size);
            assert_eq!(stored.unwrap(), tree.prove_inclusion(index, signed.size).unwrap());
        }
        before = size;
    }
    assert!(log.entries() == all);
}

#[test]
fn tiles_that_were_never_committed_are_removed() {
    for (lost, kept) in [(5, 2), (5, 5), (200, 2), (700, 2), (700, 300), (2, 300)] {
        let log = Log::of(&numbered("", 0..10));
        log.interrupt(&numbered("lost ", 0..lost));
        assert_eq!(log.published().size, 10);
        log.append(&numbered("", 10..10 + kept)).unwrap();
        let all = numbered("", 0..10 + kept);
        assert_eq!(log.published().root, Tree::from_iter(all.iter().map(leaf_hash)).root());
        assert_eq!((log.entries(), log.tiles()), (all, tiles_of(10 + kept)), "{lost}, {kept}");
    }
}

#[test]
fn a_committed_tree_is_published_on_the_next_opening() {
    let log = Log::of(&numbered("", 0..10));
    let committed = log.interrupt(&numbered("", 10..300));
    log.appender().open(Some(&committed)).unwrap().publish().unwrap();
    assert_eq!(log.published(), committed);
    assert_eq!((log.entries(), log.tiles()), (numbered("", 0..300), tiles_of(300)));
}

#[test]
fn a_folder_that_does_not_extend_the_remembered_tree_is_refused() {
    let signed = Log::of(&numbered("", 0..300)).published();
    for (label, size) in [("", 0), ("", 256), ("", 299), ("x", 10), ("x", 300), ("x", 600)] {
        let log = Log::of(&numbered(label, 0..size));
        let opened = log.appender().open(Some(&signed));
        assert!(matches!(opened, Err(AppendError::Diverged(_))), "{label}{size}: {opened:?}");
    }
    let longer = Log::of(&numbered("", 0..600));
    assert_eq!(longer.appender().open(Some(&signed)).unwrap().tree().size, 600);
}

#[test]
fn a_damaged_edge_or_checkpoint_is_refused() {
    for name in ["tile/entries/001.p/44", "tile/0/001.p/44", "tile/1/000.p/1", "checkpoint"] {
        let log = Log::of(&numbered("", 0..300));
        let path = log.folder.path().join(name);
        let mut bytes = fs::read(&path).unwrap();
        bytes[3] ^= 1;
        fs::write(&path, bytes).unwrap();
        assert!(log.append(&["new".into()]).is_err(), "{name} altered");
        fs::remove_file(&path).unwrap();
        assert!(log.append(&["new".into()]).is_err(), "{name} removed");
    }
}

#[test]
fn one_entry_over_the_limit_keeps_its_batch_out() {
    let fitting = [String::new(), "x".repeat(65_535)];
    let log = Log::of(&fitting);
    let result = log.append(&["small".into(), "x".repeat(65_536)]);
    assert!(matches!(result, Err(AppendError::TooLarge(65_536))));
    assert_eq!((log.entries(), log.tiles()), (fitting.into(), tiles_of(2)));
}
