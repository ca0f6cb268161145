use std::path::Path;

use behalf_digest::Digest;
use behalf_dsse::Envelope;
use behalf_json::Document;
use behalf_log::Tokens;
use behalf_log::tlog::{Checkpoint, Layer, LogDir, Offsets, SignedNote, Tile, VerifierKey};
use behalf_merkle::{leaf_hash, tree_hash};

use super::{Sink, Wanted};
use crate::FindingClass::{Chain, Content, Truncation};
use crate::examine::{ChainCache, Examined, Examiner, Keyring};
use crate::ledger::push_sparingly;
use crate::pipeline::{self, Item};
use crate::tally::Tally;
use crate::{Carried, Finding, Input, NoteClass, Place, Progress, Report, Unchecked, Verifier};

impl Verifier {
    /// Verifies a log directory, streaming it through every core. Given a checkpoint saved
    /// earlier, it also checks that the log has only grown since.
    pub fn verify_log(&self, folder: impl AsRef<Path>, latest_known: Option<&[u8]>) -> Report {
        self.check_log(folder.as_ref(), latest_known, Sink::Nobody)
    }

    pub(super) fn check_log(
        &self,
        folder: &Path,
        latest_known: Option<&[u8]>,
        sink: Sink<'_, '_>,
    ) -> Report {
        let mut tally = Tally::new(Input::Log, &self.policy);
        let read = self.read_log(&LogDir::new(folder), latest_known, sink, &mut tally);
        tally.finish(read)
    }

    fn read_log(
        &self,
        log: &LogDir,
        latest_known: Option<&[u8]>,
        sink: Sink<'_, '_>,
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

        let leaves = self.read_entries(log, &checkpoint, sink, tally)?;
        match known {
            Some(known) => compare_with_known(&known, &checkpoint, &leaves, tally),
            None => tally.skip(Unchecked::Freshness),
        }
        Ok(())
    }

    /// Checks every entry, and gives the leaf hashes.
    fn read_entries(
        &self,
        log: &LogDir,
        checkpoint: &Checkpoint,
        mut sink: Sink<'_, '_>,
        tally: &mut Tally<'_>,
    ) -> Result<Leaves, String> {
        let carried = log.carried_emitters().map_err(|error| error.to_string())?;
        let chains = ChainCache::for_one_input(0).keeping_decoded(sink.wants() == Wanted::Contents);
        let examiner = self.examiner(
            Keyring::new(&self.trust, Some(&carried), Some(&checkpoint.origin)),
            None,
            &chains,
        );
        let examiner = Examiner { wanted: sink.wants(), ..examiner };
        let signed = signed_leaves(log, checkpoint);

        let (mut entries, mut computed) = (log.entries(0, checkpoint.size), Vec::new());
        let (mut offsets, no_tokens) = (Offsets::default(), Tokens::default());
        let read = pipeline::run(
            |out| entries.read_entry(out).map_err(|error| error.to_string()),
            |entries| check_entries(&examiner, entries, signed.as_deref()),
            |(index, length, leaf, mut examined)| {
                sink.take(
                    Place { index, offset: offsets.next(index, length) },
                    &mut examined,
                    &no_tokens,
                )?;
                if signed.is_none() {
                    push_sparingly(&mut computed, leaf);
                }
                check_links(index, &mut examined, signed.as_ref().unwrap_or(&computed));
                tally.add_receipt(index, examined);
                Ok(())
            },
            |done| (self.progress)(Progress { total_items: Some(checkpoint.size), ..done }),
        );
        let (origin, tree) = (Some(checkpoint.origin.clone()), Some(checkpoint.clone()));
        sink.close(|| Carried {
            origin,
            keys: carried.clone(),
            tokens: no_tokens,
            checkpoint: tree,
        });
        read?;

        let read = tally.report.receipts;
        if read < checkpoint.size {
            let message = format!(
                "the checkpoint covers {} entries, and this one is missing",
                checkpoint.size
            );
            tally.report.findings.add(Truncation, Some(read), message);
            tally.skip(Unchecked::Remainder);
        } else if signed.is_none()
            && !gives_root(&computed, checkpoint)
            && !tally.report.findings.has(Content)
        {
            tally.find(Chain, "the entries do not give the checkpoint's root");
        }
        Ok(match signed {
            Some(hashes) => Leaves { hashes, signed: true },
            None => Leaves { signed: gives_root(&computed, checkpoint), hashes: computed },
        })
    }
}

/// A log's leaf hashes: the signed ones if its tiles or entries have them, else those of the
/// entries that are there.
struct Leaves {
    hashes: Vec<Digest>,
    signed: bool,
}

fn compare_with_known(
    known: &Checkpoint,
    current: &Checkpoint,
    leaves: &Leaves,
    tally: &mut Tally<'_>,
) {
    if known.size > current.size {
        return tally.find(
            Truncation,
            format!("the log had {} entries, and now has {}", known.size, current.size),
        );
    }
    let findings = &tally.report.findings;
    let altered = |it: &Finding| it.class == Content && it.index < Some(known.size);
    match leaves.hashes.get(..known.size as usize) {
        Some(prefix) if gives_root(prefix, known) || findings.has(Chain) => {}
        Some(_) if leaves.signed || !findings.iter().any(altered) => {
            tally.find(
                Chain,
                format!(
                    "the first {} entries are not the ones that the log once signed",
                    known.size
                ),
            );
        }
        _ => tally.skip(Unchecked::Freshness),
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
    gives_root(&leaves, checkpoint).then_some(leaves)
}

fn gives_root(leaves: &[Digest], checkpoint: &Checkpoint) -> bool {
    tree_hash(leaves.iter().copied()) == checkpoint.root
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
) -> Vec<(u64, usize, Digest, Examined<'a>)> {
    let documents: Vec<_> = entries.iter().map(|(_, entry)| Document::from_slice(entry)).collect();
    let read = entries.iter().zip(&documents).map(|(&(index, entry), document)| {
        let leaf = leaf_hash(entry);
        let envelope = match signed.and_then(|leaves| leaves.get(index as usize)) {
            Some(signed) if *signed != leaf => {
                Err("the entry is not the one that the log signed".into())
            }
            _ => stored_envelope(document),
        };
        (index, entry, leaf, envelope)
    });
    let read: Vec<_> = read.collect();
    let envelopes =
        read.iter().map(|(.., envelope)| envelope.as_ref().ok().map(|it| (it, it.pae().digest())));
    let examined = examiner.examine_some(envelopes);
    let finish = |((index, entry, leaf, envelope), examined): (
        (_, &[u8], _, Result<_, String>),
        Option<Examined<'a>>,
    )| {
        let mut examined = examined
            .unwrap_or_else(|| Examined::rejected(Content, envelope.err().unwrap_or_default()));
        examined.inspected.iter_mut().for_each(|inspected| inspected.set_entry(entry));
        (index, entry.len(), leaf, examined)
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
