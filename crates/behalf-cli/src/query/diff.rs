//! `behalf diff`.

use std::process::ExitCode;

use behalf_query::{Aligned, Difference};

use super::source::Source;
use super::text::{self, count, toned};
use crate::Failure;
use crate::render::BOLD;
use crate::terminal::inert;

/// Compare the calls of two runs, and show where they first diverge
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf diff ticket-7 ticket-8")]
pub(crate) struct Diff {
    /// The first run
    run_a: String,

    /// The second
    run_b: String,

    #[command(flatten)]
    source: Source,
}

impl Diff {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let evidence = self.source.open()?;
        self.source.answer(&evidence, evidence.diff(&self.run_a, &self.run_b), describe)
    }
}

pub(super) fn describe(diff: &behalf_query::Diff) -> String {
    let (a, b, calls) = (inert(&diff.a), inert(&diff.b), count(diff.steps.len(), "call"));
    let Some(same) = diff.first_divergence else {
        return format!(
            "{a} and {b} do not differ in the payloads and outcomes of their {calls}\n"
        );
    };
    let headline = format!(
        "{BOLD}{a} and {b} diverge after {}{BOLD:#}, and {} of {calls} differ\n",
        count(same, "equal call"),
        diff.differing().count()
    );
    [headline].into_iter().chain(diff.differing().map(pair)).collect()
}

fn pair(pair: &Aligned) -> String {
    let sides = [("-", &pair.a), ("+", &pair.b)]
        .into_iter()
        .filter_map(|(sign, step)| Some((sign, step.as_ref()?)));
    let sides: String = sides
        .map(|(sign, step)| {
            format!("  {sign} {}  {}\n", inert(&step.address()), text::summary(step))
        })
        .collect();
    format!(
        "\n{}\n{sides}{}",
        toned(pair.change()),
        pair.differences.iter().map(difference).collect::<String>()
    )
}

fn difference(difference: &Difference) -> String {
    match difference.values().map(|values| values.map(inert)) {
        Some([a, b]) => format!("    {}: {a} → {b}\n", inert(&difference.place())),
        None => format!("    {} differs, by its digest\n", inert(&difference.place())),
    }
}
