//! JSON Schema's integers, which have no bound and may be spelled `1.0` or `1e3`.

use std::fmt;

use behalf_json::{Decimal, Node};
use serde::Serialize;

use crate::decode::{Decode, Decoded, Fault, bounded};

macro_rules! whole_number {
    ($(#[$docs:meta])* $name:ident, $primitive:ty) => {
        $(#[$docs])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[serde(transparent)]
        pub struct $name(Decimal);

        impl $name {
            /// The value, if it fits.
            pub fn to_i64(&self) -> Option<i64> {
                self.0.to_i64()
            }

            /// The value, if it fits.
            pub fn to_u64(&self) -> Option<u64> {
                self.0.to_u64()
            }

            /// The exact value.
            pub fn as_decimal(&self) -> &Decimal {
                &self.0
            }
        }

        impl From<$primitive> for $name {
            fn from(value: $primitive) -> Self {
                Self(value.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }
    };
}

whole_number! {
    /// An integer of any size.
    Integer, i64
}

whole_number! {
    /// An integer of any size that is not negative.
    Unsigned, u64
}

impl Decode for Integer {
    #[inline]
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        let whole = node.as_decimal().filter(Decimal::is_integer);
        whole.map(Self).ok_or_else(|| Fault::expected(node, "an integer"))
    }
}

impl Decode for Unsigned {
    #[inline]
    fn decode(node: Node<'_>) -> Decoded<'_, Self> {
        let Integer(whole) = Integer::decode(node)?;
        let holds = whole >= Decimal::from(0i64);
        bounded(node, Self(whole), holds, "an integer of at least 0")
    }
}
