//! Finding all that must go for a payload to be gone.

use std::collections::{BTreeMap, BTreeSet};

use behalf_capture::{Home, ReceiptId, Recorder};
use behalf_verifier::payload::Fetched;
use behalf_verifier::payload::kept_slots;
use behalf_verifier::receipt::{Digest, PayloadSlot, Receipt};
use serde::Serialize;

use crate::error::{Result, refused};
use crate::evidence::{Loaded, PAGE};
use crate::index::Key;

use crate::{Aliases, Evidence, Integrity, Listed};

/// The roles of blobs that hold a call's arguments. They go together, with its raw frame.
const HOLD_ARGUMENTS: [&str; 5] = ["input", "pop", "continuation", "input-as-run", "request"];
/// The roles of evidence of authority, and of receipts, which only their digest erases.
const EVIDENCE: [&str; 7] =
    ["token", "jwks", "policy", "receipt", "envelope", "chain", "possession"];
const RAW_FRAME: &str = "raw-frame";
const MAX_REFUSED_BYTES: u64 = 64 << 20;
const MAX_SHARERS_LISTED: usize = 100;

/// What to erase.
#[derive(Clone, Debug)]
pub enum Scope {
    /// These blobs.
    Digests(Vec<Digest>),
    /// The payloads of this run.
    Run(String),
    /// The payloads with this subject; or the ID tokens of the person with this credential id.
    Subject(String),
}

/// What an erasure will delete. Nothing is deleted until it is [carried out](Self::carry_out).
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Erasure {
    /// The blobs that the home still has.
    pub blobs: Vec<Doomed>,
    /// The receipts outside the scope that lose a blob too, since they have the same bytes.
    pub shared_with: Listed,
    /// How many calls in the scope are still under way. Their results are yet to come.
    pub open_calls: usize,
    /// The subject, if it has an alias, which goes too.
    pub alias_of: Option<String>,
    /// How the log stands. The payloads of a receipt that is left out cannot be found, and stay.
    pub evidence: Integrity,
}

/// A blob that is to go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Doomed {
    /// Its digest.
    pub digest: Digest,
    /// Its size in bytes.
    pub size: u64,
    /// Its role in the first receipt that has it.
    pub role: Option<String>,
    /// That receipt's run, where the notice will be.
    pub run: Option<String>,
}

/// The role and the run of each blob.
type Chosen = BTreeMap<Digest, (Option<String>, Option<String>)>;

impl Erasure {
    /// Records the notices, and then deletes: see [`Recorder::erase`].
    pub fn carry_out(&self, recorder: &Recorder, reason: Option<&str>) -> Result<Vec<ReceiptId>> {
        self.alias_of.as_ref().map(|key| Aliases::set(recorder.home(), key, None)).transpose()?;
        Ok(recorder.erase(
            &self.blobs.iter().map(|blob| (blob.digest, blob.run.clone())).collect(),
            reason,
        )?)
    }
}

fn has_role(slot: &PayloadSlot, roles: &[&str]) -> bool {
    slot.role.as_deref().is_some_and(|role| roles.contains(&role))
}

/// Adds the receipt's blobs that `wanted` picks, and with its arguments all else that has them.
fn choose(
    chosen: &mut Chosen,
    receipt: &Receipt,
    wanted: impl Fn(Option<&PayloadSlot>, &Digest) -> bool,
) {
    let slots = kept_slots(receipt);
    let with_arguments = slots
        .clone()
        .any(|slot| has_role(slot, &HOLD_ARGUMENTS) && wanted(Some(slot), &slot.digest));
    let slots = slots.filter(|slot| {
        wanted(Some(slot), &slot.digest) || (with_arguments && has_role(slot, &HOLD_ARGUMENTS))
    });
    // An import's frame is its whole span, which has the result too.
    let with_frame = with_arguments || (receipt.is_import() && slots.clone().next().is_some());
    let frame = receipt.raw_frame_ref.filter(|frame| with_frame || wanted(None, frame));
    for (digest, role) in slots
        .map(|slot| (slot.digest, slot.role.clone()))
        .chain(frame.map(|frame| (frame, Some(RAW_FRAME.into()))))
    {
        let known = chosen.entry(digest).or_default();
        if known.1.is_none() {
            *known = (role, receipt.run_id.clone());
        }
    }
}

