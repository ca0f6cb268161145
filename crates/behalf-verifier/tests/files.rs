//! Exports, proofs and disclosures that are rearranged, oversize, or something else altogether.
#![cfg(test)]

mod common;

use behalf_digest::Digest;
use behalf_log::export::Header;
use behalf_testkit::call_blobs;
use behalf_verifier::*;
use common::*;
use serde_json::{Value, json};

fn lines(text: String) -> Vec<String> {
    text.lines().map(|line| format!("{line}\n")).collect()
}

fn disclosure(receipt: &Value) -> Value {
    let mut file = DisclosureFile::new(&seal(receipt)).unwrap();
    file.disclose(call_blobs(0, 0)[0].as_bytes(), &["$.amount".parse().unwrap()]).unwrap();
    json!(file)
}

#[test]
fn a_signed_receipt_cannot_take_the_place_of_another() {
    let [own, other] = [0, 1].map(|counter| lines(export(&[receipt(counter)])));
    let hash = |leaf: &str| serde_json::from_str::<Value>(leaf).unwrap()["leaf_hash"].to_string();
    let swapped = other[1].replace(&hash(&other[1]), &hash(&own[1]));
    let report = verifier().verify([&*own[0], &swapped, &own[2]].concat().as_bytes());
    assert_eq!(findings(&report), ["content@0"]);
}

#[test]
fn the_header_and_the_head_must_fit_the_leaves() {
    let [one, two] = [&[receipt(0)][..], &[receipt(0), receipt(1)]].map(|it| lines(export(it)));
    let log_key = WORLD.log_key.public_key();
    let keyless = lines(export_under(&Header::new(WORLD.vkey.name(), [log_key.clone()]), &[]));
    let renamed = one[0].replace(WORLD.vkey.name(), "other.test");
    let unknown = one[2].replace(log_key.thumbprint().as_str(), "unknown");
    for (lines, expected, cause) in [
        (vec![&two[0], &two[1], &two[2], &one[2]], "chain@-1", "covers 1 leaves"),
        (vec![&renamed, &one[1], &one[2]], "chain@-1", "log_origin"),
        (vec![&one[0], &one[1], &unknown], "head@-1", "is unknown"),
        (vec![&keyless[0], &one[1], &one[2]], "content@0", "not in the export"),
    ] {
        let text = String::from_iter(lines.into_iter().cloned());
        let report = Verifier::new(Trust::nothing()).verify(text.as_bytes());
        assert_eq!(findings(&report), [expected]);
        assert!(report.findings.iter().all(|it| it.message.contains(cause)), "{report:?}");
    }
}

#[test]
fn an_export_that_goes_on_after_its_head_is_not_intact() {
    let text = export(&[receipt(0)]);
    for (more, cause) in
        [(lines(text.clone()).remove(2), "follows the head"), ("x".repeat(3 << 20), "2 MiB")]
    {
        let report = verifier().verify(format!("{text}{more}").as_bytes());
        expect_unreadable(&report, cause);
        assert!(skipped(&report, Unchecked::Remainder));
    }
}

