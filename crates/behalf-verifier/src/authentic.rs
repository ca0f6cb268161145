use behalf_digest::Digest;
use behalf_dsse::{NotVerbatim, PublicKey};
use behalf_log::Tokens;

/// An envelope that a trusted emitter signed, whose payload is a valid receipt or is of an unknown
/// version. What its chain and payloads showed is in the report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Authentic {
    /// The envelope in the stored form.
    pub stored: Result<String, NotVerbatim>,
    /// The digest of its PAE.
    pub digest: Digest,
    /// The key that signed it.
    pub signer: PublicKey,
    /// Its `receipt_id`, where it has one.
    pub id: Option<String>,
    /// Whether it is a receipt without `run_id` or `run_id_provenance`.
    pub lacks_run: bool,
    /// The tokens and blobs that it refers to.
    pub references: Vec<Digest>,
}

/// Takes each authentic envelope with its index and the tokens that came along. An error stops the
/// reading.
pub type Keeper<'a> = dyn FnMut(u64, Authentic, &Tokens) -> Result<(), String> + 'a;
