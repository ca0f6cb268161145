//! Grants: a hop's RFC 9396 `authorization_details`, what they cover, and how two compare.
//!
//! ```
//! use behalf_chain::grant::{Grant, Relation, Rules, compare};
//! use serde_json::json;
//!
//! let grant = |actions| Grant::new(&[json!({"type": "desk", "actions": actions}).into()]);
//! let delta = compare(&grant(["read", "refund"]), &grant(["read", "delete"]), Rules::Behalf);
//! assert_eq!(delta.relation(), Relation::Broadened);
//! assert_eq!(delta.to_string(), r#""desk": the action "delete" is added"#);
//! ```

mod ceiling;
mod constraint;
mod coverage;
mod delta;
mod entries;
mod known;
mod matching;
mod narrow;
mod subsume;
mod tools;

use behalf_json::{Raw, Value};
pub use coverage::{Coverage, Request};
use delta::{Budget, Changes, Exhausted};
pub use delta::{Change, Delta, Relation};
pub(crate) use known::{KnownGrants, SharedGrant};
pub use narrow::{Limit, LimitError, NarrowError, Narrowing};
use tools::{Malformed, Tools};

/// The version of [`compare`]'s rules. Comparisons are never stored, so a later one may differ.
pub const COMPARATOR_VERSION: &str = "behalf.sh/comparator/v1";

/// The `type` of the sole entry of a hop that passes on all that its person may do.
pub const WHOLE_AUTHORITY: &str = "sh.behalf/root-delegation/v1";

const TOOLS_TYPE: &str = "attenuating_agent_token";

/// What one hop grants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    tools: Option<Result<Tools, Malformed>>,
    /// The entries of every other type.
    entries: Box<[Value]>,
}

/// Where in which kind of chain a comparison is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rules {
    /// In a behalf chain.
    Behalf,
    /// In a behalf chain whose every hop so far has only [`WHOLE_AUTHORITY`]: nothing is broader.
    WholeAuthority,
    /// In a draft chain, where entries other than the tools are at worst unknown.
    Draft,
}

impl Grant {
    /// Reads a hop's `authorization_details`. What is malformed shows when it is compared.
    pub fn new(entries: &[Raw]) -> Self {
        let (tools, entries): (Vec<_>, Vec<_>) =
            entries.iter().map(Raw::to_value).partition(|entry| type_of(entry) == Some(TOOLS_TYPE));
        let tools = match tools.as_slice() {
            [] => None,
            [entry] => Some(Tools::read(entry)),
            several => Some(Err(Malformed::several(several))),
        };
        Self { tools, entries: entries.into() }
    }

    pub(crate) fn tools_only(entries: &[Raw]) -> Self {
        Self { entries: Box::default(), ..Self::new(entries) }
    }

    pub(crate) fn has_tools_entry(&self) -> bool {
        self.tools.is_some()
    }

    /// Whether it is the sole entry [`WHOLE_AUTHORITY`].
    pub fn is_whole_authority(&self) -> bool {
        let bare = |entry: &Value| entry.as_object().is_some_and(|members| members.len() == 1);
        self.tools.is_none()
            && matches!(&*self.entries, [entry] if bare(entry) && type_of(entry) == Some(WHOLE_AUTHORITY))
    }

    /// Whether every constraint is one of the nine types, with no member beyond that type's.
    pub(crate) fn is_understood(&self) -> bool {
        self.tools.iter().flatten().all(Tools::is_understood)
    }

    /// Checks the limit on nesting and, with `needs_tools`, for one well-formed tools entry.
    pub(crate) fn check_shape(&self, needs_tools: bool) -> Result<(), String> {
        match &self.tools {
            Some(Err(malformed)) if needs_tools || malformed.is_too_deep() => {
                Err(malformed.to_string())
            }
            None if needs_tools => Err(format!("a draft root or leaf needs an {TOOLS_TYPE} entry")),
            _ => Ok(()),
        }
    }
}

fn type_of(entry: &Value) -> Option<&str> {
    entry.get("type")?.as_str()
}

/// Says what `child` narrows or widens of `parent`.
pub fn compare(parent: &Grant, child: &Grant, rules: Rules) -> Delta {
    let mut changes = Changes::recording();
    find_changes(parent, child, rules, &mut changes);
    changes.into()
}

fn find_changes(parent: &Grant, child: &Grant, rules: Rules, changes: &mut Changes) {
    if parent == child {
        return;
    }
    if rules == Rules::WholeAuthority {
        changes
            .add(Relation::Attenuated, || "the whole authority is narrowed to this grant".into());
        return;
    }
    let mut budget = Budget::new();
    let of_tools =
        tools::compare(parent.tools.as_ref(), child.tools.as_ref(), changes, &mut budget);
    if rules == Rules::Draft {
        changes.cap_later_changes(Relation::Unknown);
    }
    let of_entries = entries::compare(&parent.entries, &child.entries, changes, &mut budget);
    if let Err(Exhausted) = of_tools.and(of_entries) {
        changes.add(Relation::Unknown, || "it passes the limit of 1,000,000 comparisons".into());
    }
}
