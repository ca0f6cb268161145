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
        if kind == Kind::Object && !self.has_distinct_spellings() {
            let mut names = HashSet::new();
            if let Some(repeat) =
                self.members().find_map(|(name, v)| (!names.insert(name)).then_some(v))
            {
                return Err(Error::RepeatedName { pointer: top.pointer_to(repeat) });
            }
        }
        // A value of one span has no members, so it can fail only by its depth.
        let may_fail = |child: &Self| depth + 1 == MAX_DEPTH || child.span().next > child.index + 1;
        self.children(kind).filter(may_fail).try_for_each(|child| child.check_below(top, depth + 1))
    }

    /// A quick proof that no name repeats, for an object with few members and no escape in a name.
    fn has_distinct_spellings(self) -> bool {
        let names = || self.children(Kind::Object).step_by(2).map(Node::raw_bytes);
        // One bit for each name's length and last letter: a clear bit proves the name is new.
        let mut seen = 0u128;
        names().enumerate().all(|(position, name)| {
            let last = name.iter().nth_back(1).map_or(0, |letter| usize::from(*letter));
            let bit = 1 << ((name.len() % 128 * 27 + last) % 128);
            let is_new = seen & bit == 0 || names().take(position).all(|other| other != name);
            seen |= bit;
            is_new
                && position < FEW_MEMBERS
                && !(self.document.has_escapes && name.contains(&b'\\'))
        })
    }
}
