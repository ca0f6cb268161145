//! What the specification says of the generated types, beyond their shape.

use behalf_json::Raw;

use crate::{
    Anchor, Digest, Hop, Kind, Link, LinkRel, Outcome, OutcomeStatus, PayloadSlot,
    ProvenanceSource, Receipt,
};

impl Receipt {
    /// Its payload slots.
    pub fn slots(&self) -> impl Iterator<Item = &PayloadSlot> + Clone {
        self.payload.iter().flatten()
    }

    /// The credentials that it revokes, if it is a `revocation`: see [`Hop::names`].
    pub fn revoked(&self) -> impl Iterator<Item = &str> {
        let links = self
            .links
            .iter()
            .flatten()
            .filter(|link| self.kind == Kind::Revocation && link.rel == LinkRel::Revokes);
        links.filter_map(|link| link.anchor.as_ref()?.jti.as_deref())
    }

    /// Its first payload slot with this role.
    pub fn slot(&self, role: &str) -> Option<&PayloadSlot> {
        self.slots().find(|slot| slot.role.as_deref() == Some(role))
    }

    /// Its chain, root first. Empty with no `authority`.
    pub fn hops(&self) -> &[Hop] {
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

impl Hop {
    /// The digest of the ID token that it rests on, if it is a login's root.
    pub fn id_token_ref(&self) -> Option<Digest> {
        self.root_principal_binding.as_ref()?.id_token_ref
    }

    /// What a revocation can call it: its `jti`, and for a root also its credential's id.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&*self.jti]
            .into_iter()
            .chain((self.par_hash == Digest::ZERO).then_some(&*self.credential.id))
    }
}

impl Link {
    /// A link to the record at `log_index`.
    pub fn to(rel: LinkRel, log_index: u64, leaf_hash: Digest) -> Self {
        Self {
            target_log_index: Some(log_index.into()),
            target_leaf_hash: Some(leaf_hash),
            ..Self::new(rel)
        }
    }

    /// A `revokes` link to the credential or token whose identifier is `jti`.
    pub fn revokes(jti: impl Into<String>) -> Self {
        Self {
            anchor: Some(Anchor { jti: Some(jti.into()), ..Anchor::new() }),
            ..Self::new(LinkRel::Revokes)
        }
    }
}
