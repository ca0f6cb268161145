//! Late evidence about a sealed receipt, and the best attribution that it supports.

use std::collections::BTreeSet;

use behalf_capture::{Context, Event, Outcome, ReceiptId, Recorder};
use behalf_verifier::attribution::{Origin, class, meets, rollup};
use behalf_verifier::chain::{
    Call, Chain, CheckedChain, MAX_CHAIN_BYTES, Possession, Verdict, holder_thumbprint,
};
use behalf_verifier::receipt::{
    AttributionClass, Digest, Hop, Kind, Link, LinkRel, Receipt, Timestamp,
};
use behalf_verifier::{Inspected, Judged, Status};
use serde::Serialize;
use serde_json::json;

use crate::Evidence;
use crate::error::{Result, refused};
use crate::evidence::Loaded;
use crate::index::Key;

/// The tool that a late proof of possession names. Its one argument is the receipt's leaf hash.
const VOUCH: &str = "behalf.attest";

/// What has turned up since a receipt was sealed.
#[derive(Clone, Debug, Default)]
pub struct LateEvidence<'a> {
    /// The chain that the call was made under. If the home holds its last key, that key signs that
    /// it made the call.
    pub chain: Option<&'a Chain>,
    /// The ID token behind the root.
    pub id_token: Option<&'a str>,
    /// Any other documents. They are kept and linked, and change no attribution.
    pub documents: Vec<&'a [u8]>,
    /// Why, in a few words that stay in the receipt.
    pub reason: Option<&'a str>,
}

/// A receipt's attribution with its attestations folded in. The stored one never changes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Best {
    /// Its verification, which is never below its standing.
    pub verification: Status,
    /// Its class.
    pub class: AttributionClass,
    /// The attestations, in the order of the evidence.
    pub attestations: Vec<Attested>,
}

/// One attestation, checked just now.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Attested {
    /// Its receipt.
    pub receipt_id: ReceiptId,
    /// When it was made.
    pub captured_at: Timestamp,
    /// What it shows.
    pub effect: String,
}

fn vouched(leaf: Digest) -> String {
    json!({"leaf_hash": leaf}).to_string()
}

impl Evidence {
    /// Puts an `attestation` in the recorder's log, in the run of the step at `address`.
    pub fn attest(
        &self,
        recorder: &Recorder,
        address: &str,
        late: &LateEvidence<'_>,
    ) -> Result<ReceiptId> {
        let (step, home) = (self.step(address)?, recorder.home());
        let (leaf, mut outcome) = (step.inspected.leaf_hash(), Outcome::ok());
        if let Some(id_token) = late.id_token {
            let roots = [step.judged()?.receipt().hops(), late.chain.map_or(&[], Chain::hops)]
                .map(<[Hop]>::first);
            let named = |root: &Hop| root.id_token_ref() == Some(Digest::of(id_token));
            if !roots.into_iter().flatten().any(named) {
                return Err(refused("that is not the ID token that the chain's root names"));
            }
            // Not in a slot, so that it leaves the home only with the other ID tokens.
            outcome = outcome.with("id_token_ref", json!(home.blobs().put(id_token.as_bytes())?));
        }
        let file = late
            .chain
            .map(|chain| chain.to_json().ok_or_else(|| refused("a hop of the chain has no token")))
            .transpose()?;
        let holder = late
            .chain
            .and_then(|chain| holder_thumbprint(chain.hops().last()?))
            .map(|key| home.held_key(key))
            .transpose()?;
        let now = std::time::SystemTime::now().try_into().map_err(refused)?;
        let (arguments, jti) = (vouched(leaf), ReceiptId::new(&now, behalf_capture::random()?));
        let call = Call { tool: VOUCH, arguments: arguments.as_bytes() };
        let proof = late
            .chain
            .zip(holder.flatten())
            .map(|(chain, key)| chain.prove(&*key, jti.as_str(), call, None, &now));
        let proof = proof.transpose().map_err(refused)?;

        let link = Link::to(LinkRel::Attests, step.index, leaf);
        let own = [("chain", &file), ("possession", &proof)]
            .into_iter()
            .filter_map(|(role, text)| Some((role, text.as_ref()?.as_bytes())));
        let payloads = own.chain(late.documents.iter().map(|document| ("evidence", *document)));
        let event = Event::of_kind(Kind::Attestation, outcome).because(late.reason).link(link);
        let event = payloads.fold(event, |event, (role, blob)| event.payload(role, blob));
        // A document about a call is about the same people.
        let subjects: BTreeSet<_> =
            step.slots().flat_map(|slot| slot.subjects.iter().flatten()).collect();
        let id = recorder.record(
            &event,
            &Context {
                run_id: Some(&step.run),
                subjects: subjects.into_iter().cloned().collect(),
                ..Context::default()
            },
        )?;
        Ok(home.flush().map(|()| id)?)
    }

