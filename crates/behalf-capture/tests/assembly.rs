//! Assembling and sealing a receipt with no home.
#![cfg(test)]

use behalf_capture::*;
use behalf_receipt::{Correlation, Digest, Emitter, HumanInLoop, Receipt, RunIdProvenance};
use behalf_testkit::{World, at, key};
use serde_json::{Value, json};

const POLICY: &str = r#"{"version":"behalf.sh/tool-policy/v1","default":"medium","rules":[
 {"pattern":"refund.*","class":"high","target_arg":"order","outcome_fields":["amount","note","list","absent","status"]},
 {"pattern":"refund.issue","class":"never"},
 {"pattern":"secret.*","custody":"dropped-with-digest"}]}"#;
const ARGUMENTS: &str = r#"{ "order":"A7", "amount":{"inner":1} }"#;
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

fn cause() -> ReceiptId {
    ReceiptId::new(&at(-1).unwrap(), [1; 10])
}

fn position() -> Position {
    Position {
        emitter: Emitter::new(key("emitter").public_key().thumbprint(), Surface::Cli, 7),
        ordinal: 3,
    }
}

/// The intent, the receipt, and the blobs of both.
fn assemble(
    name: &str,
    arguments: &str,
    context: &Context<'_>,
    output: &str,
) -> (Intent, Receipt, Vec<String>) {
    let policy = Policy::from_json(POLICY).unwrap();
    let taken = Intent::new(Capture {
        name,
        arguments: arguments.as_bytes(),
        context,
        run: context.run(None, "own"),
        at: at(0).unwrap(),
        random: [2; 10],
        hops: context.delegation.map(|it| it.chain().hops().to_vec()).unwrap_or_default(),
        policy: &policy,
        policy_change: Some(cause()),
    })
    .unwrap();
    let done = taken.value.complete(position(), Outcome::ok(), output.as_bytes());
    let blobs = taken
        .blobs
        .iter()
        .chain(&done.blobs)
        .map(|it| String::from_utf8_lossy(it).into())
        .collect();
    (taken.value, done.value, blobs)
}

fn signed(receipt: &Receipt) -> Value {
    let stored = seal(receipt, &key("emitter")).unwrap().value.stored;
    serde_json::from_str::<Value>(&stored).unwrap()["payload"].take()
}

fn hash(text: impl AsRef<[u8]>) -> Value {
    json!(Digest::of(text).to_string())
}

#[test]
fn every_capture_time_field_is_filled_in() {
    let run = World::new().unwrap().run(0).unwrap();
    let delegation = Delegation::new(run.chain).carried_by("mcp-meta");
    let context = Context {
        kind_ext: Some("example.test/refund"),
        hook_session: Some("hook"),
        traceparent: Some(TRACEPARENT),
        correlation: Correlation { txn: Some("t1".into()), ..Correlation::default() },
        delegation: Some(&delegation),
        labels: [("agent".into(), "desk".into())].into(),
        raw_frame: Some(b"frame"),
        subjects: vec!["customer-1".into()],
        idempotency_key: Some("once"),
        human_in_loop: Some(HumanInLoop {
            satisfied_by: Some("click".into()),
            ..HumanInLoop::default()
        }),
        ..Context::default()
    };
    let (_, receipt, blobs) = assemble("refund.issue", ARGUMENTS, &context, "not JSON");
    assert_eq!(blobs, [ARGUMENTS, "frame", "not JSON"]);
    let receipt = signed(&receipt);
    for (pointer, expected) in [
        ("/kind", json!("tool_call")),
        ("/kind_ext", json!("example.test/refund")),
        ("/receipt_id", json!(ReceiptId::new(&at(0).unwrap(), [2; 10]))),
        ("/captured_at", json!(at(0).unwrap())),
        ("/emitter/counter", json!(7)),
        ("/risk_class", json!("high")),
        ("/risk_policy_digest", hash(POLICY)),
        ("/run_id", json!("hook")),
        ("/run_id_provenance", json!("hook-session")),
        ("/correlation", json!({"trace_id": TRACE, "session_id": "hook", "txn": "t1"})),
        ("/attempt/intent_digest", hash(format!("refund.issue\n{ARGUMENTS}"))),
        ("/step_key", hash("refund.issue\n$.amount,$.order\n3")),
        ("/raw_frame_ref", hash("frame")),
        ("/operation/target", json!("A7")),
        ("/operation/idempotency_key", json!("once")),
        ("/human_in_loop", json!({"satisfied_by": "click", "marked": "asserted"})),
        ("/actor/jkt", json!(run.agent.public_key().thumbprint())),
        ("/actor/labels/agent", json!("desk")),
        ("/authority/chain/2/carriage_route", json!("mcp-meta")),
        ("/payload/0/role", json!("input")),
        ("/payload/0/digest", hash(ARGUMENTS)),
        ("/payload/0/subjects", json!(["customer-1"])),
        ("/payload/0/field_digest_manifest/fields/1/path", json!("$.order")),
        ("/payload/1/role", json!("output")),
        ("/payload/1/digest", hash("not JSON")),
        ("/payload/1/subjects", json!(["customer-1"])),
        ("/payload/1/content_type", json!("application/octet-stream")),
    ] {
        assert_eq!(receipt.pointer(pointer), Some(&expected), "{pointer}");
    }
}

