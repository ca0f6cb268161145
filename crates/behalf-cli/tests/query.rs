//! The commands that ask about receipts.
#![cfg(test)]

mod common;

use std::fs;

use behalf_capture::{Context, Outcome, Recorder};
use behalf_testkit::{World, column, mentions};
use common::{Desk, feed};
use serde_json::{Value, json};

const SPANS: &str = r#"{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"execute_tool search",
    "traceId":"0af7651916cd43dd8448eb211c80319c","spanId":"b7ad6b7169203331",
    "startTimeUnixNano":"1790000000000000000"}]}]}]}"#;

/// Each command that reads, with a value from its answer about the demo.
fn questions() -> [(&'static str, &'static str, Value); 10] {
    [
        ("runs", "/runs/2/out_of_grant", json!(1)),
        ("show ticket-2", "/steps/2/operation/outcome/amount", json!("1200.00")),
        ("find --run ticket-1 --operation refund.*", "/steps/0/step", json!(2)),
        ("why ticket-2:2", "/grant/within", json!("no")),
        ("diff ticket-1 ticket-2", "/first_divergence", json!(1)),
        ("audit", "/out_of_grant/count", json!(1)),
        ("report ticket-1 ticket-2 -o page.html", "/output", json!("page.html")),
        ("disclose ticket-1:0 $.ticket -o shown.json", "/output", json!("shown.json")),
        ("export --format dsse -o dsse.jsonl", "/output", json!("dsse.jsonl")),
        ("export --format ocsf -o ocsf.jsonl", "/output", json!("ocsf.jsonl")),
    ]
}

fn demo() -> Desk {
    let desk = Desk::new();
    desk.run(0, "demo --dir home");
    desk
}

/// The status, and standard output as JSON.
fn answer(desk: &Desk, line: &str, input: &str) -> (i32, Value) {
    let output = feed(&mut desk.command(&format!("{line} --json")), input);
    let json = serde_json::from_slice(&output.stdout);
    (output.status.code().unwrap(), json.unwrap_or_else(|_| panic!("{line}: {output:?}")))
}

#[test]
fn each_question_is_answered_in_json_and_exits_with_the_verdict_on_its_evidence() {
    let desk = demo();
    desk.run(0, "export --with-payloads --with-identity -o all.jsonl");
    desk.write(
        "edited.jsonl",
        desk.read("all.jsonl").replacen("behalf.delegate", "behalf.edited", 1),
    );
    for (source, status, verdict) in [
        ("", 0, "intact"),
        (" --from all.jsonl", 0, "intact"),
        (" --from home/log --blobs home/blobs", 0, "intact"),
        (" --from edited.jsonl --blobs home/blobs", 1, "failed"),
    ] {
        for (question, pointer, expected) in questions() {
            let line = format!("{question}{source}");
            let (code, json) = answer(&desk, &line, "");
            assert_eq!((code, &json["verdict"]), (status, &json!(verdict)), "{line}");
            assert_eq!(json.pointer(pointer), Some(&expected), "{line}");
        }
    }
    desk.says(1, "runs --from edited.jsonl", "FAILED, and 1 of its 12 receipts are left out");
    desk.says(0, "verify shown.json", "T-481");
    assert!(desk.read("page.html").starts_with("<!doctype html>"));
}

#[test]
fn a_question_with_no_answer_exits_with_two_and_writes_no_file() {
    let desk = demo();
    for (line, expected) in [
        ("show absent", "there is no run"),
        ("why ticket-1:4", "the run's steps are 0 to 3"),
        ("diff ticket-1 absent", "there is no run"),
        ("find --kind absent", "invalid value"),
        ("report absent -o out", "there is no run"),
        ("disclose ticket-1:0 $.absent -o out", "has a value at $.absent"),
        ("revoke absent", "add --force"),
        ("erase --run absent --yes", "no receipt is in that run"),
        ("attest ticket-1:0 --evidence absent", "cannot use --evidence absent"),
        ("import home/trust.json", "no OTLP traces"),
        ("runs --from absent", "cannot use --from absent"),
        ("demo --dir home", "is not empty"),
    ] {
        desk.says(2, line, expected);
    }
    assert!(!desk.path("out").exists());
    assert!(desk.logged()[12..].iter().all(|receipt| receipt["kind"] == "policy_change"));
    desk.run(2, "BEHALF_HOME=none runs");
    assert!(!desk.path("none").exists());
}

