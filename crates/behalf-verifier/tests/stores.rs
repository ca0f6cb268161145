//! Blob stores that are altered, unreadable, or too large to list.
#![cfg(test)]

mod common;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use behalf_digest::Digest;
use behalf_payload::{dropped_slot, slot};
use behalf_verifier::*;
use common::*;
use serde_json::{Value, json};

/// A store that counts the blobs that it opens and the names that it lists.
#[derive(Default)]
struct Store {
    /// `None` cannot be read.
    blobs: HashMap<Digest, Option<String>>,
    opened: AtomicUsize,
    listed: AtomicUsize,
}

impl Store {
    fn of(blobs: &[&str], keep: impl Fn(&str) -> Option<String>) -> Self {
        let blobs = blobs.iter().map(|blob| (Digest::of(blob), keep(blob))).collect();
        Self { blobs, ..Self::default() }
    }
}

impl Blobs for Store {
    fn open(&self, digest: &Digest) -> io::Result<Option<Blob<'_>>> {
        let Some(blob) = self.blobs.get(digest) else { return Ok(None) };
        let blob = blob.as_ref().ok_or(io::ErrorKind::PermissionDenied)?;
        self.opened.fetch_add(1, Relaxed);
        Ok(Some(Blob { size: blob.len() as u64, reader: Box::new(blob.as_bytes()) }))
    }

    fn list(&self, each: &mut dyn FnMut(Digest) -> bool) -> bool {
        self.blobs.keys().inspect(|_| _ = self.listed.fetch_add(1, Relaxed)).all(|it| each(*it))
    }
}

fn intact(blob: &str) -> Option<String> {
    Some(blob.into())
}

fn altered(blob: &str) -> Option<String> {
    Some(format!("{blob}x"))
}

fn holding(receipt: Value, role: &str, blobs: &[&str]) -> Value {
    let slots = blobs.iter().map(|blob| json!(slot(role, "text/plain", blob.as_bytes())));
    with(receipt, "/payload", slots.collect())
}

#[test]
fn an_altered_blob_fails_each_receipt_that_needs_it_once() {
    let (run, blob) = (WORLD.run(0).unwrap(), "x".repeat(4096));
    let receipts = [None, None, Some(&run)].into_iter().zip(0..);
    let receipts = receipts.map(|(run, n)| holding(receipt_by(0, n, run), "input", &[&blob]));
    let store = Store::of(&[&run.chain.evidence()[..], &[&blob]].concat(), altered);
    let report = verifier().with_blobs(store).verify(export(&Vec::from_iter(receipts)).as_bytes());
    assert_eq!(findings(&report), ["payload@0", "payload@1", "payload@2"]);
}

#[test]
fn an_altered_blob_that_came_with_the_envelope_is_not_made_good_by_the_store() {
    let envelope = stored(&holding(receipt(0), "input", &["blob"]));
    let verifier = verifier().with_blobs(Store::of(&["blob"], intact));
    let checked =
        verifier.verify_envelope_with(envelope.as_bytes(), &Store::of(&["blob"], altered));
    assert_eq!(findings(checked.unwrap_err().report()), ["payload@0"]);
}

#[test]
fn what_could_not_be_read_is_reported_and_tried_again() {
    let (run, verifier) = (WORLD.run(0).unwrap(), verifier());
    let envelope = stored(&holding(receipt_by(0, 0, Some(&run)), "input", &["blob"]));
    let blobs = [&run.chain.evidence()[..], &["blob"]].concat();
    let check = |store| verifier.verify_envelope_with(envelope.as_bytes(), &store).unwrap();
    let checked = check(Store::of(&blobs, |_| None));
    assert!(checked.not_checked().contains(&Unchecked::UnreadablePayloads));
    assert_eq!(check(Store::of(&blobs, intact)).standing(), Status::Verified);
}

#[test]
fn a_dropped_payload_is_neither_looked_for_nor_referred_to() {
    let receipt = with(receipt(0), "/payload", json!([dropped_slot("input", b"blob")]));
    let (verifier, mut references) = (verifier().with_blobs(Store::of(&["blob"], altered)), vec![]);
    let report = verifier.verify_keeping(stored(&receipt).as_bytes(), &mut |_, kept, _| {
        references = kept.references;
        Ok(())
    });
    assert_eq!((report.verdict(), references), (Verdict::Intact, vec![Digest::of("policy")]));
}

#[test]
fn a_proof_in_many_slots_is_not_read_for_each() {
    let (run, proof) = (WORLD.run(0).unwrap(), "x".repeat(4096));
    let opened = |slots| {
        let receipt = holding(receipt_by(0, 0, Some(&run)), "pop", &vec![&*proof; slots]);
        let store = Store::of(&[&proof], intact);
        assert!(verifier().verify_envelope_with(stored(&receipt).as_bytes(), &store).is_err());
        store.opened.into_inner()
    };
    assert_eq!(opened(9), opened(1));
}

#[test]
fn after_many_misses_a_store_is_listed_only_so_far_and_every_blob_is_still_found() {
    let names = Vec::from_iter((0..3000).map(|n| format!("blob {n}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let envelope = stored(&holding(receipt(0), "input", &names[..400]));
    for (held, listed) in [(&names[300..400], 100), (&names[300..], 1024)] {
        let store = Arc::new(Store::of(held, intact));
        let report = verifier().with_blobs(Arc::clone(&store)).verify(envelope.as_bytes());
        assert_eq!(report.not_checked[&Unchecked::AbsentPayloads], 300);
        assert_eq!(store.listed.load(Relaxed), listed);
    }
}

#[test]
fn only_so_many_blobs_are_remembered() {
    let blobs = Vec::from_iter((0..=1 << 14).map(|n| format!("blob {n:<2048}")));
    let blobs = Vec::from_iter(blobs.iter().map(String::as_str));
    let slot =
        |blob| json!({"digest": Digest::of(blob), "custody": "customer-held", "state": "present"});
    let slots = Value::from_iter(blobs.iter().chain(&blobs[..1]).map(slot));
    let (envelope, store) =
        (stored(&with(receipt(0), "/payload", slots)), Store::of(&blobs, intact));
    verifier().verify_envelope_with(envelope.as_bytes(), &store).unwrap();
    assert_eq!(store.opened.into_inner(), blobs.len() + 1);
}

#[test]
fn lines_dense_with_values_are_checked_on_the_callers_thread() {
    struct OneThread(ThreadId);
    impl Blobs for OneThread {
        fn open(&self, _: &Digest) -> io::Result<Option<Blob<'_>>> {
            assert_eq!(thread::current().id(), self.0);
            Ok(None)
        }
    }
    let padding = format!(r#""x":{},"leaf_hash":"#, json!(vec![0; 40_000]));
    let text = export(&Vec::from_iter((0..65).map(receipt))).replace(r#""leaf_hash":"#, &padding);
    let verifier = verifier().with_blobs(OneThread(thread::current().id()));
    assert_eq!(verifier.verify(text.as_bytes()).verdict(), Verdict::Intact);
}
