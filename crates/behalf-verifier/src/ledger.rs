//! What only shows between receipts: repeated ids, reused counters, and gaps.
//!
//! Each receipt leaves one 56-byte record. They are sorted at the end, which needs no room beyond
//! them and gives the same answer in any order.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use behalf_digest::{Digest, Thumbprint};
use behalf_receipt::{Kind, Receipt, ReceiptId};

use crate::NoteClass;

/// What a valid receipt brings to the ledger.
#[derive(Debug)]
pub(crate) struct Facts {
    id: ReceiptId,
    content: Digest,
    emitter: Thumbprint,
    counter: Option<u64>,
    /// The index and leaf hash of each link that has both.
    pub(crate) links: Vec<(Option<u64>, Digest)>,
}

impl Facts {
    pub(crate) fn of(receipt: &Receipt, content: Digest) -> Self {
        let links = receipt.links.iter().flatten();
        Self {
            id: receipt.receipt_id,
            content,
            emitter: receipt.emitter.jkt,
            counter: receipt.emitter.counter.to_u64(),

            links: links
                .filter_map(|it| {
                    Some((it.target_log_index.as_ref()?.to_u64(), it.target_leaf_hash?))
                })
                .collect(),
        }
    }
}

/// The first and last counter that a loss marker covers.
pub(crate) fn lost_counters(receipt: &Receipt) -> Option<(u64, u64)> {
    let counter =
        |name| receipt.operation.outcome.other.get(name)?.to_value().as_decimal()?.to_u64();
    (receipt.kind == Kind::LossMarker)
        .then(|| counter("first_counter").zip(counter("last_counter")))?
}

#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) index: u64,
    /// Whether the receipt has its one `policy` finding already.
    pub(crate) denied: bool,
    id: ReceiptId,
    /// A hash of its digest under a secret key: short, yet nobody can aim for a collision.
    content: u64,
    emitter: u32,
    /// `u64::MAX` stands for any counter from there up.
    counter: u64,
}

const _: () = assert!(size_of::<Record>() <= 56);

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    records: Vec<Record>,
    emitters: HashMap<Thumbprint, u32>,
    /// Emitter, first counter and last counter.
    losses: Vec<(u32, u64, u64)>,
    secret: RandomState,
}

/// Makes room for one more in small steps, since doubling could pass the memory bound.
pub(crate) fn push_sparingly<T>(items: &mut Vec<T>, item: T) {
    if items.len() == items.capacity() {
        items.reserve_exact(items.len() / 8 + 256);
    }
    items.push(item);
}

impl Ledger {
    pub(crate) fn add(&mut self, index: u64, facts: &Facts, denied: bool) {
        let emitter = self.number(facts.emitter);
        let (content, counter) =
            (self.secret.hash_one(facts.content), facts.counter.unwrap_or(u64::MAX));
        push_sparingly(
            &mut self.records,
            Record { index, denied, id: facts.id, content, emitter, counter },
        );
    }

    /// Records that these counters of `emitter`, first and last included, are not missing.
    pub(crate) fn account_for(&mut self, emitter: Thumbprint, (first, last): (u64, u64)) {
        let emitter = self.number(emitter);
        push_sparingly(&mut self.losses, (emitter, first, last));
    }

    fn number(&mut self, emitter: Thumbprint) -> u32 {
        let next = self.emitters.len() as u32;
        *self.emitters.entry(emitter).or_insert(next)
    }

    /// Reports each note with its receipt. Only a whole log can show gaps.
    pub(crate) fn close(
        mut self,
        with_gaps: bool,
        mut note: impl FnMut(&mut Record, NoteClass, String),
    ) {
        self.records.sort_unstable_by_key(|record| (record.id, record.index));
        for group in self.records.chunk_by_mut(|a, b| a.id == b.id) {
            let [first, repeats @ ..] = group else { continue };
            for repeat in repeats {
                note(
                    repeat,
                    NoteClass::Duplicate,
                    format!("{} is also at index {}", first.id, first.index),
                );
                if repeat.content != first.content {
                    note(
                        repeat,
                        NoteClass::Conflict,
                        format!("{} has other bytes at index {}", first.id, first.index),
                    );
                }
            }
        }

        self.records.sort_unstable_by_key(|record| (record.emitter, record.counter, record.index));
        self.losses.sort_unstable();
        let mut losses = self.losses.into_iter().peekable();
        for records in self.records.chunk_by_mut(|a, b| a.emitter == b.emitter) {
            // Every counter below this is in the log, or is accounted for.
            let mut expected = 0;
            for group in records.chunk_by_mut(|a, b| a.counter == b.counter) {
                let [first, others @ ..] = group else { continue };
                let (emitter, counter) = (first.emitter, first.counter);
                for other in
                    others.iter_mut().filter(|other| other.id != first.id && counter != u64::MAX)
                {
                    let message = format!(
                        "its emitter also used the counter {counter} at index {}",
                        first.index
                    );
                    note(other, NoteClass::CounterReuse, message);
                }
                while let Some((owner, _, last)) =
                    losses.next_if(|(owner, from, _)| (*owner, *from) <= (emitter, expected))
                {
                    if owner == emitter {
                        expected = expected.max(last.saturating_add(1));
                    }
                }
                if with_gaps && expected < counter {
                    note(
                        first,
                        NoteClass::Gap,
                        format!(
                            "its emitter's counters are missing from {expected} up to {counter}"
                        ),
                    );
                }
                expected = expected.max(counter.saturating_add(1));
            }
        }
    }
}
