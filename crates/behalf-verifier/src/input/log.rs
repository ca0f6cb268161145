use std::path::Path;

use behalf_digest::Digest;
use behalf_dsse::Envelope;
use behalf_json::Document;
use behalf_log::tlog::{Checkpoint, Layer, LogDir, SignedNote, Tile, VerifierKey};
use behalf_merkle::{leaf_hash, tree_hash};

use super::CHAIN_BYTES;
use crate::FindingClass::{Chain, Content, Truncation};
use crate::ledger::push_sparingly;
use crate::pipeline::{self, Item};
use crate::receipt::{ChainCache, Examined, Examiner, Keyring};
use crate::tally::Tally;
use crate::{Input, NoteClass, Progress, Report, Unchecked, Verifier};

impl Verifier {
    /// Verifies a log directory, streaming it through every core. Given a checkpoint saved
    /// earlier, it also checks that the log has only grown since.
    pub fn verify_log(&self, folder: impl AsRef<Path>, latest_known: Option<&[u8]>) -> Report {
        let mut tally = Tally::new(Input::Log, &self.policy);
        let read = self.read_log(&LogDir::new(folder.as_ref()), latest_known, &mut tally);
        tally.finish(read)
    }

    fn read_log(
        &self,
        log: &LogDir,
        latest_known: Option<&[u8]>,
        tally: &mut Tally<'_>,
    ) -> Result<(), String> {
        let note = log.checkpoint().map_err(|error| error.to_string())?;
        let note = note.ok_or("the folder has no checkpoint file, so it is not a log")?;
        let note = SignedNote::parse(&note)
            .map_err(|error| format!("the checkpoint cannot be read: {error}"))?;
        let carried = || log.carried_vkey().map_err(|error| error.to_string());
        let Some((checkpoint, keys)) = self.open_checkpoint(&note, carried, tally)? else {
            return Ok(());
        };
        let known = latest_known.map(|note| open_known(note, &checkpoint, &keys)).transpose()?;

        let leaves = self.read_entries(log, &checkpoint, tally)?;
        match (known, leaves) {
            (None, _) => tally.skip(Unchecked::Freshness),
            (Some(known), _) if known.size > checkpoint.size => {
                tally.find(
                    Truncation,
                    format!("the log had {} entries, and now has {}", known.size, checkpoint.size),
                );
            }
            (Some(known), Some(leaves))
                if tree_hash(leaves.iter().copied().take(known.size as usize)) != known.root =>
            {
                tally.find(
                    Chain,
                    format!(
                        "the first {} entries are not the ones that the log once signed",
                        known.size
                    ),
                );
            }
            (Some(_), _) => {}
        }
        Ok(())
    }

    /// Checks every entry. Gives the signed leaf hashes, if the tiles or the entries have them;
    /// if neither has, there is a finding.
    fn read_entries(
        &self,
        log: &LogDir,
        checkpoint: &Checkpoint,
        tally: &mut Tally<'_>,
    ) -> Result<Option<Vec<Digest>>, String> {
        let carried = log.carried_emitters().map_err(|error| error.to_string())?;
        let chains = ChainCache::for_one_input(CHAIN_BYTES);
        let examiner = self.examiner(
            Keyring::new(&self.trust, Some(&carried), Some(&checkpoint.origin)),
            None,
            &chains,
        );
        let signed = signed_leaves(log, checkpoint);

        let (mut entries, mut computed) = (log.entries(checkpoint.size), Vec::new());
        pipeline::run(
            |out| entries.read_entry(out).map_err(|error| error.to_string()),
            |entries| check_entries(&examiner, entries, signed.as_deref()),
            |(index, leaf, mut examined)| {
                if signed.is_none() {
                    push_sparingly(&mut computed, leaf);
                }
                check_links(index, &mut examined, signed.as_ref().unwrap_or(&computed));
                tally.add_receipt(index, examined);
                Ok(())
            },
            |done| (self.progress)(Progress { total_items: Some(checkpoint.size), ..done }),
        )?;

        let read = tally.report.receipts;
        if read < checkpoint.size {
            let message = format!(
                "the checkpoint covers {} entries, and this one is missing",
                checkpoint.size
            );
            tally.report.findings.add(Truncation, Some(read), message);
            tally.skip(Unchecked::Remainder);
            return Ok(signed);
        }
        let leaves = signed.or_else(|| gives_root(computed, checkpoint));
        if leaves.is_none() && !tally.report.findings.has(Content) {
            tally.find(Chain, "the entries do not give the checkpoint's root");
        }
        Ok(leaves)
    }
}