    pub(crate) fn best(&self, target: &Inspected) -> Result<Option<Best>> {
        let (leaf, Some(judged)) = (target.leaf_hash(), target.judged()) else { return Ok(None) };
        let rows = self.index.tagged(Key::LinksTo.of(leaf.as_bytes()))?;
        if rows.is_empty() {
            return Ok(None);
        }
        let attests = |receipt: &&Receipt| {
            let names_target =
                |link: &Link| link.rel == LinkRel::Attests && link.target_leaf_hash == Some(leaf);
            receipt.kind == Kind::Attestation && receipt.links.iter().flatten().any(names_target)
        };
        let mut best = Best {
            verification: judged.standing(),
            class: judged.receipt().attribution.class,
            attestations: Vec::new(),
        };
        for attestation in self.load(&rows)?.iter().filter_map(Loaded::receipt).filter(attests) {
            let effect = self.weigh(attestation, judged, leaf, &mut best);
            let (receipt_id, captured_at) =
                (attestation.receipt_id, attestation.captured_at.clone());
            best.attestations.push(Attested { receipt_id, captured_at, effect });
        }
        Ok(Some(best).filter(|best| !best.attestations.is_empty()))
    }

    /// Judges the target's chain again, at its own time, with what the attestation brings. Nothing
    /// is taken on the attester's word.
    fn weigh(
        &self,
        attestation: &Receipt,
        target: &Judged,
        leaf: Digest,
        best: &mut Best,
    ) -> String {
        let (receipt, chain) = (
            target.receipt(),
            self.slot(attestation, "chain").and_then(|file| Chain::from_json(&file).ok()),
        );
        let is_own = chain.as_ref().is_none_or(|chain| {
            chain.hops().iter().map(|it| &it.jti).eq(receipt.hops().iter().map(|it| &it.jti))
        });
        let mut hops =
            chain.as_ref().filter(|_| !is_own).map_or(receipt.hops(), Chain::hops).to_vec();
        for (hop, given) in hops.iter_mut().zip(chain.iter().flat_map(Chain::hops)) {
            hop.verification.evidence_ref.clone_from(&given.verification.evidence_ref);
        }
        if hops.is_empty()
            || (chain.is_none()
                && attestation.operation.outcome.other.get("id_token_ref").is_none())
        {
            return "it adds evidence, and no chain that is at hand".into();
        } else if target.standing() == Status::Broken {
            return "nothing mends a broken chain".into();
        } else if !is_own && !receipt.hops().is_empty() {
            return "it names another chain than the receipt's, and is set aside".into();
        }

        // A key that was revoked may be in other hands.
        if let Some(hop) = hops.iter().find(|hop| !matches!(self.revoked_at(hop), Ok(None))) {
            return format!("the hop {:?} has been revoked, so it is set aside", hop.jti);
        }

        let references = hops.iter().flat_map(|hop| {
            let login = hop.id_token_ref();
            [
                hop.verification.evidence_ref.as_deref().and_then(Digest::from_reference),
                login,
                Some(hop.par_hash),
            ]
        });
        let stored = references.flatten().filter_map(|digest| self.token(&digest));
        let evidence: Vec<_> =
            stored.chain(chain.iter().flat_map(Chain::tokens).cloned()).collect();
        let checked = self.verifier.checker().check(&hops, &evidence);
        let actor = receipt.actor.as_ref().filter(|_| is_own).map(|actor| actor.jkt);
        let verdicts = checked.verdicts(
            &receipt.captured_at,
            actor,
            &self.possession(&checked, attestation, receipt, leaf),
        );
        let status = rollup(verdicts.iter().map(Verdict::status), Origin::from(receipt));
        let weakest = verdicts.iter().enumerate().find(|(_, verdict)| verdict.status() == status);
        let why = weakest.map_or("an import is at best asserted".into(), |(hop, verdict)| {
            format!("hop {hop} is {verdict}")
        });
        match status {
            Status::Broken => {
                format!("its chain does not hold at the receipt's time, and is set aside: {why}")
            }
            // Whoever holds a chain could claim any call that had none.
            _ if !is_own => {
                best.class = class(&hops);
                format!(
                    "it asserts that the call was under the chain that ends in {:?}",
                    hops.last().map_or("", |leaf| &leaf.jti)
                )
            }
            _ if meets(status, Status::Verified) => {
                best.verification = status;
                "every hop now verifies, and so does possession of the last key".into()
            }
            _ => why,
        }
    }

    /// By the holder's late proof, by the call's own, or as the recorder found.
    fn possession(
        &self,
        chain: &CheckedChain,
        attestation: &Receipt,
        target: &Receipt,
        leaf: Digest,
    ) -> Possession {
        let late = self.slot(attestation, "possession").map(|proof| {
            chain.check_proof(
                &proof,
                VOUCH,
                Some(vouched(leaf).as_bytes()),
                &attestation.captured_at,
            )
        });
        let own = || {
            let (proof, input) = self.slot(target, "pop").zip(self.slot(target, "input"))?;
            Some(chain.check_proof(
                &proof,
                &target.operation.name,
                Some(&input),
                &target.captured_at,
            ))
        };
        let recorded =
            target.hops().last().is_some_and(|leaf| leaf.verification.status == Status::Verified);
        late.or_else(own).map_or(
            if recorded { Possession::TakenOnTrust } else { Possession::Unproved },
            Possession::Proof,
        )
    }

    fn slot(&self, receipt: &Receipt, role: &str) -> Option<Vec<u8>> {
        self.blob(&receipt.slot(role)?.digest, 16 * MAX_CHAIN_BYTES as u64).intact()
    }
}
