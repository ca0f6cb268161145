//! Exports, logs, proofs and disclosures, beyond what the golden vectors show.
#![cfg(test)]

use std::fs;

use behalf_testkit::{Corpus, CorpusFiles, LogWriter, World};
use behalf_verifier::*;
use tempfile::TempDir;

fn write(corpus: Corpus) -> (TempDir, CorpusFiles, Verifier) {
    let (world, folder) = (World::new().unwrap(), tempfile::tempdir().unwrap());
    let files = corpus.write(&world, folder.path()).unwrap();
    let verifier = Verifier::new(Trust::from_json(world.trust_file()).unwrap());
    let verifier = verifier.with_blobs(BlobDir::open(&files.blobs).unwrap());
    (folder, files, verifier)
}

#[test]
fn the_report_is_the_same_on_any_number_of_threads_and_lists_the_first_thousand() {
    let (_folder, files, verifier) = write(Corpus { per_chain: None, ..Corpus::of(2500) });
    let text = fs::read_to_string(files.export).unwrap().replace("ord_1_", "ord_9_");
    let verifier = verifier.with_policy(Policy::default().require(Status::Verified));
    let [one, many] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| verifier.verify_export(text.as_bytes()))
    });
    assert_eq!(one, many);
    assert_eq!(
        Vec::from_iter(one.findings.counts()),
        [(FindingClass::Content, 417), (FindingClass::Policy, 2083)]
    );
    let listed = one
        .findings
        .iter()
        .filter(|it| it.class == FindingClass::Policy)
        .map(|it| it.index.unwrap());
    assert!(listed.eq((0..).filter(|index| index % 6 != 1).take(1000)));
}

#[test]
fn an_export_and_its_log_agree_and_progress_reaches_the_end() {
    let (_folder, files, verifier) = write(Corpus { log: true, payloads: true, ..Corpus::of(300) });
    let (send, progress) = std::sync::mpsc::channel();
    let verifier =
        verifier.with_progress(move |done| send.send((done.items, done.total_items)).unwrap());
    for report in [
        verifier.verify_export(fs::File::open(files.export).unwrap()),
        verifier.verify_log(files.log, None),
    ] {
        assert_eq!((report.verdict(), report.standing.verified), (Verdict::Intact, 300));
        assert!(
            report.notes.is_empty() && !report.not_checked.contains_key(&Unchecked::AbsentPayloads)
        );
    }
    assert_eq!(progress.try_iter().last(), Some((300, Some(300))));
}

#[test]
fn a_log_needs_no_hash_tiles_and_a_receipt_gets_one_policy_finding() {
    let (world, folder) = (World::new().unwrap(), tempfile::tempdir().unwrap());
    let mut log = LogWriter::new(&world, folder.path()).unwrap();
    for counter in [0, 0, 4] {
        log.push(
            world
                .seal(&world.receipt(0, counter, None).unwrap())
                .unwrap()
                .to_stored()
                .unwrap()
                .as_bytes(),
        )
        .unwrap();
    }
    let checkpoint = log.finish().unwrap();
    fs::remove_dir_all(folder.path().join("tile/0")).unwrap();
    let policy = Policy::default().deny([NoteClass::Duplicate, NoteClass::Gap]);
    for (policy, failed) in
        [(Policy::default(), 0), (policy.clone(), 2), (policy.require(Status::Verified), 3)]
    {
        let verifier =
            Verifier::new(Trust::from_json(world.trust_file()).unwrap()).with_policy(policy);
        let report = verifier.verify_log(folder.path(), Some(checkpoint.as_str().as_bytes()));
        assert_eq!((report.findings.iter().count(), report.standing.asserted), (failed, 3));
    }
}

fn vector(name: &str) -> String {
    fs::read_to_string(format!("{}/../../testdata/vectors/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

#[test]
fn a_proof_or_a_disclosure_holds_reindented_and_fails_altered() {
    let verifier = Verifier::new(Trust::from_json(vector("trust.json")).unwrap());
    for (name, old, new, class) in [
        ("proof.json", "12.00", "13.00", FindingClass::Content),
        ("proof.json", "index 0", "index 1", FindingClass::Content),
        ("proof.json", r"\n3\n", r"\n4\n", FindingClass::Head),
        ("disclosure.json", "12.00", "13.00", FindingClass::Payload),
        ("disclosure.json", "$.amount", "$.total", FindingClass::Payload),
    ] {
        let text =
            format!("{:#}", serde_json::from_str::<serde_json::Value>(&vector(name)).unwrap());
        assert_eq!(verifier.verify(text.as_bytes()).verdict(), Verdict::Intact);
        assert_eq!(verifier.verify_export(text.as_bytes()).verdict(), Verdict::Unverifiable);
        let report = verifier.verify(text.replace(old, new).as_bytes());
        assert_eq!(Vec::from_iter(report.findings.counts()), [(class, 1)], "{name} {old}");
        assert!(report.disclosed.is_empty());
    }
    let disclosed = &verifier.verify(vector("disclosure.json").as_bytes()).disclosed[0];
    assert_eq!(format!("{} = {}", disclosed.path, disclosed.value), r#"$.amount = "12.00""#);
}

#[test]
fn a_blob_is_still_found_once_many_misses_have_had_the_store_listed() {
    let (_folder, files, verifier) = write(Corpus { per_chain: None, ..Corpus::of(900) });
    let [input, output] = behalf_testkit::call_blobs(5, 149);
    for (blob, stored) in [(&input, &*input), (&output, "altered")] {
        fs::write(files.blobs.join(receipt::Digest::of(blob).to_string()), stored).unwrap();
    }
    let report = verifier.verify_export(fs::File::open(files.export).unwrap());
    let findings = report.findings.iter().map(|it| (it.class, it.index));
    assert_eq!(Vec::from_iter(findings), [(FindingClass::Payload, Some(899))]);
    assert_eq!(report.not_checked[&Unchecked::AbsentPayloads], 1798);
}
