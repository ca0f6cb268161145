use std::borrow::Cow;

use behalf_digest::Digest;
use behalf_dsse::{Envelope, EnvelopeError, KeyedSignature, Pae, PublicKey};
use behalf_json::{Excerpt, Node};

use super::{FORMAT, HEAD_TYPE};
use crate::Tokens;

/// A line after the header, read and not yet checked.
#[derive(Clone, Debug)]
pub enum Line<'a> {
    /// An envelope.
    Leaf(Leaf<'a>),
    /// The last line.
    Head(Head),
}

/// An envelope with its declared place and hash.
#[derive(Clone, Debug)]
pub struct Leaf<'a> {
    /// Its declared index.
    pub index: u64,
    /// The declared SHA-256 of the envelope's PAE; `None`, which matches nothing, if malformed.
    pub hash: Option<Digest>,
    /// The envelope.
    pub envelope: Envelope<'a>,
}

/// What the last line of an export declares.
#[derive(Clone, Debug)]
pub struct Head {
    /// The log's origin.
    pub origin: String,
    /// How many leaves there are.
    pub count: u64,
    /// The hash chain's value after the last leaf; `None` if malformed.
    pub chain: Option<Digest>,
    tokens: Option<String>,
    signed: String,
    signature: Option<KeyedSignature<'static>>,
}

/// Why JSON is not a line of an export.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LineError {
    /// It is not an object with each known member once.
    #[error(transparent)]
    Json(#[from] behalf_json::Error),
    /// Its envelope cannot be read.
    #[error(transparent)]
    Envelope(#[from] EnvelopeError),
    /// Its `kind` does not belong here.
    #[error("a line of kind {} does not belong here", Excerpt(.0))]
    Kind(String),
    /// Its `format` is not [`FORMAT`].
    #[error("the format is {}, and this version reads only \"{FORMAT}\"", Excerpt(.0))]
    Format(String),
    /// A member is absent or has the wrong form.
    #[error("the member \"{0}\" must be {1}")]
    Member(&'static str, &'static str),
}

impl<'a> Line<'a> {
    /// Reads a line. Unknown members are ignored.
    pub fn read(line: Node<'a>) -> Result<Self, LineError> {
        let [kind] = line.pick(["kind"])?;
        match &*text("kind", kind)? {
            "leaf" => {
                let [index, hash] = line.pick(["index", "leaf_hash"])?;
                let (index, hash) = (count("index", index)?, digest(hash));
                Ok(Self::Leaf(Leaf { index, hash, envelope: Envelope::read_members(line)? }))
            }
            "head" => Head::read(line).map(Self::Head),
            other => Err(LineError::Kind(other.into())),
        }
    }
}

impl Head {
    fn read(line: Node<'_>) -> Result<Self, LineError> {
        let [head, sig] = line.pick(["head", "sig"])?;
        let head = head.ok_or(LineError::Member("head", "an object"))?;
        let [format, origin, leaves, chain, tokens] =
            head.pick(["format", "log_origin", "count", "chain", "tokens"])?;
        check_format(&text("format", format)?)?;
        let signature = sig.map(KeyedSignature::read).transpose()?;
        Ok(Self {
            origin: text("log_origin", origin)?.into(),
            count: count("count", leaves)?,
            chain: digest(chain),
            tokens: tokens.map(|tokens| tokens.as_str().unwrap_or_default().into()),
            signed: head.raw().into(),
            signature: signature.map(|own| KeyedSignature {
                keyid: own.keyid.into_owned().into(),
                signature: own.signature,
            }),
        })
    }

    /// The thumbprint that the head gives for its signer; empty if it gives none.
    pub fn keyid(&self) -> &str {
        self.signature.as_ref().map_or("", |signature| &signature.keyid)
    }

    /// False if the head covers tokens, as not every writer's does, and they are not these.
    pub fn allows(&self, tokens: &Tokens) -> bool {
        self.tokens.as_ref().is_none_or(|covered| covered.parse() == Ok(tokens.digest()))
    }

    /// Whether `key` signed this head.
    #[must_use]
    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        let pae = Pae::new(HEAD_TYPE, self.signed.as_bytes());
        self.signature.as_ref().is_some_and(|signature| signature.verifies(&pae, key))
    }
}

pub(super) fn check_format(format: &str) -> Result<(), LineError> {
    if format == FORMAT { Ok(()) } else { Err(LineError::Format(format.into())) }
}

fn text<'a>(name: &'static str, member: Option<Node<'a>>) -> Result<Cow<'a, str>, LineError> {
    member.and_then(Node::as_str).ok_or(LineError::Member(name, "a string"))
}

fn count(name: &'static str, member: Option<Node<'_>>) -> Result<u64, LineError> {
    let number = member.and_then(|member| member.as_decimal()?.to_u64());
    number.ok_or(LineError::Member(name, "a whole number from 0 to 2^64 - 1"))
}

fn digest(member: Option<Node<'_>>) -> Option<Digest> {
    member?.as_str()?.parse().ok()
}
