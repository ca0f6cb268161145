//! An ID token's signature: the one check that needs OpenSSL.

use behalf_dsse::Jwk;
#[cfg(feature = "oidc")]
use {
    behalf_json::Raw,
    josekit::jws::JwsVerifier,
    std::collections::hash_map::{Entry, HashMap},
    std::sync::{Arc, Mutex, PoisonError},
};

use crate::jws::Jws;
use crate::{Method, Verdict};

/// Checks signatures, keeping each pinned key as OpenSSL has read it: that takes ten times as long
/// as a check.
#[derive(Debug, Default)]
pub(super) struct Signatures {
    #[cfg(feature = "oidc")]
    verifiers: Mutex<HashMap<(String, Raw), Arc<dyn JwsVerifier>>>,
}

#[cfg(not(feature = "oidc"))]
impl Signatures {
    pub(super) fn check(&self, _: &Jws, _: &[&Jwk]) -> Result<(), Verdict> {
        Err(Method::RootMaterialIncomplete.because("this build lacks the `oidc` feature"))
    }

    pub(super) fn prepare(&self, _: &Jwk) {}
}

#[cfg(feature = "oidc")]
impl Signatures {
    pub(super) fn check(&self, token: &Jws, keys: &[&Jwk]) -> Result<(), Verdict> {
        let holds = |key: &&Jwk| match key.ed25519() {
            // josekit would accept a small-order key.
            Some(key) => token.verify(key).is_ok(),
            None => self.kept(&token.alg, key).is_some_and(|verifier| {
                verifier.verify(token.signing_input(), &token.signature).is_ok()
            }),
        };
        let problem = "its ID token's signature does not verify, or its algorithm is not allowed";
        Method::RootPredicateFailed.unless(keys.iter().any(holds), problem)
    }

    /// Reads a key for the algorithm that its type most often goes with.
    pub(super) fn prepare(&self, key: &Jwk) {
        let _ = self.kept("RS256", key).or_else(|| self.kept("ES256", key));
    }

    /// Only pinned keys and allowed algorithms are kept, so the map is bounded.
    fn kept(&self, alg: &str, key: &Jwk) -> Option<Arc<dyn JwsVerifier>> {
        let mut verifiers = self.verifiers.lock().unwrap_or_else(PoisonError::into_inner);
        Some(Arc::clone(match verifiers.entry((alg.into(), key.as_json().clone())) {
            Entry::Occupied(kept) => kept.into_mut(),
            Entry::Vacant(place) => place.insert(verifier(alg, key)?.into()),
        }))
    }
}

#[cfg(feature = "oidc")]
fn verifier(alg: &str, key: &Jwk) -> Option<Box<dyn JwsVerifier>> {
    use josekit::jws::{ES256, ES384, EdDSA, PS256, PS384, PS512, RS256, RS384, RS512};
    // josekit refuses a whole key over a member that it never uses, such as a padded `x5t`.
    const USED: [&str; 9] = ["kty", "crv", "x", "y", "n", "e", "alg", "use", "key_ops"];
    let key = key.as_json().to_value();
    let used = key.as_object()?.iter().filter(|(name, _)| USED.contains(&&**name));
    let key = behalf_json::Value::Object(used.cloned().collect());
    let key = josekit::jwk::Jwk::from_bytes(key.to_string()).ok()?;
    Some(match alg {
        "RS256" => Box::new(RS256.verifier_from_jwk(&key).ok()?),
        "RS384" => Box::new(RS384.verifier_from_jwk(&key).ok()?),
        "RS512" => Box::new(RS512.verifier_from_jwk(&key).ok()?),
        "PS256" => Box::new(PS256.verifier_from_jwk(&key).ok()?),
        "PS384" => Box::new(PS384.verifier_from_jwk(&key).ok()?),
        "PS512" => Box::new(PS512.verifier_from_jwk(&key).ok()?),
        "ES256" => Box::new(ES256.verifier_from_jwk(&key).ok()?),
        "ES384" => Box::new(ES384.verifier_from_jwk(&key).ok()?),
        "EdDSA" => Box::new(EdDSA.verifier_from_jwk(&key).ok()?),
        _ => return None,
    })
}
