//! Ceilings: `privileges` items that cap the amount of an operation.

use std::collections::BTreeSet;

use behalf_json::{Decimal, Excerpt, Value};

use super::Relation::{Attenuated, Broadened, Unknown};
use super::delta::{Budget, Changes, Exhausted};

pub(super) struct Ceiling<'a> {
    /// An operation's name, or a trailing-`*` pattern. `*` where it cannot be read.
    pub(super) operation: &'a str,
    /// `None` if the ceiling is malformed.
    pub(super) limit: Option<Limit<'a>>,
}

pub(super) struct Limit<'a> {
    pub(super) amount: Decimal,
    pub(super) currency: &'a str,
}

/// Whether `pattern` is `name`, or ends in `*` and starts it.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

/// Whether `pattern` matches everything that `other` does.
pub(super) fn includes(pattern: &str, other: &str) -> bool {
    other.strip_suffix('*').map_or_else(
        || matches(pattern, other),
        |prefix| pattern.ends_with('*') && matches(pattern, prefix),
    )
}

/// An amount, which may be written as a string or as a number.
pub(super) fn amount(value: &Value) -> Option<Decimal> {
    value.as_decimal().cloned().or_else(|| Decimal::parse(value.as_str()?))
}

impl<'a> Ceiling<'a> {
    /// `None` for an item that does not try to be a ceiling.
    pub(super) fn read(item: &'a Value) -> Option<Self> {
        let limit = item.get("limit")?;
        let operation = item.get("operation").and_then(Value::as_str);
        let is_pair = |value: &Value| value.as_object().is_some_and(|members| members.len() == 2);
        let read = || {
            Some(Limit {
                amount: amount(limit.get("amount")?)?,
                currency: limit.get("currency")?.as_str()?,
            })
        };
        let limit = read().filter(|_| operation.is_some() && is_pair(item) && is_pair(limit));
        Some(Self { operation: operation.unwrap_or("*"), limit })
    }
}

/// The ceilings that apply to `action`. `None` if one of them is malformed or repeated.
fn applying<'a>(
    ceilings: &'a [Ceiling<'a>],
    action: &str,
) -> Option<Vec<(&'a str, &'a Limit<'a>)>> {
    let mut seen = BTreeSet::new();
    let overlapping = ceilings
        .iter()
        .filter(|it| includes(it.operation, action) || includes(action, it.operation));
    overlapping
        .map(|it| Some((it.operation, it.limit.as_ref()?)).filter(|_| seen.insert(it.operation)))
        .collect()
}

/// Compares the ceilings on one of the child's actions.
pub(super) fn compare(
    action: &str,
    parent: &[Ceiling<'_>],
    child: &[Ceiling<'_>],
    changes: &mut Changes,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    budget.spend(parent.len() + child.len())?;
    let on = Excerpt(action);
    let (Some(parent), Some(child)) = (applying(parent, action), applying(child, action)) else {
        changes.add(Unknown, || format!("a ceiling on {on} is malformed or repeated"));
        return Ok(());
    };
    budget.spend(parent.len() * child.len())?;
    if parent.is_empty() && !child.is_empty() {
        changes.add(Attenuated, || format!("{on} gains a ceiling"));
    }
    for (operation, outer) in parent {
        // Where the action is a pattern, a ceiling on part of it does not cap the rest.
        let capped = if includes(action, operation) { operation } else { action };
        let capping = child.iter().filter(|(own, _)| includes(own, capped)).map(|(_, limit)| limit);
        let lowest = capping
            .clone()
            .filter(|own| own.currency == outer.currency)
            .map(|own| &own.amount)
            .min();
        let moves = |way, to: &Decimal| {
            let [from, to] = [&outer.amount, to].map(Decimal::to_string);
            format!(
                "the ceiling on {on} {way} from {from:.40} to {to:.40} {}",
                Excerpt(outer.currency)
            )
        };
        match lowest {
            Some(own) if *own > outer.amount => changes.add(Broadened, || moves("rises", own)),
            Some(own) if *own < outer.amount => changes.add(Attenuated, || moves("falls", own)),
            Some(_) => {}
            None if capping.count() == 0 => {
                changes.add(Broadened, || format!("the ceiling on {on} is dropped"))
            }
            None => changes.add(Unknown, || format!("the ceiling on {on} changes currency")),
        }
    }
    Ok(())
}
