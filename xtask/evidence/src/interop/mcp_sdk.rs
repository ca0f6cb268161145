//! The MCP SDK's client and the MCP project's servers, directly and through `behalf proxy`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::oidc_provider::Provider;
use super::{expect, expect_exit};
use crate::product::{Behalf, at};
use crate::{process, tools};

/// A request, and what must come of it.
struct Request {
    /// As `client.js` takes it.
    sent: Value,
    /// Part of the answer, which shows that the request did what it is here for.
    answer_has: &'static str,
    /// Its receipt's `operation.name`, if it has a receipt.
    operation: Option<&'static str>,
    /// Its receipt's outcome, less the words of an error.
    outcome: Value,
}

/// Each step's requests are sent together.
type Steps = Vec<Vec<Request>>;

impl Request {
    fn unrecorded(method: &str, params: Value, answer_has: &'static str) -> Self {
        let sent = json!({"method": method, "params": params});
        Self { sent, answer_has, operation: None, outcome: json!({"status": "ok"}) }
    }

    fn call(name: &'static str, arguments: Value, answer_has: &'static str) -> Self {
        let params = json!({"name": name, "arguments": arguments});
        Self { operation: Some(name), ..Self::unrecorded("tools/call", params, answer_has) }
    }

    fn read(uri: &str, answer_has: &'static str) -> Self {
        let method = "resources/read";
        Self {
            operation: Some(method),
            ..Self::unrecorded(method, json!({"uri": uri}), answer_has)
        }
    }

    fn how(mut self, how: &str) -> Self {
        self.sent.as_object_mut().map(|sent| sent.insert("how".into(), how.into()));
        self
    }

    fn ends(self, outcome: Value) -> Self {
        Self { outcome, ..self }
    }

    fn fails(self) -> Self {
        self.ends(json!({"status": "error"}))
    }
}

