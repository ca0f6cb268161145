use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use behalf_digest::Digest;
use behalf_dsse::PublicKey;
use serde::{Deserialize, Serialize};

/// The signed-note type byte of Ed25519.
const ED25519: u8 = 1;

/// A log's name and public key, written `name+id+key` as in C2SP signed-note.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct VerifierKey {
    name: String,
    key: PublicKey,
}

/// Why a text is not a [`VerifierKey`]. No message quotes the text, which may be a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifierKeyError {
    /// It is a signing key.
    #[error("this is a log's private key; give its verifier key, origin+hash+key")]
    Private,
    /// It does not have the three parts, or its key is not Ed25519.
    #[error("expected a log's Ed25519 verifier key, origin+hash+key")]
    Malformed,
    /// The name cannot stand in a signature line.
    #[error("a log's origin must not be empty, nor hold a space, a plus or a control character")]
    Name,
    /// The middle part is wrong.
    #[error("the hash in the verifier key does not belong to its origin and key")]
    WrongId,
}

impl VerifierKey {
    /// The verifier key of the log with this origin.
    pub fn new(origin: impl Into<String>, key: PublicKey) -> Result<Self, VerifierKeyError> {
        let name = origin.into();
        if name.is_empty()
            || name.contains(|c: char| c.is_whitespace() || c.is_control() || c == '+')
        {
            return Err(VerifierKeyError::Name);
        }
        Ok(Self { name, key })
    }

    /// The key's name, which is its log's origin.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The public key.
    pub fn key(&self) -> &PublicKey {
        &self.key
    }

    /// The four bytes that start this key's signatures.
    pub(super) fn id(&self) -> [u8; 4] {
        let hash =
            Digest::of_parts(&[self.name.as_bytes(), b"\n", &[ED25519], self.key.as_bytes()]);
        let [a, b, c, d, ..] = *hash.as_bytes();
        [a, b, c, d]
    }

    fn id_hex(&self) -> String {
        format!("{:08x}", u32::from_be_bytes(self.id()))
    }
}

impl FromStr for VerifierKey {
    type Err = VerifierKeyError;

    fn from_str(text: &str) -> Result<Self, VerifierKeyError> {
        let text = text.trim();
        if text.starts_with("PRIVATE+KEY+") {
            return Err(VerifierKeyError::Private);
        }
        let split = || {
            let (name, rest) = text.split_once('+')?;
            let (id, key) = rest.split_once('+')?;
            let key = STANDARD.decode(key).ok()?.strip_prefix(&[ED25519])?.try_into().ok()?;
            Some((name, id, PublicKey::from_bytes(key)))
        };
        let (name, id, key) = split().ok_or(VerifierKeyError::Malformed)?;
        let key = Self::new(name, key)?;
        if key.id_hex() == id { Ok(key) } else { Err(VerifierKeyError::WrongId) }
    }
}

impl fmt::Display for VerifierKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = STANDARD.encode([&[ED25519][..], self.key.as_bytes()].concat());
        write!(f, "{}+{}+{key}", self.name, self.id_hex())
    }
}

impl TryFrom<String> for VerifierKey {
    type Error = VerifierKeyError;

    fn try_from(text: String) -> Result<Self, VerifierKeyError> {
        text.parse()
    }
}

impl From<VerifierKey> for String {
    fn from(key: VerifierKey) -> Self {
        key.to_string()
    }
}
