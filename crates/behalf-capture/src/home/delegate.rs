//! Minting hops with the keys that the home holds, each with its receipt.

use std::time::Duration;

use behalf_chain::{Chain, MintError, Terms, holder_thumbprint};
use behalf_dsse::{PrivateKey, PublicKey};
use behalf_json::Raw;
use behalf_receipt::{
    Anchor, Digest, Hop, Kind, Outcome, ReceiptId, Timestamp, Trigger, TriggerKind,
};
use serde_json::json;
use zeroize::Zeroizing;

use super::error::Error;
use super::{Recorder, now, random, seconds};
use crate::{Context, Delegation, Event, intent_digest};

const DELEGATE: &str = "delegate";
const DEFAULT_LIFETIME: Duration = Duration::from_secs(8 * 3600);

/// What a new hop is to be.
#[derive(Clone, Debug, Default)]
pub struct NewHop {
    /// The entries of its RFC 9396 grant.
    pub grant: Vec<Raw>,
    /// How long it lasts; by default eight hours, or as long as its parent if that is less.
    pub lifetime: Option<Duration>,
    /// The agent's key; by default a new one, which the home keeps.
    pub to: Option<PublicKey>,
    /// The greatest depth that a descendant may have; by default its parent's.
    pub max_depth: Option<u64>,
}

/// A chain whose last hop has just been minted and recorded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Minted {
    /// The chain.
    pub chain: Chain,
    /// The `delegation` receipt.
    pub receipt: ReceiptId,
}

/// A private key from the system's randomness.
pub fn new_key() -> Result<PrivateKey, Error> {
    Ok(PrivateKey::from_seed(&Zeroizing::new(random()?)))
}

impl NewHop {
    /// Its `jti` and terms, if minted at `at` below `parent`.
    pub(super) fn terms(
        &self,
        parent: Option<&Hop>,
        at: &Timestamp,
    ) -> Result<(String, Terms), Error> {
        let after = |lifetime: Duration| seconds(at).saturating_add_unsigned(lifetime.as_secs());
        let parents_end = parent.and_then(|parent| parent.exp.to_i64()).unwrap_or(i64::MAX);
        let exp = self.lifetime.map_or(after(DEFAULT_LIFETIME).min(parents_end), after);
        let jti = ReceiptId::new(at, random()?).to_string();
        let terms = Terms::new(&jti, self.grant.iter().cloned(), exp);
        Ok((jti, self.max_depth.into_iter().fold(terms, Terms::max_depth)))
    }
}

impl Recorder {
    /// Mints a hop below `parent`, whose leaf's key the home must hold, and records a `delegation`
    /// under `parent`. A hop that would be broken gives [`Error::NotDelegated`] and a
    /// `delegation_failed`.
    pub fn delegate(&self, parent: &Chain, hop: &NewHop) -> Result<Minted, Error> {
        self.delegate_at(parent, hop, &now()?, None)
    }

    fn delegate_at(
        &self,
        parent: &Chain,
        hop: &NewHop,
        at: &Timestamp,
        evidence: Option<(&str, &[u8])>,
    ) -> Result<Minted, Error> {
        let (leaf, own_key) = (parent.hops().last(), new_key()?);
        let holder = leaf.and_then(holder_thumbprint).map(|key| self.home.held_key(key));
        let holder = holder.transpose()?.flatten().ok_or_else(|| {
            Error::Refused("this home does not hold the key of the chain's last hop".into())
        })?;
        let (to, (jti, terms)) =
            (hop.to.as_ref().unwrap_or(own_key.public_key()), hop.terms(leaf, at)?);
        match parent.delegate(&*holder, to, &terms, at) {
            Ok(chain) => {
                if hop.to.is_none() {
                    self.home.hold_key(&own_key)?;
                }
                self.record_hop(DELEGATE, chain, Some(parent), evidence)
            }
            Err(cause) => {
                let request =
                    json!({"jti": jti, "to": to.thumbprint(), "authorization_details": hop.grant});
                let request = request.to_string();
                let event =
                    Event::own(Kind::DelegationFailed, DELEGATE, Outcome::error(cause.to_string()))
                        .payload("input", request.as_bytes())
                        .about_call(intent_digest("behalf.delegate", request.as_bytes()));
                let receipt = self.record_under(parent, event)?;
                Err(Error::NotDelegated { cause, receipt })
            }
        }
    }

    /// Mints an autonomous root with `hop`'s grant and lifetime, and `hop` below it. The root's key
    /// is the login's device key, or with no login a new one. `descriptor` says what fires it.
    pub fn delegate_on_trigger(
        &self,
        kind: TriggerKind,
        descriptor: &[u8],
        hop: &NewHop,
    ) -> Result<Minted, Error> {
        let (login, at) = (self.home.login()?, now()?);
        let device = login.as_ref().and_then(|login| holder_thumbprint(login.hops().first()?));
        let device =
            device.map_or_else(|| new_key().map(Into::into), |key| self.home.private_key(key))?;
        let trigger = Trigger::new(kind, Digest::of(descriptor));
        let root = Chain::from_trigger(&*device, trigger, &hop.terms(None, &at)?.1, &at)?;
        self.home.hold_key(&device)?;
        self.delegate_at(&root, hop, &at, Some(("trigger", descriptor)))
    }

    /// Records the last hop of `chain`. Whoever holds `parent` acts; a root acts for itself.
    pub(super) fn record_hop(
        &self,
        name: &str,
        chain: Chain,
        parent: Option<&Chain>,
        evidence: Option<(&str, &[u8])>,
    ) -> Result<Minted, Error> {
        let empty = || Error::Refused("the chain is empty".into());
        let (hop, token) = chain.hops().last().zip(chain.tokens().last()).ok_or_else(empty)?;
        let outcome = Outcome::ok()
            .with("jti", json!(hop.jti))
            .with("to", json!(holder_thumbprint(hop)))
            .with("exp", json!(hop.exp));
        let anchor = Anchor {
            jti: Some(hop.jti.clone()),
            par_hash: Some(hop.par_hash),
            intent_digest: None,
        };
        let mut event = Event::own(Kind::Delegation, name, outcome)
            .anchor(anchor)
            .payload("token", token.as_bytes());
        if let Some((role, blob)) = evidence {
            event = event.payload(role, blob);
        }
        let receipt = self.record_under(parent.unwrap_or(&chain), event)?;
        Ok(Minted { chain, receipt })
    }

    fn record_under(&self, chain: &Chain, event: Event<'_>) -> Result<ReceiptId, Error> {
        let delegation = Delegation::new(chain.clone());
        self.record(&event, &Context { delegation: Some(&delegation), ..self.housekeeping() })
    }
}

impl From<MintError> for Error {
    fn from(error: MintError) -> Self {
        Self::Refused(format!("nothing was minted: {error}"))
    }
}
