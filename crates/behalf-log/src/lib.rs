//! The two containers of envelopes: the tiled log ([`tlog`]) and the export file ([`export`]).
//!
//! This crate reads and writes them, and knows nothing of receipts. Deciding which keys to
//! trust, and what a fault in a container means, is `behalf-verifier`'s job. The log follows C2SP's
//! tlog-tiles, tlog-checkpoint, signed-note and tlog-proof.

pub mod export;
mod keys;
mod storage;
pub mod tlog;
mod tokens;

pub use keys::CarriedKeys;
pub use storage::{Folder, Storage};
pub use tokens::Tokens;
