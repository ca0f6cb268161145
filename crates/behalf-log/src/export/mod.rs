//! The export file: JSON Lines holding a header, one leaf for each envelope, and a signed head.
//!
//! ```
//! use behalf_dsse::{PrivateKey, Sealed};
//! use behalf_log::export::{Header, Reader, Writer};
//!
//! let key = PrivateKey::from_seed(&[7; 32]);
//! let header = Header::new("log.example.test", [key.public_key().clone()]);
//! let mut writer = Writer::new(Vec::new(), &header)?;
//! writer.push(&Sealed::new("example/json", "{}", &key)?)?;
//! let file = writer.finish(&key)?;
//!
//! let (read, _lines) = Reader::open(file.as_slice())?;
//! assert_eq!(read, header);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod line;
mod read;
mod write;

use behalf_digest::Digest;
use behalf_dsse::PublicKey;
pub use line::{Head, Leaf, Line, LineError};
pub use read::{ReadError, Reader};
pub use write::{WriteError, Writer};

use crate::{CarriedKeys, Tokens};

/// The `format` of the header and of the head.
pub const FORMAT: &str = "behalf.sh/export/v1";
/// The payload type that the head is signed under.
pub const HEAD_TYPE: &str = "application/vnd.behalf.chain-head+json";
/// The most bytes in a leaf or head line, not counting its line break.
pub const MAX_LINE_BYTES: usize = 2 << 20;
/// The most bytes in the header line, not counting its line break.
pub const MAX_HEADER_BYTES: usize = 1 << 30;

/// The first line of an export. It is not signed: the head vouches for its origin and tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The name of the log that the envelopes come from.
    pub origin: String,
    /// The keys of the leaves' signers and of the head's.
    pub keys: CarriedKeys,
    /// The tokens of the hops that the receipts embed.
    pub tokens: Tokens,
}

impl Header {
    /// A header with no tokens.
    pub fn new(origin: impl Into<String>, keys: impl IntoIterator<Item = PublicKey>) -> Self {
        Self { origin: origin.into(), keys: keys.into_iter().collect(), tokens: Tokens::default() }
    }
}

/// The hash chain over an export's leaves, which its head signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HashChain {
    /// How many leaves it covers.
    pub count: u64,
    /// Its value after the last of them.
    pub value: Digest,
}

impl HashChain {
    /// The chain before any leaf.
    pub fn new(origin: &str) -> Self {
        Self { count: 0, value: Digest::of_parts(&[b"behalf.sh/chain/v1\n", origin.as_bytes()]) }
    }

    /// Adds a leaf's hash.
    pub fn push(&mut self, leaf_hash: &Digest) {
        self.value = Digest::of_parts(&[self.value.as_bytes(), leaf_hash.as_bytes()]);
        self.count += 1;
    }
}
