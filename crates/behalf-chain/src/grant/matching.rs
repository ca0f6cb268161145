//! Bipartite matching by augmenting paths. Rows are bit sets, which keeps the worst case that the
//! comparison budget allows, a thousand clauses a side, to milliseconds.

/// Which columns each row may be matched to.
pub(super) struct Graph {
    columns: usize,
    rows: Vec<Vec<u64>>,
}

impl Graph {
    pub(super) fn new(columns: usize) -> Self {
        Self { columns, rows: Vec::new() }
    }

    pub(super) fn push_row(&mut self, edges: impl Iterator<Item = bool>) {
        let edges: Vec<_> = edges.collect();
        let word = |bits: &[bool]| bits.iter().rfold(0, |word, bit| word << 1 | u64::from(*bit));
        self.rows.push(edges.chunks(64).map(word).collect());
    }

    /// Whether every row can have a column to itself.
    pub(super) fn matches_every_row(&self) -> bool {
        let mut owners = vec![None; self.columns];
        let unvisited = || vec![u64::MAX; self.columns.div_ceil(64)];
        self.rows.iter().all(|row| augment(row, &mut owners, &mut unvisited()))
    }
}

/// Finds `row` a column, moving other rows aside where it must.
fn augment<'a>(row: &'a [u64], owners: &mut [Option<&'a [u64]>], unvisited: &mut [u64]) -> bool {
    while let Some(column) = visit_next(row, unvisited) {
        let owner = owners.get(column).copied().flatten();
        if owner.is_none_or(|owner| augment(owner, owners, unvisited))
            && let Some(place) = owners.get_mut(column)
        {
            *place = Some(row);
            return true;
        }
    }
    false
}

fn visit_next(row: &[u64], unvisited: &mut [u64]) -> Option<usize> {
    let mut words = row.iter().zip(unvisited).enumerate();
    let (word, (edges, unvisited)) =
        words.find(|(_, (edges, unvisited))| **edges & **unvisited != 0)?;
    let bit = (*edges & *unvisited).trailing_zeros();
    *unvisited &= !(1 << bit);
    Some(word * 64 + bit as usize)
}
