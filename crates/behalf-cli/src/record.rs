//! `behalf record`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use behalf_capture::{Context, Outcome, Surface};
use behalf_verifier::Status;

use clap::builder::NonEmptyStringValueParser;

use crate::agent::AgentFlags;
use crate::files::{is_stream, refusal};
use crate::{Failure, terminal};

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

    /// Record that it failed. The message stays in the receipt for good: put secrets in --output
    #[arg(long, value_name = "MESSAGE")]
    error: Option<String>,

    /// The run [default: $BEHALF_RUN_ID, else the trace in $TRACEPARENT, else a new one]
    #[arg(long)]
    run: Option<String>,

    /// Whom the arguments and the result are about, for finding them to erase; may be repeated
    #[arg(long)]
    subject: Vec<String>,

    #[command(flatten)]
    agent: AgentFlags,
}

impl Record {
    pub(crate) fn run(&self) -> Result<(), Failure> {
        if [&self.input, &self.output].iter().all(|path| path.as_deref().is_some_and(is_stream)) {
            return Err("only one of --input and --output can be standard input".into());
        }
        // Everything is read first, so that a mistyped path leaves no orphan.
        let (input, output) =
            (read("--input", self.input.as_deref())?, read("--output", self.output.as_deref())?);
        let (chain, recorder) = (self.agent.chain()?, self.agent.recorder(Surface::Cli)?);
        let traceparent = std::env::var("TRACEPARENT").ok();
        let context = Context {
            run_id: self.run.as_deref(),
            traceparent: traceparent.as_deref(),
            delegation: chain.as_ref(),
            subjects: self.subject.clone(),
            ..Context::default()
        };

        let call = recorder.begin_making_room(&self.name, &input, &context)?;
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
    let read = if is_stream(path) {
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        std::fs::read(path)
    };
    read.map_err(|error| refusal(flag, path, error))
}
