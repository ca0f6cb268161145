//! What receipts refer to, which may have to leave the home with them.

use std::collections::{BTreeMap, BTreeSet};

use behalf_chain::{MAX_TOKEN_BYTES, is_hop_token};
use behalf_dsse::PublicKey;
use behalf_json::{Document, Node};
use behalf_log::Tokens;
use behalf_payload::{Fetched, fetch};
use behalf_receipt::{Custody, Digest, Kind, LinkRel, PayloadSlot, SlotState, Thumbprint};

use super::{Exported, Home};

/// A larger refused receipt is exported as a payload, without what it refers to.
const MAX_REFUSED_BYTES: u64 = 64 << 20;

/// Read from the JSON and not the model, so that receipts of an unknown version go along too.
#[derive(Default)]
pub(super) struct References {
    tokens: BTreeSet<Digest>,
    /// The digests of the `jti`s and credential ids that a revocation could name.
    pub(super) credentials: BTreeSet<Digest>,
    pub(super) keys: BTreeMap<Thumbprint, PublicKey>,
    pub(super) blobs: Exported,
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
        let mut kept = slots.filter(|slot| {
            !is_dropped(*slot) && !says(receipt, "kind", Kind::ErasureNotice.as_str())
        });
        self.blobs.payloads.extend(kept.clone().filter_map(|slot| digest(slot, &["digest"])));
        let refused = kept.find(|slot| {
            says(receipt, "kind", Kind::Refusal.as_str()) && says(*slot, "role", "receipt")
        });
        digest(refused?, &["digest"])
    }
}

/// The digest of each credential that a receipt of any version revokes.
pub(super) fn revoked_by(receipt: Node<'_>) -> impl Iterator<Item = Digest> {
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
}
