//! `behalf-verify` reads our exports and our log.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use behalf_capture::{Context, Delegation, Outcome, Recorder, Selection};
use behalf_testkit::{Corpus, World, key};
use behalf_verifier::Trust;
use behalf_verifier::chain::{Chain, Terms};
use behalf_verifier::receipt::{Digest, Timestamp, Trigger, TriggerKind};

use super::expect_exit;
use crate::tools;

pub(super) fn run(world: &World, scratch: &Path) -> Result<()> {
    exports(world, scratch)?;
    home(world, scratch)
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
