//! Evidence made from receipts in JSON, so that a test can get any one thing wrong.
#![cfg(test)]
#![allow(dead_code, reason = "each test file uses a part")]

use std::sync::LazyLock;

use behalf_dsse::Sealed;
use behalf_log::tlog::{Checkpoint, InclusionProof};
use behalf_merkle::{leaf_hash, tree_hash};
use behalf_receipt::PAYLOAD_TYPE;
use behalf_testkit::{LogWriter, Run, World};
use behalf_verifier::*;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) static WORLD: LazyLock<World> = LazyLock::new(|| World::new().unwrap());

pub(crate) fn trust() -> Trust {
    Trust::from_json(WORLD.trust_file()).unwrap()
}

pub(crate) fn verifier() -> Verifier {
    Verifier::new(trust())
}

pub(crate) fn receipt_by(emitter: usize, counter: u64, run: Option<&Run>) -> Value {
    let receipt = WORLD.receipt(emitter, counter, run).unwrap();
    serde_json::from_slice(&receipt.to_vec().unwrap()).unwrap()
}

pub(crate) fn receipt(counter: u64) -> Value {
    receipt_by(0, counter, None)
}

/// A receipt of a version that nobody reads yet.
pub(crate) fn opaque(counter: u64) -> Value {
    with(receipt(counter), "/schema_version", json!("behalf.sh/receipt/v2"))
}

/// Sets the member at a JSON pointer.
pub(crate) fn with(mut json: Value, pointer: &str, value: Value) -> Value {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    json.pointer_mut(parent).unwrap()[name] = value;
    json
}

pub(crate) fn seal(receipt: &Value) -> Sealed {
    let mut keys = WORLD.emitters.iter();
    let key = keys.find(|key| json!(key.public_key().thumbprint()) == receipt["emitter"]["jkt"]);
    Sealed::new(PAYLOAD_TYPE, receipt.to_string().into_bytes(), key.unwrap()).unwrap()
}

pub(crate) fn stored(receipt: &Value) -> String {
    seal(receipt).to_stored().unwrap()
}

pub(crate) fn export(receipts: &[Value]) -> String {
    export_under(&WORLD.header([]), receipts)
}

pub(crate) fn export_under(header: &log::export::Header, receipts: &[Value]) -> String {
    let sealed = Vec::from_iter(receipts.iter().map(seal));
    String::from_utf8(WORLD.export(header, &sealed).unwrap()).unwrap()
}

/// A log that carries its own key and its emitters'.
pub(crate) fn log_of(entries: &[String]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut log = LogWriter::new(&WORLD, folder.path()).unwrap();
    entries.iter().for_each(|entry| log.push(entry.as_bytes()).unwrap());
    log.finish().unwrap();
    let keys = json!({"keys": WORLD.header([]).keys}).to_string();
    std::fs::write(folder.path().join("keys/emitters.json"), keys).unwrap();
    folder
}

pub(crate) fn checkpoint(entries: &[String]) -> Checkpoint {
    let root = tree_hash(entries.iter().map(leaf_hash));
    Checkpoint { origin: WORLD.vkey.name().into(), size: entries.len() as u64, root }
}

/// The proof for a log of this one entry, which carries the emitters' keys.
pub(crate) fn proof_of(entry: &str) -> String {
    let note = checkpoint(&[entry.into()]).sign(&WORLD.vkey, &WORLD.log_key).unwrap();
    let mut proof = ProofFile::new(entry, &InclusionProof { index: 0, hashes: vec![], note });
    proof.keys = WORLD.header([]).keys;
    serde_json::to_string(&proof).unwrap()
}

/// Each finding as `class@index`.
pub(crate) fn findings(report: &Report) -> Vec<String> {
    report.findings.iter().map(|it| format!("{}@{}", it.class, it.signed_index())).collect()
}

/// Each note as `class@index`.
pub(crate) fn notes(report: &Report) -> Vec<String> {
    report.notes.iter().map(|it| format!("{}@{}", it.class, it.signed_index())).collect()
}

pub(crate) fn skipped(report: &Report, what: Unchecked) -> bool {
    report.not_checked.contains_key(&what)
}

#[track_caller]
pub(crate) fn expect_unreadable(report: &Report, cause: &str) {
    let reason = report.unreadable.as_deref().unwrap_or_default();
    assert!(reason.contains(cause), "{cause:?} is not in {reason:?}");
    assert_eq!(report.verdict(), Verdict::Unverifiable, "{cause}");
}
