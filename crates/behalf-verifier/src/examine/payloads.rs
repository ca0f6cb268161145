//! A receipt's slots against their own manifests and against the blobs at hand.

use behalf_json::Excerpt;
use behalf_payload::{Fetched, changed_fields, fields_give_root, is_dropped};
use behalf_receipt::{PayloadSlot, Receipt};

use super::sources::{MAX_PARSED_BLOB, Summary};
use super::{Examiner, Remarks};
use crate::{FindingClass, Unchecked};

impl Examiner<'_> {
    pub(super) fn check_payloads(&self, receipt: &Receipt, remarks: &mut Remarks) {
        for slot in receipt.slots() {
            if let Err(fault) = self.check_slot(slot, &mut remarks.unchecked) {
                let role = Excerpt(slot.role.as_deref().unwrap_or_default());
                return remarks.find(
                    FindingClass::Payload,
                    format!("its {role} payload, {}: {fault}", slot.digest),
                );
            }
        }
    }

    fn check_slot(&self, slot: &PayloadSlot, unchecked: &mut Vec<Unchecked>) -> Result<(), String> {
        let manifest = slot.field_digest_manifest.as_ref();
        if !manifest.is_none_or(fields_give_root) {
            return Err("the manifest's fields do not give its root".into());
        }
        if is_dropped(slot) {
            return Ok(());
        }
        match (self.sources.summary(&slot.digest), manifest.and_then(|manifest| manifest.root)) {
            (Summary::Altered, _) => return Err(self.describe_alteration(slot)),
            (Summary::Parsed(found), Some(root)) if found != Some(root) => {
                return Err("the blob does not give the manifest's root".into());
            }
            (Summary::Parsed(_), _) => {}
            (Summary::Large, _) => unchecked.push(Unchecked::LargePayloads),
            (Summary::Unreadable, _) => unchecked.push(Unchecked::UnreadablePayloads),
            (Summary::Absent, _) => unchecked.push(Unchecked::AbsentPayloads),
        }
        Ok(())
    }

    fn describe_alteration(&self, slot: &PayloadSlot) -> String {
        let mut description = String::from("the blob was altered");
        if let Some(manifest) = slot.field_digest_manifest.as_ref().filter(|it| it.root.is_none())
            && let Fetched::Altered(Some(blob)) = self.sources.fetch(&slot.digest, MAX_PARSED_BLOB)
        {
            let changed = changed_fields(manifest, &blob);
            description
                .extend(changed.iter().take(8).map(|path| format!(", at {}", Excerpt(path))));
        }
        description
    }

    /// The intact blob in a slot, if it is at hand and small enough to parse.
    pub(super) fn blob(&self, slot: &PayloadSlot) -> Option<Vec<u8>> {
        (!is_dropped(slot)).then(|| self.sources.fetch(&slot.digest, MAX_PARSED_BLOB))?.intact()
    }
}

pub(super) fn slots_in_role<'r>(
    receipt: &'r Receipt,
    role: &str,
) -> impl Iterator<Item = &'r PayloadSlot> {
    receipt.slots().filter(move |slot| slot.role.as_deref() == Some(role))
}
