//! Recording calls that something else saw.

use behalf_receipt::{
    Asserted, Digest, Kind, Outcome, Provenance, ProvenanceSource, Receipt, ReceiptId, Timestamp,
};

use super::Recorder;
use super::error::Error;
use crate::{Assembled, Capture, Context, Intent, Position};

/// How many go through the spool together.
const BATCH: usize = 2048;

/// A call from another system's records.
#[derive(Clone, Debug)]
pub struct Imported<'a> {
    /// The tool.
    pub name: &'a str,
    /// When it began.
    pub at: Timestamp,
    /// The digest of its id in that system. With `at`, it gives the receipt's.
    pub source_id: Digest,
    /// Its arguments, if they were recorded.
    pub arguments: Option<&'a [u8]>,
    /// Its result, likewise.
    pub output: Option<&'a [u8]>,
    /// How it ended.
    pub outcome: Outcome,
    /// The version of the OpenTelemetry conventions that it was recorded under, if known.
    pub conventions: Option<&'a str>,
    /// Its run, labels and raw frame.
    pub context: Context<'a>,
}

impl Imported<'_> {
    /// The id of its receipt, which is the same however often it is imported.
    pub fn id(&self) -> ReceiptId {
        ReceiptId::new(&self.at, self.random())
    }

    fn random(&self) -> [u8; 10] {
        self.source_id.as_bytes().first_chunk().copied().unwrap_or_default()
    }
}

impl Recorder {
    /// Puts an `import` receipt for each call in the log, in this order. It does not look for
    /// earlier ones: see [`Imported::id`].
    pub fn import(&self, importer: &str, calls: &[Imported<'_>]) -> Result<(), Error> {
        let home = &*self.home;
        for calls in calls.chunks(BATCH) {
            home.database.transact(|spool| {
                for call in calls {
                    let context = Context {
                        kind: Some(Kind::Action),
                        delegation: None,
                        proof: None,
                        ..call.context.clone()
                    };
                    let capture =
                        self.capture(call.name, call.arguments.unwrap_or_default(), &context)?;
                    let taken = Intent::new(Capture {
                        at: call.at.clone(),
                        random: call.random(),
                        ..capture
                    })?;
                    let position = Position {
                        emitter: spool.take_counter(self.surface())?,
                        ordinal: spool.take_ordinal(taken.value.run_id())?,
                    };
                    let Assembled { value, blobs } = taken.value.complete(
                        position,
                        call.outcome.clone(),
                        call.output.unwrap_or_default(),
                    );
                    let blobs = taken.blobs.iter().chain(&blobs).map(AsRef::as_ref);
                    spool.add_blobs(&home.stage(blobs)?)?;
                    home.spool_receipt(spool, &as_import(value, importer, call))?;
                }
                Ok(())
            })?;
            home.flush()?;
        }
        Ok(())
    }
}

/// What the source did not record gets no slot and no digest.
fn as_import(receipt: Receipt, importer: &str, call: &Imported<'_>) -> Receipt {
    let slots = receipt.payload.into_iter().flatten().zip([call.arguments, call.output]);
    let slots: Vec<_> = slots.filter_map(|(slot, recorded)| recorded.map(|_| slot)).collect();
    Receipt {
        kind: Kind::Import,
        provenance: Provenance {
            source: ProvenanceSource::Import,
            import_floor: Some(Asserted),
            importer: Some(importer.into()),
        },
        otel_conventions_version: call
            .conventions
            .map_or(receipt.otel_conventions_version, String::from),
        attempt: call.arguments.and(receipt.attempt),
        payload: Some(slots).filter(|slots| !slots.is_empty()),
        ..receipt
    }
}