#[test]
fn another_partys_export_shows_nothing_until_its_keys_are_trusted() {
    let desk = Desk::trusting(&World::new().unwrap());
    let export = desk.read("export.jsonl");
    for (line, input, status, shown) in [
        ("BEHALF_HOME=none find --from export.jsonl", "", 2, 0),
        ("BEHALF_HOME=none find --from export.jsonl --trust trust.json", "", 0, 3),
        ("BEHALF_HOME=none find --from - --trust trust.json", &export, 0, 3),
        ("BEHALF_HOME=none find --from export.jsonl --trust-embedded", "", 0, 3),
        ("find --from export.jsonl", "", 0, 3),
    ] {
        let (code, json) = answer(&desk, line, input);
        assert_eq!((code, json["steps"].as_array().unwrap().len()), (status, shown), "{line}");
        assert_eq!(json["evidence"]["left_out"], 3 - shown, "{line}");
    }
    assert!(!desk.path("none").exists());
}

#[test]
fn each_command_that_changes_the_home_says_so_in_json() {
    let desk = demo();
    let leaf = &desk.json("why ticket-1:0")["hops"][2];
    let [jti, key] = ["jti", "key"].map(|name| leaf[name].as_str().unwrap());
    let revoked = desk.json(&format!("revoke {jti} --reason lost"));
    let attested = desk.json("attest ticket-1:0 --reason checked");
    assert_eq!(desk.json(&format!("alias {key} robot"))["version"], 3);
    for (imported, already) in [(1, 0), (0, 1)] {
        let counts = json!({"imported": imported, "already_imported": already, "other_spans": 0});
        assert_eq!(answer(&desk, "import - --run traced", SPANS), (0, counts));
    }
    let logged = desk.logged();
    let added = &logged[logged.len() - 3..];
    assert_eq!(column(added, "/kind"), json!(["revocation", "attestation", "import"]));
    assert_eq!(column(&added[..2], "/receipt_id"), column(&[revoked, attested], "/receipt_id"));
    for expected in ["robot (alias)", "revoked at ", "current best verified"] {
        desk.says(0, "why ticket-1:0", expected);
    }
    desk.says(0, "audit", "8 actions before, 0 after");
    desk.says(0, "show traced", "import (behalf.import/otlp-json)");
    desk.run(0, "verify");
}

