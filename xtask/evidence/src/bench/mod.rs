//! `cargo xtask bench`: whole processes, side by side in one run, on seeded corpora.

mod cases;
mod measure;
mod queries;
mod recording;
mod surfaces;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use behalf_testkit::{CorpusFiles, World};
use behalf_verifier::receipt::Digest;
use cases::{CASES, Case};
use measure::{Sample, measure};

use crate::{process, product, tools};

const FOLDER: &str = "target/bench";

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// Run only the cases with these names. Those with `million` in theirs run only when named,
    /// and need 12 GB of disk.
    cases: Vec<String>,

    /// How many times to run each program on a large corpus.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,

    /// Only write the corpora.
    #[arg(long, hide = true)]
    write_only: bool,
}

struct Programs {
    ours: PathBuf,
    no_rustflags: PathBuf,
    peer: PathBuf,
}

impl Bench {
    pub(crate) fn run(&self) -> Result<()> {
        let named = |name: &str| {
            self.cases.iter().any(|asked| name.split('/').next() == Some(asked) || name == asked)
        };
        let wanted =
            |name: &str| named(name) || (self.cases.is_empty() && !name.contains("million"));
        let chosen: Vec<_> = CASES.iter().filter(|case| wanted(case.name)).collect();
        let names = || {
            CASES
                .iter()
                .map(|case| case.name)
                .chain(recording_cases().map(|case| case.0))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let recording: Vec<_> = recording_cases().filter(|(name, _)| wanted(name)).collect();
        ensure!(
            !chosen.is_empty() || !recording.is_empty(),
            "no such case; there are: {}",
            names()
        );
        if self.write_only {
            return chosen.into_iter().try_for_each(write_corpus);
        }
        if !chosen.is_empty() {
            self.verification(chosen)?;
        }
        recording.into_iter().try_for_each(|(name, run)| {
            println!("\n{name}");
            fs::create_dir_all(FOLDER)?;
            // Not the system's temporary folder, which may be in memory.
            run(tempfile::tempdir_in(FOLDER)?.path())
        })
    }

    fn verification(&self, chosen: Vec<&Case>) -> Result<()> {
        let programs = Programs {
            ours: product::release(None)?,
            no_rustflags: product::release(Some(""))?,
            peer: tools::peer()?,
        };
        // In another process, since a child's peak memory starts from its parent's.
        process::run(
            Command::new(std::env::current_exe()?)
                .args(["bench", "--write-only"])
                .args(&self.cases),
        )?;
        println!(
            "Medians on {} cores. A ratio is the peer's time over ours.\n",
            std::thread::available_parallelism()?
        );
        println!(
            "| Case | Receipts | Peer | Ours | Ratio | Our CPU | No rustflags | Ratio | Peer's memory | Ours | Our bound |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
        chosen.into_iter().try_for_each(|case| self.compare(case, &programs))
    }

    fn compare(&self, case: &Case, programs: &Programs) -> Result<()> {
        let files = CorpusFiles::under(&folder(case));
        let (mut ours, mut plain, mut peer) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..if case.corpus.receipts < 1000 { 20 * self.runs } else { self.runs } {
            if case.with_peer {
                peer.push(
                    measure(Command::new(&programs.peer).args(case.peer_arguments(&files)))?.0,
                );
            }
            for (program, samples) in
                [(&programs.ours, &mut ours), (&programs.no_rustflags, &mut plain)]
            {
                let (sample, report) = measure(Command::new(program).args(case.arguments(&files)))?;
                case.check_report(&report)?;
                samples.push(sample);
            }
        }
        let [ours, plain, peer] = [ours, plain, peer].map(Sample::median);
        let time =
            |sample: Option<Sample>| sample.map_or("".into(), |it| format!("{:.2?}", it.time));
        let memory =
            |bytes: Option<u64>| bytes.map_or("".into(), |bytes| format!("{} MiB", bytes >> 20));
        let ratio = |own: Option<Sample>| {
            peer.zip(own).map_or("".into(), |(peer, own)| {
                format!("{:.1}", peer.time.div_duration_f64(own.time))
            })
        };
        let bound = case.memory_bound(&files)?;
        let memories = [peer.map(|it| it.memory), ours.map(|it| it.memory), Some(bound)];
        let times = [
            time(peer),
            time(ours),
            ratio(ours),
            time(ours.map(|it| Sample { time: it.cpu, ..it })),
            time(plain),
            ratio(plain),
        ];
        println!(
            "| {} | {} | {} | {} |",
            case.name,
            case.corpus.receipts,
            times.join(" | "),
            memories.map(memory).join(" | ")
        );
        ensure!(ours.is_none_or(|it| it.memory <= bound), "{} passes its memory bound", case.name);
        Ok(())
    }
}

fn recording_cases() -> impl Iterator<Item = recording::Case> {
    recording::CASES.into_iter().chain(surfaces::CASES).chain(queries::CASES)
}

fn folder(case: &Case) -> PathBuf {
    Path::new(FOLDER).join(case.name.split('/').next().unwrap_or_default())
}

/// Writes a case's corpus, unless an earlier run has left the same one. The golden export stands
/// for the writer, since it changes whenever the writer's bytes do.
fn write_corpus(case: &Case) -> Result<()> {
    let (folder, shape) = (
        folder(case),
        format!("{:?} {}", case.corpus, Digest::of(fs::read("testdata/vectors/export.jsonl")?)),
    );
    let done = folder.join("shape");
    if fs::read_to_string(&done).ok().as_ref() != Some(&shape) {
        eprintln!("writing {}", folder.display());
        let _ = fs::remove_dir_all(&folder);
        case.corpus.write(&World::new()?, &folder).context("cannot write the corpus")?;
        fs::write(done, shape)?;
    }
    Ok(())
}
