//! Taking other emitters' receipts into the log.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::sync::mpsc;

use behalf_dsse::PublicKey;
use behalf_log::Tokens;
use behalf_log::tlog::MAX_ENTRY_BYTES;
use behalf_payload::BlobDir;
use behalf_receipt::{Digest, Thumbprint};
use behalf_verifier::{Authentic, Report, Verifier};
use serde::Serialize;

use super::Home;
use super::drain::{OnConflict, Placed, key_of};
use super::error::Error;
use crate::Entry;

const BATCH_BYTES: usize = 16 << 20;
const MAX_LISTED: usize = 1000;

/// What became of a file's receipts.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
#[non_exhaustive]
pub struct Ingested {
    /// How many joined the log.
    pub added: u64,
    /// How many it had already.
    pub resent: u64,
    /// How many were refused, for a reason in `refusals` or in `report`.
    pub refused: u64,
    /// The log index of the file's first receipt that was not refused. For a resend, it is where
    /// the receipt was first put.
    pub first_index: Option<u64>,
    /// The index in the file and the reason, for the first 1,000 authentic receipts refused.
    pub refusals: BTreeMap<u64, String>,
    /// The verification of the file, which says what else was refused.
    pub report: Report,
}

impl Ingested {
    fn refuse(&mut self, index: u64, reason: String) {
        if self.refusals.len() < MAX_LISTED {
            self.refusals.insert(index, reason);
        }
    }
}

#[derive(Default)]
struct Batch {
    /// Each entry's index in the file.
    indexes: Vec<u64>,
    entries: Vec<Entry>,
    refusals: Vec<(u64, String)>,
    oversized: Vec<(u64, String)>,
    keys: BTreeMap<Thumbprint, PublicKey>,
    tokens: Vec<(Digest, Vec<u8>)>,
    /// What the entries refer to that is no carried token.
    wanted: Vec<Digest>,
    referenced: HashSet<Digest>,
    bytes: usize,
}

impl Batch {
    fn add(&mut self, index: u64, receipt: Authentic, tokens: &Tokens, has_blobs: bool) {
        let stored = match receipt.stored {
            _ if receipt.lacks_run => Err("it has no run_id, or no run_id_provenance".into()),
            stored => stored.map_err(|error| error.to_string()),
        };
        self.bytes += 256 + stored.as_ref().map_or(0, String::len);
        match stored {
            Err(reason) => return self.refusals.push((index, reason)),
            Ok(stored) if stored.len() > MAX_ENTRY_BYTES => self.oversized.push((index, stored)),
            Ok(stored) => {
                self.indexes.push(index);
                self.entries.push(Entry {
                    id: key_of(receipt.id.as_deref(), &receipt.digest),
                    digest: receipt.digest,
                    stored,
                });
            }
        }
        self.keys.entry(receipt.signer.thumbprint()).or_insert(receipt.signer);
        for digest in
            receipt.references.into_iter().filter(|digest| self.referenced.insert(*digest))
        {
            match tokens.get(&digest) {
                Some(token) => self.tokens.push((digest, token.into())),
                None => self.wanted.extend(has_blobs.then_some(digest)),
            }
        }
    }
}

impl Home {
    /// Adds to the log each receipt of an export or envelope that a pinned emitter signed, with
    /// its tokens, and with whatever it refers to in `blobs`. Each receipt stands on its own
    /// signature, so a fault elsewhere in the file is reported and keeps no good receipt out.
    pub fn ingest(&self, file: impl Read, blobs: Option<&BlobDir>) -> Result<Ingested, Error> {
        let verifier =
            blobs.cloned().into_iter().fold(Verifier::new(self.trust()?), Verifier::with_blobs);
        // One batch is written while the next is checked.
        let (send, batches) = mpsc::sync_channel::<Batch>(0);
        let (report, written) = std::thread::scope(|scope| {
            let writer = scope.spawn(move || {
                let mut ingested = Ingested::default();
                batches
                    .into_iter()
                    .try_for_each(|batch| self.write_batch(batch, blobs, &mut ingested))
                    .map(|()| ingested)
            });
            let mut batch = Batch::default();
            let report = verifier.verify_keeping(file, &mut |index, receipt, tokens| {
                batch.add(index, receipt, tokens, blobs.is_some());
                if batch.bytes < BATCH_BYTES {
                    Ok(())
                } else {
                    send.send(std::mem::take(&mut batch)).map_err(|error| error.to_string())
                }
            });
            // If the writer has stopped, its error says why.
            let _ = send.send(batch);
            drop(send);
            (report, writer.join())
        });
        let ingested = written.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        self.flush()?;
        Ok(Ingested {
            refused: report.receipts - ingested.added - ingested.resent,
            report,
            ..ingested
        })
    }

    fn write_batch(
        &self,
        batch: Batch,
        blobs: Option<&BlobDir>,
        ingested: &mut Ingested,
    ) -> Result<(), Error> {
        self.store_blobs(batch.tokens)?;
        blobs.map(|from| self.copy_blobs_from(from, &batch.wanted)).transpose()?;
        self.carry_keys(batch.keys.values())?;
        let placed =
            self.with_log(|log| self.append(log, &batch.entries, OnConflict::Refuse, |_| Ok(())))?;
        for (index, placed) in batch.indexes.into_iter().zip(placed) {
            let (count, at) = match placed {
                Placed::Added(at) => (&mut ingested.added, at),
                Placed::Resent(at) => (&mut ingested.resent, at),
                Placed::Conflict(at) => {
                    ingested.refuse(
                        index,
                        format!("the log has other bytes under its receipt_id, at index {at}"),
                    );
                    continue;
                }
            };
            *count += 1;
            ingested.first_index.get_or_insert(at);
        }
        batch.refusals.into_iter().for_each(|(index, reason)| ingested.refuse(index, reason));
        for (index, envelope) in batch.oversized {
            let refusal = self.refuse_oversized(envelope.as_bytes())?;
            ingested.refuse(index, format!("it passes the limit of 65,535 bytes for a log entry, so it is kept as a blob under the refusal {refusal}"));
        }
        Ok(())
    }
}
