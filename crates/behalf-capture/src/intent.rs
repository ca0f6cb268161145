//! From a call to its receipt, in two steps: what is known before it runs, and what after.

use std::borrow::Cow;

use behalf_attribution::{Origin, attribute};
use behalf_json::{Document, Kind as JsonKind, Node, Raw};
use behalf_payload::{dropped_slot, slot};
use behalf_receipt::*;
use serde::{Deserialize, Serialize};

use crate::{Context, Policy, Run};

/// A call at the moment it is taken.
#[derive(Clone, Debug)]
pub struct Capture<'a> {
    /// The tool or operation.
    pub name: &'a str,
    /// Its arguments, usually a JSON object.
    pub arguments: &'a [u8],
    /// What else the caller knows.
    pub context: &'a Context<'a>,
    /// The run: see [`Context::run`].
    pub run: Run,
    /// The time.
    pub at: Timestamp,
    /// Randomness for the receipt's id.
    pub random: [u8; 10],
    /// The chain as it was judged at that time: see `Chain::embed`. Empty with no chain.
    pub hops: Vec<Hop>,
    /// The policy in force.
    pub policy: &'a Policy,
    /// The `policy_change` receipt that brought it in, which is the cause of any dropped payload.
    pub policy_change: Option<ReceiptId>,
}

/// Where a call stands among the others.
#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    /// The emitter, and the counter that the intent took.
    pub emitter: Emitter,
    /// How many calls its run had before it.
    pub ordinal: u64,
}

/// Something assembled, and the blobs that it refers to, which must be stored no later than it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Assembled<'a, T> {
    /// The intent, receipt or entry.
    pub value: T,
    /// The blobs.
    pub blobs: Vec<Cow<'a, [u8]>>,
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Keeping {
    dropped: bool,
    cause: Option<String>,
    subjects: Vec<String>,
}

impl Keeping {
    /// The slot for `blob`, which joins `blobs` unless it is dropped.
    fn slot<'a>(&self, role: &str, blob: &'a [u8], blobs: &mut Vec<Cow<'a, [u8]>>) -> PayloadSlot {
        let subjects = Some(self.subjects.clone()).filter(|subjects| !subjects.is_empty());
        if self.dropped {
            return PayloadSlot {
                cause_ref: self.cause.clone(),
                subjects,
                ..dropped_slot(role, blob)
            };
        }
        blobs.push(blob.into());
        let mut slot = PayloadSlot { subjects, ..slot(role, "application/json", blob) };
        if slot.field_digest_manifest.is_none() {
            slot.content_type = Some(
                if role == "pop" { "application/jwt" } else { "application/octet-stream" }.into(),
            );
        }
        slot
    }
}

impl Intent {
    /// Takes a call. The blobs are its input, raw frame and proof, unless the policy drops them.
    pub fn new(capture: Capture<'_>) -> Result<Assembled<'_, Self>, BuildError> {
        let Capture { name, arguments, context, run, at, random, mut hops, policy, policy_change } =
            capture;
        let rule = policy.rule(name);
        let keeping = Keeping {
            dropped: rule.is_some_and(|rule| rule.custody() == Custody::DroppedWithDigest),
            cause: policy_change.map(|id| id.to_string()),
            subjects: context.subjects.clone(),
        };
        let document = Document::strict(arguments).ok();
        let members = || document.iter().flat_map(|document| document.root().members());
        let mut paths: Vec<_> = members().map(|(name, _)| format!("$.{name}")).collect();
        paths.sort_unstable();
        let target = members()
            .find(|(name, _)| rule.and_then(|rule| rule.target_arg.as_deref()) == Some(name));
        let operation = Operation {
            target: target.and_then(|(_, value)| as_text(value)),
            idempotency_key: context.idempotency_key.map(String::from),
            ..Operation::new(name, Outcome::ok())
        };

        let (kind, stand_in) = (
            context.kind.unwrap_or(Kind::ToolCall),
            Emitter::new(Digest::ZERO.into(), Surface::Cli, 0),
        );
        let request = context.request.unwrap_or(arguments);
        let mut blobs = Vec::new();
        let mut builder =
            Receipt::builder(kind, ReceiptId::new(&at, random), at, stand_in, operation)
                .run(run.id, run.provenance)
                .risk(policy.class(name), policy.digest())
                .intent(Digest::of_parts(&[name.as_bytes(), b"\n", request]))
                .slot(keeping.slot("input", arguments, &mut blobs));
        if let Some(proof) = context.proof {
            builder = builder.slot(keeping.slot("pop", proof.as_bytes(), &mut blobs));
        }
        if let Some(jkt) = hops.last().and_then(behalf_chain::holder_thumbprint) {
            let labels = Some(context.labels.clone()).filter(|labels| !labels.is_empty());
            builder = builder.actor(Actor {
                labels,
                emitter_to_actor: Some(Asserted),
                ..Actor::new(jkt)
            });
        }
        hops.iter_mut()
            .for_each(|hop| hop.carriage_route = context.delegation.map(|it| it.route.clone()));
        let attribution = attribute(&hops, Origin::Native);
        blobs.extend(context.raw_frame.filter(|_| !keeping.dropped).map(Cow::from));
        let receipt = Receipt {
            kind_ext: context.kind_ext.map(String::from),
            correlation: context.correlation(),
            human_in_loop: context
                .human_in_loop
                .clone()
                .map(|it| HumanInLoop { marked: Some(Asserted), ..it }),
            raw_frame_ref: context.raw_frame.map(Digest::of),
            ..builder.authority(hops, attribution).build()?
        };
        let outcome_fields = rule.map(|rule| rule.outcome_fields.clone()).unwrap_or_default();
        Ok(Assembled {
            value: Self { receipt, paths: paths.join(","), keeping, outcome_fields },
            blobs,
        })
    }

    /// The id that its receipt will have, however the call ends.
    pub fn id(&self) -> ReceiptId {
        self.receipt.receipt_id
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

    /// The receipt of a call whose end nobody saw, and `why`. It may well have run.
    pub fn orphan(&self, position: Position, why: &str) -> Receipt {
        Receipt { kind: Kind::OrphanIntent, ..self.placed(position, Outcome::error(why)) }
    }

    fn placed(&self, Position { emitter, ordinal }: Position, outcome: Outcome) -> Receipt {
        let mut receipt = Receipt { emitter, ..self.receipt.clone() };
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
