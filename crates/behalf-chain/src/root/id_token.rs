use std::collections::BTreeSet;
use std::fmt::Display;

use behalf_digest::Digest;
use behalf_dsse::{Jwk, Thumbprint};
use behalf_json::{Decimal, Excerpt, Value};
use behalf_receipt::Credential;

use crate::Method::{RootMaterialIncomplete, RootPredicateFailed};
use crate::anchors::named;
use crate::jws::Jws;
use crate::limits::{Nanos, nanos};
use crate::{Anchors, IdentityProvider, Verdict};

const SUBJECT_PREFIX: &str = "oidc-sub-digest:";

/// An OpenID Connect ID token. Its claims are read here and not by a JOSE library, so that
/// repeated claims, a missing audience and huge times all get a verdict.
#[derive(Debug)]
pub(crate) struct IdToken {
    claims: Value,
}

/// What an ID token calls its person: `name` and `email`, else `preferred_username`, else `sub`.
/// Nothing is checked.
pub fn unverified_name(id_token: &[u8]) -> Option<String> {
    let (token, _) = IdToken::parse(id_token).ok()?;
    match [token.text("name"), token.text("email")] {
        [Some(name), Some(email)] => Some(format!("{name} <{email}>")),
        [name, email] => name
            .or(email)
            .or(token.text("preferred_username"))
            .or(token.text("sub"))
            .map(String::from),
    }
}

pub(super) fn malformed(problem: impl Display) -> Verdict {
    RootPredicateFailed.because(format!("its ID token is malformed: {problem}"))
}

impl IdToken {
    /// Gives the claims, and the JWS whose signature has yet to be checked.
    pub(crate) fn parse(bytes: &[u8]) -> Result<(Self, Jws), Verdict> {
        let jws = Jws::hop(bytes).map_err(malformed)?;
        Ok((Self { claims: jws.claims().map_err(malformed)? }, jws))
    }

    /// Drops the claims that no check reads, such as a name or a long list of groups.
    pub(super) fn trimmed(self) -> Self {
        let read = |name: &str| ["iss", "sub", "iat", "nonce", "amr", "auth_time"].contains(&name);
        let claims =
            self.claims.as_object().unwrap_or_default().iter().filter(|(name, _)| read(name));
        Self { claims: Value::Object(claims.cloned().collect()) }
    }

    /// The keys that may have signed it: those of its issuer, where that is pinned for its client.
    pub(super) fn pinned_keys<'a>(
        &self,
        anchors: &'a Anchors,
        kid: Option<&str>,
    ) -> Result<Vec<&'a Jwk>, Verdict> {
        let issuer = self.text("iss");
        let unpinned = |what| {
            let issuer = Excerpt(issuer.unwrap_or_default());
            Err(RootMaterialIncomplete.because(format!("{what} {issuer} is not pinned")))
        };
        let providers = anchors.identity_providers.iter().filter(|it| Some(&*it.issuer) == issuer);
        let for_client = providers.clone().filter(|provider| self.is_for_client_of(provider));
        let keys: Vec<_> = for_client.clone().flat_map(|it| named(&it.jwks, kid)).collect();
        match (providers.count(), for_client.count(), keys.len()) {
            (0, ..) => unpinned("the identity provider"),
            (_, 0, _) => unpinned("the login's client at"),
            (.., 0) => unpinned("the login's signing key at"),
            _ => Ok(keys),
        }
    }

    fn is_for_client_of(&self, provider: &IdentityProvider) -> bool {
        let pinned =
            |client: &Value| provider.audiences.iter().any(|own| Some(&**own) == client.as_str());
        let audiences =
            self.claims.get("aud").map(|aud| aud.as_array().unwrap_or(std::slice::from_ref(aud)));
        audiences.unwrap_or_default().iter().any(pinned)
            && self.claims.get("azp").is_none_or(pinned)
    }

    /// Checks that the login is for the key `jkt` and bears out `credential`. Gives its time.
    pub(super) fn vouches_for(
        &self,
        jkt: Thumbprint,
        credential: &Credential,
    ) -> Result<Nanos, Verdict> {
        let (issuer, subject, issued_at) = self.identity(jkt)?;
        let stated_subject =
            credential.id.strip_prefix(SUBJECT_PREFIX).and_then(|hex| hex.parse().ok());
        let same_methods = |stated: &[String]| {
            self.methods()
                .is_some_and(|own| BTreeSet::from_iter(&own) == BTreeSet::from_iter(stated))
        };
        let agreements = [
            ("issuer", credential.issuer == issuer),
            ("id", stated_subject.is_none_or(|stated: Digest| stated == subject)),
            ("amr", credential.amr.as_deref().is_none_or(same_methods)),
            (
                "auth_time",
                credential
                    .auth_time
                    .as_ref()
                    .is_none_or(|at| Some(at.as_decimal()) == self.number("auth_time")),
            ),
        ];
        if let Some((member, _)) = agreements.into_iter().find(|(_, agrees)| !agrees) {
            return Err(RootPredicateFailed
                .because(format!("its credential's {member} contradicts its ID token")));
        }
        RootMaterialIncomplete.unless(
            stated_subject.is_some(),
            "its credential's id is not a digest of the login's subject",
        )?;
        Ok(issued_at)
    }

    /// The credential of a root for the key `jkt`. It names nobody: the subject is hashed.
    pub(crate) fn credential(&self, jkt: Thumbprint) -> Result<Credential, Verdict> {
        let (issuer, subject, _) = self.identity(jkt)?;
        let seconds = |name| self.number(name).and_then(Decimal::to_i64);
        let exp = seconds("exp").ok_or_else(|| malformed("it has no usable \"exp\""))?;
        Ok(Credential {
            jkt: Some(jkt),
            auth_time: seconds("auth_time").map(Into::into),
            amr: self.methods(),
            ..Credential::new(issuer, "oidc-id-token", format!("{SUBJECT_PREFIX}{subject}"), exp)
        })
    }

    /// The issuer, the digest of the subject and the time, of a login for the key `jkt`.
    fn identity(&self, jkt: Thumbprint) -> Result<(&str, Digest, Nanos), Verdict> {
        let (Some(issuer), Some(subject), Some(iat)) =
            (self.text("iss"), self.text("sub"), self.number("iat"))
        else {
            return Err(malformed("it lacks \"iss\", \"sub\" or \"iat\""));
        };
        let for_key = self.text("nonce") == Some(jkt.as_str());
        RootPredicateFailed.unless(for_key, "its ID token's nonce is not its key's thumbprint")?;
        Ok((issuer, Digest::of_parts(&[issuer.as_bytes(), b"\n", subject.as_bytes()]), nanos(iat)))
    }

    fn methods(&self) -> Option<Vec<String>> {
        self.claims
            .get("amr")?
            .as_array()?
            .iter()
            .map(|method| method.as_str().map(String::from))
            .collect()
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.claims.get(name)?.as_str()
    }

    fn number(&self, name: &str) -> Option<&Decimal> {
        self.claims.get(name)?.as_decimal()
    }
}
