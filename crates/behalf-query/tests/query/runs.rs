//! Listing runs, and reconstructing one.
#![cfg(test)]

use std::fs;

use behalf_capture::Outcome;
use behalf_query::{Aliases, Scope};
use behalf_testkit::{at, log_receipts};
use behalf_verifier::Verdict;
use behalf_verifier::receipt::{Digest, Receipt};
use serde_json::json;

use crate::common::*;

#[test]
fn runs_are_summed_up_and_a_limit_keeps_those_that_were_active_last() {
    let run = WORLD.run(0).unwrap();
    let changed =
        |counter, pointer, value| patched(&refund(0, counter, Some(&run)), &[(pointer, value)]);
    let receipts = [
        changed(0, "/operation/outcome/amount", json!("51.00")),
        refund(0, 1, None),
        changed(2, "/operation/outcome", json!(Outcome::error("declined"))),
    ];
    let desk = Desk::with(&receipts, &[&run]);
    let evidence = desk.evidence();
    let standing =
        |verified, asserted| json!({"verified": verified, "asserted": asserted, "broken": 0});
    let runs = evidence.runs(None).unwrap().runs;
    for (pointer, expected) in [
        ("/run", json!(["no-chain", "run-0"])),
        ("/receipts", json!([1, 2])),
        ("/first", json!([at(1).unwrap(), at(0).unwrap()])),
        ("/last", json!([at(1).unwrap(), at(2).unwrap()])),
        ("/standing", json!([standing(0, 1), standing(2, 0)])),
        ("/errors", json!([0, 1])),
        ("/out_of_grant", json!([0, 1])),
        ("/imported", json!([0, 0])),
    ] {
        assert_eq!(column(&runs, pointer), expected, "{pointer}");
    }
    let latest = evidence.runs(Some(1)).unwrap();
    assert_eq!((latest.total, latest.runs), (2, runs[1..].to_vec()));
}

#[test]
fn calls_are_in_the_order_that_they_began_and_not_that_they_ended() {
    let desk = Desk::new();
    let [a, b, c] = ["a", "b", "c"].map(|it| desk.recorder.begin(it, "1", &in_run("run")).unwrap());
    for call in [c, a, b] {
        call.finish(Outcome::ok(), "2").unwrap();
    }
    let steps = desk.evidence().run("run").unwrap();
    assert_eq!(column(&steps, "/operation/name"), json!(["a", "b", "c"]));
    assert_eq!(column(&steps, "/index"), json!([1, 2, 0]));
    assert_eq!(addresses(&steps), "run:0 run:1 run:2");
}

#[test]
fn counters_order_one_emitters_steps_and_time_orders_them_between_emitters() {
    // Each receipt is an emitter, a counter and a second. The order is of indexes in the log.
    for (case, logged, order) in [
        ("a clock goes back", &[(0, 1, 5), (0, 0, 30), (0, 2, 10)][..], &[1, 0, 2][..]),
        (
            "two emitters",
            &[(0, 0, 1), (0, 1, 4), (1, 7, 2), (1, 8, 3), (1, 9, 5)],
            &[0, 2, 3, 1, 4],
        ),
        ("both", &[(0, 0, 10), (0, 1, 1), (1, 0, 5), (1, 1, 20)], &[2, 0, 1, 3]),
        ("a resend", &[(0, 0, 1), (0, 1, 2), (0, 0, 1), (0, 2, 3)], &[0, 1, 3]),
    ] {
        let receipt = |&(emitter, counter, at)| at_second(at, refund(emitter, counter, None));
        let (desk, receipts) = (Desk::new(), Vec::from_iter(logged.iter().map(receipt)));
        let steps = desk.other_log(&seal(&receipts)).run("no-chain").unwrap();
        assert_eq!(column(&steps, "/index"), json!(order), "{case}");
        assert_eq!(column(&steps, "/step"), json!(Vec::from_iter(0..order.len())), "{case}");
    }
}

#[test]
fn an_approval_comes_just_before_its_call_though_it_was_recorded_later() {
    let approval = patched(&refund(0, 3, None), &[("/kind", json!("approval"))]);
    let consent = json!({"approval_receipt_id": approval.receipt_id, "marked": "asserted"});
    let call = patched(&refund(0, 1, None), &[("/human_in_loop", consent)]);
    let desk = Desk::with(&[refund(0, 0, None), call, refund(0, 2, None), approval], &[]);
    assert_eq!(column(&desk.evidence().run("no-chain").unwrap(), "/index"), json!([0, 3, 1, 2]));
}

