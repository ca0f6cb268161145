//! The checks on one envelope, in order: signature, schema, chain, attribution, payloads, grant.

mod authority;
mod chains;
mod keyring;
mod payloads;
mod signature;
mod sources;
mod store;

use std::sync::Arc;

use behalf_digest::Digest;
use behalf_dsse::Envelope;
use behalf_json::{Document, Excerpt, Node};
use behalf_receipt::{Authority, Reason, Receipt, Status};
pub(crate) use chains::{ChainCache, SharedChain};
pub(crate) use keyring::{Keyring, KnownKey};
use signature::Authenticity;
pub(crate) use sources::Sources;

use crate::input::Wanted;
use crate::inspected::Judgement;
use crate::ledger::{Facts, lost_counters};
use crate::{Authentic, Content, FindingClass, Inspected, Judged, NoteClass, Unchecked, Verifier};

/// What checking receipts needs besides the receipts.
pub(crate) struct Examiner<'a> {
    pub(crate) verifier: &'a Verifier,
    pub(crate) keys: Keyring<'a>,
    pub(crate) sources: Sources<'a>,
    pub(crate) chains: &'a ChainCache,
    pub(crate) wanted: Wanted,
}

/// Who signed an envelope, as far as that is known.
pub(crate) enum SignedBy<'a> {
    Key(KnownKey<'a>),
    /// What the envelope calls a key that nobody has.
    Unknown(String),
    /// No signature holds, which is a finding.
    Nobody,
}

/// The result for one envelope, before it is set beside the others.
pub(crate) struct Examined<'a> {
    pub(crate) signed_by: SignedBy<'a>,
    pub(crate) remarks: Remarks,
    /// `None` unless it is a valid receipt by a trusted signer.
    pub(crate) standing: Option<Status>,
    /// `None` unless it is a valid receipt.
    pub(crate) facts: Option<Facts>,
    pub(crate) kept: Option<Box<Authentic>>,
    pub(crate) inspected: Option<Box<Inspected>>,
    /// Counters of its signer that leave no gap: a loss marker's, or an opaque receipt's own.
    pub(crate) accounts_for: Option<(u64, u64)>,
}

/// At most one finding and one note of each class.
#[derive(Debug, Default)]
pub(crate) struct Remarks {
    pub(crate) findings: Vec<(FindingClass, String)>,
    pub(crate) notes: Vec<(NoteClass, String)>,
    pub(crate) unchecked: Vec<Unchecked>,
}

impl Remarks {
    pub(crate) fn find(&mut self, class: FindingClass, message: impl Into<String>) {
        if self.findings.iter().all(|(found, _)| *found != class) {
            self.findings.push((class, message.into()));
        }
    }
}

impl<'a> Examined<'a> {
    pub(crate) fn rejected(class: FindingClass, message: impl Into<String>) -> Self {
        let mut examined = Self::by(SignedBy::Nobody);
        examined.remarks.find(class, message);
        examined
    }

    fn inspect(
        &self,
        envelope: &Envelope<'_>,
        json: Json<'_>,
        decoded: Option<Decoded<'_>>,
    ) -> Option<Box<Inspected>> {
        let SignedBy::Key(KnownKey { key, trust }) = self.signed_by else { return None };
        let Remarks { findings, notes, .. } = &self.remarks;
        let content = match decoded {
            Some(decoded) => Content::Receipt(Box::new(Judged {
                receipt: Receipt { authority: decoded.whole().ok()?, ..decoded.receipt },
                authority: decoded.judgement?,
                standing: self.standing?,
                chain: decoded.chain,
            })),
            None if trust.is_trusted() && findings.is_empty() => Content::Opaque(json.ok()?.into()),
            None => return None,
        };
        let (entry, findings, notes) =
            (envelope.to_stored(key).ok()?, findings.clone(), notes.clone());
        let leaf = behalf_merkle::leaf_hash(&entry);
        Some(Box::new(Inspected { entry, leaf, signer: key.clone(), findings, notes, content }))
    }

    fn by(signed_by: SignedBy<'a>) -> Self {
        Self {
            signed_by,
            remarks: Remarks::default(),
            standing: None,
            facts: None,
            kept: None,
            inspected: None,
            accounts_for: None,
        }
    }
}

/// A valid receipt without its `authority`, which is checked through the cache and seldom decoded.
struct Decoded<'j> {
    receipt: Receipt,
    authority: Option<Node<'j>>,
    chain: Option<Arc<SharedChain>>,
    /// `None` until it is judged, and if its signer is not trusted.
    judgement: Option<Judgement>,
}

impl Decoded<'_> {
    fn whole(&self) -> Result<Option<Authority>, behalf_receipt::Error> {
        let kept = self.chain.as_ref().and_then(|chain| chain.decoded.clone());
        kept.map(Ok).or_else(|| self.authority.map(Authority::from_node)).transpose()
    }

    fn references(&self) -> Vec<Digest> {
        let Receipt { raw_frame_ref, risk_policy_digest, .. } = &self.receipt;
        let slots = behalf_payload::kept_slots(&self.receipt).map(|slot| slot.digest);
        let of_chain = self.chain.iter().flat_map(|chain| &chain.found).copied();
        slots.chain(of_chain).chain(*raw_frame_ref).chain([*risk_policy_digest]).collect()
    }
}

/// An envelope, and the digest of its PAE where that is known already.
type Digested<'e> = (&'e Envelope<'e>, Option<Digest>);

/// A payload as JSON, or why it is none.
type Json<'j> = Result<Node<'j>, &'j behalf_json::Error>;