#[test]
fn an_orphan_keeps_the_place_and_digests_of_its_stored_intent() {
    let context = Context { request: Some(b"params"), ..Context::default() };
    let (intent, completed, _) = assemble("tool", "[]", &context, "");
    let stored: Intent = serde_json::from_slice(&serde_json::to_vec(&intent).unwrap()).unwrap();
    let orphan = signed(&stored.orphan(position(), "it died"));
    assert_eq!(orphan["kind"], "orphan_intent");
    assert_eq!(orphan["receipt_id"], json!(completed.receipt_id));
    assert_eq!(orphan["emitter"]["counter"], 7);
    assert_eq!(orphan["attempt"]["intent_digest"], hash("tool\nparams"));
    assert_eq!(orphan["step_key"], hash("tool\n\n3"));
}

#[test]
fn the_run_follows_the_precedence() {
    use RunIdProvenance::*;
    let trace = Some(TRACEPARENT);
    let no_trace = TRACEPARENT.replace(TRACE, &"0".repeat(32));
    for (run_id, environment, hook_session, traceparent, id, provenance) in [
        (Some("given"), Some("env"), Some("hook"), trace, "given", Caller),
        (None, Some("env"), Some("hook"), trace, "env", Caller),
        (None, Some(""), Some("hook"), trace, "hook", HookSession),
        (None, None, None, trace, TRACE, Traceparent),
        (None, None, None, Some(no_trace.as_str()), "own", ProxySession),
        (None, None, None, Some("junk"), "own", ProxySession),
        (None, None, None, None, "own", ProxySession),
    ] {
        let context = Context { run_id, hook_session, traceparent, ..Context::default() };
        assert_eq!(context.run(environment, "own"), Run { id: id.into(), provenance });
    }
}

#[test]
fn the_first_matching_glob_wins() {
    let policy = Policy::from_json(POLICY).unwrap();
    let classes = ["refund.issue", "refundXissue", "secret.read"].map(|tool| policy.class(tool));
    assert_eq!(classes, ["high", "medium", "medium"]);
}

#[test]
fn the_target_and_scalar_outcome_fields_are_copied_verbatim() {
    let output = r#"{"structuredContent":{"amount":1200.00,"note":"a\/b","list":[1],"status":"x","other":1}}"#;
    let (_, receipt, _) =
        assemble("refund.issue", r#"{"order":1.50}"#, &Context::default(), output);
    assert_eq!(receipt.operation.target.as_deref(), Some("1.50"));
    let stored = seal(&receipt, &key("emitter")).unwrap().value.stored;
    assert!(
        stored.contains(r#""amount":1200.00"#) && stored.contains(r#""note":"a\/b""#),
        "{stored}"
    );
    let outcome = &signed(&receipt)["operation"]["outcome"];
    assert_eq!((outcome.as_object().unwrap().len(), &outcome["status"]), (3, &json!("ok")));
}

#[test]
fn a_mistyped_policy_is_refused_by_name() {
    for (right, wrong) in [
        ("custody", "custardy"),
        ("rules", "rule"),
        ("dropped-with-digest", "drop"),
        ("/v1", "/v9"),
        ("secret.*", "secret["),
    ] {
        let error = Policy::from_json(POLICY.replace(right, wrong)).unwrap_err().to_string();
        assert!(error.contains(wrong), "{error}");
    }
}

#[test]
fn a_byte_order_mark_is_read_past_and_hashed() {
    let marked = format!("\u{feff}{POLICY}");
    for file in [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
        let policy = Policy::from_json(file.clone()).unwrap();
        assert_eq!((policy.class("refund.issue"), policy.digest()), ("high", Digest::of(file)));
    }
}

#[test]
fn dropped_custody_also_drops_the_raw_frame_and_the_proof() {
    let context = Context { raw_frame: Some(b"frame"), proof: Some("proof"), ..Context::default() };
    assert_eq!(
        assemble("tool", ARGUMENTS, &context, "out").2,
        [ARGUMENTS, "proof", "frame", "out"]
    );
    let (_, receipt, blobs) = assemble("secret.read", ARGUMENTS, &context, "out");
    assert!(blobs.is_empty(), "{blobs:?}");
    let receipt = signed(&receipt);
    for (index, blob) in [ARGUMENTS, "proof", "out"].into_iter().enumerate() {
        let slot = &receipt["payload"][index];
        assert_eq!(slot["custody"], "dropped-with-digest");
        assert_eq!((&slot["digest"], &slot["cause_ref"]), (&hash(blob), &json!(cause())));
    }
}

#[test]
fn an_oversized_receipt_becomes_a_blob_under_a_refusal() {
    // Each of these characters takes six bytes in JSON.
    let long = "\u{1}".repeat(20_000);
    let context = Context { run_id: Some(&long), ..Context::default() };
    let (_, receipt, _) = assemble(&long, "{}", &context, "");
    let sealed = seal(&receipt, &key("emitter")).unwrap();
    assert!(sealed.value.stored.len() <= 65_535);
    assert!(sealed.blobs == [receipt.to_vec().unwrap()]);
    let refusal = signed(&receipt);
    assert_eq!(refusal["kind"], "refusal");
    assert_eq!(refusal["receipt_id"], json!(receipt.receipt_id));
    assert_eq!(refusal["emitter"]["counter"], 7);
    assert_eq!(refusal["payload"][0]["digest"], hash(&sealed.blobs[0]));
}
