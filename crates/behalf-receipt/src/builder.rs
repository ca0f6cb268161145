use crate::{
    Actor, Anchor, Asserted, Attempt, Attribution, AttributionClass, Authority, Correlation,
    Digest, Emitter, Error, Hop, HumanInLoop, Kind, Link, LinkRel, ModelCall, Operation,
    PayloadSlot, Provenance, ProvenanceSource, Receipt, ReceiptId, RunIdProvenance, Status,
    Timestamp, anchor,
};

const OTEL_CONVENTIONS_VERSION: &str = "1.37.0";

/// Assembles a new receipt. [`Receipt::builder`] starts one, and [the crate's
/// documentation](crate) has an example.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    receipt: Receipt,
    has_risk: bool,
}

/// Why a [`Builder`] made no receipt.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// [`Builder::run`] was not called.
    #[error("a new receipt needs a run: add `.run(id, provenance)`")]
    NoRun,
    /// [`Builder::risk`] was not called.
    #[error("a receipt needs a risk class: add `.risk(class, policy_digest)`")]
    NoRisk,
    /// The receipt does not point at what its kind is about.
    #[error("a receipt of kind `{kind}` needs {needs}")]
    Unanchored {
        /// The receipt's kind.
        kind: Kind,
        /// What is missing, and how to add it.
        needs: &'static str,
    },
    /// A reader would refuse the receipt.
    #[error(transparent)]
    Invalid(#[from] Error),
}

impl Receipt {
    /// Starts a receipt that is native, asserted and unattributed, under version 1.37.0 of the
    /// OpenTelemetry conventions. It still needs [`run`](Builder::run) and
    /// [`risk`](Builder::risk).
    pub fn builder(
        kind: Kind,
        receipt_id: ReceiptId,
        captured_at: Timestamp,
        emitter: Emitter,
        operation: Operation,
    ) -> Builder {
        let receipt = Self::new(
            OTEL_CONVENTIONS_VERSION,
            receipt_id,
            kind,
            String::new(),
            Digest::ZERO,
            captured_at,
            emitter,
            operation,
            Attribution::new(Status::Asserted, AttributionClass::Unattributed),
            Provenance::new(ProvenanceSource::Native),
        );
        Builder { receipt, has_risk: false }
    }
}

impl Builder {
    /// The run that the receipt belongs to, and where its identifier came from. Required.
    pub fn run(mut self, id: impl Into<String>, provenance: RunIdProvenance) -> Self {
        self.receipt.run_id = Some(id.into());
        self.receipt.run_id_provenance = Some(provenance);
        self
    }

    /// The risk class, and the digest of the policy that assigned it. Required.
    pub fn risk(mut self, class: impl Into<String>, policy_digest: Digest) -> Self {
        self.receipt.risk_class = class.into();
        self.receipt.risk_policy_digest = policy_digest;
        self.has_risk = true;
        self
    }

    /// Who acted, if not the emitter.
    pub fn actor(mut self, actor: Actor) -> Self {
        self.receipt.actor = Some(actor);
        self
    }

    /// The delegation chain, root first, and the attribution that `behalf-attribution` gives it.
    /// With no hops the receipt has no `authority`.
    pub fn authority(mut self, hops: Vec<Hop>, attribution: Attribution) -> Self {
        self.receipt.authority = (!hops.is_empty()).then(|| Authority::new(hops));
        self.receipt.attribution = attribution;
        self
    }

    /// Adds a payload slot.
    pub fn slot(mut self, slot: PayloadSlot) -> Self {
        self.receipt.payload.get_or_insert_default().push(slot);
        self
    }

    /// Adds a link.
    pub fn link(mut self, link: Link) -> Self {
        self.receipt.links.get_or_insert_default().push(link);
        self
    }

    /// Adds a link to the record at `log_index`.
    pub fn link_to(self, rel: LinkRel, log_index: u64, leaf_hash: Digest) -> Self {
        self.link(Link::to(rel, log_index, leaf_hash))
    }

