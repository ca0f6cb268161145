use behalf_dsse::{NotVerbatim, Sealed, SignError, Signer};
use behalf_json::Raw;
use behalf_log::tlog::MAX_ENTRY_BYTES;
use behalf_payload::slot;
use behalf_receipt::*;

use crate::Assembled;

/// A sealed receipt as a log holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its `receipt_id`.
    pub id: String,
    /// The digest of its PAE.
    pub digest: Digest,
    /// The stored-form envelope.
    pub stored: String,
}

/// Why a receipt was not sealed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SealError {
    /// The schema does not accept it.
    #[error("the receipt is not valid: {0}")]
    Invalid(#[from] behalf_receipt::Error),
    /// It lacks what its kind needs.
    #[error(transparent)]
    Incomplete(#[from] BuildError),
    /// Signing failed.
    #[error(transparent)]
    Sign(#[from] SignError),
    /// It cannot be stored as it was signed.
    #[error(transparent)]
    NotVerbatim(#[from] NotVerbatim),
}

/// Signs a receipt with its emitter's key. One that is too large for a log entry becomes a blob,
/// and a `refusal` with a slot for it takes its id and its counter.
pub fn seal(
    receipt: &Receipt,
    emitter: &dyn Signer,
) -> Result<Assembled<'static, Entry>, SealError> {
    let (entry, sealed) = sign(receipt, emitter)?;
    if entry.stored.len() <= MAX_ENTRY_BYTES {
        return Ok(Assembled { value: entry, blobs: Vec::new() });
    }
    let (value, _) = sign(&refusal(receipt, sealed.payload())?, emitter)?;
    Ok(Assembled { value, blobs: vec![sealed.payload().to_vec().into()] })
}

fn sign(receipt: &Receipt, emitter: &dyn Signer) -> Result<(Entry, Sealed), SealError> {
    let mut bytes = receipt.to_vec()?;
    // A caller's raw JSON may be indented, and an entry has to fit on a line of an export.
    if (bytes.contains(&b'\n') || bytes.contains(&b'\r'))
        && let Ok(raw) = String::from_utf8_lossy(&bytes).parse::<Raw>()
    {
        bytes = raw.compact().as_str().into();
    }
    let sealed = Sealed::new(PAYLOAD_TYPE, bytes, emitter)?;
    Ok((
        Entry {
            id: receipt.receipt_id.to_string(),
            digest: sealed.pae().digest(),
            stored: sealed.to_stored()?,
        },
        sealed,
    ))
}

pub(crate) fn too_large(length: usize) -> Outcome {
    Outcome::error(format!("a receipt of {length} bytes does not fit in a log entry"))
}

/// Keeps what places the receipt, each part cut so that the refusal is sure to fit.
fn refusal(receipt: &Receipt, bytes: &[u8]) -> Result<Receipt, BuildError> {
    let cut = |text: &str| text.chars().take(1024).collect::<String>();
    let Receipt { receipt_id, captured_at, emitter, run_id, run_id_provenance, .. } = receipt;
    let operation = Operation::new(cut(&receipt.operation.name), too_large(bytes.len()));
    let refusal = Receipt::builder(
        Kind::Refusal,
        *receipt_id,
        captured_at.clone(),
        emitter.clone(),
        operation,
    )
    .run(
        cut(run_id.as_deref().unwrap_or_default()),
        run_id_provenance.unwrap_or(RunIdProvenance::Caller),
    )
    .risk(cut(&receipt.risk_class), receipt.risk_policy_digest)
    .slot(slot("receipt", "application/json", bytes));
    Ok(Receipt { attempt: receipt.attempt.clone(), step_key: receipt.step_key, ..refusal.build()? })
}
