//! On whose behalf a receipt stands: its chain at its own time, its attribution, and its grant.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use behalf_attribution::{Origin, attribute, audit, rollup, weaker};
use behalf_chain::grant::{Coverage, Grant, Request};
use behalf_chain::{CheckedChain, Method, Possession, Verdict};
use behalf_json::Value;
use behalf_receipt::{Attribution, Receipt, Status};

use super::chains::SharedChain;
use super::payloads::slots_in_role;
use super::{Examiner, Remarks};
use crate::inspected::Judgement;
use crate::{FindingClass, NoteClass, Unchecked};

impl Examiner<'_> {
    /// Gives the receipt's standing and what that rests on, only if its signer is `trusted`.
    pub(super) fn check_authority(
        &self,
        receipt: &Receipt,
        chain: Option<&SharedChain>,
        trusted: bool,
        remarks: &mut Remarks,
    ) -> Option<(Status, Judgement)> {
        let origin = Origin::from(receipt);
        let supported = chain.map_or_else(
            || attribute(&[], origin),
            |SharedChain { supported, .. }| {
                Attribution::new(rollup([supported.verification], origin), supported.class)
            },
        );
        if let Err(overclaim) = audit(&receipt.attribution, &supported) {
            remarks.find(FindingClass::Attribution, overclaim.to_string());
        }
        let (Judgement { verdicts, coverage }, possession_checked) =
            chain.map(|chain| self.check_chain(receipt, chain, remarks)).unwrap_or_default();
        if !trusted {
            return None;
        }

        let recorded = weaker(receipt.attribution.verification, supported.verification);
        let standing = weaker(recorded, rollup(verdicts.iter().map(Verdict::status), origin));
        let weakest = verdicts.iter().enumerate().find(|(_, verdict)| verdict.status() == standing);
        let why = || {
            weakest.map_or("it is recorded so".into(), |(hop, verdict)| {
                format!("hop {hop} is {verdict}")
            })
        };
        match standing {
            Status::Broken => remarks.notes.push((NoteClass::Broken, why())),
            Status::Asserted if recorded == Status::Verified => {
                remarks.notes.push((NoteClass::Unconfirmed, why()))
            }
            Status::Verified if !possession_checked => {
                remarks.unchecked.push(Unchecked::Possession)
            }
            Status::Asserted | Status::Verified => {}
        }
        Some((standing, Judgement { verdicts, coverage }))
    }

    /// Also says whether possession was checked again.
    fn check_chain(
        &self,
        receipt: &Receipt,
        chain: &SharedChain,
        remarks: &mut Remarks,
    ) -> (Judgement, bool) {
        if let Some(digest) = chain.altered {
            remarks.find(FindingClass::Payload, format!("the token blob {digest} was altered"));
        }
        let input = LazyCell::new(|| self.blob(slots_in_role(receipt, "input").next()?));
        let arguments = || input.as_deref();

        let possession = self.possession(receipt, &chain.checked, arguments);
        let actor = receipt.actor.as_ref().map(|actor| actor.jkt);
        let verdicts = chain.checked.verdicts(&receipt.captured_at, actor, &possession);
        if let Some((hop, verdict)) = chain.checked.concealed_break(&verdicts) {
            remarks.find(FindingClass::Delegation, format!("hop {hop} is {verdict}"));
        }
        for (method, unchecked) in [
            (Method::NoSignature, Unchecked::HopTokens),
            (Method::RootMaterialIncomplete, Unchecked::Roots),
        ] {
            remarks
                .unchecked
                .extend(verdicts.iter().any(|it| it.method() == method).then_some(unchecked));
        }

        let grant = chain.checked.leaf_grant().filter(|_| receipt.kind.is_action());
        let coverage = grant.map(|grant| coverage(receipt, grant, arguments));
        match &coverage {
            Some(Coverage::Within) | None => {}
            Some(Coverage::Unknown) => remarks.unchecked.push(Unchecked::Grant),
            Some(Coverage::Outside(reason)) => {
                remarks.notes.push((NoteClass::OutOfGrant, reason.clone()))
            }
        }
        (Judgement { verdicts, coverage }, matches!(possession, Possession::Proof(_)))
    }

    /// Checks each proof of possession at hand. One bad proof decides.
    fn possession<'i>(
        &self,
        receipt: &Receipt,
        chain: &CheckedChain,
        arguments: impl Fn() -> Option<&'i [u8]>,
    ) -> Possession {
        let mut seen = BTreeSet::new();
        let proofs = slots_in_role(receipt, "pop").filter(|slot| seen.insert(slot.digest));
        let check = |proof: Vec<u8>| {
            chain.check_proof(&proof, &receipt.operation.name, arguments(), &receipt.captured_at)
        };
        let results = proofs.filter_map(|slot| self.blob(slot)).map(check);
        results.reduce(Result::and).map_or(Possession::TakenOnTrust, Possession::Proof)
    }
}

fn coverage<'i>(
    receipt: &Receipt,
    grant: &Grant,
    arguments: impl Fn() -> Option<&'i [u8]>,
) -> Coverage {
    let operation = &receipt.operation.name;
    let [amount, currency] = ["amount", "currency"]
        .map(|name| Some(receipt.operation.outcome.other.get(name)?.to_value()));
    let arguments = grant
        .constrains_arguments(operation)
        .then(|| Value::from_slice(arguments()?).ok())
        .flatten();
    grant.covers(&Request {
        operation,
        amount: amount.as_ref().zip(currency.as_ref().and_then(Value::as_str)),
        arguments: arguments.as_ref(),
    })
}
