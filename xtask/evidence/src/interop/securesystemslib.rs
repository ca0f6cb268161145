//! DSSE envelopes, to and from Python's `securesystemslib`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use behalf_dsse::Sealed;
use behalf_testkit::World;
use behalf_verifier::{Trust, Verifier};

use super::expect_exit;
use crate::tools;

pub(super) fn run(world: &World, scratch: &Path) -> Result<()> {
    let (python, input) = (tools::python()?, scratch.join("input"));
    let peer = |what: &str, exit, action, key: &str, text: &[u8]| {
        fs::write(&input, text)?;
        let script = Path::new(tools::PYTHON_SOURCES).join("dsse_peer.py");
        expect_exit(what, exit, Command::new(&python).arg(script).args([action, key]).arg(&input))
    };
    let (ours, other) =
        (world.seal(&world.receipt(0, 0, None)?)?, world.seal(&world.receipt(0, 1, None)?)?);
    let with_other_signature = |sealed: &Sealed| {
        other.to_standard().replace(&other.signature_json(), &sealed.signature_json())
    };
    let public = serde_json::to_string(ours.key())?;
    let opened = peer(
        "securesystemslib verifies our envelope",
        0,
        "verify",
        &public,
        ours.to_standard().as_bytes(),
    )?;
    ensure!(opened == ours.payload(), "securesystemslib read another payload");
    peer("and refuses it altered", 3, "verify", &public, with_other_signature(&ours).as_bytes())?;

    let verifier = Verifier::new(Trust::from_json(world.trust_file())?);
    for (key, accepted) in world.emitters.iter().zip([true, false]) {
        let theirs =
            peer("securesystemslib signs a receipt", 0, "sign", &key.expose_jwk(), ours.payload())?;
        let opened =
            verifier.verify_envelope(&theirs).map(|checked| checked.bytes() == ours.payload());
        ensure!(opened.as_ref().ok() == accepted.then_some(&true), "its envelope gave {opened:?}");
        println!(
            "ok: and we {}",
            if accepted { "verify it" } else { "refuse it under another key" }
        );
    }
    Ok(())
}
