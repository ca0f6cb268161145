use std::borrow::Cow;

use behalf_digest::Digest;

use crate::jws::Jws;

/// Where a check finds what a chain refers to: hop tokens, the ID token, a login statement.
pub trait Evidence {
    /// The bytes with this digest. The source must have checked that they hash to it.
    fn find(&self, digest: &Digest) -> Found<'_>;

    /// The tokens whose [`unverified_jti`] is `jti`, for a source that can search.
    fn tokens_with_jti(&self, _jti: &str) -> Vec<&str> {
        Vec::new()
    }
}

/// What an [`Evidence`] source has under a digest.
#[derive(Clone, Debug)]
pub enum Found<'a> {
    /// The bytes.
    Bytes(Cow<'a, [u8]>),
    /// More than [`MAX_TOKEN_BYTES`](crate::MAX_TOKEN_BYTES) bytes.
    TooLarge,
    /// Nothing.
    Absent,
}

/// A short list of tokens and blobs.
impl<T: AsRef<[u8]>> Evidence for Vec<T> {
    fn find(&self, digest: &Digest) -> Found<'_> {
        let found = self.iter().map(AsRef::as_ref).find(|bytes| Digest::of(bytes) == *digest);
        found.map_or(Found::Absent, |bytes| Found::Bytes(bytes.into()))
    }
}

/// The `jti` that a token claims, for indexing tokens before any is checked.
pub fn unverified_jti(token: &str) -> Option<String> {
    Some(Jws::hop(token.as_bytes()).ok()?.claims().ok()?.get("jti")?.as_str()?.into())
}
