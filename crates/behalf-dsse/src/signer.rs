use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_json::Document;
use ed25519_dalek::{Signer as _, SigningKey};
use zeroize::Zeroizing;

use crate::{Jwk, JwkError, PublicKey, Signature};

/// Whatever holds an Ed25519 private key: this process, a KMS, a hardware token.
pub trait Signer {
    /// The key that its signatures verify under.
    fn public_key(&self) -> &PublicKey;

    /// Signs `message` with pure Ed25519.
    fn sign(&self, message: &[u8]) -> Result<Signature, SignError>;
}

/// Why there is no signature.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SignError {
    /// The signer could not or would not sign.
    #[error("the signer failed: {0}")]
    Signer(Box<dyn std::error::Error + Send + Sync>),
    /// The signature that came back does not verify.
    #[error("the signature does not verify under the key {0}")]
    WrongSignature(crate::Thumbprint),
}

/// An Ed25519 private key in this process. It is zeroized on drop and never printed.
pub struct PrivateKey {
    // Boxed, so that moving the key leaves no copies behind.
    secret: Box<SigningKey>,
    public: PublicKey,
}

impl PrivateKey {
    /// The key with this seed, which must be 32 secret random bytes.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let secret = Box::new(SigningKey::from_bytes(seed));
        Self { public: PublicKey::from_bytes(secret.verifying_key().to_bytes()), secret }
    }

    /// Reads a private JWK, and checks that its `x` belongs to its `d`.
    pub fn from_jwk(json: &[u8]) -> Result<Self, JwkError> {
        let document = Document::strict(json)?;
        let d = document.root().get("d").and_then(|d| d.as_str()).ok_or(JwkError::NotPrivate)?;
        let mut seed = Zeroizing::new([0; 32]);
        if URL_SAFE_NO_PAD.decode_slice(d.as_bytes(), seed.as_mut()) != Ok(32) {
            return Err(JwkError::NotPrivate);
        }
        let key = Self::from_seed(&seed);
        let stated = Jwk::public_part(document.root())?;
        if stated.ed25519() == Some(&key.public) { Ok(key) } else { Err(JwkError::NotPrivate) }
    }

    /// The private JWK, for storing where only its owner can read it.
    pub fn expose_jwk(&self) -> Zeroizing<String> {
        // Sized for the whole text, since growing would leave a copy behind.
        let mut jwk = Zeroizing::new(String::with_capacity(160));
        jwk.push_str(r#"{"crv":"Ed25519","kty":"OKP","x":""#);
        URL_SAFE_NO_PAD.encode_string(self.public.as_bytes(), &mut jwk);
        jwk.push_str(r#"","d":""#);
        let mut d = Zeroizing::new([0; 43]);
        let written = URL_SAFE_NO_PAD.encode_slice(self.secret.as_bytes(), d.as_mut());
        debug_assert_eq!(written, Ok(d.len()));
        jwk.extend(d.iter().map(|byte| char::from(*byte)));
        jwk.push_str(r#""}"#);
        jwk
    }

    /// The public half.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }
}

impl Signer for PrivateKey {
    fn public_key(&self) -> &PublicKey {
        &self.public
    }

    fn sign(&self, message: &[u8]) -> Result<Signature, SignError> {
        Ok(self.secret.sign(message).to_bytes())
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").field("public", &self.public).finish_non_exhaustive()
    }
}
