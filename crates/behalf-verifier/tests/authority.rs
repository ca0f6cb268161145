//! A receipt against its chain: its standing, its grant, its proofs and its tokens.
#![cfg(test)]

mod common;

use behalf_chain::{Call, Chain, Checker, Possession, Terms, TokenIssuer};
use behalf_digest::Digest;
use behalf_log::export::Header;
use behalf_payload::{dropped_slot, slot};
use behalf_testkit::{Provider, Run, T0, at, key};
use behalf_verifier::*;
use common::*;
use serde_json::{Value, json};

const ISSUER: &str = "https://tokens.example.test";

fn issuer_pinned() -> Trust {
    let mut trust = trust();
    trust.pin_token_issuer(TokenIssuer::new(ISSUER, [key("issuer").public_key().clone()]));
    trust
}

fn run_of(chain: Chain) -> Run {
    let checker = Checker::new(issuer_pinned().anchors().clone());
    let hops = chain.embed(&checker, &at(0).unwrap(), &Possession::TakenOnTrust);
    Run { id: "run".into(), chain, hops, agent: key("agent") }
}

/// A run that may call `refund.issue` with an `x` of 1.
fn constrained_run() -> Run {
    let tools = json!({"refund.issue": {"x": {"constraint_type": "exact", "value": 1}}});
    let grant = json!({"type": "attenuating_agent_token", "tools": tools});
    let (terms, now) = (Terms::new("root", [grant], T0 + 60), at(0).unwrap());
    let chain = Chain::from_issuer(ISSUER, &key("issuer"), key("agent").public_key(), &terms, &now);
    run_of(chain.unwrap())
}

fn held(role: &str, blob: &str) -> Value {
    json!(slot(role, "application/json", blob.as_bytes()))
}

fn check(receipt: &Value, run: &Run, blobs: &[&str]) -> Report {
    let blobs = MemoryBlobs::from_iter([&run.chain.evidence(), blobs].concat());
    Verifier::new(issuer_pinned()).with_blobs(blobs).verify(stored(receipt).as_bytes())
}

#[test]
fn a_receipt_stands_no_higher_than_it_or_its_hops_were_recorded() {
    let run = constrained_run();
    let sound = with(receipt_by(0, 0, Some(&run)), "/payload", json!([]));
    assert_eq!(check(&sound, &run, &[]).standing.verified, 1);
    for (pointer, expected) in [
        ("/attribution/verification", &[][..]),
        ("/authority/chain/0/verification/status", &["attribution@0"]),
    ] {
        let report = check(&with(sound.clone(), pointer, json!("asserted")), &run, &[]);
        assert_eq!(findings(&report), expected);
        assert_eq!(report.standing.asserted, 1, "{pointer}");
    }
}

#[test]
fn an_action_is_held_to_its_grant_by_the_input_that_was_kept() {
    let run = constrained_run();
    let [within, outside] = [1, 2].map(|x| format!(r#"{{"x":{x}}}{}"#, " ".repeat(4096)));
    for (kind, input, expected, undecided) in [
        ("tool_call", held("input", &within), &[][..], false),
        ("tool_call", held("input", &outside), &["out-of-grant@0"], false),
        ("approval", held("input", &outside), &[], false),
        ("tool_call", held("input", "absent"), &[], true),
        ("tool_call", json!(dropped_slot("input", outside.as_bytes())), &[], true),
    ] {
        let receipt = with(receipt_by(0, 0, Some(&run)), "/payload", json!([input]));
        let report = check(&with(receipt, "/kind", json!(kind)), &run, &[&within, &outside]);
        assert_eq!(report.verdict(), Verdict::Intact, "{report:?}");
        assert_eq!(notes(&report), expected, "{kind} {input}");
        assert_eq!(skipped(&report, Unchecked::Grant), undecided, "{kind} {input}");
    }
}

#[test]
fn every_proof_at_hand_must_be_for_the_call() {
    let (run, input) = (constrained_run(), r#"{"x":1}"#);
    let [good, bad] = &[input, "{}"].map(|arguments| {
        let call = Call { tool: "refund.issue", arguments: arguments.as_bytes() };
        run.chain.prove(&run.agent, "proof", call, None, &at(0).unwrap()).unwrap()
    });
    for (proofs, expected) in [
        (vec![], &[][..]),
        (vec![good], &[]),
        (vec![bad], &["delegation@0"]),
        (vec![good, bad], &["delegation@0"]),
    ] {
        let slots = proofs.iter().map(|proof| held("pop", proof)).chain([held("input", input)]);
        let receipt = with(receipt_by(0, 0, Some(&run)), "/payload", slots.collect());
        let report = check(&receipt, &run, &[input, good, bad]);
        assert_eq!(findings(&report), expected);
        assert_eq!(skipped(&report, Unchecked::Possession), proofs.is_empty());
    }
}

#[test]
fn a_token_too_large_to_read_breaks_its_hop() {
    let (run, large) = (constrained_run(), "x".repeat((64 << 10) + 1));
    let reference = json!(Digest::of(&large).reference());
    let pointer = "/authority/chain/0/verification/evidence_ref";
    let receipt = with(receipt_by(0, 0, Some(&run)), pointer, reference);
    assert_eq!(findings(&check(&receipt, &run, &[&large])), ["delegation@0"]);
}

#[test]
fn a_login_that_is_not_at_hand_is_reported() {
    let run = WORLD.run(0).unwrap();
    let text = export_under(&WORLD.header([&run]), &[receipt_by(0, 0, Some(&run))]);
    assert!(skipped(&verifier().verify(text.as_bytes()), Unchecked::Roots));
}

#[test]
fn a_missing_root_token_is_sought_among_64_with_its_jti() {
    let root = |device: &str, jti: &str, exp| {
        let (device, terms) = (key(device), Terms::new(jti, [json!({"type": "d"})], T0 + exp));
        let claims = Provider::claims("ada", device.public_key()).to_string();
        let (login, anchors) = (WORLD.provider.sign(&claims).unwrap(), Default::default());
        Chain::from_login(&device, &login, &anchors, &terms, &at(0).unwrap()).unwrap()
    };
    let receipt = receipt_by(0, 0, Some(&run_of(root("agent", "root", 60))));
    let receipts = [with(receipt, "/payload", json!([]))];
    let other_ids = Vec::from_iter((0..8).map(|n| root("agent", &n.to_string(), 60)));
    let other_keys = Vec::from_iter((0..65).map(|n| root("other", "root", 60 + n)));
    for (chains, expected) in [(other_ids, 0), (other_keys, 64)] {
        let tokens = chains.iter().map(|chain| &*chain.tokens()[0]).collect();
        let text = export_under(&Header { tokens, ..WORLD.header([]) }, &receipts);
        let mut consulted = None;
        let scanned = verifier().scan_export(text.as_bytes(), &mut |_, inspected| {
            consulted = inspected.judged().map(|judged| judged.chain_evidence().len());
            Ok(())
        });
        assert_eq!((scanned.report.verdict(), consulted), (Verdict::Intact, Some(expected)));
    }
}