#[test]
fn an_address_is_a_run_a_step_or_a_receipts_id_whatever_colons_the_run_has() {
    let desk = Desk::new();
    let ids =
        ["urn:job", "urn:job", "urn:job:1", "urn:job:1"].map(|it| desk.call(it, "t", "1", "2"));
    let evidence = desk.evidence();
    for (address, expected) in [
        ("urn:job", &ids[..2]),
        ("urn:job:0", &ids[..1]),
        ("urn:job:1", &ids[2..]),
        ("urn:job:1:1", &ids[3..]),
        (ids[1].as_str(), &ids[1..2]),
    ] {
        assert_eq!(column(&evidence.show(address).unwrap(), "/receipt_id"), json!(expected));
    }
    assert_eq!(evidence.step("urn:job:1").unwrap().receipt().unwrap().receipt_id, ids[1]);
    for (address, expected) in [
        ("other", r#"there is no run "other""#),
        ("other:0", r#"there is no run "other""#),
        ("urn:job:2", r#"there is no step "urn:job:2": the run's steps are 0 to 1"#),
    ] {
        assert_eq!(refusal(evidence.show(address)), expected);
    }
}

#[test]
fn each_of_the_five_payload_states_has_its_own_placeholder() {
    let desk = Desk::dropping_secrets();
    let calls = [("a", "{ \"n\": 1 }"), ("b", "2"), ("c", "3"), ("d", "4"), ("secret.e", "5")];
    for (tool, input) in calls {
        desk.call("run", tool, input, "done");
    }
    let scope = Scope::Digests(vec![Digest::of("3")]);
    let plan = desk.evidence().plan_erasure(desk.home(), &scope).unwrap();
    let notice = plan.carry_out(&desk.recorder, None).unwrap()[0];
    fs::remove_file(desk.blob("2")).unwrap();
    fs::write(desk.blob("4"), "altered").unwrap();
    let change = log_receipts(&desk.home().log_path()).unwrap()[0].receipt_id;

    let shown = &desk.evidence().show("run").unwrap()[..5];
    let states = json!(["present", "missing", "deleted", "unreadable", "dropped-at-capture"]);
    assert_eq!(column(shown, "/payloads/0/state"), states);
    assert_eq!(column(shown, "/payloads/0/cause"), json!([null, null, notice, null, change]));
    assert_eq!(
        Vec::from_iter(shown.iter().map(|it| it.payloads[0].state.to_string())),
        [
            r#"{"n":1}"#,
            "[missing]",
            &format!("[deleted by {notice}]"),
            "[unreadable: it was altered]",
            &format!("[dropped-at-capture by {change}]"),
        ]
    );
}

#[test]
fn content_is_json_text_or_base64_and_a_large_one_comes_only_with_its_own_step() {
    let (desk, large) = (Desk::new(), "x".repeat(70_000));
    desk.call("run", "read", "[1]", &large);
    let call = desk.recorder.begin("read", "plain", &in_run("run")).unwrap();
    call.finish(Outcome::ok(), [0xff, 0]).unwrap();
    let states = |address| {
        let payloads =
            desk.evidence().show(address).unwrap().into_iter().flat_map(|it| it.payloads);
        Vec::from_iter(payloads.map(|it| it.state.to_string()))
    };
    assert_eq!(states("run"), ["[1]", "[present]", "text \"plain\"", "base64 /wA="]);
    assert_eq!(states("run:0"), ["[1]", &format!("text {large:?}")]);
}

#[test]
fn a_receipt_of_an_unknown_version_keeps_its_place_and_is_labelled() {
    const V9: &str = "behalf.sh/receipt/v9";
    let receipts: [Receipt; 3] = [0, 1, 2].map(|counter| refund(0, counter, None));
    let (desk, mut envelopes) = (Desk::new(), seal(&receipts));
    envelopes[1] = of_version(V9, &receipts[1]);
    let evidence = desk.other_log(&envelopes);
    let (steps, v1) = (evidence.run("no-chain").unwrap(), "behalf.sh/receipt/v1");
    assert_eq!(column(&steps, "/schema_version"), json!([v1, V9, v1]));
    assert_eq!(steps[1].title(), format!("a receipt of the unknown version {V9}"));
    assert_eq!([steps[1].standing(), steps[1].provenance()], ["no standing", "unknown"]);
    assert_eq!(steps[0].provenance(), "native (mcp-proxy)");
    assert_eq!(evidence.runs(None).unwrap().runs[0].other_versions, 1);
    assert_eq!(
        refusal(evidence.why("no-chain:1", &Aliases::default())),
        "no-chain:1 is of a version that this one does not read"
    );
    assert_eq!(evidence.integrity().verdict(), Verdict::Intact);
}
