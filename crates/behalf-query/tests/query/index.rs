//! The index changes no answer, and only what is intact is shown.
#![cfg(test)]

use std::fs;
use std::sync::Barrier;

use behalf_capture::Home;
use behalf_query::{Aliases, Evidence, Filter};
use behalf_testkit::{files, key};
use behalf_verifier::dsse::Sealed;
use behalf_verifier::log::export::Header;
use behalf_verifier::receipt::{PAYLOAD_TYPE, Receipt};
use behalf_verifier::{Status, Trust, Verdict, Verifier};
use serde_json::{Value, json};

use crate::common::*;

/// Everything that the evidence says about its runs.
fn answers(evidence: &Evidence) -> Value {
    let runs = evidence.runs(None).unwrap();
    let about = |run: &str| {
        let why = evidence.why(&format!("{run}:0"), &Aliases::default()).unwrap();
        json!([evidence.show(run).unwrap(), why])
    };
    let shown = Vec::from_iter(runs.runs.iter().map(|it| about(&it.run)));
    let verified = Filter { standing: Some(Status::Verified), ..Filter::default() };
    json!([runs, shown, evidence.find(&verified, Some(9)).unwrap(), state(evidence)])
}

/// The verdict, how many receipts there are, and how many are left out.
fn state(evidence: &Evidence) -> (Verdict, u64, u64) {
    let integrity = evidence.integrity();
    (integrity.verdict(), integrity.receipts, integrity.left_out)
}

fn targets(evidence: &Evidence) -> Value {
    column(&evidence.find(&Filter::default(), None).unwrap().steps, "/operation/target")
}

/// Only an opening that verified the whole log can audit it.
fn was_rebuilt(evidence: &Evidence) -> bool {
    evidence.audit(Some(0)).is_ok()
}

fn three() -> [Receipt; 3] {
    [0, 1, 2].map(|counter| refund(0, counter, None))
}

#[test]
fn an_index_that_followed_the_log_across_a_bundle_answers_as_a_rebuilt_one() {
    let runs = [0, 1].map(|number| WORLD.run(number).unwrap());
    let receipts =
        Vec::from_iter((0..270).map(|n| refund(n % 3, n as u64 / 3, runs.get(n % 4 / 2 + n % 2))));
    for sizes in [&[250, 270][..], &[250, 255, 256, 257, 270]] {
        let desk = Desk::with(&receipts[..250], &[&runs[0], &runs[1]]);
        assert!(was_rebuilt(&desk.evidence()));
        for pair in sizes.windows(2) {
            desk.ingest(&receipts[pair[0]..pair[1]]);
            let evidence = desk.evidence();
            assert!(!was_rebuilt(&evidence), "{pair:?}");
            assert_eq!(state(&evidence), (Verdict::Intact, pair[1] as u64, 0));
        }
        let followed = answers(&desk.evidence());
        assert_eq!(followed[1].as_array().unwrap().len(), 3);
        assert_eq!(followed, answers(&desk.rechecked()));
    }
}

#[test]
fn a_receipt_that_waits_in_the_spool_is_in_the_next_answer() {
    let desk = Desk::new();
    assert_eq!(desk.evidence().runs(None).unwrap().total, 0);
    desk.call("run", "read", "1", "2");
    assert_eq!(addresses(&desk.evidence().run("run").unwrap()), "run:0");
}

#[test]
fn an_index_that_is_deleted_garbage_or_cut_short_is_rebuilt() {
    let desk = Desk::demo();
    let (expected, path) = (answers(&desk.evidence()), desk.path("home/index.sqlite"));
    let whole = fs::read(&path).unwrap();
    for (damage, bytes) in [
        ("deleted", None),
        ("garbage", Some(&[0x5a; 9000][..])),
        ("empty", Some(&[])),
        ("cut in its header", Some(&whole[..50])),
        ("cut after a page", Some(&whole[..4096])),
        ("cut in half", Some(&whole[..whole.len() / 2])),
        ("without its last page", Some(&whole[..whole.len() - 4096])),
    ] {
        bytes.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        let evidence = Evidence::of_home(desk.home()).expect(damage);
        assert!(was_rebuilt(&evidence), "{damage}");
        assert_eq!(answers(&evidence), expected, "{damage}");
    }
}

#[test]
fn an_entry_that_is_edited_after_indexing_is_left_out_and_fails_the_evidence() {
    let desk = Desk::with(&three(), &[]);
    assert_eq!(state(&desk.evidence()), (Verdict::Intact, 3, 0));
    edit_files(&desk.path("home/log"), "ord_0_1", "ord_9_9");
    for opening in ["with the old index", "with a rebuilt one"] {
        let evidence = desk.evidence();
        assert_eq!(targets(&evidence), json!(["ord_0_0", "ord_0_2"]), "{opening}");
        assert_eq!(state(&evidence), (Verdict::Failed, 3, 1), "{opening}");
        assert!(evidence.integrity().problems[0].starts_with("content at index 1: "));
    }
}

