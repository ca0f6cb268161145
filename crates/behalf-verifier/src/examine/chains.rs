//! Checks each chain once, however many receipts embed it.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};

use behalf_attribution::{Origin, attribute};
use behalf_chain::{CheckedChain, Checker, Evidence, Found, MAX_TOKEN_BYTES};
use behalf_digest::Digest;
use behalf_json::Node;
use behalf_payload::Fetched;
use behalf_receipt::{Attribution, Authority};
use quick_cache::Weighter;
use quick_cache::sync::{Cache, GuardResult};

use super::Sources;

/// How much the chains in a cache may weigh: about ten thousand ordinary ones.
const BYTES: u64 = 20 << 20;

/// Checked chains, by the digest of the exact text of a receipt's `authority`.
pub(crate) struct ChainCache {
    chains: Cache<Digest, Arc<SharedChain>, ByBytes>,
    /// Whether evidence can turn up between one look-up and the next.
    outlives_sources: bool,
    /// Whether callers get whole receipts.
    keeps_decoded: bool,
    most_bytes: u64,
    /// Hashes of the chains checked so far, to tell one that comes back after it was evicted.
    met: Mutex<HashSet<u64>>,
}

#[derive(Debug)]
pub(crate) struct SharedChain {
    /// The digest of its text.
    pub(crate) text: Digest,
    pub(crate) checked: CheckedChain,
    /// Kept only for callers that get the whole receipt.
    pub(super) decoded: Option<Authority>,
    /// What the hops' own statuses support, before the import floor.
    pub(super) supported: Attribution,
    /// A token or ID-token blob that does not hash right.
    pub(super) altered: Option<Digest>,
    /// The tokens and blobs that its check read.
    pub(crate) found: Vec<Digest>,
    absent: Vec<Digest>,
    /// Whether some of its evidence may have come with one envelope only.
    borrowed: bool,
    weight: u64,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Digest, Arc<SharedChain>> for ByBytes {
    fn weight(&self, _: &Digest, chain: &Arc<SharedChain>) -> u64 {
        chain.weight
    }
}

impl ChainCache {
    /// A cache that is kept from one piece of evidence to the next.
    pub(crate) fn lasting() -> Self {
        Self { outlives_sources: true, ..Self::for_one_input(0).keeping_decoded(true) }
    }

    pub(crate) fn keeping_decoded(self, keeps_decoded: bool) -> Self {
        Self { keeps_decoded, ..self }
    }

    /// A cache for one piece of evidence. It takes up to `spare_bytes` more, but only as chains
    /// come back that it has had to evict.
    pub(crate) fn for_one_input(spare_bytes: u64) -> Self {
        let chains = Cache::with_weighter((BYTES >> 12) as usize, BYTES, ByBytes);
        Self {
            chains,
            outlives_sources: false,
            keeps_decoded: false,
            most_bytes: BYTES + spare_bytes,
            met: Mutex::default(),
        }
    }

    fn grow_if_met_before(&self, text: &Digest, weight: u64) {
        if self.most_bytes > BYTES {
            let mut met = self.met.lock().unwrap_or_else(PoisonError::into_inner);
            let hash = met.hasher().hash_one(text);
            if met.contains(&hash) {
                self.chains.set_capacity(self.most_bytes.min(self.chains.capacity() + 4 * weight));
            } else if (met.len() as u64) < self.most_bytes >> 10 {
                met.insert(hash);
            }
        }
    }

    pub(super) fn check(
        &self,
        authority: Node<'_>,
        checker: &Checker,
        sources: &Sources<'_>,
    ) -> Result<Arc<SharedChain>, behalf_receipt::Error> {
        let text = Digest::of(authority.raw());
        let check = || {
            let chain = SharedChain::check(text, authority, checker, sources, self.keeps_decoded)?;
            self.grow_if_met_before(&text, chain.weight);
            Ok(Arc::new(chain))
        };
        let chain = match self.chains.get_value_or_guard(&text, None) {
            GuardResult::Value(chain) if !self.outlives_sources || chain.still_holds(sources) => {
                return Ok(chain);
            }
            // Other threads that want this chain wait on the guard.
            GuardResult::Guard(guard) => {
                return check().inspect(|chain| drop(guard.insert(Arc::clone(chain))));
            }
            GuardResult::Value(_) | GuardResult::Timeout => check()?,
        };
        self.chains.insert(text, Arc::clone(&chain));
        Ok(chain)
    }
}

impl SharedChain {
    fn check(
        text: Digest,
        authority: Node<'_>,
        checker: &Checker,
        sources: &Sources<'_>,
        keep_decoded: bool,
    ) -> Result<Self, behalf_receipt::Error> {
        let Authority { chain: hops } = Authority::from_node(authority)?;
        let lookups = Lookups {
            sources,
            found: RefCell::default(),
            absent: RefCell::default(),
            altered: Cell::default(),
        };
        let checked = checker.check(&hops, &lookups);
        // Parsed, a grant takes several times the room of its text.
        let grant = hops.last().into_iter().flat_map(|leaf| &leaf.authorization_details);
        let weight =
            320 * (hops.len() + 1) + 4 * grant.map(|entry| entry.as_str().len()).sum::<usize>();
        Ok(Self {
            text,
            checked,
            supported: attribute(&hops, Origin::Native),
            altered: lookups.altered.into_inner(),
            found: lookups.found.into_inner(),
            absent: lookups.absent.into_inner(),
            borrowed: sources.has_own_blobs(),
            weight: (weight + if keep_decoded { 4 * authority.raw().len() } else { 0 }) as u64,
            decoded: keep_decoded.then(|| Authority::new(hops)),
        })
    }

    /// Absence is never taken from the cache, and what came with one envelope serves no other.
    fn still_holds(&self, sources: &Sources<'_>) -> bool {
        self.altered.is_none()
            && self.absent.iter().all(|digest| sources.fetch(digest, 0) == Fetched::Absent)
            && (!self.borrowed || self.found.iter().all(|digest| sources.holds(digest)))
    }
}

/// Serves a chain's check from the sources, and notes what they lack.
struct Lookups<'a> {
    sources: &'a Sources<'a>,
    found: RefCell<Vec<Digest>>,
    absent: RefCell<Vec<Digest>>,
    altered: Cell<Option<Digest>>,
}

impl Evidence for Lookups<'_> {
    fn find(&self, digest: &Digest) -> Found<'_> {
        let found = |bytes| {
            self.found.borrow_mut().push(*digest);
            Found::Bytes(bytes)
        };
        if let Some(token) = self.sources.token(digest) {
            return found(token.as_bytes().into());
        }
        match self.sources.fetch(digest, MAX_TOKEN_BYTES as u64) {
            Fetched::Intact(Some(bytes)) => return found(bytes.into()),
            Fetched::Intact(None) => return Found::TooLarge,
            Fetched::Altered(_) => self.altered.set(Some(*digest)),
            Fetched::Unreadable(_) | Fetched::Absent => self.absent.borrow_mut().push(*digest),
        }
        Found::Absent
    }

    fn tokens_with_jti(&self, jti: &str) -> Vec<&str> {
        let tokens = self.sources.tokens_with_jti(jti);
        self.found.borrow_mut().extend(tokens.iter().map(Digest::of));
        tokens
    }
}
