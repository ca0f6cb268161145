use std::fmt;
use std::str::FromStr;

use ulid::{ULID_LEN, Ulid};

use crate::macros::text;
use crate::{ParseError, Timestamp};

/// A receipt's identifier: a ULID, as 26 upper-case characters of Crockford's base 32.
// Kept as text because the schema admits spellings that overflow a ULID's 128 bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReceiptId([u8; ULID_LEN]);

impl ReceiptId {
    /// The identifier for a receipt captured `at`, which counts as 1970 if it is earlier. `random`
    /// should come from a secure generator.
    pub fn new(at: &Timestamp, random: [u8; 10]) -> Self {
        let milliseconds = u64::try_from(at.unix_nanos() / 1_000_000).unwrap_or(0);
        let random = random.into_iter().fold(0, |bits, byte| bits << 8 | u128::from(byte));
        let mut text = [0; ULID_LEN];
        Ulid::from_parts(milliseconds, random).array_to_str(&mut text);
        Self(text)
    }

    /// The 26 characters.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl FromStr for ReceiptId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let allowed = |byte: &u8| {
            matches!(byte, b'0'..=b'9' | b'A'..=b'Z') && !matches!(byte, b'I' | b'L' | b'O' | b'U')
        };
        match <[u8; ULID_LEN]>::try_from(text.as_bytes()) {
            Ok(bytes) if bytes.iter().all(allowed) => Ok(Self(bytes)),
            _ => Err(ParseError::new("a ULID in 26 upper-case characters")),
        }
    }
}

impl fmt::Debug for ReceiptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ReceiptId({self})")
    }
}

text!(ReceiptId);
