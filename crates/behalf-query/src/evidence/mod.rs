//! Opening evidence, and reading receipts back from it.

mod follow;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use behalf_verifier::FindingClass::{Attribution, Delegation, Schema, Signer};
use behalf_verifier::log::tlog::LogDir;
use behalf_verifier::payload::{Fetched, fetch};
use behalf_verifier::receipt::{Digest, Receipt, Timestamp};
use behalf_verifier::{Carried, Inspected, Report, Scanned, Verifier, Visitor};

use crate::Integrity;
use crate::error::{Result, refused};
use crate::index::{Index, State, Writer};

/// How many receipts are read and checked together, where there is no need to hold them all.
pub(crate) const PAGE: usize = 2048;

/// A home, an export or a log, with its index.
#[derive(Debug)]
pub struct Evidence {
    pub(crate) verifier: Verifier,
    pub(crate) carried: Carried,
    pub(crate) index: Index,
    /// The verification of the whole, if that was done on opening.
    pub(crate) report: Option<Report>,
    /// When each credential that was asked about was revoked.
    pub(crate) revocations: RefCell<HashMap<String, Option<Timestamp>>>,
    entries: Entries,
    integrity: RefCell<Integrity>,
}

#[derive(Debug)]
enum Entries {
    /// With its size.
    Log(LogDir, u64),
    /// An export's envelopes, each after its length. It may have come from a pipe.
    Copy(File),
}

/// A receipt that was read back and checked again.
pub(crate) struct Loaded {
    pub(crate) row: i64,
    pub(crate) run: i64,
    /// Its index in the evidence.
    pub(crate) position: u64,
    pub(crate) inspected: Inspected,
}

impl Loaded {
    pub(crate) fn receipt(&self) -> Option<&Receipt> {
        self.inspected.receipt()
    }
}

impl Evidence {
    /// Verifies an export, and indexes it in temporary files of about its own size.
    pub fn of_export(file: impl Read, verifier: Verifier) -> Result<Self> {
        let (index, mut copy) =
            (Index::temporary()?, BufWriter::with_capacity(1 << 18, tempfile::tempfile()?));
        let mut length = 0;
        let place = |_, entry: &str| {
            copy.write_all(&(entry.len() as u32).to_le_bytes())?;
            copy.write_all(entry.as_bytes())?;
            let place = length;
            length += 4 + entry.len() as u64;
            Ok(place)
        };
        let (scanned, state) = rebuild(index.write()?, &verifier, place, |visitor| {
            verifier.scan_export(file, visitor)
        })?;
        Self::scanned(
            verifier,
            index,
            Entries::Copy(copy.into_inner().map_err(std::io::Error::from)?),
            scanned,
            state,
        )
    }

    /// Verifies a log's folder, and indexes it in a temporary file.
    pub fn of_log(folder: &Path, verifier: Verifier) -> Result<Self> {
        let index = Index::temporary()?;
        let (scanned, state) = rebuild(index.write()?, &verifier, in_bundle, |visitor| {
            verifier.scan_log(folder, None, visitor)
        })?;
        Self::scanned(verifier, index, Entries::of_log(folder, &state), scanned, state)
    }

    fn scanned(
        verifier: Verifier,
        index: Index,
        entries: Entries,
        scanned: Scanned,
        state: State,
    ) -> Result<Self> {
        let Scanned { report, carried } = scanned;
        match &report.unreadable {
            Some(reason) if report.receipts == 0 => Err(refused(reason)),
            _ => Ok(Self {
                verifier,
                carried,
                index,
                report: Some(report),
                revocations: RefCell::default(),
                entries,
                integrity: state.integrity.into(),
            }),
        }
    }

    /// How the evidence stands. Ask after an answer, since reading it may find more.
    pub fn integrity(&self) -> Integrity {
        self.integrity.borrow().clone()
    }

