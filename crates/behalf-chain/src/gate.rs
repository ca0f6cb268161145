use behalf_dsse::PublicKey;
use behalf_json::Value;
use behalf_receipt::{Hop, Status, Timestamp};

use crate::anchors::named;
use crate::check::{Backing, TOO_MANY_BYTES, TOO_MANY_HOPS, holder};
use crate::grant::{Coverage, Grant, Request};
use crate::jws::Jws;
use crate::token::{Token, malformed};
use crate::{
    Anchors, Call, Checker, MAX_CHAIN_BYTES, MAX_HOPS, Method, Possession, Profile, Verdict,
};

/// An enforcement point: allows or denies tool calls by the whole of the draft's §7, for chains
/// in the draft's profile. As the draft says, grant entries of other types are ignored.
#[derive(Debug)]
pub struct Gate {
    checker: Checker,
    audience: Option<String>,
}

/// The call may go ahead, once: the gate keeps no state, so refusing a replay is the caller's job.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "refuse a `proof_jti` that has been seen before"]
#[non_exhaustive]
pub struct Permit {
    /// The proof's id. Remember it for a minute, and refuse it a second time.
    pub proof_jti: String,
}

/// Why a call may not go ahead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Denial {
    /// There are no tokens.
    #[error("the chain is empty")]
    EmptyChain,
    /// A hop is not verified.
    #[error("hop {hop} is {verdict}")]
    Hop {
        /// Its position.
        hop: usize,
        /// What is wrong with it.
        verdict: Verdict,
    },
    /// The leaf's grant does not cover the call.
    #[error("the call is not granted: {0}")]
    NotGranted(String),
    /// The proof of possession does not hold.
    #[error("{}", .0.reason())]
    Proof(Verdict),
}

impl Gate {
    /// A gate for chains rooted in the `token_issuers` of `anchors`.
    pub fn new(anchors: Anchors) -> Self {
        Self { checker: Checker::new(anchors), audience: None }
    }

    /// Requires each proof's `aat_aud` to be `audience`.
    #[must_use]
    pub fn with_audience(self, audience: impl Into<String>) -> Self {
        Self { audience: Some(audience.into()), ..self }
    }

    /// Decides a call that presents `tokens`, root first, and a proof of possession.
    pub fn authorize(
        &self,
        tokens: &[impl AsRef<str>],
        call: Call<'_>,
        proof: &str,
        now: &Timestamp,
    ) -> Result<Permit, Denial> {
        let (hops, backings) = self.open(tokens)?;
        let no_evidence = Vec::<&str>::new();
        let checked =
            self.checker.check_backed(&hops, backings.into_iter(), &no_evidence, |entries| {
                Grant::tools_only(entries).into()
            });
        // Steps 3 to 5. Possession is step 7, below.
        let verdicts = checked.verdicts(now, None, &Possession::TakenOnTrust);
        if let Some((hop, verdict)) =
            verdicts.iter().enumerate().find(|(_, v)| v.status() != Status::Verified)
        {
            return Err(Denial::Hop { hop, verdict: verdict.clone() });
        }

        let arguments = Value::from_slice(call.arguments);
        let arguments =
            arguments.map_err(|error| Denial::NotGranted(format!("in the arguments, {error}")))?;
        let request = Request { operation: call.tool, amount: None, arguments: Some(&arguments) };
        match checked.leaf_grant().ok_or(Denial::EmptyChain)?.covers(&request) {
            Coverage::Within => {}
            Coverage::Unknown => {
                return Err(Denial::NotGranted("a constraint cannot be decided".into()));
            }
            Coverage::Outside(reason) => return Err(Denial::NotGranted(reason)),
        }

        let proof = checked
            .check_proof(proof.as_bytes(), call.tool, Some(call.arguments), now)
            .map_err(Denial::Proof)?;
        let refuse = |reason| Denial::Proof(Method::PossessionFailed.because(reason));
        if self.audience.as_deref().is_some_and(|audience| proof.audience() != Some(audience)) {
            return Err(refuse("the proof of possession is for another audience"));
        }
        let proof_jti =
            proof.jti().ok_or_else(|| refuse("the proof of possession has no jti"))?.into();
        Ok(Permit { proof_jti })
    }

    /// Reads the tokens in order, each one's claims only after its signature has held.
    fn open(&self, tokens: &[impl AsRef<str>]) -> Result<(Vec<Hop>, Vec<Backing>), Denial> {
        let (mut hops, mut backings, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (position, text) in tokens.iter().map(AsRef::as_ref).enumerate() {
            bytes += text.len();
            let opened = Method::MalformedHop
                .unless(tokens.len() <= MAX_HOPS, TOO_MANY_HOPS)
                .and(Method::MalformedHop.unless(bytes <= MAX_CHAIN_BYTES, TOO_MANY_BYTES))
                .and_then(|()| self.open_one(text, hops.last()));
            let (hop, token) = opened.map_err(|verdict| Denial::Hop { hop: position, verdict })?;
            hops.push(hop);
            backings.push(token.into());
        }
        Ok((hops, backings))
    }

    fn open_one(&self, text: &str, parent: Option<&Hop>) -> Result<(Hop, Token), Verdict> {
        let jws = Jws::hop(text.as_bytes()).map_err(malformed)?;
        let signed_by = |key: Option<&PublicKey>| key.is_some_and(|key| jws.verify(key).is_ok());
        if let Some(parent) = parent {
            let signed = signed_by(holder(parent)?.ed25519());
            Method::SignatureInvalid
                .unless(signed, "it is not signed with EdDSA by its parent's key")?;
        } else {
            let issuers = self.checker.anchors().token_issuers.iter();
            let mut keys = issuers.flat_map(|issuer| named(&issuer.jwks, jws.kid.as_deref()));
            let signed = keys.any(|key| signed_by(key.ed25519()));
            Method::SignatureInvalid
                .unless(signed, "it is not signed with EdDSA by a pinned token issuer")?;
        }
        let token = Token::read(jws)?.without_receipt_claims();
        let refuse = |holds, reason| Method::MalformedHop.unless(holds, reason);
        refuse(token.profile == Profile::Draft, "its token is not in the draft's profile")?;
        refuse(token.issuer().is_some_and(has_uri_scheme), "its iss is not a URI")?;
        let hop = token.to_hop()?;
        let bounded = hop.del_max_depth.to_u64().is_some_and(|most| most <= MAX_HOPS as u64);
        Method::DepthInvariant.unless(bounded, "its del_max_depth passes the limit of 64")?;
        let understood = Grant::tools_only(&hop.authorization_details).is_understood();
        Method::GrantNotComparable
            .unless(understood, "it has a constraint that is not understood")?;
        Ok((hop, token))
    }
}

fn has_uri_scheme(text: &str) -> bool {
    text.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}
