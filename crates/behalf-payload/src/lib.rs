//! What a receipt says about content that it does not hold: payload slots and their five states,
//! the content-addressed blob store, field-digest manifests, and disclosure of single values.
//!
//! Slots are §9 of the receipt specification. The manifest is a salted Merkle tree over the JSON
//! tree, so a value at any depth can be proved alone. Whether a receipt is authentic is left to
//! `behalf-verifier`.
//!
//! ```
//! use behalf_payload::{disclose, manifest};
//!
//! let blob = br#"{"order": {"amount": "12.00", "card": "4242"}}"#;
//! let root = manifest(blob).and_then(|manifest| manifest.root).ok_or("not JSON")?;
//!
//! for disclosure in disclose(blob, &["$.order.amount".parse()?])? {
//!     assert_eq!(disclosure.verify(&root)?.as_str(), r#""12.00""#);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dir;
mod disclosure;
mod manifest;
mod path;
mod slot;
mod store;

pub use dir::BlobDir;
pub use disclosure::{Disclosure, DisclosureError, disclose};
pub use manifest::{changed_fields, fields_give_root, manifest};
pub use path::{Path, PathError};
pub use slot::{dropped_slot, is_dropped, kept_slots, slot, state};
pub use store::{Blob, Blobs, Fetched, MemoryBlobs, fetch};
