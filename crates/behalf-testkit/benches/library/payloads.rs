use std::fs;

use anyhow::{Context, Result, ensure};
use behalf_payload::{disclose, manifest, slot};
use behalf_testkit::{Corpus, World};
use behalf_verifier::{BlobDir, MemoryBlobs, Trust, Unchecked, Verifier};
use criterion::Criterion;

use crate::time;

/// A query result of about `bytes`.
fn blob(bytes: usize) -> Vec<u8> {
    let row = |id| {
        format!(
            r#"{{"id":{id},"name":"customer {id}","balance":{id}.25,"tags":["a","b"],"open":true}}"#
        )
    };
    format!(r#"{{"rows":[{}],"more":false}}"#, Vec::from_iter((0..bytes / 84).map(row)).join(","))
        .into()
}

pub(crate) fn bench(criterion: &mut Criterion, world: &World) -> Result<()> {
    let new_verifier = || Trust::from_json(world.trust_file()).map(Verifier::new);
    let (verifier, paths) = (new_verifier()?, ["$.rows[1].balance".parse()?]);
    for (size, bytes) in
        [("200 B", 200), ("20 KB", 20_000), ("2 MB", 2_000_000), ("100 MB", 100_000_000)]
    {
        let blob = blob(bytes);
        let mut receipt = world.receipt(0, 0, None)?;
        let slot = slot("output", "application/json", &blob);
        let root =
            slot.field_digest_manifest.as_ref().and_then(|it| it.root).context("no manifest")?;
        let disclosure = disclose(&blob, &paths)?.pop().context("no disclosure")?;
        time(criterion, &format!("manifest/{size}"), || manifest(&blob).context("no manifest"))?;
        time(criterion, &format!("disclose/{size}"), || disclose(&blob, &paths))?;
        time(criterion, &format!("check a disclosure/{size}"), || disclosure.verify(&root))?;

        receipt.payload = Some(vec![slot]);
        let (envelope, blobs) =
            (world.seal(&receipt)?.to_stored()?, MemoryBlobs::from_iter([blob]));
        time(criterion, &format!("envelope/with its payload/{size}"), || {
            verifier.verify_envelope_with(envelope.as_bytes(), &blobs)
        })?;
    }

    let folder = tempfile::tempdir()?;
    let files = Corpus { payloads: true, ..Corpus::of(2000) }.write(world, folder.path())?;
    let (verifier, export) =
        (new_verifier()?.with_blobs(BlobDir::open(files.blobs)?), fs::read(files.export)?);
    time(criterion, "export/2,000 receipts with their payloads", || {
        let report = verifier.verify_export(export.as_slice());
        ensure!(
            report.standing.verified == 2000
                && !report.not_checked.contains_key(&Unchecked::AbsentPayloads)
        );
        Ok(())
    })
}
