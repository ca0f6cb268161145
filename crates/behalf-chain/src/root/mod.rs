//! What vouches for the first hop: a person's login, or a pinned token issuer.

mod id_token;
mod signature;
mod statement;

use std::sync::Arc;

use behalf_digest::Digest;
use behalf_dsse::Jwk;
pub(crate) use id_token::IdToken;
pub use id_token::unverified_name;
use quick_cache::sync::Cache;
pub(crate) use statement::find_backing;
pub use statement::is_login_statement;

use crate::Method::*;
use crate::anchors::named;
use crate::invariants::Link;
use crate::limits::Nanos;
use crate::token::Token;
use crate::{Anchors, Evidence, Found, Profile, Verdict, jws};

/// How many checked ID tokens are remembered. One login backs many chains.
const REMEMBERED_LOGINS: usize = 1024;

#[derive(Debug)]
pub(crate) struct Roots {
    pub(crate) anchors: Anchors,
    signatures: signature::Signatures,
    logins: Cache<Digest, Result<Arc<IdToken>, Verdict>>,
}

impl Roots {
    pub(crate) fn new(anchors: Anchors) -> Self {
        let capacity = if anchors.identity_providers.is_empty() { 1 } else { REMEMBERED_LOGINS };
        Self { anchors, signatures: Default::default(), logins: Cache::new(capacity) }
    }

    pub(crate) fn warm_up(&self) {
        let mut keys =
            self.anchors.identity_providers.iter().flat_map(|provider| &provider.jwks.keys);
        keys.find(|key| key.ed25519().is_none())
            .into_iter()
            .for_each(|key| self.signatures.prepare(key));
    }

    /// Passes a root that is vouched for, with the time of its login if it rests on one.
    pub(crate) fn check(
        &self,
        root: &Link<'_>,
        profile: Option<Profile>,
        evidence: &dyn Evidence,
    ) -> Result<Option<Nanos>, Verdict> {
        let login_at = match (profile, root.backing.token()) {
            (Some(Profile::Draft), Some(token)) => self.issuer(token).map(|()| None),
            (Some(Profile::Draft), None) => Ok(None),
            _ => self.login(root, evidence).map(Some),
        }?;
        NoRootMaterial.unless(root.hop.trigger.is_none(), "a trigger started it, not a person")?;
        Ok(login_at)
    }

    fn issuer(&self, token: &Token) -> Result<(), Verdict> {
        let issuers =
            self.anchors.token_issuers.iter().filter(|it| Some(&*it.issuer) == token.issuer());
        let keys: Vec<_> =
            issuers.flat_map(|it| named(&it.jwks, token.jws.kid.as_deref())).collect();
        RootMaterialIncomplete
            .unless(!keys.is_empty(), "its issuer or that issuer's key is not pinned")?;
        let mut results = keys.iter().filter_map(|key| Some(token.jws.verify(key.ed25519()?)));
        let Some(first) = results
            .next()
            .filter(|_| token.jws.is_eddsa() || keys.iter().all(|key| key.ed25519().is_some()))
        else {
            return Err(UnsupportedKeyType.because("its issuer's key is not Ed25519"));
        };
        results.fold(first, Result::or).map_err(|problem| SignatureInvalid.because(problem))
    }

    fn login(&self, root: &Link<'_>, evidence: &dyn Evidence) -> Result<Nanos, Verdict> {
        let no_login = || NoRootMaterial.because("it names no login");
        let binding = root.hop.root_principal_binding.as_ref().ok_or_else(no_login)?;
        let Some(jkt) = root.holder.as_ref().ok().and_then(Jwk::thumbprint) else {
            return Err(UnsupportedKeyType.because("its key has no thumbprint"));
        };
        let bound = binding.nonce.as_ref().is_none_or(|nonce| nonce == jkt.as_str())
            && binding.device_jkt.is_none_or(|device| device == jkt);
        RootPredicateFailed.unless(bound, "its login binding names another key")?;

        let digest = binding.id_token_ref.ok_or_else(no_login)?;
        let token = match evidence.find(&digest) {
            Found::Bytes(bytes) => self
                .logins
                .get_or_insert_with(&digest, || Ok::<_, Verdict>(self.open(&bytes)))??,
            Found::TooLarge => return Err(id_token::malformed(jws::TOO_LARGE)),
            Found::Absent => {
                return Err(RootMaterialIncomplete.because("its ID token is not at hand"));
            }
        };
        token.vouches_for(jkt, &root.hop.credential)
    }

    /// The ID token, if a pinned provider signed it.
    fn open(&self, bytes: &[u8]) -> Result<Arc<IdToken>, Verdict> {
        let (token, jws) = IdToken::parse(bytes)?;
        self.signatures.check(&jws, &token.pinned_keys(&self.anchors, jws.kid.as_deref())?)?;
        Ok(Arc::new(token.trimmed()))
    }
}
