use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use behalf_dsse::Envelope;
use behalf_json::Document;
use behalf_log::Folder;
use behalf_log::tlog::{AppendError, Appender, LogDir, SignedNote};
use behalf_receipt::Receipt;

use crate::World;

/// Writes any entries into a log that a [`World`] signs.
#[derive(Debug)]
pub struct LogWriter<'a> {
    world: &'a World,
    folder: PathBuf,
    waiting: Vec<Vec<u8>>,
}

impl<'a> LogWriter<'a> {
    /// An empty log in `folder`.
    pub fn new(world: &'a World, folder: &Path) -> Result<Self> {
        Folder::create(folder)?;
        let writer = Self { world, folder: folder.into(), waiting: Vec::new() };
        writer.with(|appender| appender.create().map(drop))?;
        Ok(writer)
    }

    /// Adds an entry.
    pub fn push(&mut self, entry: &[u8]) -> Result<()> {
        self.waiting.push(entry.into());
        if self.waiting.len() < 8192 { Ok(()) } else { self.append() }
    }

    /// Writes what is left, and gives the checkpoint.
    pub fn finish(mut self) -> Result<SignedNote> {
        self.append()?;
        checkpoint(&LogDir::new(self.folder))
    }

    fn append(&mut self) -> Result<()> {
        let entries = std::mem::take(&mut self.waiting);
        self.with(|appender| appender.open(None)?.append(&entries, |_| Ok(())).map(drop))
    }

    fn with(&self, work: impl FnOnce(Appender<'_>) -> Result<(), AppendError>) -> Result<()> {
        let (log, storage) = (&LogDir::new(&self.folder), &Folder::new(&self.folder, &self.folder));
        Ok(work(Appender { log, storage, vkey: &self.world.vkey, signer: &self.world.log_key })?)
    }
}

fn checkpoint(log: &LogDir) -> Result<SignedNote> {
    Ok(SignedNote::parse(&log.checkpoint()?.context("no checkpoint")?)?)
}

/// The receipts in a log's folder, in order and unchecked.
pub fn log_receipts(folder: &Path) -> Result<Vec<Receipt>> {
    let log = LogDir::new(folder);
    let size = checkpoint(&log)?.verify(&log.carried_vkey()?)?.0.size;
    let (mut entries, mut entry, mut receipts) = (log.entries(0, size), Vec::new(), Vec::new());
    while entries.read_entry(&mut entry)?.is_some() {
        receipts.push(Receipt::from_slice(
            Envelope::read(Document::from_slice(&entry)?.root())?.unverified_payload(),
        )?);
        entry.clear();
    }
    Ok(receipts)
}
