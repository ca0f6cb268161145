//! Which answer ends which call, and with what outcome.
#![cfg(test)]

mod common;

use std::time::Duration;

use behalf_receipt::Digest;
use behalf_testkit::{mentions, slots};
use common::Line::{Client, Server};
use common::*;
use serde_json::json;

fn cancel(id: &str) -> Line {
    Client(format!(r#"{{"method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#))
}

#[test]
fn answers_pair_by_the_value_of_their_id() {
    let (big, bigger) = ("9007199254740992", "9007199254740993");
    for (first, second, first_again) in [
        ("1", "2", "1"),
        ("1", r#""1""#, "1.0"),
        ("1.0", r#""1.0""#, "1"),
        (r#""a""#, r#""A""#, r#""\u0061""#),
        (big, bigger, big),
    ] {
        Proxy::expect(&[(
            &[
                call(first, "a"),
                call(second, "b"),
                result(second, "[2]"),
                result(first_again, "[1]"),
            ],
            json!([ended("b", ok(), "[2]"), ended("a", ok(), "[1]")]),
        )]);
    }
}

#[test]
fn nothing_but_its_own_answer_ends_a_call() {
    let proxy = Proxy::new();
    for between in [
        vec![
            Server(r#"{"id":1,"method":"sampling/createMessage","params":{}}"#.into()),
            Client(r#"{"id":1,"result":{"role":"assistant"}}"#.into()),
        ],
        vec![Server(r#"{"id":1,"method":"tools/call","params":{"name":"b"},"result":{}}"#.into())],
        vec![Server(r#"{"method":"notifications/progress","params":{"progressToken":1}}"#.into())],
        vec![Server(r#"{"method":"notifications/cancelled","params":{"requestId":1}}"#.into())],
        vec![Client(r#"{"method":"notifications/initialized"}"#.into()), cancel(r#""1""#)],
        vec![request("2", "tools/list", "{}"), result("2", "{}"), result("3", "{}")],
        vec![Server(r#"{"id":null,"error":{"code":-32700}}"#.into()), Server(r#"{"id":1}"#.into())],
        vec![Server("Listening on stdio".into()), Client("hello".into())],
    ] {
        let lines = [vec![call("1", "a")], between, vec![result("1", "[1]"), result("1", "[2]")]];
        let brief = proxy.brief(&proxy.run(&lines.concat()));
        assert_eq!(brief, json!([ended("a", ok(), "[1]")]), "{lines:?}");
    }
}

#[test]
fn an_id_is_ambiguous_only_while_two_requests_share_it() {
    let (one, two) = (|| result("1", "[1]"), || result("1", "[2]"));
    let ambiguous = || with(ok(), "ambiguous_id", true);
    Proxy::expect(&[
        (
            &[call("1", "a"), one(), call("1", "b"), two()],
            json!([ended("a", ok(), "[1]"), ended("b", ok(), "[2]")]),
        ),
        (
            &[call("1", "a"), call("1", "b"), one(), two()],
            json!([ended("a", ambiguous(), "[1]"), ended("b", ambiguous(), "[2]")]),
        ),
        (
            &[request("1", "ping", "{}"), call("1", "b"), one(), two()],
            json!([ended("b", ambiguous(), "[2]")]),
        ),
    ]);
}

#[test]
fn a_cancelled_call_keeps_a_result_that_crossed_the_cancellation() {
    let unknown = with(error("the client cancelled it; it may have run"), "cancelled", true);
    Proxy::expect(&[
        (
            &[call("1", "a"), cancel("1"), result("1", "{}")],
            json!([ended("a", with(ok(), "cancelled", true), "{}")]),
        ),
        (&[call("1", "a"), cancel("1.0")], json!([ended("a", unknown, "")])),
        (&[call("1", "a"), result("1", "{}"), cancel("1")], json!([ended("a", ok(), "{}")])),
    ]);
}

#[test]
fn a_tick_seals_a_cancelled_call_and_a_later_answer_attests_to_it() {
    let proxy = Proxy::new();
    let session = proxy.connect(None);
    play(&session, &[call("1", "a"), call("2", "b"), cancel("1")]);
    assert!((0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        session.tick();
        !proxy.logged().is_empty()
    }));
    play(&session, &[result("1", "[1]"), result("1", "[0]"), result("2", "[2]")]);
    let receipts = proxy.logged();
    let unknown = with(error("the client cancelled it; it may have run"), "cancelled", true);
    let expected =
        json!([ended("a", unknown, ""), ["attestation", "a", ok(), []], ended("b", ok(), "[2]")]);
    assert_eq!(proxy.brief(&receipts), expected);
    assert_eq!(slots(proxy.home(), &receipts[1]), json!([["output", "[1]"]]));
    assert_eq!(receipts[1]["run_id"], receipts[0]["run_id"]);
    let link = &receipts[1]["links"][0];
    assert_eq!(json!([link["rel"], link["target_log_index"]]), json!(["attests", 0]));
}

#[test]
fn an_answer_that_only_a_lenient_client_could_read_keeps_its_bytes() {
    let proxy = Proxy::new();
    for output in [&br#"["NaN\"",NaN,-Infinity]"#[..], b"\"\xff\""] {
        let line = &[
            b"\xef\xbb\xbf[{\"id\":1,\"result\":",
            output,
            br#"},{"id":2,"result":"another's"}]"#,
        ]
        .concat();
        let session = proxy.connect(None);
        play(&session, &[call("1", "a")]);
        session.from_server(line, || ());
        let receipt = proxy.logged().pop().unwrap();
        assert_eq!(receipt["operation"]["outcome"], with(ok(), "malformed_answer", true));
        assert_eq!(receipt["payload"][1]["digest"], json!(Digest::of(output)));
    }
}

#[test]
fn a_servers_error_text_stays_out_of_the_receipt() {
    let proxy = Proxy::new();
    let rpc = || error("the server answered with a JSON-RPC error");
    for (member, output, outcome) in [
        ("result", r#"{"isError":true,"text":"private"}"#, error("the tool reported an error")),
        ("result", r#"{"isError":false,"text":"private"}"#, ok()),
        (r#"error":null,"result"#, r#"{"text":"private"}"#, ok()),
        ("error", r#"{"code":-32602,"message":"private"}"#, with(rpc(), "code", -32602)),
        ("error", r#"{"code":"private","data":"private"}"#, rpc()),
        ("error", r#""private""#, rpc()),
    ] {
        let answer = Server(format!(r#"{{"id":1,"{member}":{output}}}"#));
        let brief = proxy.brief(&proxy.run(&[call("1", "a"), answer]));
        assert_eq!(brief, json!([ended("a", outcome, output)]));
    }
    assert!(!mentions(&proxy.home().join("log"), "private"));
}

#[test]
fn each_call_of_a_batch_has_its_receipt() {
    let asked = [call("1", "a"), request("2", "ping", "{}"), call("3", "b"), call("4", "c")];
    let answered = [result("3", "[3]"), result("2", "[2]"), result("1", "[1]")];
    Proxy::expect(&[(
        &[Client(batch(&asked)), Server(batch(&answered))],
        json!([ended("b", ok(), "[3]"), ended("a", ok(), "[1]"), unanswered("c")]),
    )]);
}

#[test]
fn a_call_that_is_not_answered_is_an_orphan() {
    let no_id = json!([["orphan_intent", "a", error("it had no id, so no answer could come"), []]]);
    Proxy::expect(&[
        (&[Client(r#"{"method":"tools/call","params":{"name":"a"}}"#.into())], no_id.clone()),
        (&[call("null", "a"), result("null", "{}")], no_id),
        (&[call("2", "a"), call("1", "b")], json!([unanswered("a"), unanswered("b")])),
    ]);
}

#[test]
fn an_answer_is_forwarded_before_its_receipt_is_sealed() {
    let proxy = Proxy::new();
    let session = proxy.connect(None);
    play(&session, &[call("1", "a")]);
    assert_eq!(session.from_server(br#"{"id":1,"result":{}}"#, || proxy.logged().len()), 0);
    assert_eq!(proxy.logged().len(), 1);
}
