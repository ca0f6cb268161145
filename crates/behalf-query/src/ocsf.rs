//! A receipt as an Open Cybersecurity Schema Framework 1.9 API Activity.

use behalf_verifier::chain::{token_name, unverified_jti};
use behalf_verifier::receipt::{Digest, Hop, Kind, OutcomeStatus};
use behalf_verifier::{Judged, Status};
use serde_json::{Value, json};

use crate::Evidence;
use crate::error::Result;
use crate::evidence::Loaded;
use crate::index::micros;

const API_ACTIVITY: u32 = 6003;

impl Evidence {
    pub(crate) fn ocsf_event(
        &self,
        Loaded { position, inspected, .. }: &Loaded,
    ) -> Result<Option<Value>> {
        let Some(judged) = inspected.judged() else { return Ok(None) };
        let revoked = self.revoked_before(judged.receipt())?;
        let (receipt, hops) = (judged.receipt(), judged.receipt().hops());
        let (operation, emitter) = (&receipt.operation, &receipt.emitter);
        let (activity_id, activity_name) = if receipt.kind == Kind::ResourceRead {
            (2, "Read")
        } else {
            (99, receipt.kind.as_str())
        };
        let (status_id, status) = match (receipt.kind, operation.outcome.status) {
            (Kind::OrphanIntent, _) => (0, "Unknown"),
            (_, OutcomeStatus::Ok) => (1, "Success"),
            (_, OutcomeStatus::Error) => (2, "Failure"),
        };
        let findings = Vec::from_iter(inspected.findings().iter().map(|(class, _)| class));
        let notes = Vec::from_iter(inspected.notes().iter().map(|(class, _)| class));
        let (severity_id, severity) =
            match (findings.is_empty(), notes.is_empty() && revoked.is_none()) {
                (true, true) => (1, "Informational"),
                (true, false) => (3, "Medium"),
                (false, _) => (4, "High"),
            };
        // A SIEM takes `actor.user` as fact, so only a verified login fills it.
        let is_verified =
            judged.verdicts().first().is_some_and(|root| root.status() == Status::Verified);
        let person = hops
            .first()
            .filter(|root| is_verified && root.root_principal_binding.is_some())
            .map(|root| &root.credential);
        let label = |names: [&str; 3]| {
            names.into_iter().find_map(|name| receipt.actor.as_ref()?.labels.as_ref()?.get(name))
        };
        let mut event = json!({
            "category_uid": 6, "category_name": "Application Activity",
            "class_uid": API_ACTIVITY, "class_name": "API Activity",
            "activity_id": activity_id, "activity_name": activity_name,
            "type_uid": API_ACTIVITY * 100 + activity_id,
            "time": micros(&receipt.captured_at).div_euclid(1000),
            "severity_id": severity_id, "severity": severity,
            "status_id": status_id, "status": status, "status_detail": operation.outcome.error,
            "metadata": {
                "version": "1.9.0", "profiles": ["ai_operation"],
                "product": {"name": "behalf", "version": env!("CARGO_PKG_VERSION")},
                "uid": receipt.receipt_id, "correlation_uid": receipt.run_id, "original_time": receipt.captured_at,
            },
            "api": {"operation": operation.name, "request": {"uid": receipt.receipt_id}},
            "resources": operation.target.as_ref().map(|target| [json!({"uid": target})]),
            "src_endpoint": {"uid": emitter.jkt, "svc_name": emitter.surface},
            "actor": {
                "session": {"uid": receipt.run_id.as_deref().unwrap_or(receipt.receipt_id.as_str())},
                "user": person.map(|it| json!({"uid": it.id})),
                "idp": person.map(|it| json!({"uid": it.issuer, "issuer": it.issuer})),
            },
            "ai_agent": receipt.actor.as_ref().map(|actor| json!({
                "uid": actor.jkt, "instance_uid": receipt.run_id, "name": label(["client.name", "agent_type", "gen_ai.agent.name"]),
            })),
            "delegation": hops.last().map(|leaf| json!({
                "uid": self.delegation_uid(judged, leaf),
                "parent_uid": Some(leaf.par_hash).filter(|parent| *parent != Digest::ZERO),
                "issuer_uid": leaf.credential.issuer,
            })),
            "unmapped": {
                "schema_version": receipt.schema_version, "kind": receipt.kind, "risk_class": receipt.risk_class,
                "standing": judged.standing(), "attribution": receipt.attribution, "provenance": receipt.provenance,
                "jtis": Vec::from_iter(hops.iter().map(|hop| &hop.jti)), "correlation": receipt.correlation,
                "index": position, "leaf_hash": inspected.leaf_hash(), "findings": findings, "notes": notes,
                "after_revocation_of": revoked,
            },
        });
        drop_nulls(&mut event);
        Ok(Some(event))
    }

    /// What a child's `par_hash` would be, so that `parent_uid` joins on it. With no token, the `jti`.
    fn delegation_uid(&self, judged: &Judged, leaf: &Hop) -> String {
        let tokens = judged.chain_evidence().iter().rev().filter_map(|digest| self.token(digest));
        let own = tokens
            .filter(|token| unverified_jti(token).as_ref() == Some(&leaf.jti))
            .find_map(|token| token_name(&token));
        own.map_or_else(|| leaf.jti.clone(), |name| name.to_string())
    }
}

/// OCSF leaves out what it does not know.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(members) = value {
        members.retain(|_, member| !member.is_null());
        members.values_mut().for_each(drop_nulls);
    }
}
