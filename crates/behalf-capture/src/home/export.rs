//! Writing receipts out of the log, for someone else to verify.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use behalf_chain::{MAX_TOKEN_BYTES, is_hop_token};
use behalf_dsse::{Envelope, PublicKey};
use behalf_json::{Document, Node, Raw};
use behalf_log::export::{Header, Writer};
use behalf_log::tlog::{AppendError, Checkpoint};
use behalf_log::{CarriedKeys, Tokens};
use behalf_merkle::{TreeHasher, leaf_hash};
use behalf_payload::{Fetched, fetch};
use behalf_receipt::{
    Custody, Digest, Kind, LinkRel, PAYLOAD_TYPE, PayloadSlot, SlotState, Thumbprint, Timestamp,
};

use super::error::{At, Error};
use super::{Home, LOG};

/// A larger refused receipt is exported as a payload, without what it refers to.
const MAX_REFUSED_BYTES: u64 = 64 << 20;

/// Which receipts to export. By default, all. The revocations of their hops go with them.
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

/// Read from the JSON and not the model, so that receipts of an unknown version go along too.
#[derive(Default)]
pub(super) struct References {
    tokens: BTreeSet<Digest>,
    /// The digests of the `jti`s and credential ids that a revocation could name.
    credentials: BTreeSet<Digest>,
    pub(super) keys: BTreeMap<Thumbprint, PublicKey>,
    blobs: Exported,
}

impl Selection {
    fn includes(&self, receipt: Node<'_>) -> bool {
        let text = |name| receipt.get(name)?.as_str();
        let time = || Some(text("captured_at")?.parse::<Timestamp>().ok()?.unix_nanos());
        (self.runs.is_empty() || text("run_id").is_some_and(|run| self.runs.contains(&*run)))
            && self.since.as_ref().is_none_or(|since| time() >= Some(since.unix_nanos()))
    }
}

impl References {
    pub(super) fn add(&mut self, home: &Home, receipt: Node<'_>, signer: &PublicKey) {
        self.blobs.receipts += 1;
        self.keys.entry(signer.thumbprint()).or_insert_with(|| signer.clone());
        // A refusal stands for a receipt that is in the store, and that has references of its own.
        if let Some(refused) = self.follow(receipt)
            && let Fetched::Intact(Some(bytes)) = fetch(&home.blobs, &refused, MAX_REFUSED_BYTES)
            && let Ok(refused) = Document::from_slice(&bytes)
        {
            self.follow(refused.root());
        }
    }

    /// Gives the blob that the receipt refuses, if it is a refusal.
    fn follow(&mut self, receipt: Node<'_>) -> Option<Digest> {
        fn digest(mut node: Node<'_>, path: &[&str]) -> Option<Digest> {
            node = path.iter().try_fold(node, |node, name| node.get(name))?;
            node.as_str().and_then(|text| Digest::from_reference(&text).or(text.parse().ok()))
        }
        for hop in receipt
            .get("authority")
            .and_then(|it| it.get("chain"))
            .into_iter()
            .flat_map(Node::items)
        {
            let ids = [hop.get("jti"), hop.get("credential").and_then(|it| it.get("id"))];
            self.credentials
                .extend(ids.into_iter().filter_map(|id| Some(Digest::of(&*id?.as_str()?))));
            self.tokens.extend(digest(hop, &["verification", "evidence_ref"]));
            if let Some(id_token) = digest(hop, &["root_principal_binding", "id_token_ref"]) {
                self.blobs.identity.insert(id_token);
            }
            // Where a root's reference names a login statement, its token is the one its child names.
            self.tokens.extend(digest(hop, &["par_hash"]));
        }
        let slots = receipt.get("payload").into_iter().flat_map(Node::items);
        let says =
            |node: Node<'_>, name, text| node.get(name).is_some_and(|value| value.is_str(text));
        // The same bytes may have been kept for another call, and must not leave with this one.
        let mut kept = slots.filter(|slot| !is_dropped(*slot));
        self.blobs.payloads.extend(kept.clone().filter_map(|slot| digest(slot, &["digest"])));
        let refused = kept.find(|slot| {
            says(receipt, "kind", Kind::Refusal.as_str()) && says(*slot, "role", "receipt")
        });
        digest(refused?, &["digest"])
    }
}

/// The digest of each credential that a receipt of any version revokes.
fn revoked_by(receipt: Node<'_>) -> impl Iterator<Item = Digest> {
    let links = receipt.get("links").into_iter().flat_map(Node::items);
    let revokes = links
        .filter(|link| link.get("rel").is_some_and(|rel| rel.is_str(LinkRel::Revokes.as_str())));
    revokes.filter_map(|link| Some(Digest::of(&*link.get("anchor")?.get("jti")?.as_str()?)))
}

/// Asks the model's rule about a slot of any version, by the two members that the rule reads.
fn is_dropped(slot: Node<'_>) -> bool {
    let text = |name| slot.get(name).and_then(Node::as_str).unwrap_or_default();
    let custody = text("custody").parse().unwrap_or(Custody::CustomerHeld);
    let state = text("state").parse().unwrap_or(SlotState::Present);
    behalf_payload::is_dropped(&PayloadSlot::new(Digest::ZERO, custody, state))
}

impl Home {
    /// Writes an export with the hop tokens of its receipts, and never a payload or an ID token.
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

    /// The referenced blobs that are hop tokens. A reference could name any blob, so each is read
    /// as a token before it leaves the home.
    pub(super) fn hop_tokens(&self, references: &mut References) -> Tokens {
        let token = |digest: &Digest| {
            let Fetched::Intact(Some(blob)) = fetch(&self.blobs, digest, MAX_TOKEN_BYTES as u64)
            else {
                return None;
            };
            let text = String::from_utf8(blob).ok()?;
            if behalf_chain::is_login_statement(text.as_bytes()) {
                references.blobs.identity.insert(*digest);
            }
            is_hop_token(&text).then_some(text)
        };
        references.tokens.iter().filter_map(token).collect()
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
