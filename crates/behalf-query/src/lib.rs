//! Answers questions about receipts: what a run did, on whose behalf, how two runs differ, and what
//! happened after a revocation.
//!
//! [`Evidence`] opens a home, an export or a log. An SQLite index only says where to look: each
//! receipt in an answer is read from the evidence and checked again, and one that no trusted key
//! signed is never shown. Every answer is data that serialises as the command's `--json` does.
//! What adds a receipt does so through `behalf-capture`.
//!
//! ```
//! use behalf_query::{Aliases, Evidence, demo};
//! # let folder = tempfile::tempdir()?;
//! # let recorder = demo::record(behalf_capture::Home::open(folder.path())?)?;
//! # let home = recorder.home();
//!
//! let evidence = Evidence::of_home(home)?;
//! let diff = evidence.diff("ticket-1", "ticket-2")?;
//! println!("they diverge at {:?}", diff.first_divergence);
//! let why = evidence.why("ticket-2:2", &Aliases::of(home)?)?;
//! assert_eq!(why.grant.text, "refund.issue moved 1200.00 USD under a ceiling of 100.00 USD");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aliases;
mod attest;
mod audit;
mod convert;
pub mod demo;
mod diff;
mod disclose;
mod erase;
mod error;
mod evidence;
mod find;
mod grant;
mod html;
mod import;
mod index;
mod integrity;
mod ocsf;
mod order;
mod otlp;
mod payload;
mod revoke;
mod runs;
mod step;
mod why;

pub use aliases::{AliasChange, Aliases};
pub use attest::{Attested, Best, LateEvidence};
pub use audit::{Audit, Exposure, Gap, Listed, Share};
pub use convert::Format;
pub use diff::{Aligned, AlignedBy, Diff, Difference};
pub use disclose::Field;
pub use erase::{Doomed, Erasure, Scope};
pub use error::Error;
pub use evidence::Evidence;
pub use find::{Filter, Found};
pub use grant::{GrantCheck, Within};
pub use html::Page;
pub use import::{Imports, import};
pub use integrity::Integrity;
pub use payload::{Body, Payload, State};
pub use runs::{RunSummary, Runs, Shown};
pub use step::Step;
pub use why::{Change, HopView, Name, Why};
