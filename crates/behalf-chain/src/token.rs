//! A hop's token, and how its claims map onto the hop that a receipt embeds.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_digest::Digest;
use behalf_json::{Decimal, Document, Node, Raw};
use behalf_receipt::Hop;
use serde_json::json;

use crate::jws::Jws;
use crate::{Method, Verdict};

/// The members of a hop, less `par_hash`.
const MEMBERS: [&str; 12] = [
    "del_depth",
    "del_max_depth",
    "cnf",
    "authorization_details",
    "exp",
    "jti",
    "credential",
    "root_principal_binding",
    "trigger",
    "verification",
    "carriage_route",
    "attenuation_flag",
];
/// The claims that every token needs. The next three are the behalf profile's.
const COMMON_CLAIMS: &[&str] = MEMBERS.split_at(6).0;
/// The members that a hop's recorder adds.
const RECORDED_MEMBERS: &[&str] = MEMBERS.split_at(9).1;

/// The two ways to write a chain's tokens. They never mix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// The root signs itself and rests on a login; `par_hash` is the hex digest of a whole token.
    Behalf,
    /// The draft's: a pinned issuer signs the root; `par_hash` covers a token's signing input.
    Draft,
}

impl Profile {
    /// The digest by which a child names `parent`.
    pub(crate) fn digest_of(self, parent: &Jws) -> Digest {
        match self {
            Self::Behalf => Digest::of(parent.as_str()),
            Self::Draft => Digest::of(parent.signing_input()),
        }
    }

