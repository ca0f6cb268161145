//! Runs the cases of an `index.json`, each of which gives `behalf verify`'s arguments and answer.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use behalf_verifier::{BlobDir, NoteClass, Policy, Report, Trust, Verdict, Verifier};
use serde::Deserialize;
use serde_json::{Value, json};

type Items = Vec<(String, i128)>;

#[derive(Deserialize)]
struct Case {
    name: String,
    args: Vec<String>,
    exit: usize,
    /// All of them, in order.
    findings: Option<Items>,
    /// Some of them.
    #[serde(default)]
    notes: Items,
    standing: Option<Value>,
}

pub(super) fn run(folder: &Path) -> Result<usize> {
    let cases: Vec<Case> = serde_json::from_slice(&fs::read(folder.join("index.json"))?)?;
    let outcome = |case: &Case| verify(folder, &case.args).and_then(|report| case.compare(&report));
    let failures =
        cases.iter().filter_map(|case| Some(format!("{}: {}", case.name, outcome(case).err()?)));
    let failures: Vec<_> = failures.collect();
    ensure!(failures.is_empty() && !cases.is_empty(), "cases differ:\n{}", failures.join("\n"));
    Ok(cases.len())
}

fn verify(folder: &Path, args: &[String]) -> Result<Report> {
    let mut args = args.iter().map(String::as_str);
    let path = folder.join(args.next().context("no path")?);
    let (mut trust, mut policy, mut blobs, mut known) =
        (Trust::nothing(), Policy::default(), None, None);
    while let Some(flag) = args.next() {
        let mut value = || args.next().context("a flag has no value");
        match flag {
            "--trust" => trust = Trust::from_json(fs::read(folder.join(value()?))?)?,
            "--keys" | "--emitter-keys" => {
                trust.pin_emitters_from(fs::read(folder.join(value()?))?)?
            }
            "--trust-embedded" => trust.dangerously_accept_embedded_keys(),
            "--blobs" => blobs = Some(BlobDir::open(folder.join(value()?))?),
            "--latest-known" => known = Some(fs::read(folder.join(value()?))?),
            "--require" => policy = policy.require(value()?.parse()?),
            "--deny" => {
                let words: Vec<_> = value()?.split(',').collect();
                policy = policy
                    .deny(NoteClass::ALL.iter().copied().filter(|it| words.contains(&it.as_str())));
            }
            other => bail!("unknown flag {other}"),
        }
    }
    let verifier =
        blobs.into_iter().fold(Verifier::new(trust).with_policy(policy), Verifier::with_blobs);
    Ok(if path.is_dir() {
        verifier.verify_log(path, known.as_deref())
    } else {
        verifier.verify(fs::File::open(path)?)
    })
}

impl Case {
    fn compare(&self, report: &Report) -> Result<()> {
        let findings: Items =
            report.findings.iter().map(|it| (it.class.to_string(), it.signed_index())).collect();
        let notes: Items =
            report.notes.iter().map(|it| (it.class.to_string(), it.signed_index())).collect();
        let (verdict, standing) = (report.verdict(), json!(report.standing));
        ensure!(Verdict::ALL.get(self.exit) == Some(&verdict), "the verdict is {verdict}");
        ensure!(
            self.findings.as_ref().is_none_or(|all| *all == findings),
            "the findings are {findings:?}"
        );
        ensure!(self.notes.iter().all(|note| notes.contains(note)), "the notes are {notes:?}");
        ensure!(
            self.standing.as_ref().is_none_or(|counts| *counts == standing),
            "the standing is {standing}"
        );
        Ok(())
    }
}

pub(super) fn manifests(folder: &Path) -> Result<usize> {
    #[derive(Deserialize)]
    struct Vector {
        document: String,
        manifest: Value,
    }
    let vectors: Vec<Vector> = serde_json::from_slice(&fs::read(folder.join("manifests.json"))?)?;
    for Vector { document, manifest } in &vectors {
        let ours = json!(behalf_payload::manifest(document.as_bytes()));
        ensure!(ours == *manifest, "the manifest of {document} is {ours}, not {manifest}");
    }
    Ok(vectors.len())
}
