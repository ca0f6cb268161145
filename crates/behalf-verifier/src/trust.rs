use std::collections::BTreeMap;
use std::io::Read;

use behalf_chain::{Anchors, IdentityProvider, TokenIssuer};
use behalf_dsse::{Jwk, JwkError, KeySet, PublicKey, Thumbprint};
use behalf_json::{Document, Kind};
use behalf_log::tlog::{VerifierKey, VerifierKeyError};
use serde::{Deserialize, Serialize};

use crate::KeyTrust;

/// The keys that are believed. They come from outside the evidence, whose own keys prove only that
/// it agrees with itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trust {
    emitters: BTreeMap<Thumbprint, PublicKey>,
    logs: Vec<VerifierKey>,
    pub(crate) anchors: Anchors,
    accepts_embedded: bool,
}

/// Why a trust, key or verifier-key file was refused. No message quotes key material.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrustError {
    /// It is not text.
    #[error("it is not text in UTF-8, or in UTF-16 with a byte-order mark")]
    NotText,
    /// It is a private key in PEM.
    #[error("it holds a private key in PEM; give public keys only, as JWKs")]
    PrivatePem,
    /// It is not a JSON object with each member once.
    #[error(transparent)]
    Json(#[from] behalf_json::Error),
    /// A member is unknown or has the wrong form.
    #[error(transparent)]
    Shape(#[from] serde_json::Error),
    /// A key was refused.
    #[error(transparent)]
    Key(#[from] JwkError),
    /// An emitter's key lacks this member, which may be mistyped.
    #[error("a key under \"emitters\" has no {0:?}")]
    IncompleteKey(&'static str),
    /// A log's key was refused.
    #[error(transparent)]
    LogKey(#[from] VerifierKeyError),
    /// It is another kind of file.
    #[error("{0}")]
    WrongKind(&'static str),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TrustFile {
    emitters: KeySet,
    logs: Vec<VerifierKey>,
    identity_providers: Vec<IdentityProvider>,
    token_issuers: Vec<TokenIssuer>,
}

impl Trust {
    /// Believes no key. Tampering still shows, but nothing is intact.
    pub fn nothing() -> Self {
        Self {
            emitters: BTreeMap::new(),
            logs: Vec::new(),
            anchors: Anchors::default(),
            accepts_embedded: false,
        }
    }

    /// Reads a trust file: `emitters`, `logs`, `identity_providers` and `token_issuers`.
    pub fn from_json(file: impl AsRef<[u8]>) -> Result<Self, TrustError> {
        let text = as_text(file.as_ref())?;
        match Document::strict(text.as_bytes())?.root().kind() {
            Kind::Object => {}
            other => return Err(behalf_json::Error::NotAnObject(other).into()),
        }
        match KeySet::from_json(text.as_bytes()) {
            Err(private @ JwkError::Private(_)) => return Err(private.into()),
            Ok(_) => {
                return Err(TrustError::WrongKind(
                    "it is a key set, not a trust file: give it with --keys",
                ));
            }
            Err(_) => {}
        }
        let TrustFile { emitters, logs, identity_providers, token_issuers } =
            serde_json::from_str(&text)?;
        // A provider's set may have keys that we pass over, but each of these was meant to count.
        if let Some(member) = emitters.keys.iter().find_map(lacking) {
            return Err(TrustError::IncompleteKey(member));
        }
        let mut trust = Self {
            logs,
            anchors: Anchors { identity_providers, token_issuers },
            ..Self::nothing()
        };
        emitters.ed25519().for_each(|key| trust.pin_emitter(key.clone()));
        Ok(trust)
    }

    /// Reads whichever `file` is: a trust file, a key set, one public JWK, or a log's verifier key.
    pub fn from_any(file: impl AsRef<[u8]>) -> Result<Self, TrustError> {
        let (text, mut trust) = (as_text(file.as_ref())?, Self::nothing());
        if !text.trim_start().starts_with('{') {
            return match trust.pin_log_from(text) {
                Err(TrustError::LogKey(VerifierKeyError::Malformed)) => Err(TrustError::WrongKind(
                    "it is neither one JSON object nor a log's verifier key",
                )),
                pinned => pinned.map(|()| trust),
            };
        }
        let has = |name| Document::parse(&text).is_ok_and(|it| it.root().get(name).is_some());
        let keys = match (has("keys"), has("kty")) {
            (true, _) => text,
            (_, true) => format!(r#"{{"keys":[{text}]}}"#),
            _ => return Self::from_json(text),
        };
        trust.pin_emitters_from(keys).map(|()| trust)
    }

    /// The trust file that pins the same keys.
    pub fn to_json(&self) -> Result<String, serde_json::Error> {
        let Anchors { identity_providers, token_issuers } = self.anchors.clone();
        let (emitters, logs) = (self.emitters.values().cloned().collect(), self.logs.clone());
        serde_json::to_string_pretty(&TrustFile {
            emitters,
            logs,
            identity_providers,
            token_issuers,
        })
    }

    /// Believes receipts that `key` signs.
    pub fn pin_emitter(&mut self, key: PublicKey) {
        self.emitters.insert(key.thumbprint(), key);
    }

    /// Pins the Ed25519 keys of a JWKS or a `{"jkt","jwk"}` set as emitters, and skips any others.
    pub fn pin_emitters_from(&mut self, file: impl AsRef<[u8]>) -> Result<(), TrustError> {
        let keys = KeySet::from_json(as_text(file.as_ref())?.as_bytes()).map_err(|error| {
            match Self::from_json(file) {
                Ok(_) => {
                    TrustError::WrongKind("it is a trust file, not a key set: give it with --trust")
                }
                Err(_) => error.into(),
            }
        })?;
        keys.ed25519().for_each(|key| self.pin_emitter(key.clone()));
        Ok(())
    }

    /// Believes checkpoints and export heads that `key` signs for its origin.
    pub fn pin_log(&mut self, key: VerifierKey) {
        push_new(&mut self.logs, key);
    }

    /// Pins the log whose verifier key, `origin+hash+key`, is in `file`.
    pub fn pin_log_from(&mut self, file: impl AsRef<[u8]>) -> Result<(), TrustError> {
        self.pin_log(as_text(file.as_ref())?.parse()?);
        Ok(())
    }

    /// Believes logins at `provider`. Keys pinned earlier for the same issuer and clients stay,
    /// since logins that they signed must verify after the provider retires them.
    pub fn pin_identity_provider(&mut self, provider: IdentityProvider) {
        let providers = &mut self.anchors.identity_providers;
        match providers
            .iter_mut()
            .find(|it| it.issuer == provider.issuer && it.audiences == provider.audiences)
        {
            Some(pinned) => {
                provider.jwks.keys.into_iter().for_each(|key| push_new(&mut pinned.jwks.keys, key))
            }
            None => providers.push(provider),
        }
    }

    /// Believes root tokens from `issuer`.
    pub fn pin_token_issuer(&mut self, issuer: TokenIssuer) {
        push_new(&mut self.anchors.token_issuers, issuer);
    }

    /// Also believes the emitter and log keys that evidence carries, unless its origin has a
    /// pinned key. Anyone can then forge evidence that is called intact.
    pub fn dangerously_accept_embedded_keys(&mut self) {
        self.accepts_embedded = true;
    }

    /// Pins everything that `other` does.
    pub fn merge(&mut self, other: Self) {
        self.emitters.extend(other.emitters);
        other.logs.into_iter().for_each(|key| self.pin_log(key));
        other.anchors.identity_providers.into_iter().for_each(|it| self.pin_identity_provider(it));
        other.anchors.token_issuers.into_iter().for_each(|it| self.pin_token_issuer(it));
    }

    /// Unpins what `name` names: an emitter's thumbprint, a log's origin or verifier key, or an
    /// issuer. Says whether it named anything.
    pub fn unpin(&mut self, name: &str) -> bool {
        let before = self.clone();
        self.emitters.retain(|thumbprint, _| thumbprint.as_str() != name);
        self.logs.retain(|key| key.name() != name && key.to_string() != name);
        self.anchors.identity_providers.retain(|it| it.issuer != name);
        self.anchors.token_issuers.retain(|it| it.issuer != name);
        *self != before
    }

    /// The pinned emitters.
    pub fn emitters(&self) -> impl Iterator<Item = &PublicKey> {
        self.emitters.values()
    }

    /// The pinned logs.
    pub fn logs(&self) -> &[VerifierKey] {
        &self.logs
    }

    /// Who may vouch for the root of a chain.
    pub fn anchors(&self) -> &Anchors {
        &self.anchors
    }

    pub(crate) fn emitter(&self, thumbprint: &Thumbprint) -> Option<&PublicKey> {
        self.emitters.get(thumbprint)
    }

    pub(crate) fn logs_for(&self, origin: &str) -> impl Iterator<Item = &VerifierKey> {
        self.logs.iter().filter(move |key| key.name() == origin)
    }

    pub(crate) fn pins_a_log(&self) -> bool {
        !self.logs.is_empty()
    }

    /// What a key is worth that is only carried, by evidence from `origin` or from no log.
    pub(crate) fn of_carried(&self, origin: Option<&str>) -> KeyTrust {
        let unpinned = origin.is_none_or(|origin| self.logs_for(origin).next().is_none());
        if self.accepts_embedded && unpinned { KeyTrust::Embedded } else { KeyTrust::NotPinned }
    }
}

fn lacking(key: &Jwk) -> Option<&'static str> {
    let key = key.as_json().to_value();
    let has_curve =
        key.get("kty").and_then(|kty| kty.as_str()).is_some_and(|kty| ["OKP", "EC"].contains(&kty));
    ["kty"].into_iter().chain(has_curve.then_some("crv")).find(|member| key.get(member).is_none())
}

fn as_text(file: &[u8]) -> Result<String, TrustError> {
    let mut text = String::new();
    behalf_json::as_utf8(file).read_to_string(&mut text).map_err(|_| TrustError::NotText)?;
    if text.contains("PRIVATE KEY-----") { Err(TrustError::PrivatePem) } else { Ok(text) }
}

fn push_new<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}
