//! From a call to its receipt, in two steps: what is known before it runs, and what after.

use behalf_json::{Document, Kind as JsonKind, Node, Raw};
use behalf_log::tlog::MAX_ENTRY_BYTES;
use behalf_receipt::*;
use serde::{Deserialize, Serialize};

use crate::capture::{Keeping, anchor, emitted_by};
use crate::{Assembled, Capture, intent_digest};

/// Where a call stands among the others.
#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    /// The emitter, and the counter that the intent took.
    pub emitter: Emitter,
    /// How many calls its run had before it.
    pub ordinal: u64,
}

/// Everything about a call but its position and its result. It can be stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    /// With a stand-in for its emitter and its outcome.
    receipt: Receipt,
    /// The top-level argument names, as `step_key` hashes them.
    paths: String,
    keeping: Keeping,
    outcome_fields: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) note: Option<String>,
}

impl Intent {
    /// Takes a call. The blobs are its input, raw frame and proof, unless the policy drops them.
    pub fn new(capture: Capture<'_>) -> Result<Assembled<'_, Self>, BuildError> {
        let Capture { name, arguments, context, policy, .. } = capture;
        let (rule, mut keeping) = (policy.rule(name), capture.keeping(policy.drops(name)));
        let document = Document::strict(arguments).ok();
        let members = || document.iter().flat_map(|document| document.root().members());
        let mut paths: Vec<_> = members().map(|(name, _)| format!("$.{name}")).collect();
        paths.sort_unstable();
        let argument =
            |wanted: Option<&str>| as_text(members().find(|(name, _)| wanted == Some(name))?.1);
        keeping.subjects.extend(argument(rule.and_then(|rule| rule.subject_arg.as_deref())));
        let operation = Operation {
            target: argument(rule.and_then(|rule| rule.target_arg.as_deref())),
            ..Operation::new(name, Outcome::ok())
        };

        let kind = context.kind.unwrap_or(Kind::ToolCall);
        let Assembled { value: receipt, blobs } =
            capture.draft(kind, operation, &keeping, |builder, blobs| {
                let proof = context.proof.map(|proof| ("pop", proof.as_bytes()));
                let slots = [("input", arguments)].into_iter().chain(proof);
                slots
                    .fold(builder, |builder, (role, blob)| {
                        builder.slot(keeping.slot(role, blob, blobs))
                    })
                    .intent(intent_digest(name, context.request.unwrap_or(arguments)))
            })?;
        let outcome_fields = rule.map(|rule| rule.outcome_fields.clone()).unwrap_or_default();
        let (paths, note) = (paths.join(","), None);
        Ok(Assembled { value: Self { receipt, paths, keeping, outcome_fields, note }, blobs })
    }

    /// Adds a payload that came after the call was taken. It is the blob, unless dropped.
    pub fn attach<'a>(&mut self, role: &str, blob: &'a [u8]) -> Assembled<'a, ()> {
        let mut blobs = Vec::new();
        let slot = self.keeping.slot(role, blob, &mut blobs);
        self.receipt.payload.get_or_insert_default().push(slot);
        Assembled { value: (), blobs }
    }

    /// Records a person's consent or refusal, which is always marked asserted.
    pub fn set_consent(&mut self, consent: HumanInLoop) {
        self.receipt.human_in_loop = Some(crate::capture::asserted(consent));
    }

    /// The id that its receipt will have, however the call ends.
    pub fn id(&self) -> ReceiptId {
        self.receipt.receipt_id
    }

    /// Whether its receipt will fit in a log entry, given an ordinary outcome and any output.
    pub fn has_room(&self) -> bool {
        // An output's slot with the longest manifest, the outcome, and the envelope.
        const TO_COME: usize = 16 << 10;
        serde_json::to_vec(&self.receipt).is_ok_and(|json| json.len() + TO_COME <= MAX_ENTRY_BYTES)
    }

    /// Its tool or operation.
    pub fn name(&self) -> &str {
        &self.receipt.operation.name
    }

    /// Its `run_id`.
    pub fn run_id(&self) -> &str {
        self.receipt.run_id.as_deref().unwrap_or_default()
    }

    /// The status of its chain's weakest hop.
    pub fn verification(&self) -> Status {
        self.receipt.attribution.verification
    }

    /// Its intent digest.
    pub fn digest(&self) -> Digest {
        self.receipt
            .attempt
            .as_ref()
            .and_then(|attempt| attempt.intent_digest)
            .unwrap_or(Digest::ZERO)
    }

    /// The receipt of the call, now that it has ended. The blob is its output, unless dropped.
    pub fn complete<'a>(
        &self,
        position: Position,
        mut outcome: Outcome,
        output: &'a [u8],
    ) -> Assembled<'a, Receipt> {
        let document =
            (!self.outcome_fields.is_empty()).then(|| Document::strict(output).ok()).flatten();
        let content =
            document.as_ref().and_then(|document| document.root().get("structuredContent"));
        for name in
            self.outcome_fields.iter().filter(|name| !["status", "error"].contains(&name.as_str()))
        {
            let scalar =
                |value: &Node<'_>| !matches!(value.kind(), JsonKind::Array | JsonKind::Object);
            if let Some(value) = content.and_then(|content| content.get(name)).filter(scalar) {
                outcome.other.insert(name, Raw::from(value));
            }
        }
        let (mut receipt, mut blobs) = (self.placed(position, outcome), Vec::new());
        receipt
            .payload
            .get_or_insert_default()
            .push(self.keeping.slot("output", output, &mut blobs));
        Assembled { value: receipt, blobs }
    }

    /// The `denial` receipt of a call that was not allowed to run. The blob is the `reason` given.
    pub fn deny<'a>(&self, position: Position, reason: &'a [u8]) -> Assembled<'a, Receipt> {
        let mut denied = self.clone();
        denied.set_consent(self.receipt.human_in_loop.clone().unwrap_or_default());
        let Assembled { blobs, .. } = denied.attach("reason", reason);
        let leaf = self.receipt.hops().last();
        let value = Receipt {
            kind: Kind::Denial,
            links: Some(vec![anchor(leaf, self.digest())]),
            ..denied.placed(position, Outcome::error("the call was denied, and did not run"))
        };
        Assembled { value, blobs }
    }

    /// The receipt of a call whose end nobody saw, and `why`. It may well have run.
    pub fn orphan(&self, position: Position, why: &str) -> Receipt {
        Receipt { kind: Kind::OrphanIntent, ..self.placed(position, Outcome::error(why)) }
    }

    fn placed(&self, Position { emitter, ordinal }: Position, outcome: Outcome) -> Receipt {
        let mut receipt = emitted_by(self.receipt.clone(), emitter);
        receipt.step_key =
            Some(Digest::of(format!("{}\n{}\n{ordinal}", receipt.operation.name, self.paths)));
        receipt.operation.outcome = outcome;
        receipt
    }
}

fn as_text(value: Node<'_>) -> Option<String> {
    if value.kind() == JsonKind::Number {
        Some(value.raw().into())
    } else {
        value.as_str().map(String::from)
    }
}
