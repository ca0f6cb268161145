//! What a server's message means for the record.

use behalf_json::{Kind, Node, Value};
use behalf_receipt::Outcome;
use serde_json::json;

use crate::request::id_of;

pub(crate) enum Received<'a> {
    Answer {
        id: Value,
        answer: Answer<'a>,
    },
    /// A notification of a task's state.
    TaskState(Node<'a>),
    Other,
}

#[derive(Clone, Copy)]
pub(crate) enum Answer<'a> {
    Result(Node<'a>),
    Error(Node<'a>),
}

/// Where an answer leaves its call.
pub(crate) enum Progress<'a> {
    Ended(Outcome, &'a str),
    /// The client is to retry, with this `requestState`.
    InputRequired(Option<Value>),
    Task(String),
}

pub(crate) fn read(message: Node<'_>) -> Received<'_> {
    let Ok([method, id, params]) = message.pick(["method", "id", "params"]) else {
        return Received::Other;
    };
    match (method, id_of(id).zip(Answer::within(message)), params) {
        // A server's own request has ids of its own.
        (None, Some((id, answer)), _) => Received::Answer { id, answer },
        (Some(method), _, Some(state))
            if method.is_str("notifications/tasks")
                || method.is_str("notifications/tasks/status") =>
        {
            Received::TaskState(state)
        }
        _ => Received::Other,
    }
}

impl<'a> Answer<'a> {
    /// The `error` or `result` of a response, or of a task that has ended.
    pub(crate) fn within(object: Node<'a>) -> Option<Self> {
        let [result, error] = object.pick(["result", "error"]).ok()?;
        error
            .filter(|error| error.kind() != Kind::Null)
            .map(Self::Error)
            .or(result.map(Self::Result))
    }

    /// The outcome and the output. A server's own words stay in the output, which can be erased.
    pub(crate) fn ending(self) -> (Outcome, &'a str) {
        match self {
            Self::Result(result) if result.get("isError").and_then(Node::as_bool) == Some(true) => {
                (Outcome::error("the tool reported an error"), result.raw())
            }
            Self::Result(result) => (Outcome::ok(), result.raw()),
            Self::Error(error) => {
                let code = error.get("code").and_then(|code| code.as_decimal()?.to_i64());
                let outcome = Outcome::error("the server answered with a JSON-RPC error");
                (
                    code.into_iter()
                        .fold(outcome, |outcome, code| outcome.with("code", json!(code))),
                    error.raw(),
                )
            }
        }
    }

    /// `asked_for_task` is 2025-11-25's only sign that a result is a task.
    pub(crate) fn progress(self, asked_for_task: bool) -> Progress<'a> {
        if let Self::Result(result) = self {
            let is = |kind| result.get("resultType").is_some_and(|own| own.is_str(kind));
            let task = if is("task") {
                Some(result)
            } else {
                result.get("task").filter(|_| asked_for_task)
            };
            if let Some(id) = task.and_then(task_id) {
                return Progress::Task(id);
            } else if is("input_required") {
                return Progress::InputRequired(result.get("requestState").map(Node::to_value));
            }
        }
        let (outcome, output) = self.ending();
        Progress::Ended(outcome, output)
    }
}

pub(crate) fn task_id(task: Node<'_>) -> Option<String> {
    task.get("taskId")?.as_str().map(String::from)
}
