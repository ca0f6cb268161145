//! `behalf hook` as Claude Code runs it.
#![cfg(test)]

mod common;

use behalf_testkit::{World, column};
use common::{Desk, feed};
use serde_json::{Value, json};

fn event(name: &str, id: usize) -> String {
    let event = json!({
        "hook_event_name": name, "session_id": "s1", "tool_use_id": format!("t{id:02}"),
        "tool_name": "Bash", "tool_input": {"n": id},
    });
    event.to_string()
}

/// Asserts the status, that stdout is empty, and that stderr is exactly on success. Gives stderr.
#[track_caller]
fn hook(desk: &Desk, status: i32, line: &str, input: impl AsRef<[u8]>) -> String {
    let output = feed(&mut desk.command(line), input);
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(status), &b""[..]), "{line}: {said}");
    assert_eq!(said.is_empty(), status == 0, "{line}: {said}");
    said
}

#[test]
fn a_failure_is_status_1_and_nothing_on_standard_output() {
    let (desk, good) = (Desk::new(), event("PreToolUse", 0));
    desk.write("file", "not JSON");
    for (line, input, cause) in [
        ("hook --no-such-flag", good.as_bytes(), "--no-such-flag"),
        ("hook --chain", good.as_bytes(), "--chain"),
        ("hook stray", good.as_bytes(), "stray"),
        ("hook --policy file", good.as_bytes(), "--policy"),
        ("BEHALF_HOME=file/home hook", good.as_bytes(), "home"),
        ("hook", b"", "cannot be read"),
        ("hook", b"{\"hook_event_name\":", "cannot be read"),
        ("hook", b"\"\xff\"", "cannot be read"),
        ("hook", b"[]", "hook_event_name"),
        ("hook install --settings file", b"", "the settings file"),
        ("hook install --chain absent", b"", "absent"),
    ] {
        let said = hook(&desk, 1, line, input);
        assert!(said.contains(cause), "{line}: {said}");
    }
    hook(&desk, 0, "BEHALF_HOME=file/home hook", event("NotYetInvented", 0));
    assert!(!desk.path("claude").exists());
}

#[test]
fn a_call_whose_chain_cannot_be_read_is_recorded_as_unattributed() {
    let desk = Desk::new();
    for name in ["PreToolUse", "PostToolUse", "Stop"] {
        let said = hook(&desk, 1, "hook --chain absent", event(name, 0));
        assert!(said.contains("recorded as unattributed"), "{said}");
    }
    assert_eq!(column(&desk.checked(), "/attribution/class"), json!(["unattributed"]));
}

#[test]
fn a_broken_chain_is_reported_at_the_end_of_a_turn() {
    let desk = Desk::new();
    desk.write("expired.json", World::new().unwrap().run(0).unwrap().chain.to_json().unwrap());
    hook(&desk, 0, "hook --chain expired.json", event("PostToolUse", 0));
    let said = hook(&desk, 1, "hook --chain expired.json", event("Stop", 0));
    assert!(said.contains("recorded as broken"), "{said}");
    assert_eq!(column(&desk.logged(), "/attribution/verification"), json!(["broken"]));
}

#[test]
fn sixteen_hooks_at_once_share_a_new_home() {
    let desk = &Desk::new();
    for name in ["PreToolUse", "PermissionRequest", "PostToolUse", "Stop"] {
        std::thread::scope(|scope| {
            for id in 0..16 {
                scope.spawn(move || hook(desk, 0, "hook", event(name, id)));
            }
        });
    }
    let mut receipts = desk.checked();
    receipts.sort_by_key(|it| it["actor"]["labels"]["tool_use_id"].to_string());
    assert_eq!(column(&receipts, "/kind"), json!(["approval", "tool_call"].repeat(16)));
    assert_eq!(column(&receipts, "/operation/outcome"), json!(vec![json!({"status": "ok"}); 32]));
    assert_eq!(column(&receipts, "/run_id"), json!(vec!["s1"; 32]));
    for pair in receipts.chunks(2) {
        assert_eq!(pair[1]["human_in_loop"]["approval_receipt_id"], pair[0]["receipt_id"]);
    }
}

#[test]
fn a_command_that_reads_the_home_sees_what_hooks_have_spooled() {
    let desk = Desk::new();
    hook(&desk, 0, "BEHALF_RUN_ID=given hook", event("PostToolUse", 0));
    assert_eq!(desk.json("verify")["receipts"], 1);
    assert_eq!(column(&desk.checked(), "/run_id"), json!(["given"]));
}

#[test]
#[cfg(unix)]
fn the_installed_command_records_from_any_folder() {
    use std::process::{Command, Stdio};

    let (desk, elsewhere) = (Desk::new(), Desk::new());
    let (home, chain) = ("BEHALF_HOME=ada's;home", "$a\"b.json");
    desk.run(0, &format!("{home} delegate --trigger webhook --action Bash -o {chain}"));
    let install = format!("{home} hook install --chain {chain}");
    assert!(desk.run(0, &install).starts_with("installed in"));
    desk.says(0, &install, "already installed in");

    let settings: Value = serde_json::from_str(&desk.read("claude/settings.json")).unwrap();
    for name in ["PreToolUse", "PostToolUse", "Stop"] {
        let line = settings["hooks"][name][0]["hooks"][0]["command"].as_str().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(elsewhere.path("")).env("BEHALF_HOME", "unused");
        assert!(feed(shell.stdin(Stdio::piped()), event(name, 0)).status.success(), "{line}");
    }
    let call = behalf_testkit::checked_receipts(&desk.path("ada's;home")).unwrap().pop().unwrap();
    assert_eq!([&call["kind"], &call["attribution"]["class"]], ["tool_call", "autonomous"]);

    desk.says(0, "hook uninstall", "removed from");
    desk.says(0, "hook uninstall", "not installed in");
    assert_eq!(desk.read("claude/settings.json"), "{}\n");
}
