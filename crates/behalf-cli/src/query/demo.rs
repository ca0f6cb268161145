//! `behalf demo`.

use std::path::PathBuf;
use std::process::ExitCode;

use behalf_capture::{Home, Selection};
use behalf_query::demo::{self, RUNS};
use behalf_query::{Aliases, Evidence};
use behalf_verifier::Verifier;
use serde_json::json;

use super::source::Output;
use super::{diff, why};
use crate::render::BOLD;
use crate::terminal::inert;
use crate::{Failure, render};

/// Record two runs of a support agent in a scratch home, and look into them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf demo")]
pub(crate) struct Demo {
    /// Make the scratch home in this new folder [default: one in the temporary folder]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,

    #[command(flatten)]
    output: Output,
}

impl Demo {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let folder = match &self.dir {
            // The demo pins a provider of its own, which no real home should believe.
            Some(dir) if dir.read_dir().is_ok_and(|mut files| files.next().is_some()) => {
                return Err(
                    format!("{} is not empty: the demo needs a new folder", dir.display()).into()
                );
            }
            Some(dir) => dir.clone(),
            None => tempfile::Builder::new().prefix("behalf-demo-").tempdir()?.keep(),
        };
        let (recorder, [first, second]) = (demo::record(Home::open(folder)?)?, RUNS);
        let home = recorder.home();
        let verifier = Verifier::new(home.trust()?).with_blobs(home.blobs().clone());
        let (intact, evidence) = (home.verify(&verifier, None)?, Evidence::of_home(home)?);
        let culprit = evidence.run(second)?.into_iter().find(|step| step.is_out_of_grant());
        let culprit = culprit.ok_or("no call was over its ceiling")?.address();
        let (diff, why) =
            (evidence.diff(first, second)?, evidence.why(&culprit, &Aliases::of(home)?)?);

        let mut export = Vec::new();
        home.export(&Selection { runs: [second.into()].into(), since: None }, &mut export)?;
        let edited =
            String::from_utf8(export)?.replacen(r#""amount":"1200.00""#, r#""amount":"12.00""#, 1);
        std::fs::write(home.path().join("edited.jsonl"), &edited)?;
        let caught = verifier.verify_export(edited.as_bytes());

        let path = home.path().to_string_lossy();
        self.output.print(&json!({"home": path, "verify": intact, "diff": diff, "why": why, "edited": caught}), || {
            let part = |story: &str, command: &str, output: String| format!("{BOLD}{story}{BOLD:#}\n\n$ behalf {command}\n{output}\n");
            let next = ["runs".into(), format!("show {second}"), "audit".into(), format!("report {first} {second} -o report.html"), "erase --subject customer-17".into()];
            [
                part("1. A person logged in, and an agent handled the same ticket twice on their behalf.", "verify", render::report(&intact, None)),
                part("2. The second run went wrong. Where?", &format!("diff {first} {second}"), diff::describe(&diff)),
                part("3. On whose behalf was that refund, and was it allowed?", &format!("why {culprit}"), why::describe(&why)),
                part("4. Someone edits 1200.00 to 12.00 in an export.", "verify $BEHALF_HOME/edited.jsonl", render::report(&caught, None)),
                format!("{BOLD}Try next{BOLD:#}\n\n  export BEHALF_HOME={}\n", inert(&shlex::try_quote(&path).unwrap_or_default())),
                next.map(|command| format!("  behalf {command}\n")).concat(),
                "\nFor your own agents, unset BEHALF_HOME, and see `behalf proxy --help` and `behalf hook --help`.\n".into(),
            ]
            .concat()
        })
    }
}
