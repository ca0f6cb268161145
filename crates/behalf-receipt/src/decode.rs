//! From JSON nodes to typed values, for text that has passed [`Node::check_strict`].

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use behalf_digest::{Digest, Thumbprint};
use behalf_json::{Decimal, Excerpt, Kind, Node, Raw};

use crate::{Error, Reason};

pub(crate) type Decoded<'a, T> = Result<T, Fault<'a>>;
pub(crate) type Member<'a> = (Cow<'a, str>, Node<'a>);

/// A type that holds exactly the values of one schema.
pub(crate) trait Decode: Sized {
    fn decode(node: Node<'_>) -> Decoded<'_, Self>;
}

/// A struct. Its members come apart from `object` so that a caller can hold some back.
pub(crate) trait Object: Sized {
    fn from_members<'a>(
        object: Node<'a>,
        members: impl Iterator<Item = Member<'a>>,
    ) -> Decoded<'a, Self>;
}

/// An [`Error`] that holds its node, so that no pointer is built until decoding has failed.
pub(crate) struct Fault<'a>(Box<(Node<'a>, Reason)>);

impl<'a> Fault<'a> {
    #[cold]
    fn new(node: Node<'a>, reason: Reason) -> Self {
        Self(Box::new((node, reason)))
    }

    pub(crate) fn unknown_member(value: Node<'a>) -> Self {
        Self::new(value, Reason::UnknownMember)
    }

    /// The member that `path` leads to from `object` is absent although `condition` holds.
    #[cold]
    pub(crate) fn missing_when(
        object: Node<'a>,
        path: &[&'static str],
        condition: &'static str,
    ) -> Self {
        let (member, parents) = path.split_last().unwrap_or((&"", &[]));
        let owner = parents.iter().fold(object, |node, name| node.get(name).unwrap_or(node));
        Self::new(owner, Reason::MissingWhen { member, condition })
    }

    #[cold]
    pub(crate) fn expected(node: Node<'a>, what: impl Display) -> Self {
        Self::invalid(node, format_args!("expected {what}"))
    }

    #[cold]
    fn invalid(node: Node<'a>, expectation: impl Display) -> Self {
        let found = match (node.kind(), node.as_str()) {
            (_, Some(text)) => Excerpt(&text).to_string(),
            (Kind::String, None) => "a string with half a surrogate pair".into(),
            (Kind::Number, _) => format!("the number {}", Excerpt(node.raw())),
            (kind, _) => kind.to_string(),
        };
        Self::new(node, Reason::Invalid(format!("{expectation}, found {found}")))
    }

    /// The error, with its pointer starting at `top`.
    #[cold]
    pub(crate) fn locate(self, top: Node<'a>) -> Error {
        let (node, reason) = *self.0;
        Error { pointer: top.pointer_to(node), reason }
    }
}

#[inline]
pub(crate) fn required<'a, T>(
    found: Option<T>,
    object: Node<'a>,
    member: &'static str,
) -> Decoded<'a, T> {
    found.ok_or_else(|| Fault::new(object, Reason::Missing(member)))
}

/// `value`, if the bound that `expected` describes `holds`.
#[inline]
pub(crate) fn bounded<'a, T>(
    node: Node<'a>,
    value: T,
    holds: bool,
    expected: &str,
) -> Decoded<'a, T> {
    if holds { Ok(value) } else { Err(Fault::expected(node, expected)) }
}

#[inline]
pub(crate) fn of_kind(node: Node<'_>, kind: Kind) -> Decoded<'_, Node<'_>> {
    if node.kind() == kind { Ok(node) } else { Err(Fault::expected(node, kind)) }
}

#[inline]
fn string(node: Node<'_>) -> Decoded<'_, Cow<'_, str>> {
    node.as_str().ok_or_else(|| Fault::expected(node, Kind::String))
}

/// A string, through the type's `FromStr`, whose error says what it expected.
#[inline]
pub(crate) fn parsed<T: FromStr<Err: Display>>(node: Node<'_>) -> Decoded<'_, T> {
    string(node)?.parse().map_err(|error| Fault::invalid(node, error))
}

pub(crate) fn items<'a, T>(
    node: Node<'a>,
    decode: impl Fn(Node<'a>) -> Decoded<'a, T>,
) -> Decoded<'a, Vec<T>> {
    // An item can be two bytes of text and hundreds in memory, so a count alone is not trusted.
    const RESERVED_AT_MOST: usize = 64;
    let nodes = of_kind(node, Kind::Array)?.items();
    let mut items = Vec::with_capacity(nodes.clone().take(RESERVED_AT_MOST).count());
    for item in nodes {
        items.push(decode(item)?);
    }
    Ok(items)
}

pub(crate) fn entries<'a, T>(
    node: Node<'a>,
    decode: impl Fn(Node<'a>) -> Decoded<'a, T>,
) -> Decoded<'a, BTreeMap<String, T>> {
    let mut entries = BTreeMap::new();
    for (name, value) in of_kind(node, Kind::Object)?.members() {
        entries.insert(name.into_owned(), decode(value)?);
    }
    Ok(entries)
}

impl<T: Object> Decode for T {
    #[inline]
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        Self::from_members(node, of_kind(node, Kind::Object)?.members())
    }
}

impl<T: Decode> Decode for Vec<T> {
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        items(node, T::decode)
    }
}

impl<T: Decode> Decode for BTreeMap<String, T> {
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        entries(node, T::decode)
    }
}

/// An object of which the schema says nothing more.
impl Decode for Raw {
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        of_kind(node, Kind::Object).map(Self::from)
    }
}

impl Decode for String {
    #[inline]
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        string(node).map(Cow::into_owned)
    }
}

impl Decode for bool {
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        node.as_bool().ok_or_else(|| Fault::expected(node, Kind::Bool))
    }
}

impl Decode for Decimal {
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        node.as_decimal().ok_or_else(|| Fault::expected(node, Kind::Number))
    }
}

impl Decode for Digest {
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        parsed(node)
    }
}

impl Decode for Thumbprint {
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        parsed(node)
    }
}
