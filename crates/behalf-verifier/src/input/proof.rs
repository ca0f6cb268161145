use behalf_json::Document;
use behalf_log::tlog::{InclusionProof, MAX_ENTRY_BYTES, VerifierKey};
use behalf_log::{CarriedKeys, Tokens};
use serde::{Deserialize, Serialize};

use super::log::stored_envelope;
use crate::FindingClass::Content;
use crate::examine::{ChainCache, Examined, Keyring};
use crate::tally::Tally;
use crate::{Input, Report, Unchecked, Verifier};

pub(super) const FORMAT: &str = "behalf.sh/proof/v1";

/// One log entry with the proof that it is in its log, for a third party to verify. Its signed
/// parts are JSON strings, so re-indenting the file does no harm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProofFile {
    v: String,
    entry: String,
    tlog_proof: String,
    /// The log's key, which a verifier may pin.
    #[serde(default)]
    pub log_key: Option<VerifierKey>,
    /// The emitter's key, likewise.
    #[serde(default)]
    pub keys: CarriedKeys,
    /// The tokens of the receipt's hops.
    #[serde(default)]
    pub tokens: Tokens,
}

impl ProofFile {
    /// The file for a stored-form `entry`, carrying no keys or tokens yet.
    pub fn new(entry: impl Into<String>, proof: &InclusionProof) -> Self {
        let (keys, tokens) = Default::default();
        Self {
            v: FORMAT.into(),
            entry: entry.into(),
            tlog_proof: proof.to_string(),
            log_key: None,
            keys,
            tokens,
        }
    }
}

impl Verifier {
    pub(super) fn check_proof(&self, file: &[u8]) -> Report {
        let mut tally = Tally::new(Input::Proof, &self.policy);
        let read = self.read_proof(file, &mut tally);
        tally.finish(read)
    }

    fn read_proof(&self, file: &[u8], tally: &mut Tally<'_>) -> Result<(), String> {
        let unreadable =
            |error: &dyn std::fmt::Display| format!("the proof cannot be read: {error}");
        let file: ProofFile = serde_json::from_slice(file).map_err(|error| unreadable(&error))?;
        let proof: InclusionProof = file.tlog_proof.parse().map_err(|error| unreadable(&error))?;
        if file.entry.len() > MAX_ENTRY_BYTES {
            return Err(unreadable(&"its entry passes the limit of 65,535 bytes"));
        }
        let Some((checkpoint, _)) =
            self.open_checkpoint(&proof.note, || Ok(file.log_key), tally)?
        else {
            return Ok(());
        };

        let chains = ChainCache::for_one_input(0);
        let keys = Keyring::new(&self.trust, Some(&file.keys), Some(&checkpoint.origin));
        let examiner = self.examiner(keys, Some(&file.tokens), &chains);
        let (included, document) =
            (proof.verify(file.entry.as_bytes(), &checkpoint), Document::parse(&file.entry));
        let examined = included
            .map_err(|error| format!("the entry is not the one that the log signed: {error}"))
            .and_then(|()| stored_envelope(&document))
            .map_or_else(
                |message| Examined::rejected(Content, message),
                |envelope| examiner.examine_one(&envelope).0,
            );
        tally.add_receipt(proof.index, examined);
        tally.skip(Unchecked::Freshness);
        Ok(())
    }
}