impl Evidence {
    /// Plans an erasure in `home`, which this evidence must be of.
    pub fn plan_erasure(&self, home: &Home, scope: &Scope) -> Result<Erasure> {
        let (mut chosen, open) = (Chosen::new(), home.open_calls()?);
        let in_scope = |receipt: &Receipt, slot: Option<&PayloadSlot>| match scope {
            Scope::Digests(_) => false,
            Scope::Run(run) => {
                receipt.run_id.as_ref() == Some(run)
                    && slot.is_none_or(|slot| !has_role(slot, &EVIDENCE))
            }
            Scope::Subject(subject) => {
                slot.is_some_and(|slot| slot.subjects.iter().flatten().any(|own| own == subject))
            }
        };
        let open_calls = open
            .iter()
            .filter(|call| kept_slots(call).any(|slot| in_scope(call, Some(slot))))
            .count();
        let own_rows = match scope {
            Scope::Digests(digests) => {
                chosen.extend(digests.iter().map(|digest| (*digest, (None, None))));
                Vec::new()
            }
            Scope::Run(run) => self
                .index
                .numbers("SELECT row FROM receipts JOIN runs USING (run) WHERE name = ?", [run])?,
            Scope::Subject(subject) => {
                chosen.extend(
                    self.id_tokens_of(subject)?
                        .into_iter()
                        .map(|digest| (digest, (Some("id-token".into()), None))),
                );
                self.index.tagged(Key::Subject.of(subject))?
            }
        };
        if own_rows.is_empty() && chosen.is_empty() && open_calls == 0 {
            return Err(refused("no receipt is in that run, or has that subject"));
        }
        self.each_receipt(&own_rows, &open, |receipt| {
            choose(&mut chosen, receipt, |slot, _| in_scope(receipt, slot))
        })?;
        // These say nothing, and nearly every run has them.
        if !matches!(scope, Scope::Digests(_)) {
            ["", "{}", "[]", "null"]
                .into_iter()
                .for_each(|empty| drop(chosen.remove(&Digest::of(empty))));
        }

        // Another call with the same arguments has them in its own raw frame.
        let holders = self.holders(chosen.keys())?;
        let direct = BTreeSet::from_iter(chosen.keys().copied());
        self.each_receipt(&holders, &open, |receipt| {
            choose(&mut chosen, receipt, |_, digest| direct.contains(digest))
        })?;
        for (digest, _) in chosen.iter().filter(|(_, (role, _))| role.is_none()) {
            if self.blob(digest, 0) == Fetched::Absent
                && self.holders([digest].into_iter())?.is_empty()
            {
                return Err(refused(format!("the home has no blob {digest}")));
            }
        }

        let size = |digest: &Digest| {
            behalf_verifier::Blobs::open(home.blobs(), digest)
                .map(|blob| blob.map(|blob| blob.size))
        };
        let mut blobs = Vec::new();
        for (digest, (role, run)) in chosen {
            blobs.extend(size(&digest)?.map(|size| Doomed { digest, size, role, run }));
        }
        let (mut others, own) =
            (self.holders(blobs.iter().map(|blob| &blob.digest))?, BTreeSet::from_iter(own_rows));
        others.retain(|row| !own.contains(row));
        let alias_of = match scope {
            Scope::Subject(subject) => Aliases::of(home)?.name(subject).map(|_| subject.clone()),
            Scope::Digests(_) | Scope::Run(_) => None,
        };
        let shared_with = self.listed(&others, Some(MAX_SHARERS_LISTED))?;
        Ok(Erasure { blobs, shared_with, open_calls, alias_of, evidence: self.integrity() })
    }

    /// The rows of the receipts that name any of these blobs, be it as a login.
    fn holders<'d>(&self, digests: impl Iterator<Item = &'d Digest>) -> Result<Vec<i64>> {
        let keys = serde_json::to_string(&Vec::from_iter(
            digests.map(|digest| Key::Blob.of(digest.as_bytes())),
        ))?;
        let sql = "SELECT row FROM blobs WHERE key IN (SELECT value FROM json_each(?1))
            UNION SELECT row FROM hops JOIN receipts USING (chain) WHERE key IN (SELECT value FROM json_each(?1))";
        self.index.numbers(sql, [keys])
    }

    fn id_tokens_of(&self, credential: &str) -> Result<BTreeSet<Digest>> {
        let sql = "SELECT min(row) FROM hops JOIN receipts USING (chain) WHERE key = ? AND jti IS NULL GROUP BY chain";
        let mut tokens = BTreeSet::new();
        self.each_receipt(&self.index.numbers(sql, [Key::Jti.of(credential)])?, &[], |receipt| {
            tokens.extend(receipt.hops().first().and_then(|root| root.id_token_ref()));
        })?;
        Ok(tokens)
    }

    /// Shows the receipts in these rows, those that their refusals stand for, and the `open` ones.
    fn each_receipt(
        &self,
        rows: &[i64],
        open: &[Receipt],
        mut each: impl FnMut(&Receipt),
    ) -> Result<()> {
        for page in rows.chunks(PAGE) {
            for receipt in self.load(page)?.iter().filter_map(Loaded::receipt) {
                each(receipt);
                let refused = kept_slots(receipt).filter(|slot| has_role(slot, &["receipt"]));
                let refused = refused.filter_map(|slot| {
                    Receipt::from_slice(&self.blob(&slot.digest, MAX_REFUSED_BYTES).intact()?).ok()
                });
                refused.for_each(|receipt| each(&receipt));
            }
        }
        open.iter().for_each(each);
        Ok(())
    }
}
