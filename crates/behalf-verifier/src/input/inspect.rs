use std::io::Read;
use std::path::Path;

use behalf_json::Document;
use rayon::prelude::*;

use super::log::stored_envelope;
use super::{Sink, Wanted};
use crate::examine::{ChainCache, Examiner, Keyring};
use crate::pipeline::GROUP_ITEMS;
use crate::{Carried, Input, Inspected, Scanned, Verifier, Visitor};

impl Verifier {
    /// Verifies an export, and hands each [`Inspected`] envelope to `visitor`, in order, before the
    /// verdict on the whole is known.
    pub fn scan_export(&self, file: impl Read, visitor: &mut Visitor<'_>) -> Scanned {
        let mut carried = Carried::default();
        let report =
            self.verify_file(file, Some(Input::Export), Sink::Visitor(visitor, &mut carried));
        Scanned { report, carried }
    }

    /// The same for a log: see [`verify_log`](Self::verify_log).
    pub fn scan_log(
        &self,
        folder: &Path,
        latest_known: Option<&[u8]>,
        visitor: &mut Visitor<'_>,
    ) -> Scanned {
        let mut carried = Carried::default();
        let report = self.check_log(folder, latest_known, Sink::Visitor(visitor, &mut carried));
        Scanned { report, carried }
    }

    /// Checks stored-form envelopes of some evidence on their own. `None` for each that is not a
    /// receipt by a trusted signer.
    pub fn inspect(
        &self,
        entries: &[impl AsRef<[u8]> + Sync],
        carried: &Carried,
    ) -> Vec<Option<Inspected>> {
        let chains = ChainCache::for_one_input(0).keeping_decoded(true);
        let keys = Keyring::new(&self.trust, Some(&carried.keys), carried.origin.as_deref());
        let examiner = Examiner {
            wanted: Wanted::Contents,
            ..self.examiner(keys, Some(&carried.tokens), &chains)
        };
        let check = |group: &[_]| {
            let documents: Vec<_> =
                group.iter().map(|entry| Document::from_slice(AsRef::as_ref(entry))).collect();
            let envelopes: Vec<_> =
                documents.iter().map(|document| stored_envelope(document).ok()).collect();
            let examined = examiner.examine_some(
                envelopes.iter().map(|it| it.as_ref().map(|it| (it, it.pae().digest()))),
            );
            let inspected = examined.into_iter().zip(group).map(|(examined, entry)| {
                let mut inspected = *examined?.inspected?;
                inspected.set_entry(AsRef::as_ref(entry));
                Some(inspected)
            });
            inspected.collect::<Vec<_>>()
        };
        // Starting the pool would cost more than one group does.
        if entries.len() <= GROUP_ITEMS {
            check(entries)
        } else {
            entries.par_chunks(GROUP_ITEMS).flat_map_iter(check).collect()
        }
    }
}

impl Inspected {
    /// A log's entry may have members that its stored form leaves out, and its leaf hash has them.
    pub(super) fn set_entry(&mut self, entry: &[u8]) {
        if self.entry.as_bytes() != entry {
            (self.entry, self.leaf) =
                (String::from_utf8_lossy(entry).into(), behalf_merkle::leaf_hash(entry));
        }
    }
}
