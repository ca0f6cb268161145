//! Revoking a credential, and telling what was done after that.

use std::collections::BTreeMap;

use behalf_capture::{Event, Outcome, ReceiptId, Recorder};
use behalf_verifier::receipt::{Hop, Kind, Link, Receipt, Timestamp};

use crate::error::{Error, Result};
use crate::evidence::{Loaded, PAGE};
use crate::index::{Key, micros};
use crate::{Evidence, Filter};

impl Evidence {
    /// Puts a `revocation` of `jti` in the recorder's log. It is refused if this evidence does not
    /// know `jti`, which may be mistyped, unless `even_if_unknown`.
    pub fn revoke(
        &self,
        recorder: &Recorder,
        jti: &str,
        reason: Option<&str>,
        even_if_unknown: bool,
    ) -> Result<ReceiptId> {
        if !even_if_unknown
            && self
                .matching(&Filter { jti: Some(jti.into()), ..Filter::default() }, Some(1))?
                .is_empty()
        {
            return Err(Error::UnknownJti(jti.into()));
        }
        let outcome = Outcome::ok().with("jti", serde_json::json!(jti));
        let id = recorder.record(
            &Event::of_kind(Kind::Revocation, outcome).because(reason).link(Link::revokes(jti)),
            &recorder.housekeeping(),
        )?;
        Ok(recorder.home().flush().map(|()| id)?)
    }

    /// When a hop was first revoked, by any of its names.
    pub fn revoked_at(&self, hop: &Hop) -> Result<Option<Timestamp>> {
        let (mut known, mut times) = (self.revocations.borrow_mut(), Vec::new());
        if known.len() > 1 << 16 {
            known.clear();
        }
        for id in hop.names() {
            if !known.contains_key(id) {
                let rows = self.index.tagged(Key::Revoked.of(id))?;
                known.insert(id.into(), self.revocations(&rows)?.remove(id));
            }
            times.extend(known.get(id).cloned().flatten());
        }
        Ok(times.into_iter().min_by_key(Timestamp::unix_nanos))
    }

    /// The `jti` of the first hop that had been revoked when `receipt` was captured.
    pub(crate) fn revoked_before(&self, receipt: &Receipt) -> Result<Option<String>> {
        for hop in receipt.hops() {
            if self.revoked_at(hop)?.is_some_and(|at| micros(&at) <= micros(&receipt.captured_at)) {
                return Ok(Some(hop.jti.clone()));
            }
        }
        Ok(None)
    }

    /// When each credential was first revoked by the receipts in these rows.
    pub(crate) fn revocations(&self, rows: &[i64]) -> Result<BTreeMap<String, Timestamp>> {
        let mut first = BTreeMap::<_, Timestamp>::new();
        for page in rows.chunks(PAGE) {
            for receipt in self.load(page)?.iter().filter_map(Loaded::receipt) {
                for jti in receipt.revoked() {
                    let at = first.entry(jti.into()).or_insert_with(|| receipt.captured_at.clone());
                    *at = std::cmp::min_by_key(&*at, &receipt.captured_at, |it| it.unix_nanos())
                        .clone();
                }
            }
        }
        Ok(first)
    }
}