    /// Adds an `anchor` link, for a receipt that has no action to point at.
    pub fn anchor(self, anchor: Anchor) -> Self {
        self.link(Link { anchor: Some(anchor), ..Link::new(LinkRel::Anchor) })
    }

    /// Adds a `revokes` link to the credential or token whose identifier is `jti`.
    pub fn revokes(self, jti: impl Into<String>) -> Self {
        self.link(Link::revokes(jti))
    }

    /// The digest of the intent that was spooled before the operation was forwarded.
    pub fn intent(mut self, digest: Digest) -> Self {
        self.receipt.attempt = Some(Attempt { intent_digest: Some(digest) });
        self
    }

    /// The key that aligns this step with the same step of another run.
    pub fn step_key(mut self, key: Digest) -> Self {
        self.receipt.step_key = Some(key);
        self
    }

    /// Correlation keys other than the run's.
    pub fn correlation(mut self, correlation: Correlation) -> Self {
        self.receipt.correlation = Some(correlation);
        self
    }

    /// The digest of the model call that led to the operation.
    pub fn model_call(mut self, digest: Digest) -> Self {
        self.receipt.model_call = Some(ModelCall { digest: Some(digest) });
        self
    }

    /// A person's consent or refusal, which is always marked as asserted.
    pub fn human_in_loop(mut self, human: HumanInLoop) -> Self {
        self.receipt.human_in_loop = Some(HumanInLoop { marked: Some(Asserted), ..human });
        self
    }

    /// Marks the record as an import, brought in by `importer`.
    pub fn imported_by(mut self, importer: impl Into<String>) -> Self {
        self.receipt.provenance.source = ProvenanceSource::Import;
        self.receipt.provenance.importer = Some(importer.into());
        self
    }

    /// The customer's own, namespaced word for the kind.
    pub fn kind_ext(mut self, kind: impl Into<String>) -> Self {
        self.receipt.kind_ext = Some(kind.into());
        self
    }

    /// The version of the OpenTelemetry `gen_ai.*` conventions in force.
    pub fn otel_conventions_version(mut self, version: impl Into<String>) -> Self {
        self.receipt.otel_conventions_version = version.into();
        self
    }

    /// The reserved `annex_iii_category`.
    pub fn annex_iii_category(mut self, category: impl Into<String>) -> Self {
        self.receipt.annex_iii_category = Some(category.into());
        self
    }

    /// The digest of the raw source event.
    pub fn raw_frame_ref(mut self, digest: Digest) -> Self {
        self.receipt.raw_frame_ref = Some(digest);
        self
    }

    /// The receipt, if it is complete, valid and anchored. An import gets its asserted floor.
    ///
    /// | Kind | Needs |
    /// |---|---|
    /// | `delegation_failed` | an [`anchor`](Self::anchor) with `jti` or `par_hash`, and an intent digest |
    /// | `approval`, `denial` | an `approval` [link to](Self::link_to) the action; or an intent digest and, under a chain, an [`anchor`](Self::anchor) with `jti` |
    /// | `revocation` | the `jti` that it [`revokes`](Self::revokes) |
    /// | `erasure_notice`, `refusal` | a [`slot`](Self::slot) with the digest of the bytes |
    /// | `orphan_intent` | its [`intent`](Self::intent) |
    /// | `loss_marker` | `count`, `first_counter`, `last_counter`, `first_digest` and `last_digest` in the outcome |
    /// | `attestation` | an `attests` [link to](Self::link_to) its target |
    pub fn build(self) -> Result<Receipt, BuildError> {
        let Self { mut receipt, has_risk } = self;
        if receipt.run_id.is_none() {
            return Err(BuildError::NoRun);
        }
        if !has_risk {
            return Err(BuildError::NoRisk);
        }
        if receipt.is_import() {
            receipt.provenance.source = ProvenanceSource::Import;
            receipt.provenance.import_floor = Some(Asserted);
        }
        let kind = receipt.kind;
        anchor::check(&receipt).map_err(|needs| BuildError::Unanchored { kind, needs })?;
        // Verbatim values can hold what the types cannot rule out, such as a repeated name.
        receipt.to_vec()?;
        Ok(receipt)
    }
}
