use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Serialize, Serializer};

use crate::{Digest, ParseError};

/// A key's RFC 7638 thumbprint: 43 base64url characters.
// Kept as text because the receipt schema admits spellings that no 32 bytes encode to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thumbprint([u8; 43]);

impl Thumbprint {
    /// The 43 characters.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }

    /// The thumbprint URI of RFC 9278.
    pub fn uri(&self) -> String {
        format!("urn:ietf:params:oauth:jwk-thumbprint:sha-256:{self}")
    }
}

/// From the digest of a key's canonical JWK.
impl From<Digest> for Thumbprint {
    fn from(digest: Digest) -> Self {
        let mut text = [0; 43];
        let written = URL_SAFE_NO_PAD.encode_slice(digest.as_bytes(), &mut text);
        debug_assert_eq!(written, Ok(text.len()));
        Self(text)
    }
}

impl FromStr for Thumbprint {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let allowed = |byte: &u8| byte.is_ascii_alphanumeric() | matches!(byte, b'-' | b'_');
        match <[u8; 43]>::try_from(text.as_bytes()) {
            Ok(bytes) if bytes.iter().fold(true, |all, byte| all & allowed(byte)) => {
                Ok(Self(bytes))
            }
            _ => Err(ParseError("a key thumbprint in 43 base64url characters")),
        }
    }
}

impl fmt::Display for Thumbprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Thumbprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Thumbprint({self})")
    }
}

impl Serialize for Thumbprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
