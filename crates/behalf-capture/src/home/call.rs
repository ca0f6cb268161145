use behalf_receipt::{Digest, HumanInLoop, Outcome, Receipt, ReceiptId, Status};

use super::Recorder;
use super::error::Error;
use super::spool::Spool;
use crate::{Assembled, Intent, Position, seal};

/// A call under way. Dropped unfinished, it leaves an `orphan_intent`.
#[derive(Debug)]
#[must_use = "a call that is not finished is recorded as an orphan"]
pub struct Call<'a> {
    recorder: &'a Recorder,
    intent: Intent,
    state: State,
}

#[derive(Clone, Debug)]
enum State {
    /// This value answers for the intent.
    Owned(Position),
    /// The intent stays in the spool if this value is dropped.
    Detached(Position),
    Shed,
    Settled,
}

impl<'a> Call<'a> {
    pub(super) fn begun(
        recorder: &'a Recorder,
        intent: Intent,
        position: Option<Position>,
    ) -> Self {
        Self { recorder, intent, state: position.map_or(State::Shed, State::Owned) }
    }

    pub(super) fn resumed(recorder: &'a Recorder, intent: Intent, position: Position) -> Self {
        Self { recorder, intent, state: State::Detached(position) }
    }

    /// The id of its receipt, be that a completion, an orphan or a refusal.
    pub fn id(&self) -> ReceiptId {
        self.intent.id()
    }

    /// How its chain was judged. A call with a broken chain is recorded so, and not stopped.
    pub fn verification(&self) -> Status {
        self.intent.verification()
    }

    /// Whether the spool was full and [`WhenFull::Shed`](crate::WhenFull::Shed) let the call go
    /// unrecorded. No receipt will have its id.
    pub fn is_shed(&self) -> bool {
        matches!(self.state, State::Shed)
    }

    /// Its run.
    pub fn run_id(&self) -> &str {
        self.intent.run_id()
    }

    /// Its tool or operation.
    pub fn name(&self) -> &str {
        self.intent.name()
    }

    /// Whether its receipt will fit in a log entry. If not, the log will have only a `refusal`
    /// that stands for it, so a caller that can should not run the call.
    pub fn has_room(&self) -> bool {
        self.intent.has_room()
    }

    /// Its intent digest.
    pub fn intent_digest(&self) -> Digest {
        self.intent.digest()
    }

    /// Gives it a memo of the caller's own, which stays with it when detached and enters no receipt.
    pub fn set_note(&mut self, note: String) {
        self.intent.note = Some(note);
    }

    /// That memo.
    pub fn note(&self) -> Option<&str> {
        self.intent.note.as_deref()
    }

    /// Adds a payload that came after the call began. On return it is durable.
    pub fn attach(&mut self, role: &str, blob: &[u8]) -> Result<(), Error> {
        if self.is_shed() {
            return Ok(());
        }
        let (home, mut intent) = (&self.recorder.home, self.intent.clone());
        let attached = intent.attach(role, blob);
        let blobs = home.stage(attached.blobs.iter().map(AsRef::as_ref))?;
        home.database.transact(|spool| match spool.rewrite_intent(&intent)? {
            true => spool.add_blobs(&blobs),
            false => Err(Error::AlreadySealed(intent.id())),
        })?;
        self.intent = intent;
        Ok(())
    }

    /// Has the receipt record a person's consent or refusal, which is always marked asserted.
    pub fn set_consent(&mut self, consent: HumanInLoop) {
        self.intent.set_consent(consent);
    }

    /// Seals the call's receipt. On return it is durable, and on its way to the log.
    pub fn finish(
        mut self,
        outcome: Outcome,
        output: impl AsRef<[u8]>,
    ) -> Result<ReceiptId, Error> {
        self.settle(|intent, position| intent.complete(position, outcome, output.as_ref()))
    }

    /// Seals a `denial` for a call that was not allowed to run, and keeps the `reason` as a payload.
    pub fn deny(mut self, reason: impl AsRef<[u8]>) -> Result<ReceiptId, Error> {
        self.settle(|intent, position| intent.deny(position, reason.as_ref()))
    }

    /// Seals an `orphan_intent` for a call whose end will not be seen, and says `why`.
    pub fn abandon(mut self, why: &str) -> Result<ReceiptId, Error> {
        self.orphan(why)
    }

    /// Leaves the call for any process to [`resume`](Recorder::resume) under `key`. It outlives
    /// this one, and is orphaned only by the [end of `session`](Recorder::end_session) or after a day.
    pub fn detach(mut self, key: &str, session: &str) -> Result<ReceiptId, Error> {
        let id = self.id();
        let detach = |spool: Spool<'_>| {
            self.note().map(|_| spool.rewrite_intent(&self.intent)).transpose()?;
            spool.detach(id, key, session)
        };
        if !self.is_shed() && !self.recorder.home.database.transact(detach)? {
            return Err(Error::AlreadySealed(id));
        }
        self.state = State::Settled;
        Ok(id)
    }

    fn orphan(&mut self, why: &str) -> Result<ReceiptId, Error> {
        self.settle(|intent, position| Assembled {
            value: intent.orphan(position, why),
            blobs: Vec::new(),
        })
    }

    fn settle<'b>(
        &mut self,
        assemble: impl FnOnce(&Intent, Position) -> Assembled<'b, Receipt>,
    ) -> Result<ReceiptId, Error> {
        let (home, id) = (&self.recorder.home, self.id());
        if let State::Owned(position) | State::Detached(position) = &self.state {
            let Assembled { value: receipt, blobs } = assemble(&self.intent, position.clone());
            let sealed = seal(&receipt, &*home.private_key(receipt.emitter.jkt)?)?;
            let blobs = home.stage(blobs.iter().chain(&sealed.blobs).map(AsRef::as_ref))?;
            home.database.transact(|spool| {
                if !spool.remove_intent(id)? {
                    return Err(Error::AlreadySealed(id));
                }
                spool.add_blobs(&blobs).and_then(|()| spool.add_entry(&sealed.value))
            })?;
        }
        self.state = State::Settled;
        self.recorder.wake_drainer();
        Ok(id)
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        // If this fails the intent stays in the spool, and is orphaned when the recorder ends.
        if let State::Owned(_) = self.state {
            let _ = self.orphan("the call's end was not recorded");
        }
    }
}
