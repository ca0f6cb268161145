//! Signed envelopes: DSSE 1.0.2's pre-authentication encoding, Ed25519 keys (RFC 8032) as JWKs
//! (RFC 8037) with thumbprints (RFC 7638), and two ways to write an envelope down, standard DSSE
//! and behalf's stored form.
//!
//! This crate knows nothing of receipts, nor of which keys deserve trust. Every signature check
//! has the verdict of `ed25519_dalek::VerifyingKey::verify_strict`.
//!
//! ```
//! use behalf_dsse::{Envelope, PrivateKey, Sealed};
//! use behalf_json::Document;
//!
//! let key = PrivateKey::from_seed(&[7; 32]);
//! let stored = Sealed::new("example/json", br#"{"a": 1}"#, &key)?.to_stored()?;
//!
//! let document = Document::parse(&stored)?;
//! let envelope = Envelope::read(document.root())?;
//! assert_eq!(envelope.open("example/json", key.public_key())?.payload(), br#"{"a": 1}"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod envelope;
mod fast;
mod jwk;
mod key;
mod pae;
mod seal;
mod signer;

pub use behalf_digest::Thumbprint;
pub use envelope::{
    Envelope, EnvelopeError, KeyedSignature, MAX_SIGNATURES, OpenError, STORED_FORM,
};
pub use fast::verify_each;
pub use jwk::{Jwk, JwkError, KeySet};
pub use key::{PublicKey, Signature};
pub use pae::Pae;
pub use seal::{NotVerbatim, Sealed, Unsealed};
pub use signer::{PrivateKey, SignError, Signer};
