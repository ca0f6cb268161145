//! Receipts with all that their check showed, for a reader that answers questions about them.

use std::sync::Arc;

use behalf_chain::Verdict;
use behalf_chain::grant::{Coverage, Delta, Grant};
use behalf_digest::Digest;
use behalf_dsse::{Envelope, PublicKey, Sealed};
use behalf_json::{Document, Raw};
use behalf_log::tlog::Checkpoint;
use behalf_log::{CarriedKeys, Tokens};
use behalf_receipt::{PAYLOAD_TYPE, Receipt, Status};

use crate::examine::SharedChain;
use crate::{FindingClass, NoteClass, Report};

/// An envelope that a trusted emitter signed, whose payload is a valid receipt or is of an unknown
/// version. Only a check makes one. What it refers to may still have [`findings`](Self::findings).
#[derive(Debug)]
pub struct Inspected {
    pub(crate) entry: String,
    pub(crate) leaf: Digest,
    pub(crate) signer: PublicKey,
    pub(crate) findings: Vec<(FindingClass, String)>,
    pub(crate) notes: Vec<(NoteClass, String)>,
    pub(crate) content: Content,
}

/// What an [`Inspected`] envelope holds.
#[derive(Debug)]
pub enum Content {
    /// A v1 receipt.
    Receipt(Box<Judged>),
    /// A receipt of another version, of which nothing but the signature was checked.
    Opaque(Raw),
}

/// A receipt, and how its chain stood at its own time.
#[derive(Debug)]
pub struct Judged {
    pub(crate) receipt: Receipt,
    pub(crate) authority: Judgement,
    pub(crate) standing: Status,
    pub(crate) chain: Option<Arc<SharedChain>>,
}

#[derive(Debug, Default)]
pub(crate) struct Judgement {
    pub(crate) verdicts: Vec<Verdict>,
    pub(crate) coverage: Option<Coverage>,
}

/// Takes each [`Inspected`] envelope with its index. An error stops the reading.
pub type Visitor<'a> = dyn FnMut(Place, Inspected) -> Result<(), String> + 'a;

/// Where an envelope lies in its evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Its index.
    pub index: u64,
    /// In a log, its offset in its bundle: see `LogDir::entries_at`.
    pub offset: u32,
}

/// What an export or a log carries besides its envelopes, for checking one of them again.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Carried {
    /// The log that it comes from.
    pub origin: Option<String>,
    /// Emitters' keys, which count only as far as the trust says.
    pub keys: CarriedKeys,
    /// An export's hop tokens.
    pub tokens: Tokens,
    /// A log's checkpoint, if its signature held.
    pub checkpoint: Option<Checkpoint>,
}

/// The end of a reading.
#[derive(Debug)]
#[must_use = "evidence is intact only if the report says so"]
pub struct Scanned {
    /// The verification of the whole.
    pub report: Report,
    /// What it carried.
    pub carried: Carried,
}

impl Inspected {
    /// The envelope in the stored form.
    pub fn entry(&self) -> &str {
        &self.entry
    }

    /// Its leaf hash in a log, by which links name it.
    pub fn leaf_hash(&self) -> Digest {
        self.leaf
    }

    /// The signed bytes with their signature, to put in another envelope.
    pub fn sealed(&self) -> Option<Sealed> {
        let document = Document::parse(&self.entry).ok()?;
        Envelope::read_stored(document.root()).ok()?.open(PAYLOAD_TYPE, &self.signer).ok()
    }

    /// The faults in its chain, attribution or payloads.
    pub fn findings(&self) -> &[(FindingClass, String)] {
        &self.findings
    }

    /// What stood out in it alone.
    pub fn notes(&self) -> &[(NoteClass, String)] {
        &self.notes
    }

    /// What it holds.
    pub fn content(&self) -> &Content {
        &self.content
    }

    /// Its receipt, unless that is of an unknown version.
    pub fn receipt(&self) -> Option<&Receipt> {
        self.judged().map(Judged::receipt)
    }

    /// The same, with its check.
    pub fn judged(&self) -> Option<&Judged> {
        if let Content::Receipt(judged) = &self.content { Some(judged) } else { None }
    }
}

impl Judged {
    /// The receipt.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    /// The weaker of what it records and what its chain bears out.
    pub fn standing(&self) -> Status {
        self.standing
    }

    /// The verdict on each hop, root first.
    pub fn verdicts(&self) -> &[Verdict] {
        &self.authority.verdicts
    }

    /// Whether the leaf's grant covers it. `None` with no chain, and for what is no action.
    pub fn coverage(&self) -> Option<&Coverage> {
        self.authority.coverage.as_ref()
    }

    /// What the last hop grants.
    pub fn leaf_grant(&self) -> Option<&Grant> {
        self.chain.as_ref()?.checked.leaf_grant()
    }

    /// What the hop at `position` narrows or widens of its parent's grant.
    pub fn delta(&self, position: usize) -> Option<Delta> {
        self.chain.as_ref()?.checked.delta(self.receipt.hops(), position)
    }

    /// The digest of its chain's exact text, which many receipts share.
    pub fn chain_digest(&self) -> Option<Digest> {
        self.chain.as_ref().map(|chain| chain.text)
    }

    /// The digests of the tokens and blobs that the check of its chain read.
    pub fn chain_evidence(&self) -> &[Digest] {
        self.chain.as_ref().map_or(&[], |chain| &chain.found)
    }
}
