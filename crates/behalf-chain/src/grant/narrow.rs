//! Writing a child's grant from a short list of what it may do.

use std::collections::BTreeMap;
use std::str::FromStr;

use behalf_json::{Decimal, Document, Excerpt, Node, Raw};
use serde_json::json;

use super::ceiling::includes;
use super::{Grant, TOOLS_TYPE};

/// The `type` of an entry that has no parent entry to take its own from.
const ACTIONS_TYPE: &str = "sh.behalf/actions/v1";

/// The actions and ceilings that a child is to have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Narrowing {
    /// Its actions. If there are none, those of `limits`.
    pub actions: Vec<String>,
    /// Its ceilings, each in place of the parent's on the same operation.
    pub limits: Vec<Limit>,
}

/// A ceiling, written `refund.issue=100.00USD`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    operation: String,
    amount: String,
    currency: String,
}

/// Text that is not a [`Limit`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a ceiling: write it as refund.issue=100.00USD", Excerpt(.0))]
pub struct LimitError(String);

impl Limit {
    /// The operation that it caps.
    pub fn operation(&self) -> &str {
        &self.operation
    }
}

impl FromStr for Limit {
    type Err = LimitError;

    fn from_str(text: &str) -> Result<Self, LimitError> {
        let read = || {
            let (operation, limit) = text.rsplit_once('=').filter(|(name, _)| !name.is_empty())?;
            let (amount, currency) =
                limit.split_at(limit.find(|it: char| it.is_ascii_alphabetic())?);
            let amount = amount.trim_end_matches([' ', ':']);
            let sound = Decimal::parse(amount)? >= 0u64.into()
                && (3..=5).contains(&currency.len())
                && currency.bytes().all(|it| it.is_ascii_uppercase());
            sound.then(|| Self {
                operation: operation.trim().into(),
                amount: amount.into(),
                currency: currency.into(),
            })
        };
        read().ok_or_else(|| LimitError(text.into()))
    }
}

/// Why a [`Narrowing`] gives no grant.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NarrowError {
    /// A ceiling caps none of the actions, so the one that it was meant for would go uncapped.
    #[error("the ceiling on {} applies to none of the actions", Excerpt(.0))]
    Idle(String),
    /// An operation has two ceilings.
    #[error("{} has more than one ceiling", Excerpt(.0))]
    Repeated(String),
    /// The parent's entry is the draft's.
    #[error("a grant of tools has constraints, not ceilings: write it out in JSON")]
    Tools,
    /// The grant could not be written as JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

type Members = BTreeMap<String, Raw>;

impl Narrowing {
    /// The child's grant. Each action goes in a copy of the first entry of `parent` that lists it,
    /// so that the entry's other restrictions carry over. Whether that narrows `parent` is for
    /// [`compare`](super::compare) to say.
    pub fn below(&self, parent: &[Raw]) -> Result<Vec<Raw>, NarrowError> {
        for (position, Limit { operation, .. }) in self.limits.iter().enumerate() {
            let caps = |action: &String| includes(operation, action) || includes(action, operation);
            if self.limits.iter().take(position).any(|earlier| earlier.operation == *operation) {
                return Err(NarrowError::Repeated(operation.clone()));
            } else if !self.actions.is_empty() && !self.actions.iter().any(caps) {
                return Err(NarrowError::Idle(operation.clone()));
            }
        }
        let inherited = if Grant::new(parent).is_whole_authority() { &[] } else { parent };
        let documents: Vec<_> =
            inherited.iter().filter_map(|it| Document::parse(it.as_str()).ok()).collect();
        let limited =
            self.limits.iter().map(|limit| &limit.operation).filter(|_| self.actions.is_empty());
        let mut by_entry = BTreeMap::<_, Vec<&str>>::new();
        for action in self.actions.iter().chain(limited) {
            let lists = |entry: &Document<'_>| {
                let [actions, tools] = ["actions", "tools"].map(|name| entry.root().get(name));
                actions.is_some_and(|it| it.items().any(|own| own.is_str(action)))
                    || tools.is_some_and(|it| it.get(action).is_some())
            };
            by_entry.entry(documents.iter().position(lists).unwrap_or(0)).or_default().push(action);
        }
        let entry = |(position, actions): (usize, Vec<_>)| {
            self.entry(documents.get(position).map(Document::root), &actions)
        };
        by_entry.into_iter().map(entry).collect()
    }

    fn entry(&self, parent: Option<Node<'_>>, actions: &[&str]) -> Result<Raw, NarrowError> {
        let of_parent = |name| parent?.get(name);
        let members = parent.into_iter().flat_map(Node::members);
        let mut entry: Members = members.map(|(name, value)| (name.into(), value.into())).collect();
        entry.entry("type".into()).or_insert_with(|| json!(ACTIONS_TYPE).into());
        if of_parent("type").is_some_and(|kind| kind.is_str(TOOLS_TYPE)) {
            if !self.limits.is_empty() {
                return Err(NarrowError::Tools);
            }
            let constraints = |tool| {
                of_parent("tools")
                    .and_then(|tools| tools.get(tool))
                    .map_or(json!({}).into(), Raw::from)
            };
            let tools: Members =
                actions.iter().map(|tool| ((*tool).into(), constraints(tool))).collect();
            entry.insert("tools".into(), Raw::of(&tools)?);
            return Ok(Raw::of(&entry)?);
        }
        let replaced = |item: &Node<'_>| {
            item.get("operation")
                .is_some_and(|own| self.limits.iter().any(|it| own.is_str(&it.operation)))
        };
        let kept = of_parent("privileges")
            .into_iter()
            .flat_map(Node::items)
            .filter(|item| !replaced(item));
        let ceilings = self.limits.iter().map(|Limit { operation, amount, currency }| {
            json!({"operation": operation, "limit": {"amount": amount, "currency": currency}})
                .into()
        });
        let privileges: Vec<Raw> = kept.map(Raw::from).chain(ceilings).collect();
        entry.insert("actions".into(), Raw::of(actions)?);
        if !privileges.is_empty() {
            entry.insert("privileges".into(), Raw::of(&privileges)?);
        }
        Ok(Raw::of(&entry)?)
    }
}