#[test]
fn a_log_that_is_rolled_back_is_never_intact() {
    let (desk, receipts) = (Desk::new(), three());
    desk.ingest(&receipts[..2]);
    let (log, earlier) = (desk.path("home/log"), files(&desk.path("home/log")));
    desk.ingest(&receipts[2..]);
    assert_eq!(state(&desk.evidence()), (Verdict::Intact, 3, 0));
    fs::remove_dir_all(log).unwrap();
    for (path, bytes) in earlier {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    for evidence in [desk.evidence(), desk.evidence(), desk.rechecked()] {
        assert_eq!(targets(&evidence), json!(["ord_0_0", "ord_0_1"]));
        assert_eq!(evidence.integrity().verdict(), Verdict::Failed, "{:?}", evidence.integrity());
    }
}

#[test]
fn an_emitters_receipts_go_when_it_is_unpinned_and_come_back_with_it() {
    let desk = Desk::with(&[refund(0, 0, None), refund(1, 1, None)], &[]);
    let (before, key) = (answers(&desk.evidence()), WORLD.emitters[1].public_key());
    assert!(desk.home().edit_trust(|trust| trust.unpin(key.thumbprint().as_str())).unwrap());
    for evidence in [desk.evidence(), desk.evidence()] {
        assert_eq!(targets(&evidence), json!(["ord_0_0"]));
        assert_eq!(evidence.runs(None).unwrap().runs[0].receipts, 1);
        assert_eq!(state(&evidence), (Verdict::Unverifiable, 2, 1));
        let problem = format!("the key {} is not pinned", key.thumbprint());
        assert_eq!(evidence.integrity().problems, [problem]);
    }
    desk.home().edit_trust(|trust| trust.pin_emitter(key.clone())).unwrap();
    assert_eq!(answers(&desk.evidence()), before);
}

#[test]
fn standings_follow_an_id_token_that_is_removed_and_put_back() {
    let run = WORLD.run(0).unwrap();
    let desk = Desk::with(&[refund(0, 0, Some(&run))], &[&run]);
    let before = answers(&desk.evidence());
    let standings = || {
        let evidence = desk.evidence();
        let asserted = Filter { standing: Some(Status::Asserted), ..Filter::default() };
        let (runs, found) = (evidence.runs(None).unwrap(), evidence.find(&asserted, None).unwrap());
        (runs.runs[0].standing.verified, runs.runs[0].standing.asserted, found.steps.len())
    };
    assert_eq!(standings(), (1, 0, 0));
    fs::remove_file(desk.blob(id_token(&run))).unwrap();
    assert_eq!(standings(), (0, 1, 1));
    let step = desk.evidence().step("run-0:0").unwrap();
    assert_eq!(step.standing(), "asserted, delegated (recorded as verified)");
    desk.put(id_token(&run));
    assert_eq!(answers(&desk.evidence()), before);
}

#[test]
fn threads_that_open_a_home_at_once_each_see_every_receipt_once() {
    let (desk, start) = (Desk::new(), Barrier::new(4));
    let open_and_record = |thread: usize| {
        let (home, run) = (Home::open(desk.home().path()).unwrap(), format!("thread-{thread}"));
        start.wait();
        for calls in 1..=4 {
            desk.call(&run, "read", "1", "2");
            let evidence = Evidence::of_home(&home).unwrap();
            assert_eq!(evidence.run(&run).unwrap().len(), calls);
            assert_eq!(evidence.integrity().verdict(), Verdict::Intact);
        }
    };
    std::thread::scope(|scope| {
        (0..4).for_each(|thread| drop(scope.spawn(move || open_and_record(thread))));
    });
    let followed = answers(&desk.evidence());
    assert_eq!(column(followed[0]["runs"].as_array().unwrap(), "/receipts"), json!([4, 4, 4, 4]));
    assert_eq!(followed, answers(&desk.rechecked()));
}

#[test]
fn a_home_its_export_and_its_log_give_the_same_answers() {
    let desk = Desk::demo();
    let all = |it: Evidence| json!([answers(&it), it.diff("ticket-1", "ticket-2").unwrap()]);
    let export = Evidence::of_export(desk.export().as_slice(), desk.verifier()).unwrap();
    let log = Evidence::of_log(&desk.home().log_path(), desk.verifier()).unwrap();
    let expected = all(desk.evidence());
    assert_eq!(all(export), expected);
    assert_eq!(all(log), expected);
}

#[test]
fn an_edited_or_untrusted_receipt_in_an_export_is_never_shown() {
    let (receipts, stranger) = (three(), key("stranger"));
    let export = |envelopes: &[Sealed]| {
        let keys = envelopes.iter().map(Sealed::key).chain([WORLD.log_key.public_key()]);
        let header = Header::new(WORLD.vkey.name(), keys.cloned());
        String::from_utf8(WORLD.export(&header, envelopes).unwrap()).unwrap()
    };
    let mut with_stranger = seal(&receipts);
    let own = patched(&receipts[1], &[("/emitter/jkt", json!(stranger.public_key().thumbprint()))]);
    with_stranger[1] = Sealed::new(PAYLOAD_TYPE, own.to_vec().unwrap(), &stranger).unwrap();
    for (file, verdict) in [
        (export(&seal(&receipts)).replace("ord_0_1", "ord_9_9"), Verdict::Failed),
        (export(&with_stranger), Verdict::Unverifiable),
    ] {
        let evidence = Evidence::of_export(file.as_bytes(), Verifier::new(world_trust())).unwrap();
        assert_eq!(targets(&evidence), json!(["ord_0_0", "ord_0_2"]));
        assert!(evidence.step(receipts[1].receipt_id.as_str()).is_err());
        assert_eq!(state(&evidence), (verdict, 3, 1));
    }
    let (file, nothing) = (export(&seal(&receipts)), Verifier::new(Trust::nothing()));
    let evidence = Evidence::of_export(file.as_bytes(), nothing).unwrap();
    assert_eq!((targets(&evidence), state(&evidence)), (json!([]), (Verdict::Unverifiable, 3, 3)));
    assert!(Evidence::of_export(&b"no export"[..], Verifier::new(world_trust())).is_err());
}