fn everything() -> Steps {
    let long = |seconds: f64, steps: u32, answer_has| {
        let arguments = json!({"duration": seconds, "steps": steps});
        Request::call("trigger-long-running-operation", arguments, answer_has)
    };
    let echo = |number| Request::call("echo", json!({"message": format!("«{number}»\n🧾")}), "🧾");
    let research = json!({"topic": "receipts", "ambiguous": true});
    vec![
        // The first is answered last.
        [long(0.3, 1, "completed")].into_iter().chain((0..20).map(echo)).collect(),
        vec![
            Request::unrecorded("tools/list", json!({}), "get-sum"),
            Request::unrecorded("prompts/get", json!({"name": "simple-prompt"}), "messages"),
            Request::call("get-tiny-image", json!({}), "image/png"),
            Request::call("get-sum", json!({"a": "one", "b": 2}), r#""isError":true"#).fails(),
            Request::read("demo://resource/static/document/architecture.md", "text/markdown"),
            Request::read("demo://nothing", "not found")
                .ends(json!({"status": "error", "code": -32602})),
        ],
        // Each makes the server send a request of its own.
        vec![
            Request::call(
                "trigger-sampling-request",
                json!({"prompt": "?"}),
                "sampled by the client",
            ),
            Request::call("trigger-elicitation-request", json!({}), "elicited from the client"),
            Request::call("get-roots-list", json!({}), "the client's root"),
        ],
        vec![
            long(2.4, 4, "cancelled")
                .how("cancel")
                .ends(json!({"status": "error", "cancelled": true})),
            Request::call("simulate-research-query", research, "receipts (historical)").how("task"),
        ],
    ]
}

fn filesystem() -> Steps {
    let read =
        |path, answer_has| Request::call("read_text_file", json!({"path": path}), answer_has);
    vec![
        vec![Request::call("write_file", json!({"path": "note.txt", "content": "é\r\n"}), "wrote")],
        vec![
            read("note.txt", r"é\r\n"),
            read("large.txt", "the end"),
            read("absent.txt", "ENOENT").fails(),
            Request::call("list_directory", json!({"path": "."}), "note.txt"),
        ],
    ]
}

pub(super) fn run(program: &Path, scratch: &Path) -> Result<()> {
    let provider = Provider::start(None)?;
    for (name, argument, steps) in
        [("everything", "stdio", everything()), ("filesystem", ".", filesystem())]
    {
        let (behalf, files) = (Behalf { program, home: scratch.join(name) }, scratch.join("files"));
        provider.log_in(&behalf)?;
        let chain = behalf
            .delegate(BTreeSet::from_iter(steps.iter().flatten().filter_map(|it| it.operation)))?;
        let server = ["node".into(), tools::mcp_server(name)?.into(), argument.into()];
        let proxy = [program.into(), "proxy".into(), "--chain".into(), chain.into(), "--".into()];
        let direct = converse(&behalf, &files, &steps, &server)?;
        let proxied = converse(&behalf, &files, &steps, &[&proxy[..], &server].concat())?;

        let requests = Vec::from_iter(steps.iter().flatten());
        ensure!(direct.len() == requests.len() && proxied.len() == requests.len());
        for ((request, direct), proxied) in requests.iter().zip(&direct).zip(&proxied) {
            let sent = &request.sent;
            ensure!(direct.contains(request.answer_has), "{sent} gave {direct:.999}");
            let same = without_task_id(direct)? == without_task_id(proxied)?;
            ensure!(same, "{sent} gave {direct:.999}, but by proxy {proxied:.999}");
        }
        println!(
            "ok: server-{name} gives the SDK the same {} answers through the proxy",
            direct.len()
        );
        receipts(&behalf, requests.into_iter().zip(proxied))?;
        let mut verify =
            behalf.command(&["verify", "--require", "verified", "--deny", "out-of-grant"]);
        expect_exit("and all are verified, under a chain from a login", 0, &mut verify)?;
    }
    Ok(())
}

/// The answers that the client gets from `server`, which works in a new folder at `files`.
fn converse(
    behalf: &Behalf<'_>,
    files: &Path,
    steps: &Steps,
    server: &[OsString],
) -> Result<Vec<String>> {
    fs::create_dir(files)?;
    fs::write(files.join("large.txt"), "many a pipe's worth\n".repeat(50_000) + "the end")?;
    let steps = Value::from_iter(
        steps.iter().map(|step| Value::from_iter(step.iter().map(|it| it.sent.clone()))),
    );
    let mut client = Command::new("node");
    client.arg(tools::node()?.join("client.js")).arg(steps.to_string()).args(server);
    let answers = process::output(client.env("BEHALF_HOME", &behalf.home).current_dir(files))?;
    fs::remove_dir_all(files)?;
    Ok(answers.lines().map(String::from).collect())
}

/// A task's id is random.
fn without_task_id(answer: &str) -> Result<String> {
    let value: Value = serde_json::from_str(answer)?;
    let id = at(&value, "/_meta/io.modelcontextprotocol~1related-task/taskId").as_str();
    Ok(id.map_or_else(|| answer.into(), |id| answer.replace(id, "")))
}

fn receipts<'r>(
    behalf: &Behalf<'_>,
    answered: impl Iterator<Item = (&'r Request, String)>,
) -> Result<()> {
    let (logged, mut receipts) = (behalf.logged()?, behalf.receipts()?);
    ensure!(logged == receipts.len(), "the proxy left receipts out of the log when it exited");
    receipts.retain(|receipt| at(receipt, "/emitter/surface") == "mcp-proxy");
    let count = receipts.len();
    for (request, answer) in answered.filter(|(request, _)| request.operation.is_some()) {
        let params = at(&request.sent, "/params");
        let input = params.get("arguments").unwrap_or(params);
        let has_input = |receipt: &Value| {
            behalf
                .payload(receipt, "input")
                .is_ok_and(|own| serde_json::from_str::<Value>(&own).is_ok_and(|own| own == *input))
        };
        let is_its = |receipt: &mut Value| {
            at(receipt, "/operation/name").as_str() == request.operation && has_input(receipt)
        };
        match &Vec::from_iter(receipts.extract_if(.., is_its))[..] {
            [receipt] => check(behalf, request, &serde_json::from_str(&answer)?, receipt)
                .with_context(|| format!("{} left {receipt}", request.sent))?,
            others => bail!("{} left {} receipts", request.sent, others.len()),
        }
    }
    let what = format!("its {count} calls have a receipt each, with the input, outcome and output");
    expect(&what, receipts.is_empty())
}

fn check(behalf: &Behalf<'_>, request: &Request, answer: &Value, receipt: &Value) -> Result<()> {
    let (uri, how) = (at(&request.sent, "/params/uri"), at(&request.sent, "/how"));
    ensure!(at(receipt, "/kind") == if uri.is_null() { "tool_call" } else { "resource_read" });
    ensure!(at(receipt, "/operation/target").is_null(), "no policy asked for a target");
    ensure!(at(receipt, "/actor/labels/client.name") == "interop");
    ensure!(at(receipt, "/actor/labels/server.name").is_string());
    ensure!(at(receipt, "/attribution/verification") == "verified");
    ensure!(at(receipt, "/authority/chain").as_array().map(Vec::len) == Some(2));
    let mut outcome = at(receipt, "/operation/outcome").clone();
    outcome.as_object_mut().map(|outcome| outcome.remove("error"));
    ensure!(outcome == request.outcome);
    ensure!(behalf.payload(receipt, "interim").is_ok() == (how == "task"));

    let output = behalf.payload(receipt, "output")?;
    if how == "cancel" {
        ensure!(output.is_empty());
    } else {
        // The SDK rewords a JSON-RPC error's message.
        let part = if answer.get("code").is_some() { "/code" } else { "" };
        ensure!(
            at(&serde_json::from_str(&output)?, part) == at(answer, part),
            "the output differs"
        );
    }
    Ok(())
}
