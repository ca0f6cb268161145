//! Receipts for what happens at one moment, such as a delegation, an approval or a refusal.

use behalf_receipt::*;

use crate::capture::anchor;
use crate::{Assembled, Capture};

/// The `run_id` of the receipts that belong to no agent's run.
pub(crate) const HOUSEKEEPING_RUN: &str = "behalf.home";

/// Something that has happened and is no call. It takes no step of its run's `step_key`s.
#[derive(Clone, Debug)]
#[must_use]
pub struct Event<'a> {
    kind: Kind,
    pub(crate) operation: Operation,
    payloads: Vec<(&'a str, &'a [u8])>,
    slots: Vec<PayloadSlot>,
    links: Vec<Link>,
    intent: Option<Digest>,
    /// Whether its payloads are behalf's own records, which no policy drops.
    is_own: bool,
}

impl<'a> Event<'a> {
    /// An event of this kind, whose operation has this name and outcome.
    pub fn new(kind: Kind, name: impl Into<String>, outcome: Outcome) -> Self {
        let operation = Operation::new(name, outcome);
        Self {
            kind,
            operation,
            payloads: Vec::new(),
            slots: Vec::new(),
            links: Vec::new(),
            intent: None,
            is_own: false,
        }
    }

    /// [`of_kind`](Self::of_kind), under another name.
    pub(crate) fn own(kind: Kind, what: &str, outcome: Outcome) -> Self {
        Self { is_own: true, ..Self::new(kind, format!("behalf.{what}"), outcome) }
    }

    /// An event of behalf's own, named `behalf.` and its kind. No policy drops its payloads, but for
    /// a refused raw frame.
    pub fn of_kind(kind: Kind, outcome: Outcome) -> Self {
        Self::own(kind, kind.as_str(), outcome)
    }

    /// Keeps `blob` in a slot of this role, unless the policy drops the operation's payloads.
    pub fn payload(mut self, role: &'a str, blob: &'a [u8]) -> Self {
        self.payloads.push((role, blob));
        self
    }

    /// Adds a slot as it is, for content that is not to be kept with this event.
    pub fn slot(mut self, slot: PayloadSlot) -> Self {
        self.slots.push(slot);
        self
    }

    /// Puts a `reason`, if there is one, in the outcome. Like all of a receipt, it stays for good.
    pub fn because(mut self, reason: Option<&str>) -> Self {
        if let Some(reason) = reason {
            self.operation.outcome.other.insert("reason", serde_json::json!(reason));
        }
        self
    }

    /// Adds a link.
    pub fn link(mut self, link: Link) -> Self {
        self.links.push(link);
        self
    }

    /// Adds an `anchor` link.
    pub fn anchor(self, anchor: Anchor) -> Self {
        self.link(Link { anchor: Some(anchor), ..Link::new(LinkRel::Anchor) })
    }

    /// Anchors it to the call with this intent digest, and to the leaf of its own chain.
    pub fn about_call(self, intent: Digest) -> Self {
        Self { intent: Some(intent), ..self }
    }

    /// Its receipt, with a stand-in for the emitter.
    pub(crate) fn draft<'c>(
        &self,
        capture: Capture<'c>,
    ) -> Result<Assembled<'c, Receipt>, BuildError>
    where
        'a: 'c,
    {
        let dropped = match self.kind {
            // A refused request may have been for any tool.
            Kind::Refusal if capture.context.raw_frame.is_some() => capture.policy.drops_anything(),
            _ => !self.is_own && capture.policy.drops(capture.name),
        };
        let keeping = capture.keeping(dropped);
        let to_call = self.intent.map(|intent| anchor(capture.hops.last(), intent));
        capture.draft(self.kind, self.operation.clone(), &keeping, |builder, blobs| {
            let slots = self
                .payloads
                .iter()
                .map(|(role, blob)| keeping.slot(role, blob, blobs))
                .chain(self.slots.iter().cloned());
            let builder =
                self.intent.into_iter().fold(slots.fold(builder, Builder::slot), Builder::intent);
            self.links.iter().cloned().chain(to_call).fold(builder, Builder::link)
        })
    }
}
