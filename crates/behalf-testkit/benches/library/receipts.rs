use anyhow::{Result, ensure};
use behalf_digest::Digest;
use behalf_dsse::Signer;
use behalf_receipt::Receipt;
use behalf_testkit::{World, key};
use behalf_verifier::{MemoryBlobs, Status, Trust, Verifier};
use criterion::Criterion;
use serde_json::json;

use crate::time;

pub(crate) fn bench(criterion: &mut Criterion, world: &World) -> Result<()> {
    let run = world.run(0)?;
    let blobs = MemoryBlobs::from_iter(run.chain.evidence());
    let rows: Vec<_> =
        (0..20_000).map(|row| json!({"id": row, "note": "a row of a large result"})).collect();
    let (small, mut large) = (world.receipt(0, 0, Some(&run))?, world.receipt(0, 0, Some(&run))?);
    large.operation.outcome.other.insert("rows", json!(rows));
    time(criterion, "build/5 KB", || world.receipt(0, 0, Some(&run)))?;

    for (size, receipt) in [("5 KB", small), ("900 KB", large)] {
        let sealed = world.seal(&receipt)?;
        time(criterion, &format!("parse/{size}"), || Receipt::from_slice(sealed.payload()))?;
        time(criterion, &format!("seal/{size}"), || world.seal(&receipt))?;

        let new_verifier = || Trust::from_json(world.trust_file()).map(Verifier::new);
        let verify = |verifier: &Verifier, envelope: &str| {
            ensure!(
                verifier.verify_envelope_with(envelope.as_bytes(), &blobs)?.standing()
                    == Status::Verified
            );
            Ok(())
        };
        let (stored, standard, warm) = (sealed.to_stored()?, sealed.to_standard(), new_verifier()?);
        time(criterion, &format!("envelope/cold/{size}"), || verify(&new_verifier()?, &stored))?;
        time(criterion, &format!("envelope/warm/{size}"), || verify(&warm, &stored))?;
        time(criterion, &format!("envelope/warm standard/{size}"), || verify(&warm, &standard))?;

        // What no verifier can avoid, by the plain library and by our own fast path.
        let (signer, pae) = (key("baseline"), sealed.pae().to_vec());
        let signature = signer.sign(&pae)?;
        let plain = ed25519_dalek::VerifyingKey::from_bytes(signer.public_key().as_bytes())?;
        time(criterion, &format!("baseline/verify_strict and SHA-256/{size}"), || {
            plain.verify_strict(&pae, &signature.into()).map(|()| Digest::of(&pae))
        })?;
        time(criterion, &format!("baseline/fast path and SHA-256/{size}"), || {
            ensure!(signer.public_key().verifies(&[&pae], &signature));
            Ok(Digest::of(&pae))
        })?;
    }
    Ok(())
}
