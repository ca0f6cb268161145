//! The draft's `subsumes` (§4.5): whether a child's constraint is at least as strict.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use behalf_json::Value;

use super::constraint::{Bound, Constraint, Truth};
use super::delta::{Budget, Exhausted};
use super::matching::Graph;

pub(super) fn subsumes(
    child: &Constraint,
    parent: &Constraint,
    budget: &mut Budget,
) -> Result<Truth, Exhausted> {
    use Constraint::*;
    budget.spend(1)?;
    Ok(match (child, parent) {
        (_, Wildcard) => Truth::Yes,
        (Extension(a), Extension(b)) if a == b => Truth::Yes,
        (Extension(_), _) | (_, Extension(_)) => Truth::Unknown,
        (Exact(value), Exact(_) | Range { .. } | OneOf(_)) => parent.check(value),
        (Range { min, max }, Range { min: outer_min, max: outer_max }) => {
            (within(min, outer_min, Ordering::Greater) && within(max, outer_max, Ordering::Less))
                .into()
        }
        (OneOf(own), OneOf(outer)) | (Subset(own), Subset(outer)) => is_subset(own, outer, budget)?,
        (NotOneOf(own), NotOneOf(outer)) | (Contains(own), Contains(outer)) => {
            is_subset(outer, own, budget)?
        }
        (All(own), All(outer)) => each_has_its_own(own, outer, budget)?,
        (Any(own), Any(outer)) if !own.is_empty() => each_is_within_one(own, outer, budget)?,
        _ => Truth::No,
    })
}

fn within(own: &Option<Bound>, outer: &Option<Bound>, inward: Ordering) -> bool {
    outer.as_ref().is_none_or(|outer| {
        own.as_ref().is_some_and(|own| outer.admits(&own.limit, inward) || own == outer)
    })
}

fn is_subset(
    part: &BTreeSet<Value>,
    whole: &BTreeSet<Value>,
    budget: &mut Budget,
) -> Result<Truth, Exhausted> {
    budget.spend(part.len().min(whole.len()).saturating_sub(1))?;
    Ok(part.is_subset(whole).into())
}

/// `all`: each of the parent's clauses has a stricter clause of the child to itself.
fn each_has_its_own(
    own: &[Constraint],
    outer: &[Constraint],
    budget: &mut Budget,
) -> Result<Truth, Exhausted> {
    if own.len() < outer.len() {
        return Ok(Truth::No);
    }
    let (mut certain, mut possible) = (Graph::new(own.len()), Graph::new(own.len()));
    for parent in outer {
        let row = own
            .iter()
            .map(|child| subsumes(child, parent, budget))
            .collect::<Result<Vec<_>, _>>()?;
        certain.push_row(row.iter().map(|truth| *truth == Truth::Yes));
        possible.push_row(row.iter().map(|truth| *truth != Truth::No));
    }
    Ok(if certain.matches_every_row() {
        Truth::Yes
    } else {
        Truth::from(possible.matches_every_row()).min(Truth::Unknown)
    })
}

/// `any`: each of the child's clauses is stricter than some clause of the parent.
fn each_is_within_one(
    own: &[Constraint],
    outer: &[Constraint],
    budget: &mut Budget,
) -> Result<Truth, Exhausted> {
    let mut all = Truth::Yes;
    for child in own {
        let (mut best, mut parents) = (Truth::No, outer.iter());
        while best != Truth::Yes
            && let Some(parent) = parents.next()
        {
            best = best.max(subsumes(child, parent, budget)?);
        }
        all = all.min(best);
        if all == Truth::No {
            break;
        }
    }
    Ok(all)
}
