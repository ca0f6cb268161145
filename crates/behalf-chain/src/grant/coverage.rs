//! Whether a grant covers one call.

use std::collections::BTreeMap;

use behalf_json::{Decimal, Excerpt, Value};

use super::Grant;
use super::ceiling::{self, Ceiling, matches};
use super::entries::{actions, privileges};

/// What is known of a call.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The operation or tool.
    pub operation: &'a str,
    /// The amount that it moved, as a number or a decimal string, and its currency.
    pub amount: Option<(&'a Value, &'a str)>,
    /// Its arguments, where they are at hand.
    pub arguments: Option<&'a Value>,
}

/// Whether a grant covers a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// It does.
    Within,
    /// The rules cannot tell, as under a ceiling when no amount in its currency is known.
    Unknown,
    /// It provably does not, for this reason.
    Outside(String),
}

impl Grant {
    /// Whether any of this grant's entries covers `request`.
    pub fn covers(&self, request: &Request<'_>) -> Coverage {
        let by_tools = self.tools.as_ref().and_then(|tools| match tools {
            Ok(tools) => tools.covers(request),
            Err(_) => Some(Coverage::Unknown),
        });
        let by_entries = self.entries.iter().filter_map(|entry| entry_covers(entry, request));
        by_tools.into_iter().chain(by_entries).min().unwrap_or_else(|| {
            Coverage::Outside(format!(
                "{} is not among the granted operations",
                Excerpt(request.operation)
            ))
        })
    }

    /// The most that `operation` may move in `currency`, as the grant writes it. `None` if no entry
    /// lists the operation, or one that does has no such ceiling.
    pub fn ceiling(&self, operation: &str, currency: &str) -> Option<&Value> {
        let lists = |entry: &&Value| {
            actions(entry).is_some_and(|mut it| it.any(|action| matches(action, operation)))
        };
        let ceilings =
            self.entries.iter().filter(lists).map(|entry| ceiling_of(entry, operation, currency));
        Some(ceilings.collect::<Option<Vec<_>>>()?.into_iter().max()?.1)
    }

    /// Whether [`covers`](Self::covers) needs the arguments to decide on `operation`.
    pub fn constrains_arguments(&self, operation: &str) -> bool {
        self.tools.iter().flatten().any(|tools| tools.constrains(operation))
    }
}

/// `None` if the entry is about other operations.
fn entry_covers(entry: &Value, request: &Request<'_>) -> Option<Coverage> {
    let by_name = match actions(entry) {
        Some(mut actions) => {
            actions.any(|action| matches(action, request.operation)).then_some(Coverage::Within)?
        }
        None => Coverage::Unknown,
    };
    let currency =
        request.amount.and_then(|(amount, currency)| ceiling::amount(amount).and(Some(currency)));
    let is_comparable =
        |ceiling: Ceiling<'_>| ceiling.limit.is_some_and(|it| Some(it.currency) == currency);
    let ceilings = privileges(entry).iter().filter_map(Ceiling::read);
    let decided = ceilings.filter(|it| matches(it.operation, request.operation)).all(is_comparable);
    let so_far = if decided { by_name } else { Coverage::Unknown };
    Some(over_ceiling(entry, request).map_or(so_far, Coverage::Outside))
}

/// The lowest of an entry's ceilings on an operation, and how the entry writes it.
fn ceiling_of<'a>(
    entry: &'a Value,
    operation: &str,
    currency: &str,
) -> Option<(Decimal, &'a Value)> {
    // Of a repeated ceiling, only passing the highest proves anything.
    let mut highest = BTreeMap::new();
    for item in privileges(entry) {
        if let Some(Ceiling { operation: own, limit: Some(limit) }) = Ceiling::read(item)
            && limit.currency == currency
            && matches(own, operation)
            && highest.get(own).is_none_or(|(so_far, _)| limit.amount > *so_far)
        {
            highest.insert(own, (limit.amount, item.get("limit")?.get("amount")?));
        }
    }
    highest.into_values().min()
}

fn over_ceiling(entry: &Value, request: &Request<'_>) -> Option<String> {
    let (amount, currency) = request.amount?;
    let amount = ceiling::amount(amount)?;
    let (ceiling, _) =
        ceiling_of(entry, request.operation, currency).filter(|(it, _)| amount > *it)?;
    let [amount, ceiling] = [amount, ceiling].map(|number| number.to_string());
    Some(format!(
        "the amount {amount:.40} is over the ceiling of {ceiling:.40} {}",
        Excerpt(currency)
    ))
}
