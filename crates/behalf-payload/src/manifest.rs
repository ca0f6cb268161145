use std::collections::BTreeMap;

use behalf_digest::Digest;
use behalf_json::{Document, Kind, Node};
use behalf_merkle::{TreeHasher, leaf_hash_of_parts};
use behalf_receipt::{FieldDigest, FieldDigestManifest};

use crate::path::{item_segment, member_segment};

/// Past either limit a manifest lists no fields, so that a receipt stays small.
const MAX_FIELDS: usize = 64;
const MAX_PATH_BYTES: usize = 4096;
const MAX_EXPONENT_DIGITS: usize = 9;

/// The field-digest manifest of a blob. There is none for a blob that is not JSON, repeats a
/// member name, holds a lone surrogate, nests over 128 deep or has an exponent of over nine digits.
pub fn manifest(blob: &[u8]) -> Option<FieldDigestManifest> {
    let document = Document::strict(blob).ok()?;
    let (root, key) = (document.root(), document_key(blob));
    if !(1..=MAX_FIELDS).contains(&root.members().take(MAX_FIELDS + 1).count()) {
        return Some(FieldDigestManifest { root: Some(value_digest(root, &key)?), fields: None });
    }
    let field = |child: Child<'_>| {
        Some(FieldDigest::new(["$", &child.segment].concat(), child.digest(&key)?))
    };
    let fields = children(root).map(field).collect::<Option<Vec<_>>>()?;
    let listed = fields.iter().map(|field| field.path.len()).sum::<usize>() <= MAX_PATH_BYTES;
    Some(FieldDigestManifest { root: root_of(&fields), fields: listed.then_some(fields) })
}

/// False if a manifest has both `fields` and `root`, and they disagree.
pub fn fields_give_root(manifest: &FieldDigestManifest) -> bool {
    match (&manifest.fields, manifest.root) {
        (Some(fields), Some(root)) => root_of(fields) == Some(root),
        _ => true,
    }
}

/// The paths at which an altered blob differs from a manifest without a `root`, whose fields hash
/// raw spans. A manifest with a root is salted by the whole blob, and can name none.
pub fn changed_fields(manifest: &FieldDigestManifest, altered: &[u8]) -> Vec<String> {
    let (None, Some(fields), Ok(document)) =
        (manifest.root, &manifest.fields, Document::strict(altered))
    else {
        return Vec::new();
    };
    let members = document.root().members();
    let mut now: BTreeMap<_, _> =
        members.map(|(name, v)| (format!("$.{name}"), Digest::of(v.raw()))).collect();
    let changed = fields.iter().filter(|field| now.remove(&field.path) != Some(field.digest));
    let changed: Vec<_> = changed.map(|field| field.path.clone()).collect();
    changed.into_iter().chain(now.into_keys()).collect()
}

fn root_of(fields: &[FieldDigest]) -> Option<Digest> {
    let mut tree = TreeHasher::default();
    for field in fields {
        tree.push(entry_hash(&field.digest, field.path.strip_prefix('$')?));
    }
    Some(container_digest(Kind::Object, &tree.finish()))
}

/// `K(document)`.
pub(crate) fn document_key(blob: &[u8]) -> Digest {
    Digest::of_parts(&[b"behalf.sh/manifest/v1\n", blob])
}

/// A member or an item.
pub(crate) struct Child<'a> {
    pub(crate) segment: String,
    pub(crate) node: Node<'a>,
}

impl Child<'_> {
    /// `K(child)`.
    pub(crate) fn key(&self, parent_key: &Digest) -> Digest {
        Digest::of_parts(&[parent_key.as_bytes(), self.segment.as_bytes()])
    }

    /// `D(child)`.
    pub(crate) fn digest(&self, parent_key: &Digest) -> Option<Digest> {
        value_digest(self.node, &self.key(parent_key))
    }
}

/// A container's children, in the order of their entries.
pub(crate) fn children(node: Node<'_>) -> impl Iterator<Item = Child<'_>> {
    let members = node.members().map(|(name, node)| Child { segment: member_segment(&name), node });
    let mut members: Vec<_> = members.collect();
    members.sort_unstable_by(|a, b| a.segment.cmp(&b.segment));
    let items =
        node.items().enumerate().map(|(index, node)| Child { segment: item_segment(index), node });
    members.into_iter().chain(items)
}

/// `D(value)`, for a value that is strict JSON.
pub(crate) fn value_digest(node: Node<'_>, key: &Digest) -> Option<Digest> {
    let salted = |tag: &[u8], text: &str| Digest::of_parts(&[tag, key.as_bytes(), text.as_bytes()]);
    Some(match node.kind() {
        Kind::String => salted(b"s", &node.as_str()?),
        Kind::Number => {
            let exponent = node.raw().split_once(['e', 'E']).map_or("", |(_, exponent)| exponent);
            if exponent.trim_start_matches(['+', '-']).len() > MAX_EXPONENT_DIGITS {
                return None;
            }
            salted(b"n", &node.as_decimal()?.canonical().to_string())
        }
        Kind::Null | Kind::Bool => salted(b"l", node.raw()),
        Kind::Object if node.members().next().is_none() => salted(b"l", "{}"),
        Kind::Array if node.items().next().is_none() => salted(b"l", "[]"),
        container => {
            let mut tree = TreeHasher::default();
            for child in children(node) {
                tree.push(entry_hash(&child.digest(key)?, &child.segment));
            }
            container_digest(container, &tree.finish())
        }
    })
}

pub(crate) fn entry_hash(child: &Digest, segment: &str) -> Digest {
    leaf_hash_of_parts(&[child.as_bytes(), segment.as_bytes()])
}

pub(crate) fn container_digest(kind: Kind, entries: &Digest) -> Digest {
    Digest::of_parts(&[if kind == Kind::Array { b"a" } else { b"o" }, entries.as_bytes()])
}
