//! The calls under way, and which of the server's messages ends which.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use behalf_capture::{Call, Context, Error, Event, Recorder};
use behalf_json::{Node, Value};
use behalf_receipt::{Digest, Kind, LinkRel, Outcome, ReceiptId};
use serde_json::json;

use crate::reply::{Answer, Progress, task_id};
use crate::request::CallRequest;

/// How long a cancelled call waits for a result that crossed the cancellation.
const AFTER_CANCELLING: Duration = Duration::from_millis(400);
/// How long a call waits for the input that its server asked for.
const FOR_INPUT: Duration = Duration::from_secs(3600);

/// Names an open call. Later calls have greater ones.
pub(crate) type Handle = u64;

#[derive(Debug, Default)]
pub(crate) struct Calls<'r> {
    open: BTreeMap<Handle, Open<'r>>,
    last: Handle,
    by_id: HashMap<Value, Unanswered>,
    by_task: HashMap<String, Handle>,
}

/// The requests under one id, oldest first. MCP allows only one.
#[derive(Debug, Default)]
struct Unanswered {
    requests: VecDeque<Awaited>,
    reused: bool,
    /// A call under this id that was sealed as cancelled.
    cancelled: Option<Sealed>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Awaited {
    Call(Handle),
    TaskState,
    TaskResult(String),
    Other,
}

#[derive(Debug)]
struct Open<'r> {
    call: Call<'r>,
    identity: Digest,
    asked_for_task: bool,
    /// Whether an answer to it may have been meant for another request with its id.
    ambiguous: bool,
    stage: Stage,
}

#[derive(Debug)]
enum Stage {
    Running,
    Cancelled {
        id: Value,
        until: Instant,
    },
    AwaitingInput {
        state: Option<Value>,
        until: Instant,
    },
    Task,
    /// A task is known to have ended so, and its result is yet to be fetched.
    Uncollected(Outcome, String),
}

/// A call that has left the table, and is yet to be sealed.
#[must_use]
pub(crate) enum Ended<'r, 'a> {
    With(Call<'r>, Outcome, Cow<'a, [u8]>),
    Unseen(Call<'r>, &'static str),
    /// The answer to a cancelled call that has its receipt already.
    Late(Sealed, Outcome, Cow<'a, [u8]>),
}

/// What ties a late answer to its call.
#[derive(Debug)]
pub(crate) struct Sealed {
    id: ReceiptId,
    name: String,
    run: String,
}

impl<'a> Ended<'_, 'a> {
    /// Where the answer was read from a `mended` copy of `line`, takes the output from `line` itself.
    pub(crate) fn restore(&mut self, mended: &str, line: &'a [u8]) {
        if let Self::With(_, outcome, output) | Self::Late(_, outcome, output) = self {
            let start = output.as_ptr().addr().wrapping_sub(mended.as_ptr().addr());
            let original = line.get(start..).and_then(|rest| rest.get(..output.len()));
            *outcome = outcome.clone().with_flag("malformed_answer", true);
            *output = original.unwrap_or_default().into();
        }
    }

    pub(crate) fn seal(self, recorder: &Recorder) -> Result<ReceiptId, Error> {
        match self {
            Self::With(call, outcome, output) => call.finish(outcome, output),
            Self::Unseen(call, why) => call.abandon(why),
            Self::Late(Sealed { id, name, run }, outcome, output) => {
                let link = recorder
                    .home()
                    .link_to(LinkRel::Attests, recorder.home().find(id.as_str())?)?;
                let event = Event::new(Kind::Attestation, name, outcome)
                    .link(link)
                    .payload("output", &output);
                recorder.record(&event, &Context { run_id: Some(&run), ..Context::default() })
            }
        }
    }
}

