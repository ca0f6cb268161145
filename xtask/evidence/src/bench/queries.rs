//! The read path, as whole processes, beside verifying the same log in the same run.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use behalf_capture::{Context, Delegation, Home, NewHop, Options, Outcome, Recorder};
use behalf_testkit::{Corpus, World, call_blobs};
use behalf_verifier::{BlobDir, Trust};
use serde_json::{Value, json};

use super::measure::{Sample, measure};
use super::recording::Case;
use super::surfaces::log_in;
use crate::product::{self, Behalf, at};

pub(super) const CASES: [Case; 2] = [
    ("query", |folder| queries(folder, 100_000)),
    ("query-a-million", |folder| queries(folder, 1_000_000)),
];

const LONG_RUN: u64 = 10_000;

/// A command, where its answer has a list, and how long that must be.
const QUERIES: [(&str, &str, usize); 11] = [
    ("why run-1234:25", "/hops", 3),
    ("show run-1234", "/steps", 50),
    ("show run-1234:25", "/steps", 1),
    ("find --jti run-1234-hop1", "/steps", 50),
    ("find --run run-77 --operation refund.issue", "/steps", 50),
    ("find --risk high --until 2026-09-21T15:00:00Z", "/steps", 50),
    ("find --standing broken", "/steps", 0),
    ("runs", "/runs", 50),
    ("why long-a:5000", "/hops", 3),
    ("diff long-a long-b", "/steps", LONG_RUN as usize),
    ("diff long-a long-c", "/steps", LONG_RUN as usize),
];

fn queries(folder: &Path, receipts: u64) -> Result<()> {
    let (program, world) = (product::release(None)?, World::new()?);
    let behalf = Behalf { program: &program, home: folder.join("home") };
    let recorder = fill(&behalf.home, &folder.join("corpus"), &world, receipts)?;
    let run = |line: &str| {
        let (sample, output) =
            measure(behalf.command(&Vec::from_iter(line.split(' '))).arg("--json"))?;
        anyhow::Ok((sample, serde_json::from_slice::<Value>(&output)?))
    };
    let report = |name: &str, samples: Vec<Sample>| {
        let time = Sample::median(samples).map_or(Duration::ZERO, |median| median.time);
        println!("  {name}: {time:.1?}");
        time
    };

    let (mut verifying, mut rebuilding, index) =
        (Vec::new(), Vec::new(), behalf.home.join("index.sqlite"));
    for _ in 0..3 {
        verifying.push(run("verify")?.0);
        let _ = fs::remove_file(&index);
        rebuilding.push(run("runs")?.0);
    }
    let ratio = report("rebuild", rebuilding).div_duration_f64(report("verify", verifying));
    println!(
        "  a rebuild takes {ratio:.2} times as long; the index has {} MiB",
        fs::metadata(index)?.len() >> 20
    );

    for (line, list, length) in QUERIES {
        let mut samples = Vec::new();
        for _ in 0..9 {
            let (sample, answer) = run(line)?;
            let found = at(&answer, list).as_array().map(Vec::len);
            ensure!(
                found == Some(length) || (line.starts_with("diff") && found > Some(length)),
                "{line} gave {found:?}"
            );
            samples.push(sample);
        }
        report(line, samples);
    }
    let after_a_call = (0..9).map(|_| {
        recorder.begin("ping", "{}", &Context::default())?.finish(Outcome::ok(), "{}")?;
        Ok(run("why run-1234:25")?.0)
    });
    report(
        "why, with a new receipt to flush and index each time",
        after_a_call.collect::<Result<_>>()?,
    );
    Ok(())
}

/// A home with about `receipts` in all: a typical corpus, and three long runs with their payloads.
/// `long-b` differs from `long-a` in one call in a hundred, and `long-c` in every call and tool.
fn fill(home: &Path, corpus: &Path, world: &World, receipts: u64) -> Result<Recorder> {
    let (home, files) =
        (Home::open(home)?, Corpus::of(receipts - 3 * LONG_RUN).write(world, corpus)?);
    let trust = Trust::from_json(world.trust_file())?;
    home.edit_trust(|own| own.merge(trust))?;
    ensure!(
        home.ingest(File::open(&files.export)?, Some(&BlobDir::open(files.blobs)?))?.refused == 0
    );
    fs::remove_dir_all(corpus)?;

    let recorder = Recorder::new(home, Options { drain: false, ..Options::default() })?;
    let hop = NewHop {
        grant: vec![json!({"type": "desk", "actions": ["tool-*"]}).into()],
        ..NewHop::default()
    };
    let lead = recorder.delegate(&log_in(&recorder)?, &hop)?.chain;
    let delegation = Delegation::new(recorder.delegate(&lead, &hop)?.chain);
    for number in 0..LONG_RUN {
        let runs = [("long-a", 0), ("long-b", usize::from(number % 100 == 99)), ("long-c", 2)];
        for (run, variant) in runs.into_iter().filter(|run| *run != ("long-b", 0) || number != 5000)
        {
            let tool = format!("tool-{}", (number * number + variant as u64 * number) % 7);
            let context =
                Context { run_id: Some(run), delegation: Some(&delegation), ..Context::default() };
            let [input, output] = call_blobs(variant, number);
            recorder.begin_making_room(&tool, input, &context)?.finish(Outcome::ok(), output)?;
        }
    }
    recorder.home().flush()?;
    Ok(recorder)
}
