//! `behalf verify`.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use behalf_verifier::{BlobDir, NoteClass, Policy, Report, Status, Verifier};

use crate::files::{blobs_beside, is_stream, load, refusal};
use crate::progress::Bar;
use crate::trust_flags::TrustFlags;
use crate::values::one_of;
use crate::{Failure, render, terminal};

/// Check an export, an envelope, a log directory, a proof or a disclosure, offline
#[derive(clap::Args)]
#[command(
    override_usage = "behalf verify [OPTIONS] [PATH]\n       behalf verify [OPTIONS] log <DIR>",
    after_help = "Exit status: 0 intact, 1 failed, 2 unverifiable.\n\n\
                  Example:\n  behalf verify export.jsonl --trust trust.json --blobs blobs --require verified"
)]
pub(crate) struct Verify {
    /// The evidence: a file, a log's folder, or - for standard input [default: the home's log]
    path: Option<PathBuf>,

    #[arg(hide = true)]
    dir: Option<PathBuf>,

    /// Fail each receipt that stands lower than this, or is of an unknown version
    #[arg(long, value_name = "STANDING", value_parser = one_of(&[Status::Asserted, Status::Verified], |it| it.as_str()))]
    require: Option<Status>,

    /// Fail each receipt with one of these notes
    #[arg(long, value_name = "NOTE", value_delimiter = ',', value_parser = one_of(NoteClass::ALL, |it| it.as_str()))]
    deny: Vec<NoteClass>,

    /// Check that the log has only grown since this checkpoint of it
    #[arg(long, value_name = "FILE")]
    latest_known: Option<PathBuf>,

    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    trust: TrustFlags,
}

impl Verify {
    pub(crate) fn run(&self) -> ExitCode {
        let report = self.check().unwrap_or_else(Report::unreadable);
        match self.print(&report) {
            Err(error) => {
                terminal::warn(format_args!("cannot write the report: {error}"));
                ExitCode::from(2)
            }
            Ok(()) => terminal::exit_code(report.verdict()),
        }
    }

    fn check(&self) -> Result<Report, String> {
        let path = match (&self.path, &self.dir) {
            (None, _) => return self.check_home().map_err(|error| error.to_string()),
            (Some(word), Some(dir)) if word == Path::new("log") => dir,
            (Some(_), Some(_)) => return Err("give one path, or the word log and a folder".into()),
            (Some(path), None) => path,
        };
        let verifier = self.verifier(BlobDir::open(blobs_beside(path)).ok())?;
        let cannot_open = |error| refusal("the evidence", path, error);
        let found = (!is_stream(path)).then(|| path.metadata()).transpose().map_err(cannot_open)?;
        let bar = Bar::new(found.as_ref().filter(|found| found.is_file()).map(|file| file.len()));
        let verifier = verifier.with_progress(bar.updater());

        if found.as_ref().is_some_and(|found| found.is_dir()) {
            return Ok(verifier.verify_log(path, self.latest_known()?.as_deref()));
        }
        match found {
            _ if self.dir.is_some() => Err(refusal("the log", path, "it is not a folder")),
            _ if self.latest_known.is_some() => {
                Err("--latest-known applies only to a log's folder".into())
            }
            Some(_) => Ok(verifier.verify(File::open(path).map_err(cannot_open)?)),
            None => Ok(verifier.verify(io::stdin().lock())),
        }
    }

    fn verifier(&self, default_blobs: Option<BlobDir>) -> Result<Verifier, String> {
        let policy = self.require.into_iter().fold(Policy::default(), Policy::require);
        Ok(self.trust.verifier(default_blobs)?.with_policy(policy.deny(self.deny.clone())))
    }

    fn check_home(&self) -> Result<Report, Failure> {
        let (home, bar) = (crate::home::existing()?, Bar::new(None));
        // A log that cannot be added to is verified all the same: the report says what is wrong.
        if let Err(error) = home.flush() {
            terminal::warn(format_args!("receipts may be waiting in the spool: {error}"));
        }
        let verifier = self.verifier(Some(home.blobs().clone()))?;
        Ok(home.verify(&verifier.with_progress(bar.updater()), self.latest_known()?.as_deref())?)
    }

    fn latest_known(&self) -> Result<Option<Vec<u8>>, String> {
        self.latest_known
            .as_ref()
            .map(|file| load("--latest-known", file, Ok::<_, Infallible>))
            .transpose()
    }

    fn print(&self, report: &Report) -> io::Result<()> {
        let findings = report.findings.iter().map(|it| (it.class.as_str(), it.signed_index()));
        let duplicates = report.notes.iter().filter(|note| note.class == NoteClass::Duplicate);
        let classes = findings.chain(duplicates.map(|it| (it.class.as_str(), it.signed_index())));
        let lines: String =
            classes.map(|(class, index)| format!("class={class} index={index}\n")).collect();
        // These come first, so that on a terminal the report is what stays on the screen.
        let _ = io::stderr().write_all(lines.as_bytes());
        let text = if self.json {
            terminal::json(report)?
        } else {
            render::report(report, self.trust.home_trust().as_deref())
        };
        terminal::print_styled(&text)
    }
}
