//! Logs that are damaged, forked or rewritten, and the notes that only a whole log can give.
#![cfg(test)]

mod common;

use std::fs;

use behalf_log::tlog::{Checkpoint, VerifierKey};
use behalf_merkle::leaf_hash;
use behalf_testkit::key;
use behalf_verifier::*;
use common::*;
use serde_json::{Value, json};

fn entries<const N: usize>(counters: [u64; N]) -> [String; N] {
    counters.map(|counter| stored(&receipt(counter)))
}

fn signed(checkpoint: Checkpoint) -> String {
    checkpoint.sign(&WORLD.vkey, &WORLD.log_key).unwrap().as_str().into()
}

#[test]
fn duplicates_gaps_and_links_are_noted_exactly() {
    let losing = |kind: &str, first, last| {
        let outcome = json!({"status": "ok", "first_counter": first, "last_counter": last});
        with(with(receipt(0), "/kind", json!(kind)), "/operation/outcome", outcome)
    };
    let huge = |number| with(receipt(number), "/emitter/counter", json!(u64::MAX));
    let linking = |from, to: u64| {
        let hash = leaf_hash(stored(&receipt(to)));
        let link = json!({"rel": "anchor", "target_log_index": to, "target_leaf_hash": hash});
        with(receipt(from), "/links", json!([link]))
    };
    let rows: [([Value; 2], &[&str]); _] = [
        ([receipt(0), receipt(0)], &["duplicate@1"]),
        ([losing("loss_marker", 1, 2), receipt(3)], &[]),
        ([losing("loss_marker", 2, 2), receipt(3)], &["gap@1"]),
        ([losing("tool_call", 1, 2), receipt(3)], &["gap@1"]),
        ([losing("loss_marker", 1, 2), receipt_by(1, 3, None)], &["gap@1"]),
        ([opaque(0), receipt(1)], &["version@0"]),
        ([huge(0), huge(1)], &["gap@0"]),
        ([receipt(0), linking(1, 0)], &[]),
        ([linking(0, 1), receipt(1)], &["link@0"]),
    ];
    for (row, (receipts, expected)) in rows.into_iter().enumerate() {
        let report = verifier().verify_log(log_of(&receipts.each_ref().map(stored)), None);
        assert_eq!(report.verdict(), Verdict::Intact, "row {row}: {report:?}");
        assert_eq!(notes(&report), expected, "row {row}");
        assert!(skipped(&report, Unchecked::Freshness));
    }
}

#[test]
fn a_fork_is_told_from_damage_with_or_without_hash_tiles() {
    let [a, b, c, other] = &entries([0, 1, 2, 3]);
    let (junk, invalid) = (&"{}".to_string(), &stored(&with(receipt(0), "/kind", json!(1))));
    let owned = |entries: &[&String]| Vec::from_iter(entries.iter().copied().cloned());
    // The entries that were signed, those in the folder, and those of the latest known checkpoint.
    for (signed_for, held, known, tiles, expected, undecided) in [
        ([a, b, c], [junk, b, c], [a, b], false, &["content@0"][..], true),
        ([a, b, c], [other, b, c], [a, b], false, &["chain@-1"], false),
        ([a, b, c], [a, b, junk], [other, b], false, &["content@2", "chain@-1"], false),
        ([junk, b, c], [junk, b, c], [a, b], false, &["content@0", "chain@-1"], false),
        ([junk, b, c], [junk, b, c], [a, b], true, &["content@0", "chain@-1"], false),
        (
            [a, b, c],
            [invalid, b, junk],
            [a, b],
            false,
            &["content@2", "chain@-1", "schema@0"],
            false,
        ),
    ] {
        let log = log_of(&owned(&held));
        fs::write(log.path().join("checkpoint"), signed(checkpoint(&owned(&signed_for)))).unwrap();
        if !tiles {
            fs::remove_dir_all(log.path().join("tile/0")).unwrap();
        }
        let known = signed(checkpoint(&owned(&known)));
        let report = verifier().verify_log(&log, Some(known.as_bytes()));
        assert_eq!(findings(&report), expected);
        assert_eq!(skipped(&report, Unchecked::Freshness), undecided, "{expected:?}");
    }
}

