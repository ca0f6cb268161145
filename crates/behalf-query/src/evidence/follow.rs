//! Keeping a home's index up with its log.

use behalf_capture::Home;
use behalf_merkle::{TreeHasher, leaf_hash};
use behalf_verifier::log::tlog::{Checkpoint, LogDir, Offsets, TILE_WIDTH};
use behalf_verifier::payload::Fetched;
use behalf_verifier::receipt::Digest;
use behalf_verifier::{Carried, FindingClass, Inspected, Trust, Verifier};

use super::{Entries, Evidence, PAGE, add_findings, blob, in_bundle, rebuild};
use crate::error::{Error, Result};
use crate::index::{Index, State, Writer, is_damage};

const INDEX: &str = "index.sqlite";

impl Evidence {
    /// The home's log, under the home's trust file. Waiting receipts are flushed, and only the
    /// entries that the index lacks are verified.
    pub fn of_home(home: &Home) -> Result<Self> {
        Self::open_home(home, false)
    }

    /// The same, but all of the log is verified now, and the index is rebuilt.
    pub fn of_home_rechecked(home: &Home) -> Result<Self> {
        Self::open_home(home, true)
    }

    fn open_home(home: &Home, recheck: bool) -> Result<Self> {
        match Self::catch_up(home, recheck) {
            Err(Error::Index(error)) if is_damage(&error) => {
                let _ = std::fs::remove_file(home.path().join(INDEX));
                Self::catch_up(home, recheck)
            }
            opened => opened,
        }
    }

    fn catch_up(home: &Home, recheck: bool) -> Result<Self> {
        let (index, folder) = (Index::open(&home.path().join(INDEX))?, home.log_path());
        let verifier = Verifier::new(home.trust()?).with_blobs(home.blobs().clone());
        let (tree, log) = (home.signed_tree(), LogDir::new(&folder));
        let trust = verifier.trust().to_json()?;
        let usable = || {
            index.state().filter(|state| {
                !recheck && state.is_settled && still_holds(state, &trust, &index, &verifier)
            })
        };
        let followed = |verifier, index, state: State| {
            let entries = Entries::of_log(&folder, &state);
            Self {
                verifier,
                carried: Carried::default(),
                index,
                report: None,
                revocations: Default::default(),
                entries,
                integrity: state.integrity.into(),
            }
        };
        if let (Some(state), Ok(tree)) = (usable(), &tree)
            && state.tree == Some((tree.size, tree.root))
        {
            return Ok(followed(verifier, index, state));
        }

        // Another process may have come first, and taken the index past the tree above.
        let mut writer = index.write()?;
        if let (Some(mut state), Ok(tree)) = (usable(), home.signed_tree())
            && follow(&mut writer, &mut state, &log, &tree, &verifier)?
        {
            state.trust.clone_from(&trust);
            writer.commit(&state)?;
            return Ok(followed(verifier, index, state));
        }
        let known = home.last_checkpoint()?;
        let known = known.as_ref().map(|note| note.as_str().as_bytes());
        let (scanned, mut state) = rebuild(writer, &verifier, in_bundle, |visitor| {
            verifier.scan_log(&folder, known, visitor)
        })?;
        if let Err(error) = tree {
            state.integrity.add_problem(format!("receipts may be waiting in the spool: {error}"));
            index.distrust();
        }
        Self::scanned(verifier, index, Entries::of_log(&folder, &state), scanned, state)
    }
}

/// Whether verifying the indexed entries again would give what the index has.
fn still_holds(state: &State, trust: &str, index: &Index, verifier: &Verifier) -> bool {
    // More emitters and logs change nothing, unless something was left out for want of them.
    let only_grew = || {
        let (Ok(mut old), new) = (Trust::from_json(&state.trust), verifier.trust()) else {
            return false;
        };
        let same_anchors = old.anchors() == new.anchors();
        old.merge(new.clone());
        same_anchors && state.integrity.left_out == 0 && old.emitters().eq(new.emitters())
    };
    let logins = index.all("SELECT digest, at_hand FROM logins", [], |row| {
        Ok((Digest::from(row.get::<_, [u8; 32]>(0)?), row.get::<_, bool>(1)?))
    });
    let is_at_hand = |digest: &Digest| matches!(blob(verifier, digest, 0), Fetched::Intact(_));
    (state.trust == trust || only_grew())
        && logins.is_ok_and(|logins| logins.iter().all(|(digest, was)| is_at_hand(digest) == *was))
}

/// Adds the entries from the indexed tree up to `tree`. False unless they lead from one to the other.
fn follow(
    writer: &mut Writer<'_>,
    state: &mut State,
    log: &LogDir,
    tree: &Checkpoint,
    verifier: &Verifier,
) -> Result<bool> {
    let Some((indexed, root)) = state.tree.filter(|(indexed, _)| *indexed <= tree.size) else {
        return Ok(false);
    };
    let hasher = TreeHasher::resume(&log.tiles(tree.size), indexed).ok();
    let Some(mut hasher) = hasher.filter(|hasher| hasher.clone().finish() == root) else {
        return Ok(false);
    };

    let (mut entries, mut offsets) =
        (log.entries(indexed / TILE_WIDTH, tree.size), Offsets::default());
    loop {
        let (mut places, mut page, mut entry) = (Vec::new(), Vec::new(), Vec::new());
        while page.len() < PAGE
            && let Some(index) = entries.read_entry(&mut entry)?
        {
            let offset = offsets.next(index, entry.len());
            if index >= indexed {
                hasher.push(leaf_hash(&entry));
                places.push((index, offset));
                page.push(std::mem::take(&mut entry));
            }
            entry.clear();
        }
        if page.is_empty() {
            (state.tree, state.integrity.receipts) = (Some((tree.size, tree.root)), tree.size);
            return Ok(hasher.finish() == tree.root);
        }
        for ((index, offset), inspected) in
            places.into_iter().zip(verifier.inspect(&page, &Carried::default()))
        {
            // Only verifying the whole can say what is wrong with it.
            let is_sound = |it: &Inspected| {
                it.findings().iter().all(|(class, _)| *class != FindingClass::Payload)
            };
            let Some(inspected) = inspected.filter(is_sound) else { return Ok(false) };
            add_findings(&mut state.integrity, index, &inspected);
            writer.add(index, offset.into(), &inspected)?;
        }
    }
}
