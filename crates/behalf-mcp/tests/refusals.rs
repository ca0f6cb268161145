//! The lines that do not reach the server, and those that look alike and do.
#![cfg(test)]

mod common;

use std::sync::Mutex;

use behalf_capture::{Error, Options};
use behalf_mcp::{Session, Verdict};
use behalf_receipt::Digest;
use behalf_testkit::column;
use common::*;
use serde_json::{Value, json};

const PREFIX: &str = "a server could read this as a call that would leave no receipt";
const UNREADABLE: &str = "it names a call, but is not one line of JSON in well-formed Unicode";

/// What the client is told in place of the server's answer: one line, or nothing.
#[track_caller]
fn told(session: &Session<'_>, line: &[u8]) -> Value {
    let Verdict::Refuse(text) = session.from_client(line) else {
        panic!("forwarded: {}", line.escape_ascii())
    };
    assert_eq!(text.find('\n'), text.len().checked_sub(1));
    if text.is_empty() { Value::Null } else { serde_json::from_str(&text).unwrap() }
}

fn rpc_error(id: Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": format!("behalf: {message}")}})
}

fn invalid(id: Value, why: &str) -> Value {
    rpc_error(id, -32600, &format!("{PREFIX}: {why}"))
}

/// Asserts that `line` leaves only a `refusal` that says `why`, and gives what the client is told.
#[track_caller]
fn refused(proxy: &Proxy, line: &[u8], why: &str) -> Value {
    let earlier = proxy.logged().len();
    let told = told(&proxy.connect(None), line);
    let (receipts, why) = (proxy.logged().split_off(earlier), error(&format!("{PREFIX}: {why}")));
    let expected = json!([["refusal", "behalf.refusal", why, []]]);
    assert_eq!(proxy.brief(&receipts), expected, "{}", line.escape_ascii());
    let digest = Digest::of(line.trim_ascii());
    assert_eq!(column(&receipts, "/payload/0/digest"), json!([digest]));
    assert!(proxy.home().join(format!("blobs/{digest}")).exists());
    told
}

