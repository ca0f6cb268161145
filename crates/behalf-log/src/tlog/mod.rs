//! The tiled log: a folder with a signed `checkpoint`, hash tiles and entry bundles under `tile/`,
//! and public keys under `keys/`.

mod append;
mod checkpoint;
mod dir;
mod edge;
mod proof;
mod tile;
mod vkey;

pub use append::{AppendError, Appender, OpenLog};
pub use checkpoint::{Checkpoint, CheckpointError, SignedNote};
pub use dir::{
    CHECKPOINT_FILE, EMITTERS_FILE, Entries, LogDir, LogError, Offsets, Tiles, VKEY_FILE,
};
pub use proof::{InclusionProof, ProofTextError};
pub use tile::{Layer, TILE_WIDTH, Tile};
pub use vkey::{VerifierKey, VerifierKeyError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use behalf_digest::Digest;

/// The most bytes in an entry, whose length is written in 16 bits.
pub const MAX_ENTRY_BYTES: usize = u16::MAX as usize;

/// Reads a decimal number with no sign and no leading zero, as C2SP's formats spell them.
fn parse_decimal(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

fn parse_hash(text: &str) -> Option<Digest> {
    <[u8; 32]>::try_from(STANDARD.decode(text).ok()?).ok().map(Digest::from)
}
