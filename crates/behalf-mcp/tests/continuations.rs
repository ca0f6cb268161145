//! Operations that take more than one request: `input_required`, and tasks.
#![cfg(test)]

mod common;

use common::*;
use serde_json::{Value, json};

const FIRST: &str = r#"{"name":"a","arguments":{"x":1}}"#;
const ASKS: &str = r#"{"resultType":"input_required","requestState":"s1"}"#;
const RETRY: &str = r#"{"name":"a","arguments":{"x":1},"requestState":"s1","inputResponses":{}}"#;
const TASK: &str = r#"{"taskId":"t"}"#;
const FAILED: &str = r#"{"isError":true}"#;

fn call_with(id: &str, params: &str) -> Line {
    request(id, "tools/call", params)
}

fn state(status: &str, more: &str) -> String {
    format!(r#"{{"taskId":"t","status":"{status}"{more}}}"#)
}

fn notify(method: &str, state: &str) -> Line {
    Line::Server(format!(r#"{{"method":"notifications/{method}","params":{state}}}"#))
}

#[test]
fn a_retry_with_input_goes_on_with_its_call() {
    let (asks_again, stateless) =
        (r#"{"resultType":"input_required"}"#, RETRY.replace(r#""requestState":"s1","#, ""));
    let slots = [
        ["interim", ASKS],
        ["continuation", RETRY],
        ["interim", asks_again],
        ["continuation", &stateless],
        ["output", "{}"],
    ];
    Proxy::expect(&[(
        &[
            call_with("1", FIRST),
            result("1", ASKS),
            call_with("2", RETRY),
            result("2", asks_again),
            call_with("3", &stateless),
            result("3", "{}"),
        ],
        json!([["tool_call", "a", ok(), slots]]),
    )]);
}

#[test]
fn a_retry_that_differs_is_a_call_of_its_own() {
    let why = error("the server asked for input, and none came");
    let left = json!(["orphan_intent", "a", why, [["interim", ASKS]]]);
    let asked = [call_with("1", FIRST), result("1", ASKS)];
    let then = |params: &str| [&asked[..], &[call_with("2", params), result("2", "{}")]].concat();
    Proxy::expect(&[
        (&asked, json!([left])),
        (&then(&RETRY.replace(":1}", ":2}")), json!([ended("a", ok(), "{}"), left])),
        (&then(&RETRY.replace("s1", "s2")), json!([ended("a", ok(), "{}"), left])),
        (&then(&RETRY.replace(r#""a""#, r#""b""#)), json!([ended("b", ok(), "{}"), left])),
        (&then(FIRST), json!([ended("a", ok(), "{}"), left])),
    ]);
}

/// An outcome and an output, or `None` for an orphan.
type End<'a> = Option<(Value, &'a str)>;

/// Asserts how a call that became the task `t` ends, after each row's lines.
#[track_caller]
fn expect_task(params: &str, created: &str, rows: &[(&[Line], End<'_>)]) {
    let proxy = Proxy::new();
    for (lines, end) in rows {
        let start = [call_with("1", params), result("1", created)];
        let expected = match end {
            Some((outcome, output)) => {
                json!(["tool_call", "a", outcome, [["interim", created], ["output", output]]])
            }
            None => {
                let why = error("it became a task whose end was not seen");
                json!(["orphan_intent", "a", why, [["interim", created]]])
            }
        };
        let brief = proxy.brief(&proxy.run(&[&start, *lines].concat()));
        assert_eq!(brief, json!([expected]), "{lines:?}");
    }
}

#[test]
fn a_task_of_2025_11_25_ends_when_its_result_is_fetched() {
    let [working, completed, failed, cancelled] =
        ["working", "completed", "failed", "cancelled"].map(|status| state(status, ""));
    let ask = |method| request("2", method, TASK);
    let unfetched = |outcome| with(outcome, "result_fetched", false);
    expect_task(
        r#"{"name":"a","task":{"ttl":60000}}"#,
        &format!(r#"{{"task":{working}}}"#),
        &[
            (&[ask("tasks/get"), result("2", &working)], None),
            (&[request("2", "tasks/result", r#"{"taskId":"other"}"#), result("2", "{}")], None),
            (&[ask("tasks/result"), result("2", "{}")], Some((ok(), "{}"))),
            (
                &[notify("tasks/status", &completed), ask("tasks/result"), result("2", FAILED)],
                Some((error("the tool reported an error"), FAILED)),
            ),
            (&[ask("tasks/get"), result("2", &completed)], Some((unfetched(ok()), &completed))),
            (
                &[notify("tasks/status", &failed)],
                Some((unfetched(error("its task failed")), &failed)),
            ),
            (
                &[ask("tasks/cancel"), result("2", &cancelled)],
                Some((error("its task was cancelled; it may have run"), &cancelled)),
            ),
        ],
    );
}

#[test]
fn a_result_is_no_task_unless_one_was_asked_for() {
    let output = r#"{"task":{"taskId":"t"}}"#;
    Proxy::expect(&[(&[call("1", "a"), result("1", output)], json!([ended("a", ok(), output)]))]);
}

#[test]
fn a_task_of_2026_07_28_has_its_result_in_its_state() {
    let (get, rpc) = (|| request("2", "tasks/get", TASK), r#"{"code":-32603}"#);
    let [completed, tool_failed] =
        ["{}", FAILED].map(|result| state("completed", &format!(r#","result":{result}"#)));
    expect_task(
        FIRST,
        &state("working", r#","resultType":"task""#),
        &[
            (&[get(), result("2", &state("input_required", ""))], None),
            (&[request("2", "tasks/cancel", TASK), result("2", "{}")], None),
            (&[request("2", "tools/list", "{}"), result("2", &completed)], None),
            (&[get(), result("2", &completed), get(), result("2", &completed)], Some((ok(), "{}"))),
            (&[notify("tasks", &tool_failed)], Some((error("the tool reported an error"), FAILED))),
            (
                &[get(), result("2", &state("failed", &format!(r#","error":{rpc}"#)))],
                Some((
                    with(error("the server answered with a JSON-RPC error"), "code", -32603),
                    rpc,
                )),
            ),
        ],
    );
}

#[test]
fn input_given_to_a_task_is_kept_with_its_call() {
    let created = state("working", r#","resultType":"task""#);
    let input = r#"{"taskId":"t","inputResponses":{"sure":true}}"#;
    let slots = [["interim", &created], ["continuation", input], ["output", "{}"]];
    Proxy::expect(&[(
        &[
            call("1", "a"),
            result("1", &created),
            request("2", "tasks/update", input),
            result("2", "{}"),
            notify("tasks", &state("completed", r#","result":{}"#)),
        ],
        json!([["tool_call", "a", ok(), slots]]),
    )]);
}
