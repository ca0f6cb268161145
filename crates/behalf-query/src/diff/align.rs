//! Pairing the steps of two runs.

use std::hash::Hash;
use std::ops::Range;

use behalf_verifier::receipt::Digest;
use similar::{Algorithm, DiffOp, capture_diff_slices};

/// What alignment knows of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape<'a> {
    pub(super) step_key: Option<Digest>,
    pub(super) operation: &'a str,
    pub(super) input: Option<Digest>,
}

/// Positions in the two runs, ascending in both.
pub(super) type Pairs = Vec<(usize, usize)>;

/// A `step_key` holds its call's ordinal, so after one added or dropped step no later key matches,
/// and among calls of one tool the keys match by accident. Unless all of them match, the operations
/// are aligned as sequences instead.
pub(super) fn align(a: &[Shape<'_>], b: &[Shape<'_>]) -> Pairs {
    if a.len() == b.len()
        && a.iter().zip(b).all(|(a, b)| a.step_key.is_some() && a.step_key == b.step_key)
    {
        return (0..a.len()).zip(0..).collect();
    }
    let by_operation = |in_a, in_b| common(a, b, in_a, in_b, |step| step.operation);
    // Calls with equal input are the surest pairs, unless they pull the rest out of line.
    let (mut anchored, mut from) = (Vec::new(), (0, 0));
    for (in_a, in_b) in common(a, b, 0..a.len(), 0..b.len(), |step| (step.operation, step.input)) {
        anchored.extend(by_operation(from.0..in_a, from.1..in_b));
        anchored.push((in_a, in_b));
        from = (in_a + 1, in_b + 1);
    }
    anchored.extend(by_operation(from.0..a.len(), from.1..b.len()));
    let same_input = |(in_a, in_b): &&(usize, usize)| {
        a.get(*in_a).map(|it| it.input) == b.get(*in_b).map(|it| it.input)
    };
    let agreement = |pairs: &Pairs| 2 * pairs.len() + pairs.iter().filter(same_input).count();
    std::cmp::max_by_key(by_operation(0..a.len(), 0..b.len()), anchored, agreement)
}

/// A longest common subsequence of two ranges, or near it.
fn common<'s, K: Eq + Hash + Ord>(
    a: &[Shape<'s>],
    b: &[Shape<'s>],
    in_a: Range<usize>,
    in_b: Range<usize>,
    key: impl Fn(&Shape<'s>) -> K,
) -> Pairs {
    let (start_a, start_b) = (in_a.start, in_b.start);
    let [a, b] = [a.get(in_a), b.get(in_b)]
        .map(|steps| Vec::from_iter(steps.unwrap_or_default().iter().map(&key)));
    let equal = |op| match op {
        DiffOp::Equal { old_index, new_index, len } => {
            Some((start_a + old_index..).zip(start_b + new_index..).take(len))
        }
        _ => None,
    };
    capture_diff_slices(Algorithm::Myers, &a, &b).into_iter().filter_map(equal).flatten().collect()
}
