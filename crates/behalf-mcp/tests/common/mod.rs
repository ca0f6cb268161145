//! A proxy with no processes, and the lines to give it.
#![cfg(test)]
#![allow(dead_code, reason = "each test file uses a part")]

use std::path::Path;

use behalf_capture::{Delegation, Home, Options, Recorder, Surface};
use behalf_mcp::{Session, Verdict};
use behalf_testkit::{checked_receipts, slots};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) struct Proxy {
    pub(crate) recorder: Recorder,
    folder: TempDir,
}

/// A line, by who sends it.
#[derive(Clone, Debug)]
pub(crate) enum Line {
    Client(String),
    Server(String),
}

impl Proxy {
    pub(crate) fn new() -> Self {
        Self::with(Options::default())
    }

    pub(crate) fn with(options: Options) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let options = Options { surface: Surface::McpProxy, drain: false, ..options };
        Self { recorder: Recorder::new(Home::open(&folder).unwrap(), options).unwrap(), folder }
    }

    pub(crate) fn home(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn connect(&self, chain: Option<Delegation>) -> Session<'_> {
        Session::new(&self.recorder, chain, |error| panic!("{error}")).unwrap()
    }

    /// The receipts, once the log has verified.
    pub(crate) fn logged(&self) -> Vec<Value> {
        self.recorder.home().flush().unwrap();
        checked_receipts(self.home()).unwrap()
    }

    /// The receipts that one whole connection adds.
    pub(crate) fn run(&self, lines: &[Line]) -> Vec<Value> {
        let earlier = self.logged().len();
        play(&self.connect(None), lines);
        self.logged().split_off(earlier)
    }

    /// Each receipt as its kind, its name, its outcome, and the slots after its input.
    pub(crate) fn brief(&self, receipts: &[Value]) -> Value {
        let brief = |it: &Value| {
            let (operation, slots) = (&it["operation"], slots(self.home(), it));
            json!([
                it["kind"],
                operation["name"],
                operation["outcome"],
                slots.as_array().unwrap()[1..]
            ])
        };
        receipts.iter().map(brief).collect()
    }

    /// Asserts the [`brief`](Self::brief) of each connection's receipts.
    #[track_caller]
    pub(crate) fn expect(rows: &[(&[Line], Value)]) {
        let proxy = Self::new();
        for (lines, expected) in rows {
            assert_eq!(proxy.brief(&proxy.run(lines)), *expected, "{lines:#?}");
        }
    }
}

#[track_caller]
pub(crate) fn play(session: &Session<'_>, lines: &[Line]) {
    for line in lines {
        match line {
            Line::Client(line) => {
                assert_eq!(session.from_client(line.as_bytes()), Verdict::Forward, "{line}")
            }
            Line::Server(line) => session.from_server(line.as_bytes(), || ()),
        }
    }
}

pub(crate) fn request(id: &str, method: &str, params: &str) -> Line {
    Line::Client(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#))
}

pub(crate) fn call(id: &str, name: &str) -> Line {
    request(id, "tools/call", &format!(r#"{{"name":"{name}"}}"#))
}

pub(crate) fn result(id: &str, result: &str) -> Line {
    Line::Server(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#))
}

pub(crate) fn batch(lines: &[Line]) -> String {
    let texts = lines.iter().map(|(Line::Client(text) | Line::Server(text))| text.as_str());
    format!("[{}]", Vec::from_iter(texts).join(","))
}

pub(crate) fn ok() -> Value {
    json!({"status": "ok"})
}

pub(crate) fn error(why: &str) -> Value {
    json!({"status": "error", "error": why})
}

pub(crate) fn with(mut outcome: Value, name: &str, value: impl Into<Value>) -> Value {
    outcome[name] = value.into();
    outcome
}

/// The brief of a call that one answer ended.
pub(crate) fn ended(name: &str, outcome: Value, output: &str) -> Value {
    json!(["tool_call", name, outcome, [["output", output]]])
}

pub(crate) fn unanswered(name: &str) -> Value {
    json!(["orphan_intent", name, error("no answer to it was recognised before the end"), []])
}
