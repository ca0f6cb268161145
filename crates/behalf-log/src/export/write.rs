use std::io::{self, Write};

use behalf_digest::Digest;
use behalf_dsse::{NotVerbatim, PublicKey, Sealed, SignError, Signer, Thumbprint};
use serde::Serialize;

use super::{FORMAT, HEAD_TYPE, HashChain, Header, MAX_HEADER_BYTES, MAX_LINE_BYTES};
use crate::{CarriedKeys, Tokens};

/// Why an export could not be written. After any but `Io`, nothing of the line was written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// Writing failed.
    #[error("writing failed: {0}")]
    Io(#[from] io::Error),
    /// A line cannot hold the payload as it is.
    #[error(transparent)]
    NotVerbatim(#[from] NotVerbatim),
    /// No reader would accept a line this long.
    #[error("a line of {length} bytes passes the limit of {} MiB", .limit >> 20)]
    TooLong {
        /// Its length.
        length: usize,
        /// The limit in bytes.
        limit: usize,
    },
    /// A reader could not check this signer.
    #[error("the key {0} is not among the header's keys")]
    KeyNotCarried(Thumbprint),
    /// The head could not be signed.
    #[error(transparent)]
    Sign(#[from] SignError),
}

/// Writes an export, one envelope at a time.
#[derive(Debug)]
#[must_use = "an export without its head reads as truncated: call `finish`"]
pub struct Writer<'a, W> {
    out: W,
    header: &'a Header,
    chain: HashChain,
}

#[derive(Serialize)]
struct HeaderLine<'a> {
    kind: &'a str,
    format: &'a str,
    log_origin: &'a str,
    keys: &'a CarriedKeys,
    #[serde(skip_serializing_if = "Tokens::is_empty")]
    tokens: &'a Tokens,
}

#[derive(Serialize)]
struct HeadBody<'a> {
    format: &'a str,
    log_origin: &'a str,
    count: u64,
    chain: Digest,
    tokens: Digest,
}

impl<'a, W: Write> Writer<'a, W> {
    /// Writes the header.
    pub fn new(out: W, header: &'a Header) -> Result<Self, WriteError> {
        let Header { origin: log_origin, keys, tokens } = header;
        let mut writer = Self { out, header, chain: HashChain::new(log_origin) };
        let line = json(&HeaderLine { kind: "header", format: FORMAT, log_origin, keys, tokens })?;
        writer.write_line(line, MAX_HEADER_BYTES)?;
        Ok(writer)
    }

    /// Writes the next leaf.
    pub fn push(&mut self, sealed: &Sealed) -> Result<(), WriteError> {
        self.require_carried(sealed.key())?;
        let (index, members, hash) =
            (self.chain.count, sealed.stored_members()?, sealed.pae().digest());
        let line = format!(r#"{{"kind":"leaf","index":{index},{members},"leaf_hash":"{hash}"}}"#);
        self.write_line(line, MAX_LINE_BYTES)?;
        self.chain.push(&hash);
        Ok(())
    }

    /// Signs and writes the head, flushes, and gives the output back.
    pub fn finish(mut self, log_key: &(impl Signer + ?Sized)) -> Result<W, WriteError> {
        self.require_carried(log_key.public_key())?;
        let head = json(&HeadBody {
            format: FORMAT,
            log_origin: &self.header.origin,
            count: self.chain.count,
            chain: self.chain.value,
            tokens: self.header.tokens.digest(),
        })?;
        let sig = Sealed::new(HEAD_TYPE, head.as_str(), log_key)?.signature_json();
        self.write_line(format!(r#"{{"kind":"head","head":{head},"sig":{sig}}}"#), MAX_LINE_BYTES)?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn require_carried(&self, key: &PublicKey) -> Result<(), WriteError> {
        let thumbprint = key.thumbprint();
        self.header.keys.get(&thumbprint).map(drop).ok_or(WriteError::KeyNotCarried(thumbprint))
    }

    fn write_line(&mut self, line: String, limit: usize) -> Result<(), WriteError> {
        if line.len() > limit {
            return Err(WriteError::TooLong { length: line.len(), limit });
        }
        Ok(self.out.write_all((line + "\n").as_bytes())?)
    }
}

fn json(value: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)?)
}
