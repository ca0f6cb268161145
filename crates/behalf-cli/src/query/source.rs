//! Which evidence a command reads, and how its answer is printed.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use behalf_capture::Home;
use behalf_query::{Aliases, Evidence, Integrity};
use behalf_verifier::{BlobDir, Verdict};
use serde::Serialize;
use serde_json::json;

use crate::files::{blobs_beside, is_stream, refusal, write_to};
use crate::progress::Bar;
use crate::trust_flags::TrustFlags;
use crate::{Failure, home, is_closed_pipe, terminal};

#[derive(clap::Args)]
pub(crate) struct Source {
    #[command(flatten)]
    pub(crate) output: Output,

    /// Read this export or log, or - for standard input [default: the home's log]
    #[arg(long, value_name = "PATH")]
    pub(crate) from: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) trust: TrustFlags,
}

#[derive(clap::Args)]
pub(crate) struct Output {
    /// Print one JSON object
    #[arg(long)]
    pub(crate) json: bool,
}

/// How many to list, where 0 is all.
pub(super) fn at_most(limit: usize) -> Option<usize> {
    Some(limit).filter(|limit| *limit > 0)
}

impl Source {
    pub(crate) fn open(&self) -> Result<Evidence, Failure> {
        self.open_with(Evidence::of_home)
    }

    pub(super) fn open_rechecked(&self) -> Result<Evidence, Failure> {
        self.open_with(Evidence::of_home_rechecked)
    }

    fn open_with(
        &self,
        of_home: fn(&Home) -> Result<Evidence, behalf_query::Error>,
    ) -> Result<Evidence, Failure> {
        let Some(path) = &self.from else {
            let home = home::existing()?;
            if !self.trust.is_given() {
                return Ok(of_home(&home)?);
            }
            // The home's index holds only under the home's own trust and blobs.
            home.flush()?;
            return Ok(Evidence::of_log(
                &home.log_path(),
                self.trust.verifier(Some(home.blobs().clone()))?,
            )?);
        };
        let bar =
            Bar::new(path.metadata().ok().filter(|found| found.is_file()).map(|file| file.len()));
        let verifier = self
            .trust
            .verifier(BlobDir::open(blobs_beside(path)).ok())?
            .with_progress(bar.updater());
        let evidence = match path {
            _ if is_stream(path) => Evidence::of_export(io::stdin().lock(), verifier),
            _ if Home::exists(path) => {
                return Err(refusal(
                    "--from",
                    path,
                    "it is a home: set BEHALF_HOME to it, or give its log folder",
                )
                .into());
            }
            _ if path.is_dir() => Evidence::of_log(path, verifier),
            _ => File::open(path)
                .map_err(Into::into)
                .and_then(|file| Evidence::of_export(file, verifier)),
        };
        Ok(evidence.map_err(|error| refusal("--from", path, error))?)
    }

    /// They have no receipt yet, so no answer has them.
    pub(crate) fn warn_of_open_calls(&self) -> Result<(), Failure> {
        if self.from.is_none()
            && let open @ 1.. = home::existing()?.open_calls()?.len()
        {
            terminal::warn(format_args!(
                "{} still open, and not yet in the log",
                super::text::count(open, "call")
            ));
        }
        Ok(())
    }

    /// Prints an answer, and exits as `behalf verify` would for its evidence.
    pub(crate) fn answer<T: Serialize>(
        &self,
        evidence: &Evidence,
        answer: Result<T, impl Into<Failure>>,
        text: impl FnOnce(&T) -> String,
    ) -> Result<ExitCode, Failure> {
        #[derive(Serialize)]
        struct Answer<'a, T> {
            verdict: Verdict,
            evidence: &'a Integrity,
            #[serde(flatten)]
            answer: &'a T,
        }
        let integrity = evidence.integrity();
        let printed = answer.map_err(Into::into).and_then(|answer| {
            // The process is about to end, and freeing a large answer takes a tenth of its time.
            let answer = &*std::mem::ManuallyDrop::new(answer);
            self.output.print(
                &Answer { verdict: integrity.verdict(), evidence: &integrity, answer },
                || text(answer),
            )
        });
        // Last, so that it is what stays on the screen; and even after an error, which it may explain.
        warn_unless_intact(&integrity);
        printed.map(|_| terminal::exit_code(integrity.verdict()))
    }

    /// Writes a document to a file, and then `--json` says so; or else to standard output.
    pub(crate) fn write(
        &self,
        evidence: &Evidence,
        path: Option<&Path>,
        write: impl FnOnce(&mut dyn Write) -> Result<(), Failure>,
    ) -> Result<ExitCode, Failure> {
        if path.zip(self.from.as_ref()).is_some_and(|(out, from)| {
            out.canonicalize().is_ok_and(|out| from.canonicalize().ok() == Some(out))
        }) {
            return Err("--output names the evidence itself".into());
        }
        let written = write_to(path, write);
        if let Some(path) = path.filter(|path| !is_stream(path)) {
            return self.answer(
                evidence,
                written.map(|()| json!({"output": path.to_string_lossy()})),
                |_| String::new(),
            );
        }
        warn_unless_intact(&evidence.integrity());
        match written {
            Err(error) if !is_closed_pipe(&*error) => Err(error),
            _ => Ok(terminal::exit_code(evidence.integrity().verdict())),
        }
    }
}

pub(super) fn warn_unless_intact(integrity: &Integrity) {
    if integrity.verdict() != Verdict::Intact {
        let Integrity { receipts, left_out, problems, .. } = integrity;
        let verdict = integrity.verdict().as_str().to_uppercase();
        terminal::warn(format_args!(
            "the evidence is {verdict}, and {left_out} of its {receipts} receipts are left out"
        ));
        if *left_out > 0 {
            terminal::warn(
                "  a step that is left out has no number, so later ones shift, and a diff takes it for dropped",
            );
        }
        problems.iter().for_each(|problem| terminal::warn(format_args!("  {problem}")));
    }
}

impl Output {
    pub(crate) fn print(
        &self,
        answer: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<ExitCode, Failure> {
        match self.json {
            true => terminal::print(&terminal::json(answer)?)?,
            false => terminal::print_styled(&text())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The alias map of the home, if there is a home.
pub(super) fn aliases() -> Result<Aliases, Failure> {
    Ok(home::if_any()?.as_ref().map(Aliases::of).transpose()?.unwrap_or_default())
}
