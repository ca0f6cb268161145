use std::borrow::Cow;

use behalf_json::{Node, Raw};
use serde::{Serialize, Serializer};

/// The members of an object that its schema does not list: in the order written, each value
/// exactly as written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpenMembers(Vec<(String, Raw)>);

impl OpenMembers {
    /// The value of the member called `name`.
    pub fn get(&self, name: &str) -> Option<&Raw> {
        self.iter().find_map(|(own, value)| (own == name).then_some(value))
    }

    /// Sets a member, and gives the value that it replaces. A new member goes last.
    pub fn insert(&mut self, name: impl Into<String>, value: impl Into<Raw>) -> Option<Raw> {
        let (name, value) = (name.into(), value.into());
        if let Some((_, old)) = self.0.iter_mut().find(|(own, _)| *own == name) {
            return Some(std::mem::replace(old, value));
        }
        self.0.push((name, value));
        None
    }

    /// The names and values, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Raw)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Strict JSON repeats no name, and searching for each would take quadratic time.
    pub(crate) fn push_unique(&mut self, name: Cow<'_, str>, value: Node<'_>) {
        self.0.push((name.into_owned(), value.into()));
    }
}

impl Serialize for OpenMembers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
