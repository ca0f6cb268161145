//! `behalf import` reads what OpenTelemetry's Python SDK and its file exporter write.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{expect, expect_exit};
use crate::product::{Behalf, at};
use crate::{process, tools};

const CONVENTIONS: &str = "1.38.0";
const TEXT_ARGUMENTS: &str = r#"{ "order_id": "«A7»\n🧾", "limit": 1.50 }"#;
const ERROR_MESSAGE: &str = "the card of Philippa Marchbanks was declined";

/// Two traces, as `otlp_peer.py` takes them. The first one's calls are written out of time order.
fn plan() -> Value {
    let span = |operation: &str, name: &str, children: &[Value]| {
        json!({
            "name": format!("{operation} {name}"),
            "attributes": {"gen_ai.operation.name": operation},
            "children": children,
        })
    };
    let refund = json!({
        "name": "execute_tool refund.issue",
        "start": 1_750_000_002_000_000_002_u64,
        "attributes": {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "refund.issue",
            "gen_ai.tool.call.arguments": {
                "amount": {"minor": 9_007_199_254_740_993_u64, "rate": 0.5},
                "flags": [true, false, 0, "", null],
                "none": {},
                "note": "\"é\"\n",
            },
            "error.type": "CardDeclined",
        },
        "error": ERROR_MESSAGE,
        "children": [{"name": "POST", "attributes": {"http.request.method": "POST"}}],
    });
    let read = json!({
        "name": "execute_tool orders.read",
        "start": 1_750_000_001_000_000_001_u64,
        "attributes": {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "orders.read",
            "gen_ai.tool.call.id": "call-1",
            "gen_ai.tool.call.arguments": TEXT_ARGUMENTS,
            "gen_ai.tool.call.result": ["paid", "shipped"],
            "gen_ai.agent.name": "support",
            "gen_ai.conversation.id": "conversation-7",
            "session.id": "session-7",
        },
    });
    // Instrumentations leave content out unless asked.
    let bare = json!({
        "name": "execute_tool clock",
        "start": 1_750_000_003_000_000_003_u64,
        "attributes": {"gen_ai.operation.name": "execute_tool"},
    });
    json!({
        "resource": {"service.name": "helpdesk"},
        "schema_url": format!("https://opentelemetry.io/schemas/{CONVENTIONS}"),
        "traces": [
            span("invoke_agent", "support", &[span("chat", "model", &[]), refund, read]),
            span("invoke_agent", "timekeeper", &[bare]),
        ],
    })
}

/// What [`summary`] must give for the plan's calls, whose random `ids` the SDK chose.
fn expected(ids: &Value) -> [Value; 3] {
    let id = |tool: &str, of: &str| at(ids, &format!("/execute_tool {tool}/{of}"));
    let ok = json!({"status": "ok"});
    [
        json!({
            "run": id("orders.read", "trace"),
            "at": "2025-06-15T15:06:41.000000001Z",
            "operation": {"name": "orders.read", "outcome": ok},
            "correlation": {
                "trace_id": id("orders.read", "trace"),
                "session_id": "session-7",
                "conversation_id": "conversation-7",
            },
            "labels": {
                "service.name": "helpdesk",
                "span_id": id("orders.read", "span"),
                "gen_ai.agent.name": "support",
                "gen_ai.tool.call.id": "call-1",
            },
            "input": TEXT_ARGUMENTS,
            "output": r#"["paid","shipped"]"#,
        }),
        json!({
            "run": id("refund.issue", "trace"),
            "at": "2025-06-15T15:06:42.000000002Z",
            "operation": {"name": "refund.issue", "outcome": {
                "status": "error",
                "error": "the span has an error status",
                "error_type": "CardDeclined",
            }},
            "correlation": {"trace_id": id("refund.issue", "trace")},
            "labels": {"service.name": "helpdesk", "span_id": id("refund.issue", "span")},
            "input": concat!(
                r#"{"amount":{"minor":9007199254740993,"rate":0.5},"#,
                r#""flags":[true,false,0,"",null],"none":{},"note":"\"\u00e9\"\n"}"#,
            ),
            "output": null,
        }),
        json!({
            "run": id("clock", "trace"),
            "at": "2025-06-15T15:06:43.000000003Z",
            "operation": {"name": "clock", "outcome": ok},
            "correlation": {"trace_id": id("clock", "trace")},
            "labels": {"service.name": "helpdesk", "span_id": id("clock", "span")},
            "input": null,
            "output": null,
        }),
    ]
}

/// Gives the file of spans.
pub(super) fn run(program: &Path, scratch: &Path) -> Result<PathBuf> {
    let (behalf, spans) = (Behalf { program, home: scratch.join("otlp") }, scratch.join("spans"));
    let mut sdk = tools::python("otlp_peer.py")?();
    let ids = serde_json::from_str(&process::output(sdk.arg(plan().to_string()).arg(&spans))?)?;
    let import = |file: &Path| behalf.json(&["import", &file.to_string_lossy()]);
    let counts = |new, old| json!({"imported": new, "already_imported": old, "other_spans": 4});

    let what = "we import the 3 tool calls among the OpenTelemetry SDK's 7 spans";
    expect(what, import(&spans)? == counts(3, 0))?;
    let receipts = behalf.receipts()?;
    let imports = Vec::from_iter(receipts.iter().filter(|it| at(it, "/kind") == "import"));
    let found = imports.iter().map(|it| summary(&behalf, it)).collect::<Result<Vec<_>>>()?;
    expect("each has its trace, time, labels, outcome and payloads", found == expected(&ids))
        .with_context(|| Value::from(found))?;
    let public = process::output(&mut behalf.command(&["export"]))?;
    expect("the error's message is in no receipt", !public.contains(ERROR_MESSAGE))?;
    expect_exit("they verify", 0, &mut behalf.command(&["verify"]))?;
    expect(
        "a second import adds nothing",
        import(&spans)? == counts(0, 3) && behalf.receipts()? == receipts,
    )?;

    let (text, altered) = (fs::read_to_string(&spans)?, scratch.join("altered spans"));
    let id = at(&ids, "/execute_tool clock/span").as_str().context("the span has no id")?;
    let renamed = text.replace(id, "0123456789abcdef");
    fs::write(&altered, renamed.clone() + text.get(..99).unwrap_or_default())?;
    expect_exit("a file cut short is refused", 2, behalf.command(&["import"]).arg(&altered))?;
    fs::write(&altered, renamed)?;
    expect("and whole, it adds the one span with a new id", import(&altered)? == counts(1, 2))?;
    Ok(spans)
}

/// Checks what all imports share, and gives what came from this one's span.
fn summary(behalf: &Behalf<'_>, receipt: &Value) -> Result<Value> {
    let importer = "behalf.import/otlp-json";
    for (member, value) in [
        (
            "/provenance",
            json!({"source": "import", "import_floor": "asserted", "importer": importer}),
        ),
        ("/attribution", json!({"verification": "asserted", "class": "unattributed"})),
        ("/authority", Value::Null),
        ("/otel_conventions_version", CONVENTIONS.into()),
    ] {
        ensure!(*at(receipt, member) == value, "{member} is not {value} in {receipt}");
    }
    Ok(json!({
        "run": at(receipt, "/run_id"),
        "at": at(receipt, "/captured_at"),
        "operation": at(receipt, "/operation"),
        "correlation": at(receipt, "/correlation"),
        "labels": at(receipt, "/actor/labels"),
        "input": behalf.payload(receipt, "input").ok(),
        "output": behalf.payload(receipt, "output").ok(),
    }))
}
