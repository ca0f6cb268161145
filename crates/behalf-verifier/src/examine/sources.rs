use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use behalf_digest::Digest;
use behalf_log::Tokens;
use behalf_payload::{Blobs, Fetched, manifest};

use super::store::Store;

/// A larger blob is only hashed.
pub(super) const MAX_PARSED_BLOB: u64 = 4 << 20;

/// Blobs from this size are summarised once, however many slots name them.
const WORTH_REMEMBERING: usize = 2 << 10;
const MAX_REMEMBERED: usize = 1 << 14;

/// The tokens and blobs at hand while one piece of evidence is read.
pub(crate) struct Sources<'a> {
    tokens: Option<&'a Tokens>,
    /// The blobs that came with this evidence, then the verifier's.
    stores: [Option<Store<'a>>; 2],
    /// The digests of each token's `jti` and of the token, sorted. Few chains need it.
    by_jti: OnceLock<Vec<(Digest, Digest)>>,
    summaries: OnceLock<Mutex<HashMap<Digest, Summary>>>,
}

/// What a slot's check needs to know of its blob.
#[derive(Clone, Copy, Debug)]
pub(super) enum Summary {
    /// It hashes right, and has this manifest root or none.
    Parsed(Option<Digest>),
    /// It hashes right, and is too large to parse.
    Large,
    Altered,
    Unreadable,
    Absent,
}

impl<'a> Sources<'a> {
    pub(crate) fn new(tokens: Option<&'a Tokens>, stores: [Option<&'a dyn Blobs>; 2]) -> Self {
        let stores = stores.map(|blobs| blobs.map(Store::new));
        Self { tokens, stores, by_jti: OnceLock::new(), summaries: OnceLock::new() }
    }

    pub(super) fn has_own_blobs(&self) -> bool {
        matches!(self.stores, [Some(_), _])
    }

    /// Whether a store has anything under `digest`. Nothing is read.
    pub(super) fn holds(&self, digest: &Digest) -> bool {
        self.stores.iter().flatten().any(|store| store.holds(digest))
    }

    pub(super) fn token(&self, digest: &Digest) -> Option<&'a str> {
        self.tokens?.get(digest)
    }

    pub(super) fn tokens_with_jti(&self, jti: &str) -> Vec<&'a str> {
        let index = self.by_jti.get_or_init(|| {
            let tokens = self.tokens.into_iter().flat_map(Tokens::iter);
            let keyed = |(digest, token): (&Digest, _)| {
                Some((Digest::of(behalf_chain::unverified_jti(token)?), *digest))
            };
            let mut index: Vec<_> = tokens.filter_map(keyed).collect();
            index.sort_unstable();
            index
        });
        let wanted = Digest::of(jti);
        let from_first = index.iter().skip(index.partition_point(|(own, _)| *own < wanted));
        from_first
            .take_while(|(own, _)| *own == wanted)
            .filter_map(|(_, token)| self.token(token))
            .take(64)
            .collect()
    }

    pub(super) fn fetch(&self, digest: &Digest, keep: u64) -> Fetched {
        if self.remembered(digest).is_some_and(|summary| matches!(summary, Summary::Large)) {
            return Fetched::Intact(None);
        }
        let mut found = self.stores.iter().flatten().map(|store| store.fetch(digest, keep));
        found.find(|found| *found != Fetched::Absent).unwrap_or(Fetched::Absent)
    }

    pub(super) fn summary(&self, digest: &Digest) -> Summary {
        if let Some(summary) = self.remembered(digest) {
            return summary;
        }
        let (summary, size) = match self.fetch(digest, MAX_PARSED_BLOB) {
            Fetched::Intact(Some(blob)) => {
                (Summary::Parsed(manifest(&blob).and_then(|it| it.root)), blob.len())
            }
            Fetched::Intact(None) => (Summary::Large, usize::MAX),
            Fetched::Altered(blob) => {
                (Summary::Altered, blob.map_or(usize::MAX, |blob| blob.len()))
            }
            Fetched::Unreadable(_) => (Summary::Unreadable, 0),
            Fetched::Absent => (Summary::Absent, 0),
        };
        if size >= WORTH_REMEMBERING {
            let mut summaries = self
                .summaries
                .get_or_init(Mutex::default)
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            if summaries.len() == MAX_REMEMBERED {
                summaries.clear();
            }
            summaries.insert(*digest, summary);
        }
        summary
    }

    fn remembered(&self, digest: &Digest) -> Option<Summary> {
        self.summaries.get()?.lock().unwrap_or_else(PoisonError::into_inner).get(digest).copied()
    }
}
