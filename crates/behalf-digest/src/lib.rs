//! SHA-256 in the two spellings that behalf's formats share: a [`Digest`] in lower-case hex names
//! bytes, and a [`Thumbprint`] in base64url names a key. Computing a key's thumbprint is
//! `behalf-dsse`'s job.
//!
//! ```
//! use behalf_digest::Digest;
//!
//! let digest = Digest::of("abc");
//! assert!(digest.to_string().starts_with("ba7816bf"));
//! assert_eq!(Digest::from_reference(&digest.reference()), Some(digest));
//! ```

mod digest;
mod thumbprint;

pub use digest::{Digest, Hasher};
pub use thumbprint::Thumbprint;

/// A text is not a digest or a thumbprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct ParseError(&'static str);
