//! What agents and their tools send, through a real recorder.

use anyhow::{Result, ensure};
use behalf_capture::{Home, Options, Recorder};
use behalf_hooks::HookEvent;
use behalf_mcp::{Session, Verdict};
use behalf_testkit::World;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Target;

/// How many inputs share a home, before it is checked and replaced.
const PER_HOME: u32 = 2000;

fn new_home() -> Result<(Recorder, TempDir)> {
    let folder = tempfile::tempdir()?;
    Ok((
        Recorder::new(Home::open(folder.path())?, Options { drain: false, ..Options::default() })?,
        folder,
    ))
}

/// Whatever the inputs leave in a home, its log must verify.
fn recording(
    seeds: impl IntoIterator<Item = String>,
    check: fn(&Recorder, &[u8]) -> Result<()>,
) -> Result<Target> {
    let (mut home, mut inputs) = (new_home()?, 0);
    Target::new(seeds, move |input| {
        inputs += 1;
        if inputs % PER_HOME == 0 {
            let (old, _folder) = std::mem::replace(&mut home, new_home()?);
            old.home().flush()?;
            let report =
                old.home().verify(&behalf_verifier::Verifier::new(old.home().trust()?), None)?;
            ensure!(report.verdict() == behalf_verifier::Verdict::Intact, "{report:?}");
        }
        check(&home.0, input)
    })
}

fn lines(messages: &[Value]) -> String {
    messages.iter().map(|message| format!("{message}\n")).collect()
}

/// Each line goes to the server and comes back. One that another parser reads as a call must be
/// refused, or have taken a counter.
pub(crate) fn mcp() -> Result<Target> {
    let chain: Value =
        serde_json::from_str(&World::new()?.run(0)?.chain.to_json().unwrap_or_default())?;
    let call =
        |id, params| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
    let result = |id, result| json!({"id": id, "result": result});
    let seeds = [
        vec![
            call(1, json!({"name": "a", "arguments": {"n": 1}})),
            result(1, json!({"isError": true})),
        ],
        vec![call(
            1,
            json!({"name": "a", "_meta": {"sh.behalf/chain": chain, "sh.behalf/pop": "a.b.c"}}),
        )],
        vec![
            json!([{"id": "r", "method": "resources/read", "params": {"uri": "file:///a"}}, {"id": 2, "method": "initialize"}]),
            json!({"method": "notifications/cancelled", "params": {"requestId": "r"}}),
            json!({"id": "r", "error": {"code": -1}}),
        ],
        vec![
            call(1, json!({"name": "a", "task": {}})),
            result(1, json!({"resultType": "input_required", "requestState": "s"})),
            call(2, json!({"name": "a", "requestState": "s"})),
            result(2, json!({"resultType": "task", "taskId": "t"})),
            json!({"id": 3, "method": "tasks/update", "params": {"taskId": "t"}}),
            json!({"method": "notifications/tasks", "params": {"taskId": "t", "status": "completed", "result": {}}}),
        ],
    ];
    recording(seeds.map(|seed| lines(&seed)), |recorder, input| {
        let session = Session::new(recorder, None, |_| ())?;
        let counters = || {
            anyhow::Ok(recorder.home().emitter_keys()?.iter().map(|key| key.receipts).sum::<u64>())
        };
        for line in input.split_inclusive(|byte| *byte == b'\n').take(16) {
            let message: Value =
                serde_json::from_str(&String::from_utf8_lossy(line)).unwrap_or_default();
            let is_retry = ["/params/requestState", "/params/inputResponses"]
                .iter()
                .any(|it| message.pointer(it).is_some());
            let before = (message.get("method") == Some(&json!("tools/call")) && !is_retry)
                .then(counters)
                .transpose()?;
            if session.from_client(line) == Verdict::Forward {
                ensure!(before.is_none() || before < Some(counters()?), "a call left no receipt");
            }
            session.from_server(line, || ());
        }
        Ok(())
    })
}

/// An event that can be read can be recorded.
pub(crate) fn hook() -> Result<Target> {
    let event = |name| {
        json!({"hook_event_name": name, "session_id": "s", "tool_use_id": "t", "tool_name": "Bash", "tool_input": {"a": [1]},
            "tool_response": "x", "error": "e", "is_interrupt": false, "reason": "r", "agent_id": "a", "mcp_server": {"name": "m"}})
    };
    let seeds = [
        ["PreToolUse", "PermissionRequest", "PostToolUse"],
        ["PreToolUse", "PermissionDenied", "PostToolUseFailure"],
        ["SubagentStart", "PreToolUse", "SessionEnd"],
    ];
    recording(seeds.map(|names| lines(&names.map(event))), |recorder, input| {
        let events = input
            .split(|byte| *byte == b'\n')
            .take(8)
            .filter_map(|line| HookEvent::from_json(line).ok()?);
        Ok(events.into_iter().try_for_each(|event| event.record(recorder, None))?)
    })
}

/// Importing again adds nothing.
pub(crate) fn otlp() -> Result<Target> {
    let attribute = |key, value| json!({"key": key, "value": value});
    let list = json!({"kvlistValue": {"values": [attribute("n", json!({"arrayValue": {"values": [{"intValue": "1"}, {"doubleValue": 1.5}]}}))]}});
    let span = json!({"name": "execute_tool a", "traceId": "1".repeat(32), "spanId": "2".repeat(16), "startTimeUnixNano": "1790000000000000000",
        "status": {"code": 2}, "attributes": [attribute("gen_ai.tool.call.arguments", list), attribute("gen_ai.tool.call.result", json!({"stringValue": "x"}))]});
    let scope = json!({"schemaUrl": "https://opentelemetry.io/schemas/1.37.0", "spans": [span]});
    let resource = json!({"attributes": [attribute("service.name", json!({"stringValue": "s"}))]});
    recording(
        [lines(&[json!({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]})])],
        |recorder, input| {
            match behalf_query::import(recorder, input, None) {
                Ok(first) if first.imported > 0 => {
                    ensure!(behalf_query::import(recorder, input, None)?.imported == 0)
                }
                Ok(_) | Err(behalf_query::Error::Refused(_)) => {}
                Err(other) => return Err(other.into()),
            }
            Ok(())
        },
    )
}
