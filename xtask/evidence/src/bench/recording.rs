//! The write path, through the library, beside what the disk and the verifier cost in the same run.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, ensure};
use behalf_capture::{Context, Delegation, Home, Options, Outcome, Recorder};
use behalf_testkit::{Corpus, World, call_blobs, key};
use behalf_verifier::chain::{Chain, Terms};
use behalf_verifier::receipt::Timestamp;
use behalf_verifier::{Trust, Verifier};

pub(super) type Case = (&'static str, fn(&Path) -> Result<()>);

pub(super) const CASES: [Case; 4] = [
    ("record/latency", latency),
    ("record/threads", threads),
    ("record/ingest", ingest),
    ("scale-to-a-million", scale),
];

pub(super) fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let started = Instant::now();
    work().map(|_| started.elapsed())
}

fn median(mut times: Vec<Duration>) -> Result<Duration> {
    times.sort_unstable();
    times.get(times.len() / 2).copied().context("nothing was timed")
}

fn call(recorder: &Recorder, context: &Context<'_>, thread: usize, number: u64) -> Result<()> {
    let [input, output] = call_blobs(thread, number);
    recorder.begin("refund.issue", input, context)?.finish(Outcome::ok(), output)?;
    Ok(())
}

fn latency(folder: &Path) -> Result<()> {
    let (now, holder) = (Timestamp::try_from(std::time::SystemTime::now())?, key("holder"));
    let grant =
        serde_json::json!({"type": "attenuating_agent_token", "tools": {"refund.issue": {}}});
    let terms =
        |jti| Terms::new(jti, [grant.clone()], (now.unix_nanos() / 1_000_000_000) as i64 + 3600);
    let root = Chain::from_issuer(
        "https://tokens.example.test",
        &holder,
        holder.public_key(),
        &terms("0"),
        &now,
    )?;
    let chain = ["1", "2"].into_iter().try_fold(root, |chain, jti| {
        chain.delegate(&holder, holder.public_key(), &terms(jti), &now)
    })?;
    let delegation = Delegation::new(chain).held_by(&holder);

    let recorder = Recorder::open_at(folder.join("home"))?;
    // Overwrites in place, the cheapest sync that there is.
    let mut file = File::create(folder.join("baseline"))?;
    for (name, delegation) in [("no chain", None), ("three hops", Some(&delegation))] {
        let (context, mut calls, mut syncs) =
            (Context { delegation, ..Context::default() }, Vec::new(), Vec::new());
        for number in 0..2000 {
            calls.push(timed(|| call(&recorder, &context, name.len(), number))?);
            file.rewind().and_then(|()| file.write_all(&[number as u8; 4096]))?;
            syncs.push(timed(|| Ok(file.sync_data()?))?);
        }
        let (call, sync) = (median(calls)?, median(syncs)?);
        let allowed = 3 * sync + Duration::from_micros(300);
        println!(
            "  begin and finish, {name}: {call:.0?}; one fdatasync: {sync:.0?}; three and 0.3 ms: {allowed:.0?}"
        );
    }
    Ok(())
}

fn threads(folder: &Path) -> Result<()> {
    const THREADS: usize = 64;
    const CALLS: u64 = 500;
    for (name, drain) in
        [("durable in the spool", false), ("sustained, into the log and the blob store", true)]
    {
        let recorder =
            Recorder::new(Home::open(folder.join(name))?, Options { drain, ..Options::default() })?;
        let time = timed(|| {
            let (recorder, context) = (&recorder, &Context::default());
            std::thread::scope(|scope| {
                let work = |thread| {
                    scope.spawn(move || {
                        (0..CALLS).try_for_each(|number| call(recorder, context, thread, number))
                    })
                };
                Vec::from_iter((0..THREADS).map(work))
                    .into_iter()
                    .try_for_each(|it| it.join().map_err(|_| anyhow!("a thread panicked"))?)
            })?;
            Ok(drain.then(|| recorder.home().flush()).transpose()?)
        })?;
        println!(
            "  {THREADS} threads, {name}: {:.0} calls a second",
            (THREADS as u64 * CALLS) as f64 / time.as_secs_f64()
        );
    }
    Ok(())
}

/// Makes a home and ingests `corpus` into it. Gives the times to verify it and to ingest it.
fn filled(folder: &Path, corpus: Corpus) -> Result<[Duration; 2]> {
    let (world, home) = (World::new()?, Home::open(folder.join("home"))?);
    let (export, trust) = (
        corpus.write(&world, &folder.join("corpus"))?.export,
        Trust::from_json(world.trust_file())?,
    );
    File::open(&export)?.sync_all()?;
    home.edit_trust(|own| own.merge(trust.clone()))?;
    let verifying = timed(|| Ok(Verifier::new(trust).verify_export(File::open(&export)?)))?;
    let ingesting = timed(|| {
        ensure!(home.ingest(File::open(&export)?, None)?.added == corpus.receipts);
        Ok(())
    })?;
    Ok([verifying, ingesting])
}

fn ingest(folder: &Path) -> Result<()> {
    let corpus = Corpus::of(100_000);
    let [verifying, ingesting] = filled(folder, corpus)?;
    let (rate, ratio) =
        (corpus.receipts as f64 / ingesting.as_secs_f64(), ingesting.div_duration_f64(verifying));
    println!(
        "  {} receipts: {ingesting:.2?}, {rate:.0} a second, {ratio:.1} times the {verifying:.2?} to verify them",
        corpus.receipts
    );
    Ok(())
}

fn scale(folder: &Path) -> Result<()> {
    let mut homes = [1000, 1_000_000]
        .map(|receipts| (receipts, folder.join(format!("{receipts}")), Vec::new()));
    homes
        .iter()
        .try_for_each(|(receipts, folder, _)| filled(folder, Corpus::of(*receipts)).map(drop))?;
    // A whole tile's worth, so that both homes meet every width of the last one.
    for number in 0..256 {
        for (_, folder, times) in &mut homes {
            times.push(timed(|| {
                call(&Recorder::open_at(folder.join("home"))?, &Context::default(), 0, number)
            })?);
        }
    }
    for (receipts, _, times) in homes {
        println!(
            "  open the home, record and append, at {receipts} receipts: {:.2?}",
            median(times)?
        );
    }
    Ok(())
}
