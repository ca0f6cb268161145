//! From the spool to the log. The transaction that remembers a new tree also removes its entries
//! from the spool, so each receipt is in exactly one of the two, whenever a crash comes.

use std::collections::HashMap;

use behalf_dsse::Envelope;
use behalf_json::Document;
use behalf_log::tlog::OpenLog;
use behalf_receipt::{Digest, ReceiptId, Timestamp};

use super::error::Error;
use super::housekeeping::DETACHED_SECONDS;
use super::spool::Spool;
use super::{Home, now, seconds};
use crate::Entry;

/// What became of an entry that was offered to the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Placed {
    Added(u64),
    /// The same bytes are at this index.
    Resent(u64),
    /// Other bytes under the same id are at this index.
    Conflict(u64),
}

/// What to do with an entry whose id the log has with other bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnConflict {
    Refuse,
    /// For the home's own receipts, which someone else's use of an id must not suppress.
    Append,
}

impl Home {
    /// Seals what dead processes left unfinished, and moves every sealed receipt into the log.
    pub fn flush(&self) -> Result<(), Error> {
        self.repair()?;
        // Receipts that are sealed go to the log even if some orphan cannot be.
        let recovered = self.recover();
        while self.drain_batch()? {}
        self.sweep_files(super::owners::ABANDONED);
        recovered.and_then(|()| self.delete_spent_keys())
    }

    /// Whether a [`flush`](Self::flush) is due, for a caller that is too brief to drain each time:
    /// a receipt that began a minute ago waits in the spool, or a detached call has had its day.
    pub fn is_overdue(&self) -> Result<bool, Error> {
        let time = seconds(&now()?);
        let minute_ago =
            Timestamp::from_unix(time - 60).map_err(|error| Error::Refused(error.to_string()))?;
        let id = ReceiptId::new(&minute_ago, [0; 10]);
        self.database.transact(|spool| spool.has_older(id, time - DETACHED_SECONDS))
    }

    /// Says whether more was waiting than one batch holds.
    fn drain_batch(&self) -> Result<bool, Error> {
        self.with_log(|log| {
            let (waiting, last_entry, last_blob) = self.database.transact(|spool| {
                Ok((spool.entries()?, spool.last_entry()?, spool.last_blob()?))
            })?;
            self.drain_blobs(last_blob)?;
            let (rows, entries): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            let Some(&last) = rows.last() else { return Ok(false) };
            self.append(log, &entries, OnConflict::Append, |spool| {
                spool.remove_entries_up_to(last)
            })?;
            Ok(last < last_entry)
        })
    }

    /// Blobs go first, so that the log never names one that the store is yet to get.
    fn drain_blobs(&self, last: i64) -> Result<(), Error> {
        loop {
            let (rows, blobs): (Vec<_>, Vec<_>) =
                self.database.transact(|spool| spool.blobs_up_to(last))?.into_iter().unzip();
            let Some(&reached) = rows.last() else { return Ok(()) };
            self.store_blobs(blobs)?;
            self.database.transact(|spool| spool.remove_blobs_up_to(reached))?;
            if reached == last {
                return Ok(());
            }
        }
    }

    /// Appends the entries that the log lacks. `also` joins the transaction that commits them.
    pub(super) fn append(
        &self,
        log: OpenLog<'_>,
        entries: &[Entry],
        on_conflict: OnConflict,
        also: impl FnOnce(Spool<'_>) -> Result<(), Error>,
    ) -> Result<Vec<Placed>, Error> {
        let logged = self.database.transact(|spool| {
            entries.iter().map(|entry| spool.logged(&entry.id)).collect::<Result<Vec<_>, _>>()
        })?;
        let (mut placed, mut added, mut in_batch) = (Vec::new(), Vec::new(), HashMap::new());
        for (entry, logged) in entries.iter().zip(logged) {
            placed.push(match logged.or_else(|| in_batch.get(&entry.id).copied()) {
                Some((index, digest)) if digest == entry.digest => Placed::Resent(index),
                Some((index, _)) if on_conflict == OnConflict::Refuse => Placed::Conflict(index),
                _ => {
                    let index = log.tree().size + added.len() as u64;
                    in_batch.insert(&entry.id, (index, entry.digest));
                    added.push((index, entry));
                    Placed::Added(index)
                }
            });
        }
        log.append(&Vec::from_iter(added.iter().map(|(_, entry)| &entry.stored)), |tree| {
            self.database.transact(|spool| {
                for (index, entry) in &added {
                    spool.note_logged(*index, &entry.id, &entry.digest)?;
                }
                spool.remember_tree(tree).and_then(|()| also(spool))
            })?;
            self.write_signed_tree(tree)
        })?;
        Ok(placed)
    }
}

/// What an entry is deduplicated on: its `receipt_id`, or for want of one its digest.
pub(super) fn key_of(id: Option<&str>, digest: &Digest) -> String {
    id.filter(|id| id.len() <= 64).map_or_else(|| digest.reference(), String::from)
}

pub(super) fn identify(entry: &[u8]) -> Option<(String, Digest)> {
    let document = Document::from_slice(entry).ok()?;
    let envelope = Envelope::read_stored(document.root()).ok()?;
    let (id, digest) = (
        envelope.unverified_json()?.get("receipt_id").and_then(|id| id.as_str()),
        envelope.pae().digest(),
    );
    Some((key_of(id.as_deref(), &digest), digest))
}
