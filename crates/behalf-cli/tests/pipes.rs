//! A reader that has gone away, as `head` does, is no error.
#![cfg(test)]

mod common;

use behalf_testkit::World;
use common::{Desk, feed};

/// Runs a line with nobody reading its standard output.
#[track_caller]
fn exits_quietly(desk: &Desk, status: i32, line: &str) {
    let (_, closed) = std::io::pipe().unwrap();
    let output = feed(desk.command(line).stdout(closed), "");
    let said = String::from_utf8_lossy(&output.stderr).to_lowercase();
    let quiet = !["panic", "pipe", "os error"].iter().any(|word| said.contains(word));
    assert!(quiet && output.status.code() == Some(status), "{line}: {output:?}");
}

#[test]
fn every_command_that_prints_exits_quietly() {
    let desk = Desk::new();
    exits_quietly(&desk, 0, "demo --dir home");
    desk.write("spans.json", r#"{"resourceSpans":[]}"#);
    desk.run(0, "export -o own.jsonl");
    let me = desk.json("whoami");
    let [device, jti] = ["device", "jti"].map(|name| me[name].as_str().unwrap());
    for line in [
        "--help",
        "--version",
        "help verify",
        "hook --help",
        "init",
        "whoami",
        "delegate --action read",
        "record --name read",
        "verify",
        "runs",
        "show ticket-1",
        "show ticket-1:0",
        "find",
        "why ticket-1:0",
        "diff ticket-1 ticket-2",
        "audit",
        "report ticket-1",
        "disclose ticket-2:2 input:$.amount",
        &format!("alias -- {device} laptop"),
        "alias",
        "attest ticket-1:0 --reason late",
        "import spans.json",
        "export",
        "export --format ocsf",
        "export --format dsse",
        "prove 0",
        "ingest own.jsonl",
        "trust add home/trust.json",
        "trust list",
        "trust export",
        "keys show",
        "keys rotate",
        "hook install --settings settings.json",
        "completions bash",
        "erase --run ticket-1 --yes",
        &format!("revoke {jti}"),
    ] {
        exits_quietly(&desk, 0, line);
    }
    if cfg!(unix) {
        exits_quietly(&desk, 0, "proxy -- echo {}");
    }
}

#[test]
fn a_closed_pipe_does_not_turn_a_bad_verdict_into_success() {
    let desk = Desk::trusting(&World::new().unwrap());
    desk.write("edited", desk.read("export.jsonl").replace("ord_1_", "ord_9_"));
    desk.write("nobody.json", "{}");
    for (status, evidence) in [(1, "edited"), (2, "export.jsonl --trust nobody.json")] {
        for command in ["verify", "verify --json", "runs --from", "find --json --from"] {
            exits_quietly(&desk, status, &format!("{command} {evidence}"));
        }
    }
    for command in [
        "show run-0 --from",
        "why run-0:0 --from",
        "diff run-0 run-0 --from",
        "audit --from",
        "report run-0 --from",
        "export --format ocsf --from",
        "ingest",
    ] {
        exits_quietly(&desk, 1, &format!("{command} edited"));
    }
}
