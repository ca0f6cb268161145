use behalf_receipt::{Outcome, Receipt, ReceiptId, Status};

use super::Recorder;
use super::error::Error;
use crate::{Intent, Position, seal};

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

    /// Seals the call's receipt. On return it is durable, and on its way to the log.
    pub fn finish(
        mut self,
        outcome: Outcome,
        output: impl AsRef<[u8]>,
    ) -> Result<ReceiptId, Error> {
        if let State::Owned(position) | State::Detached(position) = &self.state {
            let completed = self.intent.complete(position.clone(), outcome, output.as_ref());
            self.settle(
                &completed.value,
                &Vec::from_iter(completed.blobs.iter().map(AsRef::as_ref)),
            )?;
        }
        self.state = State::Settled;
        self.recorder.wake_drainer();
        Ok(self.id())
    }

    /// Leaves the call for any process to [`resume`](Recorder::resume) under `key`. It outlives
    /// this one, and is orphaned only by the [end of `session`](Recorder::end_session) or after a day.
    pub fn detach(mut self, key: &str, session: &str) -> Result<ReceiptId, Error> {
        let id = self.id();
        if !self.is_shed()
            && !self.recorder.home.database.transact(|spool| spool.detach(id, key, session))?
        {
            return Err(Error::AlreadySealed(id));
        }
        self.state = State::Settled;
        Ok(id)
    }

    fn settle(&self, receipt: &Receipt, blobs: &[&[u8]]) -> Result<(), Error> {
        let (home, id) = (&self.recorder.home, self.id());
        let sealed = seal(receipt, &*home.private_key(receipt.emitter.jkt)?)?;
        let blobs =
            home.stage(blobs.iter().copied().chain(sealed.blobs.iter().map(AsRef::as_ref)))?;
        home.database.transact(|spool| {
            if !spool.remove_intent(id)? {
                return Err(Error::AlreadySealed(id));
            }
            spool.add_blobs(&blobs).and_then(|()| spool.add_entry(&sealed.value))
        })
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        // If this fails the intent stays in the spool, and is orphaned when the recorder ends.
        if let State::Owned(position) = &self.state {
            let _ = self.settle(
                &self.intent.orphan(position.clone(), "the call's end was not recorded"),
                &[],
            );
            self.recorder.wake_drainer();
        }
    }
}