    /// The `par_hash` claim for a parent with this digest, or for a root.
    pub(crate) fn par_hash(self, parent: Option<Digest>) -> Option<String> {
        match self {
            Self::Behalf => Some(parent.unwrap_or(Digest::ZERO).to_string()),
            Self::Draft => parent.map(|digest| URL_SAFE_NO_PAD.encode(digest.as_bytes())),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Token {
    pub(crate) jws: Jws,
    pub(crate) profile: Profile,
    /// `None` for a draft root, which has no such claim.
    pub(crate) par_hash: Option<Digest>,
    issuer: Option<String>,
    issued_at: Option<Decimal>,
    /// Which of [`MEMBERS`] count as claims.
    members: &'static [&'static str],
}

pub(crate) fn malformed(problem: impl std::fmt::Display) -> Verdict {
    Method::MalformedHop.because(format!("its token is malformed: {problem}"))
}

impl Token {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Verdict> {
        Self::read(Jws::hop(bytes).map_err(malformed)?)
    }

    pub(crate) fn read(jws: Jws) -> Result<Self, Verdict> {
        let document = Document::strict(&jws.payload).map_err(malformed)?;
        let claims = document.root();
        let [par_hash, iss, iat, jti] =
            claims.pick(["par_hash", "iss", "iat", "jti"]).map_err(malformed)?;
        let spelled = |claim: Node<'_>| match &*claim.as_str()? {
            hex if hex.len() == 64 => Some((Profile::Behalf, Some(hex.parse().ok()?))),
            text => {
                let bytes: [u8; 32] = URL_SAFE_NO_PAD.decode(text).ok()?.try_into().ok()?;
                Some((Profile::Draft, Some(bytes.into())))
            }
        };
        let (profile, par_hash) = par_hash
            .map_or(Some((Profile::Draft, None)), spelled)
            .ok_or_else(|| malformed("\"par_hash\" is not a digest in hex or base64url"))?;

        let (issuer, issued_at) =
            (iss.and_then(Node::as_str).map(String::from), iat.and_then(Node::as_decimal));
        let draft = profile == Profile::Draft;
        let present = COMMON_CLAIMS.iter().copied().zip(claims.pick(MEMBERS).map_err(malformed)?);
        let unusable = present
            .map(|(name, claim)| (name, claim.is_none()))
            .chain([
                ("iss", (draft || iss.is_some()) && issuer.is_none()),
                ("iat", (draft || iat.is_some()) && issued_at.is_none()),
                ("jti", draft && jti.and_then(Node::as_str).is_none_or(|jti| jti.is_empty())),
            ])
            .find(|(_, unusable)| *unusable);
        if let Some((name, _)) = unusable {
            return Err(malformed(format!("it has no usable \"{name}\"")));
        }
        Ok(Self { jws, profile, par_hash, issuer, issued_at, members: &MEMBERS })
    }

    /// Forgets the claims that only receipts give a meaning, which the draft's §3.4 has an
    /// enforcement point ignore.
    pub(crate) fn without_receipt_claims(self) -> Self {
        Self { members: COMMON_CLAIMS, ..self }
    }

    pub(crate) fn issuer(&self) -> Option<&str> {
        self.issuer.as_deref()
    }

    pub(crate) fn issued_at(&self) -> Option<&Decimal> {
        self.issued_at.as_ref()
    }

    /// Checks that `hop` says what this token says, and in the behalf profile no more.
    pub(crate) fn matches(&self, hop: &Hop) -> Result<(), Verdict> {
        let json = serde_json::to_vec(hop).map_err(malformed)?;
        let (claims, embedded) =
            (Document::from_slice(&self.jws.payload), Document::from_slice(&json));
        let (claims, embedded) = (claims.map_err(malformed)?, embedded.map_err(malformed)?);
        let (claims, embedded) = (claims.root().pick(MEMBERS), embedded.root().pick(MEMBERS));
        let pairs = claims.map_err(malformed)?.into_iter().zip(embedded.map_err(malformed)?);
        let differs =
            |(name, pair): (&&'static str, (Option<Node<'_>>, Option<Node<'_>>))| match pair {
                (Some(claim), Some(member)) if claim.same_value(member) => None,
                (None, Some(_))
                    if self.profile == Profile::Draft || RECORDED_MEMBERS.contains(name) =>
                {
                    None
                }
                (None, None) => None,
                _ => Some(*name),
            };
        let par_hash =
            (self.par_hash.unwrap_or(Digest::ZERO) != hop.par_hash).then_some("par_hash");
        par_hash.or_else(|| self.members.iter().zip(pairs).find_map(differs)).map_or(
            Ok(()),
            |name| {
                Err(Method::MalformedHop
                    .because(format!("its \"{name}\" differs from its token's")))
            },
        )
    }

    /// The hop that a receipt embeds for this token, recorded as asserted until it is judged.
    pub(crate) fn to_hop(&self) -> Result<Hop, Verdict> {
        let claims = Document::from_slice(&self.jws.payload).map_err(malformed)?;
        let mut members = claimed_members(claims.root(), self.members);
        let evidence_ref = Digest::of(self.jws.as_str()).reference();
        members.insert("par_hash", json!(self.par_hash.unwrap_or(Digest::ZERO)).into());
        members.insert(
            "verification",
            json!({"status": "asserted", "evidence_ref": evidence_ref}).into(),
        );
        if self.profile == Profile::Draft {
            let exp = claims.root().get("exp").and_then(Node::as_decimal);
            let id = claims
                .root()
                .get("jti")
                .and_then(Node::as_str)
                .map(|jti| token_credential_id(&jti));
            let credential =
                json!({"issuer": self.issuer(), "kind": TOKEN_CREDENTIAL, "id": id, "exp": exp});
            members.entry("credential").or_insert_with(|| credential.into());
        }
        hop_from(&members)
    }
}

/// The hop for claims that came with no token.
pub(crate) fn unsigned_hop(claims: Node<'_>) -> Result<Hop, Verdict> {
    let mut members = claimed_members(claims, &MEMBERS);
    members.extend(claims.get("par_hash").map(|par_hash| ("par_hash", par_hash.into())));
    members.insert("verification", json!({"status": "asserted"}).into());
    hop_from(&members)
}

fn claimed_members(claims: Node<'_>, names: &[&'static str]) -> BTreeMap<&'static str, Raw> {
    let names = names.iter().filter(|name| !RECORDED_MEMBERS.contains(name));
    names.filter_map(|name| Some((*name, Raw::from(claims.get(name)?).compact()))).collect()
}

fn hop_from(members: &BTreeMap<&str, Raw>) -> Result<Hop, Verdict> {
    let invalid = |error: &dyn std::fmt::Display| {
        Method::MalformedHop.because(format!("its claims do not make a hop: {error}"))
    };
    let json = serde_json::to_vec(members).map_err(|error| invalid(&error))?;
    Hop::from_node(Document::from_slice(&json).map_err(|error| invalid(&error))?.root())
        .map_err(|error| invalid(&error))
}

/// The `credential.kind` of a hop whose credential is its own token.
pub(crate) const TOKEN_CREDENTIAL: &str = "aat-jws";

pub(crate) fn token_credential_id(jti: &str) -> String {
    format!("{TOKEN_CREDENTIAL}:{jti}")
}
