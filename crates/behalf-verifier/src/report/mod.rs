//! The result of a verification. The same evidence always gives the same report.

mod classes;
mod listing;
mod unchecked;

use std::collections::BTreeMap;

use behalf_digest::Digest;
use behalf_dsse::PublicKey;
use behalf_json::Raw;
use behalf_log::tlog::VerifierKey;
use behalf_payload::Path;
pub use classes::{FindingClass, Input, KeyTrust, NoteClass, Role, Verdict};
pub(crate) use listing::MAX_LISTED;
pub use listing::{Finding, Item, Listing, Note};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
pub use unchecked::Unchecked;

/// What a verification found, and what it did not check. It serialises as `behalf verify --json`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "evidence is intact only if `verdict()` says so"]
#[non_exhaustive]
pub struct Report {
    /// The kind of evidence, where that could be told.
    pub input: Option<Input>,
    /// The log that it says it comes from.
    pub origin: Option<String>,
    /// Why it could not be read to its end.
    pub unreadable: Option<String>,
    /// How many envelopes were read.
    pub receipts: u64,
    /// How many of them stand how. Rejected, opaque and untrusted receipts have no standing.
    pub standing: Standings,
    /// The keys that signed it, least trusted first in each role: at most 1,000 of each trust.
    pub signers: Vec<Signatory>,
    /// Its faults.
    pub findings: Listing<FindingClass>,
    /// What else stood out.
    pub notes: Listing<NoteClass>,
    /// What was not checked, and how many times.
    pub not_checked: BTreeMap<Unchecked, u64>,
    /// The values of an intact disclosure.
    pub disclosed: Vec<Disclosed>,
}

/// How many receipts have each standing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Standings {
    /// Every hop was checked back to a pinned root.
    pub verified: u64,
    /// Who acted is, at least in part, the emitter's word.
    pub asserted: u64,
    /// The chain does not hold.
    pub broken: u64,
}

/// A key that signed some of the evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Signatory {
    /// What it signed.
    pub role: Role,
    /// Whether it is believed.
    pub trust: KeyTrust,
    /// Its thumbprint; for an unknown key, whatever the evidence calls it.
    pub key: String,
    /// How many receipts or heads it signed.
    pub signed: u64,
    /// The key, to pin under `emitters` once its owner has confirmed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jwk: Option<PublicKey>,
    /// A log's key, to pin under `logs` once its owner has confirmed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vkey: Option<VerifierKey>,
}

/// A value that has been proved to lie in one of a receipt's payloads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Disclosed {
    /// The slot's digest.
    pub slot: Digest,
    /// The slot's role.
    pub role: Option<String>,
    /// Where in the payload the value lies.
    pub path: Path,
    /// The value.
    pub value: Raw,
}

impl Signatory {
    /// How to pin this key, if it is not trusted.
    pub fn how_to_pin(&self) -> Option<String> {
        let jwk = self.jwk.as_ref().map(|key| serde_json::json!(key));
        let confirm = "once its owner has confirmed it, add";
        (!self.trust.is_trusted()).then(|| match (self.role, &self.vkey, jwk) {
            (Role::Log, Some(vkey), _) => {
                format!("{confirm} {} to \"logs\" in the --trust file", serde_json::json!(vkey))
            }
            (Role::Log, None, _) => {
                "this origin cannot name a log key: pin the key as an emitter, and no log".into()
            }
            (Role::Emitter, _, Some(jwk)) => {
                format!("{confirm} {jwk} to \"emitters\".\"keys\" in the --trust file")
            }
            (Role::Emitter, _, None) => {
                "get the key from its owner, and give it with --keys or --trust".into()
            }
        })
    }
}

impl Report {
    /// The report on input that could not be read at all.
    pub fn unreadable(reason: impl ToString) -> Self {
        Self { unreadable: Some(reason.to_string()), ..Self::default() }
    }

    /// For a caller that wants what a receipt says, an opaque one is unreadable.
    pub(crate) fn needing_contents(mut self) -> Self {
        if self.notes.has(NoteClass::Version) {
            self.unreadable = Some("its schema_version is not one that this verifier reads".into());
        }
        self
    }

    /// Whether the evidence is intact.
    pub fn verdict(&self) -> Verdict {
        let trusted =
            !self.signers.is_empty() && self.signers.iter().all(|signer| signer.trust.is_trusted());
        match self.unreadable {
            _ if !self.findings.is_empty() => Verdict::Failed,
            None if trusted => Verdict::Intact,
            _ => Verdict::Unverifiable,
        }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct SignerEntry<'a> {
            #[serde(flatten)]
            signer: &'a Signatory,
            #[serde(skip_serializing_if = "Option::is_none")]
            how_to_pin: Option<String>,
        }
        #[derive(Serialize)]
        struct UncheckedEntry {
            what: Unchecked,
            count: u64,
            why: &'static str,
            how: &'static str,
        }
        let signers = self
            .signers
            .iter()
            .map(|signer| SignerEntry { signer, how_to_pin: signer.how_to_pin() });
        let not_checked = self.not_checked.iter().map(|(&what, &count)| {
            let (why, how) = what.explanation();
            UncheckedEntry { what, count, why, how }
        });

        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("verdict", &self.verdict())?;
        object.serialize_entry("input", &self.input)?;
        object.serialize_entry("origin", &self.origin)?;
        object.serialize_entry("unreadable", &self.unreadable)?;
        object.serialize_entry("receipts", &self.receipts)?;
        object.serialize_entry("standing", &self.standing)?;
        object.serialize_entry("signers", &Vec::from_iter(signers))?;
        object.serialize_entry("findings", &self.findings)?;
        object.serialize_entry("finding_counts", &BTreeMap::from_iter(self.findings.counts()))?;
        object.serialize_entry("notes", &self.notes)?;
        object.serialize_entry("note_counts", &BTreeMap::from_iter(self.notes.counts()))?;
        object.serialize_entry("not_checked", &Vec::from_iter(not_checked))?;
        object.serialize_entry("disclosed", &self.disclosed)?;
        object.serialize_entry("comparator", behalf_chain::grant::COMPARATOR_VERSION)?;
        object.end()
    }
}
