use std::fmt;

use behalf_chain::Checker;
use behalf_payload::Blobs;

use crate::examine::ChainCache;
use crate::{Policy, Trust};

/// Checks evidence against a [`Trust`]. Make one and share it: it is `Send + Sync`, and gets
/// faster as it meets the same keys and chains again, within a bounded memory.
pub struct Verifier {
    pub(crate) trust: Trust,
    pub(crate) policy: Policy,
    pub(crate) blobs: Option<Box<dyn Blobs>>,
    pub(crate) checker: Checker,
    pub(crate) chains: ChainCache,
    pub(crate) progress: Box<dyn Fn(Progress) + Send + Sync>,
}

/// How far the check of an export or a log has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The lines or entries done.
    pub items: u64,
    /// Their size in bytes.
    pub bytes: u64,
    /// How many there are in all, which only a log says beforehand.
    pub total_items: Option<u64>,
}

impl Verifier {
    /// A verifier with no blobs and no policy.
    pub fn new(trust: Trust) -> Self {
        Self {
            checker: Checker::new(trust.anchors.clone()),
            trust,
            policy: Policy::default(),
            blobs: None,
            chains: ChainCache::lasting(),
            progress: Box::new(|_| ()),
        }
    }

    /// Looks in `blobs` for payloads, hop tokens and ID tokens.
    #[must_use]
    pub fn with_blobs(self, blobs: impl Blobs + 'static) -> Self {
        Self { blobs: Some(Box::new(blobs)), ..self }
    }

    /// Whom it believes.
    pub fn trust(&self) -> &Trust {
        &self.trust
    }

    /// Where it looks for blobs.
    pub fn blobs(&self) -> Option<&dyn Blobs> {
        self.blobs.as_deref()
    }

    /// What judges its chains.
    pub fn checker(&self) -> &Checker {
        &self.checker
    }

    /// Applies `policy` to every receipt.
    #[must_use]
    pub fn with_policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Calls `report` on the calling thread after each few megabytes of an export or a log.
    #[must_use]
    pub fn with_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(report), ..self }
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier")
            .field("trust", &self.trust)
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}
