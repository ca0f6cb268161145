//! Folds each receipt's result into the report, in the order of the evidence.

use std::collections::BTreeMap;

use behalf_dsse::PublicKey;
use behalf_log::tlog::VerifierKey;
use behalf_receipt::Status;

use crate::examine::{Examined, KnownKey, SignedBy};
use crate::ledger::Ledger;
use crate::report::MAX_LISTED;
use crate::{FindingClass, Input, KeyTrust, Policy, Report, Role, Signatory, Unchecked};

pub(crate) struct Tally<'a> {
    pub(crate) report: Report,
    policy: &'a Policy,
    ledger: Ledger,
    /// Bounded for each trust apart, so that no number of trusted keys can hide an untrusted one.
    signers: BTreeMap<(Role, KeyTrust), BTreeMap<String, Signatory>>,
}

impl<'a> Tally<'a> {
    pub(crate) fn new(input: Input, policy: &'a Policy) -> Self {
        let report = Report { input: Some(input), ..Report::default() };
        Self { report, policy, ledger: Ledger::default(), signers: BTreeMap::new() }
    }

    pub(crate) fn set_origin(&mut self, origin: &str) {
        self.report.origin = Some(origin.chars().take(1024).collect());
    }

    pub(crate) fn add_receipt(&mut self, index: u64, examined: Examined<'_>) {
        let objection = examined.objection(self.policy);
        let Examined { signed_by, remarks, standing, facts, accounts_for, .. } = examined;
        match signed_by {
            SignedBy::Key(KnownKey { key, trust }) => {
                self.add_signer(Role::Emitter, trust, key.thumbprint().as_str(), Some(key), None);
                if let Some(counters) = accounts_for {
                    self.ledger.account_for(key.thumbprint(), counters);
                }
            }
            SignedBy::Unknown(name) => {
                self.add_signer(Role::Emitter, KeyTrust::Unknown, &name, None, None)
            }
            SignedBy::Nobody => {}
        }
        if let Some(facts) = facts {
            self.ledger.add(index, &facts, objection.is_some());
        }
        remarks.unchecked.into_iter().for_each(|what| self.skip(what));

        let Report { receipts, standing: standings, findings, notes, .. } = &mut self.report;
        *receipts += 1;
        match standing {
            Some(Status::Verified) => standings.verified += 1,
            Some(Status::Asserted) => standings.asserted += 1,
            Some(Status::Broken) => standings.broken += 1,
            None => {}
        }
        let found =
            remarks.findings.into_iter().chain(objection.map(|why| (FindingClass::Policy, why)));
        found.for_each(|(class, message)| findings.add(class, Some(index), message));
        remarks
            .notes
            .into_iter()
            .for_each(|(class, message)| notes.add(class, Some(index), message));
    }

    /// Records the key whose signature on the head or checkpoint holds.
    pub(crate) fn add_log_signer(&mut self, name: &str, KnownKey { key, trust }: KnownKey<'_>) {
        let vkey = VerifierKey::new(name, key.clone()).ok();
        self.add_signer(Role::Log, trust, key.thumbprint().as_str(), Some(key), vkey);
    }

    fn add_signer(
        &mut self,
        role: Role,
        trust: KeyTrust,
        name: &str,
        jwk: Option<&PublicKey>,
        vkey: Option<VerifierKey>,
    ) {
        let listed = self.signers.entry((role, trust)).or_default();
        if let Some(signer) = listed.get_mut(name) {
            signer.signed += 1;
        } else if listed.len() < MAX_LISTED {
            listed.insert(
                name.into(),
                Signatory { role, trust, key: name.into(), signed: 1, jwk: jwk.cloned(), vkey },
            );
        }
    }

    /// Adds a finding about the container as a whole.
    pub(crate) fn find(&mut self, class: FindingClass, message: impl Into<String>) {
        self.report.findings.add(class, None, message);
    }

    pub(crate) fn skip(&mut self, what: Unchecked) {
        *self.report.not_checked.entry(what).or_default() += 1;
    }

    /// Ends the report. `read` says why the evidence could not be read to its end, if so.
    pub(crate) fn finish(mut self, read: Result<(), String>) -> Report {
        if read.is_err() && self.report.receipts > 0 {
            self.skip(Unchecked::Remainder);
        }
        if self.signers.keys().any(|(_, trust)| *trust == KeyTrust::Embedded) {
            self.skip(Unchecked::KeyOwnership);
        }
        let Self { mut report, policy, ledger, signers } = self;
        ledger.close(report.input == Some(Input::Log), |record, class, message| {
            report.notes.add(class, Some(record.index), message);
            if let Some(why) = policy.objects_to_note(class).filter(|_| !record.denied) {
                report.findings.add(FindingClass::Policy, Some(record.index), why);
                record.denied = true;
            }
        });
        let signers = signers.into_values().flat_map(BTreeMap::into_values).collect();
        Report { signers, unreadable: read.err(), ..report }
    }
}

impl Examined<'_> {
    /// Why the receipt falls short of `policy`, going by what it shows alone.
    pub(crate) fn objection(&self, policy: &Policy) -> Option<String> {
        let to_standing = self.standing.and_then(|standing| policy.objects_to_standing(standing));
        to_standing.or_else(|| {
            self.remarks.notes.iter().find_map(|(class, _)| policy.objects_to_note(*class))
        })
    }
}
