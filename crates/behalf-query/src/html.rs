//! One run, or two, as a page that needs no network and runs no script.

use std::collections::HashSet;

use askama::Template;
use behalf_verifier::chain::grant::COMPARATOR_VERSION;
use behalf_verifier::receipt::Timestamp;
use behalf_verifier::{Judged, Status};

use crate::error::{Result, refused};

use crate::{Aliases, Diff, Evidence, HopView, Integrity, Payload, Step};

/// The most of a payload that a page holds.
const MAX_PAYLOAD_BYTES: u64 = 64 << 10;
/// How many chains a tree is drawn from.
const MAX_CHAINS: usize = 50;

/// What goes in a page, which is made to be passed on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Page<'a> {
    /// A second run, to show too and to compare with the first.
    pub other_run: Option<&'a str>,
    /// Whether the payloads' content goes in, and their differing values.
    pub with_payloads: bool,
    /// If given, people and agents are named from it and from ID tokens.
    pub names: Option<&'a Aliases>,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    page: Page<'a>,
    runs: Vec<Run>,
    diff: Option<Diff>,
    integrity: Integrity,
    origin: &'a str,
    not_checked: Vec<&'static str>,
}

struct Run {
    name: String,
    rows: Vec<Row>,
    tree: Vec<Branch>,
    chains_left_out: usize,
}

struct Row {
    step: Step,
    payloads: Vec<Payload>,
}

/// A hop of the delegation tree, which is listed depth first.
struct Branch {
    /// The hops above it, and itself.
    path: Vec<HopView>,
    /// How many steps have it as their last hop.
    steps: usize,
}

impl Evidence {
    /// The page for `run`. For a verdict on all of a home's log as it is now, open it with
    /// [`of_home_rechecked`](Self::of_home_rechecked).
    pub fn html_report(&self, run: &str, page: Page<'_>) -> Result<String> {
        let runs = [run]
            .into_iter()
            .chain(page.other_run)
            .map(|run| self.run_view(run, page))
            .collect::<Result<_>>()?;
        let diff =
            page.other_run.map(|other| self.compare(run, other, page.with_payloads)).transpose()?;
        let not_checked = self
            .report
            .iter()
            .flat_map(|report| report.not_checked.keys())
            .map(|what| what.explanation().0)
            .collect();
        let origin = self.carried.origin.as_deref().unwrap_or("this home");
        Report { page, runs, diff, integrity: self.integrity(), origin, not_checked }
            .render()
            .map_err(refused)
    }

    fn run_view(&self, run: &str, page: Page<'_>) -> Result<Run> {
        let (steps, mut tree, mut chains) =
            (self.run(run)?, Vec::new(), Vec::<(_, Vec<HopView>, usize)>::new());
        // One chain can stand differently at two times, as when it expires.
        let likeness = |judged: &Judged| {
            (
                judged.chain_digest(),
                Vec::from_iter(judged.verdicts().iter().map(|it| it.reason().to_owned())),
            )
        };
        let mut left_out = HashSet::new();
        for judged in steps
            .iter()
            .filter_map(|step| step.inspected.judged())
            .filter(|it| it.chain_digest().is_some())
        {
            let (own, room) = (likeness(judged), chains.len() < MAX_CHAINS);
            match chains.iter_mut().find(|(known, ..)| *known == own) {
                Some((.., count)) => *count += 1,
                None if room => chains.push((own, self.hops(judged, page.names)?, 1)),
                None => drop(left_out.insert(own)),
            }
        }
        chains.into_iter().for_each(|(_, hops, count)| graft(&mut tree, &hops, count));
        let keep = page.with_payloads.then_some(MAX_PAYLOAD_BYTES);
        let rows = steps
            .into_iter()
            .map(|step| Ok(Row { payloads: self.payloads(&step, keep)?, step }))
            .collect::<Result<_>>()?;
        Ok(Run { name: run.into(), rows, tree, chains_left_out: left_out.len() })
    }
}

/// Adds a chain to the tree, sharing the hops that it has in common with others.
fn graft(tree: &mut Vec<Branch>, hops: &[HopView], steps: usize) {
    for path in (1..=hops.len()).filter_map(|length| hops.get(..length)) {
        let steps = if path.len() == hops.len() { steps } else { 0 };
        let parent = path.split_last().map_or(path, |(_, above)| above);
        match tree.iter_mut().find(|branch| branch.path == path) {
            Some(branch) => branch.steps += steps,
            None => {
                let after_siblings = tree
                    .iter()
                    .rposition(|branch| branch.path.starts_with(parent))
                    .map_or(0, |last| last + 1);
                tree.insert(after_siblings, Branch { path: path.into(), steps });
            }
        }
    }
}

impl Run {
    fn count(&self, standing: Status) -> usize {
        self.rows.iter().filter(|row| row.standing() == Some(standing)).count()
    }

    fn remarkable(&self) -> Vec<&Row> {
        self.rows.iter().filter(|row| row.is_remarkable()).collect()
    }

    /// How many lists end after the branch at `position`, before the next one starts.
    fn closes(&self, position: usize) -> usize {
        let depth = |position| self.tree.get(position).map(|branch: &Branch| branch.path.len());
        depth(position).unwrap_or(0) + 1 - depth(position + 1).unwrap_or(1)
    }
}

impl Row {
    fn standing(&self) -> Option<Status> {
        self.step.inspected.judged().map(Judged::standing)
    }

    fn is_remarkable(&self) -> bool {
        self.step.status() == "unknown" || !self.step.remarks().is_empty()
    }

    fn time(&self) -> &str {
        self.step.receipt().map_or("", |receipt| receipt.captured_at.as_str())
    }
}

/// Evidence's text for the template, which then escapes it as HTML.
fn text(text: impl std::fmt::Display) -> String {
    behalf_json::inert(&text.to_string(), MAX_PAYLOAD_BYTES as usize)
}

fn expiry(hop: &HopView) -> String {
    let time = hop.exp.to_i64().and_then(|seconds| Timestamp::from_unix(seconds).ok());
    time.map_or_else(|| hop.exp.to_string(), |time| time.to_string())
}
