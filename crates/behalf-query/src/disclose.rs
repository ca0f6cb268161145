//! Proving chosen values of a step's payloads to a third party.

use std::collections::BTreeMap;
use std::str::FromStr;

use behalf_verifier::DisclosureFile;
use behalf_verifier::chain::is_hop_token;
use behalf_verifier::payload::{Path, PathError, disclose, is_dropped};

use crate::Evidence;
use crate::error::{Result, refused};

/// A value to disclose, written `output:$.amount`; or `$.amount`, where one payload alone has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// The role of its payload.
    pub role: Option<String>,
    /// Where it is in that.
    pub path: Path,
}

impl FromStr for Field {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        let with_role = text.split_once(':').filter(|(role, _)| !role.starts_with('$'));
        let (role, path) = with_role.map_or((None, text), |(role, path)| (Some(role.into()), path));
        Ok(Self { role, path: path.parse()? })
    }
}

impl Evidence {
    /// The step's receipt and hop tokens, and these values with their proofs. The file goes on
    /// verifying after the payloads are erased.
    pub fn disclose(&self, address: &str, fields: &[Field]) -> Result<DisclosureFile> {
        let step = self.step(address)?;
        let provable = step.slots().filter(|slot| {
            !is_dropped(slot)
                && slot.field_digest_manifest.as_ref().is_some_and(|it| it.root.is_some())
        });
        let blobs: Vec<_> = provable
            .filter_map(|slot| {
                Some((
                    slot.role.as_deref().unwrap_or_default(),
                    self.blob(&slot.digest, u64::MAX).intact()?,
                ))
            })
            .collect();

        let mut paths = BTreeMap::<_, Vec<_>>::new();
        for Field { role, path } in fields {
            let in_role =
                blobs.iter().filter(|(own, _)| role.as_ref().is_none_or(|role| role == own));
            let having: Vec<_> = in_role
                .clone()
                .filter(|(_, blob)| disclose(blob, std::slice::from_ref(path)).is_ok())
                .collect();
            match having.as_slice() {
                [(_, blob)] => paths.entry(blob).or_default().push(path.clone()),
                [] if in_role.count() == 0 => {
                    return Err(refused(format!(
                        "{address} has no such payload at hand that is JSON with a manifest"
                    )));
                }
                [] => {
                    return Err(refused(format!(
                        "no payload of {address} that is at hand has a value at {path}"
                    )));
                }
                [(one, _), (other, _), ..] => {
                    return Err(refused(format!(
                        "two payloads have {path}: write {one}:{path} or {other}:{path}"
                    )));
                }
            }
        }
        let sealed = step
            .inspected
            .sealed()
            .ok_or_else(|| refused("the receipt's signature does not verify"))?;
        let mut file = DisclosureFile::new(&sealed).map_err(refused)?;
        paths
            .into_iter()
            .try_for_each(|(blob, paths)| file.disclose(blob, &paths))
            .map_err(refused)?;
        let evidence =
            step.judged()?.chain_evidence().iter().filter_map(|digest| self.token(digest));
        file.tokens = evidence.filter(|text| is_hop_token(text)).collect();
        Ok(file)
    }
}
