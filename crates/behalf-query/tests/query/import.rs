//! Bringing OpenTelemetry's tool calls into the log.
#![cfg(test)]

use behalf_query::{Error, Scope, import};
use behalf_testkit::{T0, at, checked_receipts, mentions};
use behalf_verifier::receipt::Digest;
use serde_json::{Value, json};

use crate::common::*;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

fn attributes(pairs: &Value) -> Value {
    let any = |value: &Value| match value {
        Value::String(_) => json!({"stringValue": value}),
        _ => value.clone(),
    };
    let pairs = pairs.as_object().unwrap().iter();
    pairs.map(|(key, value)| json!({"key": key, "value": any(value)})).collect()
}

/// A span that began `number` seconds in.
fn span(number: i64, name: &str, pairs: Value) -> Value {
    json!({"traceId": TRACE, "spanId": format!("{number:016x}"), "name": name,
        "startTimeUnixNano": format!("{}000000000", T0 + number), "attributes": attributes(&pairs)})
}

fn tool(number: i64) -> Value {
    span(number, &format!("execute_tool t{number}"), json!({}))
}

fn request(spans: &[Value]) -> Value {
    let resource = json!({"attributes": attributes(&json!({"service.name": "desk"}))});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})
}

/// How many spans were imported, were there already, and were no tool calls.
fn counts(desk: &Desk, file: impl AsRef<[u8]>) -> Result<[u64; 3], Error> {
    import(&desk.recorder, file.as_ref(), None)
        .map(|it| [it.imported, it.already_imported, it.other_spans])
}

#[test]
fn lines_pretty_json_and_byte_order_marks_all_give_the_same_steps() {
    let spans = [tool(2), span(3, "chat", json!({})), tool(1)];
    let (pretty, logs) = (format!("{:#}", request(&spans)), json!({"resourceLogs": []}));
    let lines = format!("{}\r\n{logs}\n\n{}", request(&spans[..2]), request(&spans[2..]));
    let utf16 = format!("\u{feff}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [Vec<u8>; _] =
        [format!("\u{feff}{lines}").into(), lines.into(), pretty.into(), utf16];
    for file in files {
        let desk = Desk::new();
        assert_eq!(counts(&desk, file).unwrap(), [2, 0, 1]);
        let steps = desk.evidence().run(TRACE).unwrap();
        assert_eq!(column(&steps, "/operation/name"), json!(["t1", "t2"]));
    }
}

#[test]
fn a_span_becomes_an_import_with_the_asserted_floor() {
    let pairs = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund",
        "gen_ai.tool.call.arguments": "{\"n\": 1}", "gen_ai.tool.call.result": "done",
        "session.id": "s", "gen_ai.conversation.id": "c"});
    let (desk, file) = (Desk::new(), request(&[span(1, "any name", pairs), tool(2)]).to_string());
    import(&desk.recorder, file.as_bytes(), Some("chosen")).unwrap();
    let (logged, importer) =
        (checked_receipts(desk.home().path()).unwrap(), "behalf.import/otlp-json");
    for (pointer, expected) in [
        ("/kind", json!("import")),
        ("/run_id", json!("chosen")),
        ("/captured_at", json!(at(1).unwrap())),
        ("/operation", json!({"name": "refund", "outcome": {"status": "ok"}})),
        (
            "/provenance",
            json!({"source": "import", "import_floor": "asserted", "importer": importer}),
        ),
        ("/attribution/verification", json!("asserted")),
        ("/correlation", json!({"trace_id": TRACE, "session_id": "s", "conversation_id": "c"})),
        ("/actor/labels", json!({"service.name": "desk", "span_id": "0000000000000001"})),
    ] {
        assert_eq!(logged[0].pointer(pointer), Some(&expected), "{pointer}");
    }
    let slots = logged.iter().map(|it| behalf_testkit::slots(desk.home().path(), it));
    assert_eq!(Value::from_iter(slots), json!([[["input", "{\"n\": 1}"], ["output", "done"]], []]));
    let evidence = desk.evidence();
    assert_eq!(evidence.step("chosen:0").unwrap().provenance(), format!("import ({importer})"));
    assert_eq!(evidence.runs(None).unwrap().runs[0].imported, 2);
}

