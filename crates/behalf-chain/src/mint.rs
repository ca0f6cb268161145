use behalf_digest::Digest;
use behalf_dsse::{PublicKey, SignError, Signer, Thumbprint};
use behalf_json::Raw;
use behalf_receipt::{
    Cnf, Credential, Hop, RootPrincipalBinding, Status, Timestamp, Trigger, Verification,
};
use serde::Serialize;

use crate::check::holder;
use crate::limits::SECOND;
use crate::root::IdToken;
use crate::token::{TOKEN_CREDENTIAL, Token, token_credential_id};
use crate::{Anchors, Chain, Checker, Possession, Profile, Verdict, jws};

/// How many delegations a root allows below it, unless its terms say otherwise.
const DEFAULT_MAX_DEPTH: u64 = 4;

/// What a new hop grants, and for how long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    jti: String,
    grant: Vec<Raw>,
    exp: i64,
    max_depth: Option<u64>,
}

impl Terms {
    /// Terms with a unique `jti`, the entries of an RFC 9396 grant, and an expiry in Unix seconds.
    pub fn new(
        jti: impl Into<String>,
        grant: impl IntoIterator<Item = impl Into<Raw>>,
        exp: i64,
    ) -> Self {
        let grant = grant.into_iter().map(|entry| entry.into().compact()).collect();
        Self { jti: jti.into(), grant, exp, max_depth: None }
    }

    /// Sets the greatest depth that a descendant may have. The default is the parent's, or 4.
    #[must_use]
    pub fn max_depth(self, max_depth: u64) -> Self {
        Self { max_depth: Some(max_depth), ..self }
    }
}

/// Why nothing was minted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MintError {
    /// A verifier would call a hop of the new chain broken.
    #[error("hop {hop} would be {verdict}")]
    Broken {
        /// Its position.
        hop: usize,
        /// What is wrong with it.
        verdict: Verdict,
    },
    /// The signer's key is not the one that the chain's leaf confirms.
    #[error("the key {0} does not hold the chain's last hop")]
    NotHolder(Thumbprint),
    /// A proof cannot hold the arguments.
    #[error(
        "the arguments must be a JSON object with no repeated name and no number that a double would round"
    )]
    Arguments,
    /// Signing failed.
    #[error(transparent)]
    Sign(#[from] SignError),
    /// The claims could not be written as JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

#[derive(Serialize)]
struct Claims<'a> {
    jti: &'a str,
    iss: String,
    iat: i128,
    exp: i64,
    del_depth: usize,
    del_max_depth: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    par_hash: Option<String>,
    cnf: Confirmation<'a>,
    authorization_details: &'a [Raw],
    #[serde(skip_serializing_if = "Option::is_none")]
    credential: Option<Credential>,
    #[serde(skip_serializing_if = "Option::is_none")]
    root_principal_binding: Option<RootPrincipalBinding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trigger: Option<Trigger>,
}

#[derive(Serialize)]
struct Confirmation<'a> {
    jwk: &'a PublicKey,
}

impl<'a> Claims<'a> {
    /// The claims of a root, for its caller to adapt.
    fn new(
        profile: Profile,
        signer: &dyn Signer,
        holder: &'a PublicKey,
        terms: &'a Terms,
        now: &Timestamp,
    ) -> Self {
        let iss = signer.public_key().thumbprint().uri();
        let credential = (profile == Profile::Behalf).then(|| Credential {
            jkt: Some(holder.thumbprint()),
            ..Credential::new(&iss, TOKEN_CREDENTIAL, token_credential_id(&terms.jti), terms.exp)
        });
        Self {
            jti: &terms.jti,
            iss,
            iat: now.unix_nanos().div_euclid(SECOND),
            exp: terms.exp,
            del_depth: 0,
            del_max_depth: terms.max_depth.unwrap_or(DEFAULT_MAX_DEPTH),
            par_hash: profile.par_hash(None),
            cnf: Confirmation { jwk: holder },
            authorization_details: &terms.grant,
            credential,
            root_principal_binding: None,
            trigger: None,
        }
    }
}

impl Chain {
    /// Mints a behalf root for `device`, from an ID token whose `nonce` is that key's thumbprint.
    /// The token's signature is checked if `anchors` pin its provider.
    pub fn from_login(
        device: &dyn Signer,
        id_token: &str,
        anchors: &Anchors,
        terms: &Terms,
        now: &Timestamp,
    ) -> Result<Self, MintError> {
        let jkt = device.public_key().thumbprint();
        let credential =
            IdToken::parse(id_token.as_bytes()).and_then(|(token, _)| token.credential(jkt));
        let claims = Claims {
            credential: Some(credential.map_err(|verdict| MintError::Broken { hop: 0, verdict })?),
            root_principal_binding: Some(RootPrincipalBinding {
                nonce: Some(jkt.to_string()),
                device_jkt: Some(jkt),
                id_token_ref: Some(Digest::of(id_token)),
            }),
            ..Claims::new(Profile::Behalf, device, device.public_key(), terms, now)
        };
        let mut empty = Self::default();
        empty.id_token = Some(id_token.into());
        empty.extend(&claims, device, anchors.clone(), now)
    }

