//! What a call's receipt takes from the messages.
#![cfg(test)]

mod common;

use behalf_capture::{Options, Policy, intent_digest};
use behalf_mcp::Verdict;
use behalf_receipt::Digest;
use behalf_testkit::{column, mentions, slots};
use common::*;
use serde_json::{Value, json};

fn with_rule(rule: Value) -> Proxy {
    let policy = json!({"version": "behalf.sh/tool-policy/v1", "default": "low", "rules": [rule]});
    let policy = Some(Policy::from_json(policy.to_string()).unwrap());
    Proxy::with(Options { policy, ..Options::default() })
}

#[test]
fn a_call_keeps_the_bytes_of_its_arguments_and_result() {
    let (proxy, trace) = (Proxy::new(), "ab".repeat(16));
    let (arguments, output) = (r#"{ "b":1.10, "a":"\u00e9" }"#, r#"{"n": 123456789012345678901}"#);
    let meta = json!({"traceparent": format!("00-{trace}-00f067aa0ba902b7-01")});
    let params = format!(r#"{{"name":"a","arguments": {arguments},"_meta":{meta}}}"#);
    let frame = format!(r#"{{"id":1,"method":"tools\/call","params":{params}}}"#);
    let line = Line::Client(format!("{frame}\r\n"));
    let receipts = proxy.run(&[line, result("1", output), call("2", "b"), result("2", "{}")]);
    assert_eq!(
        slots(proxy.home(), &receipts[0]),
        json!([["input", arguments], ["output", output]])
    );
    assert_eq!(slots(proxy.home(), &receipts[1]), json!([["input", "{}"], ["output", "{}"]]));
    for (pointer, expected) in [
        ("/emitter/surface", json!("mcp-proxy")),
        ("/attempt/intent_digest", json!(intent_digest("a", params.as_bytes()))),
        ("/raw_frame_ref", json!(Digest::of(&frame))),
        ("/correlation/trace_id", json!(trace)),
    ] {
        assert_eq!(receipts[0].pointer(pointer), Some(&expected));
    }
    assert!(mentions(&proxy.home().join("blobs"), &frame));
}

#[test]
fn a_reads_uri_is_its_target_only_by_the_policy() {
    let (uri, rule) =
        ("file:///private.txt", json!({"pattern": "resources/read", "target_arg": "uri"}));
    for (proxy, target) in [(Proxy::new(), None), (with_rule(rule), Some(uri))] {
        let params = json!({"uri": uri, "_meta": {}}).to_string();
        let receipts = proxy.run(&[request("1", "resources/read", &params), result("1", "{}")]);
        assert_eq!(
            proxy.brief(&receipts),
            json!([["resource_read", "resources/read", ok(), [["output", "{}"]]]])
        );
        assert_eq!(
            slots(proxy.home(), &receipts[0])[0],
            json!(["input", json!({"uri": uri}).to_string()])
        );
        assert_eq!(column(&receipts, "/operation/target"), json!([target]));
        assert_eq!(mentions(&proxy.home().join("log"), "private"), target.is_some());
    }
}

#[test]
fn the_peers_are_labelled_in_either_revision() {
    let info = |name: &str| json!({"name": name, "version": "1.0", "title": "Left out"});
    let labels = |client: &str| json!({"client.name": client, "client.version": "1.0", "server.name": "desk", "server.version": "1.0"});
    let by = |client: &str| {
        let params =
            json!({"name": "a", "_meta": {"io.modelcontextprotocol/clientInfo": info(client)}});
        request("1", "tools/call", &params.to_string())
    };
    let answer = |value: Value| result("1", &value.to_string());
    let proxy = Proxy::new();

    let receipts = proxy.run(&[
        request("1", "initialize", &json!({"clientInfo": info("editor")}).to_string()),
        answer(json!({"protocolVersion": "2025-06-18", "serverInfo": info("desk")})),
        call("1", "a"),
        answer(json!({"serverInfo": info("a tool's own output")})),
        call("1", "a"),
    ]);
    assert_eq!(column(&receipts, "/actor/labels"), json!([labels("editor"), labels("editor")]));

    let receipts = proxy.run(&[
        request("1", "server/discover", "{}"),
        answer(json!({"_meta": {"io.modelcontextprotocol/serverInfo": info("desk")}})),
        by("one"),
        answer(json!({})),
        by(&"é".repeat(70_000)),
        answer(json!({})),
        call("1", "a"),
    ]);
    let nameless = json!({"server.name": "desk", "server.version": "1.0"});
    let expected = json!([labels("one"), labels(&"é".repeat(256)), nameless]);
    assert_eq!(column(&receipts, "/actor/labels"), expected);
}

#[test]
fn a_dropping_policy_leaves_no_content_in_the_home() {
    let proxy = with_rule(json!({"pattern": "*", "custody": "dropped-with-digest"}));
    let (session, start) = (proxy.connect(None), r#"{"name":"a","arguments":{"x":"private"}"#);
    let lines = [
        request("1", "tools/call", &format!("{start}}}")),
        result("1", r#"{"resultType":"input_required","requestState":"private"}"#),
        request("2", "tools/call", &format!(r#"{start},"requestState":"private"}}"#)),
        result("2", r#"{"isError":true,"text":"private"}"#),
        request("3", "resources/read", r#"{"uri":"file:///private"}"#),
        result("3", r#"{"text":"private"}"#),
        request("4", "tools/call", &format!("{start}}}")),
    ];
    play(&session, &lines);
    let refused = br#"{"id":5,"method":"tools/call","params":{"name":"private","name":"b"}}"#;
    assert_ne!(session.from_client(refused), Verdict::Forward);
    assert!(!mentions(proxy.home(), "private"));
    drop(session);

    let receipts = proxy.logged();
    let kinds = ["policy_change", "tool_call", "resource_read", "refusal", "orphan_intent"];
    assert_eq!(column(&receipts, "/kind"), json!(kinds));
    let dropped = ["input", "interim", "continuation", "output"].map(|role| json!([role, null]));
    assert_eq!(slots(proxy.home(), &receipts[1]), json!(dropped));
    assert_eq!(receipts[1]["payload"][0]["digest"], json!(Digest::of(r#"{"x":"private"}"#)));
    assert!(!mentions(proxy.home(), "private"));
}
