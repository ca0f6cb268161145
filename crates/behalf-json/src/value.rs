use std::fmt;

use crate::{Decimal, Document, Error, Kind, MAX_DEPTH, Node};

/// What a JSON value means. Equality ignores spelling: white space, escapes, member order and the
/// notation of numbers. The order is total, so values can be kept in sets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// An exact number.
    Number(Decimal),
    /// A decoded string.
    String(Box<str>),
    /// An array.
    Array(Box<[Value]>),
    /// An object, with its members sorted by name.
    Object(Box<[(Box<str>, Value)]>),
    /// Text with no exact reading, equal only to the same text: a lone surrogate, an exponent
    /// past 64 bits, or whatever nests past [`MAX_DEPTH`].
    Opaque(Box<str>),
}

impl Value {
    /// Reads strict JSON: see [`Node::check_strict`].
    pub fn from_slice(bytes: &[u8]) -> Result<Self, Error> {
        Ok(Document::strict(bytes)?.root().to_value())
    }

    /// The member called `name`, if this is an object that has one.
    pub fn get(&self, name: &str) -> Option<&Self> {
        let members = self.as_object()?;
        let position = members.binary_search_by(|(own, _)| (**own).cmp(name)).ok()?;
        members.get(position).map(|(_, value)| value)
    }

    /// The string, if this is one.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The number, if this is one.
    pub fn as_decimal(&self) -> Option<&Decimal> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    /// The items, if this is an array.
    pub fn as_array(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The members in order of name, if this is an object.
    pub fn as_object(&self) -> Option<&[(Box<str>, Self)]> {
        if let Self::Object(members) = self { Some(members) } else { None }
    }

    fn read(node: Node<'_>, depth: usize) -> Self {
        let exact = match node.kind() {
            Kind::Null => Some(Self::Null),
            Kind::Bool => node.as_bool().map(Self::Bool),
            Kind::Number => node.as_decimal().map(Self::Number),
            Kind::String => node.as_str().map(|text| Self::String(text.into())),
            _ if depth == MAX_DEPTH => None,
            Kind::Array => {
                Some(Self::Array(node.items().map(|item| Self::read(item, depth + 1)).collect()))
            }
            Kind::Object => {
                let mut members = Vec::with_capacity(node.members().count());
                members.extend(node.members().map(|(n, v)| (n.into(), Self::read(v, depth + 1))));
                members.sort_unstable();
                Some(Self::Object(members.into()))
            }
        };
        exact.unwrap_or_else(|| Self::Opaque(node.raw().into()))
    }
}

impl Node<'_> {
    /// What this value means.
    pub fn to_value(self) -> Value {
        Value::read(self, 0)
    }

    /// Whether two values mean the same, however they are spelled.
    pub fn same_value(self, other: Node<'_>) -> bool {
        self.raw() == other.raw() || self.to_value() == other.to_value()
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::Value::from(text);
        let comma = |position| if position == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::String(text) => write!(f, "{}", quoted(text)),
            Self::Opaque(text) => f.write_str(text),
            Self::Array(items) => {
                f.write_str("[")?;
                for (position, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(position))?;
                }
                f.write_str("]")
            }
            Self::Object(members) => {
                f.write_str("{")?;
                for (position, (name, value)) in members.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(position), quoted(name))?;
                }
                f.write_str("}")
            }
        }
    }
}
