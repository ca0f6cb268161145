//! Judging the chain that a call presents, as a verifier will.

use std::convert::Infallible;
use std::sync::Arc;

use behalf_chain::{
    CheckedChain, Checker, MAX_TOKEN_BYTES, Possession, Verdict, holder_thumbprint,
};
use behalf_payload::fetch;
use behalf_receipt::{Digest, Hop, Timestamp};
use quick_cache::sync::Cache;

use super::error::Error;
use super::{Home, now, seconds};
use crate::Delegation;

const REMEMBERED_CHAINS: usize = 64;

#[derive(Debug)]
pub(super) struct Judge {
    checker: Checker,
    /// By the digest of the hops and their evidence.
    chains: Cache<Digest, Arc<CheckedChain>>,
}

/// The call that a chain is presented for.
pub(super) struct Presented<'a> {
    pub(super) name: &'a str,
    pub(super) arguments: &'a [u8],
    pub(super) proof: Option<&'a str>,
    pub(super) at: &'a Timestamp,
}

impl Home {
    /// How each hop of a chain would be judged for a call taken now, with no proof.
    pub fn judge(&self, delegation: &Delegation) -> Result<Vec<Verdict>, Error> {
        let call = Presented { name: "", arguments: &[], proof: None, at: &now()? };
        Ok(Judge::new(self)?.judge(self, delegation, &call)?.1)
    }

    /// The ID token behind a root, if the home has it.
    pub fn id_token(&self, root: &Hop) -> Option<Vec<u8>> {
        let digest = root.id_token_ref()?;
        fetch(&self.blobs, &digest, MAX_TOKEN_BYTES as u64).intact()
    }
}

impl Judge {
    pub(super) fn new(home: &Home) -> Result<Self, Error> {
        Ok(Self {
            checker: Checker::new(home.trust()?.anchors().clone()),
            chains: Cache::new(REMEMBERED_CHAINS),
        })
    }

    /// The hops with their statuses, and why. The first time that it meets a chain it stores the tokens.
    pub(super) fn judge(
        &self,
        home: &Home,
        delegation: &Delegation,
        call: &Presented<'_>,
    ) -> Result<(Vec<Hop>, Vec<Verdict>), Error> {
        let mut hops = delegation.chain.hops().to_vec();
        let mut evidence: Vec<_> =
            delegation.chain.evidence().into_iter().map(str::as_bytes).collect();
        // A chain file leaves out the ID token, which names a person.
        let login = hops.first().filter(|_| evidence.len() == delegation.chain.tokens().len());
        let id_token = login.and_then(|root| home.id_token(root));
        evidence.extend(id_token.as_deref());

        let text = serde_json::to_vec(&hops).unwrap_or_default();
        let key = Digest::of_parts(&[&text, &evidence.len().to_be_bytes()]);
        let checked = match self.chains.get(&key) {
            Some(checked) => checked,
            None => {
                home.store_blobs(evidence.iter().map(|blob| (Digest::of(blob), *blob)))?;
                let Ok(checked) = self.chains.get_or_insert_with(&key, || {
                    Ok::<_, Infallible>(Arc::new(self.checker.check(&hops, &evidence)))
                });
                checked
            }
        };
        let possession = possession(home, delegation, &checked, call)?;
        let verdicts = checked.verdicts(call.at, None, &possession);
        checked.record(&mut hops, &verdicts);
        Ok((hops, verdicts))
    }
}

fn possession(
    home: &Home,
    delegation: &Delegation,
    checked: &CheckedChain,
    call: &Presented<'_>,
) -> Result<Possession, Error> {
    if let Some(proof) = call.proof {
        return Ok(Possession::Proof(
            match checked.check_proof(proof.as_bytes(), call.name, Some(call.arguments), call.at) {
                Ok(proof) => {
                    let claim = |jti| {
                        home.database.transact(|spool| spool.claim_proof(jti, seconds(call.at)))
                    };
                    if proof.jti().map(claim).transpose()? == Some(true) {
                        Ok(proof)
                    } else {
                        Err(proof.replayed())
                    }
                }
                failed => failed,
            },
        ));
    }
    // A chain that came from outside proves nothing by ending in a key that the home has.
    let leaf = delegation
        .chain
        .hops()
        .last()
        .and_then(holder_thumbprint)
        .filter(|_| delegation.is_local());
    let in_home = leaf
        .map(|leaf| home.held_key(leaf))
        .transpose()?
        .flatten()
        .map(|key| key.public_key().clone());
    Ok(delegation.holder().cloned().or(in_home).map_or(Possession::Unproved, Possession::Holds))
}
