use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::Result;
use behalf_digest::Digest;
use behalf_log::export::Writer;
use rayon::prelude::*;
use serde_json::json;

use crate::{LogWriter, World, call_blobs};

/// How many runs are under way at once, their receipts interleaved.
const CONCURRENT_RUNS: u64 = 200;

/// The shape of a body of intact evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Corpus {
    /// How many receipts it has.
    pub receipts: u64,
    /// How many receipts share a chain; `None` for no chains.
    pub per_chain: Option<u64>,
    /// How many people the chains come from, each with one device key and one ID token.
    pub people: u64,
    /// Whether the blob store also holds every call's arguments and result.
    pub payloads: bool,
    /// Whether the same receipts are also written as a log.
    pub log: bool,
}

/// Where a [`Corpus`] lies.
#[derive(Clone, Debug)]
pub struct CorpusFiles {
    /// The export.
    pub export: PathBuf,
    /// The log's folder, if the corpus has one.
    pub log: PathBuf,
    /// The trust file.
    pub trust: PathBuf,
    /// The emitters, as a `{"jkt","jwk"}` set.
    pub keys: PathBuf,
    /// The blob folder, with the hop tokens and ID tokens.
    pub blobs: PathBuf,
}

impl CorpusFiles {
    /// The paths of a corpus in `folder`.
    pub fn under(folder: &Path) -> Self {
        let [export, log, trust, keys, blobs] =
            ["export.jsonl", "log", "trust.json", "keys.json", "blobs"]
                .map(|name| folder.join(name));
        Self { export, log, trust, keys, blobs }
    }
}

impl Corpus {
    /// An export of this many receipts, fifty to a chain.
    pub const fn of(receipts: u64) -> Self {
        Self { receipts, per_chain: Some(50), people: 40, payloads: false, log: false }
    }

    /// Writes it into `folder`. The same corpus always gives the same bytes.
    pub fn write(&self, world: &World, folder: &Path) -> Result<CorpusFiles> {
        let files = CorpusFiles::under(folder);
        fs::create_dir_all(&files.blobs)?;
        // Not through `BlobDir`, which would sync each file.
        let put = |blob: &str| fs::write(files.blobs.join(Digest::of(blob).to_string()), blob);
        let chains = self.per_chain.map_or(0, |each| self.receipts.div_ceil(each));
        let runs = (0..chains)
            .into_par_iter()
            .map(|number| world.run_for(number % self.people.max(1), number))
            .collect::<Result<Vec<_>>>()?;
        runs.iter().flat_map(|run| run.chain.evidence()).try_for_each(put)?;

        let header = world.header(&runs);
        fs::write(&files.trust, world.trust_file())?;
        fs::write(&files.keys, json!({"keys": world.header([]).keys}).to_string())?;
        let mut export = Writer::new(BufWriter::new(File::create(&files.export)?), &header)?;
        let mut log = self.log.then(|| LogWriter::new(world, &files.log)).transpose()?;

        let emitters = world.emitters.len() as u64;
        let seal = |index: u64| {
            let wave =
                self.per_chain.map_or(0, |each| index / (each * CONCURRENT_RUNS) * CONCURRENT_RUNS);
            let run = index
                .checked_rem((chains - wave).min(CONCURRENT_RUNS))
                .and_then(|n| runs.get((wave + n) as usize));
            let (emitter, counter) = ((index % emitters) as usize, index / emitters);
            if self.payloads {
                call_blobs(emitter, counter).iter().try_for_each(|blob| put(blob))?;
            }
            world.seal(&world.receipt(emitter, counter, run)?)
        };
        for start in (0..self.receipts).step_by(4096) {
            let batch = (start..self.receipts.min(start + 4096)).into_par_iter().map(seal);
            for sealed in batch.collect::<Result<Vec<_>>>()? {
                export.push(&sealed)?;
                if let Some(log) = &mut log {
                    log.push(sealed.to_stored()?.as_bytes())?;
                }
            }
        }
        export.finish(&world.log_key)?;
        log.map(LogWriter::finish).transpose()?;
        Ok(files)
    }
}
