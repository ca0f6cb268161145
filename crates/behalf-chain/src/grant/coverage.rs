//! Whether a grant covers one call.

use std::collections::BTreeMap;

use behalf_json::{Excerpt, Value};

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
    /// It does, as far as the request is known.
    Within,
    /// The rules cannot tell.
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
    Some(over_ceiling(entry, request).map_or(by_name, Coverage::Outside))
}

fn over_ceiling(entry: &Value, request: &Request<'_>) -> Option<String> {
    let (amount, currency) = request.amount?;
    let amount = ceiling::amount(amount)?;
    // Of a repeated ceiling, only passing the highest proves anything.
    let mut highest = BTreeMap::new();
    for Ceiling { operation, limit } in privileges(entry).iter().filter_map(Ceiling::read) {
        if let Some(limit) = limit
            .filter(|limit| limit.currency == currency && matches(operation, request.operation))
            && highest.get(operation).is_none_or(|so_far| limit.amount > *so_far)
        {
            highest.insert(operation, limit.amount);
        }
    }
    let ceiling = highest.into_values().min().filter(|ceiling| amount > *ceiling)?;
    let [amount, ceiling] = [amount, ceiling].map(|number| number.to_string());
    Some(format!(
        "the amount {amount:.40} is over the ceiling of {ceiling:.40} {}",
        Excerpt(currency)
    ))
}
