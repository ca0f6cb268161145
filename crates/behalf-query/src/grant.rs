//! Saying whether a step's grant covered it.

use behalf_json::Value;
use behalf_verifier::chain::grant::{Coverage, Grant};
use behalf_verifier::{Judged, Status};
use serde::Serialize;

/// Whether a grant covers a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GrantCheck {
    /// The answer.
    pub within: Within,
    /// The same in words.
    pub text: String,
}

/// The answer to "was the call within the grant?".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Within {
    /// It was, as far as the receipt shows the call.
    Yes,
    /// It provably was not.
    No,
    /// The rules cannot tell.
    Unknown,
    /// There is no chain, or the step is no action.
    NotApplicable,
}

pub(crate) fn check_grant(judged: &Judged) -> GrantCheck {
    let (receipt, grant) = (judged.receipt(), judged.leaf_grant());
    let (name, outcome) = (&receipt.operation.name, &receipt.operation.outcome.other);
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let moved = || {
        let (amount, currency) =
            (outcome.get("amount")?, plain(&outcome.get("currency")?.to_value()));
        let ceiling = plain(grant?.ceiling(name, &currency)?);
        Some(format!(
            "{name} moved {} {currency} under a ceiling of {ceiling} {currency}",
            amount.as_str().trim_matches('"')
        ))
    };
    let (within, text) = match judged.coverage() {
        None if receipt.hops().is_empty() => {
            (Within::NotApplicable, "there is no chain, and so no grant".into())
        }
        None => (
            Within::NotApplicable,
            format!("a grant does not cover a receipt of kind {}", receipt.kind),
        ),
        Some(Coverage::Outside(reason)) => (Within::No, moved().unwrap_or(reason.clone())),
        Some(_) if judged.standing() == Status::Broken => {
            (Within::Unknown, "the chain is broken, so its grant authorises nothing".into())
        }
        Some(Coverage::Unknown) if grant.is_some_and(Grant::is_whole_authority) => (
            Within::Unknown,
            "it had the person's whole authority, which lists no operations".into(),
        ),
        Some(Coverage::Unknown) => (
            Within::Unknown,
            "the grant, or the amount and arguments at hand, do not decide it".into(),
        ),
        Some(Coverage::Within) => {
            (Within::Yes, moved().unwrap_or(format!("{name} is among the granted operations")))
        }
    };
    GrantCheck { within, text }
}
