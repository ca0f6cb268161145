use std::borrow::Cow;
use std::fmt;

use behalf_receipt::Status;

/// What a hop's status rests on: a receipt's `verification.method`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Verified: a pinned provider's ID token names the root's key.
    OidcNonceBinding,
    /// Verified: signed by the key that its verified parent confirms.
    ParentSignature,
    /// Verified: signed by a pinned token issuer.
    TrustAnchor,
    /// Asserted: no token is at hand.
    NoSignature,
    /// Asserted: the root names no login.
    NoRootMaterial,
    /// Asserted: what would vouch for the root is absent, not pinned or out of date.
    RootMaterialIncomplete,
    /// Asserted: the parent is not verified, or has no token at hand.
    ParentUnverified,
    /// Asserted: the grant cannot be compared with the parent's.
    GrantNotComparable,
    /// Asserted: the hop confirms or depends on a key other than Ed25519.
    UnsupportedKeyType,
    /// Asserted: nothing shows that the actor holds the leaf's key.
    PossessionNotProved,
    /// Broken: I1.
    SignatureInvalid,
    /// Broken: I2.
    DepthInvariant,
    /// Broken: I3.
    ExpiryInvariant,
    /// Broken: I4.
    AttenuationBroadened,
    /// Broken: I5.
    ParHashMismatch,
    /// Broken: I6.
    PossessionFailed,
    /// Broken: the ID token is forged, or contradicts the root.
    RootPredicateFailed,
    /// Broken: the hop or its token is malformed, or they differ.
    MalformedHop,
}

impl Method {
    /// The status that this method gives, and the text that a receipt records for it.
    pub const fn recorded(self) -> (Status, &'static str) {
        use Status::{Asserted, Broken, Verified};
        match self {
            Self::OidcNonceBinding => (Verified, "oidc-nonce-binding"),
            Self::ParentSignature => (Verified, "aat-jws-ed25519"),
            Self::TrustAnchor => (Verified, "aat-trust-anchor"),
            Self::NoSignature => (Asserted, "caller-asserted: no signature"),
            Self::NoRootMaterial => (Asserted, "caller-asserted: no root material"),
            Self::RootMaterialIncomplete => (Asserted, "caller-asserted: root material incomplete"),
            Self::ParentUnverified => (Asserted, "caller-asserted: parent unverified"),
            Self::GrantNotComparable => (Asserted, "caller-asserted: grant not comparable"),
            Self::UnsupportedKeyType => (Asserted, "caller-asserted: unsupported key type"),
            Self::PossessionNotProved => (Asserted, "caller-asserted: possession not proved"),
            Self::SignatureInvalid => (Broken, "broken: signature invalid"),
            Self::DepthInvariant => (Broken, "broken: depth invariant"),
            Self::ExpiryInvariant => (Broken, "broken: expiry invariant"),
            Self::AttenuationBroadened => (Broken, "broken: attenuation broadened"),
            Self::ParHashMismatch => (Broken, "broken: par_hash mismatch"),
            Self::PossessionFailed => (Broken, "broken: possession failed"),
            Self::RootPredicateFailed => (Broken, "broken: root predicate failed"),
            Self::MalformedHop => (Broken, "broken: malformed hop"),
        }
    }

    pub(crate) fn because(self, reason: impl Into<Cow<'static, str>>) -> Verdict {
        Verdict { method: self, reason: reason.into() }
    }

    /// Passes if `holds`, and otherwise gives this method for that reason.
    pub(crate) fn unless(self, holds: bool, reason: &'static str) -> Result<(), Verdict> {
        if holds { Ok(()) } else { Err(self.because(reason)) }
    }
}

/// The judgement of one hop. Only a check makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    method: Method,
    reason: Cow<'static, str>,
}

impl Verdict {
    /// Verified, asserted or broken.
    pub fn status(&self) -> Status {
        self.method.recorded().0
    }

    /// What the status rests on.
    pub fn method(&self) -> Method {
        self.method
    }

    /// The same in words, with any text from the evidence quoted and escaped.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Takes on the objection of a check, if it is graver than the verdict so far.
    pub(crate) fn weaken(&mut self, check: Result<(), Self>) {
        use Status::{Asserted, Broken, Verified};
        if let Err(objection) = check
            && let (Verified, _) | (Asserted, Broken) = (self.status(), objection.status())
        {
            *self = objection;
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.status(), self.reason)
    }
}

impl std::error::Error for Verdict {}
