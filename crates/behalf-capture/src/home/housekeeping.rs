//! The receipts that the home writes of its own accord: orphans, loss markers, policy changes and
//! refusals.

use behalf_receipt::*;

use super::error::Error;
use super::spool::{Intents, Loss, Spool};
use super::{Home, now, random, seconds};
use crate::capture::emitted_by;
use crate::event::HOUSEKEEPING_RUN;
use crate::{Capture, Context, Event, Policy, entry, seal};

/// How long a detached intent waits for its end.
pub(super) const DETACHED_SECONDS: i64 = 24 * 3600;

impl Home {
    pub(super) fn spool_receipt(&self, spool: Spool<'_>, receipt: &Receipt) -> Result<(), Error> {
        let sealed = seal(receipt, &*self.private_key(receipt.emitter.jkt)?)?;
        spool.add_blobs(&self.stage(sealed.blobs.iter().map(AsRef::as_ref))?)?;
        spool.add_entry(&sealed.value)
    }

    /// Spools a receipt about the home itself.
    fn spool_event(
        &self,
        spool: Spool<'_>,
        emitter: Emitter,
        event: &Event<'_>,
        policy: &Policy,
    ) -> Result<ReceiptId, Error> {
        let context = &Context::default();
        let draft = event.draft(Capture {
            name: &event.operation.name,
            arguments: &[],
            context,
            run: context.run(Some(HOUSEKEEPING_RUN), ""),
            at: now()?,
            random: random()?,
            hops: Vec::new(),
            policy,
            policy_change: None,
        })?;
        spool.add_blobs(
            &self.stage(draft.blobs.iter().map(AsRef::as_ref).chain([policy.as_bytes()]))?,
        )?;
        let receipt = emitted_by(draft.value, emitter);
        self.spool_receipt(spool, &receipt).map(|()| receipt.receipt_id)
    }

    /// Records a `policy_change` unless `policy` is the one that the surface last used, which at
    /// first is the default. Gives the change that brought it in.
    pub(super) fn adopt_policy(
        &self,
        surface: Surface,
        policy: &Policy,
    ) -> Result<Option<ReceiptId>, Error> {
        self.database.transact(|spool| {
            let last = spool.policy(surface)?;
            let previous = last.map_or_else(|| Policy::default().digest(), |(digest, _)| digest);
            if previous == policy.digest() {
                return Ok(last.map(|(_, change)| change));
            }
            let outcome = Outcome::ok().with("previous_policy_digest", serde_json::json!(previous));
            let event =
                Event::of_kind(Kind::PolicyChange, outcome).payload("policy", policy.as_bytes());
            let change = self.spool_event(spool, spool.take_counter(surface)?, &event, policy)?;
            spool.set_policy(surface, policy.digest(), change).map(|()| Some(change))
        })
    }

    /// Keeps an envelope that is too large for the log as a blob, with a `refusal` for it.
    pub(super) fn refuse_oversized(&self, envelope: &[u8]) -> Result<ReceiptId, Error> {
        let digest = Digest::of(envelope);
        self.database.transact(|spool| {
            if let Some(earlier) = spool.refusal_of(&digest)? {
                return Ok(earlier);
            }
            let event = Event::of_kind(Kind::Refusal, entry::too_large(envelope.len()))
                .payload("envelope", envelope);
            let id = self.spool_event(
                spool,
                spool.take_counter(Surface::Cli)?,
                &event,
                &Policy::default(),
            )?;
            spool.note_refusal(&digest, id).map(|()| id)
        })
    }

    /// Turns intents into `orphan_intent` receipts, and gives their number.
    pub(super) fn orphan(&self, which: Intents<'_>, why: &str) -> Result<usize, Error> {
        let mut total = 0;
        while let count @ 1.. = self.database.transact(|spool| {
            let intents = spool.intents(which)?;
            for (intent, position) in &intents {
                spool.remove_intent(intent.id())?;
                let mut position = position.clone();
                // A restored spool can wait for a key that has since been deleted.
                if self.held_key(position.emitter.jkt)?.is_none() {
                    position.emitter = spool.take_counter(position.emitter.surface)?;
                }
                self.spool_receipt(spool, &intent.orphan(position, why))?;
            }
            Ok(intents.len())
        })? {
            total += count;
        }
        Ok(total)
    }

    /// Gives a receipt to every call that will get none otherwise.
    pub(super) fn recover(&self) -> Result<(), Error> {
        for owner in self.database.transact(|spool| spool.owners())? {
            if self.is_dead(&owner)? {
                self.orphan(
                    Intents::OwnedBy(&owner),
                    "the recording process ended before the call did",
                )?;
            }
        }
        self.orphan(
            Intents::DetachedBefore(seconds(&now()?) - DETACHED_SECONDS),
            "no result came within a day",
        )?;
        self.database.transact(|spool| {
            for Loss { emitter, counters: [first, last], digests: [first_digest, last_digest] } in
                spool.take_losses()?
            {
                // Only a restored spool has a loss whose key is gone, and its marker was signed first.
                if self.held_key(emitter)?.is_none() {
                    continue;
                }
                let outcome =
                    Outcome::error("the spool was full, and these calls were not recorded")
                        .with("count", serde_json::json!(last - first + 1))
                        .with("first_counter", serde_json::json!(first))
                        .with("last_counter", serde_json::json!(last))
                        .with("first_digest", serde_json::json!(first_digest))
                        .with("last_digest", serde_json::json!(last_digest));
                let event = Event::of_kind(Kind::LossMarker, outcome);
                self.spool_event(
                    spool,
                    spool.take_counter_of(emitter)?,
                    &event,
                    &Policy::default(),
                )?;
            }
            Ok(())
        })
    }
}
