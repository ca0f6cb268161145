//! `behalf record`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use behalf_capture::{Context, Delegation, Options, Outcome, Policy, Recorder};
use behalf_verifier::Status;
use behalf_verifier::chain::Chain;
use clap::builder::NonEmptyStringValueParser;

use crate::trust_flags::{load, refusal};
use crate::{Failure, home, terminal};

/// Record one call, and print its receipt's id
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  behalf record --name refund.issue --input arguments.json --output result.json --run ticket-7"
)]
pub(crate) struct Record {
    /// The tool or operation
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: String,

    /// Its arguments, kept byte for byte; - for standard input [default: none]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,

    /// Its result, likewise
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Record that it failed, with this message
    #[arg(long, value_name = "MESSAGE")]
    error: Option<String>,

    /// The run [default: $BEHALF_RUN_ID, else the trace in $TRACEPARENT, else a new one]
    #[arg(long)]
    run: Option<String>,

    /// The delegation chain that authorised it
    #[arg(long, value_name = "FILE")]
    chain: Option<PathBuf>,

    /// The tool policy [default: policy.json in the home]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl Record {
    pub(crate) fn run(&self) -> Result<(), Failure> {
        if [&self.input, &self.output].iter().all(|path| path.as_deref() == Some(Path::new("-"))) {
            return Err("only one of --input and --output can be standard input".into());
        }
        // Everything is read first, so that a mistyped path leaves no orphan.
        let (input, output) =
            (read("--input", self.input.as_deref())?, read("--output", self.output.as_deref())?);
        let chain =
            self.chain.as_ref().map(|path| load("--chain", path, read_chain)).transpose()?;
        let policy = self
            .policy
            .as_ref()
            .map(|path| load("--policy", path, Policy::from_json))
            .transpose()?;
        let traceparent = std::env::var("TRACEPARENT").ok();
        let context = Context {
            run_id: self.run.as_deref(),
            traceparent: traceparent.as_deref(),
            delegation: chain.as_ref(),
            ..Context::default()
        };

        let recorder =
            Recorder::new(home::open()?, Options { policy, drain: false, ..Options::default() })?;
        let begin = || recorder.begin(&self.name, &input, &context);
        let call = match begin() {
            Err(behalf_capture::Error::SpoolFull(_)) => {
                recorder.home().flush().and_then(|()| begin())
            }
            begun => begun,
        }?;
        if call.verification() == Status::Broken {
            terminal::warn(
                "the chain does not hold, and is recorded as broken: `behalf verify` says why",
            );
        }
        let id =
            call.finish(self.error.as_ref().map_or_else(Outcome::ok, Outcome::error), output)?;
        recorder.home().flush().map_err(|error| {
            format!("{id} is safe in the spool, but not yet in the log: {error}")
        })?;
        Ok(terminal::print(&format!("{id}\n"))?)
    }
}

fn read(flag: &str, path: Option<&Path>) -> Result<Vec<u8>, String> {
    let Some(path) = path else { return Ok(Vec::new()) };
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        std::fs::read(path)
    };
    read.map_err(|error| refusal(flag, path, error))
}

fn read_chain(file: Vec<u8>) -> Result<Delegation, Failure> {
    let mut text = Vec::new();
    behalf_json::as_utf8(file.as_slice()).read_to_end(&mut text)?;
    Ok(Delegation::new(Chain::from_json(&text).map_err(|verdict| verdict.reason().to_owned())?))
}
