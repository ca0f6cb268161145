//! The closed vocabularies of a report.

/// Defines an enum whose variants sort as listed, and print and serialise as their words.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word that reports use.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(super) use words;

words! {
    /// The answer to "is this evidence intact?".
    Verdict {
        /// There is no finding, and every signer is trusted.
        Intact = "intact",
        /// There is at least one finding.
        Failed = "failed",
        /// The input is unreadable or past a limit, or a signer is unknown or not pinned.
        Unverifiable = "unverifiable",
    }
}

words! {
    /// The kinds of evidence.
    #[non_exhaustive]
    Input {
        /// One envelope, in either form.
        Envelope = "envelope",
        /// An export file.
        Export = "export",
        /// A log directory.
        Log = "log",
        /// One entry with its proof of inclusion in a log.
        Proof = "proof",
        /// One envelope with values of its payloads.
        Disclosure = "disclosure",
    }
}

words! {
    /// What a finding is about. Any finding fails the evidence.
    #[non_exhaustive]
    FindingClass {
        /// A receipt's bytes are not the ones that were signed or logged.
        Content = "content",
        /// An export's leaves are out of order.
        Reorder = "reorder",
        /// Leaves are missing from the middle of an export.
        Drop = "drop",
        /// The end is missing.
        Truncation = "truncation",
        /// The receipts are not the ones that the head or checkpoint covers.
        Chain = "chain",
        /// The head or checkpoint is not signed by the log.
        Head = "head",
        /// A receipt is signed by another key than its emitter's.
        Signer = "signer",
        /// A signed payload is not a valid receipt.
        Schema = "schema",
        /// A hop is broken, and is not recorded so.
        Delegation = "delegation",
        /// A receipt claims more attribution than its chain supports.
        Attribution = "attribution",
        /// A blob, manifest or disclosed value contradicts its receipt.
        Payload = "payload",
        /// A receipt falls short of the [`Policy`](crate::Policy).
        Policy = "policy",
    }
}

words! {
    /// What a note is about. Notes alone never change the verdict.
    #[non_exhaustive]
    NoteClass {
        /// A `receipt_id` appears again.
        Duplicate = "duplicate",
        /// A duplicate has other bytes.
        Conflict = "conflict",
        /// An authentic receipt of an unknown version was kept as opaque bytes.
        Version = "version",
        /// A receipt stands lower than it records, for want of evidence.
        Unconfirmed = "unconfirmed",
        /// A receipt stands broken.
        Broken = "broken",
        /// The leaf's grant provably does not cover the action.
        OutOfGrant = "out-of-grant",
        /// One emitter used one counter under two ids.
        CounterReuse = "counter-reuse",
        /// A link does not name an earlier leaf of this log.
        Link = "link",
        /// An emitter's counters are missing from this log, and no loss marker covers them.
        Gap = "gap",
    }
}

words! {
    /// What a key signed.
    Role {
        /// A checkpoint, or an export's head.
        Log = "log",
        /// Receipts.
        Emitter = "emitter",
    }
}

words! {
    /// Why a key is believed, or is not.
    KeyTrust {
        /// Nobody has the key, so its signatures were not checked.
        Unknown = "unknown",
        /// Its signatures hold, but it is not pinned for this role.
        NotPinned = "not-pinned",
        /// The evidence carries it, and embedded keys are accepted.
        Embedded = "embedded",
        /// It is pinned.
        Pinned = "pinned",
    }
}

impl KeyTrust {
    /// Whether the key is believed.
    pub fn is_trusted(self) -> bool {
        matches!(self, Self::Embedded | Self::Pinned)
    }
}
