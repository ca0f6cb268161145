use behalf_json::Excerpt;
use behalf_log::tlog::{Checkpoint, CheckpointError, SignedNote, VerifierKey};

use crate::examine::KnownKey;
use crate::tally::Tally;
use crate::{FindingClass, KeyTrust, Unchecked, Verifier};

impl Verifier {
    /// Checks a checkpoint under the keys pinned for its origin, else under the `carried` one.
    /// Gives it with those keys; or `None` after a `head` finding, when nothing more may be read.
    pub(super) fn open_checkpoint(
        &self,
        note: &SignedNote,
        carried: impl FnOnce() -> Result<Option<VerifierKey>, String>,
        tally: &mut Tally<'_>,
    ) -> Result<Option<(Checkpoint, Vec<VerifierKey>)>, String> {
        let origin = note.claimed_origin();
        tally.set_origin(origin);
        let (mut keys, mut trust) =
            (Vec::from_iter(self.trust.logs_for(origin).cloned()), KeyTrust::Pinned);
        if keys.is_empty() {
            let no_key = || {
                format!(
                    "there is no key for the log {}: pin it with --vkey or --trust",
                    Excerpt(origin)
                )
            };
            (keys, trust) =
                (vec![carried()?.ok_or_else(no_key)?], self.trust.of_carried(Some(origin)));
        }
        match note.verify(&keys) {
            Ok((checkpoint, signer)) => {
                tally.add_log_signer(signer.name(), KnownKey { key: signer.key(), trust });
                Ok(Some((checkpoint, keys)))
            }
            Err(error @ CheckpointError::Malformed(_)) => {
                Err(format!("the checkpoint cannot be read: {error}"))
            }
            Err(error) => {
                tally.find(FindingClass::Head, format!("the checkpoint is not the log's: {error}"));
                tally.skip(Unchecked::Remainder);
                Ok(None)
            }
        }
    }
}
