use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};

use anyhow::{Result, ensure};
use behalf_testkit::{Corpus, CorpusFiles};

/// A corpus and a way to verify it. Cases that share the part of their name before `/` share files.
pub(super) struct Case {
    pub(super) name: &'static str,
    pub(super) corpus: Corpus,
    /// The peer holds a whole export in memory, eight times over.
    pub(super) with_peer: bool,
}

const TYPICAL: Corpus = Corpus { log: true, ..Corpus::of(100_000) };
const MILLION: Corpus = Corpus { receipts: 1_000_000, ..TYPICAL };

const fn case(name: &'static str, corpus: Corpus) -> Case {
    Case { name, corpus, with_peer: corpus.receipts < MILLION.receipts }
}

pub(super) const CASES: [Case; 10] = [
    case("typical/export", TYPICAL),
    case("new-chains", Corpus { per_chain: Some(1), ..Corpus::of(20_000) }),
    case("no-chain", Corpus { per_chain: None, ..Corpus::of(100_000) }),
    case("typical/log", TYPICAL),
    case("small", Corpus::of(47)),
    case("single", Corpus::of(1)),
    case("new-logins", Corpus { per_chain: Some(1), people: u64::MAX, ..Corpus::of(5000) }),
    case("payloads", Corpus { payloads: true, ..Corpus::of(20_000) }),
    case("million/export", MILLION),
    case("million/log", MILLION),
];

impl Case {
    fn is_log(&self) -> bool {
        self.name.ends_with("/log")
    }

    /// Every check is on: pinned keys, a pinned identity provider, and the blob store.
    pub(super) fn arguments(&self, files: &CorpusFiles) -> [OsString; 7] {
        let CorpusFiles { trust, blobs, .. } = files;
        let path = if self.is_log() { &files.log } else { &files.export };
        [
            "verify".into(),
            path.into(),
            "--trust".into(),
            trust.into(),
            "--blobs".into(),
            blobs.into(),
            "--json".into(),
        ]
    }

    pub(super) fn peer_arguments(
        &self,
        CorpusFiles { export, log, keys, .. }: &CorpusFiles,
    ) -> Vec<OsString> {
        if self.is_log() {
            vec!["log".into(), log.into(), "--emitter-keys".into(), keys.into()]
        } else {
            vec![export.into()]
        }
    }

    /// A time counts only if every receipt got the standing that it should.
    pub(super) fn check_report(&self, report: &[u8]) -> Result<()> {
        let standing = if self.corpus.per_chain.is_some() {
            "/standing/verified"
        } else {
            "/standing/asserted"
        };
        let report: serde_json::Value = serde_json::from_slice(report)?;
        ensure!(
            report.pointer(standing) == Some(&self.corpus.receipts.into()),
            "{}: {report}",
            self.name
        );
        Ok(())
    }

    /// 64 MiB, twice the header, and 100 bytes a receipt.
    pub(super) fn memory_bound(&self, files: &CorpusFiles) -> Result<u64> {
        let header = if self.is_log() {
            0
        } else {
            BufReader::new(File::open(&files.export)?).skip_until(b'\n')?
        };
        Ok((64 << 20) + 2 * header as u64 + 100 * self.corpus.receipts)
    }
}
