//! `behalf import`.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use super::source::Output;
use crate::files::{is_stream, refusal};
use crate::{Failure, home};

/// Record OpenTelemetry's execute_tool spans, as imports that are at best asserted
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf import traces.jsonl")]
pub(crate) struct Import {
    /// OTLP JSON, as a collector's file exporter writes it; - for standard input
    file: PathBuf,

    /// Put them all in this run [default: $BEHALF_RUN_ID, else one run for each trace]
    #[arg(long)]
    run: Option<String>,

    #[command(flatten)]
    output: Output,
}

impl Import {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let file: Box<dyn Read> = match &self.file {
            path if is_stream(path) => Box::new(io::stdin()),
            path => Box::new(File::open(path).map_err(|error| refusal("the file", path, error))?),
        };
        let imports =
            behalf_query::import(&home::recorder(home::open()?)?, file, self.run.as_deref());
        let imports = imports.map_err(|error| match error {
            behalf_query::Error::Refused(reason) => {
                Failure::from(refusal("the file", &self.file, reason))
            }
            other => other.into(),
        })?;
        self.output.print(&imports, || {
            format!(
                "{} imported, {} already in the log, {} other spans passed over\n",
                imports.imported, imports.already_imported, imports.other_spans
            )
        })
    }
}
