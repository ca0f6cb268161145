//! The two attribution axes of a receipt (specification §8): its class, from the shape of its
//! chain, and its verification, from the weakest hop and the import floor.
//!
//! Writers and verifiers both call this crate, so they cannot disagree. Judging the hops is
//! `behalf-chain`'s job.
//!
//! ```
//! use behalf_attribution::{Origin, rollup};
//! use behalf_receipt::Status::{Asserted, Verified};
//!
//! assert_eq!(rollup([Verified, Verified], Origin::Native), Verified);
//! assert_eq!(rollup([Verified, Verified], Origin::Import), Asserted);
//! assert_eq!(rollup([], Origin::Native), Asserted);
//! ```

use behalf_receipt::{Attribution, AttributionClass, Hop, Receipt, Status};

/// Whether a record was signed when it happened, or brought in later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Captured by a behalf surface.
    Native,
    /// Imported, and so never better than asserted.
    Import,
}

impl From<&Receipt> for Origin {
    fn from(receipt: &Receipt) -> Self {
        if receipt.is_import() { Self::Import } else { Self::Native }
    }
}

/// The weaker of two statuses: broken, then asserted, then verified.
pub fn weaker(a: Status, b: Status) -> Status {
    match (a, b) {
        (Status::Broken, _) | (_, Status::Broken) => Status::Broken,
        (Status::Asserted, _) | (_, Status::Asserted) => Status::Asserted,
        (Status::Verified, Status::Verified) => Status::Verified,
    }
}

/// Whether `status` is at least as strong as `least`.
pub fn meets(status: Status, least: Status) -> bool {
    weaker(status, least) == least
}

/// The class of a receipt with this chain.
pub fn class(hops: &[Hop]) -> AttributionClass {
    match hops {
        [] => AttributionClass::Unattributed,
        [root, ..] if root.trigger.is_some() => AttributionClass::Autonomous,
        [_] => AttributionClass::Direct,
        _ => AttributionClass::Delegated,
    }
}

/// The verification of a receipt whose hops have these statuses.
pub fn rollup(hops: impl IntoIterator<Item = Status>, origin: Origin) -> Status {
    let weakest = hops.into_iter().reduce(weaker).unwrap_or(Status::Asserted);
    match origin {
        Origin::Native => weakest,
        Origin::Import => weaker(weakest, Status::Asserted),
    }
}

/// What a receipt with this chain records, going by the statuses that its hops record.
pub fn attribute(hops: &[Hop], origin: Origin) -> Attribution {
    Attribution::new(rollup(hops.iter().map(|hop| hop.verification.status), origin), class(hops))
}

/// How a recorded attribution claims more than its receipt supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Overclaim {
    /// The class is not the chain's.
    #[error("the recorded class is {recorded}, but the chain's is {actual}")]
    Class {
        /// The receipt's.
        recorded: AttributionClass,
        /// The chain's.
        actual: AttributionClass,
    },
    /// The verification is too strong.
    #[error("it is recorded as {recorded}, but its hops and provenance allow only {allowed}")]
    Verification {
        /// The receipt's.
        recorded: Status,
        /// The strongest that it could honestly be.
        allowed: Status,
    },
}

/// Compares a recorded attribution with the one that its receipt supports. Modesty is no fault.
pub fn audit(recorded: &Attribution, supported: &Attribution) -> Result<(), Overclaim> {
    if recorded.class != supported.class {
        return Err(Overclaim::Class { recorded: recorded.class, actual: supported.class });
    }
    let (recorded, allowed) = (recorded.verification, supported.verification);
    if meets(allowed, recorded) {
        Ok(())
    } else {
        Err(Overclaim::Verification { recorded, allowed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use AttributionClass::{Delegated, Direct};
    use Status::{Asserted, Broken, Verified};

    #[test]
    fn the_weakest_hop_decides_and_the_floor_never_lifts() {
        assert_eq!(rollup([Verified, Asserted, Verified], Origin::Native), Asserted);
        assert_eq!(rollup([Asserted, Broken], Origin::Native), Broken);
        assert_eq!(rollup([Broken], Origin::Import), Broken);
    }

    #[test]
    fn only_claiming_more_is_a_fault() {
        let supported = Attribution::new(Asserted, Direct);
        let check = |status, class| audit(&Attribution::new(status, class), &supported).is_ok();
        assert!(check(Asserted, Direct) && check(Broken, Direct));
        assert!(!check(Verified, Direct) && !check(Asserted, Delegated));
    }
}
