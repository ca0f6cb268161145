//! `behalf runs` and `behalf show`.

use std::process::ExitCode;

use behalf_query::{RunSummary, Shown};
use behalf_verifier::Standings;
use serde::Serialize;

use super::source::{Source, at_most};
use super::text::{self, FAINT, count, detail};
use crate::Failure;
use crate::render::BOLD;
use crate::terminal::inert;

/// List the latest runs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf runs --from ticket-7.jsonl --trust theirs.json")]
pub(crate) struct Runs {
    /// How many to list, or 0 for all
    #[arg(long, default_value_t = 50)]
    limit: usize,

    #[command(flatten)]
    source: Source,
}

impl Runs {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let evidence = self.source.open()?;
        self.source.warn_of_open_calls()?;
        self.source.answer(&evidence, evidence.runs(at_most(self.limit)), |found| {
            let width = found
                .runs
                .iter()
                .map(|it| inert(&it.run).chars().count().min(40))
                .max()
                .unwrap_or(0);
            let more = (found.total > found.runs.len() as u64)
                .then(|| format!("the latest {} of {} runs\n", found.runs.len(), found.total));
            let since = evidence.integrity().verified_at;
            let as_indexed = (self.source.from.is_none() && found.total > 0).then(|| {
                format!("{FAINT}as indexed; the whole log was last verified at {since}{FAINT:#}\n")
            });
            let none = (found.total == 0).then(|| "there are no runs\n".into());
            found
                .runs
                .iter()
                .map(|run| run_line(run, width))
                .chain(more)
                .chain(none)
                .chain(as_indexed)
                .collect()
        })
    }
}

fn run_line(run: &RunSummary, width: usize) -> String {
    let Standings { verified, asserted, broken } = run.standing;
    let counts = [
        (verified, "verified"),
        (asserted, "asserted"),
        (broken, "broken"),
        (run.receipts - run.imported - run.other_versions, "native"),
        (run.imported, "imported"),
        (run.other_versions, "of other versions"),
        (run.errors, "ended in error"),
        (run.out_of_grant, "out of grant"),
    ];
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    let last = run.last.as_ref().map(|time| time.as_str()).unwrap_or_default();
    format!(
        "{BOLD}{:<width$}{BOLD:#}  {FAINT}{last}{FAINT:#}  {}: {}\n",
        inert(if run.run.is_empty() { "(no run)" } else { &run.run }),
        count(run.receipts, "receipt"),
        counts.join(", ")
    )
}

/// Reconstruct a run in causal order, or show one step whole
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf show ticket-7:0")]
pub(crate) struct Show {
    /// A run; or a step, counting from 0; or a receipt's id
    #[arg(value_name = "RUN[:STEP]")]
    address: String,

    #[command(flatten)]
    source: Source,
}

#[derive(Serialize)]
struct Steps {
    steps: Vec<Shown>,
}

impl Show {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let evidence = self.source.open()?;
        self.source.answer(
            &evidence,
            evidence.show(&self.address).map(|steps| Steps { steps }),
            |Steps { steps }| {
                let is_run = steps.first().is_some_and(|first| first.step.run == self.address);
                let mixed = steps.iter().any(|it| it.step.receipt().is_none());
                steps.iter().map(|shown| describe(shown, is_run, mixed)).collect()
            },
        )
    }
}

fn describe(Shown { step, payloads, .. }: &Shown, in_run: bool, with_version: bool) -> String {
    let mut text = text::line(step);
    let mut details = vec![("outcome", step.outcome())];
    details.extend((with_version || !in_run).then(|| ("version", step.schema_version())));
    if let Some(receipt) = step.receipt().filter(|_| !in_run) {
        let labels = receipt
            .actor
            .iter()
            .flat_map(|actor| actor.labels.iter().flatten())
            .map(|(name, value)| format!("{name}={value:?}"));
        details.extend([
            ("receipt", format!("{}, at index {}", receipt.receipt_id, step.index)),
            ("risk", receipt.risk_class.clone()),
            (
                "actor",
                Vec::from_iter(
                    receipt.actor.iter().map(|actor| actor.jkt.to_string()).chain(labels),
                )
                .join(" "),
            ),
        ]);
    }
    text.extend(
        details
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(label, value)| detail(label, &inert(value))),
    );
    for payload in payloads {
        let content =
            behalf_json::inert(&payload.state.to_string(), if in_run { 200 } else { usize::MAX });
        text += &detail(payload.role.as_deref().unwrap_or("payload"), &content);
        if !in_run {
            text += &detail("", &format!("{FAINT}{}{FAINT:#}", payload.digest));
        }
    }
    text + &text::remarks(step)
}
