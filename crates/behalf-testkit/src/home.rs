//! Looking into a home's folder from outside.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use behalf_verifier::{BlobDir, NoteClass, Policy, Trust, Verdict, Verifier};
use serde_json::{Value, json};

use crate::log_receipts;

/// The receipts in a home's log, once it has verified under the home's own trust file, with no
/// note but `broken`.
pub fn checked_receipts(home: &Path) -> Result<Vec<Value>> {
    let denied = NoteClass::ALL.iter().copied().filter(|note| *note != NoteClass::Broken);
    let report = Verifier::new(Trust::from_json(fs::read(home.join("trust.json"))?)?)
        .with_blobs(BlobDir::open(home.join("blobs"))?)
        .with_policy(Policy::default().deny(denied))
        .verify_log(home.join("log"), None);
    ensure!(report.verdict() == Verdict::Intact, "{report:?}");
    Ok(log_receipts(&home.join("log"))?.iter().map(|receipt| json!(receipt)).collect())
}

/// An array of what each value has at a JSON pointer, or `null`.
pub fn column(values: &[Value], pointer: &str) -> Value {
    values.iter().map(|it| it.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// A receipt's slots as `[role, text]`, with `null` for a blob that the home does not have.
pub fn slots(home: &Path, receipt: &Value) -> Value {
    let text = |slot: &Value| {
        let blob = fs::read(home.join("blobs").join(slot.get("digest")?.as_str()?)).ok()?;
        Some(String::from_utf8_lossy(&blob).into_owned())
    };
    let slots = receipt.get("payload").and_then(Value::as_array).into_iter().flatten();
    slots.map(|slot| json!([slot.get("role"), text(slot)])).collect()
}

/// Every file at or under `path`.
pub fn files(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let children = fs::read_dir(path).into_iter().flatten().flatten();
    let own = fs::read(path).map(|bytes| (path.into(), bytes));
    children.flat_map(|child| files(&child.path())).chain(own).collect()
}

/// Whether any file at or under `path` has `text` in it.
pub fn mentions(path: &Path, text: &str) -> bool {
    files(path).values().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
}
