//! The draft's nine argument constraints (§3.4): reading them, and `check`.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use behalf_json::{Decimal, Value};

use crate::MAX_CONSTRAINT_DEPTH;

pub(super) const TOO_DEEP: &str = "constraints nest past the limit of 32 levels";

/// An answer that may rest on something not understood. The order makes `min` and, `max` or.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Truth {
    No,
    Unknown,
    Yes,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Constraint {
    Exact(Value),
    Range {
        min: Option<Bound>,
        max: Option<Bound>,
    },
    OneOf(BTreeSet<Value>),
    NotOneOf(BTreeSet<Value>),
    Contains(BTreeSet<Value>),
    Subset(BTreeSet<Value>),
    Wildcard,
    All(Vec<Constraint>),
    Any(Vec<Constraint>),
    /// Another type; or a known one with a member that it does not define, since ignoring that
    /// member could drop a restriction.
    Extension(Value),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Bound {
    pub(super) limit: Decimal,
    pub(super) inclusive: bool,
}

impl Bound {
    /// Whether `number` is on this bound's inner side, which is `inward` of it.
    pub(super) fn admits(&self, number: &Decimal, inward: Ordering) -> bool {
        let side = number.cmp(&self.limit);
        side == inward || (side == Ordering::Equal && self.inclusive)
    }
}

impl Constraint {
    pub(super) fn read(json: &Value, depth: usize) -> Result<Self, &'static str> {
        if depth > MAX_CONSTRAINT_DEPTH {
            return Err(TOO_DEEP);
        }
        let kind = json.get("constraint_type").and_then(Value::as_str);
        let array =
            |name| json.get(name).and_then(Value::as_array).ok_or("a constraint lacks its array");
        let set = |name| array(name).map(|values| values.iter().cloned().collect());
        let clauses = || {
            array("constraints")?
                .iter()
                .map(|it| Self::read(it, depth + 1))
                .collect::<Result<_, _>>()
        };
        let (constraint, members): (_, &[&str]) = match kind
            .ok_or("a constraint has no constraint_type")?
        {
            "exact" => match json.get("value") {
                None | Some(Value::Array(_) | Value::Object(_)) => {
                    return Err("an exact constraint needs a scalar value");
                }
                Some(value) => (Self::Exact(value.clone()), &["value"]),
            },
            "range" => {
                let (min, max) =
                    (bound(json, "min", "min_inclusive")?, bound(json, "max", "max_inclusive")?);
                (Self::Range { min, max }, &["min", "max", "min_inclusive", "max_inclusive"])
            }
            "one_of" => (Self::OneOf(set("values")?), &["values"]),
            "not_one_of" => (Self::NotOneOf(set("excluded")?), &["excluded"]),
            "contains" => (Self::Contains(set("required")?), &["required"]),
            "subset" => (Self::Subset(set("allowed")?), &["allowed"]),
            "wildcard" => (Self::Wildcard, &[]),
            "all" => (Self::All(clauses()?), &["constraints"]),
            "any" => (Self::Any(clauses()?), &["constraints"]),
            _ => return Ok(Self::Extension(json.clone())),
        };
        let defined = |name: &str| name == "constraint_type" || members.contains(&name);
        let plain = json.as_object().unwrap_or_default().iter().all(|(name, _)| defined(name));
        Ok(if plain { constraint } else { Self::Extension(json.clone()) })
    }

    /// The draft's `check`: whether `argument` satisfies this constraint.
    pub(super) fn check(&self, argument: &Value) -> Truth {
        let items = argument.as_array();
        match self {
            Self::Extension(_) => return Truth::Unknown,
            Self::All(clauses) => {
                return clauses.iter().map(|it| it.check(argument)).min().unwrap_or(Truth::Yes);
            }
            Self::Any(clauses) => {
                return clauses.iter().map(|it| it.check(argument)).max().unwrap_or(Truth::No);
            }
            Self::Wildcard => true,
            _ if matches!(argument, Value::Opaque(_)) => return Truth::Unknown,
            Self::Exact(value) => argument == value,
            Self::Range { min, max } => argument.as_decimal().is_some_and(|number| {
                min.as_ref().is_none_or(|min| min.admits(number, Ordering::Greater))
                    && max.as_ref().is_none_or(|max| max.admits(number, Ordering::Less))
            }),
            Self::OneOf(values) => values.contains(argument),
            Self::NotOneOf(excluded) => !excluded.contains(argument),
            Self::Contains(required) => items.is_some_and(|items| {
                let held: BTreeSet<_> =
                    items.iter().filter(|item| required.contains(item)).collect();
                held.len() == required.len()
            }),
            Self::Subset(allowed) => {
                items.is_some_and(|items| items.iter().all(|item| allowed.contains(item)))
            }
        }
        .into()
    }

    pub(super) fn is_understood(&self) -> bool {
        match self {
            Self::Extension(_) => false,
            Self::All(clauses) | Self::Any(clauses) => clauses.iter().all(Self::is_understood),
            _ => true,
        }
    }
}

fn bound(range: &Value, limit: &str, inclusive: &str) -> Result<Option<Bound>, &'static str> {
    let inclusive = match range.get(inclusive) {
        None => true,
        Some(Value::Bool(inclusive)) => *inclusive,
        Some(_) => return Err("a range's inclusiveness must be a boolean"),
    };
    match range.get(limit) {
        None => Ok(None),
        Some(Value::Number(limit)) => Ok(Some(Bound { limit: limit.clone(), inclusive })),
        Some(_) => Err("a range's bound must be a number"),
    }
}
