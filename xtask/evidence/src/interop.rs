//! Each exchange is tried intact and then altered, so that a peer which accepts anything fails.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use behalf_capture::{Context, Delegation, Outcome, Recorder, Selection};
use behalf_dsse::Sealed;
use behalf_testkit::{Corpus, World, key};
use behalf_verifier::chain::{Chain, Terms};
use behalf_verifier::receipt::{Digest, Timestamp, Trigger, TriggerKind};
use behalf_verifier::{Trust, Verifier};

use crate::tools;

pub(crate) fn run() -> Result<()> {
    let (world, scratch) = (World::new()?, tempfile::tempdir()?);
    exports(&world, scratch.path())?;
    home(&world, scratch.path())?;
    envelopes(&world, scratch.path())
}

fn expect_exit(what: &str, expected: i32, command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    let said = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text)).concat();
    ensure!(output.status.code() == Some(expected), "not so ({}): {what}\n{said}", output.status);
    println!("ok: {what}");
    Ok(output.stdout)
}

fn exports(world: &World, scratch: &Path) -> Result<()> {
    let peer = tools::peer()?;
    for (name, corpus) in [
        ("with chains", Corpus { per_chain: Some(7), ..Corpus::of(300) }),
        ("with no chain", Corpus { per_chain: None, ..Corpus::of(5) }),
        ("with no receipt", Corpus::of(0)),
    ] {
        let export = corpus.write(world, &scratch.join(name))?.export;
        expect_exit(
            &format!("behalf-verify accepts our export {name}"),
            0,
            Command::new(&peer).arg(&export),
        )?;
        if corpus.receipts > 0 {
            fs::write(
                &export,
                fs::read_to_string(&export)?.replacen(r#""12.00""#, r#""13.00""#, 1),
            )?;
            expect_exit("and refuses it altered", 1, Command::new(&peer).arg(&export))?;
        }
    }
    Ok(())
}

/// A home that has recorded calls of its own, one of them an orphan, and ingested others'.
fn home(world: &World, scratch: &Path) -> Result<()> {
    let (peer, run, path) = (tools::peer()?, world.run(0)?, scratch.join("home"));
    let recorder = Recorder::open_at(&path)?;
    let (home, trust) = (recorder.home(), Trust::from_json(world.trust_file())?);
    home.edit_trust(|own| own.merge(trust))?;
    let theirs = Corpus::of(300).write(world, &scratch.join("theirs"))?.export;
    ensure!(home.ingest(fs::File::open(theirs)?, None)?.added == 300);

    let (now, device) = (Timestamp::try_from(SystemTime::now())?, key("device"));
    let terms = |jti| {
        Terms::new(
            jti,
            run.hops.iter().take(1).flat_map(|hop| hop.authorization_details.clone()),
            i64::from(u32::MAX),
        )
    };
    let chain = Chain::from_trigger(
        &device,
        Trigger::new(TriggerKind::Schedule, Digest::of("nightly")),
        &terms("root"),
        &now,
    )?;
    let delegation =
        Delegation::new(chain.delegate(&device, run.agent.public_key(), &terms("leaf"), &now)?)
            .held_by(&run.agent);
    let context = Context { delegation: Some(&delegation), ..Context::default() };
    recorder
        .begin("refund.issue", r#"{"order_id":"A7"}"#, &context)?
        .finish(Outcome::ok(), "{}")?;
    drop(recorder.begin("orders.read", "{}", &Context::default())?);

    let (export, log) = (scratch.join("home.jsonl"), path.join("log"));
    ensure!(home.export(&Selection::default(), fs::File::create(&export)?)?.receipts == 302);
    expect_exit("behalf-verify accepts our home's export", 0, Command::new(&peer).arg(export))?;
    let mut check_log = Command::new(&peer);
    check_log.arg("log").arg(&log).arg("--emitter-keys").arg(log.join("keys/emitters.json"));
    expect_exit("behalf-verify accepts our home's log", 0, &mut check_log)?;
    let (bundle, mut bytes) =
        (log.join("tile/entries/000"), fs::read(log.join("tile/entries/000"))?);
    bytes.iter_mut().skip(999).take(1).for_each(|byte| *byte ^= 1);
    fs::write(bundle, bytes)?;
    expect_exit("and refuses it altered", 1, &mut check_log).map(drop)
}

fn envelopes(world: &World, scratch: &Path) -> Result<()> {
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
