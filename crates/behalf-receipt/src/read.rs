//! Reading a receipt in parts, and what whole receipts of every version share.

use behalf_json::{Kind, Node};
use serde::Serialize;

use crate::decode::{Decode, Fault, Object, of_kind};
use crate::{Authority, Error, Hop, Reason, Receipt};

impl Receipt {
    /// Decodes everything but `authority`, which is left `None` and handed back undecoded, so that
    /// a chain that many receipts share is decoded once.
    ///
    /// The receipt is valid only if `node` has passed [`Node::check_strict`], and what is handed
    /// back passes [`Authority::from_node`].
    pub fn split_from_node(node: Node<'_>) -> Result<(Self, Option<Node<'_>>), Error> {
        let mut authority = None;
        let rest = node.members().filter(|(name, value)| {
            let held_back = name == "authority";
            if held_back {
                authority = Some(*value);
            }
            !held_back
        });
        match of_kind(node, Kind::Object).and_then(|object| Self::from_members(object, rest)) {
            Ok(receipt) => Ok((receipt, authority)),
            Err(fault) => Err(explain(fault, node, &[Self::SCHEMA_VERSION])),
        }
    }
}

impl Authority {
    /// Reads a receipt's `authority`. Pointers in errors start with `/authority`.
    pub fn from_node(node: Node<'_>) -> Result<Self, Error> {
        part(node)
            .map_err(|error| Error { pointer: format!("/authority{}", error.pointer), ..error })
    }
}

impl Hop {
    /// Reads one hop of a chain. Pointers in errors start at `node`.
    pub fn from_node(node: Node<'_>) -> Result<Self, Error> {
        part(node)
    }
}

fn part<T: Decode>(node: Node<'_>) -> Result<T, Error> {
    node.check_strict()?;
    T::decode(node).map_err(|fault| fault.locate(node))
}

/// The error for a receipt that failed to decode. Under a version that is not `known`, the fault
/// only shows that the wrong schema was applied.
#[cold]
pub(crate) fn explain<'a>(fault: Fault<'a>, receipt: Node<'a>, known: &[&str]) -> Error {
    match receipt.get("schema_version").and_then(Node::as_str) {
        Some(version) if !known.contains(&&*version) => Error {
            pointer: "/schema_version".into(),
            reason: Reason::UnknownVersion(version.into_owned()),
        },
        _ => fault.locate(receipt),
    }
}

pub(crate) fn serialize(receipt: &impl Serialize) -> Result<Vec<u8>, Error> {
    serde_json::to_vec(receipt).map_err(|error| Error {
        pointer: String::new(),
        reason: Reason::NotJson(error.to_string()),
    })
}
