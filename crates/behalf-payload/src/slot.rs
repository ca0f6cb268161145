use behalf_digest::Digest;
use behalf_receipt::{Custody, Kind, PayloadSlot, Receipt, SlotState};

use crate::{Fetched, manifest};

/// The slot for a blob that the customer keeps, with a manifest if the blob gets one.
pub fn slot(role: &str, content_type: &str, blob: &[u8]) -> PayloadSlot {
    let digest = Digest::of(blob);
    PayloadSlot {
        role: Some(role.into()),
        content_type: Some(content_type.into()),
        size: Some((blob.len() as u64).into()),
        reference: Some(digest.reference()),
        field_digest_manifest: manifest(blob),
        ..PayloadSlot::new(digest, Custody::CustomerHeld, SlotState::Present)
    }
}

/// The slot for a blob that is not kept. It has no manifest, whose names could say too much.
pub fn dropped_slot(role: &str, blob: &[u8]) -> PayloadSlot {
    PayloadSlot {
        role: Some(role.into()),
        size: Some((blob.len() as u64).into()),
        ..PayloadSlot::new(
            Digest::of(blob),
            Custody::DroppedWithDigest,
            SlotState::DroppedAtCapture,
        )
    }
}

/// Whether the slot's blob was never kept, so that no store is asked for it.
pub fn is_dropped(slot: &PayloadSlot) -> bool {
    slot.state == SlotState::DroppedAtCapture || slot.custody == Custody::DroppedWithDigest
}

/// The slots whose blobs were kept with a receipt. An `erasure_notice` has none: it names what it
/// erased, and a later call may have stored the same bytes again.
pub fn kept_slots(receipt: &Receipt) -> impl Iterator<Item = &PayloadSlot> + Clone {
    receipt.slots().filter(|slot| receipt.kind != Kind::ErasureNotice && !is_dropped(slot))
}

/// A slot's state on reading, from what the store holds now. `erased` says that an
/// `erasure_notice` names the slot's digest.
pub fn state(slot: &PayloadSlot, found: &Fetched, erased: bool) -> SlotState {
    match found {
        _ if is_dropped(slot) => SlotState::DroppedAtCapture,
        Fetched::Intact(_) => SlotState::Present,
        Fetched::Altered(_) | Fetched::Unreadable(_) => SlotState::Unreadable,
        Fetched::Absent if erased || slot.state == SlotState::Deleted => SlotState::Deleted,
        Fetched::Absent => SlotState::Missing,
    }
}
