use behalf_dsse::{Jwk, PublicKey, Thumbprint};
use behalf_receipt::{AttenuationFlag, Hop, Status, Timestamp};

use crate::Method::*;
use crate::grant::{Delta, Grant, Relation, Rules, SharedGrant, compare};
use crate::invariants::Link;
use crate::limits::{LIFETIME, Nanos, SKEW, nanos};
use crate::{Possession, Verdict};

/// A chain after every check that does not depend on the receipt. [`verdicts`](Self::verdicts)
/// does the rest, cheaply, for each receipt that shares it.
#[derive(Debug)]
pub struct CheckedChain {
    hops: Box<[CheckedHop]>,
    /// `None` with no hops, and past a limit.
    pub(crate) leaf: Option<Leaf>,
}

#[derive(Debug)]
pub(crate) struct Leaf {
    pub(crate) jti: String,
    pub(crate) key: Option<PublicKey>,
    thumbprint: Option<Thumbprint>,
    grant: SharedGrant,
}

#[derive(Debug)]
pub(crate) struct CheckedHop {
    pub(crate) verdict: Verdict,
    pub(crate) has_token: bool,
    /// How its grant is compared with its parent's, unless it is the root.
    pub(crate) rules: Option<Rules>,
    /// How its grant compares with its parent's, unless it is the root or broadened.
    pub(crate) relation: Option<Relation>,
    pub(crate) issued_at: Option<Nanos>,
    /// When the ID token behind a root was issued.
    pub(crate) login_at: Option<Nanos>,
    pub(crate) expires_at: Nanos,
    pub(crate) recorded: Status,
}

impl CheckedHop {
    pub(crate) fn new(hop: &Hop, verdict: Verdict) -> Self {
        let (expires_at, recorded) = (nanos(hop.exp.as_decimal()), hop.verification.status);
        Self {
            verdict,
            has_token: false,
            rules: None,
            relation: None,
            issued_at: None,
            login_at: None,
            expires_at,
            recorded,
        }
    }

    /// I3 and the login's window.
    fn in_force(&self, now: Nanos) -> Result<(), Verdict> {
        ExpiryInvariant.unless(self.expires_at > now, "it had expired")?;
        let issued = self.issued_at.is_none_or(|at| at <= now + SKEW);
        ExpiryInvariant.unless(issued, "it was issued over 30 seconds later")?;
        let fresh = self.login_at.is_none_or(|at| (at - SKEW..=at + LIFETIME).contains(&now));
        RootMaterialIncomplete.unless(fresh, "the login is over 90 days old, or came later")
    }
}

impl CheckedChain {
    pub(crate) fn new(hops: Vec<CheckedHop>, leaf: Option<Link<'_>>) -> Self {
        let leaf = leaf.map(|link| Leaf {
            jti: link.hop.jti.clone(),
            key: link.key().cloned(),
            thumbprint: link.holder.as_ref().ok().and_then(Jwk::thumbprint),
            grant: link.grant,
        });
        Self { hops: hops.into(), leaf }
    }

    /// The verdict on each hop, root first, for an action by `actor` at `now`.
    pub fn verdicts(
        &self,
        now: &Timestamp,
        actor: Option<Thumbprint>,
        possession: &Possession,
    ) -> Vec<Verdict> {
        let mut parent_verified = true;
        let judge = |hop: &CheckedHop| {
            let mut verdict = hop.verdict.clone();
            verdict.weaken(hop.in_force(now.unix_nanos()));
            verdict.weaken(ParentUnverified.unless(parent_verified, "its parent is not verified"));
            parent_verified = verdict.status() == Status::Verified;
            verdict
        };
        let mut verdicts: Vec<_> = self.hops.iter().map(judge).collect();
        if let (Some(verdict), Some(leaf)) = (verdicts.last_mut(), &self.leaf) {
            let is_actor = actor.is_none() || actor == leaf.thumbprint;
            verdict.weaken(PossessionNotProved.unless(is_actor, "its key is not the actor's"));
            verdict.weaken(possession.check(leaf));
        }
        verdicts
    }

    /// The first hop that is broken and does not say so. One with no token at hand may say
    /// asserted, since its recorder may have had nothing more to go by.
    pub fn concealed_break<'v>(&self, verdicts: &'v [Verdict]) -> Option<(usize, &'v Verdict)> {
        let conceals = |hop: &CheckedHop| match hop.recorded {
            Status::Verified => true,
            Status::Asserted => hop.has_token,
            Status::Broken => false,
        };
        let mut hops = self.hops.iter().zip(verdicts.iter().enumerate());
        hops.find(|(hop, (_, verdict))| verdict.status() == Status::Broken && conceals(hop))
            .map(|found| found.1)
    }

    /// Writes verdicts into the hops that they are about, for a new receipt.
    pub fn record(&self, hops: &mut [Hop], verdicts: &[Verdict]) {
        for ((hop, checked), verdict) in hops.iter_mut().zip(&self.hops).zip(verdicts) {
            let (status, method) = verdict.method().recorded();
            (hop.verification.status, hop.verification.method) = (status, Some(method.into()));
            hop.attenuation_flag = checked.relation.map(|relation| match relation {
                Relation::Unchanged => AttenuationFlag::Unchanged,
                Relation::Attenuated => AttenuationFlag::Attenuated,
                Relation::Unknown | Relation::Broadened => AttenuationFlag::Unknown,
            });
        }
    }

    /// What the one at `position` of the `hops` that were checked changes of its parent's grant.
    pub fn delta(&self, hops: &[Hop], position: usize) -> Option<Delta> {
        let rules = self.hops.get(position)?.rules?;
        let grant =
            |position| hops.get(position).map(|hop: &Hop| Grant::new(&hop.authorization_details));
        Some(compare(&grant(position - 1)?, &grant(position)?, rules))
    }

    /// What the last hop grants.
    pub fn leaf_grant(&self) -> Option<&Grant> {
        self.leaf.as_ref().map(|leaf| &*leaf.grant)
    }
}