#[test]
fn erase_shows_what_will_go_and_asks_first() {
    let desk = demo();
    let is_there = |text| mentions(&desk.path("home"), text);
    for reply in ["", "\n", "n\n", "yesterday\n"] {
        let output = feed(&mut desk.command("erase --run ticket-1"), reply);
        let asked = String::from_utf8(output.stderr).unwrap();
        for expected in ["8 blobs will go", "3 receipts", "ticket-2:0", "[y/N]"] {
            assert!(asked.contains(expected), "{asked}");
        }
        assert_eq!(output.status.code(), Some(1));
        assert!(is_there("cracked") && !is_there("erasure_notice"));
    }
    let (status, erased) = answer(&desk, "erase --run ticket-1", "Y\r\n");
    assert_eq!((status, &erased["erased"]), (0, &json!(true)));
    assert!(!is_there("cracked"));
    let placeholder = format!("[deleted by {}]", erased["notices"][0].as_str().unwrap());
    desk.says(0, "show ticket-1:0", &placeholder);

    assert!(is_there(r#""total":1200"#));
    assert!(!desk.run(0, "erase --subject customer-17 --yes").contains("[y/N]"));
    assert!(!is_there(r#""total":1200"#));
    desk.run(0, "verify");
}

#[test]
fn terminal_escapes_in_evidence_stay_inert() {
    const RAW: &str = "MARK\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}\nforged";
    let desk = Desk::new();
    let recorder = Recorder::open_at(desk.path("home")).unwrap();
    for run in [RAW, "plain"] {
        let labels = [(RAW.into(), RAW.into())].into();
        let context = Context { run_id: Some(run), labels, ..Context::default() };
        let input = json!({RAW: run}).to_string();
        let mut call = recorder.begin(RAW, input, &context).unwrap();
        call.attach(RAW, RAW.as_bytes()).unwrap();
        call.finish(Outcome::error(RAW).with(RAW, json!(run)), RAW).unwrap();
        drop(recorder.begin(RAW, "{}", &context).unwrap());
    }
    drop(recorder);
    desk.run(0, &format!("revoke {RAW} --force --reason {RAW}"));
    for line in [
        "runs",
        "find",
        "audit",
        "show plain",
        &format!("show {RAW}:0"),
        &format!("why {RAW}:0"),
        &format!("diff plain {RAW}"),
        &format!("alias {RAW} {RAW}"),
        &format!("attest {RAW}:0 --reason {RAW}"),
        &format!("erase --run {RAW} --yes"),
    ] {
        // With colour forced, nothing strips an escape on its way out.
        for form in ["", " --json"] {
            let text = desk.run(0, &format!("CLICOLOR_FORCE=1 {line}{form}"));
            assert!(text.contains("MARK") || line.starts_with("erase"), "{line:?}: {text:?}");
            for active in ["\u{1b}]", "\u{7}", "\u{9b}", "\r", "\u{202e}", "\nforged"] {
                assert!(!text.contains(active), "{line:?}: {text:?}");
            }
        }
    }
}

#[test]
fn the_demo_tells_its_story_in_a_scratch_home_and_its_suggestions_work() {
    let desk = Desk::new();
    fs::create_dir(desk.path("scratch")).unwrap();
    let story = desk.run(0, "TMPDIR=scratch demo");
    let mut rest = story.as_str();
    for expected in [
        "INTACT",
        r#"input $.amount: "12.00" → "1200.00""#,
        "OUTSIDE: refund.issue moved 1200.00 USD under a ceiling of 100.00 USD",
        "FAILED",
        "Try next",
    ] {
        rest = rest.split_once(expected).unwrap_or_else(|| panic!("{expected}: {story}")).1;
    }
    let json = desk.json("TMPDIR=scratch demo");
    assert_eq!([&json["verify"]["verdict"], &json["edited"]["verdict"]], ["intact", "failed"]);

    let suggestions = Vec::from_iter(rest.lines().filter_map(|it| it.strip_prefix("  behalf ")));
    assert!(!suggestions.is_empty());
    for line in suggestions {
        let home = json["home"].as_str().unwrap();
        let output = feed(desk.command(line).env("BEHALF_HOME", home), "y\n");
        assert!(output.status.success(), "{line}: {output:?}");
    }
    assert!(!desk.path("home").exists());
}

#[test]
fn a_strict_audit_fails_on_a_call_after_a_revocation() {
    let desk = Desk::new();
    desk.run(0, "delegate --trigger schedule --action a -o agent.json");
    desk.run(0, "record --name a --chain agent.json --run r");
    let jti = desk.json("why r:0")["hops"][1]["jti"].as_str().unwrap().to_owned();
    desk.run(0, &format!("revoke {jti}"));
    desk.run(0, "audit --strict");
    desk.run(0, "record --name a --chain agent.json --run r");
    desk.run(0, "audit");
    desk.run(1, "audit --strict");
    desk.says(0, "delegate --chain agent.json --action a", &format!("{jti} was revoked"));
}

#[test]
fn a_policy_can_name_the_subject_to_erase() {
    let desk = Desk::new();
    desk.write("policy", r#"{"version":"behalf.sh/tool-policy/v1","default":"low","rules":[{"pattern":"*","subject_arg":"who"}]}"#);
    let inputs = [r#"{"who":"c-1"}"#, r#"{"who":"c-2"}"#];
    for input in inputs {
        desk.write("input", input);
        desk.run(0, "record --name a --policy policy --input input");
    }
    desk.run(0, "erase --subject c-1 --yes");
    assert_eq!(inputs.map(|input| desk.has("home/blobs", input)), [false, true]);
}

#[test]
fn a_home_is_kept_from_git_and_from_being_overwritten() {
    let desk = Desk::new();
    desk.run(0, "record --name a --run r");
    assert_eq!(desk.read("home/.gitignore"), "*\n");
    desk.says(2, "export -o home/trust.json", "the home's own files");
    desk.run(0, "prove r:0 -o home/proof.json");
    desk.run(0, "verify home/proof.json");
}
