use behalf_capture::{Call, Context, Delegation, Error, Event, Recorder};
use behalf_receipt::{Digest, HumanInLoop, Kind, Outcome};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::HookEvent;
use crate::event::{End, Tool, What};

/// The event that asked says neither who answered nor how.
const SATISFIED_BY: &str = "claude-code:permission-request";

/// What stays with a call between its events.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Note {
    /// Its tool, agent and input, however spelled: all that ties a `PermissionRequest` to it.
    likeness: Digest,
    asked: Option<Asked>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Asked {
    /// The digest of the `PermissionRequest`.
    by: Digest,
    /// Whether that could have meant another open call, just like this one.
    among_several: bool,
}

impl Note {
    fn read(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    fn to_json(self) -> String {
        json!(self).to_string()
    }
}

impl HookEvent<'_> {
    /// Records the event under `chain`: see [`Recorder::chain_or_login`]. Receipts are durable on
    /// return. They move to the log at the end of a turn or of the session, with a subagent's start
    /// or stop, or at the first event after they have waited a minute.
    pub fn record(&self, recorder: &Recorder, chain: Option<&Delegation>) -> Result<(), Error> {
        let (hook_session, labels) = (Some(&*self.session), self.labels.clone());
        self.spool(
            recorder,
            Context { hook_session, delegation: chain, labels, ..Context::default() },
        )?;
        let is_pause =
            matches!(self.what, What::Subagent(_) | What::TurnEnded | What::SessionEnded);
        if is_pause || recorder.home().is_overdue()? { recorder.home().flush() } else { Ok(()) }
    }

    fn spool(&self, recorder: &Recorder, context: Context<'_>) -> Result<(), Error> {
        match &self.what {
            What::Begun { tool, id } => {
                let mut call = self.begin(recorder, tool, &context)?;
                call.set_note(self.unasked(tool).to_json());
                call.detach(&self.key(id), &self.session).map(drop)
            }
            What::Ended { tool, id, end } => self.end(recorder, tool, id, end, &context),
            What::PermissionAsked(tool) => {
                let unasked = self.unasked(tool);
                recorder.revise_notes(&self.session, |notes| {
                    let mut alike =
                        notes.iter_mut().rev().filter(|note| Note::read(note) == Some(unasked));
                    if let Some(latest) = alike.next() {
                        let asked = Asked {
                            by: Digest::of(self.frame),
                            among_several: alike.next().is_some(),
                        };
                        *latest = Note { asked: Some(asked), ..unasked }.to_json();
                    }
                })
            }
            What::Subagent(name) => {
                let event = Event::new(Kind::Delegation, *name, Outcome::ok());
                recorder
                    .record(&event, &Context { raw_frame: Some(self.frame), ..context })
                    .map(drop)
            }
            What::TurnEnded => Ok(()),
            What::SessionEnded => recorder.end_session(&self.session).map(drop),
        }
    }

    fn begin<'r>(
        &self,
        recorder: &'r Recorder,
        tool: &Tool,
        context: &Context<'_>,
    ) -> Result<Call<'r>, Error> {
        let context = Context { raw_frame: Some(self.frame), ..context.clone() };
        recorder.begin_making_room(&tool.name, tool.input.as_str(), &context)
    }

    fn end(
        &self,
        recorder: &Recorder,
        tool: &Tool,
        id: &str,
        end: &End,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        let resumed = recorder.resume(&self.key(id))?;
        let late = resumed.is_none();
        let mut call = resumed.map_or_else(|| self.begin(recorder, tool, context), Ok)?;
        let note = call.note().and_then(Note::read);
        let changed = note.is_some_and(|note| note.likeness != self.unasked(tool).likeness);
        let asked = note.and_then(|note| note.asked);
        let mut consent =
            HumanInLoop { binding_message_digest: asked.map(|it| it.by), ..HumanInLoop::default() };

        let (outcome, output) = match end {
            End::Succeeded(response) => (Outcome::ok(), response),
            End::Failed { error, interrupted: true } => {
                (Outcome::error("it was interrupted"), error)
            }
            End::Failed { error, interrupted: false } => {
                (Outcome::error("the tool reported an error"), error)
            }
            End::Denied(reason) => {
                call.set_consent(consent);
                return call.deny(reason.as_str()).map(drop);
            }
        };
        // An interrupt may have come at the prompt, so it does not show that the call ran.
        if let Some(asked) = asked
            && !matches!(end, End::Failed { interrupted: true, .. })
        {
            consent.satisfied_by = Some(SATISFIED_BY.into());
            let outcome = Outcome::ok().with_flag("ambiguous", asked.among_several);
            let approval =
                Event::new(Kind::Approval, &tool.name, outcome).about_call(call.intent_digest());
            let context = Context { human_in_loop: Some(consent.clone()), ..context.clone() };
            consent.approval_receipt_id = Some(recorder.record(&approval, &context)?.to_string());
            call.set_consent(consent);
        }
        // Another hook, or the person who was asked, can rewrite the input.
        if changed {
            call.attach("input-as-run", tool.input.as_str().as_bytes())?;
        }
        let outcome =
            outcome.with_flag("input_changed", changed).with_flag("recorded_afterwards", late);
        call.finish(outcome, output.as_str()).map(drop)
    }

    fn key(&self, tool_use: &str) -> String {
        json!(["claude-code", self.session, tool_use]).to_string()
    }

    fn unasked(&self, tool: &Tool) -> Note {
        let who = json!([tool.name, self.labels.get("agent_id")]);
        Note { likeness: Digest::of(format!("{who}{}", tool.input.to_value())), asked: None }
    }
}
