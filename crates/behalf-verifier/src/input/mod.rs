//! Each kind of evidence: how its receipts are found, and what a fault in it means.

mod checkpoint;
mod disclosure;
mod envelope;
mod export;
mod inspect;
mod log;
mod proof;
mod sniff;

use std::io::{BufReader, Read};

use behalf_log::Tokens;
pub use disclosure::DisclosureFile;
pub use envelope::{Checked, Rejected};
pub use proof::ProofFile;

use crate::examine::{ChainCache, Examined, Examiner, Keyring, Sources};
use crate::{Carried, Input, Keeper, Place, Report, Verifier, Visitor};

/// The most bytes in an envelope, not counting white space around it.
const MAX_ENVELOPE_BYTES: usize = behalf_log::export::MAX_LINE_BYTES;
/// The most bytes in a proof or disclosure file.
const MAX_EXTRACT_BYTES: usize = 16 << 20;

/// Who gets the envelopes as they are checked.
pub(crate) enum Sink<'a, 'f> {
    Nobody,
    Keeper(&'a mut Keeper<'f>),
    Visitor(&'a mut Visitor<'f>, &'a mut Carried),
}

/// What a [`Sink`] wants of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    Nothing,
    Envelopes,
    Contents,
}

impl Sink<'_, '_> {
    fn wants(&self) -> Wanted {
        match self {
            Self::Nobody => Wanted::Nothing,
            Self::Keeper(_) => Wanted::Envelopes,
            Self::Visitor(..) => Wanted::Contents,
        }
    }

    fn take(
        &mut self,
        place: Place,
        examined: &mut Examined<'_>,
        tokens: &Tokens,
    ) -> Result<(), String> {
        match (self, examined.kept.take(), examined.inspected.take()) {
            (Self::Keeper(keeper), Some(kept), _) => keeper(place.index, *kept, tokens),
            (Self::Visitor(visitor, _), _, Some(inspected)) => visitor(place, *inspected),
            _ => Ok(()),
        }
    }

    fn close(self, carried: impl FnOnce() -> Carried) {
        if let Self::Visitor(_, out) = self {
            *out = carried();
        }
    }
}

impl Verifier {
    /// Verifies a file of any kind: an export, an envelope of either form, a proof or a
    /// disclosure. It may have a byte-order mark, and with one may be UTF-16.
    pub fn verify(&self, file: impl Read) -> Report {
        self.verify_file(file, None, Sink::Nobody)
    }

    /// Verifies an export, streaming it through every core. Anything else is unverifiable.
    pub fn verify_export(&self, file: impl Read) -> Report {
        self.verify_file(file, Some(Input::Export), Sink::Nobody)
    }

    /// Verifies an export or an envelope, and hands each [`Authentic`](crate::Authentic) envelope
    /// to `keeper`, in order, before the verdict on the whole is known.
    pub fn verify_keeping(&self, file: impl Read, keeper: &mut Keeper<'_>) -> Report {
        self.verify_file(file, None, Sink::Keeper(keeper))
    }

    fn verify_file(&self, file: impl Read, expected: Option<Input>, sink: Sink<'_, '_>) -> Report {
        let (mut text, mut start) = (behalf_json::as_utf8(file), Vec::new());
        let mut read_up_to = |length: usize, start: &mut Vec<u8>| {
            let wanted = length.saturating_sub(start.len()) as u64;
            (&mut text)
                .take(wanted)
                .read_to_end(start)
                .map_err(|error| format!("reading failed: {error}"))
        };
        let mut identify = || {
            // Most exports say what they are at once, after any blank lines.
            while read_up_to(1 << 10, &mut start)? == 1 << 10 && start.trim_ascii().is_empty() {
                start.clear();
            }
            if !sniff::is_export(&start) {
                read_up_to(MAX_ENVELOPE_BYTES + (1 << 10), &mut start)?;
            }
            let input = sniff::identify(&start)?;
            if let Some(expected) = expected.filter(|expected| *expected != input) {
                return Err(format!("expected an {expected}, but this is one {input}"));
            }
            if input != Input::Export {
                read_up_to(MAX_EXTRACT_BYTES + 1, &mut start)?;
            }
            Ok(input)
        };
        match identify() {
            Ok(Input::Export) => self.check_export(
                BufReader::with_capacity(1 << 15, start.as_slice().chain(text)),
                sink,
            ),
            Ok(input) if start.len() > MAX_EXTRACT_BYTES && input != Input::Envelope => {
                Report::unreadable(format!("the {input} passes the limit of 16 MiB"))
            }
            Ok(input @ (Input::Proof | Input::Disclosure)) if sink.wants() != Wanted::Nothing => {
                Report::unreadable(format!(
                    "expected an export or an envelope, but this is a {input}"
                ))
            }
            Ok(Input::Proof) => self.check_proof(&start),
            Ok(Input::Disclosure) => self.check_disclosure(&start),
            Ok(_) => self.check_envelope(&start, sink),
            Err(reason) => Report::unreadable(reason),
        }
    }

    /// An examiner for evidence that carries these keys and tokens.
    fn examiner<'a>(
        &'a self,
        keys: Keyring<'a>,
        tokens: Option<&'a Tokens>,
        chains: &'a ChainCache,
    ) -> Examiner<'a> {
        Examiner {
            verifier: self,
            keys,
            sources: Sources::new(tokens, [None, self.blobs.as_deref()]),
            chains,
            wanted: Wanted::Nothing,
        }
    }
}
