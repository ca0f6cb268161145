//! Revoking a credential, and finding what should not have happened.
#![cfg(test)]

use behalf_capture::{Context, Delegation, Outcome, Selection};
use behalf_query::{Evidence, Exposure};
use behalf_testkit::{at, checked_receipts};
use behalf_verifier::receipt::Receipt;
use serde_json::json;

use crate::common::*;

/// Its credential, the steps before and after that ended, and the last one.
fn outline(Exposure { jti, before, after, last, .. }: &Exposure) -> [String; 4] {
    [jti.clone(), addresses(&before.steps), addresses(&after.steps), addresses(last.as_slice())]
}

fn revocation(counter: u64, second: i64, jti: &str) -> Receipt {
    let links = json!([{"rel": "revokes", "anchor": {"jti": jti}}]);
    let receipt = at_second(second, refund(5, counter, None));
    patched(&receipt, &[("/kind", json!("revocation")), ("/links", links)])
}

#[test]
fn a_revocation_lists_its_descendants_actions_before_and_after_and_no_siblings() {
    let [own, sibling] = [0, 1].map(|number| WORLD.run_for(0, number).unwrap());
    let mut receipts = Vec::from_iter((0..4).map(|counter| refund(0, counter, Some(&own))));
    receipts.push(at_second(9, refund(1, 0, Some(&sibling))));
    receipts.extend([revocation(0, 3, "run-0-hop1"), revocation(1, 2, "run-0-hop1")]);
    let desk = Desk::with(&receipts, &[&own, &sibling]);
    let revoked = desk.rechecked().audit(None).unwrap().revoked;
    assert_eq!(
        Vec::from_iter(revoked.iter().map(outline)),
        [["run-0-hop1", "run-0:0 run-0:1", "run-0:2 run-0:3", "run-0:3"]]
    );
    assert_eq!(revoked[0].ended_at, at(2).ok());

    let limited = desk.rechecked().audit(Some(1)).unwrap().revoked.remove(0);
    assert_eq!(outline(&limited), ["run-0-hop1", "run-0:0", "run-0:2", "run-0:3"]);
    assert_eq!((limited.before.count, limited.after.count), (2, 2));

    let person = &own.hops[0].credential.id;
    desk.ingest(&[revocation(2, 3, person)]);
    assert_eq!(
        outline(&desk.rechecked().audit(None).unwrap().revoked[0]),
        [person, "run-0:0 run-0:1 run-0:2", "run-0:3 run-1:0", "run-1:0"]
    );
}

#[test]
fn revoking_records_a_receipt_and_later_calls_are_listed_after_it() {
    let desk = Desk::demo();
    let login = Delegation::new(desk.home().login().unwrap().unwrap());
    let jti = &login.chain().hops()[0].jti;
    let id = desk.evidence().revoke(&desk.recorder, jti, Some("laptop lost"), false).unwrap();
    let receipt = json!(desk.evidence().step(id.as_str()).unwrap().receipt());
    assert_eq!(receipt["kind"], "revocation");
    assert_eq!(receipt["links"], json!([{"rel": "revokes", "anchor": {"jti": jti}}]));
    assert_eq!(receipt["operation"]["outcome"]["reason"], "laptop lost");

    let context = Context { delegation: Some(&login), ..in_run("late") };
    desk.recorder.begin("read", "{}", &context).unwrap().finish(Outcome::ok(), "{}").unwrap();
    let exposure = desk.rechecked().audit(None).unwrap().revoked.remove(0);
    assert_eq!(exposure.before.count, 8);
    assert_eq!(outline(&exposure)[2..], ["late:0", "late:0"]);
}