impl<'r> Open<'r> {
    fn end<'a>(self, (outcome, output): (Outcome, &'a str)) -> Ended<'r, 'a> {
        let outcome = outcome.with_flag("cancelled", matches!(self.stage, Stage::Cancelled { .. }));
        Ended::With(
            self.call,
            outcome.with_flag("ambiguous_id", self.ambiguous),
            output.as_bytes().into(),
        )
    }

    /// Ends it with no more word from the server.
    fn give_up(self) -> Ended<'r, 'static> {
        match self.stage {
            Stage::Cancelled { .. } => {
                self.end((Outcome::error("the client cancelled it; it may have run"), ""))
            }
            Stage::Uncollected(outcome, state) => {
                Ended::With(self.call, outcome, state.into_bytes().into())
            }
            Stage::Running => {
                Ended::Unseen(self.call, "no answer to it was recognised before the end")
            }
            Stage::AwaitingInput { .. } => {
                Ended::Unseen(self.call, "the server asked for input, and none came")
            }
            Stage::Task => Ended::Unseen(self.call, "it became a task whose end was not seen"),
        }
    }
}

impl<'r> Calls<'r> {
    pub(crate) fn add(
        &mut self,
        call: Call<'r>,
        request: &CallRequest<'_>,
        identity: Digest,
    ) -> Handle {
        let asked_for_task = request.params.get("task").is_some();
        self.last += 1;
        self.open.insert(
            self.last,
            Open { call, identity, asked_for_task, ambiguous: false, stage: Stage::Running },
        );
        self.last
    }

