use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use behalf_json::{Excerpt, Kind, Node};

use crate::{Pae, PublicKey, Sealed, Signature, Thumbprint};

/// The `v` member of a stored-form envelope.
pub const STORED_FORM: &str = "behalf.sh/envelope/v1";

/// The most signatures that one envelope may have. Each can cost a check.
pub const MAX_SIGNATURES: usize = 16;

/// Why JSON is not an envelope.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EnvelopeError {
    /// It is not an object with each known member once.
    #[error(transparent)]
    Json(#[from] behalf_json::Error),
    /// Its `v` is not [`STORED_FORM`].
    #[error("\"v\" is {}, not \"{STORED_FORM}\"", Excerpt(.0))]
    UnknownForm(String),
    /// A member is absent or has the wrong form.
    #[error("the member \"{0}\" must be {1}")]
    Member(&'static str, &'static str),
    /// It has more than [`MAX_SIGNATURES`].
    #[error("the envelope passes the limit of {MAX_SIGNATURES} signatures")]
    TooManySignatures,
}

/// Why an envelope did not open.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// It holds another type of payload.
    #[error("the payload type is {}, not {}", Excerpt(.found), Excerpt(.expected))]
    PayloadType {
        /// The type asked for.
        expected: String,
        /// The envelope's.
        found: String,
    },
    /// None of its signatures verifies.
    #[error("no signature verifies under the key {0}")]
    Signature(Thumbprint),
}

/// An envelope of either form that has been read and not yet checked.
#[derive(Clone, Debug)]
pub struct Envelope<'a> {
    payload_type: Cow<'a, str>,
    payload: Payload<'a>,
    signatures: Vec<KeyedSignature<'a>>,
}

#[derive(Clone, Debug)]
enum Payload<'a> {
    Verbatim(Node<'a>),
    Decoded(Vec<u8>),
}

/// One of an envelope's signatures.
#[derive(Clone, Debug)]
pub struct KeyedSignature<'a> {
    /// The signer's hint at its key; empty if it gave none.
    pub keyid: Cow<'a, str>,
    /// `None` if `sig` is not 64 bytes in base64, and so verifies under no Ed25519 key.
    pub signature: Option<Signature>,
}

impl<'a> Envelope<'a> {
    /// Reads either form: standard DSSE, unless it has a `v` and no string for a payload.
    pub fn read(node: Node<'a>) -> Result<Self, EnvelopeError> {
        let encoded = node.get("payload").is_some_and(|payload| payload.kind() == Kind::String);
        if encoded || node.get("v").is_none() {
            Self::read_standard(node)
        } else {
            Self::read_stored(node)
        }
    }

    /// Reads the stored form only.
    pub fn read_stored(node: Node<'a>) -> Result<Self, EnvelopeError> {
        match node.pick(["v"])?.map(|v| v?.as_str()) {
            [Some(v)] if v == STORED_FORM => Self::read_members(node),
            [v] => Err(EnvelopeError::UnknownForm(v.unwrap_or_default().into())),
        }
    }

    /// Reads the stored form's `payloadType`, `payload` and `sig` from any object that has them.
    pub fn read_members(node: Node<'a>) -> Result<Self, EnvelopeError> {
        let [payload_type, payload, sig] = node.pick(["payloadType", "payload", "sig"])?;
        Ok(Self {
            payload_type: payload_type.and_then(Node::as_str).unwrap_or_default(),
            payload: Payload::Verbatim(payload.ok_or(EnvelopeError::Member("payload", "JSON"))?),
            signatures: sig.into_iter().map(KeyedSignature::read).collect::<Result<_, _>>()?,
        })
    }

    fn read_standard(node: Node<'a>) -> Result<Self, EnvelopeError> {
        let [payload_type, payload, list] = node.pick(["payloadType", "payload", "signatures"])?;
        let payload = payload.and_then(decode_base64);
        let payload = payload.ok_or(EnvelopeError::Member("payload", "a base64 string"))?;
        if list.is_some_and(|list| !matches!(list.kind(), Kind::Array | Kind::Null)) {
            return Err(EnvelopeError::Member("signatures", "an array"));
        }
        let signatures = list.into_iter().flat_map(Node::items);
        if signatures.clone().nth(MAX_SIGNATURES).is_some() {
            return Err(EnvelopeError::TooManySignatures);
        }
        Ok(Self {
            payload_type: payload_type.and_then(Node::as_str).unwrap_or_default(),
            payload: Payload::Decoded(payload),
            signatures: signatures.map(KeyedSignature::read).collect::<Result<_, _>>()?,
        })
    }

    /// The stated payload type; empty if there is none.
    pub fn payload_type(&self) -> &str {
        &self.payload_type
    }

    /// The payload, which no signature has vouched for yet.
    pub fn unverified_payload(&self) -> &[u8] {
        match &self.payload {
            Payload::Verbatim(node) => node.raw().as_bytes(),
            Payload::Decoded(bytes) => bytes,
        }
    }

    /// The same as JSON, in the stored form, where reading the envelope has already parsed it.
    pub fn unverified_json(&self) -> Option<Node<'a>> {
        if let Payload::Verbatim(node) = self.payload { Some(node) } else { None }
    }

    /// The signatures, in the order listed.
    pub fn signatures(&self) -> &[KeyedSignature<'a>] {
        &self.signatures
    }

    /// The bytes that the signatures cover.
    pub fn pae(&self) -> Pae<'_> {
        Pae::new(&self.payload_type, self.unverified_payload())
    }

    /// Checks that the payload has the expected type and that `key` signed it.
    pub fn open(&self, payload_type: &str, key: &PublicKey) -> Result<Sealed, OpenError> {
        if self.payload_type != payload_type {
            let (expected, found) = (payload_type.into(), self.payload_type.to_string());
            return Err(OpenError::PayloadType { expected, found });
        }
        let pae = self.pae();
        let mut signatures = self.signatures.iter().filter_map(|keyed| keyed.signature);
        let signature = signatures.find(|signature| key.verifies(&pae.parts(), signature));
        Ok(Sealed {
            signature: signature.ok_or(OpenError::Signature(key.thumbprint()))?,
            payload_type: payload_type.into(),
            payload: self.unverified_payload().into(),
            key: key.clone(),
        })
    }
}

impl<'a> KeyedSignature<'a> {
    /// Reads `{"keyid","sig"}`. Only a repeated member is an error: anything else that is wrong
    /// gives a signature that does not verify.
    pub fn read(node: Node<'a>) -> Result<Self, EnvelopeError> {
        let [keyid, sig] =
            if node.kind() == Kind::Object { node.pick(["keyid", "sig"])? } else { [None; 2] };
        Ok(Self {
            keyid: keyid.and_then(Node::as_str).unwrap_or_default(),
            signature: sig.and_then(|sig| decode_base64(sig)?.try_into().ok()),
        })
    }

    /// Whether this signature holds over `pae` under `key`.
    #[must_use]
    pub fn verifies(&self, pae: &Pae<'_>, key: &PublicKey) -> bool {
        self.signature.is_some_and(|signature| key.verifies(&pae.parts(), &signature))
    }
}

/// DSSE allows either alphabet, padded or not.
fn decode_base64(node: Node<'_>) -> Option<Vec<u8>> {
    let text = node.as_str()?;
    let standard = STANDARD_PAD_INDIFFERENT.decode(text.as_bytes());
    standard.or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(text.as_bytes())).ok()
}
