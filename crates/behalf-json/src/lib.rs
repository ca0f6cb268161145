//! JSON as evidence needs it read: every value keeps its exact bytes, numbers are exact decimals,
//! and a repeated member name is reported and never resolved.
//!
//! A [`Document`] indexes a text in one pass, and its [`Node`]s are cursors into that text. A
//! [`Value`] is what a node means, whatever its spelling; a [`Raw`] is its spelling, owned. The
//! grammar is RFC 8259's and the tokenizer is `jiter`'s. This crate knows no behalf format.
//!
//! ```
//! use behalf_json::Document;
//!
//! let document = Document::parse(r#"{"amount": 1200.00, "same": 1.2e3}"#)?;
//! let [amount, same] = document.root().pick(["amount", "same"])?;
//! assert_eq!(amount.map(|node| node.raw()), Some("1200.00"));
//! assert_eq!(amount.and_then(|node| node.as_decimal()), same.and_then(|node| node.as_decimal()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod decimal;
mod document;
mod error;
mod node;
mod raw;
mod strict;
mod text;
mod value;

pub use decimal::Decimal;
pub use document::Document;
pub use error::{Error, Excerpt};
pub use node::{Items, Kind, Members, Node};
pub use raw::Raw;
pub use strict::MAX_DEPTH;
pub use text::{as_utf8, inert, inert_json};
pub use value::Value;
