//! DSSE envelopes, to and from Python's `securesystemslib`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use behalf_dsse::Sealed;
use behalf_testkit::World;
use behalf_verifier::{Trust, Verifier};
use serde_json::Value;

use super::expect_exit;
use crate::product::{Behalf, at};
use crate::{process, tools};

pub(super) fn run(world: &World, program: &Path, scratch: &Path) -> Result<()> {
    let (python, input) = (tools::python("dsse_peer.py")?, scratch.join("input"));
    let peer = |what: &str, exit, action, key: &str, text: &[u8]| {
        fs::write(&input, text)?;
        expect_exit(what, exit, python().args([action, key]).arg(&input))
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

    let behalf = Behalf { program, home: scratch.join("dsse") };
    let (line, key, receipt) = exported(&behalf)?;
    let what = "securesystemslib verifies a line of `export --format dsse`";
    let opened = peer(what, 0, "verify", &key, line.as_bytes())?;
    ensure!(serde_json::from_slice::<Value>(&opened)? == receipt, "it read another receipt");
    let altered = str::from_utf8(&opened)?.replace("orders.read", "orders.drop");
    let altered = line.replace(&STANDARD.encode(opened), &STANDARD.encode(altered));
    peer("and refuses it altered", 3, "verify", &key, altered.as_bytes()).map(drop)
}

/// Records a call, and gives its envelope, its emitter's published JWK and its receipt.
fn exported(behalf: &Behalf<'_>) -> Result<(String, String, Value)> {
    process::output(&mut behalf.command(&["record", "--name", "orders.read"]))?;
    let export = process::output(&mut behalf.command(&["export", "--format", "dsse"]))?;
    let mut receipts = behalf.receipts()?;
    ensure!(export.lines().count() == receipts.len(), "it is not one line a receipt");
    let (line, receipt) = export.lines().last().zip(receipts.pop()).context("it is empty")?;
    let published: Value =
        serde_json::from_slice(&fs::read(behalf.home.join("log/keys/emitters.json"))?)?;
    let mut keys = at(&published, "/keys").as_array().into_iter().flatten();
    let key = keys.find(|key| at(key, "/jkt") == at(&receipt, "/emitter/jkt"));
    let key = at(key.context("the emitter's key is not published")?, "/jwk");
    Ok((line.into(), key.to_string(), receipt))
}
