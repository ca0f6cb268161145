//! `behalf attest`.

use std::path::PathBuf;
use std::process::ExitCode;

use behalf_query::{Evidence, LateEvidence};
use serde_json::json;

use super::source::Output;
use super::text;
use crate::agent::read_chain;
use crate::files::{load, refusal};
use crate::{Failure, home};

/// Link late evidence to a receipt in the home's log
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("what").required(true).multiple(true),
    after_help = "Example:\n  behalf attest ticket-7:0 --evidence bank-statement.pdf"
)]
pub(crate) struct Attest {
    /// The step, counting from 0; or a receipt's id
    #[arg(value_name = "RUN:STEP")]
    address: String,

    /// The chain that the call was made under. If the home holds its key, that key vouches for the call
    #[arg(long, value_name = "FILE", group = "what")]
    chain: Option<PathBuf>,

    /// The ID token behind the chain's root
    #[arg(long, value_name = "FILE", group = "what")]
    id_token: Option<PathBuf>,

    /// Any other document; may be repeated
    #[arg(long, value_name = "FILE", group = "what")]
    evidence: Vec<PathBuf>,

    /// Why. It stays in the receipt for good
    #[arg(long, value_name = "TEXT", group = "what")]
    reason: Option<String>,

    #[command(flatten)]
    output: Output,
}

impl Attest {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let chain = self.chain.as_deref().map(read_chain).transpose()?;
        let as_text =
            |file: Vec<u8>| std::io::read_to_string(behalf_json::as_utf8(file.as_slice()));
        let id_token =
            self.id_token.as_ref().map(|path| load("--id-token", path, as_text)).transpose()?;
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| refusal("--evidence", path, error))
        };
        let documents = self.evidence.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let late = LateEvidence {
            chain: chain.as_ref(),
            id_token: id_token.as_deref().map(str::trim),
            documents: documents.iter().map(Vec::as_slice).collect(),
            reason: self.reason.as_deref(),
        };
        let recorder = home::recorder(home::existing()?)?;
        let id = Evidence::of_home(recorder.home())?.attest(&recorder, &self.address, &late)?;
        let step = Evidence::of_home(recorder.home())?.step(&self.address)?;
        self.output.print(&json!({"receipt_id": id, "step": step}), || {
            text::line(&step) + &text::remarks(&step)
        })
    }
}
