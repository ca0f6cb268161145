use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use behalf_json::{Document, Kind, Node};

use crate::{Envelope, Pae, PublicKey, STORED_FORM, SignError, Signature, Signer};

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
        let (payload, payload_type) = (STANDARD.encode(&self.payload), quoted(&self.payload_type));
        format!(
            r#"{{"payload":"{payload}","payloadType":{payload_type},"signatures":[{}]}}"#,
            self.signature_json()
        )
    }

    /// The stored-form envelope, which is what a log holds.
    pub fn to_stored(&self) -> Result<String, NotVerbatim> {
        self.stored_members().map(|members| stored(&members))
    }

    /// The stored form's `payloadType`, `payload` and `sig`, on one line and without braces, for
    /// a container that adds members of its own.
    pub fn stored_members(&self) -> Result<String, NotVerbatim> {
        members(&self.payload_type, &self.payload, None, &self.signature_json())
    }

    /// The signature as `{"keyid","sig"}`.
    pub fn signature_json(&self) -> String {
        signature_json(&self.key, &self.signature)
    }
}

impl Envelope<'_> {
    /// The same envelope in the stored form, with only the signature by `key`. A sole signature is
    /// taken to be that one: this is for an envelope that has been checked, and checks nothing.
    pub fn to_stored(&self, key: &PublicKey) -> Result<String, NotVerbatim> {
        let by_key = match self.signatures() {
            [only] => Some(only),
            several => several.iter().find(|it| it.verifies(&self.pae(), key)),
        };
        let signature =
            by_key.and_then(|it| it.signature).ok_or(NotVerbatim("the key did not sign it"))?;
        let members = members(
            self.payload_type(),
            self.unverified_payload(),
            self.unverified_json(),
            &signature_json(key, &signature),
        );
        members.map(|members| stored(&members))
    }
}

fn stored(members: &str) -> String {
    [r#"{"v":""#, STORED_FORM, r#"","#, members, "}"].concat()
}

/// `json` is the payload, where it has been parsed already.
fn members(
    payload_type: &str,
    payload: &[u8],
    json: Option<Node<'_>>,
    sig: &str,
) -> Result<String, NotVerbatim> {
    let document = json.is_none().then(|| Document::from_slice(payload).ok()).flatten();
    let object =
        json.or(document.as_ref().map(Document::root)).filter(|root| root.kind() == Kind::Object);
    let text = object.ok_or(NotVerbatim("it is not a JSON object"))?.raw();
    if text.len() != payload.len() {
        return Err(NotVerbatim("it has white space around its braces"));
    }
    if memchr::memchr2(b'\n', b'\r', payload).is_some() {
        return Err(NotVerbatim("it has a line break, which a line of an export cannot hold"));
    }
    Ok([
        r#""payloadType":"#,
        &quoted(payload_type).to_string(),
        r#","payload":"#,
        text,
        r#","sig":"#,
        sig,
    ]
    .concat())
}

fn signature_json(key: &PublicKey, signature: &Signature) -> String {
    format!(r#"{{"keyid":"{}","sig":"{}"}}"#, key.thumbprint(), STANDARD.encode(signature))
}

fn quoted(text: &str) -> serde_json::Value {
    text.into()
}
