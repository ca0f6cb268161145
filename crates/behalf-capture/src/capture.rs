//! What every receipt takes from the moment of its capture, be it a call's or an event's.

use std::borrow::Cow;

use behalf_attribution::{Origin, attribute};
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

/// Something assembled, and the blobs that it refers to, which must be stored no later than it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Assembled<'a, T> {
    /// The intent, receipt or entry.
    pub value: T,
    /// The blobs.
    pub blobs: Vec<Cow<'a, [u8]>>,
}

/// What is kept of one receipt's payloads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Keeping {
    dropped: bool,
    cause: Option<String>,
    pub(crate) subjects: Vec<String>,
}

impl Keeping {
    /// The slot for `blob`, which joins `blobs` unless it is dropped.
    pub(crate) fn slot<'a>(
        &self,
        role: &str,
        blob: &'a [u8],
        blobs: &mut Vec<Cow<'a, [u8]>>,
    ) -> PayloadSlot {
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
            let is_token = matches!(role, "pop" | "token");
            slot.content_type =
                Some(if is_token { "application/jwt" } else { "application/octet-stream" }.into());
        }
        slot
    }
}

impl<'a> Capture<'a> {
    pub(crate) fn keeping(&self, dropped: bool) -> Keeping {
        let cause = self.policy_change.map(|id| id.to_string());
        Keeping { dropped, cause, subjects: self.context.subjects.clone() }
    }

    /// The receipt that `add` completes, with a stand-in for its emitter: see [`emitted_by`].
    pub(crate) fn draft(
        self,
        kind: Kind,
        operation: Operation,
        keeping: &Keeping,
        add: impl FnOnce(Builder, &mut Vec<Cow<'a, [u8]>>) -> Builder,
    ) -> Result<Assembled<'a, Receipt>, BuildError> {
        let Self { name, context, run, at, random, mut hops, policy, .. } = self;
        let stand_in = Emitter::new(Digest::ZERO.into(), Surface::Cli, 0);
        let labels = Some(context.labels.clone()).filter(|labels| !labels.is_empty());
        let jkt = hops
            .last()
            .map_or(labels.as_ref().map(|_| stand_in.jkt), behalf_chain::holder_thumbprint);
        let actor =
            jkt.map(|jkt| Actor { labels, emitter_to_actor: Some(Asserted), ..Actor::new(jkt) });
        let operation =
            Operation { idempotency_key: context.idempotency_key.map(String::from), ..operation };
        for hop in &mut hops {
            hop.carriage_route = context.delegation.map(|it| it.route.clone());
        }
        let (attribution, mut blobs) = (attribute(&hops, Origin::Native), Vec::new());
        let builder = Receipt::builder(kind, ReceiptId::new(&at, random), at, stand_in, operation)
            .run(run.id, run.provenance)
            .risk(policy.class(name), policy.digest())
            .authority(hops, attribution);
        let value = Receipt {
            actor,
            kind_ext: context.kind_ext.map(String::from),
            correlation: context.correlation(),
            human_in_loop: context.human_in_loop.clone().map(asserted),
            raw_frame_ref: context.raw_frame.map(Digest::of),
            ..add(builder, &mut blobs).build()?
        };
        blobs.extend(context.raw_frame.filter(|_| !keeping.dropped).map(Cow::from));
        Ok(Assembled { value, blobs })
    }
}

pub(crate) fn asserted(consent: HumanInLoop) -> HumanInLoop {
    HumanInLoop { marked: Some(Asserted), ..consent }
}

/// Gives a draft its emitter. With no chain, that key is the only one known of the actor too.
pub(crate) fn emitted_by(mut draft: Receipt, emitter: Emitter) -> Receipt {
    if let (Some(actor), None) = (&mut draft.actor, &draft.authority) {
        actor.jkt = emitter.jkt;
    }
    Receipt { emitter, ..draft }
}

/// Ties a receipt that has no action to point at to an intent, and to the leaf of its chain.
pub(crate) fn anchor(leaf: Option<&Hop>, intent: Digest) -> Link {
    let (jti, par_hash) = leaf.map(|leaf| (leaf.jti.clone(), leaf.par_hash)).unzip();
    Link {
        anchor: Some(Anchor { jti, par_hash, intent_digest: Some(intent) }),
        ..Link::new(LinkRel::Anchor)
    }
}

/// A call's intent digest: that of its name, a newline, and its request.
pub fn intent_digest(name: &str, request: &[u8]) -> Digest {
    Digest::of_parts(&[name.as_bytes(), b"\n", request])
}