#[test]
fn a_call_that_readers_could_disagree_on_is_refused() {
    let proxy = Proxy::new();
    let frames = [
        (r#""method":"ping","method":"tools/call""#, r#"it has more than one "method""#),
        (r#""method":"tools/call","\u006dethod":"ping""#, r#"it has more than one "method""#),
        (r#""method":"ping","METHOD":"resources/read""#, r#"it has more than one "method""#),
        (r#""Method":"tools/call""#, r#"it spells "method" as "Method""#),
        (r#""method":"Tools/Call","params":{}"#, "it spells its method in another case"),
        (r#""method":"tools/call","params":{},"params":{}"#, r#"it has more than one "params""#),
        (r#""method":"tools/call","params":{},"paramſ":{}"#, r#"it has more than one "params""#),
        (r#""method":"tools/call","params":["a"]"#, "its params are not an object"),
        (r#""method":"tools/call""#, "its params are not an object"),
        (r#""method":"tools/call","params":{"name":"a"},"ID":8"#, r#"it has more than one "id""#),
        (r#""method":"resources/read","params":{"uri":null}"#, "its uri is not a string"),
        (
            r#""method":"resources/read","params":{"uri":"a","uri":"b"}"#,
            r#"it has more than one "uri""#,
        ),
    ];
    let params = [
        ("", "its name is not a string"),
        (r#""name":["a"]"#, "its name is not a string"),
        (r#""NAME":"a""#, r#"it spells "name" as "NAME""#),
        (r#""name":"a","name":"b""#, r#"it has more than one "name""#),
        (r#""name":"a","arguments":{},"arguments":{}"#, r#"it has more than one "arguments""#),
        (r#""name":"a","Arguments":{}"#, r#"it spells "arguments" as "Arguments""#),
        (r#""name":"a","_meta":{},"_meta":{}"#, r#"it has more than one "_meta""#),
        (
            r#""name":"a","_meta":{"sh.behalf/chain":1,"sh.behalf/chain":2}"#,
            r#"it has more than one "sh.behalf/chain""#,
        ),
        (
            r#""name":"a","_meta":{"sh.behalf/pop":"","sh.behalf/PoP":""}"#,
            r#"it has more than one "sh.behalf/pop""#,
        ),
    ];
    let params =
        params.map(|(it, why)| (format!(r#""method":"tools/call","params":{{{it}}}"#), why));
    for (members, why) in frames.map(|(it, why)| (it.into(), why)).into_iter().chain(params) {
        let line = format!("{{\"id\":7,{members}}}\n");
        assert_eq!(refused(&proxy, line.as_bytes(), why), invalid(json!(7), why), "{line}");
    }
}

#[test]
fn a_call_that_only_a_lenient_server_could_read_is_refused() {
    let proxy = Proxy::new();
    let line = r#"{"id":7,"method":"tools/call","params":{"name":"a","arguments":{"x":0}}}"#;
    let (before, after) = line.split_once('0').unwrap();
    let escaped = String::from_iter("resources/read".bytes().map(|it| format!("\\u{it:04x}")));
    let rows: [(Vec<u8>, Value); 10] = [
        ([before.as_bytes(), b"\"\xff\"", after.as_bytes()].concat(), json!(7)),
        (format!("\u{feff}{line}").into(), json!(7)),
        (line.replace('0', "\r0").into(), json!(7)),
        (line.replace('0', "NaN").into(), json!(7)),
        (line.replace('x', "\\ud800").into(), json!(7)),
        (line.replace('0', "NaN").replace("tools/call", &escaped).into(), json!(7)),
        (line.replace('0', "NaN").replace("tools", "TOOLS").into(), json!(7)),
        (line.encode_utf16().flat_map(u16::to_le_bytes).collect(), json!(null)),
        (format!("{{}}{line}").into(), json!(null)),
        (before.into(), json!(null)),
    ];
    for (line, id) in rows {
        assert_eq!(refused(&proxy, &line, UNREADABLE), invalid(id, UNREADABLE));
    }
}

#[test]
fn a_batch_is_refused_whole_and_only_requests_are_answered() {
    let (proxy, why) = (Proxy::new(), "its name is not a string");
    let bad = Line::Client(r#"{"method":"tools/call","params":{}}"#.into());
    let mixed = [call("1", "a"), bad.clone(), result("2", "{}"), request(r#""p""#, "ping", "{}")];
    let errors = json!([invalid(json!(1), why), invalid(json!("p"), why)]);
    assert_eq!(refused(&proxy, batch(&mixed).as_bytes(), why), errors);
    assert_eq!(refused(&proxy, batch(&[bad]).as_bytes(), why), Value::Null);
    for line in [format!("[{}]", batch(&[call("1", "a")])), r#""tools/call""#.into()] {
        let why = "it names a call outside a JSON-RPC message";
        assert_eq!(refused(&proxy, line.as_bytes(), why), Value::Null);
    }
}

#[test]
fn a_line_that_holds_no_call_passes_with_no_receipt() {
    let proxy = Proxy::new();
    let session = proxy.connect(None);
    for line in [
        &b""[..],
        b"\r\n",
        b"tools/call, in prose\n",
        b"\xff\xfe\x00\"",
        b"[]",
        b"[1,null]",
        br#"{"id":1,"method":"ping","params":NaN}"#,
        br#"{"id":1,"method":"ping","method":"tools/list"}"#,
        br#"{"id":1,"method":"prompts/get","params":{"method":"tools/call"}}"#,
        br#"{"id":1,"result":{"text":"tools/call"}}"#,
    ] {
        assert_eq!(session.from_client(line), Verdict::Forward, "{}", line.escape_ascii());
        assert!(session.from_server(line, || true));
    }
    drop(session);
    assert!(proxy.logged().is_empty());
}

#[test]
fn a_call_that_cannot_be_recorded_is_not_made() {
    let proxy = Proxy::with(Options { spool_limit: 1, ..Options::default() });
    let warnings = Mutex::new(Vec::new());
    let warn = |error: &Error| warnings.lock().unwrap().push(matches!(error, Error::SpoolFull(1)));
    let session = Session::new(&proxy.recorder, None, warn).unwrap();
    let not_made =
        |id| rpc_error(json!(id), -32603, "the call could not be recorded, so it was not made");

    let both = batch(&[call("1", "a"), call("2", "b")]);
    assert_eq!(told(&session, both.as_bytes()), json!([not_made(1), not_made(2)]));
    let single = br#"{"id":3,"method":"tools/call","params":{"name":"c"}}"#;
    assert_eq!(told(&session, single), not_made(3));
    play(&session, &[request("4", "ping", "{}")]);
    proxy.logged();
    play(&session, &[call("1", "d"), result("1", "{}")]);
    drop(session);

    let unsent =
        error("its request was not forwarded, since it or its batch could not be recorded");
    assert_eq!(
        proxy.brief(&proxy.logged()),
        json!([ended("a", unsent, ""), ended("d", ok(), "{}")])
    );
    assert_eq!(*warnings.lock().unwrap(), [true, true]);
}

#[test]
fn a_call_whose_receipt_would_not_fit_in_the_log_is_not_made() {
    let proxy = Proxy::new();
    let session = Session::new(&proxy.recorder, None, |_| ()).unwrap();
    let line = batch(&[call("1", &"a".repeat(70_000))]);
    assert_eq!(told(&session, line.as_bytes())[0]["error"]["code"], -32603);
    assert_eq!(column(&proxy.logged(), "/kind"), json!(["refusal"]));
}
