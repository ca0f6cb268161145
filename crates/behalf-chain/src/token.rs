//! A hop's token, and how its claims map onto the hop that a receipt embeds.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_digest::Digest;
use behalf_json::{Decimal, Document, Raw, Value};
use behalf_receipt::Hop;
use serde_json::json;

use crate::jws::Jws;
use crate::{Method, Verdict};

/// The claims of both profiles that every token needs and a receipt embeds.
const COMMON_CLAIMS: [&str; 6] =
    ["del_depth", "del_max_depth", "cnf", "authorization_details", "exp", "jti"];
/// The claims of the behalf profile only.
const BEHALF_CLAIMS: [&str; 3] = ["credential", "root_principal_binding", "trigger"];
/// The members of a hop that its recorder adds.
const RECORDED_MEMBERS: [&str; 3] = ["verification", "carriage_route", "attenuation_flag"];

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
    claims: Value,
    pub(crate) profile: Profile,
    /// `None` for a draft root, which has no such claim.
    pub(crate) par_hash: Option<Digest>,
}

pub(crate) fn malformed(problem: impl std::fmt::Display) -> Verdict {
    Method::MalformedHop.because(format!("its token is malformed: {problem}"))
}

impl Token {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Verdict> {
        Self::read(Jws::hop(bytes).map_err(malformed)?)
    }

    pub(crate) fn read(jws: Jws) -> Result<Self, Verdict> {
        let claims = jws.claims().map_err(malformed)?;
        let spelled = |claim: &Value| match claim.as_str()? {
            hex if hex.len() == 64 => Some((Profile::Behalf, Some(hex.parse().ok()?))),
            text => {
                let bytes: [u8; 32] = URL_SAFE_NO_PAD.decode(text).ok()?.try_into().ok()?;
                Some((Profile::Draft, Some(bytes.into())))
            }
        };
        let (profile, par_hash) = claims
            .get("par_hash")
            .map_or(Some((Profile::Draft, None)), spelled)
            .ok_or_else(|| malformed("\"par_hash\" is not a digest in hex or base64url"))?;
        let token = Self { jws, claims, profile, par_hash };
        token.require_claims().map(|()| token)
    }

    fn require_claims(&self) -> Result<(), Verdict> {
        let (draft, has) = (self.profile == Profile::Draft, |name| self.claims.get(name).is_some());
        let wrong = COMMON_CLAIMS.into_iter().find(|name| !has(name)).or_else(|| {
            let unusable = [
                ("iss", (draft || has("iss")) && self.issuer().is_none()),
                ("iat", (draft || has("iat")) && self.issued_at().is_none()),
                ("jti", draft && self.jti().is_none_or(str::is_empty)),
            ];
            unusable.into_iter().find_map(|(name, unusable)| unusable.then_some(name))
        });
        wrong.map_or(Ok(()), |name| Err(malformed(format!("it has no usable \"{name}\""))))
    }

    /// Forgets the claims that only receipts give a meaning, which the draft's §3.4 has an
    /// enforcement point ignore.
    pub(crate) fn without_receipt_claims(self) -> Self {
        let claims = self.claims.as_object().unwrap_or_default().iter();
        let kept = claims.filter(|(name, _)| {
            !BEHALF_CLAIMS.contains(&&**name) && !RECORDED_MEMBERS.contains(&&**name)
        });
        Self { claims: Value::Object(kept.cloned().collect()), ..self }
    }

    pub(crate) fn issuer(&self) -> Option<&str> {
        self.claims.get("iss")?.as_str()
    }

    pub(crate) fn issued_at(&self) -> Option<&Decimal> {
        self.claims.get("iat")?.as_decimal()
    }

    fn jti(&self) -> Option<&str> {
        self.claims.get("jti")?.as_str()
    }

    /// Checks that `hop` says what this token says, and in the behalf profile no more.
    pub(crate) fn matches(&self, hop: &Hop) -> Result<(), Verdict> {
        let json = serde_json::to_vec(hop).map_err(malformed)?;
        let embedded = Value::from_slice(&json).map_err(malformed)?;
        let differs = |name: &&str| match (self.claims.get(name), embedded.get(name)) {
            (None, Some(_)) => self.profile == Profile::Behalf && !RECORDED_MEMBERS.contains(name),
            (claim, member) => claim != member,
        };
        let mut names = COMMON_CLAIMS.into_iter().chain(BEHALF_CLAIMS).chain(RECORDED_MEMBERS);
        let par_hash =
            (self.par_hash.unwrap_or(Digest::ZERO) != hop.par_hash).then_some("par_hash");
        par_hash.or_else(|| names.find(differs)).map_or(Ok(()), |name| {
            Err(Method::MalformedHop.because(format!("its \"{name}\" differs from its token's")))
        })
    }

    /// The hop that a receipt embeds for this token, recorded as asserted until it is judged.
    pub(crate) fn to_hop(&self) -> Result<Hop, Verdict> {
        let claims = Document::from_slice(&self.jws.payload).map_err(malformed)?;
        let kept = |name: &&str| self.claims.get(name).is_some();
        let names = COMMON_CLAIMS.into_iter().chain(BEHALF_CLAIMS).filter(kept);
        let held =
            names.filter_map(|name| Some((name, Raw::from(claims.root().get(name)?).compact())));
        let mut members: BTreeMap<_, _> = held.collect();
        let evidence_ref = Digest::of(self.jws.as_str()).reference();
        members.insert("par_hash", json!(self.par_hash.unwrap_or(Digest::ZERO)).into());
        members.insert(
            "verification",
            json!({"status": "asserted", "evidence_ref": evidence_ref}).into(),
        );
        if self.profile == Profile::Draft {
            let exp = self.claims.get("exp").and_then(Value::as_decimal);
            let id = self.jti().map(token_credential_id);
            let credential =
                json!({"issuer": self.issuer(), "kind": TOKEN_CREDENTIAL, "id": id, "exp": exp});
            members.entry("credential").or_insert_with(|| credential.into());
        }
        let json = serde_json::to_vec(&members).map_err(malformed)?;
        Hop::from_node(Document::from_slice(&json).map_err(malformed)?.root()).map_err(malformed)
    }
}

/// The `credential.kind` of a hop whose credential is its own token.
pub(crate) const TOKEN_CREDENTIAL: &str = "aat-jws";

pub(crate) fn token_credential_id(jti: &str) -> String {
    format!("{TOKEN_CREDENTIAL}:{jti}")
}
