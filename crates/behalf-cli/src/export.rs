//! `behalf export` and `behalf prove`.

use std::path::PathBuf;
use std::process::ExitCode;

use behalf_capture::Selection;
use behalf_query::{Evidence, Format};
use behalf_verifier::receipt::Timestamp;

use crate::files::{blobs_beside, is_stream, write_to};
use crate::query::source::Source;
use crate::values::{one_of, time};
use crate::{Failure, home, terminal};

/// Write the home's receipts and their hop tokens as an export
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf export --run ticket-7 -o ticket-7.jsonl")]
pub(crate) struct Export {
    /// Only this run; may be repeated
    #[arg(long)]
    run: Vec<String>,

    /// Only receipts captured at or after this RFC 3339 time, or this date in UTC
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,

    /// Write to this file [default: standard output]
    #[arg(short, long = "output", value_name = "FILE")]
    out: Option<PathBuf>,

    /// Also write the ID tokens, which name people, to the folder FILE.blobs
    #[arg(long, requires = "out")]
    with_identity: bool,

    /// Also write the payloads, which may name people, to the folder FILE.blobs
    #[arg(long, requires = "out")]
    with_payloads: bool,

    /// Write one standard DSSE envelope, or one OCSF event, a line [default: a behalf export]
    #[arg(long, conflicts_with_all = ["with_identity", "with_payloads"], value_parser = one_of(&[Format::Dsse, Format::Ocsf], Format::as_str))]
    format: Option<Format>,

    #[command(flatten)]
    source: Source,
}

impl Export {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let selection =
            Selection { runs: self.run.iter().cloned().collect(), since: self.since.clone() };
        let Some(format) = self.format else { return self.sign(&selection) };
        let evidence = self.source.open()?;
        self.source.write(&evidence, self.out.as_deref(), |out| {
            if evidence.convert(&selection, format, out)? == 0 {
                terminal::warn("the export has no receipts");
            }
            Ok(())
        })
    }

    fn sign(&self, selection: &Selection) -> Result<ExitCode, Failure> {
        if self.source.from.is_some() || self.source.trust.is_given() {
            return Err("a behalf export is signed by the home's log: --from and the trust flags need --format".into());
        }
        let home = home::existing()?;
        let folder = &self.out.as_deref().filter(|path| !is_stream(path)).map(blobs_beside);
        if folder.is_none() && (self.with_identity || self.with_payloads) {
            return Err(
                "blobs go in a folder beside the export, so --output must name a file".into()
            );
        }
        // Blobs from an earlier export would travel with this one, unasked.
        if let Some(folder) = folder.as_ref().filter(|folder| folder.exists()) {
            return Err(format!(
                "{} is left from another export: remove it, or choose another name",
                folder.display()
            )
            .into());
        }
        let exported = write_to(self.out.as_deref(), |out| Ok(home.export(selection, out)?))?;
        self.source.warn_of_open_calls()?;
        if exported.receipts == 0 {
            terminal::warn("the export has no receipts");
        }
        let asked =
            [(self.with_identity, &exported.identity), (self.with_payloads, &exported.payloads)];
        if let Some(folder) = folder.as_ref().filter(|_| self.with_identity || self.with_payloads) {
            let count = home.copy_blobs_to(
                folder,
                asked.iter().filter(|(asked, _)| *asked).flat_map(|(_, digests)| *digests),
            )?;
            terminal::warn(format_args!(
                "{} has {count} blobs, and names people: share it with care",
                folder.display()
            ));
        }
        match folder {
            Some(_) => self
                .source
                .output
                .print(&serde_json::json!({"receipts": exported.receipts}), String::new),
            None => Ok(ExitCode::SUCCESS),
        }
    }
}

/// Write one receipt with its hop tokens and the proof that it is in the log
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf prove 01K5Q8Z3V7W2X9Y4B6C0D1E2F3 -o proof.json")]
pub(crate) struct Prove {
    /// The receipt's id, its index in the log, or RUN:STEP
    receipt: String,

    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Prove {
    pub(crate) fn run(&self) -> Result<(), Failure> {
        let home = home::existing()?;
        let proof = home.prove(match self.receipt.parse() {
            Ok(index) => index,
            Err(_) if self.receipt.contains(':') => {
                Evidence::of_home(&home)?.step(&self.receipt)?.index
            }
            Err(_) => home.find(&self.receipt)?,
        })?;
        write_to(self.output.as_deref(), |out| {
            Ok(out.write_all(terminal::json(&proof)?.as_bytes())?)
        })
    }
}
