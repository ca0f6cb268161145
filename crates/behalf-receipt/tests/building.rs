//! The builder, and each kind's anchoring rule.
#![cfg(test)]

use behalf_receipt::*;
use serde_json::json;

const DIGEST: Digest = Digest::ZERO;

fn bare(kind: Kind, outcome: Outcome) -> Builder {
    let at = Timestamp::from_unix(1_790_000_000).unwrap();
    let emitter = Emitter::new(DIGEST.into(), Surface::Cli, 0);
    Receipt::builder(kind, ReceiptId::new(&at, [0; 10]), at, emitter, Operation::new("n", outcome))
}

fn with_outcome(kind: Kind, outcome: Outcome) -> Builder {
    bare(kind, outcome).run("run", RunIdProvenance::Caller).risk("low", DIGEST)
}

fn start(kind: Kind) -> Builder {
    with_outcome(kind, Outcome::ok())
}

fn token() -> Anchor {
    Anchor { jti: Some("hop".into()), ..Anchor::new() }
}

fn loss(count: u64, first: u64, last: u64) -> Outcome {
    Outcome::ok()
        .with("count", json!(count))
        .with("first_counter", json!(first))
        .with("last_counter", json!(last))
        .with("first_digest", json!(DIGEST))
        .with("last_digest", json!(DIGEST))
}

#[track_caller]
fn assert_needs(builder: Builder, advice: &str) {
    match builder.build() {
        Err(BuildError::Unanchored { needs, .. }) => assert!(needs.contains(advice), "{needs}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_kind_builds_once_it_is_anchored() {
    let slot = || PayloadSlot::new(DIGEST, Custody::CustomerHeld, SlotState::Present);
    for kind in Kind::ALL {
        let (advice, anchored) = match kind {
            Kind::Action
            | Kind::ToolCall
            | Kind::ResourceRead
            | Kind::Message
            | Kind::Delegation
            | Kind::PolicyChange
            | Kind::Import => (None, start(kind)),
            Kind::DelegationFailed => {
                (Some(".anchor("), start(kind).anchor(token()).intent(DIGEST))
            }
            Kind::Approval | Kind::Denial | Kind::OrphanIntent => {
                (Some(".intent("), start(kind).intent(DIGEST))
            }
            Kind::Revocation => (Some(".revokes("), start(kind).revokes("hop")),
            Kind::ErasureNotice | Kind::Refusal => (Some(".slot("), start(kind).slot(slot())),
            Kind::LossMarker => (Some("`count`"), with_outcome(kind, loss(3, 4, 6))),
            Kind::Attestation => {
                (Some("Attests"), start(kind).link_to(LinkRel::Attests, 0, DIGEST))
            }
        };
        if let Some(advice) = advice {
            assert_needs(start(kind), advice);
        }
        let receipt = anchored.build().unwrap();
        assert_eq!(Receipt::from_slice(&receipt.to_vec().unwrap()), Ok(receipt));
    }
}

#[test]
fn half_an_anchor_is_not_enough() {
    assert_needs(start(Kind::DelegationFailed).anchor(token()), ".intent(");
    let whole = Anchor { jti: None, par_hash: Some(DIGEST), intent_digest: Some(DIGEST) };
    start(Kind::DelegationFailed).anchor(whole.clone()).build().unwrap();
    assert_needs(start(Kind::OrphanIntent).anchor(whole), ".intent(");
    assert_needs(start(Kind::Revocation).anchor(token()), ".revokes(");
    assert_needs(start(Kind::Attestation).link(Link::new(LinkRel::Attests)), "Attests");
    assert_needs(start(Kind::Attestation).link_to(LinkRel::Erases, 0, DIGEST), "Attests");
}

#[test]
fn a_decision_under_a_chain_names_its_token_or_its_action() {
    let sample = Receipt::from_slice(include_bytes!("every-member.json")).unwrap();
    let (chain, attribution) = (sample.authority.unwrap().chain, sample.attribution);
    for kind in [Kind::Approval, Kind::Denial] {
        let decision = || start(kind).authority(chain.clone(), attribution.clone());
        assert_needs(decision().intent(DIGEST), "`jti`");
        assert_needs(decision().link_to(LinkRel::Supersedes, 0, DIGEST), "`jti`");
        decision().intent(DIGEST).anchor(token()).build().unwrap();
        decision().link_to(LinkRel::Approval, 0, DIGEST).build().unwrap();
    }
}

#[test]
fn a_loss_marker_must_add_up() {
    let marker = |outcome| with_outcome(Kind::LossMarker, outcome);
    for outcome in [loss(0, 4, 6), loss(4, 4, 6), loss(1, 6, 4)] {
        assert_needs(marker(outcome), "fits between");
    }
    assert_needs(marker(loss(1, 4, 4).with("last_digest", json!("none"))), "`last_digest`");
    marker(loss(u64::MAX, 0, u64::MAX)).build().unwrap();
}

#[test]
fn a_run_and_a_risk_are_required() {
    let bare = || bare(Kind::Action, Outcome::ok());
    assert_eq!(bare().risk("low", DIGEST).build(), Err(BuildError::NoRun));
    assert_eq!(bare().run("run", RunIdProvenance::Caller).build(), Err(BuildError::NoRisk));
}

#[test]
fn imports_get_their_floor() {
    for builder in [start(Kind::Import), start(Kind::ToolCall).imported_by("desk")] {
        let Provenance { source, import_floor, .. } = builder.build().unwrap().provenance;
        assert_eq!((source, import_floor), (ProvenanceSource::Import, Some(Asserted)));
    }
    let native = start(Kind::Action).build().unwrap();
    assert_eq!(native.provenance, Provenance::new(ProvenanceSource::Native));
}

#[test]
fn nothing_is_written_that_reading_would_refuse() {
    let twice = with_outcome(Kind::Action, Outcome::ok().with("status", json!("error"))).build();
    assert!(matches!(twice, Err(BuildError::Invalid(_))), "{twice:?}");

    let mut receipt = start(Kind::Action).build().unwrap();
    receipt.kind = Kind::Import;
    assert_eq!(receipt.to_vec().unwrap_err().pointer(), "/provenance");
}
