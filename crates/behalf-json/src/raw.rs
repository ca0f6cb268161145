use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;

use crate::{Document, Error, Node, Value};

/// One JSON value, kept exactly as it was written. Equality compares the text.
///
/// It passes verbatim through `serde_json`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Raw(Box<str>);

impl Raw {
    /// The compact JSON of `value`.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Result<Self, serde_json::Error> {
        serde_json::to_string(value).map(|text| Self(text.into()))
    }

    /// The exact text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What the text means.
    pub fn to_value(&self) -> Value {
        Document::parse(&self.0)
            .map_or_else(|_| Value::Opaque(self.0.clone()), |parsed| parsed.root().to_value())
    }

    /// The same value on one line: white space between tokens goes, and every token stays.
    pub fn compact(&self) -> Self {
        let (mut in_string, mut escaped) = (false, false);
        let keep = |character: &char| {
            let kept = in_string || !character.is_ascii_whitespace();
            in_string ^= *character == '"' && !escaped;
            escaped = *character == '\\' && !escaped;
            kept
        };
        Self(self.0.chars().filter(keep).collect())
    }
}

impl From<Node<'_>> for Raw {
    fn from(node: Node<'_>) -> Self {
        Self(node.raw().into())
    }
}

impl From<serde_json::Value> for Raw {
    fn from(value: serde_json::Value) -> Self {
        Self(value.to_string().into())
    }
}

impl FromStr for Raw {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Document::parse(text)?.root().into())
    }
}

impl fmt::Display for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0)
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|text| Self(text.into()))
    }
}
