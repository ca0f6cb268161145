//! Late evidence, and the best attribution that it supports.
#![cfg(test)]

use std::fs;

use behalf_query::{Best, LateEvidence};
use behalf_testkit::{Run, key};
use behalf_verifier::Status;
use behalf_verifier::chain::{Chain, Possession};
use behalf_verifier::receipt::Receipt;
use serde_json::json;

use crate::common::*;

const LIFTED: &str = "every hop now verifies, and so does possession of the last key";

/// Attests the first step of `run`, whose receipt must stay as it was.
fn attest(desk: &Desk, run: &str, late: &LateEvidence<'_>) -> Best {
    let address = format!("{run}:0");
    let before = desk.evidence().step(&address).unwrap();
    let id = desk.evidence().attest(&desk.recorder, &address, late).unwrap();
    let after = desk.evidence().step(&address).unwrap();
    assert_eq!(after.receipt(), before.receipt());
    desk.assert_verifies();
    let best = after.best.unwrap();
    assert_eq!(best.attestations.last().unwrap().receipt_id, id);
    best
}

fn chain(chain: &Chain) -> LateEvidence<'_> {
    LateEvidence { chain: Some(chain), ..LateEvidence::default() }
}

/// A call whose recorder saw no proof that the agent held its key.
fn unproved(run: &Run) -> Receipt {
    under(&run.chain, &Possession::Unproved, refund(0, 0, Some(run)))
}

#[test]
fn a_late_chain_lifts_a_call_to_verified_only_with_its_key() {
    let run = WORLD.run(0).unwrap();
    let desk = Desk::with(&[unproved(&run)], &[&run]);
    assert_eq!(desk.evidence().step("run-0:0").unwrap().best, None);
    assert_eq!(attest(&desk, "run-0", &chain(&run.chain)).verification, Status::Asserted);

    desk.home().hold_key(&run.agent).unwrap();
    let best = attest(&desk, "run-0", &chain(&run.chain));
    assert_eq!((best.verification, &*best.attestations[1].effect), (Status::Verified, LIFTED));
    let step = desk.evidence().step("run-0:0").unwrap();
    assert_eq!(step.standing(), "asserted, delegated; current best verified, delegated");
    assert_eq!(json!(step)["attribution"]["verification"], "asserted");
}

#[test]
fn nothing_lifts_a_call_under_another_chain_a_broken_one_none_or_an_import() {
    let [run, other] = [0, 1].map(|number| WORLD.run(number).unwrap());
    let expired = under(&run.chain, &holds(&run), at_second(90_000, refund(0, 0, Some(&run))));
    let provenance = json!({"source": "import", "import_floor": "asserted", "importer": "test"});
    let import =
        patched(&unproved(&run), &[("/kind", json!("import")), ("/provenance", provenance)]);
    for (receipt, late, verification, effect) in [
        (
            unproved(&run),
            &other,
            Status::Asserted,
            "it names another chain than the receipt's, and is set aside",
        ),
        (expired, &run, Status::Broken, "nothing mends a broken chain"),
        (
            refund(0, 0, None),
            &run,
            Status::Asserted,
            r#"it asserts that the call was under the chain that ends in "run-0-hop2""#,
        ),
        (import, &run, Status::Asserted, "an import is at best asserted"),
    ] {
        let desk = Desk::with(std::slice::from_ref(&receipt), &[&run, &other]);
        desk.home().hold_key(&late.agent).unwrap();
        let best = attest(&desk, &receipt.run_id.unwrap(), &chain(&late.chain));
        assert_eq!((best.verification, &*best.attestations[0].effect), (verification, effect));
    }
}

#[test]
fn a_chain_that_only_borrows_the_receipts_jtis_lifts_nothing() {
    let run = WORLD.run(0).unwrap();
    let desk = Desk::with(&[unproved(&run)], &[&run]);
    let lookalike = WORLD.run_for(1, 0).unwrap();
    desk.put(id_token(&lookalike));
    desk.home().hold_key(&key("run-0 agent")).unwrap();
    assert_eq!(attest(&desk, "run-0", &chain(&lookalike.chain)).verification, Status::Asserted);
}

#[test]
fn a_late_id_token_lifts_the_root_and_another_persons_is_refused() {
    let [run, other] = [0, 1].map(|number| WORLD.run(number).unwrap());
    let without_login = Chain::from_tokens(run.chain.tokens(), None).unwrap();
    let desk =
        Desk::with(&[under(&without_login, &holds(&run), refund(0, 0, Some(&run)))], &[&run]);
    fs::remove_file(desk.blob(id_token(&run))).unwrap();
    desk.home().hold_key(&run.agent).unwrap();
    let late = |of| LateEvidence { id_token: Some(id_token(of)), ..chain(&without_login) };
    assert_eq!(
        refusal(desk.evidence().attest(&desk.recorder, "run-0:0", &late(&other))),
        "that is not the ID token that the chain's root names"
    );
    assert_eq!(desk.evidence().integrity().receipts, 1);
    assert!(!desk.blob(id_token(&other)).exists());

    assert_eq!(attest(&desk, "run-0", &chain(&without_login)).verification, Status::Asserted);
    let best = attest(&desk, "run-0", &late(&run));
    assert_eq!((best.verification, &*best.attestations[1].effect), (Status::Verified, LIFTED));
}

#[test]
fn a_document_is_kept_and_linked_in_the_run_and_changes_no_attribution() {
    let desk = Desk::new();
    desk.call("run", "read", "1", "2");
    let documents = vec![&b"statement"[..]];
    let late = LateEvidence { documents, reason: Some("from the bank"), ..Default::default() };
    assert_eq!(attest(&desk, "run", &late).verification, Status::Asserted);
    let [call, attestation] = desk.evidence().show("run").unwrap().try_into().unwrap();
    let leaf = call.step.inspected.leaf_hash();
    let link = json!({"rel": "attests", "target_log_index": 0, "target_leaf_hash": leaf});
    assert_eq!(json!(attestation.step.receipt().unwrap().links), json!([link]));
    assert_eq!(attestation.step.outcome(), r#"reason="from the bank""#);
    assert_eq!(column(&attestation.payloads, "/text"), json!(["statement"]));
}

#[test]
fn a_revoked_key_vouches_for_nothing() {
    let run = WORLD.run(0).unwrap();
    let desk = Desk::with(&[unproved(&run)], &[&run]);
    desk.home().hold_key(&run.agent).unwrap();
    desk.evidence().revoke(&desk.recorder, "run-0-hop1", None, false).unwrap();
    assert_eq!(attest(&desk, "run-0", &chain(&run.chain)).verification, Status::Asserted);
}
