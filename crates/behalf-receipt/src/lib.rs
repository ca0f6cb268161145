//! The behalf action receipt as Rust types: read one, check it against its schema, build one.
//!
//! A [`Receipt`] is well formed, not authentic: this crate checks no signature and no delegation
//! chain (`behalf-verifier` does), does no I/O, and takes time and randomness from its caller.
//!
//! The specification is the JSON Schema `https://behalf.sh/receipt/v1.schema.json`, from which the
//! types in [`v1`] are generated. [`AnyReceipt`] reads every version that this build knows.
//!
//! ```
//! use behalf_receipt::*;
//!
//! let at: Timestamp = "2026-08-27T10:00:00Z".parse()?;
//! let emitter = Emitter::new("kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k".parse()?, Surface::Cli, 0);
//! let refund = Operation::new("refund.issue", Outcome::ok());
//! let bytes = Receipt::builder(Kind::ToolCall, ReceiptId::new(&at, [7; 10]), at, emitter, refund)
//!     .run("run-1", RunIdProvenance::Caller)
//!     .risk("high", Digest::of("the policy file"))
//!     .build()?
//!     .to_vec()?;
//!
//! let receipt = Receipt::from_slice(&bytes)?;
//! assert_eq!(receipt.operation.name, "refund.issue");
//!
//! let edited = String::from_utf8(bytes)?.replace(r#""counter":0"#, r#""counter":-1"#);
//! let error = Receipt::from_slice(edited.as_bytes()).unwrap_err();
//! assert_eq!(error.pointer(), "/emitter/counter");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # What is refused beyond the schema
//!
//! A member name that appears twice, nesting over 128 deep, and two spellings that have no exact
//! value in a typed field: half a surrogate pair, and an exponent past 64 bits. A [`Raw`] value
//! keeps those two as written.

mod anchor;
mod builder;
mod decode;
mod error;
mod generated;
mod id;
mod integer;
mod macros;
mod open;
mod read;
mod receipt;
mod timestamp;

pub use behalf_digest::{Digest, Thumbprint};
pub use behalf_json::{Decimal, Raw};
pub use builder::{BuildError, Builder};
pub use error::{Error, ParseError, Reason};
pub use generated::v1::*;
pub use generated::*;
pub use id::ReceiptId;
pub use integer::{Integer, Unsigned};
pub use open::OpenMembers;
pub use timestamp::Timestamp;

/// The DSSE `payloadType` of a receipt.
pub const PAYLOAD_TYPE: &str = "application/vnd.behalf.receipt+json";
