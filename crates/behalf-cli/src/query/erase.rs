//! `behalf erase`.

use std::io::{self, BufRead, Read};
use std::process::ExitCode;

use behalf_query::{Erasure, Evidence, Scope};
use behalf_verifier::receipt::Digest;
use serde_json::json;

use super::source::{Output, warn_unless_intact};
use super::text::{count, listed};
use crate::terminal::inert;
use crate::{Failure, home, terminal};

/// Delete payloads from the home for good, with a receipt that says so
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("scope").required(true),
    after_help = "Exit status: 0 erased, 1 not confirmed or not all found, 2 any failure.\n\nExample:\n  behalf erase --subject customer-17"
)]
pub(crate) struct Erase {
    /// The blobs' digests, as `behalf show RUN:STEP` gives them
    #[arg(group = "scope", value_name = "DIGEST", value_parser = digest)]
    digests: Vec<Digest>,

    /// Every payload of this run
    #[arg(long, group = "scope")]
    run: Option<String>,

    /// Every payload about this subject; or the ID tokens of the person with this credential id
    #[arg(long, group = "scope")]
    subject: Option<String>,

    /// Why. It stays in the receipt for good
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,

    #[command(flatten)]
    output: Output,
}

fn digest(text: &str) -> Result<Digest, &'static str> {
    Digest::from_reference(text).or(text.parse().ok()).ok_or("write 64 hex digits in lower case")
}

impl Erase {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let scope = self.run.clone().map(Scope::Run).or(self.subject.clone().map(Scope::Subject));
        let (scope, recorder) = (
            scope.unwrap_or(Scope::Digests(self.digests.clone())),
            home::recorder(home::existing()?)?,
        );
        let evidence = Evidence::of_home(recorder.home())?;
        let plan = evidence.plan_erasure(recorder.home(), &scope);
        warn_unless_intact(&evidence.integrity());
        let plan = plan?;
        terminal::prompt(&describe(&plan));

        let confirmed = self.yes || (plan.blobs.is_empty() && plan.alias_of.is_none()) || ask()?;
        // Even with nothing to delete, this finishes an erasure that was cut short.
        let notices =
            if confirmed { plan.carry_out(&recorder, self.reason.as_deref())? } else { Vec::new() };
        self.output.print(
            &json!({"erased": confirmed, "notices": notices, "plan": plan}),
            || match confirmed {
                true => notices
                    .iter()
                    .map(|id| format!("erased, as the notice {id} records\n"))
                    .collect(),
                false => "nothing was erased: answer yes, or add --yes\n".into(),
            },
        )?;
        let unread = plan.evidence.left_out;
        if confirmed && unread > 0 {
            terminal::warn(format_args!(
                "{} could not be read, whose payloads may remain: mend the log, and erase again",
                count(unread, "receipt")
            ));
        }
        Ok(ExitCode::from(u8::from(!confirmed || unread > 0)))
    }
}

fn ask() -> io::Result<bool> {
    terminal::prompt("Erase them for good? [y/N] ");
    let answer = io::stdin().lock().take(64).lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}

fn describe(Erasure { blobs, shared_with, open_calls, alias_of, .. }: &Erasure) -> String {
    let mut text = format!("{} will go:\n", count(blobs.len(), "blob"));
    for blob in blobs {
        let [role, run] =
            [&blob.role, &blob.run].map(|text| inert(text.as_deref().unwrap_or_default()));
        text += &format!("  {}  {:>9} bytes  {role}  {run}\n", blob.digest, blob.size);
    }
    if shared_with.count > 0 {
        text += &format!(
            "They are also named by {}:\n{}",
            count(shared_with.count, "receipt"),
            listed("  ", shared_with)
        );
    }
    if alias_of.is_some() {
        text += "The subject's alias goes too.\n";
    }
    if *open_calls > 0 {
        text += &format!(
            "{} under way: erase again once their results are in.\n",
            count(*open_calls, "call")
        );
    }
    if blobs
        .iter()
        .any(|blob| blob.role.as_deref().is_none_or(|role| ["id-token", "token"].contains(&role)))
    {
        text += "Receipts that rest on an erased token or ID token are at best asserted from then on.\n";
    }
    text + "The receipts stay, with their targets, outcomes, subjects and argument names.\n"
}
