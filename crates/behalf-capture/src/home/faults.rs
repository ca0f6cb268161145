//! Each write to the home failing, with and without its data landing.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use behalf_log::{Folder, Storage};
use behalf_receipt::Kind;
use behalf_testkit::log_receipts;
use behalf_verifier::{NoteClass, Policy as Demands, Unchecked, Verdict, Verifier};

use super::{Home, Options, Recorder};
use crate::{Context, Outcome, ReceiptId};

#[derive(Debug, Default)]
pub(super) struct Faults {
    writes: AtomicUsize,
    /// Which write fails, counting from 1.
    at: usize,
    /// Whether its data lands all the same.
    lands: bool,
    /// Whether every later write fails too, as on a full disk.
    persists: bool,
    armed: AtomicBool,
}

impl Faults {
    pub(super) fn around(&self, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let number = if self.armed.load(SeqCst) { self.writes.fetch_add(1, SeqCst) + 1 } else { 0 };
        if number < self.at || (number > self.at && !self.persists) {
            return write();
        }
        if self.lands && number == self.at {
            write()?;
        }
        Err(ErrorKind::StorageFull.into())
    }
}

#[derive(Debug)]
struct Faulty(Folder, Arc<Faults>);

impl Storage for Faulty {
    /// Last first, so that a failure leaves files that the usual order would not.
    fn write(&self, files: &[(String, Vec<u8>)]) -> io::Result<()> {
        files.chunks(1).rev().try_for_each(|file| self.1.around(|| self.0.write(file)))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.1.around(|| self.0.remove(name))
    }
}

/// Makes a home and records in it until the faults stop it. Gives each call that was begun, and
/// whether its finish was acknowledged.
fn record(path: &std::path::Path, faults: &Arc<Faults>) -> BTreeMap<ReceiptId, bool> {
    let mut acknowledged = BTreeMap::new();
    faults.armed.store(true, SeqCst);
    let Ok(home) = Home::open_with(path, &|folder| Arc::new(Faulty(folder, Arc::clone(faults))))
    else {
        return acknowledged;
    };
    home.database.faults.get_or_init(|| Arc::clone(faults));
    let Ok(recorder) = Recorder::new(home, Options { drain: false, ..Options::default() }) else {
        return acknowledged;
    };
    for (number, size) in [10, 70_000, 20].into_iter().enumerate() {
        if let Ok(call) = recorder.begin("tool", "i".repeat(size), &Context::default()) {
            let id = call.id();
            let finished = number == 2 || call.finish(Outcome::ok(), "o".repeat(size)).is_ok();
            acknowledged.insert(id, finished && number != 2);
        }
        let _ = if number == 1 { recorder.home().rotate_keys() } else { recorder.home().flush() };
    }
    acknowledged
}

#[test]
fn every_acknowledged_call_is_logged_once_whichever_write_fails() {
    let mut failures = 0;
    for (lands, persists) in [(false, false), (true, false), (true, true)] {
        for at in 1.. {
            let (folder, faults) = (
                tempfile::tempdir().unwrap(),
                Arc::new(Faults { at, lands, persists, ..Faults::default() }),
            );
            let acknowledged = record(folder.path(), &faults);
            let case = format!("write {at}, lands: {lands}, persists: {persists}");

            let home = Home::open(folder.path()).expect(&case);
            home.flush().expect(&case);
            let strict = Demands::default().deny(NoteClass::ALL.iter().copied());
            let verifier = Verifier::new(home.trust().unwrap())
                .with_blobs(home.blobs().clone())
                .with_policy(strict);
            let report = home.verify(&verifier, None).unwrap();
            assert_eq!(report.verdict(), Verdict::Intact, "{case}: {report:?}");
            assert!(!report.not_checked.contains_key(&Unchecked::AbsentPayloads), "{case}");
            let logged = log_receipts(&folder.path().join("log")).unwrap();
            for (id, finished) in acknowledged {
                let kinds: Vec<_> =
                    logged.iter().filter(|it| it.receipt_id == id).map(|it| it.kind).collect();
                assert!(
                    kinds == [Kind::ToolCall] || (!finished && kinds == [Kind::OrphanIntent]),
                    "{case}: {kinds:?}"
                );
            }
            if faults.writes.load(SeqCst) < at {
                break;
            }
            failures += 1;
        }
    }
    assert!(failures > 100, "only {failures} writes were made to fail");
}
