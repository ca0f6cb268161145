//! How two runs differ.

mod align;
mod values;

use align::{Pairs, Shape, align};
use behalf_verifier::receipt::Kind;
use rayon::prelude::*;
use serde::Serialize;
pub use values::Difference;
use values::differences;

use crate::error::Result;
use crate::{Evidence, Step};

/// The calls of two runs, side by side. Approvals, delegations and the like take no part.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The first run.
    pub a: String,
    /// The second.
    pub b: String,
    /// The position in `steps` of the first that differs.
    pub first_divergence: Option<usize>,
    /// Every call of either run, in order.
    pub steps: Vec<Aligned>,
}

/// A call of one run, and its counterpart in the other if it has one.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Aligned {
    /// The first run's; `None` for a call that the second added.
    pub a: Option<Step>,
    /// The second's; `None` for a call that it dropped.
    pub b: Option<Step>,
    /// What paired them.
    pub aligned_by: Option<AlignedBy>,
    /// How they differ.
    pub differences: Vec<Difference>,
}

/// What paired two steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AlignedBy {
    /// They have the same `step_key`.
    StepKey,
    /// Their place in the sequence of operations.
    Sequence,
}

impl Diff {
    /// The calls that were added, dropped or changed, from the first divergence on.
    pub fn differing(&self) -> impl Iterator<Item = &Aligned> {
        self.steps.iter().filter(|pair| pair.differs())
    }
}

impl Aligned {
    /// Whether the call was added, dropped or changed.
    pub fn differs(&self) -> bool {
        self.aligned_by.is_none() || !self.differences.is_empty()
    }

    /// `same`, `changed`, `added` or `dropped`.
    pub fn change(&self) -> &'static str {
        match (&self.a, &self.b) {
            (None, _) => "added",
            (_, None) => "dropped",
            _ if self.differs() => "changed",
            _ => "same",
        }
    }
}

impl Evidence {
    /// Compares two runs. Where a payload is not at hand, its digest still shows that it differs.
    pub fn diff(&self, a: &str, b: &str) -> Result<Diff> {
        self.compare(a, b, true)
    }

    pub(crate) fn compare(&self, a: &str, b: &str, with_payloads: bool) -> Result<Diff> {
        let (in_a, in_b) = (self.calls(a)?, self.calls(b)?);
        let pairs = align(&shapes(&in_a), &shapes(&in_b));
        let mut steps = interleave(in_a, in_b, pairs);
        let blobs = with_payloads.then_some(&self.verifier);
        steps.par_iter_mut().with_min_len(64).for_each(|pair| {
            if let [Some(a), Some(b)] = [&pair.a, &pair.b].map(|step| step.as_ref()?.receipt()) {
                let same_key = a.step_key.is_some() && a.step_key == b.step_key;
                pair.aligned_by =
                    Some(if same_key { AlignedBy::StepKey } else { AlignedBy::Sequence });
                pair.differences = differences(a, b, blobs);
            }
        });
        Ok(Diff {
            a: a.into(),
            b: b.into(),
            first_divergence: steps.iter().position(Aligned::differs),
            steps,
        })
    }

    /// A receipt of an unknown version may be a call, so it stays, and always differs.
    fn calls(&self, run: &str) -> Result<Vec<Step>> {
        let mut steps = self.run(run)?;
        steps.retain(|step| {
            step.receipt().is_none_or(|it| {
                it.step_key.is_some() || it.kind.is_action() || it.kind == Kind::Import
            })
        });
        Ok(steps)
    }
}

fn shapes(steps: &[Step]) -> Vec<Shape<'_>> {
    let shapes = steps.iter().map(|step| Shape {
        step_key: step.receipt().and_then(|receipt| receipt.step_key),
        operation: step.receipt().map_or("", |receipt| &receipt.operation.name),
        input: step.receipt().and_then(|receipt| Some(receipt.slot("input")?.digest)),
    });
    shapes.collect()
}

/// Each step once: the pairs together, and between them first the dropped and then the added.
fn interleave(a: Vec<Step>, b: Vec<Step>, pairs: Pairs) -> Vec<Aligned> {
    let (mut a, mut b, mut next) = (a.into_iter(), b.into_iter(), (0, 0));
    let mut sides = Vec::new();
    for (in_a, in_b) in pairs {
        sides.extend(a.by_ref().take(in_a - next.0).map(|dropped| (Some(dropped), None)));
        sides.extend(b.by_ref().take(in_b - next.1).map(|added| (None, Some(added))));
        sides.push((a.next(), b.next()));
        next = (in_a + 1, in_b + 1);
    }
    sides.extend(a.map(|dropped| (Some(dropped), None)).chain(b.map(|added| (None, Some(added)))));
    sides
        .into_iter()
        .map(|(a, b)| Aligned { a, b, aligned_by: None, differences: Vec::new() })
        .collect()
}
