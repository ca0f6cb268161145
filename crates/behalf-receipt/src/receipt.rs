//! What the specification says of the generated types, beyond their shape.

use behalf_json::Raw;

use crate::{Kind, Outcome, OutcomeStatus, ProvenanceSource, Receipt};

impl Receipt {
    /// Its first payload slot with this role.
    pub fn slot(&self, role: &str) -> Option<&crate::PayloadSlot> {
        self.payload.iter().flatten().find(|slot| slot.role.as_deref() == Some(role))
    }

    /// Its chain, root first. Empty with no `authority`.
    pub fn hops(&self) -> &[crate::Hop] {
        self.authority.as_ref().map_or(&[], |authority| &authority.chain)
    }

    /// Whether the record was imported, by its `kind` or its `provenance`. An import is at best
    /// asserted.
    pub fn is_import(&self) -> bool {
        self.kind == Kind::Import || self.provenance.source == ProvenanceSource::Import
    }
}

impl Kind {
    /// Whether the receipt records something that an agent did, and so that a grant should cover.
    pub const fn is_action(self) -> bool {
        matches!(
            self,
            Self::Action | Self::ToolCall | Self::ResourceRead | Self::Message | Self::OrphanIntent
        )
    }
}

impl Outcome {
    /// The operation succeeded.
    pub fn ok() -> Self {
        Self::new(OutcomeStatus::Ok)
    }

    /// The operation failed.
    pub fn error(message: impl Into<String>) -> Self {
        Self { error: Some(message.into()), ..Self::new(OutcomeStatus::Error) }
    }

    /// Adds a member of the caller's own, such as `amount`. `status` and `error` have fields.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl Into<Raw>) -> Self {
        self.other.insert(name, value);
        self
    }

    /// Adds the member `name` with the value `true`, if `holds`.
    #[must_use]
    pub fn with_flag(self, name: &str, holds: bool) -> Self {
        if holds { self.with(name, serde_json::Value::Bool(true)) } else { self }
    }
}
