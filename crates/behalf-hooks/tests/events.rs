//! The receipts that each run of hook events leaves.
#![cfg(test)]

use std::time::Duration;

use behalf_capture::*;
use behalf_hooks::HookEvent;
use behalf_receipt::Digest;
use behalf_testkit::{Provider, checked_receipts, column, key, slots};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

const INPUT: &str = r#"{"command":"ls"}"#;

/// An event of the conversation `s1`, with every member that a tool's events have, and `more`.
fn event(name: &str, id: &str, more: Value) -> Value {
    let mut event = json!({
        "hook_event_name": name, "session_id": "s1", "tool_name": "Bash", "tool_use_id": id,
        "tool_input": {"command": "ls"}, "unknown_member": [1],
    });
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event.as_object_mut().unwrap().retain(|_, value| *value != "");
    event
}

fn pre(id: &str) -> Value {
    event("PreToolUse", id, json!({}))
}

fn post(id: &str) -> Value {
    event("PostToolUse", id, json!({"tool_response": [id]}))
}

fn failure(id: &str, interrupted: bool) -> Value {
    event("PostToolUseFailure", id, json!({"error": "private", "is_interrupt": interrupted}))
}

fn asked(more: Value) -> Value {
    event("PermissionRequest", "", more)
}

fn bare(name: &str) -> Value {
    json!({"hook_event_name": name, "session_id": "s1"})
}

fn open(home: &TempDir) -> Recorder {
    let options = Options { surface: Surface::ClaudeCodeHook, drain: false, ..Options::default() };
    Recorder::new(Home::open(home).unwrap(), options).unwrap()
}

/// Gives each event a recorder of its own, as a hook has. Gives what the log gains, unflushed.
fn record(home: &TempDir, chain: Option<&Delegation>, events: &[Value]) -> Vec<Value> {
    open(home).home().flush().unwrap();
    let earlier = checked_receipts(home.path()).unwrap().len();
    for text in events.iter().map(|event| format!("{event}\n")) {
        let (event, recorder) = (HookEvent::from_json(text.as_bytes()).unwrap(), open(home));
        let chain = recorder.chain_or_login(chain).unwrap();
        event.unwrap().record(&recorder, chain.as_deref()).unwrap();
    }
    checked_receipts(home.path()).unwrap().split_off(earlier)
}

fn to_the_end(home: &TempDir, events: &[Value]) -> Vec<Value> {
    record(home, None, &[events, &[bare("SessionEnd")]].concat())
}

/// Each receipt as its kind and its call's id.
fn kinds(receipts: &[Value]) -> String {
    let words = |it: &Value| format!("{} {}", it["kind"], it["actor"]["labels"]["tool_use_id"]);
    Vec::from_iter(receipts.iter().map(words)).join(", ").replace('"', "")
}

fn error(why: &str) -> Value {
    json!({"status": "error", "error": why})
}

#[test]
fn a_call_takes_its_intent_and_labels_from_the_event_before_it() {
    let (home, mut labels) =
        (tempdir().unwrap(), json!({"agent_id": "a1", "permission_mode": "plan"}));
    let mut begun = event("PreToolUse", "t1", labels.clone());
    begun["mcp_server"] = json!({"name": "desk"});
    let ended = event("PostToolUse", "t1", labels.clone());
    let receipts = to_the_end(&home, &[begun.clone(), ended]);
    (labels["tool_use_id"], labels["server.name"]) = (json!("t1"), json!("desk"));
    for (pointer, expected) in [
        ("/kind", json!("tool_call")),
        ("/emitter/surface", json!("claude-code-hook")),
        ("/operation", json!({"name": "Bash", "outcome": {"status": "ok"}})),
        ("/actor/labels", labels),
        ("/correlation/session_id", json!("s1")),
        ("/attempt/intent_digest", json!(intent_digest("Bash", INPUT.as_bytes()))),
        ("/raw_frame_ref", json!(Digest::of(begun.to_string()))),
        ("/attribution/class", json!("unattributed")),
        ("/human_in_loop", Value::Null),
    ] {
        assert_eq!(column(&receipts, pointer), json!([expected]), "{pointer}");
    }
}

