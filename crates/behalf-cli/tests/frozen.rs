//! What earlier versions stored must open, whole. The files are never regenerated.
#![cfg(test)]

mod common;

use std::fs;
use std::path::Path;

use behalf_testkit::{column, files};
use common::{Desk, feed};
use serde_json::{Value, json};

/// A desk with a copy of one frozen folder.
fn thawed(name: &str) -> Desk {
    let (desk, frozen) = (
        Desk::new(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/frozen").join(name),
    );
    for (path, bytes) in files(&frozen) {
        let copy = desk.path("").join(path.strip_prefix(&frozen).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, bytes).unwrap();
    }
    desk
}

fn steps(desk: &Desk, run: &str, pointer: &str) -> Value {
    column(desk.json(&format!("show {run}"))["steps"].as_array().unwrap(), pointer)
}

#[test]
fn each_file_verifies_with_its_standing() {
    for (folder, path, verified, asserted) in [
        ("recorded", "export.jsonl", 0, 2),
        ("recorded", "proof.json", 0, 1),
        ("recorded", "home/log", 0, 2),
        ("delegated", "export.jsonl", 11, 4),
        ("delegated", "proof.json --blobs home/blobs", 1, 0),
        ("delegated", "disclosure.json --blobs home/blobs", 1, 0),
        ("delegated", "home/log --blobs home/blobs", 11, 4),
    ] {
        let report = thawed(folder).json(&format!("verify {path} --trust trust.json"));
        assert_eq!(
            report["standing"],
            json!({"verified": verified, "asserted": asserted, "broken": 0}),
            "{folder} {path}"
        );
        let disclosed = column(report["disclosed"].as_array().unwrap(), "/value");
        assert_eq!(
            disclosed,
            if path.starts_with("disclosure") { json!(["1200.00"]) } else { json!([]) }
        );
    }
}

#[test]
fn a_home_goes_on_with_the_same_keys_and_counters() {
    let desk = thawed("recorded");
    let keys = desk.json("keys show");
    desk.run(0, "record --name later --run ticket-7");
    assert_eq!(column(&desk.checked(), "/emitter/counter"), json!([0, 0, 1]));
    assert_eq!(desk.json("keys show")["log"], keys["log"]);
    assert_eq!(
        steps(&desk, "ticket-7", "/payloads/0/json"),
        json!([{"order_id": "A7"}, null, null])
    );
}

#[test]
fn a_home_keeps_its_login_names_amendments_and_spool() {
    let desk = thawed("delegated");
    // One call is sealed and waits in the spool, and another is under way.
    let end = json!({"hook_event_name": "PostToolUse", "session_id": "session", "tool_use_id": "open",
        "tool_name": "Bash", "tool_input": {"command": "open"}, "tool_response": "done"});
    assert!(feed(&mut desk.command("hook"), end.to_string()).status.success());
    assert_eq!(steps(&desk, "session", "/payloads/0/json/command"), json!(["sealed", "open"]));
    assert_eq!(
        steps(&desk, "session", "/operation/outcome"),
        json!([{"status": "ok"}, {"status": "ok"}])
    );

    let why = desk.json("why ticket-2:2");
    let hops = why["hops"].as_array().unwrap();
    assert_eq!(
        column(hops, "/name/text"),
        json!(["Demo operator", "support desk", "refund agent"])
    );
    assert!(hops[2]["revoked_at"].is_string());
    assert_eq!(steps(&desk, "ticket-2:3", "/payloads/1/state"), json!(["deleted"]));
    assert!(steps(&desk, "ticket-1:2", "/current_best/attestations/0")[0].is_object());
    // The login has expired by now, but it is still read.
    let whoami = feed(&mut desk.command("whoami --json"), "").stdout;
    assert_eq!(serde_json::from_slice::<Value>(&whoami).unwrap()["name"], "Demo operator");
    assert_eq!(desk.json("verify --deny gap,counter-reuse")["receipts"], 18);
}
