use behalf_capture::{Call, Context, Delegation, Error, Event, Recorder};
use behalf_receipt::{Digest, HumanInLoop, Kind, Outcome};
use serde_json::json;

use crate::HookEvent;
use crate::event::{End, Tool, What};

/// The event that asked says neither who answered nor how.
const SATISFIED_BY: &str = "claude-code:permission-request";

impl HookEvent<'_> {
    /// Records the event under `chain`, or else under the home's login. Receipts are durable on
    /// return. They move to the log at the end of a turn or of the session, with a subagent's start or stop, or at the first
    /// event after they have waited a minute.
    pub fn record(&self, recorder: &Recorder, chain: Option<&Delegation>) -> Result<(), Error> {
        let home = recorder.home();
        let login = if chain.is_some() { None } else { recorder.on_behalf_of_login()? };
        let context = Context {
            hook_session: Some(&self.session),
            delegation: chain.or(login.as_ref()),
            labels: self.labels.clone(),
            ..Context::default()
        };
        self.spool(recorder, context)?;
        let is_pause =
            matches!(self.what, What::Subagent(_) | What::TurnEnded | What::SessionEnded);
        if is_pause || home.is_overdue()? { home.flush() } else { Ok(()) }
    }

    fn spool(&self, recorder: &Recorder, context: Context<'_>) -> Result<(), Error> {
        match &self.what {
            What::Begun { tool, id } => {
                let context = Context { note: Some(&self.likeness(tool)), ..context };
                self.begin(recorder, tool, &context)?.detach(&self.key(id), &self.session).map(drop)
            }
            What::Ended { tool, id, end } => self.end(recorder, tool, id, end, &context),
            What::PermissionAsked(tool) => {
                let likeness = self.likeness(tool);
                let asked = format!("{likeness} {}", Digest::of(self.frame));
                recorder.replace_note(&self.session, &likeness, &asked).map(drop)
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
        let note = call.note().map(|note| note.split_once(' ').unwrap_or((note, "")));
        let changed = note.is_some_and(|(likeness, _)| likeness != self.likeness(tool));
        let asked_by = note.and_then(|(_, request)| request.parse().ok());
        let mut consent =
            HumanInLoop { binding_message_digest: asked_by, ..HumanInLoop::default() };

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
        if asked_by.is_some() && !matches!(end, End::Failed { interrupted: true, .. }) {
            consent.satisfied_by = Some(SATISFIED_BY.into());
            let approval = Event::new(Kind::Approval, &tool.name, Outcome::ok())
                .about_call(call.intent_digest());
            let context = Context { human_in_loop: Some(consent.clone()), ..context.clone() };
            consent.approval_receipt_id = Some(recorder.record(&approval, &context)?.to_string());
            call.set_consent(consent);
        }
        // Another hook, or the person who was asked, can rewrite the input.
        if changed {
            call.attach("input-as-run", tool.input.as_str().as_bytes())?;
        }
        let flags = [("input_changed", changed), ("recorded_afterwards", late)]
            .into_iter()
            .filter(|(_, set)| *set);
        call.finish(
            flags.fold(outcome, |it, (flag, _)| it.with(flag, json!(true))),
            output.as_str(),
        )
        .map(drop)
    }

    fn key(&self, tool_use: &str) -> String {
        json!(["claude-code", self.session, tool_use]).to_string()
    }

    /// All that ties a `PermissionRequest`, which has no id, to its call. Spelling does not count.
    fn likeness(&self, tool: &Tool) -> String {
        let who = json!([tool.name, self.labels.get("agent_id")]);
        Digest::of(format!("{who}{}", tool.input.to_value())).to_string()
    }
}