#[test]
fn each_way_that_a_call_ends_has_its_outcome_and_slots() {
    let home = tempdir().unwrap();
    let changed = event("PostToolUse", "t1", json!({"tool_input": {"command": "rm"}}));
    let denied = || event("PermissionDenied", "t1", json!({"reason": "private"}));
    let (done, private) = (["output", r#"["t1"]"#], ["output", r#""private""#]);
    let (not_run, reason) = (error("the call was denied, and did not run"), ["reason", private[1]]);
    for (events, kind, outcome, later_slots) in [
        (vec![pre("t1"), post("t1")], "tool_call", json!({"status": "ok"}), vec![done]),
        (
            vec![post("t1")],
            "tool_call",
            json!({"status": "ok", "recorded_afterwards": true}),
            vec![done],
        ),
        (
            vec![pre("t1"), failure("t1", false)],
            "tool_call",
            error("the tool reported an error"),
            vec![private],
        ),
        (
            vec![pre("t1"), failure("t1", true)],
            "tool_call",
            error("it was interrupted"),
            vec![private],
        ),
        (
            vec![pre("t1"), changed],
            "tool_call",
            json!({"status": "ok", "input_changed": true}),
            vec![["input-as-run", r#"{"command":"rm"}"#], ["output", "null"]],
        ),
        (vec![pre("t1"), denied()], "denial", not_run.clone(), vec![reason]),
        (vec![denied()], "denial", not_run, vec![reason]),
        (vec![pre("t1")], "orphan_intent", error("its session ended before the call did"), vec![]),
    ] {
        let receipts = to_the_end(&home, &events);
        assert_eq!(column(&receipts, "/kind"), json!([kind]), "{events:?}");
        assert_eq!(receipts[0]["operation"]["outcome"], outcome);
        let expected = json!([vec![["input", INPUT]], later_slots].concat());
        assert_eq!(slots(home.path(), &receipts[0]), expected);
        assert!(!receipts[0].to_string().contains("private"));
    }
}

#[test]
fn an_approval_is_recorded_only_when_that_same_call_then_ran() {
    let (home, ask) = (tempdir().unwrap(), || asked(json!({})));
    let other = json!({"tool_input": {"command": "rm"}});
    for (events, expected) in [
        (vec![pre("t1"), ask(), post("t1")], "approval t1, tool_call t1"),
        (vec![pre("t1"), ask(), failure("t1", false)], "approval t1, tool_call t1"),
        (vec![pre("t1"), ask(), failure("t1", true)], "tool_call t1"),
        (vec![pre("t1"), ask(), event("PermissionDenied", "t1", json!({}))], "denial t1"),
        (vec![pre("t1"), ask()], "orphan_intent t1"),
        (vec![pre("t1"), ask(), pre("t2"), post("t2")], "tool_call t2, orphan_intent t1"),
        (
            vec![pre("t1"), ask(), pre("t2"), ask(), post("t2")],
            "approval t2, tool_call t2, orphan_intent t1",
        ),
        (
            vec![
                pre("t1"),
                event("PreToolUse", "t2", other.clone()),
                ask(),
                post("t2"),
                post("t1"),
            ],
            "tool_call t2, approval t1, tool_call t1",
        ),
        (vec![ask(), pre("t1"), post("t1")], "tool_call t1"),
        (vec![pre("t1"), asked(other), post("t1")], "tool_call t1"),
        (vec![pre("t1"), asked(json!({"tool_name": "Read"})), post("t1")], "tool_call t1"),
        (vec![pre("t1"), asked(json!({"agent_id": "a1"})), post("t1")], "tool_call t1"),
        (vec![pre("t1"), asked(json!({"session_id": "s2"})), post("t1")], "tool_call t1"),
    ] {
        assert_eq!(kinds(&to_the_end(&home, &events)), expected, "{events:?}");
    }
}

#[test]
fn an_approval_is_ambiguous_if_another_open_call_was_just_like_its_own() {
    let events = [pre("t1"), pre("t2"), asked(json!({})), post("t1"), post("t2")];
    let receipts = to_the_end(&tempdir().unwrap(), &events);
    assert_eq!(kinds(&receipts), "tool_call t1, approval t2, tool_call t2");
    assert_eq!(column(&receipts, "/operation/outcome/ambiguous"), json!([null, true, null]));
}

#[test]
fn the_spelling_of_an_input_does_not_change_it() {
    let home = tempdir().unwrap();
    let [one, same] = [json!(1), json!(1.0)].map(|it| json!({"tool_input": {"n": it}}));
    let events =
        [event("PreToolUse", "t1", one), asked(same.clone()), event("PostToolUse", "t1", same)];
    let receipts = to_the_end(&home, &events);
    assert_eq!(kinds(&receipts), "approval t1, tool_call t1");
    assert_eq!(receipts[1]["operation"]["outcome"], json!({"status": "ok"}));
}

#[test]
fn approvals_and_denials_are_asserted_and_anchored_to_the_call_and_its_chain() {
    let (home, provider, device) = (tempdir().unwrap(), Provider::new().unwrap(), &key("device"));
    let id_token = &provider.fresh_token("ada", device.public_key()).unwrap();
    let lifetime = Duration::from_secs(3600);
    let login = Login { device, id_token, provider: provider.pin(), jwks: b"{}", lifetime };
    let root = open(&home).log_in(login).unwrap().chain;
    let grant = vec![json!({"type": "desk", "actions": ["Bash"]}).into()];
    let chain = open(&home).delegate(&root, &NewHop { grant, ..NewHop::default() }).unwrap().chain;

    let (ask, denied) = (asked(json!({})), event("PermissionDenied", "t2", json!({})));
    let events = [pre("t1"), ask.clone(), post("t1"), pre("t2"), denied, bare("Stop")];
    for (chain, jti, status) in [
        (None, format!("{}/claude-code-hook", root.hops()[0].jti), "asserted"),
        (Some(Delegation::new(chain.clone())), chain.hops()[1].jti.clone(), "verified"),
    ] {
        let receipts = record(&home, chain.as_ref(), &events);
        assert_eq!(kinds(&receipts), "approval t1, tool_call t1, denial t2");
        assert_eq!(column(&receipts, "/attribution/verification"), json!(vec![status; 3]));
        let root_status = column(&receipts, "/authority/chain/0/verification/status");
        assert_eq!(root_status, json!(vec!["verified"; 3]));

        let anchor = json!({
            "jti": jti, "par_hash": Digest::of(&root.tokens()[0]),
            "intent_digest": receipts[1]["attempt"]["intent_digest"],
        });
        assert_eq!(column(&receipts, "/links/0/anchor"), json!([anchor, null, anchor]));
        let consent = json!({
            "marked": "asserted", "satisfied_by": "claude-code:permission-request",
            "binding_message_digest": Digest::of(ask.to_string()),
        });
        let mut approved = consent.clone();
        approved["approval_receipt_id"] = receipts[0]["receipt_id"].clone();
        let expected = json!([consent, approved, {"marked": "asserted"}]);
        assert_eq!(column(&receipts, "/human_in_loop"), expected);
    }
}

#[test]
fn a_subagents_start_and_stop_are_delegations() {
    let (home, labels) = (tempdir().unwrap(), json!({"agent_id": "a1", "agent_type": "Explore"}));
    for (event_name, name) in
        [("SubagentStart", "subagent.start"), ("SubagentStop", "subagent.stop")]
    {
        let receipts = record(&home, None, &[event(event_name, "", labels.clone())]);
        assert_eq!(column(&receipts, "/kind"), json!(["delegation"]));
        assert_eq!(receipts[0]["operation"], json!({"name": name, "outcome": {"status": "ok"}}));
        assert_eq!(receipts[0]["actor"]["labels"], labels);
    }
}

#[test]
fn only_the_end_of_its_own_conversation_orphans_a_call() {
    let (home, other) =
        (tempdir().unwrap(), |name, id| event(name, id, json!({"session_id": "s2"})));
    let stopped = [pre("t2"), post("t2"), pre("t1"), other("PreToolUse", "t1"), bare("Stop")];
    assert_eq!(kinds(&record(&home, None, &stopped)), "tool_call t2");
    assert_eq!(kinds(&to_the_end(&home, &[])), "orphan_intent t1");
    let receipts = to_the_end(&home, &[other("PostToolUse", "t1")]);
    assert_eq!(column(&receipts, "/correlation/session_id"), json!(["s2"]));
    assert_eq!(receipts[0]["operation"]["outcome"], json!({"status": "ok"}));
}

#[test]
fn an_unknown_event_is_ignored_and_a_malformed_one_is_named() {
    let read = |text: &str| {
        HookEvent::from_json(text.as_bytes()).map(|it| it.is_some()).map_err(|it| it.to_string())
    };
    for name in ["UserPromptSubmit", "Notification", "NotYetInvented", "pretooluse"] {
        assert_eq!(read(&json!({"hook_event_name": name}).to_string()), Ok(false));
    }
    for member in ["hook_event_name", "session_id", "tool_name", "tool_use_id"] {
        let text = event("PreToolUse", "t1", json!({member: 7})).to_string();
        assert_eq!(read(&text), Err(format!("the hook event has no string {member:?}")));
    }
    for text in ["", "{", "{}{}"] {
        assert!(read(text).unwrap_err().starts_with("the hook event cannot be read"));
    }
}
