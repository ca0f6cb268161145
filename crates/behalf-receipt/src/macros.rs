//! What families of types have in common.

/// `Display`, `Serialize` and decoding for a type that has `as_str` and `FromStr`.
macro_rules! text {
    ($name:ident) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl $crate::decode::Decode for $name {
            #[inline]
            fn decode(node: behalf_json::Node<'_>) -> $crate::decode::Decoded<'_, Self> {
                $crate::decode::parsed(node)
            }
        }
    };
}

/// [`text`] and `FromStr` for a type that has `as_str` and only these values.
macro_rules! vocabulary {
    ($name:ident, $values:expr) => {
        impl std::str::FromStr for $name {
            type Err = $crate::ParseError;

            #[inline]
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = $values.into_iter().find(|value| value.as_str() == text);
                found.ok_or_else(|| $crate::ParseError::one_of(&$values.map(Self::as_str)))
            }
        }

        $crate::macros::text!($name);
    };
}

/// Reading and writing for a whole receipt of one of these versions.
macro_rules! document {
    ($name:ident, $($version:expr),+) => {
        impl $name {
            /// Reads a receipt: strict JSON that satisfies the schema.
            pub fn from_slice(bytes: &[u8]) -> Result<Self, $crate::Error> {
                Self::from_node(behalf_json::Document::from_slice(bytes)?.root())
            }

            /// [`from_slice`](Self::from_slice) for JSON that is already indexed. Pointers in
            /// errors start at `node`.
            pub fn from_node(node: behalf_json::Node<'_>) -> Result<Self, $crate::Error> {
                node.check_strict()?;
                $crate::decode::Decode::decode(node)
                    .map_err(|fault| $crate::read::explain(fault, node, &[$($version),+]))
            }

            /// The receipt as JSON, unless [`from_slice`](Self::from_slice) would refuse that.
            ///
            /// This is for new receipts. A signature covers the bytes that were signed, which
            /// writing a receipt again need not reproduce.
            pub fn to_vec(&self) -> Result<Vec<u8>, $crate::Error> {
                let bytes = $crate::read::serialize(self)?;
                Self::from_slice(&bytes)?;
                Ok(bytes)
            }
        }

        /// Works with `serde_json` only, since other formats cannot hand over the exact text.
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
                let raw = Box::<serde_json::value::RawValue>::deserialize(json)?;
                Self::from_slice(raw.get().as_bytes()).map_err(serde::de::Error::custom)
            }
        }
    };
}

pub(crate) use {document, text, vocabulary};