#[test]
fn an_export_is_read_a_few_mib_at_a_time() {
    let text = export(&Vec::from_iter((0..6).map(receipt)));
    let text = text.replace(r#""leaf_hash":"#, &format!(r#""leaf_hash":{}"#, " ".repeat(1 << 20)));
    let (send, progress) = std::sync::mpsc::channel();
    let verifier = verifier().with_progress(move |done| send.send(done.items).unwrap());
    assert_eq!(verifier.verify(text.as_bytes()).verdict(), Verdict::Intact);
    assert_eq!(progress.try_iter().next(), Some(4));
}

#[test]
fn each_kind_of_file_says_what_it_cannot_show() {
    let entry = stored(&receipt(0));
    for (text, what) in [
        (export(&[receipt(5)]), Unchecked::Completeness),
        (proof_of(&entry), Unchecked::Freshness),
        (entry, Unchecked::Inclusion),
    ] {
        let report = verifier().verify(text.as_bytes());
        assert_eq!(report.verdict(), Verdict::Intact);
        assert!(skipped(&report, what) && report.notes.is_empty(), "{report:?}");
    }
}

#[test]
fn an_opaque_receipt_meets_no_required_standing() {
    let text = export(&[opaque(0)]);
    assert!(skipped(&verifier().verify(text.as_bytes()), Unchecked::OpaqueReceipts));
    let strict = verifier().with_policy(Policy::default().require(Status::Asserted));
    assert_eq!(findings(&strict.verify(text.as_bytes())), ["policy@0"]);
}

#[test]
fn values_are_disclosed_only_from_their_own_slot_of_a_trusted_receipt() {
    let sound = disclosure(&receipt(0));
    let moved = with(sound.clone(), "/slots/0/digest", json!(Digest::ZERO));
    for (file, trust, expected) in [
        (&sound, trust(), Verdict::Intact),
        (&sound, Trust::nothing(), Verdict::Unverifiable),
        (&disclosure(&opaque(0)), trust(), Verdict::Unverifiable),
        (&moved, trust(), Verdict::Failed),
    ] {
        let report = Verifier::new(trust).verify(file.to_string().as_bytes());
        assert_eq!(report.verdict(), expected);
        assert_eq!(report.disclosed.is_empty(), expected != Verdict::Intact);
    }
}

#[test]
fn a_file_past_a_limit_is_refused_by_name() {
    let (entry, padding) = (stored(&receipt(0)), " ".repeat(16 << 20));
    for (text, cause) in [
        (format!("{entry}{padding}"), "limit of 2 MiB"),
        (proof_of(&entry) + &padding, "limit of 16 MiB"),
        (proof_of(&(entry + &" ".repeat(1 << 16))), "limit of 65,535 bytes"),
    ] {
        expect_unreadable(&verifier().verify(text.as_bytes()), cause);
    }
}

#[test]
fn a_header_of_any_length_is_read_and_its_origin_is_shortened() {
    let text = export_under(&Header { origin: "x".repeat(2000), ..WORLD.header([]) }, &[]);
    let text = text.replacen('{', &format!(r#"{{"x":"{}","#, "x".repeat(3 << 20)), 1);
    assert_eq!(verifier().verify(text.as_bytes()).origin, Some("x".repeat(1024)));
}

#[test]
fn a_reader_of_receipts_refuses_the_other_kinds_of_evidence() {
    let entry = stored(&receipt(0));
    let scanned = verifier().scan_export(entry.as_bytes(), &mut |_, _| Ok(()));
    expect_unreadable(&scanned.report, "expected an export");
    let kept = verifier().verify_keeping(proof_of(&entry).as_bytes(), &mut |_, _, _| Ok(()));
    expect_unreadable(&kept, "this is a proof");
}

#[test]
fn what_is_not_evidence_is_named() {
    let rows: [(&[u8], _); _] = [
        (b"\x1f\x8b", "gzip"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
        (b"\xfd7zXZ", "xz"),
        (b"BZh", "bzip2"),
        (b"PK\x03\x04", "zip archive"),
        (b"{\0", "UTF-16 or UTF-32"),
        (b"\0{", "binary data"),
        (b"[]", "JSON array"),
        (b"c2sp.org/tlog-proof@v1", "bare tlog-proof"),
        (b"version https://git-lfs", "Git LFS"),
        (b"{\n\"kind\":\"header\",\"format\":\"\"}", "re-indented"),
        (br#"{"kind":"leaf"}"#, "the header, is missing"),
        (br#"{"schema_version":""}"#, "bare receipt"),
        (br#"{"v":"behalf.sh/proof/v2"}"#, "does not read the format"),
        (br#"{"logs":[]}"#, "trust or key file"),
        (b" \n", "empty"),
        ("origin\n1\nroot\n\n— origin".as_bytes(), "this is a checkpoint"),
    ];
    rows.into_iter().for_each(|(file, cause)| expect_unreadable(&verifier().verify(file), cause));
}
