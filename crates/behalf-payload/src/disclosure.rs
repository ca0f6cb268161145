use std::collections::BTreeMap;

use behalf_digest::Digest;
use behalf_json::{Document, Excerpt, Kind, Node, Raw};
use behalf_merkle::{ProofError, Subtrees, Tree, root_from_inclusion};
use serde::{Deserialize, Serialize};

use crate::Path;
use crate::manifest::{children, container_digest, document_key, entry_hash, value_digest};
use crate::path::is_item_segment;

/// One value of a blob, with the proof that ties it to the manifest's root.
///
/// Besides the value it shows its path, and its position and the number of its siblings at each
/// level. Everything else stays behind salted hashes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disclosure {
    path: Path,
    value: Raw,
    key: Digest,
    /// One level for each step of the path, innermost first.
    proof: Vec<Level>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Level {
    index: u64,
    size: u64,
    hashes: Vec<Digest>,
}

/// Why a value cannot be disclosed, or a disclosure does not hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DisclosureError {
    /// The blob, or the disclosed value, is not JSON that a manifest covers.
    #[error("it is not JSON that a field-digest manifest covers")]
    NoManifest,
    /// The blob has no such value.
    #[error("the blob has no value at {}", Excerpt(&.0.to_string()))]
    NoSuchValue(Path),
    /// The proof has the wrong shape, or leads to another root.
    #[error(transparent)]
    Proof(#[from] ProofError),
}

/// Proves the value at each of `paths`, in one pass over the blob. The disclosures come in the
/// order of their paths' text, one for each distinct path.
pub fn disclose(blob: &[u8], paths: &[Path]) -> Result<Vec<Disclosure>, DisclosureError> {
    let document = Document::strict(blob).map_err(|_| DisclosureError::NoManifest)?;
    let mut disclosures = Vec::new();
    prove(document.root(), &document_key(blob), paths.iter().collect(), 0, &mut disclosures)?;
    disclosures.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(disclosures)
}

/// Adds the disclosures for `paths`, which all pass through `node` at `depth`, with their proofs
/// up to `node`. Gives `D(node)`.
fn prove(
    node: Node<'_>,
    key: &Digest,
    paths: Vec<&Path>,
    depth: usize,
    out: &mut Vec<Disclosure>,
) -> Result<Digest, DisclosureError> {
    let (mut here, mut by_step) = (None, BTreeMap::<&str, Vec<_>>::new());
    for path in paths {
        match path.segments.get(depth) {
            Some(step) => by_step.entry(step).or_default().push(path),
            None => here = Some(path),
        }
    }
    if let Some(path) = here {
        out.push(Disclosure {
            path: path.clone(),
            value: node.into(),
            key: *key,
            proof: Vec::new(),
        });
    }
    if by_step.is_empty() {
        return value_digest(node, key).ok_or(DisclosureError::NoManifest);
    }
    // For each disclosure from `first` on, the index of the child that it came from.
    let (first, mut indexes, mut leaves) = (out.len(), Vec::new(), Vec::new());
    for child in children(node) {
        let paths = by_step.remove(&*child.segment).unwrap_or_default();
        let digest = prove(child.node, &child.key(key), paths, depth + 1, out)?;
        indexes.resize(out.len() - first, leaves.len() as u64);
        leaves.push(entry_hash(&digest, &child.segment));
    }
    if let Some(path) = by_step.into_values().flatten().next() {
        return Err(DisclosureError::NoSuchValue(path.clone()));
    }
    let tree: Tree = leaves.into_iter().collect();
    for (disclosure, index) in out.iter_mut().skip(first).zip(indexes) {
        let hashes = tree.prove_inclusion(index, tree.size())?;
        disclosure.proof.push(Level { index, size: tree.size(), hashes });
    }
    Ok(container_digest(node.kind(), &tree.root()))
}

impl Disclosure {
    /// Where the value claims to lie.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives the value if it lies at [`path`](Self::path) in the blob whose manifest has `root`.
    pub fn verify(&self, root: &Digest) -> Result<&Raw, DisclosureError> {
        let (expected, found) = (self.path.segments.len(), self.proof.len());
        if expected != found {
            return Err(ProofError::WrongLength { expected, found }.into());
        }
        let value = Document::strict(self.value.as_str().as_bytes()).ok();
        let digest = value.and_then(|value| value_digest(value.root(), &self.key));
        let mut digest = digest.ok_or(DisclosureError::NoManifest)?;
        for (segment, level) in self.path.segments.iter().rev().zip(&self.proof) {
            let entry = entry_hash(&digest, segment);
            let entries = root_from_inclusion(entry, level.index, level.size, &level.hashes)?;
            let kind = if is_item_segment(segment) { Kind::Array } else { Kind::Object };
            digest = container_digest(kind, &entries);
        }
        if digest != *root {
            return Err(ProofError::WrongRoot { expected: *root, found: digest }.into());
        }
        Ok(&self.value)
    }
}