#[test]
fn a_jti_that_no_receipt_has_is_revoked_only_on_insistence() {
    let desk = Desk::new();
    let revoke = |insist| desk.evidence().revoke(&desk.recorder, "typo", None, insist);
    assert_eq!(refusal(revoke(false)), r#"no receipt has the jti "typo""#);
    assert_eq!(desk.evidence().integrity().receipts, 0);
    revoke(true).unwrap();
    assert_eq!(checked_receipts(desk.home().path()).unwrap().len(), 1);
    assert_eq!(outline(&desk.rechecked().audit(None).unwrap().revoked[0]), ["typo", "", "", ""]);
}

#[test]
fn a_hop_is_listed_as_expired_only_if_something_was_done_under_it_afterwards() {
    let [late, timely] = [0, 1].map(|number| WORLD.run(number).unwrap());
    let call = |counter, second, run| {
        let receipt = at_second(second, refund(0, counter, Some(run)));
        under(&run.chain, &holds(run), receipt)
    };
    let receipts = [call(0, 86_399, &late), call(1, 86_399, &timely), call(2, 90_000, &late)];
    let desk = Desk::with(&receipts, &[&late, &timely]);
    let expired = desk.rechecked().audit(None).unwrap().expired;
    assert_eq!(
        Vec::from_iter(expired.iter().map(outline)),
        ["run-0-hop0", "run-0-hop1", "run-0-hop2"]
            .map(|jti| [jti, "run-0:0", "run-0:1", "run-0:1"])
    );
    assert_eq!(expired[0].ended_at, at(86_400).ok());
}

#[test]
fn an_audit_has_the_calls_out_of_grant_the_orphans_the_gaps_and_the_shares() {
    let run = WORLD.run(0).unwrap();
    let over = patched(&refund(0, 1, Some(&run)), &[("/operation/outcome/amount", json!("51"))]);
    let desk = Desk::with(&[refund(0, 0, Some(&run)), over, refund(0, 4, Some(&run))], &[&run]);
    drop(desk.recorder.begin("read", "{}", &in_run("cut")).unwrap());
    let audit = desk.rechecked().audit(None).unwrap();
    assert_eq!(addresses(&audit.out_of_grant.steps), "run-0:1");
    assert_eq!(addresses(&audit.orphans.steps), "cut:0");
    assert_eq!(audit.orphans.steps[0].status(), "unknown");
    assert_eq!((audit.revoked.len(), audit.expired.len(), audit.losses.count), (0, 0, 0));
    let message = "its emitter's counters are missing from 2 up to 4";
    assert_eq!(json!(audit.gaps), json!([{"index": 2, "message": message}]));
    let shares = audit.standing.iter().map(|it| (it.standing.as_str(), it.receipts, it.share));
    assert_eq!(
        Vec::from_iter(shares),
        [("verified", 3, 0.75), ("asserted", 1, 0.25), ("broken", 0, 0.0)]
    );

    let export = Evidence::of_export(desk.export().as_slice(), desk.verifier()).unwrap();
    assert_eq!(export.audit(None).unwrap().gaps, None);
}

#[test]
fn an_empty_log_has_shares_of_nothing() {
    let audit = Desk::new().rechecked().audit(None).unwrap();
    assert_eq!(column(&audit.standing, "/share"), json!([0.0, 0.0, 0.0]));
}

#[test]
fn a_runs_export_has_the_revocations_of_its_own_hops_and_marks_the_steps_after_them() {
    let run = WORLD.run(0).unwrap();
    let calls = [0, 1].map(|counter| refund(0, counter, Some(&run)));
    let desk = Desk::with(&calls, &[&run]);
    desk.ingest(&[revocation(0, 1, "run-0-hop1"), revocation(1, 1, "run-1-hop1")]);
    let (mut export, only) = (Vec::new(), Selection { runs: [run.id].into(), since: None });
    desk.home().export(&only, &mut export).unwrap();
    let evidence = Evidence::of_export(export.as_slice(), desk.verifier()).unwrap();
    assert_eq!(
        Vec::from_iter(evidence.audit(None).unwrap().revoked.iter().map(outline)),
        [["run-0-hop1", "run-0:0", "run-0:1", "run-0:1"]]
    );
    let steps = evidence.run("run-0").unwrap();
    let marked = steps.iter().map(|step| step.remarks().concat().contains("run-0-hop1"));
    assert_eq!(Vec::from_iter(marked), [false, true]);
}
