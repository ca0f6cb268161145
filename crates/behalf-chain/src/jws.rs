//! Compact JWS (RFC 7515), as far as tokens, proofs and ID tokens need it.

use std::cell::OnceCell;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_dsse::{PublicKey, SignError, Signer, verify_each};
use behalf_json::{Document, Excerpt, Node, Value};

use crate::MAX_TOKEN_BYTES;

pub(crate) const TOO_LARGE: &str = "it passes the limit of 64 KiB";

/// A JWS whose header has been read. Its payload is read only on request.
#[derive(Debug)]
pub(crate) struct Jws {
    text: String,
    /// The length of `header.payload`, which the signature covers.
    signed_length: usize,
    pub(crate) alg: String,
    pub(crate) kid: Option<String>,
    pub(crate) payload: Vec<u8>,
    pub(crate) signature: Vec<u8>,
    /// Spares a second check under the same key.
    verified_under: OnceCell<PublicKey>,
}

impl Jws {
    /// Reads a token, which has a size limit.
    pub(crate) fn hop(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_TOKEN_BYTES { Err(TOO_LARGE.into()) } else { Self::parse(bytes) }
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let split = || {
            let text = str::from_utf8(bytes).ok()?;
            let (signed, signature) = text.rsplit_once('.')?;
            let (header, payload) = signed.split_once('.')?;
            let [header, payload, signature] =
                [header, payload, signature].map(|part| URL_SAFE_NO_PAD.decode(part).ok());
            Some((text, signed.len(), header?, payload?, signature?))
        };
        let (text, signed_length, header, payload, signature) =
            split().ok_or("it is not three base64url parts joined by dots")?;
        let in_header = |error| format!("in its header, {error}");
        let header = Document::strict(&header).map_err(in_header)?;
        let [alg, kid, crit] = header.root().pick(["alg", "kid", "crit"]).map_err(in_header)?;
        if crit.is_some() {
            return Err("its header has \"crit\", and no extension is understood".into());
        }
        let string = |member: Node<'_>| member.as_str().map(String::from);
        Ok(Self {
            alg: alg.and_then(string).ok_or("its header has no \"alg\"")?,
            kid: kid.map(|kid| string(kid).ok_or("its \"kid\" is not a string")).transpose()?,
            text: text.into(),
            signed_length,
            payload,
            signature,
            verified_under: OnceCell::new(),
        })
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn signing_input(&self) -> &[u8] {
        self.text.as_bytes().get(..self.signed_length).unwrap_or_default()
    }

    pub(crate) fn claims(&self) -> Result<Value, String> {
        match Value::from_slice(&self.payload) {
            Ok(claims @ Value::Object(_)) => Ok(claims),
            Ok(_) => Err("its claims are not a JSON object".into()),
            Err(error) => Err(format!("in its claims, {error}")),
        }
    }

    pub(crate) fn is_eddsa(&self) -> bool {
        matches!(&*self.alg, "EdDSA" | "Ed25519")
    }

    pub(crate) fn verify(&self, key: &PublicKey) -> Result<(), String> {
        if !self.is_eddsa() {
            return Err(format!("its alg is {}, but its key is Ed25519", Excerpt(&self.alg)));
        }
        let holds = |signature| key.verifies(&[self.signing_input()], signature);
        if self.verified_under.get() == Some(key)
            || self.signature.as_slice().try_into().is_ok_and(holds)
        {
            self.verified_under.get_or_init(|| key.clone());
            return Ok(());
        }
        Err(format!("its signature does not verify under the key {}", key.thumbprint()))
    }
}

/// Checks several signatures together, which is cheaper, so that [`Jws::verify`] need not check
/// again those that hold.
pub(crate) fn verify_ahead<'a>(signed: impl Iterator<Item = (&'a Jws, &'a PublicKey)>) {
    let unchecked = signed.filter(|(jws, _)| jws.verified_under.get().is_none());
    let checks: Vec<_> = unchecked
        .filter_map(|(jws, key)| Some((jws, key, jws.signature.as_slice().try_into().ok()?)))
        .collect();
    if !checks.is_empty() {
        let verdicts = verify_each(
            checks.iter().map(|&(jws, key, signature)| (key, [jws.signing_input()], signature)),
        );
        for ((jws, key, _), _) in checks.into_iter().zip(verdicts).filter(|(_, holds)| *holds) {
            jws.verified_under.get_or_init(|| key.clone());
        }
    }
}

/// Signs `claims` with EdDSA, naming the signer in `kid`.
pub(crate) fn sign(typ: &str, claims: &[u8], signer: &dyn Signer) -> Result<String, SignError> {
    let key = signer.public_key();
    let header = format!(r#"{{"alg":"EdDSA","typ":"{typ}","kid":"{}"}}"#, key.thumbprint());
    let signed = format!("{}.{}", URL_SAFE_NO_PAD.encode(header), URL_SAFE_NO_PAD.encode(claims));
    let signature = signer.sign(signed.as_bytes())?;
    if !key.verifies(&[signed.as_bytes()], &signature) {
        return Err(SignError::WrongSignature(key.thumbprint()));
    }
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
