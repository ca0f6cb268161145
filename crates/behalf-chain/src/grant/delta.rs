use std::collections::BTreeSet;
use std::fmt;

use super::COMPARATOR_VERSION;

/// How a child's grant stands to its parent's, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// It allows the same.
    Unchanged,
    /// It allows less.
    Attenuated,
    /// The rules cannot tell.
    Unknown,
    /// It allows something that its parent does not.
    Broadened,
}

/// One difference between two grants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    /// Which way it goes.
    pub relation: Relation,
    /// What it is, with any text from the grants quoted and escaped.
    pub description: String,
}

/// Every difference between two grants. It prints as the first few of the worst.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delta {
    changes: Vec<Change>,
}

impl Delta {
    /// The worst of the changes.
    pub fn relation(&self) -> Relation {
        self.changes.first().map_or(Relation::Unchanged, |change| change.relation)
    }

    /// The changes, worst first.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The version of the rules that found them.
    pub fn comparator(&self) -> &'static str {
        COMPARATOR_VERSION
    }
}

impl fmt::Display for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut worst = self.changes.iter().take_while(|change| change.relation == self.relation());
        let shown: Vec<_> = worst.by_ref().take(3).map(|change| &*change.description).collect();
        match (shown.join("; "), worst.count()) {
            (text, _) if text.is_empty() => f.write_str("nothing changes"),
            (text, 0) => f.write_str(&text),
            (text, more) => write!(f, "{text}; and {more} more"),
        }
    }
}

/// Collects changes; or only their worst, to try a pairing without paying for its words.
pub(super) struct Changes {
    worst: Relation,
    cap: Relation,
    recorded: Option<BTreeSet<Change>>,
}

impl Changes {
    pub(super) fn recording() -> Self {
        Self {
            worst: Relation::Unchanged,
            cap: Relation::Broadened,
            recorded: Some(BTreeSet::new()),
        }
    }

    /// The worst change that `compare` adds, and what it returns.
    pub(super) fn worst_of<T>(compare: impl FnOnce(&mut Self) -> T) -> (Relation, T) {
        let mut changes = Self { recorded: None, ..Self::recording() };
        let result = compare(&mut changes);
        (changes.worst, result)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.worst == Relation::Unchanged
    }

    pub(super) fn cap_later_changes(&mut self, cap: Relation) {
        self.cap = cap;
    }

    pub(super) fn add(&mut self, relation: Relation, describe: impl FnOnce() -> String) {
        let relation = relation.min(self.cap);
        self.worst = self.worst.max(relation);
        if let Some(recorded) = &mut self.recorded {
            recorded.insert(Change { relation, description: describe() });
        }
    }
}

impl From<Changes> for Delta {
    fn from(changes: Changes) -> Self {
        let mut changes = Vec::from_iter(changes.recorded.unwrap_or_default());
        changes.sort_by_key(|change| std::cmp::Reverse(change.relation));
        Self { changes }
    }
}

/// The comparisons left to one hop. Entries and clauses are compared pairwise, so a small grant
/// could otherwise cost a verifier a great deal.
pub(super) struct Budget(usize);

pub(super) struct Exhausted;

impl Budget {
    pub(super) fn new() -> Self {
        Self(1_000_000)
    }

    pub(super) fn spend(&mut self, comparisons: usize) -> Result<(), Exhausted> {
        self.0 = self.0.checked_sub(comparisons).ok_or(Exhausted)?;
        Ok(())
    }
}
