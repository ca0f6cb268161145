//! On whose behalf a step was taken.

use behalf_json::Raw;
use behalf_verifier::attribution::weaker;
use behalf_verifier::chain::grant::{COMPARATOR_VERSION, Relation};
use behalf_verifier::chain::{Verdict, holder_thumbprint, unverified_name};
use behalf_verifier::receipt::{
    Credential, Hop, Integer, Kind, LinkRel, Thumbprint, Timestamp, Trigger,
};
use behalf_verifier::{Judged, Status};
use serde::Serialize;

use crate::error::Result;
use crate::grant::{GrantCheck, check_grant};
use crate::index::Key;
use crate::{Aliases, Evidence, Step};

/// A step's authority.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Why {
    /// The step.
    pub step: Step,
    /// Its chain, from the person to the agent.
    pub hops: Vec<HopView>,
    /// Whether the last hop's grant covers it.
    pub grant: GrantCheck,
    /// The approvals that are linked to it. Consent is only ever asserted.
    pub approvals: Vec<Step>,
    /// The version of the rules that compared the grants.
    pub comparator: &'static str,
    /// The version of the alias map that the names came from.
    pub aliases_version: u64,
}

/// One hop, as checked now for the step's own time.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HopView {
    /// Its `jti`.
    pub jti: String,
    /// The key that it was granted to.
    pub key: Option<Thumbprint>,
    /// What this machine calls its holder.
    pub name: Option<Name>,
    /// Its credential. Only that of a verified root has been checked.
    pub credential: Credential,
    /// What started an autonomous root.
    pub trigger: Option<Trigger>,
    /// When it ends, in Unix seconds.
    pub exp: Integer,
    /// When a receipt first revoked it, if one has.
    pub revoked_at: Option<Timestamp>,
    /// Its status.
    pub status: Status,
    /// Why.
    pub reason: String,
    /// What it grants.
    pub grant: Vec<Raw>,
    /// How that differs from its parent's, worst first. `None` for a root.
    pub changes: Option<Vec<Change>>,
}

/// A name, which is never from a receipt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "source", content = "text")]
pub enum Name {
    /// From the alias map.
    Alias(String),
    /// From the ID token of a verified root.
    IdToken(String),
}

/// One difference from a parent's grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// `narrowed`, `widened` or `unknown`.
    pub direction: &'static str,
    /// What differs.
    pub description: String,
}

impl HopView {
    /// Its holder's name and where that is from, or else its key.
    pub fn holder(&self) -> String {
        match (&self.name, self.key) {
            (Some(Name::Alias(name)), _) => format!("{name} (alias)"),
            (Some(Name::IdToken(name)), _) => format!("{name} (ID token)"),
            (None, Some(key)) => format!("key {key}"),
            (None, None) => "a key of unknown type".into(),
        }
    }
}

impl Evidence {
    /// Explains the step at `RUN:STEP`, or with this receipt id.
    pub fn why(&self, address: &str, aliases: &Aliases) -> Result<Why> {
        let step = self.step(address)?;
        let judged = step.judged()?;
        Ok(Why {
            hops: self.hops(judged, Some(aliases))?,
            grant: check_grant(judged),
            approvals: self.approvals(&step)?,
            comparator: COMPARATOR_VERSION,
            aliases_version: aliases.version(),
            step,
        })
    }

    /// With no `aliases`, nobody is named.
    pub(crate) fn hops(&self, judged: &Judged, aliases: Option<&Aliases>) -> Result<Vec<HopView>> {
        let view = |(position, (hop, verdict)): (usize, (&Hop, &Verdict))| {
            // The recorder saw what a reader cannot, such as a call that came with no proof.
            let (recorded, status) =
                (&hop.verification, weaker(hop.verification.status, verdict.status()));
            let as_recorded = || {
                format!("its recorder found: {}", recorded.method.as_deref().unwrap_or("no more"))
            };
            let is_person = position == 0 && status == Status::Verified;
            Ok(HopView {
                jti: hop.jti.clone(),
                key: holder_thumbprint(hop),
                name: aliases.and_then(|aliases| self.name(hop, is_person, aliases)),
                credential: hop.credential.clone(),
                trigger: hop.trigger.clone(),
                exp: hop.exp.clone(),
                revoked_at: self.revoked_at(hop)?,
                status,
                reason: if status == verdict.status() {
                    verdict.reason().into()
                } else {
                    as_recorded()
                },
                grant: hop.authorization_details.iter().map(Raw::compact).collect(),
                changes: judged
                    .delta(position)
                    .map(|delta| delta.changes().iter().map(Change::from).collect()),
            })
        };
        judged.receipt().hops().iter().zip(judged.verdicts()).enumerate().map(view).collect()
    }

    /// Anyone can write a person's credential or ID token into a root, so only a verified one is
    /// given that person's name.
    fn name(&self, hop: &Hop, is_person: bool, aliases: &Aliases) -> Option<Name> {
        let of_key = holder_thumbprint(hop).and_then(|key| aliases.name(key.as_str()));
        let alias = of_key.or_else(|| aliases.name(&hop.credential.id).filter(|_| is_person));
        alias.map(|name| Name::Alias(name.into())).or_else(|| {
            let login = hop.id_token_ref().filter(|_| is_person)?;
            unverified_name(self.token(&login)?.as_bytes()).map(Name::IdToken)
        })
    }

    fn approvals(&self, step: &Step) -> Result<Vec<Step>> {
        let receipt = step.judged()?.receipt();
        let mut rows = self.index.tagged(Key::LinksTo.of(step.inspected.leaf_hash().as_bytes()))?;
        for link in receipt.links.iter().flatten().filter(|link| link.rel == LinkRel::Approval) {
            rows.extend(
                link.target_leaf_hash
                    .map(|leaf| self.index.tagged(Key::Approval.of(leaf.as_bytes())))
                    .transpose()?
                    .into_iter()
                    .flatten(),
            );
        }
        if let Some(id) =
            receipt.human_in_loop.as_ref().and_then(|it| it.approval_receipt_id.as_ref())
        {
            rows.extend(self.index.with_id(id)?);
        } else if let Some(intent) = receipt
            .attempt
            .as_ref()
            .and_then(|it| it.intent_digest)
            .filter(|_| receipt.kind.is_action())
        {
            // Equal calls share an intent digest, so an approval that another call names is that one's.
            let sql =
                "SELECT row FROM tags JOIN receipts own USING (row) WHERE key = ?1 AND run = ?2
                AND NOT EXISTS (SELECT 1 FROM receipts WHERE run = ?2 AND approval = own.id)";
            rows.extend(self.index.numbers(
                sql,
                [Key::Approves.of(intent.as_bytes()), self.run_number(&step.run)?],
            )?);
        }
        rows.sort_unstable();
        rows.dedup();
        let mut approvals = self.steps(&rows)?;
        approvals.retain(|it| it.receipt().is_some_and(|receipt| receipt.kind == Kind::Approval));
        Ok(approvals)
    }
}

impl From<&behalf_verifier::chain::grant::Change> for Change {
    fn from(change: &behalf_verifier::chain::grant::Change) -> Self {
        let direction = match change.relation {
            Relation::Unchanged | Relation::Attenuated => "narrowed",
            Relation::Unknown => "unknown",
            Relation::Broadened => "widened",
        };
        Self { direction, description: change.description.clone() }
    }
}
