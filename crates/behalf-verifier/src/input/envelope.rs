use std::fmt;

use behalf_dsse::{Envelope, Thumbprint};
use behalf_json::Document;
use behalf_payload::Blobs;
use behalf_receipt::{Receipt, Status};

use super::{MAX_ENVELOPE_BYTES, Sink, sniff};
use crate::examine::{Examined, Examiner, Keyring, Remarks, Sources};
use crate::tally::Tally;
use crate::{Input, NoteClass, Place, Report, Unchecked, Verifier};

/// A receipt that is intact and whose signer is trusted. Only a check makes one.
///
/// That says who recorded it. Who acted is its [`standing`](Self::standing), which may be broken.
#[derive(Debug)]
pub struct Checked {
    bytes: Vec<u8>,
    receipt: Receipt,
    standing: Status,
    remarks: Remarks,
}

impl Checked {
    /// The signed bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What they say.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    /// The key that signed them.
    pub fn signer(&self) -> Thumbprint {
        self.receipt.emitter.jkt
    }

    /// The weaker of what the receipt records and what its chain bears out.
    pub fn standing(&self) -> Status {
        self.standing
    }

    /// What stood out, such as a call outside its grant.
    pub fn notes(&self) -> impl Iterator<Item = (NoteClass, &str)> {
        self.remarks.notes.iter().map(|(class, message)| (*class, &**message))
    }

    /// What was not checked, once for each time.
    pub fn not_checked(&self) -> &[Unchecked] {
        &self.remarks.unchecked
    }
}

/// An envelope that is not an intact receipt by a trusted signer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejected(Box<Report>);

impl Rejected {
    /// Its findings, or why it is unverifiable.
    pub fn report(&self) -> &Report {
        &self.0
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { findings, unreadable, signers, .. } = self.report();
        let findings =
            findings.iter().map(|finding| format!("{}: {}", finding.class, finding.message));
        let untrusted = signers.iter().filter(|signer| !signer.trust.is_trusted());
        let untrusted =
            untrusted.map(|signer| format!("its signer {:?} is not pinned", signer.key));
        let reasons: Vec<_> = findings.chain(unreadable.clone()).chain(untrusted).collect();
        write!(f, "the envelope is rejected: {}", reasons.join("; "))
    }
}

impl std::error::Error for Rejected {}

impl Verifier {
    /// Verifies one envelope of either form, with no thread and no file but what the blob store
    /// reads. A receipt of an unknown version is rejected, since it has no standing.
    ///
    /// A chain whose evidence has once been checked is remembered, and that evidence is not read
    /// again. Whatever was absent is always looked for anew.
    pub fn verify_envelope(&self, envelope: &[u8]) -> Result<Checked, Rejected> {
        self.accept(envelope, None)
    }

    /// The same, for an envelope that came with tokens or payloads of its own. They serve no
    /// other envelope.
    pub fn verify_envelope_with(
        &self,
        envelope: &[u8],
        blobs: &dyn Blobs,
    ) -> Result<Checked, Rejected> {
        self.accept(envelope, Some(blobs))
    }

    fn accept(&self, envelope: &[u8], blobs: Option<&dyn Blobs>) -> Result<Checked, Rejected> {
        let reject = |examined| {
            Rejected(Box::new(self.lone_report(Input::Envelope, examined).needing_contents()))
        };
        let judged = with_envelope(envelope, |envelope| {
            let (examined, receipt) = self.lone_examiner(blobs).examine_one(envelope);
            let clean =
                examined.remarks.findings.is_empty() && examined.objection(&self.policy).is_none();
            match (receipt, examined.standing) {
                (Some(receipt), Some(standing)) if clean => {
                    let bytes = envelope.unverified_payload().into();
                    Ok(Checked { bytes, receipt, standing, remarks: examined.remarks })
                }
                _ => Err(reject(Ok(examined))),
            }
        });
        judged.map_err(|reason| reject(Err(reason)))?
    }

    pub(super) fn check_envelope(&self, file: &[u8], mut sink: Sink<'_, '_>) -> Report {
        let examiner = Examiner { wanted: sink.wants(), ..self.lone_examiner(None) };
        let examined = with_envelope(file, |envelope| examiner.examine_one(envelope).0).and_then(
            |mut examined| {
                sink.take(Place { index: 0, offset: 0 }, &mut examined, &Default::default())
                    .map(|()| examined)
            },
        );
        self.lone_report(Input::Envelope, examined)
    }

    fn lone_examiner<'a>(&'a self, blobs: Option<&'a dyn Blobs>) -> Examiner<'a> {
        let sources = Sources::new(None, [blobs, self.blobs.as_deref()]);
        Examiner {
            sources,
            ..self.examiner(Keyring::new(&self.trust, None, None), None, &self.chains)
        }
    }

    /// The report on a receipt that comes with no log.
    pub(super) fn lone_report(
        &self,
        input: Input,
        examined: Result<Examined<'_>, String>,
    ) -> Report {
        let mut tally = Tally::new(input, &self.policy);
        let read = examined.map(|examined| {
            tally.add_receipt(0, examined);
            tally.skip(Unchecked::Inclusion);
        });
        tally.finish(read)
    }
}

/// Reads `bytes` as an envelope and lends it, or says why they are none.
pub(super) fn with_envelope<T>(
    bytes: &[u8],
    lend: impl FnOnce(&Envelope<'_>) -> T,
) -> Result<T, String> {
    if bytes.len() > super::MAX_EXTRACT_BYTES || bytes.trim_ascii().len() > MAX_ENVELOPE_BYTES {
        return Err("the envelope passes the limit of 2 MiB".into());
    }
    let explain = |error: &dyn fmt::Display| match sniff::identify(bytes) {
        Ok(Input::Envelope) if holds_several(bytes) => {
            "this is several envelopes: verify each alone, or an export".into()
        }
        Ok(Input::Envelope) => format!("the envelope cannot be read: {error}"),
        Ok(other) => format!("expected an envelope, but this is a whole {other}"),
        Err(cause) => cause,
    };
    let document = Document::from_slice(bytes).map_err(|error| explain(&error))?;
    Ok(lend(&Envelope::read(document.root()).map_err(|error| explain(&error))?))
}

fn holds_several(bytes: &[u8]) -> bool {
    let values = serde_json::Deserializer::from_slice(bytes).into_iter::<serde::de::IgnoredAny>();
    values.take(2).flatten().count() == 2
}
