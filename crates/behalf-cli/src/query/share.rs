//! `behalf report` and `behalf disclose`, which write files for other people.

use std::path::PathBuf;
use std::process::ExitCode;

use behalf_query::{Field, Page};

use super::source::{Source, aliases};

use crate::{Failure, terminal};

/// Write a run, or two and their differences, as one HTML page
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf report ticket-7 ticket-8 -o report.html")]
pub(crate) struct Report {
    /// The run
    run: String,

    /// A second run, to compare with it
    run_b: Option<String>,

    /// Write to this file [default: standard output]
    #[arg(short, long = "output", value_name = "FILE")]
    out: Option<PathBuf>,

    /// Put in the payloads' content, which may name people
    #[arg(long)]
    with_payloads: bool,

    /// Put in names from ID tokens and the alias map
    #[arg(long)]
    with_identity: bool,

    #[command(flatten)]
    source: Source,
}

impl Report {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let (evidence, names) =
            (self.source.open_rechecked()?, self.with_identity.then(aliases).transpose()?);
        let page = Page {
            other_run: self.run_b.as_deref(),
            with_payloads: self.with_payloads,
            names: names.as_ref(),
        };
        self.source.write(&evidence, self.out.as_deref(), |out| {
            Ok(out.write_all(evidence.html_report(&self.run, page)?.as_bytes())?)
        })
    }
}

/// Write chosen values of a step's payloads, with proofs that `behalf verify` checks
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf disclose ticket-7:0 'input:$.order_id' -o order.json")]
pub(crate) struct Disclose {
    /// The step, counting from 0; or a receipt's id
    #[arg(value_name = "RUN:STEP")]
    address: String,

    /// The values, such as `$.order.id` or `$.items[0]`; after input: or output: where both have one
    #[arg(required = true, value_name = "PATH")]
    fields: Vec<Field>,

    /// Write to this file [default: standard output]
    #[arg(short, long = "output", value_name = "FILE")]
    out: Option<PathBuf>,

    #[command(flatten)]
    source: Source,
}

impl Disclose {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let evidence = self.source.open()?;
        let file = || {
            terminal::json(&evidence.disclose(&self.address, &self.fields)?).map_err(Failure::from)
        };
        self.source
            .write(&evidence, self.out.as_deref(), |out| Ok(out.write_all(file()?.as_bytes())?))
    }
}
