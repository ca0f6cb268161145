use behalf_digest::Digest;
use behalf_dsse::Sealed;
use behalf_json::{Excerpt, Raw};
use behalf_log::{CarriedKeys, Tokens};
use behalf_payload::{Disclosure, DisclosureError, Path, disclose};
use behalf_receipt::Receipt;
use serde::{Deserialize, Serialize};

use super::envelope::with_envelope;
use crate::examine::{ChainCache, Keyring};
use crate::{Disclosed, FindingClass, Input, Report, Verdict, Verifier};

pub(super) const FORMAT: &str = "behalf.sh/disclosure/v1";

/// One receipt with chosen values of its payloads, for a third party to verify without the rest.
/// It holds a standard DSSE envelope, so re-indenting the file does no harm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DisclosureFile {
    v: String,
    envelope: Raw,
    slots: Vec<SlotValues>,
    /// The emitter's key, which a verifier may pin.
    #[serde(default)]
    pub keys: CarriedKeys,
    /// The tokens of the receipt's hops.
    #[serde(default)]
    pub tokens: Tokens,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct SlotValues {
    digest: Digest,
    values: Vec<Disclosure>,
}

impl DisclosureFile {
    /// The file for a sealed receipt, with its signer's key and no values yet.
    pub fn new(receipt: &Sealed) -> Result<Self, behalf_json::Error> {
        let (envelope, keys) =
            (receipt.to_standard().parse()?, CarriedKeys::from_iter([receipt.key().clone()]));
        Ok(Self { v: FORMAT.into(), envelope, slots: Vec::new(), keys, tokens: Tokens::default() })
    }

    /// Adds the values at `paths` in `blob`, one of the receipt's payloads.
    pub fn disclose(&mut self, blob: &[u8], paths: &[Path]) -> Result<(), DisclosureError> {
        self.slots.push(SlotValues { digest: Digest::of(blob), values: disclose(blob, paths)? });
        Ok(())
    }

    fn verify_values(&self, receipt: &Receipt) -> Result<Vec<Disclosed>, String> {
        let mut disclosed = Vec::new();
        for SlotValues { digest, values } in &self.slots {
            let mut slots = receipt.slots().filter(|slot| slot.digest == *digest);
            let (slot, root) = slots
                .find_map(|slot| Some((slot, slot.field_digest_manifest.as_ref()?.root?)))
                .ok_or_else(|| format!("the receipt has no slot {digest} with a manifest root"))?;
            for disclosure in values {
                let path = disclosure.path().clone();
                let wrong = |error| {
                    format!(
                        "the value disclosed at {} is not the payload's: {error}",
                        Excerpt(&path.to_string())
                    )
                };
                let value = disclosure.verify(&root).map_err(wrong)?.compact();
                disclosed.push(Disclosed { slot: *digest, role: slot.role.clone(), path, value });
            }
        }
        Ok(disclosed)
    }
}

impl Verifier {
    pub(super) fn check_disclosure(&self, file: &[u8]) -> Report {
        let file: DisclosureFile = match serde_json::from_slice(file) {
            Ok(file) => file,
            Err(error) => {
                return self.lone_report(
                    Input::Disclosure,
                    Err(format!("the disclosure cannot be read: {error}")),
                );
            }
        };
        let chains = ChainCache::for_one_input(0);
        let examiner = self.examiner(
            Keyring::new(&self.trust, Some(&file.keys), None),
            Some(&file.tokens),
            &chains,
        );
        let mut disclosed = Vec::new();
        let examined = with_envelope(file.envelope.as_str().as_bytes(), |envelope| {
            let (mut examined, receipt) = examiner.examine_one(envelope);
            match receipt.map(|receipt| file.verify_values(&receipt)) {
                Some(Ok(values)) => disclosed = values,
                Some(Err(fault)) => examined.remarks.find(FindingClass::Payload, fault),
                None => {}
            }
            examined
        });
        let mut report = self.lone_report(Input::Disclosure, examined).needing_contents();
        if report.verdict() == Verdict::Intact {
            report.disclosed = disclosed;
        }
        report
    }
}
