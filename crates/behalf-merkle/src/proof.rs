use std::ops::Range;

use behalf_digest::Digest;

use crate::hash::{join_peaks, node_hash};

/// Why a proof cannot be made, or does not hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProofError {
    /// The leaf, or the older size, lies outside the tree.
    #[error("position {position} is outside a tree of {size} leaves")]
    OutsideTree {
        /// The position asked for.
        position: u64,
        /// The tree's size.
        size: u64,
    },
    /// The proof does not have the length that its position and size call for.
    #[error("the proof has {found} hashes where {expected} are needed")]
    WrongLength {
        /// How many it needs.
        expected: usize,
        /// How many it has.
        found: usize,
    },
    /// The proof leads to another root.
    #[error("the proof gives the root {found}, not {expected}")]
    WrongRoot {
        /// The root it should give.
        expected: Digest,
        /// The root it gives.
        found: Digest,
    },
}

/// A source of a tree's inner hashes, from which roots and proofs follow.
pub trait Subtrees {
    /// Why a hash could not be had.
    type Error: From<ProofError>;

    /// The root of the `index`-th perfect subtree of 2^`height` leaves.
    fn subtree(&self, height: u32, index: u64) -> Result<Digest, Self::Error>;

    /// The root of the first `size` leaves.
    fn root_at(&self, size: u64) -> Result<Digest, Self::Error> {
        range_hash(self, 0..size)
    }

    /// The audit path of leaf `index` in the tree of the first `size` leaves.
    fn prove_inclusion(&self, index: u64, size: u64) -> Result<Vec<Digest>, Self::Error> {
        let siblings = inclusion_path(index, size)?;
        siblings.into_iter().map(|sibling| range_hash(self, sibling)).collect()
    }

    /// The proof that the first `old` leaves are a prefix of the first `size`.
    fn prove_consistency(&self, old: u64, size: u64) -> Result<Vec<Digest>, Self::Error> {
        let ranges = consistency_path(old, size)?;
        ranges.into_iter().map(|range| range_hash(self, range)).collect()
    }
}

/// The root that an audit path gives. The proof holds if that is a root the caller trusts.
pub fn root_from_inclusion(
    leaf: Digest,
    index: u64,
    size: u64,
    proof: &[Digest],
) -> Result<Digest, ProofError> {
    let siblings = inclusion_path(index, size)?;
    same_length(&siblings, proof)?;
    Ok(siblings.iter().zip(proof).fold(leaf, |hash, (range, sibling)| {
        if range.start < index { node_hash(sibling, &hash) } else { node_hash(&hash, sibling) }
    }))
}

/// Checks that the tree `old` is a prefix of the tree `new`. Each is a size and a root.
pub fn verify_consistency(
    (old, old_root): (u64, Digest),
    (size, root): (u64, Digest),
    proof: &[Digest],
) -> Result<(), ProofError> {
    let ranges = consistency_path(old, size)?;
    same_length(&ranges, proof)?;
    if old == 0 {
        let empty = join_peaks(Vec::new());
        return same_root(old_root, empty).and(if size == 0 {
            same_root(root, empty)
        } else {
            Ok(())
        });
    }
    let mut steps = ranges.iter().zip(proof).peekable();
    let start = steps.next_if(|(range, _)| range.end == old).map_or(old_root, |(_, hash)| *hash);
    let (found_old, found) = steps.fold((start, start), |(older, newer), (range, hash)| {
        if range.start < old {
            (node_hash(hash, &older), node_hash(hash, &newer))
        } else {
            (older, node_hash(&newer, hash))
        }
    });
    same_root(old_root, found_old).and(same_root(root, found))
}

/// The leaves under each sibling on the way from leaf `index` up to the root.
fn inclusion_path(index: u64, size: u64) -> Result<Vec<Range<u64>>, ProofError> {
    if index >= size {
        return Err(ProofError::OutsideTree { position: index, size });
    }
    Ok(descend(index, size, |node| node.end - node.start == 1).1)
}

/// The leaves under each hash of a consistency proof: the largest node that ends where the old
/// tree does, unless it is the old tree, then that node's siblings.
fn consistency_path(old: u64, size: u64) -> Result<Vec<Range<u64>>, ProofError> {
    if old > size {
        return Err(ProofError::OutsideTree { position: old, size });
    }
    let Some(last) = old.checked_sub(1) else { return Ok(Vec::new()) };
    let (node, siblings) = descend(last, size, |node| node.end == old);
    Ok((node.start > 0).then_some(node).into_iter().chain(siblings).collect())
}

/// Walks from the root toward leaf `index` until `arrived`. Gives that node, and the siblings
/// passed, nearest first.
fn descend(
    index: u64,
    size: u64,
    arrived: impl Fn(&Range<u64>) -> bool,
) -> (Range<u64>, Vec<Range<u64>>) {
    let (mut node, mut siblings) = (0..size, Vec::new());
    while !arrived(&node) {
        let middle = node.start + (1 << (node.end - node.start - 1).ilog2());
        let (left, right) = (node.start..middle, middle..node.end);
        let (next, sibling) = if index < middle { (left, right) } else { (right, left) };
        siblings.push(sibling);
        node = next;
    }
    siblings.reverse();
    (node, siblings)
}

/// The hash of the tree node over `leaves`.
fn range_hash<T: Subtrees + ?Sized>(tree: &T, mut leaves: Range<u64>) -> Result<Digest, T::Error> {
    let mut peaks = Vec::new();
    while let Some(height) = (leaves.end - leaves.start).checked_ilog2() {
        peaks.push(tree.subtree(height, leaves.start >> height)?);
        leaves.start += 1 << height;
    }
    Ok(join_peaks(peaks))
}

fn same_length(needed: &[Range<u64>], proof: &[Digest]) -> Result<(), ProofError> {
    let (expected, found) = (needed.len(), proof.len());
    if expected == found { Ok(()) } else { Err(ProofError::WrongLength { expected, found }) }
}

fn same_root(expected: Digest, found: Digest) -> Result<(), ProofError> {
    if expected == found { Ok(()) } else { Err(ProofError::WrongRoot { expected, found }) }
}
