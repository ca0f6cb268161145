//! I6: whoever presents a chain holds its leaf's key.

use behalf_dsse::{PublicKey, Signer};
use behalf_json::{Raw, Value};
use behalf_receipt::Timestamp;
use serde::Serialize;

use crate::Method::{PossessionFailed, PossessionNotProved, UnsupportedKeyType};
use crate::checked::Leaf;
use crate::jws::{self, Jws};
use crate::limits::{SECOND, SKEW, nanos};
use crate::{Chain, CheckedChain, MintError, Verdict};

/// A tool call.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// Its arguments: a JSON object.
    pub arguments: &'a [u8],
}

/// What is known about who holds a chain's leaf key.
#[derive(Clone, Debug)]
pub enum Possession {
    /// The recorder has the private half of this key.
    Holds(PublicKey),
    /// The call brought a proof, with this result from [`CheckedChain::check_proof`].
    Proof(Result<Proof, Verdict>),
    /// Nothing, so the leaf is at best asserted.
    Unproved,
    /// It was checked at capture and cannot be again: the recorder's word is taken.
    TakenOnTrust,
}

/// A proof of possession that holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    key: PublicKey,
    jti: Option<String>,
    audience: Option<String>,
}

impl Proof {
    /// Its id, which must never be accepted twice.
    pub fn jti(&self) -> Option<&str> {
        self.jti.as_deref()
    }

    /// The verdict on a proof that a recorder has seen before, or that has no `jti` to tell by.
    pub fn replayed(self) -> Verdict {
        PossessionFailed.because("the proof of possession was used before, or has no jti")
    }

    /// Its `aat_aud`.
    pub fn audience(&self) -> Option<&str> {
        self.audience.as_deref()
    }
}

impl Possession {
    pub(crate) fn check(&self, leaf: &Leaf) -> Result<(), Verdict> {
        let unproved = "nothing shows that the actor holds its key";
        match self {
            Self::Holds(key) | Self::Proof(Ok(Proof { key, .. })) => {
                PossessionNotProved.unless(leaf.key.as_ref() == Some(key), unproved)
            }
            Self::Proof(Err(verdict)) => Err(verdict.clone()),
            Self::Unproved => Err(PossessionNotProved.because(unproved)),
            Self::TakenOnTrust => Ok(()),
        }
    }
}

impl CheckedChain {
    /// Checks a proof by the draft's §7 steps 7a–c and 7e–g. The arguments, where they are given,
    /// are compared by exact value. The grant is not consulted.
    pub fn check_proof(
        &self,
        proof: &[u8],
        tool: &str,
        arguments: Option<&[u8]>,
        now: &Timestamp,
    ) -> Result<Proof, Verdict> {
        let Some(Leaf { jti, key: Some(key), .. }) = &self.leaf else {
            return Err(UnsupportedKeyType.because("it has no Ed25519 key to check a proof under"));
        };
        let failed = |problem: &str| {
            PossessionFailed.because(format!("the proof of possession fails: {problem}"))
        };
        let open = || Jws::parse(proof).and_then(|jws| jws.verify(key).and_then(|()| jws.claims()));
        let claims = open().map_err(|problem| failed(&problem))?;
        let text = |name| claims.get(name).and_then(Value::as_str);
        let hta = claims.get("hta").filter(|hta| hta.as_object().is_some());
        let age =
            claims.get("iat").and_then(Value::as_decimal).map(|iat| now.unix_nanos() - nanos(iat));
        let problem = if text("aat_id") != Some(jti) {
            "it is for another token"
        } else if text("aat_tool") != Some(tool) {
            "it is for another tool"
        } else if hta.is_none()
            || arguments.is_some_and(|json| Value::from_slice(json).ok().as_ref() != hta)
        {
            "it is for other arguments"
        } else if age.is_none_or(|age| age.abs() > SKEW) {
            "it was not made within 30 seconds of the call"
        } else {
            let [jti, audience] = ["jti", "aat_aud"].map(|name| text(name).map(String::from));
            return Ok(Proof { key: key.clone(), jti, audience });
        };
        Err(failed(problem))
    }
}

/// The members are in the order that RFC 8785 sorts them.
#[derive(Serialize)]
struct ProofClaims<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    aat_aud: Option<&'a str>,
    aat_id: &'a str,
    aat_tool: &'a str,
    hta: Raw,
    iat: i128,
    jti: &'a str,
}

impl Chain {
    /// Proves to `audience`, or to anyone, that `holder` makes this call under this chain. `jti`
    /// must be new. Arguments that RFC 8785 would round are refused.
    pub fn prove(
        &self,
        holder: &dyn Signer,
        jti: &str,
        call: Call<'_>,
        audience: Option<&str>,
        now: &Timestamp,
    ) -> Result<String, MintError> {
        let aat_id = &self.leaf_held_by(holder)?.jti;
        let hta = canonical(call.arguments).ok_or(MintError::Arguments)?;
        let iat = now.unix_nanos().div_euclid(SECOND);
        let claims = ProofClaims { aat_aud: audience, aat_id, aat_tool: call.tool, hta, iat, jti };
        Ok(jws::sign("aat-pop+jwt", &serde_json::to_vec(&claims)?, holder)?)
    }
}

/// The canonical form of an object, if that keeps its exact value.
fn canonical(arguments: &[u8]) -> Option<Raw> {
    let exact = Value::from_slice(arguments).ok().filter(|value| value.as_object().is_some())?;
    let parsed: serde_json::Value = serde_json::from_slice(arguments).ok()?;
    let canonical: Raw = serde_json_canonicalizer::to_string(&parsed).ok()?.parse().ok()?;
    (canonical.to_value() == exact).then_some(canonical)
}
