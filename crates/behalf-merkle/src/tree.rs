use behalf_digest::Digest;

use crate::hash::{join_peaks, node_hash};
use crate::{ProofError, Subtrees};

/// A whole tree in memory, collected from leaf hashes. Each proof costs a few look-ups.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// The roots of the perfect subtrees of each height, leaves first.
    levels: Vec<Vec<Digest>>,
}

impl Tree {
    /// The number of leaves.
    pub fn size(&self) -> u64 {
        self.levels.first().map_or(0, |leaves| leaves.len() as u64)
    }

    /// The root over all the leaves.
    pub fn root(&self) -> Digest {
        let unpaired = self.levels.iter().rev().filter(|level| level.len() % 2 == 1);
        join_peaks(unpaired.filter_map(|level| level.last().copied()).collect())
    }
}

impl FromIterator<Digest> for Tree {
    fn from_iter<I: IntoIterator<Item = Digest>>(leaves: I) -> Self {
        let above = |level: &Vec<Digest>| {
            let pairs = level.as_chunks().0.iter();
            (level.len() > 1).then(|| pairs.map(|[left, right]| node_hash(left, right)).collect())
        };
        Self { levels: std::iter::successors(Some(leaves.into_iter().collect()), above).collect() }
    }
}

impl Subtrees for Tree {
    type Error = ProofError;

    fn subtree(&self, height: u32, index: u64) -> Result<Digest, ProofError> {
        let level = self.levels.get(height as usize);
        level.and_then(|level| level.get(usize::try_from(index).ok()?).copied()).ok_or_else(|| {
            let position = index.saturating_mul(2u64.saturating_pow(height));
            ProofError::OutsideTree { position, size: self.size() }
        })
    }
}