#[test]
fn structured_arguments_become_plain_json() {
    let list = json!([{"boolValue": true}, {"doubleValue": 1.5}, {}]);
    let members = json!({"id": {"intValue": "9007199254740993"},
        "list": {"arrayValue": {"values": list}}, "text": "a\"b"});
    let arguments = json!({"kvlistValue": {"values": attributes(&members)}});
    let call = span(1, "execute_tool t", json!({"gen_ai.tool.call.arguments": arguments}));
    let desk = Desk::new();
    counts(&desk, request(&[call]).to_string()).unwrap();
    assert_eq!(
        desk.evidence().show(TRACE).unwrap()[0].payloads[0].state.to_string(),
        r#"{"id":9007199254740993,"list":[true,1.5,null],"text":"a\"b"}"#
    );
}

#[test]
fn an_error_is_kept_with_its_type_and_its_message_stays_out_of_the_log() {
    let with_status = |number, code: Value| {
        let mut span = tool(number);
        span["status"] = json!({"code": code, "message": "no card for Ada"});
        span
    };
    let spans = [
        with_status(1, json!(1)),
        with_status(2, json!(2)),
        with_status(3, json!("STATUS_CODE_ERROR")),
        span(4, "execute_tool t", json!({"error.type": "timeout"})),
    ];
    let desk = Desk::new();
    counts(&desk, request(&spans).to_string()).unwrap();
    let steps = desk.evidence().run(TRACE).unwrap();
    assert_eq!(
        column(&steps, "/operation/outcome/status"),
        json!(["ok", "error", "error", "error"])
    );
    assert_eq!(
        column(&steps, "/operation/outcome/error_type"),
        json!([null, null, null, "timeout"])
    );
    assert!(!mentions(&desk.home().log_path(), "no card for Ada"));
}

#[test]
fn importing_a_span_again_adds_nothing_and_an_earlier_one_takes_its_place_in_time() {
    let desk = Desk::new();
    let mut shouted = tool(2);
    shouted["traceId"] = json!(TRACE.to_uppercase());
    for (spans, expected) in [
        (vec![tool(2), tool(3), tool(2)], [2, 1, 0]),
        (vec![tool(2), tool(3)], [0, 2, 0]),
        (vec![shouted, tool(1)], [1, 1, 0]),
    ] {
        assert_eq!(counts(&desk, request(&spans).to_string()).unwrap(), expected);
    }
    assert_eq!(checked_receipts(desk.home().path()).unwrap().len(), 3);
    let steps = desk.evidence().run(TRACE).unwrap();
    assert_eq!(column(&steps, "/operation/name"), json!(["t1", "t2", "t3"]));
}

#[test]
fn a_file_with_any_fault_adds_nothing() {
    let (desk, good) = (Desk::new(), request(&[tool(1)]));
    let with = |member: &str, value| {
        let mut span = tool(2);
        span[member] = value;
        format!("{good}\n{}", request(&[span]))
    };
    for (file, expected) in [
        (String::new(), "it holds no OTLP traces"),
        ("{}".into(), "it holds no OTLP traces"),
        (format!("{good}\n{{\"resourceSpans\": ["), "it is not OTLP's JSON encoding"),
        (with("traceId", json!("abc")), "record 2, an execute_tool span's traceId is not 32 hex"),
        (with("spanId", json!("0".repeat(16))), "spanId is not 16 hex digits"),
        (with("startTimeUnixNano", json!("soon")), "has no startTimeUnixNano"),
    ] {
        let reason = refusal(counts(&desk, file));
        assert!(reason.contains(expected), "{reason}");
    }
    assert_eq!(desk.evidence().integrity().receipts, 0);
}

#[test]
fn erasing_an_imported_result_takes_the_span_that_quotes_it() {
    let call = span(1, "execute_tool t", json!({"gen_ai.tool.call.result": "a secret"}));
    let (desk, scope) = (Desk::new(), Scope::Digests(vec![Digest::of("a secret")]));
    counts(&desk, request(&[call]).to_string()).unwrap();
    let plan = desk.evidence().plan_erasure(desk.home(), &scope).unwrap();
    plan.carry_out(&desk.recorder, None).unwrap();
    assert!(!mentions(desk.home().path(), "a secret"));
}
