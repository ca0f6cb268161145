//! Most chains are minted from a few templates, so their grants are read and compared once.

use std::convert::Infallible;
use std::sync::Arc;

use behalf_digest::{Digest, Hasher};
use behalf_json::Raw;
use quick_cache::sync::Cache;

use super::{Changes, Grant, Relation, Rules, find_changes};

const REMEMBERED: usize = 128;
/// A larger grant is not kept, which bounds the memory of those that are.
const MAX_TEXT_BYTES: usize = 2 << 10;

/// A grant with the digest of its text.
#[derive(Clone, Debug)]
pub(crate) struct SharedGrant {
    grant: Arc<Grant>,
    /// `None` for a grant that is not remembered.
    digest: Option<Digest>,
}

impl From<Grant> for SharedGrant {
    fn from(grant: Grant) -> Self {
        Self { grant: Arc::new(grant), digest: None }
    }
}

impl std::ops::Deref for SharedGrant {
    type Target = Grant;

    fn deref(&self) -> &Grant {
        &self.grant
    }
}

#[derive(Debug)]
pub(crate) struct KnownGrants {
    grants: Cache<Digest, Arc<Grant>>,
    relations: Cache<(Digest, Digest, Rules), Relation>,
}

impl KnownGrants {
    pub(crate) fn new() -> Self {
        Self { grants: Cache::new(REMEMBERED), relations: Cache::new(REMEMBERED) }
    }

    pub(crate) fn read(&self, entries: &[Raw]) -> SharedGrant {
        if entries.iter().map(|entry| entry.as_str().len()).sum::<usize>() > MAX_TEXT_BYTES {
            return Grant::new(entries).into();
        }
        // JSON holds no NUL, so no two lists give the same bytes.
        let mut text = Hasher::default();
        entries.iter().flat_map(|entry| [entry.as_str(), "\0"]).for_each(|part| text.update(part));
        let digest = text.finish();
        let Ok(grant) = self
            .grants
            .get_or_insert_with(&digest, || Ok::<_, Infallible>(Arc::new(Grant::new(entries))));
        SharedGrant { grant, digest: Some(digest) }
    }

    /// The relation that [`compare`](super::compare) finds, without the cost of describing it.
    pub(crate) fn relation(
        &self,
        parent: &SharedGrant,
        child: &SharedGrant,
        rules: Rules,
    ) -> Relation {
        let find = || {
            Ok::<_, Infallible>(
                Changes::worst_of(|changes| find_changes(parent, child, rules, changes)).0,
            )
        };
        let Ok(relation) = match (parent.digest, child.digest) {
            (Some(parent), Some(child)) => {
                self.relations.get_or_insert_with(&(parent, child, rules), find)
            }
            _ => find(),
        };
        relation
    }
}