impl<'a> Examiner<'a> {
    /// Examines each envelope that is there, given with the digest of its PAE. Their signatures
    /// are cheaper to check together.
    pub(crate) fn examine_some<'e>(
        &self,
        envelopes: impl Iterator<Item = Option<(&'e Envelope<'e>, Digest)>>,
    ) -> Vec<Option<Examined<'a>>> {
        let envelopes: Vec<_> = envelopes.collect();
        let present = envelopes.iter().flatten().map(|(envelope, _)| *envelope);
        let mut checked = signature::authenticate_all(&self.keys, present).into_iter();
        let mut examine = |(envelope, digest)| {
            let authenticity = checked.next()?;
            with_json(envelope, |json| {
                let (examined, decoded) =
                    self.examine((envelope, Some(digest)), authenticity, json);
                let facts = decoded.as_ref().map(|it| Facts::of(&it.receipt, digest));
                let wanted = self.wanted == Wanted::Contents;
                let inspected = wanted.then(|| examined.inspect(envelope, json, decoded)).flatten();
                Some(Examined { facts, inspected, ..examined })
            })
        };
        envelopes.into_iter().map(|envelope| examine(envelope?)).collect()
    }

    /// Examines one envelope of either form, and gives its receipt if it has a valid one.
    pub(crate) fn examine_one(&self, envelope: &Envelope<'_>) -> (Examined<'a>, Option<Receipt>) {
        with_json(envelope, |json| {
            let (examined, decoded) = self.examine(
                (envelope, None),
                signature::authenticate(&self.keys, envelope, json.ok()),
                json,
            );
            let whole =
                decoded.and_then(|it| Some(Receipt { authority: it.whole().ok()?, ..it.receipt }));
            (examined, whole)
        })
    }

    fn examine<'j>(
        &self,
        envelope: Digested<'_>,
        authenticity: Authenticity<'a>,
        json: Json<'j>,
    ) -> (Examined<'a>, Option<Decoded<'j>>) {
        let signer = match authenticity {
            Authenticity::Authentic(signer) => signer,
            Authenticity::Rejected(class, message) => {
                return (Examined::rejected(class, message), None);
            }
            Authenticity::KeyUnknown(name) => return (Examined::by(SignedBy::Unknown(name)), None),
        };
        let mut examined = Examined::by(SignedBy::Key(signer));
        let remarks = &mut examined.remarks;
        match self.decode(json) {
            Ok(mut decoded) => {
                self.check_payloads(&decoded.receipt, remarks);
                let (chain, trusted) = (decoded.chain.as_deref(), signer.trust.is_trusted());
                (examined.standing, decoded.judgement) =
                    self.check_authority(&decoded.receipt, chain, trusted, remarks).unzip();
                examined.accounts_for = lost_counters(&decoded.receipt);
                examined.kept = self.keep(envelope, signer, json, Some(&decoded));
                return (examined, Some(decoded));
            }
            Err(NotAReceipt::Invalid(message)) => remarks.find(FindingClass::Schema, message),
            Err(NotAReceipt::Opaque(version)) => {
                remarks.notes.push((
                    NoteClass::Version,
                    format!("its schema_version is {}", Excerpt(&version)),
                ));
                remarks.unchecked.push(Unchecked::OpaqueReceipts);
                let counter = json
                    .ok()
                    .and_then(|json| json.get("emitter")?.get("counter")?.as_decimal()?.to_u64());
                examined.accounts_for = counter.zip(counter);
                examined.kept = self.keep(envelope, signer, json, None);
            }
        }
        (examined, None)
    }

    fn keep(
        &self,
        (envelope, digest): Digested<'_>,
        signer: KnownKey<'_>,
        json: Json<'_>,
        decoded: Option<&Decoded<'_>>,
    ) -> Option<Box<Authentic>> {
        (self.wanted == Wanted::Envelopes && signer.trust.is_trusted()).then(|| {
            Box::new(Authentic {
                stored: envelope.to_stored(signer.key),
                digest: digest.unwrap_or_else(|| envelope.pae().digest()),
                signer: signer.key.clone(),
                id: json.ok().and_then(|json| json.get("receipt_id")?.as_str()).map(String::from),
                lacks_run: decoded.is_some_and(|it| {
                    it.receipt.run_id.is_none() || it.receipt.run_id_provenance.is_none()
                }),
                references: decoded.map(Decoded::references).unwrap_or_default(),
            })
        })
    }

    fn decode<'j>(&self, json: Json<'j>) -> Result<Decoded<'j>, NotAReceipt> {
        let json = json.map_err(|error| NotAReceipt::Invalid(error.to_string()))?;
        json.check_strict().map_err(|error| NotAReceipt::Invalid(error.to_string()))?;
        let (receipt, authority) = Receipt::split_from_node(json)?;
        let check = |authority| self.chains.check(authority, &self.verifier.checker, &self.sources);
        Ok(Decoded {
            receipt,
            authority,
            chain: authority.map(check).transpose()?,
            judgement: None,
        })
    }
}

/// Lends an envelope's payload as JSON, parsing it only if reading the envelope has not.
fn with_json<T>(envelope: &Envelope<'_>, lend: impl FnOnce(Json<'_>) -> T) -> T {
    match envelope.unverified_json() {
        Some(json) => lend(Ok(json)),
        None => {
            lend(Document::from_slice(envelope.unverified_payload()).as_ref().map(Document::root))
        }
    }
}

enum NotAReceipt {
    Invalid(String),
    /// It has this other `schema_version`.
    Opaque(String),
}

impl From<behalf_receipt::Error> for NotAReceipt {
    fn from(error: behalf_receipt::Error) -> Self {
        match error.reason() {
            Reason::UnknownVersion(version) => Self::Opaque(version.clone()),
            _ => Self::Invalid(error.to_string()),
        }
    }
}
