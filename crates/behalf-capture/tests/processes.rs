//! Many processes in one home, and processes that are killed. The children are this test program.
#![cfg(test)]
#![cfg(feature = "home")]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use behalf_capture::{Context, Home, Outcome, Recorder};
use behalf_receipt::{Kind, Receipt};
use behalf_testkit::log_receipts;
use behalf_verifier::{NoteClass, Policy, Unchecked, Verdict, Verifier};

/// Records, saying what was acknowledged.
#[test]
#[ignore = "a child of the other tests"]
fn child() {
    let Ok(calls) = std::env::var("CALLS") else { return };
    println!("\nready");
    let recorder = Recorder::open().unwrap();
    for number in 0..calls.parse::<usize>().unwrap() {
        let call = recorder
            .begin("tool", format!("[{number},{}]", std::process::id()), &Context::default())
            .unwrap();
        println!("begun {}", call.id());
        let output = format!("{number} {}", "x".repeat(if number % 7 == 6 { 70_000 } else { 9 }));
        println!("finished {}", call.finish(Outcome::ok(), output).unwrap());
        if number % 3 == 2 {
            recorder.home().flush().unwrap();
        }
    }
}

fn spawn(home: &Path, calls: usize) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["child", "--exact", "--ignored", "--nocapture"])
        .env("BEHALF_HOME", home)
        .env("CALLS", calls.to_string());
    command.stdout(Stdio::piped()).spawn().unwrap()
}

/// The log's receipts, once it has verified with no gap, duplicate, reused counter or absent blob.
fn verified_receipts(path: &Path) -> Vec<Receipt> {
    let home = Home::open(path).unwrap();
    home.flush().unwrap();
    let strict = Policy::default().deny(NoteClass::ALL.iter().copied());
    let verifier =
        Verifier::new(home.trust().unwrap()).with_blobs(home.blobs().clone()).with_policy(strict);
    let report = home.verify(&verifier, None).unwrap();
    assert_eq!(report.verdict(), Verdict::Intact, "{report:?}");
    assert!(!report.not_checked.contains_key(&Unchecked::AbsentPayloads));
    let receipts = log_receipts(&path.join("log")).unwrap();
    assert_eq!(
        home.emitter_keys().unwrap().iter().map(|key| key.receipts).sum::<u64>(),
        receipts.len() as u64
    );
    receipts
}

#[test]
fn thirty_two_processes_make_one_home_and_one_gapless_log() {
    let folder = tempfile::tempdir().unwrap();
    let children: Vec<_> = (0..32).map(|_| spawn(folder.path(), 10)).collect();
    assert!(children.into_iter().all(|child| child.wait_with_output().unwrap().status.success()));
    let receipts = verified_receipts(folder.path());
    assert!(receipts.iter().all(|receipt| receipt.kind == Kind::ToolCall));
    let mut counters: Vec<_> =
        receipts.iter().map(|receipt| receipt.emitter.counter.to_u64().unwrap()).collect();
    counters.sort_unstable();
    assert_eq!(counters, Vec::from_iter(0..320));
}

/// `cargo xtask crash` sets `KILLS` to 1,000.
#[test]
fn every_acknowledged_call_survives_sigkill() {
    let kills: usize = std::env::var("KILLS").map_or(40, |kills| kills.parse().unwrap());
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let mut acknowledged = BTreeMap::new();
    for round in 0..kills / 2 {
        // Two at once, so that one dies while the other holds a lock or is recovering.
        let children = [(); 2].map(|()| spawn(folder.path(), usize::MAX)).map(|mut child| {
            let mut lines =
                BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
            // On a busy machine every kill could come before a first call, so some rounds wait for one.
            let awaited = if round % 4 == 3 { "begun" } else { "ready" };
            let first = lines.find(|line| line.starts_with(awaited)).unwrap();
            (child, [first].into_iter().chain(lines))
        });
        for (mut child, lines) in children {
            std::thread::sleep(Duration::from_micros(rng.u64(..40_000)));
            assert_eq!(child.try_wait().unwrap(), None, "a child failed");
            child.kill().and_then(|()| child.wait()).unwrap();
            acknowledged.extend(lines.filter_map(|line| {
                line.split_once(' ').map(|(said, id)| (id.to_owned(), said == "finished"))
            }));
        }
    }
    let receipts = verified_receipts(folder.path());
    let kinds: BTreeMap<_, _> =
        receipts.iter().map(|it| (it.receipt_id.to_string(), it.kind)).collect();
    for (id, finished) in &acknowledged {
        let kind = kinds.get(id);
        assert!(
            kind == Some(&Kind::ToolCall) || (!finished && kind == Some(&Kind::OrphanIntent)),
            "{id}: {kind:?}"
        );
    }
    let orphans = kinds.values().filter(|kind| **kind == Kind::OrphanIntent).count();
    println!(
        "{kills} kills: {} calls acknowledged, {} in the log, {orphans} orphans",
        acknowledged.len(),
        kinds.len()
    );
    assert!(!acknowledged.is_empty());
}
