use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_digest::{Digest, Thumbprint};
use behalf_json::{Document, Excerpt, Kind, Node, Raw};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::PublicKey;

/// The members that only private and symmetric keys have (RFC 7518 §6).
const PRIVATE_MEMBERS: [&str; 8] = ["d", "p", "q", "dp", "dq", "qi", "oth", "k"];

/// Why a key or a key set was refused. No message quotes key material.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JwkError {
    /// It is not a JSON object with each member once.
    #[error(transparent)]
    Json(#[from] behalf_json::Error),
    /// A public key was wanted.
    #[error("it holds a private key (the member \"{0}\"); give the public key only")]
    Private(&'static str),
    /// A private key was wanted.
    #[error("it is not an Ed25519 private JWK whose \"d\" matches its \"x\"")]
    NotPrivate,
    /// An Ed25519 key's `x` is wrong.
    #[error("an Ed25519 key's \"x\" must be 32 bytes in unpadded base64url")]
    BadCoordinate,
    /// A `{"jkt","jwk"}` entry names another key than it holds.
    #[error("the key listed as {} has another thumbprint", Excerpt(.0))]
    WrongThumbprint(String),
    /// A key set has no `keys`.
    #[error("expected a key set, {{\"keys\": [JWK, …]}}")]
    NotASet,
}

/// A public JWK of any type. Only Ed25519 keys can verify here; others keep their text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jwk {
    text: Raw,
    kid: Option<String>,
    thumbprint: Option<Thumbprint>,
    ed25519: Option<PublicKey>,
}

impl Jwk {
    /// Reads a JWK, refusing one with private material.
    pub fn read(node: Node<'_>) -> Result<Self, JwkError> {
        refuse_private(node)?;
        Self::public_part(node)
    }

    /// Reads an entry of a key set: a JWK, or `{"jkt","jwk"}` with a thumbprint that must match.
    pub fn read_entry(node: Node<'_>) -> Result<Self, JwkError> {
        let [jkt, jwk] = node.pick(["jkt", "jwk"])?;
        let jwk = Self::read(jwk.unwrap_or(node))?;
        match jkt.map(|stated| stated.as_str().unwrap_or_default()) {
            Some(stated) if jwk.thumbprint.is_none_or(|own| own.as_str() != stated) => {
                Err(JwkError::WrongThumbprint(stated.into()))
            }
            _ => Ok(jwk),
        }
    }

    pub(crate) fn public_part(node: Node<'_>) -> Result<Self, JwkError> {
        let text = |member: Option<Node<'_>>| Some(member?.as_str()?.into_owned());
        let [kty, crv, x, kid] = node.pick(["kty", "crv", "x", "kid"])?.map(text);
        let ed25519 = match (kty.as_deref(), crv.as_deref()) {
            (Some("OKP"), Some("Ed25519")) => {
                let bytes = x.and_then(|x| URL_SAFE_NO_PAD.decode(x).ok()?.try_into().ok());
                Some(PublicKey::from_bytes(bytes.ok_or(JwkError::BadCoordinate)?))
            }
            _ => None,
        };
        let thumbprint = match &ed25519 {
            Some(key) => Some(key.thumbprint()),
            None => kty.and_then(|kty| foreign_thumbprint(&kty, node)),
        };
        Ok(Self { text: node.into(), kid, thumbprint, ed25519 })
    }

    /// The key, if it is an Ed25519 key.
    pub fn ed25519(&self) -> Option<&PublicKey> {
        self.ed25519.as_ref()
    }

    /// The same JWK with its Ed25519 key swapped for the equal one that `kept` gives, whose state
    /// it then shares.
    #[must_use]
    pub fn sharing(self, kept: impl FnOnce(PublicKey) -> PublicKey) -> Self {
        let ed25519 = self
            .ed25519
            .map(|own| Some(kept(own.clone())).filter(|key| *key == own).unwrap_or(own));
        Self { ed25519, ..self }
    }

    /// The RFC 7638 thumbprint, if this is a complete `OKP`, `EC` or `RSA` key.
    pub fn thumbprint(&self) -> Option<Thumbprint> {
        self.thumbprint
    }

    /// Whether `kid` is this key's `kid` or its thumbprint.
    pub fn is_named(&self, kid: &str) -> bool {
        self.kid.as_deref() == Some(kid) || self.thumbprint.is_some_and(|own| own.as_str() == kid)
    }

    /// The JWK as it was written.
    pub fn as_json(&self) -> &Raw {
        &self.text
    }
}

fn refuse_private(node: Node<'_>) -> Result<(), JwkError> {
    let mut private = PRIVATE_MEMBERS.into_iter().zip(node.pick(PRIVATE_MEMBERS)?);
    private
        .find(|(_, found)| found.is_some())
        .map_or(Ok(()), |(name, _)| Err(JwkError::Private(name)))
}

fn foreign_thumbprint(kty: &str, jwk: Node<'_>) -> Option<Thumbprint> {
    let required: &[&str] = match kty {
        "OKP" => &["crv", "kty", "x"],
        "EC" => &["crv", "kty", "x", "y"],
        "RSA" => &["e", "kty", "n"],
        _ => return None,
    };
    let members = required.iter().map(|name| Some((name, jwk.get(name)?.as_str()?)));
    let canonical = serde_json::to_vec(&members.collect::<Option<BTreeMap<_, _>>>()?).ok()?;
    Some(Digest::of(canonical).into())
}

impl From<PublicKey> for Jwk {
    fn from(key: PublicKey) -> Self {
        let text = serde_json::json!(key).into();
        Self { text, kid: None, thumbprint: Some(key.thumbprint()), ed25519: Some(key) }
    }
}

impl Serialize for Jwk {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

/// A set of public keys: a JWKS, or the same with `{"jkt","jwk"}` entries.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct KeySet {
    /// The keys, in the order listed.
    pub keys: Vec<Jwk>,
}

impl KeySet {
    /// Reads a key set. A key of an unknown type is kept, and fails nothing.
    pub fn from_json(json: &[u8]) -> Result<Self, JwkError> {
        let document = Document::strict(json)?;
        refuse_private(document.root())?;
        let keys = document.root().get("keys").filter(|keys| keys.kind() == Kind::Array);
        let read = |entry: Node<'_>| match Jwk::read(entry.get("jwk").unwrap_or(entry))? {
            other @ Jwk { ed25519: None, .. } => Ok(other),
            _ => Jwk::read_entry(entry),
        };
        // So that a key is the same key however its file was indented.
        let read = |entry| read(entry).map(|key| Jwk { text: key.text.compact(), ..key });
        let keys = keys.ok_or(JwkError::NotASet)?.items().map(read);
        Ok(Self { keys: keys.collect::<Result<_, _>>()? })
    }

    /// The Ed25519 keys among them.
    pub fn ed25519(&self) -> impl Iterator<Item = &PublicKey> {
        self.keys.iter().filter_map(Jwk::ed25519)
    }
}

impl FromIterator<PublicKey> for KeySet {
    fn from_iter<I: IntoIterator<Item = PublicKey>>(keys: I) -> Self {
        Self { keys: keys.into_iter().map(Jwk::from).collect() }
    }
}

impl<'de> Deserialize<'de> for KeySet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Raw::deserialize(deserializer)?;
        Self::from_json(text.as_str().as_bytes()).map_err(de::Error::custom)
    }
}