fn open_known(
    note: &[u8],
    current: &Checkpoint,
    keys: &[VerifierKey],
) -> Result<Checkpoint, String> {
    let opened = SignedNote::parse(note).and_then(|note| note.verify(keys));
    let (known, _) = opened
        .map_err(|error| format!("the latest known checkpoint is not this log's: {error}"))?;
    Some(known)
        .filter(|known| known.origin == current.origin)
        .ok_or("the latest known checkpoint has another origin".into())
}

/// The level-0 tiles, if they give the signed root. They can then tell which entry was changed.
fn signed_leaves(log: &LogDir, checkpoint: &Checkpoint) -> Option<Vec<Digest>> {
    let mut leaves = Vec::new();
    for tile in (0..).map_while(|index| Tile::at(Layer::Hashes(0), index, checkpoint.size)) {
        let hashes = log.hashes(tile).ok().filter(|hashes| hashes.len() as u64 == tile.width)?;
        hashes.into_iter().for_each(|hash| push_sparingly(&mut leaves, hash));
    }
    gives_root(leaves, checkpoint)
}

fn gives_root(leaves: Vec<Digest>, checkpoint: &Checkpoint) -> Option<Vec<Digest>> {
    (tree_hash(leaves.iter().copied()) == checkpoint.root).then_some(leaves)
}

pub(super) fn stored_envelope<'d>(
    entry: &'d Result<Document<'_>, behalf_json::Error>,
) -> Result<Envelope<'d>, String> {
    let not_stored =
        |error: &dyn std::fmt::Display| format!("the entry is not a stored envelope: {error}");
    Envelope::read_stored(entry.as_ref().map_err(|error| not_stored(error))?.root())
        .map_err(|error| not_stored(&error))
}

fn check_entries<'a>(
    examiner: &Examiner<'a>,
    entries: &[Item<'_>],
    signed: Option<&[Digest]>,
) -> Vec<(u64, Digest, Examined<'a>)> {
    let documents: Vec<_> = entries.iter().map(|(_, entry)| Document::from_slice(entry)).collect();
    let read = entries.iter().zip(&documents).map(|(&(index, entry), document)| {
        let leaf = leaf_hash(entry);
        let envelope = match signed.and_then(|leaves| leaves.get(index as usize)) {
            Some(signed) if *signed != leaf => {
                Err("the entry is not the one that the log signed".into())
            }
            _ => stored_envelope(document),
        };
        (index, leaf, envelope)
    });
    let read: Vec<_> = read.collect();
    let envelopes =
        read.iter().map(|(.., envelope)| envelope.as_ref().ok().map(|it| (it, it.pae().digest())));
    let examined = examiner.examine_some(envelopes);
    let finish = |((index, leaf, envelope), examined): ((_, _, Result<_, String>), Option<_>)| {
        (
            index,
            leaf,
            examined
                .unwrap_or_else(|| Examined::rejected(Content, envelope.err().unwrap_or_default())),
        )
    };
    read.into_iter().zip(examined).map(finish).collect()
}

fn check_links(index: u64, examined: &mut Examined<'_>, leaves: &[Digest]) {
    let earlier_leaf =
        |target: Option<u64>| leaves.get(target.filter(|target| *target < index)? as usize);
    let mut links = examined.facts.iter().flat_map(|facts| &facts.links);
    if let Some((_, hash)) = links.find(|(target, hash)| earlier_leaf(*target) != Some(hash)) {
        let message =
            format!("its link to {hash} is not to the earlier leaf at the index that it gives");
        examined.remarks.notes.push((NoteClass::Link, message));
    }
}
