//! How two runs differ.
#![cfg(test)]

use std::fs;

use behalf_capture::{Event, Outcome};
use behalf_query::{Aligned, Diff, Evidence, Step};
use behalf_verifier::Verifier;
use behalf_verifier::receipt::{Digest, Kind};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::common::*;

/// Records a run in which `b2` is a call of the tool `b` with the input `{"n":2}`.
fn record(desk: &Desk, run: &str, calls: &str) {
    for (tool, n) in calls.split(' ').map(|call| call.split_at(1)) {
        desk.call(run, tool, &format!(r#"{{"n":{n}}}"#), "{}");
    }
}

/// Each pair as its two step numbers, with `=` between if they are the same and `~` if changed.
fn outline(diff: &Diff) -> String {
    let pair = |pair: &Aligned| {
        let number = |step: &Option<Step>| step.as_ref().map(|it| it.number.to_string());
        let sign = match pair.change() {
            "same" => "=",
            "changed" => "~",
            "added" => "+",
            _ => "-",
        };
        [&pair.a, &pair.b].map(|step| number(step).unwrap_or_default()).join(sign)
    };
    Vec::from_iter(diff.steps.iter().map(pair)).join(" ")
}

fn differences(pair: &Aligned) -> Vec<String> {
    let lines = pair.differences.iter().map(|it| match it.values() {
        Some([a, b]) => format!("{}: {a} {b}", it.place()),
        None => it.place(),
    });
    lines.collect()
}

#[test]
fn calls_are_paired_around_those_that_were_changed_added_or_dropped() {
    let desk = Desk::new();
    for (case, a, b, expected, divergence) in [
        ("identical", "a1 b1 c1", "a1 b1 c1", "0=0 1=1 2=2", None),
        ("changed", "a1 b1 c1", "a1 b2 c1", "0=0 1~1 2=2", Some(1)),
        ("added first", "a1 b1", "c1 a1 b1", "+0 0=1 1=2", Some(0)),
        ("added last", "a1 b1", "a1 b1 c1", "0=0 1=1 +2", Some(2)),
        ("dropped", "a1 b1 c1", "a1 c1", "0=0 1- 2=1", Some(1)),
        ("dropped, then changed", "a1 b1 c1", "a1 c2", "0=0 1- 2~1", Some(1)),
        ("replaced", "a1 b1 c1", "a1 d1 c1", "0=0 1- +1 2=2", Some(1)),
        ("dropped among one tool's", "a1 a2 a3 a4", "a1 a3 a4", "0=0 1- 2=1 3=2", Some(1)),
        ("nothing in common", "a1", "b1", "0- +0", Some(0)),
    ] {
        let other = format!("{case} again");
        record(&desk, case, a);
        record(&desk, &other, b);
        let diff = desk.evidence().diff(case, &other).unwrap();
        assert_eq!((&*outline(&diff), diff.first_divergence), (expected, divergence), "{case}");
    }
    let diff = desk.evidence().diff("dropped", "dropped again").unwrap();
    assert_eq!(column(&diff.steps, "/aligned_by"), json!(["step_key", null, "sequence"]));
    assert_eq!(refusal(desk.evidence().diff("dropped", "x")), r#"there is no run "x""#);
}

#[test]
fn an_event_that_is_no_call_takes_no_part() {
    let desk = Desk::new();
    let approval = Event::new(Kind::Approval, "a", Outcome::ok()).about_call(Digest::of("a"));
    desk.recorder.record(&approval, &in_run("b")).unwrap();
    ["a", "b"].into_iter().for_each(|run| record(&desk, run, "a1 b1"));
    assert_eq!(outline(&desk.evidence().diff("a", "b").unwrap()), "0=1 1=2");
}

#[test]
fn the_innermost_values_that_differ_are_given_and_spelling_is_no_difference() {
    let desk = Desk::new();
    let cases: [(_, _, &[&str]); _] = [
        (r#"{"a":1.0,"b":"é"}"#, r#"{ "b": "\u00e9", "a": 1e0 }"#, &[]),
        (r#"{"a":{"b":[1,2]}}"#, r#"{"a":{"b":[1,3]}}"#, &["output $.a.b[1]: 2 3"]),
        (r#"{"a":1}"#, r#"{"b":1}"#, &["output $.a: 1 (absent)", "output $.b: (absent) 1"]),
        ("[1]", "[1, {}]", &["output $[1]: (absent) {}"]),
        ("12", r#""12""#, &[r#"output $: 12 "12""#]),
        ("9007199254740992", "9007199254740993", &["output $: 9007199254740992 9007199254740993"]),
        ("not JSON", "nor this", &["output"]),
    ];
    for (a, b, _) in cases {
        desk.call("a", "read", "{}", a);
        desk.call("b", "read", "{}", b);
    }
    let diff = desk.evidence().diff("a", "b").unwrap();
    assert_eq!(Vec::from_iter(diff.steps.iter().map(differences)), cases.map(|case| case.2));
    assert_eq!(diff.first_divergence, Some(1));
}

#[test]
fn past_twenty_values_the_rest_of_a_payload_is_one_difference() {
    let desk = Desk::new();
    desk.call("a", "read", "{}", &json!(vec![0; 30]).to_string());
    desk.call("b", "read", "{}", &json!(vec![1; 30]).to_string());
    let found = differences(&desk.evidence().diff("a", "b").unwrap().steps[0]);
    assert_eq!(found[19..], ["output $[19]: 0 1", "output"]);
}

#[test]
fn with_the_blobs_gone_the_same_steps_still_differ() {
    let (desk, outcome) = (Desk::demo(), r#"outcome.amount: "12.00" "1200.00""#);
    let refund = || {
        let diff = desk.evidence().diff("ticket-1", "ticket-2").unwrap();
        assert_eq!((&*outline(&diff), diff.first_divergence), ("0=0 1~1 2~2 3=3", Some(1)));
        differences(&diff.steps[2])
    };
    let output = r#"output $.structuredContent.amount: "12.00" "1200.00""#;
    assert_eq!(refund(), [r#"input $.amount: "12.00" "1200.00""#, output, outcome]);
    for blob in fs::read_dir(desk.path("home/blobs")).unwrap() {
        fs::remove_file(blob.unwrap().path()).unwrap();
    }
    assert_eq!(refund(), ["input", "output", outcome]);
}

proptest! {
    #![proptest_config(Config {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn every_call_of_both_runs_appears_once_and_in_order(
        runs in [vec((0..3u8, 0..2u8), 1..9), vec((0..3u8, 0..2u8), 1..9)],
    ) {
        let mut receipts = Vec::new();
        for (emitter, calls) in runs.iter().enumerate() {
            receipts.extend(calls.iter().zip(0..).map(|((tool, input), ordinal)| {
                patched(&refund(emitter, ordinal, None), &[
                    ("/run_id", json!(emitter.to_string())),
                    ("/operation", json!({"name": tool.to_string(), "outcome": Outcome::ok()})),
                    ("/step_key", json!(Digest::of(format!("{tool} {ordinal}")))),
                    ("/payload/0/digest", json!(Digest::of(input.to_string()))),
                    ("/payload/1/digest", json!(Digest::of(""))),
                ])
            }));
        }
        let export = WORLD.export(&WORLD.header([]), &seal(&receipts)).unwrap();
        let evidence = Evidence::of_export(&*export, Verifier::new(world_trust())).unwrap();

        let diff = evidence.diff("0", "1").unwrap();
        let numbers =
            |pair: &Aligned| [&pair.a, &pair.b].map(|it| Some(it.as_ref()?.number as usize));
        for (side, calls) in runs.iter().enumerate() {
            let shown = diff.steps.iter().filter_map(|pair| numbers(pair)[side]);
            prop_assert!(shown.eq(0..calls.len()));
        }
        for pair in &diff.steps {
            if let [Some(a), Some(b)] = numbers(pair) {
                prop_assert_eq!(runs[0][a].0, runs[1][b].0);
                prop_assert_eq!(pair.differs(), runs[0][a] != runs[1][b]);
            }
        }
        prop_assert_eq!(diff.first_divergence.is_none(), runs[0] == runs[1]);
        let itself = evidence.diff("0", "0").unwrap();
        prop_assert_eq!((itself.first_divergence, itself.steps.len()), (None, runs[0].len()));
    }
}