    /// Mints an autonomous behalf root for `device`. It is always asserted.
    pub fn from_trigger(
        device: &dyn Signer,
        trigger: Trigger,
        terms: &Terms,
        now: &Timestamp,
    ) -> Result<Self, MintError> {
        let root = Claims::new(Profile::Behalf, device, device.public_key(), terms, now);
        Self::default().extend(
            &Claims { trigger: Some(trigger), ..root },
            device,
            Anchors::default(),
            now,
        )
    }

    /// Mints a draft root for `holder`, as the token issuer whose `iss` is the URI `issuer`.
    pub fn from_issuer(
        issuer: &str,
        signer: &dyn Signer,
        holder: &PublicKey,
        terms: &Terms,
        now: &Timestamp,
    ) -> Result<Self, MintError> {
        let claims = Claims {
            iss: issuer.into(),
            ..Claims::new(Profile::Draft, signer, holder, terms, now)
        };
        Self::default().extend(&claims, signer, Anchors::default(), now)
    }

    /// Mints the next hop, from the `holder` of this chain to the key `to`.
    pub fn delegate(
        &self,
        holder: &dyn Signer,
        to: &PublicKey,
        terms: &Terms,
        now: &Timestamp,
    ) -> Result<Self, MintError> {
        let inherited = self.leaf_held_by(holder)?.del_max_depth.to_u64().unwrap_or(u64::MAX);
        let parent =
            Token::parse(self.tokens().get(self.hops.len() - 1).map_or(&[], String::as_bytes));
        let parent =
            parent.map_err(|verdict| MintError::Broken { hop: self.hops.len() - 1, verdict })?;
        let mut claims = Claims::new(parent.profile, holder, to, terms, now);
        claims.del_depth = self.hops.len();
        claims.del_max_depth = terms.max_depth.unwrap_or(inherited);
        claims.par_hash = parent.profile.par_hash(Some(parent.profile.digest_of(&parent.jws)));
        // The parent's clock may be a little ahead; a child is never issued before it.
        if let Some(iat) = parent.issued_at() {
            claims.iat = claims.iat.max(iat.scaled(0).saturating_add((!iat.is_integer()).into()));
        }
        self.clone().extend(&claims, holder, Anchors::default(), now)
    }

    /// Adds an unsigned hop, which is only ever asserted: that the key `to` acts with the leaf's
    /// whole grant, as `who`. Its `jti` is the leaf's, a slash, and `who`.
    #[must_use]
    pub fn asserting(mut self, to: &PublicKey, who: &str) -> Self {
        let Some(leaf) = self.hops.last() else { return self };
        let token = self.tokens().get(self.hops.len() - 1);
        let (jti, issuer) = (format!("{}/{who}", leaf.jti), to.thumbprint().uri());
        self.hops.push(Hop::new(
            self.hops.len() as u64,
            leaf.del_max_depth.clone(),
            token.and_then(|token| crate::token_name(token)).unwrap_or(Digest::ZERO),
            Cnf::new(serde_json::json!(to).into()),
            leaf.authorization_details.clone(),
            leaf.exp.clone(),
            &jti,
            Credential::new(
                issuer,
                "caller-asserted",
                format!("caller-asserted:{jti}"),
                leaf.exp.clone(),
            ),
            Verification::new(Status::Asserted),
        ));
        self
    }

    pub(crate) fn leaf_held_by(&self, signer: &dyn Signer) -> Result<&Hop, MintError> {
        let key = signer.public_key();
        let confirms = |leaf: &&Hop| holder(leaf).is_ok_and(|jwk| jwk.ed25519() == Some(key));
        self.hops.last().filter(confirms).ok_or(MintError::NotHolder(key.thumbprint()))
    }

    /// Adds a hop, then runs the verifier's own checks on the whole.
    fn extend(
        self,
        claims: &Claims<'_>,
        signer: &dyn Signer,
        anchors: Anchors,
        now: &Timestamp,
    ) -> Result<Self, MintError> {
        let token = jws::sign("aat+jwt", &serde_json::to_vec(claims)?, signer)?;
        let chain = self
            .with(token)
            .map_err(|verdict| MintError::Broken { hop: claims.del_depth, verdict })?;
        let checked = Checker::new(anchors).check(&chain.hops, &chain.evidence());
        let mut verdicts =
            checked.verdicts(now, None, &Possession::Unproved).into_iter().enumerate();
        match verdicts.find(|(_, verdict)| verdict.status() == Status::Broken) {
            Some((hop, verdict)) => Err(MintError::Broken { hop, verdict }),
            None => Ok(chain),
        }
    }
}
