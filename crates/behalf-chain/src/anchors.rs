use behalf_dsse::{Jwk, KeySet, PublicKey};
use serde::{Deserialize, Serialize};

/// Who may vouch for the root of a chain. With none, every root is at best asserted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Anchors {
    /// For behalf roots.
    pub identity_providers: Vec<IdentityProvider>,
    /// For draft roots.
    pub token_issuers: Vec<TokenIssuer>,
}

/// An OpenID Connect provider whose ID tokens are believed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IdentityProvider {
    /// Its `iss`.
    pub issuer: String,
    /// The client ids whose logins count.
    #[serde(default)]
    pub audiences: Vec<String>,
    /// Its signing keys, retired ones included.
    #[serde(default)]
    pub jwks: KeySet,
}

/// An issuer whose root tokens are believed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenIssuer {
    /// Its `iss`.
    pub issuer: String,
    /// Its signing keys.
    #[serde(default)]
    pub jwks: KeySet,
}

impl TokenIssuer {
    /// The issuer with this `iss` and these keys.
    pub fn new(issuer: impl Into<String>, keys: impl IntoIterator<Item = PublicKey>) -> Self {
        Self { issuer: issuer.into(), jwks: keys.into_iter().collect() }
    }
}

/// The keys that `kid` names, or with no `kid` all of them.
pub(crate) fn named<'a>(keys: &'a KeySet, kid: Option<&str>) -> impl Iterator<Item = &'a Jwk> {
    keys.keys.iter().filter(move |key| kid.is_none_or(|kid| key.is_named(kid)))
}
