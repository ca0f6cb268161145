use behalf_digest::{Digest, Hasher};

/// The hash of one entry: `H(0x00 || entry)`.
pub fn leaf_hash(entry: impl AsRef<[u8]>) -> Digest {
    leaf_hash_of_parts(&[entry.as_ref()])
}

/// The [`leaf_hash`] of `parts` joined.
#[inline]
pub fn leaf_hash_of_parts(parts: &[&[u8]]) -> Digest {
    let mut hasher = Hasher::default();
    hasher.update([0]);
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finish()
}

/// The hash of an inner node: `H(0x01 || left || right)`.
pub fn node_hash(left: &Digest, right: &Digest) -> Digest {
    Digest::of_parts(&[&[1], left.as_bytes(), right.as_bytes()])
}

/// The root over these leaf hashes.
pub fn tree_hash(leaves: impl IntoIterator<Item = Digest>) -> Digest {
    let mut tree = TreeHasher::default();
    leaves.into_iter().for_each(|leaf| tree.push(leaf));
    tree.finish()
}

/// Computes a root from leaf hashes that arrive one by one, in memory logarithmic in their number.
#[derive(Clone, Debug, Default)]
pub struct TreeHasher {
    size: u64,
    /// The roots of the perfect subtrees so far, largest first.
    peaks: Vec<Digest>,
}

impl TreeHasher {
    /// Goes on from the first `size` leaves of `tree`. Check what it gives against a known root.
    pub fn resume<T: crate::Subtrees>(tree: &T, size: u64) -> Result<Self, T::Error> {
        let heights = (0..u64::BITS).rev().filter(|height| size >> height & 1 == 1);
        let peaks = heights.map(|height| tree.subtree(height, (size >> height) - 1));
        Ok(Self { size, peaks: peaks.collect::<Result<_, _>>()? })
    }

    /// Adds the next leaf hash.
    pub fn push(&mut self, leaf: Digest) {
        let merged = self.peaks.drain(self.peaks.len() - self.size.trailing_ones() as usize..);
        let peak = merged.rfold(leaf, |right, left| node_hash(&left, &right));
        self.peaks.push(peak);
        self.size += 1;
    }

    /// The root over every leaf added.
    pub fn finish(self) -> Digest {
        join_peaks(self.peaks)
    }
}

/// The root over perfect subtrees given largest first.
pub(crate) fn join_peaks(peaks: Vec<Digest>) -> Digest {
    let root = peaks.into_iter().rev().reduce(|right, left| node_hash(&left, &right));
    root.unwrap_or_else(|| Digest::of(""))
}
