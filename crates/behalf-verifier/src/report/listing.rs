use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::{FindingClass, NoteClass};

/// How many items of one class are listed. The rest are counted.
pub(crate) const MAX_LISTED: usize = 1000;

/// One finding or note.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Item<Class> {
    /// What it is about.
    pub class: Class,
    /// The receipt's index; `None`, written -1, for the container as a whole.
    #[serde(serialize_with = "index_or_minus_one")]
    pub index: Option<u64>,
    /// What happened, with any text from the evidence quoted and escaped.
    pub message: String,
}

/// A fault, which fails the evidence.
pub type Finding = Item<FindingClass>;
/// Something that stood out.
pub type Note = Item<NoteClass>;

impl<Class> Item<Class> {
    /// The index as reports write it.
    pub fn signed_index(&self) -> i128 {
        signed(self.index)
    }
}

fn signed(index: Option<u64>) -> i128 {
    index.map_or(-1, i128::from)
}

fn index_or_minus_one<S: Serializer>(
    index: &Option<u64>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    signed(*index).serialize(serializer)
}

/// Findings or notes, by class and then by index. It lists the first 1,000 of each class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing<Class>(BTreeMap<Class, Group<Class>>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Group<Class> {
    count: u64,
    first: Vec<Item<Class>>,
}

impl<Class: Copy + Ord> Listing<Class> {
    /// The listed items.
    pub fn iter(&self) -> impl Iterator<Item = &Item<Class>> {
        self.0.values().flat_map(|group| &group.first)
    }

    /// How many there are of each class that occurs, listed or not.
    pub fn counts(&self) -> impl Iterator<Item = (Class, u64)> {
        self.0.iter().map(|(class, group)| (*class, group.count))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has(&self, class: Class) -> bool {
        self.0.contains_key(&class)
    }

    pub(crate) fn add(&mut self, class: Class, index: Option<u64>, message: impl Into<String>) {
        let group = self.0.entry(class).or_insert(Group { count: 0, first: Vec::new() });
        group.count += 1;
        let position = group.first.partition_point(|item| item.index <= index);
        if position < MAX_LISTED {
            group.first.truncate(MAX_LISTED - 1);
            group.first.insert(position, Item { class, index, message: message.into() });
        }
    }

    pub(crate) fn withdraw(&mut self, class: Class) {
        self.0.remove(&class);
    }
}

impl<Class> Default for Listing<Class> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Class: Copy + Ord + Serialize> Serialize for Listing<Class> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
