//! Writing receipts out of the log, for someone else to verify.

use std::collections::BTreeSet;
use std::io::Write;

use behalf_dsse::{Envelope, PublicKey};
use behalf_json::{Document, Node, Raw};
use behalf_log::CarriedKeys;
use behalf_log::export::{Header, Writer};
use behalf_log::tlog::{AppendError, Checkpoint};
use behalf_merkle::{TreeHasher, leaf_hash};
use behalf_receipt::{Digest, PAYLOAD_TYPE, Timestamp};

use super::error::{At, Error};
use super::references::{References, revoked_by};
use super::{Home, LOG};

/// Which receipts to export. By default, all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only those of these runs, if any are given.
    pub runs: BTreeSet<String>,
    /// Only those captured at this time or later.
    pub since: Option<Timestamp>,
}

/// What an export holds, and which blobs could go with it. No blob is in the export itself.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Exported {
    /// How many receipts it has.
    pub receipts: u64,
    /// The ID tokens and login statements behind its chains. They name people.
    pub identity: BTreeSet<Digest>,
    /// The blobs in its receipts' slots.
    pub payloads: BTreeSet<Digest>,
}

impl Selection {
    fn includes(&self, receipt: Node<'_>) -> bool {
        let text = |name| receipt.get(name)?.as_str();
        let time = || Some(text("captured_at")?.parse::<Timestamp>().ok()?.unix_nanos());
        (self.runs.is_empty() || text("run_id").is_some_and(|run| self.runs.contains(&*run)))
            && self.since.as_ref().is_none_or(|since| time() >= Some(since.unix_nanos()))
    }
}

impl Home {
    /// Writes an export with the hop tokens of its receipts and the revocations of their hops, and
    /// never a payload or an ID token.
    pub fn export(&self, selection: &Selection, out: impl Write) -> Result<Exported, Error> {
        let (tree, keys) = (self.signed_tree()?, self.known_emitters()?);
        let (mut references, mut revocations) = (References::default(), Vec::new());
        self.each_entry(&tree, &keys, |_, receipt, signer| {
            if selection.includes(receipt) {
                references.add(self, receipt, signer);
            } else if revoked_by(receipt).next().is_some() {
                revocations.push((Raw::from(receipt), signer.clone()));
            }
            Ok(())
        })?;
        let credentials = std::mem::take(&mut references.credentials);
        let concerns_them =
            |receipt: Node<'_>| revoked_by(receipt).any(|id| credentials.contains(&id));
        for (receipt, signer) in &revocations {
            if let Some(receipt) =
                Document::parse(receipt.as_str()).ok().filter(|it| concerns_them(it.root()))
            {
                references.add(self, receipt.root(), signer);
            }
        }
        let tokens = self.hop_tokens(&mut references);
        let signers = references.keys.values().chain([self.vkey.key()]).cloned();
        let header = Header { tokens, ..Header::new(self.vkey.name(), signers) };

        let mut writer = Writer::new(out, &header)?;
        self.each_entry(&tree, &keys, |envelope, receipt, signer| {
            if !selection.includes(receipt) && !concerns_them(receipt) {
                return Ok(());
            }
            Ok(writer.push(&envelope.open(PAYLOAD_TYPE, signer).at(self.path.join(LOG))?)?)
        })?;
        self.with_appender(|appender| Ok(writer.finish(appender.signer).map(drop)?))?;
        Ok(references.blobs)
    }

    /// The keys that the log carries or the home pins. Either may have lost one that the other has.
    pub(super) fn known_emitters(&self) -> Result<CarriedKeys, Error> {
        Ok(self.log.carried_emitters()?.iter().chain(self.trust()?.emitters()).cloned().collect())
    }

    /// Flushes, and gives the tree that the log then holds.
    pub fn signed_tree(&self) -> Result<Checkpoint, Error> {
        self.flush()?;
        self.with_log(|log| Ok(log.tree().clone()))
    }

    /// Shows each entry to `visit`, and fails at the end unless the entries give the
    /// signed root: the log key must not vouch for a folder that someone has altered.
    fn each_entry(
        &self,
        tree: &Checkpoint,
        keys: &CarriedKeys,
        mut visit: impl FnMut(&Envelope<'_>, Node<'_>, &PublicKey) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut entries, mut entry, mut root) =
            (self.log.entries(0, tree.size), Vec::new(), TreeHasher::default());
        while entries.read_entry(&mut entry)?.is_some() {
            root.push(leaf_hash(&entry));
            self.read_entry(&entry, keys, &mut visit)?;
            entry.clear();
        }
        if root.finish() == tree.root {
            Ok(())
        } else {
            Err(AppendError::Diverged(tree.size).into())
        }
    }

    pub(super) fn read_entry(
        &self,
        entry: &[u8],
        keys: &CarriedKeys,
        visit: impl FnOnce(&Envelope<'_>, Node<'_>, &PublicKey) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let document = Document::from_slice(entry).ok();
        let envelope =
            document.as_ref().and_then(|document| Envelope::read_stored(document.root()).ok());
        let parts = envelope.as_ref().and_then(|envelope| {
            Some((
                envelope,
                envelope.unverified_json()?,
                keys.get(&envelope.signatures().first()?.keyid.parse().ok()?)?,
            ))
        });
        match parts {
            Some((envelope, receipt, signer)) => visit(envelope, receipt, signer),
            None => {
                Err("an entry is damaged, or its signer's key is unknown").at(self.path.join(LOG))
            }
        }
    }
}
