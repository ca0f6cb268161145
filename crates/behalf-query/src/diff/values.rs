//! What differs between two paired steps.

use std::collections::BTreeSet;

use behalf_json::{Document, Kind, Node, Raw};
use behalf_verifier::Verifier;
use behalf_verifier::payload::{Path, is_dropped};
use behalf_verifier::receipt::{PayloadSlot, Receipt};
use serde::Serialize;
use serde_json::json;

use crate::evidence::blob;

/// How many differing values are given for one payload.
const MAX_VALUES: usize = 20;
/// A larger payload is compared by its digest alone.
const MAX_COMPARED_BYTES: u64 = 16 << 20;

/// One difference between two steps.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "in", rename_all = "snake_case")]
pub enum Difference {
    /// In a member of the receipts themselves.
    Receipt {
        /// `kind`, `target`, or `outcome.` and a name.
        member: String,
        /// Its value in the first run, if it has one.
        a: Option<Raw>,
        /// And in the second.
        b: Option<Raw>,
    },
    /// In a value of two payloads that are both at hand.
    Value {
        /// The payloads' role.
        role: String,
        /// Where in them.
        path: Path,
        /// The value in the first run, if it has one.
        a: Option<Raw>,
        /// And in the second.
        b: Option<Raw>,
    },
    /// In two payloads, at values that are not given: one is not at hand as JSON, or too many differ.
    Digest {
        /// The payloads' role.
        role: String,
    },
}

impl Difference {
    /// Where it is.
    pub fn place(&self) -> String {
        match self {
            Self::Receipt { member, .. } => member.clone(),
            Self::Value { role, path, .. } => format!("{role} {path}"),
            Self::Digest { role } => role.clone(),
        }
    }

    /// The two values, where they are known.
    pub fn values(&self) -> Option<[&str; 2]> {
        let (Self::Receipt { a, b, .. } | Self::Value { a, b, .. }) = self else { return None };
        Some([a, b].map(|value| value.as_ref().map_or("(absent)", Raw::as_str)))
    }
}

/// With no `blobs`, payloads are compared by their digests.
pub(super) fn differences(a: &Receipt, b: &Receipt, blobs: Option<&Verifier>) -> Vec<Difference> {
    let mut found = Vec::new();
    for role in ["input", "output"] {
        let [a, b] = [a, b].map(|receipt| receipt.slot(role));
        if a.map(|slot| slot.digest) != b.map(|slot| slot.digest) {
            let read = |slot: Option<&PayloadSlot>| {
                blob(blobs?, &slot.filter(|it| !is_dropped(it))?.digest, MAX_COMPARED_BYTES)
                    .intact()
            };
            found.extend(in_payloads(role, read(a).as_deref(), read(b).as_deref()));
        }
    }
    if (a.kind, &a.operation) == (b.kind, &b.operation) {
        return found;
    }
    let [a, b] = [a, b].map(members);
    for member in BTreeSet::from_iter(a.iter().chain(&b).map(|(member, _)| member)) {
        let [a, b] = [&a, &b].map(|members| {
            members.iter().find(|(own, _)| own == member).map(|(_, value)| value.compact())
        });
        if a.as_ref().map(Raw::to_value) != b.as_ref().map(Raw::to_value) {
            found.push(Difference::Receipt { member: member.clone(), a, b });
        }
    }
    found
}

fn members(Receipt { kind, operation, .. }: &Receipt) -> Vec<(String, Raw)> {
    let outcome = &operation.outcome;
    let texts = [
        ("kind", Some(kind.as_str())),
        ("target", operation.target.as_deref()),
        ("outcome.status", Some(outcome.status.as_str())),
        ("outcome.error", outcome.error.as_deref()),
    ];
    let texts =
        texts.into_iter().filter_map(|(member, text)| Some((member.into(), json!(text?).into())));
    texts
        .chain(outcome.other.iter().map(|(name, value)| (format!("outcome.{name}"), value.clone())))
        .collect()
}

/// Payloads that differ only in their spelling do not differ.
fn in_payloads(role: &str, a: Option<&[u8]>, b: Option<&[u8]>) -> Vec<Difference> {
    let [Some(a), Some(b)] = [a, b].map(|bytes| Document::strict(bytes?).ok()) else {
        return vec![Difference::Digest { role: role.into() }];
    };
    let mut found = Vec::new();
    walk(Some(a.root()), Some(b.root()), &Path::default(), &mut |path, [a, b]| {
        found.push(match found.len() {
            ..MAX_VALUES => Difference::Value {
                role: role.into(),
                path: path.clone(),
                a: a.map(compact),
                b: b.map(compact),
            },
            _ => Difference::Digest { role: role.into() },
        });
        (found.len() <= MAX_VALUES).then_some(())
    });
    found
}

fn compact(node: Node<'_>) -> Raw {
    Raw::from(node).compact()
}

/// Shows each innermost difference to `each`, until that gives `None`.
fn walk<'n>(
    a: Option<Node<'n>>,
    b: Option<Node<'n>>,
    path: &Path,
    each: &mut impl FnMut(&Path, [Option<Node<'n>>; 2]) -> Option<()>,
) -> Option<()> {
    match a.zip(b) {
        Some((a, b)) if a.raw() == b.raw() => Some(()),
        Some((a, b)) if a.kind() == Kind::Object && b.kind() == Kind::Object => {
            let mut members = std::collections::BTreeMap::<_, (_, _)>::new();
            a.members().for_each(|(name, value)| members.entry(name).or_default().0 = Some(value));
            b.members().for_each(|(name, value)| members.entry(name).or_default().1 = Some(value));
            members.into_iter().try_for_each(|(name, (a, b))| walk(a, b, &path.member(&name), each))
        }
        Some((a, b)) if a.kind() == Kind::Array && b.kind() == Kind::Array => {
            let (mut a, mut b) = (a.items(), b.items());
            let items = std::iter::from_fn(|| {
                Some((a.next(), b.next())).filter(|(a, b)| a.or(*b).is_some())
            });
            items.enumerate().try_for_each(|(index, (a, b))| walk(a, b, &path.item(index), each))
        }
        Some((a, b)) if a.same_value(b) => Some(()),
        _ => each(path, [a, b]),
    }
}
