//! The anchoring rules: what each kind of receipt must point at. They bind writers only, since a
//! reader has to accept whatever the schema accepts.

use crate::{Anchor, Digest, Kind, Link, LinkRel, OpenMembers, Receipt};

/// What the receipt needs, and how to add it.
type Needs = &'static str;

const INTENT: Needs = "the digest of its intent: add `.intent(digest)`";

pub(crate) fn check(receipt: &Receipt) -> Result<(), Needs> {
    let links = || receipt.links.iter().flatten();
    let anchors = |rel| links().filter(move |l| l.rel == rel).filter_map(|l| l.anchor.as_ref());
    let has_anchor = |test: fn(&Anchor) -> bool| anchors(LinkRel::Anchor).any(test);
    let has_link = |rel| links().any(|link| link.rel == rel && names_a_record(link));
    let has_attempt = receipt.attempt.as_ref().is_some_and(|it| it.intent_digest.is_some());
    let has_intent = has_attempt || has_anchor(|anchor| anchor.intent_digest.is_some());
    let has_slot = receipt.payload.as_ref().is_some_and(|slots| !slots.is_empty());

    match receipt.kind {
        Kind::DelegationFailed => {
            need(
                has_anchor(|anchor| anchor.jti.is_some() || anchor.par_hash.is_some()),
                "the token that it concerns: add `.anchor(…)` with `jti` or `par_hash`",
            )?;
            need(has_intent, INTENT)
        }
        // An anchor stands in for an action, so a link to the action is enough.
        Kind::Approval | Kind::Denial if has_link(LinkRel::Approval) => Ok(()),
        Kind::Approval | Kind::Denial => {
            // Without a chain there is no token to name, and the decision is still evidence.
            need(
                receipt.authority.is_none() || has_anchor(|anchor| anchor.jti.is_some()),
                "the token that it concerns: add `.anchor(…)` with `jti`",
            )?;
            need(has_intent, INTENT)
        }
        Kind::Revocation => need(
            anchors(LinkRel::Revokes).any(|anchor| anchor.jti.is_some()),
            "the credential that it revokes: add `.revokes(jti)`",
        ),
        Kind::ErasureNotice => need(has_slot, "the digest of what was erased: add `.slot(…)`"),
        Kind::OrphanIntent => need(has_attempt, INTENT),
        Kind::Refusal => need(has_slot, "the digest of what was refused: add `.slot(…)`"),
        Kind::LossMarker => check_loss(&receipt.operation.outcome.other),
        Kind::Attestation => need(
            has_link(LinkRel::Attests),
            "its target: add `.link_to(LinkRel::Attests, log_index, leaf_hash)`",
        ),
        // Actions, delegations, policy changes and imports stand alone, as does a kind that the
        // schema gains until it is given a rule here.
        _ => Ok(()),
    }
}

fn need(present: bool, needs: Needs) -> Result<(), Needs> {
    if present { Ok(()) } else { Err(needs) }
}

fn names_a_record(link: &Link) -> bool {
    link.target_log_index.is_some() && link.target_leaf_hash.is_some()
}

fn check_loss(outcome: &OpenMembers) -> Result<(), Needs> {
    let number = |name| outcome.get(name)?.to_value().as_decimal()?.to_u64();
    let digest = |name| outcome.get(name)?.to_value().as_str()?.parse::<Digest>().ok();
    let [Some(count), Some(first), Some(last)] =
        ["count", "first_counter", "last_counter"].map(number)
    else {
        return Err("what was lost: add the whole numbers `count`, `first_counter` and \
                    `last_counter` with `Outcome::with`");
    };
    need(
        first <= last && count > 0 && count - 1 <= last - first,
        "a `count` of at least 1 that fits between `first_counter` and `last_counter`",
    )?;
    need(
        digest("first_digest").and(digest("last_digest")).is_some(),
        "what was lost: add the hex digests `first_digest` and `last_digest` with `Outcome::with`",
    )
}
