use super::classes::words;

words! {
    /// Something that a verification did not check.
    #[non_exhaustive]
    Unchecked {
        /// What follows a fault that stopped the reading.
        Remainder = "remainder",
        /// Whether carried keys belong to whom they should.
        KeyOwnership = "key-ownership",
        /// The contents of receipts of an unknown version.
        OpaqueReceipts = "opaque-receipts",
        /// The signatures of hops with no token at hand.
        HopTokens = "hop-tokens",
        /// The login or issuer behind a root.
        Roots = "roots",
        /// That the actor of a verified receipt held its key.
        Possession = "possession",
        /// Whether a call was within its grant.
        Grant = "grant",
        /// Payloads that are not in the store.
        AbsentPayloads = "absent-payloads",
        /// Payloads that could not be read.
        UnreadablePayloads = "unreadable-payloads",
        /// The manifests and arguments in payloads over 4 MiB.
        LargePayloads = "large-payloads",
        /// Whether the receipt is in a log.
        Inclusion = "inclusion",
        /// Whether an export holds all that its log does, and so its gaps and links.
        Completeness = "completeness",
        /// Whether a log is the latest, and the same that others see.
        Freshness = "freshness",
    }
}

impl Unchecked {
    /// What was not checked and why, and then how to check it.
    pub fn explanation(self) -> (&'static str, &'static str) {
        match self {
            Self::Remainder => {
                ("whatever follows the point where reading stopped", "get a whole copy")
            }
            Self::KeyOwnership => {
                ("who owns the embedded keys: anyone could have made them", "pin keys with --trust")
            }
            Self::OpaqueReceipts => {
                ("receipts of an unknown version, beyond their signatures", "use a later verifier")
            }
            Self::HopTokens => {
                ("chains with a hop whose token is not at hand", "supply the tokens with --blobs")
            }
            Self::Roots => (
                "chains whose login or issuer is absent, not pinned or out of date",
                "pin it with --trust, and supply the ID token with --blobs",
            ),
            Self::Possession => (
                "that the actor held its key: the recorder says so",
                "supply the proof with --blobs, where the call brought one",
            ),
            Self::Grant => (
                "calls whose grant cannot be decided",
                "supply their input with --blobs, or read the grant",
            ),
            Self::AbsentPayloads => ("payloads that are not at hand", "supply them with --blobs"),
            Self::UnreadablePayloads => {
                ("payloads that could not be read", "check the blob folder's permissions")
            }
            Self::LargePayloads => (
                "manifests and arguments in payloads over 4 MiB, which were only hashed",
                "recompute them with the behalf-payload crate",
            ),
            Self::Inclusion => {
                ("whether this receipt is in a log", "verify the log, or a proof from it")
            }
            Self::Completeness => {
                ("receipts left out of the export, counter gaps, and links", "verify the log")
            }
            Self::Freshness => (
                "whether the log was rolled back or forked",
                "verify it with --latest-known and a checkpoint that you saved",
            ),
        }
    }
}
