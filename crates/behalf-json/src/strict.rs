use std::collections::HashSet;

use crate::{Error, Kind, Node};

/// How deep arrays and objects may nest in strict JSON.
pub const MAX_DEPTH: usize = 128;

/// Up to this many members, looking back over an object beats hashing its names.
const FEW_MEMBERS: usize = 48;

impl Node<'_> {
    /// Checks that this value repeats no member name and nests at most [`MAX_DEPTH`] deep, so
    /// that every reader finds the same meaning in it. Pointers in errors start at this value.
    pub fn check_strict(self) -> Result<(), Error> {
        self.check_below(self, 0)
    }

    fn check_below(self, top: Self, depth: usize) -> Result<(), Error> {
        let kind = self.kind();
        if !matches!(kind, Kind::Object | Kind::Array) {
            return Ok(());
        }
        if depth == MAX_DEPTH {
            return Err(Error::TooDeep { pointer: top.pointer_to(self) });
        }
        if let Some(repeat) = self.repeated_member() {
            return Err(Error::RepeatedName { pointer: top.pointer_to(repeat) });
        }
        self.children(kind).try_for_each(|child| child.check_below(top, depth + 1))
    }

    fn repeated_member(self) -> Option<Self> {
        // One bit for each name's length and last byte: a clear bit proves the name is new.
        let mut seen = 0u128;
        for (position, (name, value)) in self.members().enumerate() {
            if position == FEW_MEMBERS {
                let mut names = HashSet::new();
                return self.members().find_map(|(name, v)| (!names.insert(name)).then_some(v));
            }
            let last = name.bytes().last().map_or(0, usize::from);
            let bit = 1 << ((name.len() % 128 * 27 + last) % 128);
            if seen & bit != 0 && self.members().take(position).any(|(other, _)| other == name) {
                return Some(value);
            }
            seen |= bit;
        }
        None
    }
}
