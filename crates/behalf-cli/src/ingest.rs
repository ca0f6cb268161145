//! `behalf ingest`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use behalf_capture::Ingested;
use behalf_verifier::{BlobDir, Role};

use crate::files::{blobs_beside, is_stream, refusal};
use crate::{Failure, home, render, terminal};

/// Add receipts from trusted emitters to the home's log
#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 if every receipt is now in the log, 1 if one was refused or a file has a finding, \
                        2 if a file is unreadable.\n\nExample:\n  behalf trust add theirs.json\n  behalf ingest theirs.jsonl"
)]
pub(crate) struct Ingest {
    /// Exports or envelopes; - for standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,

    /// Also keep the payloads and ID tokens that they refer to in this folder [default: FILE.blobs, if there is one]
    #[arg(long, value_name = "DIR")]
    blobs: Option<PathBuf>,

    /// Print one JSON object for each file
    #[arg(long)]
    json: bool,
}

impl Ingest {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let (home, mut status) = (home::open()?, 0);
        let named = self
            .blobs
            .as_ref()
            .map(|path| BlobDir::open(path).map_err(|error| refusal("--blobs", path, error)))
            .transpose()?;
        for path in &self.files {
            let file = match open(path) {
                Ok(file) => file,
                Err(error) => {
                    terminal::warn(refusal("the file", path, error));
                    status = 2;
                    continue;
                }
            };
            let blobs = named.clone().or_else(|| BlobDir::open(blobs_beside(path)).ok());
            let ingested = home.ingest(file, blobs.as_ref())?;
            let faulty = ingested.refused > 0 || !ingested.report.findings.is_empty();
            status =
                status.max(if ingested.report.unreadable.is_some() { 2 } else { u8::from(faulty) });
            // A closed pipe must not keep the remaining files out of the log.
            let _ = terminal::print(&if self.json {
                terminal::json(&ingested)?
            } else {
                describe(path, &ingested)
            });
        }
        Ok(status.into())
    }
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if is_stream(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

fn describe(path: &Path, ingested: &Ingested) -> String {
    let Ingested { added, resent, refused, first_index, refusals, report, .. } = ingested;
    let place =
        first_index.map(|index| format!("; the first is at index {index}")).unwrap_or_default();
    let summary = format!(
        "{}: {added} added, {resent} already in the log, {refused} refused{place}",
        path.display()
    );
    let untrusted =
        report.signers.iter().filter(|it| it.role == Role::Emitter && !it.trust.is_trusted());
    let untrusted =
        untrusted.map(|it| format!("the emitter {} is not pinned: see `behalf trust add`", it.key));
    let refusals = refusals.iter().map(|(index, reason)| format!("refused at {index}: {reason}"));
    let details = report
        .unreadable
        .iter()
        .cloned()
        .chain(render::listing(&report.findings))
        .chain(untrusted.take(4))
        .chain(refusals.take(8));
    [summary]
        .into_iter()
        .chain(details.map(|line| format!("  {line}")))
        .map(|line| terminal::inert(&line) + "\n")
        .collect()
}
