//! Running the command as a person does.
#![cfg(test)]
#![allow(dead_code, reason = "each test file uses a part")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use behalf_testkit::{Corpus, MockProvider, World, browse, checked_receipts, log_receipts};
use behalf_verifier::receipt::Digest;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A working folder, with the home in `home`.
pub(crate) struct Desk(TempDir);

impl Desk {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With another party's `export.jsonl` of three receipts, its `blobs`, and its keys pinned.
    pub(crate) fn trusting(world: &World) -> Self {
        let desk = Self::new();
        Corpus { payloads: true, ..Corpus::of(3) }.write(world, desk.0.path()).unwrap();
        desk.run(0, "trust add trust.json");
        desk
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into()
    }

    pub(crate) fn has(&self, folder: &str, blob: &str) -> bool {
        self.path(&format!("{folder}/{}", Digest::of(blob))).exists()
    }

    /// The command for a line, with every stream piped. `NAME=value` words set variables.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_behalf"));
        command.current_dir(&self.0).env("BEHALF_HOME", "home").env("CLAUDE_CONFIG_DIR", "claude");
        for name in ["BEHALF_RUN_ID", "BEHALF_CLIENT_SECRET", "TRACEPARENT", "CLICOLOR_FORCE"] {
            command.env_remove(name);
        }
        for word in line.split(' ') {
            match word.split_once('=').filter(|(name, _)| *name == name.to_uppercase()) {
                Some((name, value)) => command.env(name, value),
                None => command.arg(word),
            };
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs a line. Gives stdout, then stderr.
    #[track_caller]
    pub(crate) fn run(&self, status: i32, line: &str) -> String {
        let output = feed(&mut self.command(line), "");
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}: {text}");
        text
    }

    #[track_caller]
    pub(crate) fn says(&self, status: i32, line: &str, expected: &str) {
        let text = self.run(status, line);
        assert!(text.contains(expected), "{line}: {text}");
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(0, &format!("{line} --json"))).unwrap()
    }

    pub(crate) fn logged(&self) -> Vec<Value> {
        log_receipts(&self.path("home/log")).unwrap().iter().map(|it| json!(it)).collect()
    }

    /// The same, once the log has verified.
    pub(crate) fn checked(&self) -> Vec<Value> {
        checked_receipts(&self.path("home")).unwrap()
    }

    /// Runs `behalf login` with `more` words, and visits the address that it prints.
    pub(crate) fn log_in(&self, provider: &MockProvider, more: &str) -> Output {
        let issuer = provider.issuer();
        let line = format!("login --no-browser --issuer {issuer} --client-id behalf-cli {more}");
        let mut child = self.command(line.trim()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        browse(&lines.find(|line| line.starts_with(issuer)).unwrap()).unwrap();
        Output { stderr: String::from_iter(lines).into(), ..child.wait_with_output().unwrap() }
    }
}

/// Runs a command with this input, which it need not read.
pub(crate) fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut child = command.spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}
