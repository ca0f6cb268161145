use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use behalf_json::{Document, Kind};

use crate::{Pae, PublicKey, STORED_FORM, SignError, Signature, Signer};

/// A payload waiting for a signature made elsewhere: [`pae`](Self::pae) out,
/// [`attach`](Self::attach) in.
#[derive(Clone, Debug)]
pub struct Unsealed {
    payload_type: String,
    payload: Vec<u8>,
}

impl Unsealed {
    /// Takes the exact bytes to be sealed.
    pub fn new(payload_type: impl Into<String>, payload: impl Into<Vec<u8>>) -> Self {
        Self { payload_type: payload_type.into(), payload: payload.into() }
    }

    /// The bytes to sign with pure Ed25519.
    pub fn pae(&self) -> Vec<u8> {
        Pae::new(&self.payload_type, &self.payload).to_vec()
    }

    /// Seals the payload with `signature`, after checking that it holds under `key`.
    pub fn attach(self, key: &PublicKey, signature: Signature) -> Result<Sealed, SignError> {
        let Self { payload_type, payload } = self;
        if !key.verifies(&Pae::new(&payload_type, &payload).parts(), &signature) {
            return Err(SignError::WrongSignature(key.thumbprint()));
        }
        Ok(Sealed { payload_type, payload, key: key.clone(), signature })
    }
}

/// A payload with a signature that has been checked. Its bytes are never serialised again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sealed {
    pub(crate) payload_type: String,
    pub(crate) payload: Vec<u8>,
    pub(crate) key: PublicKey,
    pub(crate) signature: Signature,
}

/// A payload cannot be embedded in JSON as it is. The standard form holds any payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the payload cannot be stored verbatim: {0}")]
pub struct NotVerbatim(&'static str);

impl Sealed {
    /// Signs `payload`.
    pub fn new(
        payload_type: impl Into<String>,
        payload: impl Into<Vec<u8>>,
        signer: &(impl Signer + ?Sized),
    ) -> Result<Self, SignError> {
        let unsealed = Unsealed::new(payload_type, payload);
        let signature = signer.sign(&unsealed.pae())?;
        unsealed.attach(signer.public_key(), signature)
    }

    /// The signed bytes.
    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// The key that signed them.
    pub fn key(&self) -> &PublicKey {
        &self.key
    }

    /// What the signature covers.
    pub fn pae(&self) -> Pae<'_> {
        Pae::new(&self.payload_type, &self.payload)
    }

    /// The standard DSSE envelope.
    pub fn to_standard(&self) -> String {
        let (payload, sig) = (STANDARD.encode(&self.payload), self.signature_json());
        format!(
            r#"{{"payload":"{payload}","payloadType":{},"signatures":[{sig}]}}"#,
            self.type_json()
        )
    }

    /// The stored-form envelope, which is what a log holds.
    pub fn to_stored(&self) -> Result<String, NotVerbatim> {
        Ok(format!(r#"{{"v":"{STORED_FORM}",{}}}"#, self.stored_members()?))
    }

    /// The stored form's `payloadType`, `payload` and `sig`, on one line and without braces, for
    /// a container that adds members of its own.
    pub fn stored_members(&self) -> Result<String, NotVerbatim> {
        let document = Document::from_slice(&self.payload).ok();
        let object =
            document.as_ref().map(Document::root).filter(|root| root.kind() == Kind::Object);
        let payload = object.ok_or(NotVerbatim("it is not a JSON object"))?.raw();
        if payload.len() != self.payload.len() {
            return Err(NotVerbatim("it has white space around its braces"));
        }
        if self.payload.contains(&b'\n') || self.payload.contains(&b'\r') {
            return Err(NotVerbatim("it has a line break"));
        }
        let (payload_type, sig) = (self.type_json(), self.signature_json());
        Ok(format!(r#""payloadType":{payload_type},"payload":{payload},"sig":{sig}"#))
    }

    /// The signature as `{"keyid","sig"}`.
    pub fn signature_json(&self) -> String {
        let (keyid, sig) = (self.key.thumbprint(), STANDARD.encode(self.signature));
        format!(r#"{{"keyid":"{keyid}","sig":"{sig}"}}"#)
    }

    fn type_json(&self) -> serde_json::Value {
        self.payload_type.as_str().into()
    }
}
