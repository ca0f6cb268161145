use std::io::{self, BufRead, ErrorKind, Read};

use serde::Deserialize;

use super::line::check_format;
use super::{Header, LineError, MAX_HEADER_BYTES, MAX_LINE_BYTES};
use crate::CarriedKeys;
use crate::tokens::Listed;

/// Why an export cannot be read on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// Reading failed.
    #[error("reading failed: {0}")]
    Io(#[from] io::Error),
    /// There is no line at all, or the first is not a JSON object.
    #[error("there is no export header")]
    NoHeader,
    /// The header is not JSON of the right shape.
    #[error("the header cannot be read: {0}")]
    Header(#[from] serde_json::Error),
    /// The header has another `kind` or `format`.
    #[error("the header cannot be read: {0}")]
    Format(#[from] LineError),
    /// A line is too long.
    #[error("line {line} passes the limit of {} MiB", .limit >> 20)]
    TooLong {
        /// Its number, from 1.
        line: u64,
        /// The limit in bytes.
        limit: usize,
    },
}

/// Splits an export in UTF-8 into lines, skipping blank ones. [`Line::read`](super::Line::read)
/// makes sense of each, on any thread.
#[derive(Debug)]
pub struct Reader<R> {
    input: R,
    lines_read: u64,
}

#[derive(Deserialize)]
struct HeaderLine<'a> {
    kind: String,
    format: String,
    log_origin: String,
    #[serde(default)]
    keys: CarriedKeys,
    #[serde(default, borrow)]
    tokens: Listed<'a>,
}

impl<R: BufRead> Reader<R> {
    /// Reads the header, checking that each key and token stands under its own digest.
    pub fn open(input: R) -> Result<(Header, Self), ReadError> {
        let (mut reader, mut line) = (Self { input, lines_read: 0 }, Vec::new());
        reader.read_within(MAX_HEADER_BYTES, &mut line)?;
        if !line.trim_ascii_start().starts_with(b"{") {
            return Err(ReadError::NoHeader);
        }
        let text =
            String::from_utf8(line).map_err(<serde_json::Error as serde::de::Error>::custom)?;
        let HeaderLine { kind, format, log_origin, keys, tokens } = serde_json::from_str(&text)?;
        if kind != "header" {
            return Err(LineError::Kind(kind).into());
        }
        check_format(&format)?;
        let tokens = tokens.locate_in(&text).with(text);
        Ok((Header { origin: log_origin, keys, tokens }, reader))
    }

    /// Appends the next line to `out`, without its line break, and gives its number, from 1.
    /// `None` at the end of the input.
    pub fn read_line(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>, ReadError> {
        self.read_within(MAX_LINE_BYTES, out)
    }

    fn read_within(&mut self, limit: usize, out: &mut Vec<u8>) -> Result<Option<u64>, ReadError> {
        let start = out.len();
        while append_line(&mut (&mut self.input).take(limit as u64 + 2), out)? {
            self.lines_read += 1;
            let line = out.get(start..).unwrap_or_default();
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            if line.len() > limit {
                return Err(ReadError::TooLong { line: self.lines_read, limit });
            }
            if !line.trim_ascii_start().is_empty() {
                out.truncate(start + line.len());
                return Ok(Some(self.lines_read));
            }
            out.truncate(start);
        }
        Ok(None)
    }
}

/// `BufRead::read_until` with a vectorised search. False at the end of the input.
fn append_line(input: &mut impl BufRead, out: &mut Vec<u8>) -> io::Result<bool> {
    let start = out.len();
    loop {
        let buffer = match input.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            other => other?,
        };
        let line = memchr::memchr(b'\n', buffer).and_then(|end| buffer.get(..=end));
        let (piece, done) = (line.unwrap_or(buffer), line.is_some() || buffer.is_empty());
        // Doubling may fail where there is still room for the line.
        if out.try_reserve(piece.len()).is_err() {
            out.try_reserve_exact(piece.len().max(out.len() / 16))?;
        }
        out.extend_from_slice(piece);
        let length = piece.len();
        input.consume(length);
        if done {
            return Ok(out.len() > start);
        }
    }
}
