//! One envelope at a time, as an integrator verifies on a request path.
#![cfg(test)]

use std::sync::{Arc, Mutex};

use behalf_digest::Digest;
use behalf_dsse::Sealed;
use behalf_receipt::PAYLOAD_TYPE;
use behalf_testkit::{World, at, key};
use behalf_verifier::*;

fn verifier(world: &World) -> Verifier {
    Verifier::new(Trust::from_json(world.trust_file()).unwrap())
}

fn classes(rejected: &Rejected) -> Vec<FindingClass> {
    rejected.report().findings.iter().map(|finding| finding.class).collect()
}

/// A store whose contents the test can change under the verifier.
#[derive(Default)]
struct Changing(Mutex<Vec<(Digest, String)>>);

impl Blobs for Changing {
    fn open(&self, digest: &Digest) -> std::io::Result<Option<Blob<'_>>> {
        let found = self.0.lock().unwrap().iter().find(|(own, _)| own == digest).cloned();
        Ok(found.map(|(_, blob)| Blob {
            size: blob.len() as u64,
            reader: Box::new(std::io::Cursor::new(blob)),
        }))
    }
}

#[test]
fn absent_and_altered_evidence_is_looked_for_again() {
    let (world, store) = (World::new().unwrap(), Arc::new(Changing::default()));
    let (run, verifier) = (world.run(0).unwrap(), verifier(&world).with_blobs(Arc::clone(&store)));
    let sealed = world.seal(&world.receipt(0, 0, Some(&run)).unwrap()).unwrap();
    let check = || verifier.verify_envelope(sealed.to_standard().as_bytes());
    let fill = |suffix| {
        let blobs = run
            .chain
            .evidence()
            .into_iter()
            .map(|blob| (Digest::of(blob), format!("{blob}{suffix}")));
        *store.0.lock().unwrap() = blobs.collect();
    };

    let checked = check().unwrap();
    assert_eq!(
        (checked.standing(), checked.notes().next().unwrap().0),
        (Status::Asserted, NoteClass::Unconfirmed)
    );
    assert!(checked.not_checked().contains(&Unchecked::HopTokens));
    fill("x");
    assert_eq!(classes(&check().unwrap_err()), [FindingClass::Payload]);
    fill("");
    let checked = check().unwrap();
    assert_eq!((checked.standing(), checked.bytes()), (Status::Verified, sealed.payload()));
    assert_eq!(checked.receipt().authority.as_ref().unwrap().chain, run.hops);
}

#[test]
fn a_remembered_chain_still_needs_its_tokens_and_still_expires() {
    let world = World::new().unwrap();
    let (run, verifier) = (world.run(0).unwrap(), verifier(&world));
    let blobs = MemoryBlobs::from_iter(run.chain.evidence());
    let check = |seconds| {
        let receipt = Receipt {
            captured_at: at(seconds).unwrap(),
            ..world.receipt(0, 0, Some(&run)).unwrap()
        };
        verifier.verify_envelope_with(
            world.seal(&receipt).unwrap().to_stored().unwrap().as_bytes(),
            &blobs,
        )
    };
    assert_eq!(check(86_399).unwrap().standing(), Status::Verified);
    let bare = world.seal(&world.receipt(0, 0, Some(&run)).unwrap()).unwrap().to_standard();
    assert_eq!(verifier.verify_envelope(bare.as_bytes()).unwrap().standing(), Status::Asserted);
    assert_eq!(classes(&check(86_400).unwrap_err()), [FindingClass::Delegation]);
}

#[test]
fn nothing_fails_open() {
    let world = World::new().unwrap();
    let receipt = world.receipt(0, 0, None).unwrap();
    let good = world.seal(&receipt).unwrap().to_stored().unwrap();
    let signed = |payload: &str| {
        Sealed::new(PAYLOAD_TYPE, payload, &world.emitters[0]).unwrap().to_standard()
    };
    let refusal = |verifier: &Verifier, text: &str| {
        verifier.verify_envelope(text.as_bytes()).unwrap_err().to_string()
    };
    let pinned = verifier(&world);
    assert!(pinned.verify_envelope(good.as_bytes()).is_ok());

    assert!(refusal(&Verifier::new(Trust::nothing()), &good).contains("not pinned"));
    assert!(
        refusal(&verifier(&world).with_policy(Policy::default().require(Status::Verified)), &good)
            .contains("policy")
    );
    let by_stranger =
        Sealed::new(PAYLOAD_TYPE, receipt.to_vec().unwrap(), &key("stranger")).unwrap();
    for (text, cause) in [
        (by_stranger.to_standard(), "content"),
        (signed(r#"{"schema_version":"behalf.sh/receipt/v2"}"#), "schema_version"),
        (signed("not JSON"), "schema"),
        (signed(&("[".repeat(50_000) + &"]".repeat(50_000))), "128 levels"),
        (signed(&" ".repeat(2 << 20)), "limit of 2 MiB"),
        (format!("{good}\n{good}"), "several envelopes"),
    ] {
        assert!(refusal(&pinned, &text).contains(cause), "{}", refusal(&pinned, &text));
    }
}

#[test]
fn a_blob_over_4_mib_is_only_hashed() {
    let world = World::new().unwrap();
    for (size, parsed) in [(4 << 20, true), ((4 << 20) + 1, false)] {
        let (blob, mut receipt) = (vec![b' '; size], world.receipt(0, 0, None).unwrap());
        receipt.payload.as_mut().unwrap()[0].digest = Digest::of(&blob);
        let envelope = world.seal(&receipt).unwrap().to_standard();
        match verifier(&world)
            .verify_envelope_with(envelope.as_bytes(), &MemoryBlobs::from_iter([blob]))
        {
            Ok(checked) => {
                assert!(!parsed && checked.not_checked().contains(&Unchecked::LargePayloads))
            }
            Err(rejected) => assert!(parsed && classes(&rejected) == [FindingClass::Payload]),
        }
    }
}

#[test]
fn a_trust_file_round_trips_and_names_a_mistyped_member() {
    let text = World::new().unwrap().trust_file();
    let trust = Trust::from_json(&text).unwrap();
    assert_eq!(Trust::from_json(format!("\u{feff}{text}")).unwrap(), trust);
    assert_eq!(Trust::from_json(trust.to_json().unwrap()).unwrap(), trust);
    for (right, wrong) in [("emitters", "emiters"), ("audiences", "audience")] {
        assert!(
            Trust::from_json(text.replace(right, wrong))
                .unwrap_err()
                .to_string()
                .contains(&format!("`{wrong}`"))
        );
    }
}
