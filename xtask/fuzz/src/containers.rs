//! Signed files, changed at will. Whatever is still called intact must say what it said.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use behalf_testkit::{Corpus, World};
use behalf_verifier::log::tlog::{InclusionProof, SignedNote, VerifierKey};
use behalf_verifier::receipt::Digest;
use behalf_verifier::{BlobDir, Inspected, Scanned, Trust, Verdict, Verifier, Visitor};

use crate::Target;

const VECTORS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/vectors");

pub(crate) fn vector(name: &str) -> Result<Vec<u8>> {
    fs::read(Path::new(VECTORS).join(name)).context(name.to_owned())
}

pub(crate) fn verifier() -> Result<Verifier> {
    Ok(Verifier::new(Trust::from_json(vector("trust.json")?)?)
        .with_blobs(BlobDir::open(Path::new(VECTORS).join("blobs"))?))
}

/// The leaves of evidence that is intact.
fn intact_leaves(scan: impl FnOnce(&mut Visitor<'_>) -> Scanned) -> Option<Vec<Digest>> {
    let mut leaves = Vec::new();
    let scanned = scan(&mut |_, inspected: Inspected| {
        leaves.push(inspected.leaf_hash());
        Ok(())
    });
    (scanned.report.verdict() == Verdict::Intact).then_some(leaves)
}

pub(crate) fn envelope() -> Result<Target> {
    let (verifier, seeds) = (verifier()?, [vector("standard.json")?, vector("stored.json")?]);
    let signed = verifier.verify_envelope(&seeds[0])?.bytes().to_vec();
    Target::new(seeds, move |input| {
        drop(verifier.verify(input));
        ensure!(
            verifier.verify_envelope(input).ok().is_none_or(|checked| checked.bytes() == signed)
        );
        Ok(())
    })
}

pub(crate) fn export() -> Result<Target> {
    let (verifier, seed) = (verifier()?, vector("export.jsonl")?);
    let read = move |file: &[u8]| intact_leaves(|visitor| verifier.scan_export(file, visitor));
    let signed = read(&seed).context("the seed is not intact")?;
    Target::new([seed], move |input| {
        ensure!(read(input).is_none_or(|leaves| leaves == signed));
        Ok(())
    })
}

pub(crate) fn checkpoint() -> Result<Target> {
    let (world, folder) = (World::new()?, tempfile::tempdir()?);
    let note = fs::read(
        Corpus { log: true, ..Corpus::of(3) }.write(&world, folder.path())?.log.join("checkpoint"),
    )?;
    let keys = [world.vkey];
    let (signed, _) = SignedNote::parse(&note)?.verify(&keys)?;
    let proof =
        InclusionProof { index: 1, hashes: vec![Digest::ZERO; 2], note: SignedNote::parse(&note)? };
    Target::new([note, keys[0].to_string().into(), proof.to_string().into()], move |input| {
        let text = String::from_utf8_lossy(input);
        drop((
            text.parse::<VerifierKey>(),
            text.parse::<InclusionProof>().map(|proof| proof.verify(b"", &signed)),
        ));
        let opened = SignedNote::parse(input).and_then(|note| note.verify(&keys));
        ensure!(opened.ok().is_none_or(|(tree, _)| tree == signed));
        Ok(())
    })
}

/// The first byte picks a file of a log, and the rest replaces it.
pub(crate) fn tile() -> Result<Target> {
    let (verifier, folder) = (verifier()?, tempfile::tempdir()?);
    let log = Corpus { log: true, per_chain: None, ..Corpus::of(3) }
        .write(&World::new()?, folder.path())?
        .log;
    let files = Vec::from_iter(behalf_testkit::files(&log));
    let seeds = Vec::from_iter(
        files.iter().zip(0..).map(|((_, bytes), number)| [&[number][..], bytes].concat()),
    );
    let read = move || {
        intact_leaves(|visitor| verifier.scan_log(&folder.path().join("log"), None, visitor))
    };
    let signed = read().context("the seed is not intact")?;
    Target::new(seeds, move |input| {
        let Some((number, bytes)) = input.split_first() else { return Ok(()) };
        let (path, original) =
            files.get(usize::from(*number) % files.len()).context("the log has no files")?;
        fs::write(path, bytes)?;
        ensure!(read().is_none_or(|leaves| leaves == signed));
        Ok(fs::write(path, original)?)
    })
}

pub(crate) fn disclosure() -> Result<Target> {
    let (verifier, seed) = (verifier()?, vector("disclosure.json")?);
    let proved = verifier.verify(&*seed).disclosed;
    Target::new([seed], move |input| {
        for value in verifier.verify(input).disclosed {
            ensure!(proved.iter().any(
                |own| own.path == value.path && own.value.to_value() == value.value.to_value()
            ));
        }
        Ok(())
    })
}

pub(crate) fn proof() -> Result<Target> {
    let (verifier, seed) = (verifier()?, vector("proof.json")?);
    let entry = |file: &[u8]| {
        serde_json::from_slice::<serde_json::Value>(file)
            .ok()
            .map(|file| file.get("entry").cloned())
    };
    let signed = entry(&seed).flatten().context("the seed has no entry")?;
    Target::new([seed], move |input| {
        let report = verifier.verify(input);
        let is_proof = report.verdict() == Verdict::Intact
            && report.input == Some(behalf_verifier::Input::Proof);
        ensure!(!is_proof || entry(input).is_none_or(|own| own.as_ref() == Some(&signed)));
        Ok(())
    })
}