#[test]
fn the_latest_known_checkpoint_must_be_this_logs() {
    let (entries, stranger) = (entries([0]), key("stranger"));
    let vkey = VerifierKey::new(WORLD.vkey.name(), stranger.public_key().clone()).unwrap();
    for (known, cause) in [
        (checkpoint(&entries).sign(&vkey, &stranger).unwrap().as_str().into(), "not this log's"),
        (signed(Checkpoint { origin: "other.test".into(), ..checkpoint(&entries) }), "origin"),
    ] {
        expect_unreadable(&verifier().verify_log(log_of(&entries), Some(known.as_bytes())), cause);
    }
}

#[test]
fn each_damaged_file_has_its_own_answer() {
    let entries = entries([0, 1]);
    let damaged = |name: &str, bytes: Option<&[u8]>| {
        let log = log_of(&entries);
        let path = log.path().join(name);
        fs::remove_file(&path).unwrap();
        bytes.map_or_else(|| fs::create_dir(&path), |bytes| fs::write(&path, bytes)).unwrap();
        verifier().verify_log(&log, None)
    };
    let sound = checkpoint(&entries);
    let resized = signed(sound.clone()).replace("\n2\n", "\n1\n");
    for (name, bytes, expected) in
        [("checkpoint", &*resized, "head@-1"), ("tile/entries/000.p/2", "", "truncation@0")]
    {
        let report = damaged(name, Some(bytes.as_bytes()));
        assert_eq!(findings(&report), [expected]);
        assert!(skipped(&report, Unchecked::Remainder));
    }
    expect_unreadable(&damaged("tile/entries/000.p/2", None), "not a regular file");
    let garbled = signed(Checkpoint { origin: format!("{}\nx", sound.origin), ..sound });
    expect_unreadable(&damaged("checkpoint", Some(garbled.as_bytes())), "cannot be read");
    // A tile that holds only the root also gives the root, but it does not hold the leaves.
    assert_eq!(damaged("tile/0/000.p/2", Some(sound.root.as_bytes())).verdict(), Verdict::Intact);
}

#[test]
fn an_entry_is_in_the_stored_form_and_is_shown_as_it_was_logged() {
    let report = verifier().verify_log(log_of(&[seal(&receipt(0)).to_standard()]), None);
    assert_eq!(findings(&report), ["content@0"]);

    let spaced = stored(&receipt(0)).replacen('{', "{ ", 1);
    let inspected = verifier().inspect(&[&spaced], &Carried::default()).remove(0).unwrap();
    assert_eq!((inspected.entry(), inspected.leaf_hash()), (&*spaced, leaf_hash(&spaced)));
}

#[test]
fn a_report_lists_a_thousand_signers_and_notes_and_shortens_names() {
    let [first, second] = entries([0, 1]);
    let own = WORLD.emitters[0].public_key().thumbprint();
    let unknown = (0..1001).map(|n| first.replace(own.as_str(), &format!("{n:<100}")));
    // Duplicates are found in order of id, so the note for index 1 comes after a thousand others.
    let repeated = [vec![second; 2], vec![first.clone(); 1001]].concat();
    let log = log_of(&Vec::from_iter(repeated.into_iter().chain(unknown)));
    let report = verifier().verify_log(log, None);
    let unknown = report.signers.iter().filter(|signer| signer.trust == KeyTrust::Unknown);
    assert_eq!(Vec::from_iter(unknown.map(|signer| signer.key.len())), [64; 1000]);
    assert_eq!((notes(&report).len(), &*notes(&report)[0]), (1000, "duplicate@1"));
}
