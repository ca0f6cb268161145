//! A blob store as one piece of evidence sees it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use behalf_digest::Digest;
use behalf_payload::{Blobs, Fetched, fetch};

const FIRST_LISTING: usize = 256;
/// About how many names can be listed in the time of one miss.
const NAMES_PER_MISS: usize = 4;
const MAX_NAMES: usize = 1 << 20;

/// Most payloads are absent from an auditor's store, and each costs a system call to miss. Once
/// the misses have cost as much as a listing would, the store is listed instead.
pub(super) struct Store<'a> {
    blobs: &'a dyn Blobs,
    misses: AtomicUsize,
    /// The first four bytes of every stored digest, sorted.
    listing: OnceLock<Vec<u32>>,
}

impl<'a> Store<'a> {
    pub(super) fn new(blobs: &'a dyn Blobs) -> Self {
        Self { blobs, misses: AtomicUsize::new(0), listing: OnceLock::new() }
    }

    pub(super) fn holds(&self, digest: &Digest) -> bool {
        matches!(self.blobs.open(digest), Ok(Some(_)))
    }

    pub(super) fn fetch(&self, digest: &Digest, keep: u64) -> Fetched {
        if self.listing.get().is_some_and(|names| names.binary_search(&prefix(digest)).is_err()) {
            return Fetched::Absent;
        }
        let found = fetch(self.blobs, digest, keep);
        if found == Fetched::Absent {
            let misses = self.misses.fetch_add(1, Relaxed);
            if misses.is_power_of_two()
                && (FIRST_LISTING..=MAX_NAMES / NAMES_PER_MISS).contains(&misses)
            {
                self.try_listing(misses * NAMES_PER_MISS);
            }
        }
        found
    }

    fn try_listing(&self, most: usize) {
        let mut names = Vec::new();
        let mut add = |digest| {
            names.push(prefix(&digest));
            names.len() < most
        };
        if self.listing.get().is_none() && self.blobs.list(&mut add) {
            names.sort_unstable();
            self.listing.get_or_init(|| names);
        }
    }
}

fn prefix(digest: &Digest) -> u32 {
    let [a, b, c, d, ..] = *digest.as_bytes();
    u32::from_be_bytes([a, b, c, d])
}