    /// The receipts in these rows of the index, less any that no longer check.
    pub(crate) fn load(&self, rows: &[i64]) -> Result<Vec<Loaded>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT run, position, place, leaf FROM receipts WHERE row = ?";
        let place = |&row: &i64| {
            self.index.all(sql, [row], |it| {
                let leaf = Digest::from(it.get::<_, [u8; 32]>(3)?);
                Ok((
                    row,
                    it.get(0)?,
                    it.get::<_, i64>(1)? as u64,
                    it.get::<_, i64>(2)? as u64,
                    leaf,
                ))
            })
        };
        let places =
            self.index.reading(|| rows.iter().map(place).collect::<Result<Vec<_>>>())?.concat();
        let entries = self
            .entries
            .read(places.iter().map(|&(_, _, position, place, _)| (position, place)))?;
        let mut loaded = Vec::new();
        for ((row, run, position, _, leaf), inspected) in
            places.into_iter().zip(self.verifier.inspect(&entries, &self.carried))
        {
            match inspected.filter(|inspected| inspected.leaf_hash() == leaf) {
                Some(inspected) => {
                    add_findings(&mut self.integrity.borrow_mut(), position, &inspected);
                    loaded.push(Loaded { row, run, position, inspected });
                }
                None => self.disown(position),
            }
        }
        Ok(loaded)
    }

    /// Leaves out a receipt that is not what the index says, and has the index rebuilt next time.
    pub(crate) fn disown(&self, position: u64) {
        let mut integrity = self.integrity.borrow_mut();
        integrity.left_out += 1;
        integrity.add_finding(format!(
            "content at index {position}: it has changed since it was indexed"
        ));
        self.index.distrust();
    }

    /// What the blob store has under `digest`. A blob of over `keep` bytes is only hashed.
    pub(crate) fn blob(&self, digest: &Digest, keep: u64) -> Fetched {
        blob(&self.verifier, digest, keep)
    }

    /// A token that the evidence carries, or that the blob store has.
    pub(crate) fn token(&self, digest: &Digest) -> Option<String> {
        let stored = || {
            String::from_utf8(
                self.blob(digest, behalf_verifier::chain::MAX_TOKEN_BYTES as u64).intact()?,
            )
            .ok()
        };
        self.carried.tokens.get(digest).map(String::from).or_else(stored)
    }
}

pub(crate) fn blob(verifier: &Verifier, digest: &Digest, keep: u64) -> Fetched {
    verifier.blobs().map_or(Fetched::Absent, |blobs| fetch(blobs, digest, keep))
}

fn add_findings(integrity: &mut Integrity, position: u64, inspected: &Inspected) {
    for (class, message) in inspected.findings() {
        integrity.add_finding(format!("{class} at index {position}: {message}"));
    }
}

fn in_bundle(offset: u32, _: &str) -> Result<u64> {
    Ok(offset.into())
}

/// Fills the index from one verification of the whole. `place` says where each entry can be read.
fn rebuild(
    mut writer: Writer<'_>,
    verifier: &Verifier,
    mut place: impl FnMut(u32, &str) -> Result<u64>,
    scan: impl FnOnce(&mut Visitor<'_>) -> Scanned,
) -> Result<(Scanned, State)> {
    writer.clear()?;
    let mut failure = None;
    let scanned = scan(&mut |at, inspected| {
        let added = place(at.offset, inspected.entry())
            .and_then(|place| writer.add(at.index, place, &inspected));
        added.map_err(|error| failure.insert(error).to_string())
    });
    failure.map_or(Ok(()), Err)?;
    let tree = scanned.carried.checkpoint.as_ref().map(|tree| (tree.size, tree.root));
    let mut state =
        State::new(verifier.trust().to_json()?, tree, Integrity::of(&scanned.report, writer.added));
    // What a signer got wrong stays wrong. Any other fault may be mended, and is looked at again.
    let is_lasting = |class| matches!(class, Signer | Schema | Delegation | Attribution);
    state.is_settled = scanned.report.unreadable.is_none()
        && scanned.report.findings.counts().all(|(class, _)| is_lasting(class));
    writer.commit(&state).map(|()| (scanned, state))
}

impl Entries {
    fn of_log(folder: &Path, state: &State) -> Self {
        Self::Log(LogDir::new(folder), state.tree.map_or(0, |(size, _)| size))
    }

    fn read(&self, places: impl Iterator<Item = (u64, u64)>) -> Result<Vec<Vec<u8>>> {
        let mut copy = match self {
            Self::Log(log, size) => {
                return Ok(
                    log.entries_at(places.map(|(index, place)| (index, place as u32)), *size)?
                );
            }
            Self::Copy(file) => file,
        };
        let read = |(_, place)| {
            let mut length = [0; 4];
            copy.seek(SeekFrom::Start(place)).and_then(|_| copy.read_exact(&mut length))?;
            let mut entry = vec![0; u32::from_le_bytes(length) as usize];
            Ok(copy.read_exact(&mut entry).map(|()| entry)?)
        };
        places.map(read).collect()
    }
}
