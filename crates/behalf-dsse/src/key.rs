use std::fmt;
use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_digest::{Digest, Thumbprint};

use serde::{Serialize, Serializer};

use crate::fast::{self, Usable};

/// An Ed25519 signature.
pub type Signature = [u8; 64];

/// An Ed25519 public key. It serialises as its JWK.
///
/// Clones share their state, and a key that checks many signatures gets faster at it, so keep a
/// key and do not parse it anew.
#[derive(Clone)]
pub struct PublicKey(Arc<Shared>);

struct Shared {
    bytes: [u8; 32],
    thumbprint: Thumbprint,
    /// Decoded on first use, since evidence may list far more keys than it uses.
    usable: OnceLock<Option<Box<Usable>>>,
}

impl PublicKey {
    /// The key with this encoding. Any bytes are taken: see [`is_usable`](Self::is_usable).
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        let x = URL_SAFE_NO_PAD.encode(bytes);
        let canonical = [br#"{"crv":"Ed25519","kty":"OKP","x":""#, x.as_bytes(), br#""}"#];
        let thumbprint = Digest::of_parts(&canonical).into();
        Self(Arc::new(Shared { bytes, thumbprint, usable: OnceLock::new() }))
    }

    /// The key's 32 bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0.bytes
    }

    /// The key's RFC 7638 thumbprint.
    pub fn thumbprint(&self) -> Thumbprint {
        self.0.thumbprint
    }

    /// False for a small-order point and for bytes that are no point. Such a key verifies nothing.
    pub fn is_usable(&self) -> bool {
        self.usable().is_some()
    }

    /// Whether `signature` holds over the parts of `message` joined.
    #[must_use]
    pub fn verifies(&self, message: &[&[u8]], signature: &Signature) -> bool {
        fast::verify_one(self, message, signature)
    }

    pub(crate) fn usable(&self) -> Option<&Usable> {
        self.0.usable.get_or_init(|| Usable::decode(&self.0.bytes).map(Box::new)).as_deref()
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for PublicKey {}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({})", self.thumbprint())
    }
}

impl Serialize for PublicKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let x = URL_SAFE_NO_PAD.encode(self.as_bytes());
        serializer.collect_map([("crv", "Ed25519"), ("kty", "OKP"), ("x", &x)])
    }
}