    /// The call that `retry` goes on with, which now has its `params` too.
    pub(crate) fn resume(
        &mut self,
        retry: &CallRequest<'_>,
        identity: Digest,
    ) -> Result<Option<Handle>, Error> {
        let given = retry.params.get("requestState").map(Node::to_value);
        let waits = |open: &Open<'_>| {
            open.identity == identity
                && matches!(&open.stage, Stage::AwaitingInput { state, .. } if *state == given)
        };
        let Some((handle, open)) = self.open.iter_mut().find(|(_, open)| waits(open)) else {
            return Ok(None);
        };
        open.call.attach("continuation", retry.params.raw().as_bytes())?;
        open.stage = Stage::Running;
        Ok(Some(*handle))
    }

    pub(crate) fn add_task_input(&mut self, task: &str, params: &str) -> Result<(), Error> {
        let open = self.by_task.get(task).and_then(|handle| self.open.get_mut(handle));
        open.map_or(Ok(()), |open| open.call.attach("continuation", params.as_bytes()))
    }

    pub(crate) fn expect(&mut self, id: Value, awaited: Awaited) {
        let unanswered = self.by_id.entry(id).and_modify(|it| it.reused = true).or_default();
        unanswered.requests.push_back(awaited);
    }

    pub(crate) fn end<'a>(
        &mut self,
        handle: Handle,
        ending: (Outcome, &'a str),
    ) -> Option<Ended<'r, 'a>> {
        Some(self.open.remove(&handle)?.end(ending))
    }

    pub(crate) fn abandon(
        &mut self,
        handle: Handle,
        why: &'static str,
    ) -> Option<Ended<'r, 'static>> {
        Some(Ended::Unseen(self.open.remove(&handle)?.call, why))
    }

    pub(crate) fn cancel(&mut self, id: &Value) {
        for awaited in self.by_id.get(id).into_iter().flat_map(|it| &it.requests) {
            if let Awaited::Call(handle) = awaited
                && let Some(open @ Open { stage: Stage::Running, .. }) = self.open.get_mut(handle)
            {
                open.stage =
                    Stage::Cancelled { id: id.clone(), until: Instant::now() + AFTER_CANCELLING };
            }
        }
    }

    pub(crate) fn answer<'a>(
        &mut self,
        id: &Value,
        answer: Answer<'a>,
    ) -> Result<Option<Ended<'r, 'a>>, Error> {
        let Some(unanswered) = self.by_id.get_mut(id) else { return Ok(None) };
        let (awaited, reused) = (unanswered.requests.pop_front(), unanswered.reused);
        let cancelled = unanswered.cancelled.take();
        if unanswered.requests.is_empty() {
            self.by_id.remove(id);
        }
        Ok(match (awaited, answer) {
            (Some(Awaited::Call(handle)), _) => return self.advance(handle, answer, reused),
            (Some(Awaited::TaskResult(task)), _) => {
                self.by_task.remove(&task).and_then(|handle| self.end(handle, answer.ending()))
            }
            (Some(Awaited::TaskState), Answer::Result(state)) => self.task_state(state),
            (None, _) => cancelled.map(|call| {
                let (outcome, output) = answer.ending();
                Ended::Late(call, outcome, output.as_bytes().into())
            }),
            _ => None,
        })
    }

    fn advance<'a>(
        &mut self,
        handle: Handle,
        answer: Answer<'a>,
        reused: bool,
    ) -> Result<Option<Ended<'r, 'a>>, Error> {
        let Some(open) = self.open.get_mut(&handle) else { return Ok(None) };
        open.ambiguous |= reused;
        open.stage = match answer.progress(open.asked_for_task) {
            Progress::Ended(outcome, output) => return Ok(self.end(handle, (outcome, output))),
            Progress::InputRequired(state) => {
                Stage::AwaitingInput { state, until: Instant::now() + FOR_INPUT }
            }
            Progress::Task(task) => {
                self.by_task.insert(task, handle);
                Stage::Task
            }
        };
        open.call.attach("interim", answer.ending().1.as_bytes()).map(|()| None)
    }

    /// 2026-07-28 has a task's result in its state; 2025-11-25 leaves it to `tasks/result`.
    pub(crate) fn task_state<'a>(&mut self, state: Node<'a>) -> Option<Ended<'r, 'a>> {
        let (task, status) = task_id(state).zip(state.get("status")?.as_str())?;
        let ending = match (&*status, Answer::within(state)) {
            ("cancelled", _) => {
                (Outcome::error("its task was cancelled; it may have run"), state.raw())
            }
            ("completed" | "failed", Some(answer)) => answer.ending(),
            ("completed" | "failed", None) => {
                let outcome = if status == "failed" {
                    Outcome::error("its task failed")
                } else {
                    Outcome::ok()
                };
                let open = self.open.get_mut(self.by_task.get(&task)?)?;
                open.stage = Stage::Uncollected(
                    outcome.with("result_fetched", json!(false)),
                    state.raw().into(),
                );
                return None;
            }
            _ => return None,
        };
        self.by_task.remove(&task).and_then(|handle| self.end(handle, ending))
    }

    /// Takes out the calls that have waited long enough.
    pub(crate) fn overdue(&mut self, now: Instant) -> Vec<Ended<'r, 'static>> {
        let is_due = |_: &Handle, open: &mut Open<'_>| matches!(open.stage, Stage::Cancelled { until, .. } | Stage::AwaitingInput { until, .. } if until <= now);
        let end = |(handle, open): (Handle, Open<'r>)| {
            // The id stays taken, since its answer may yet come.
            if let Stage::Cancelled { id, .. } = &open.stage
                && let Some(unanswered) = self.by_id.get_mut(id)
            {
                unanswered.requests.retain(|awaited| *awaited != Awaited::Call(handle));
                unanswered.cancelled = Some(Sealed {
                    id: open.call.id(),
                    name: open.call.name().into(),
                    run: open.call.run_id().into(),
                });
            }
            open.give_up()
        };
        self.open.extract_if(.., is_due).map(end).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(crate) fn has_room(&self, handle: Handle) -> bool {
        self.open.get(&handle).is_some_and(|open| open.call.has_room())
    }

    pub(crate) fn close(self) -> impl Iterator<Item = Ended<'r, 'static>> {
        self.open.into_values().map(Open::give_up)
    }
}
