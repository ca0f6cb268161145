//! Records an agent's calls: each leaves one receipt in the home's log, whatever crashes.
//!
//! ```
//! use behalf_capture::{Context, Outcome, Recorder};
//! # let folder = tempfile::tempdir()?;
//! # let open = || Recorder::open_at(folder.path());
//!
//! let recorder = open()?; // `Recorder::open()` uses $BEHALF_HOME, and makes it on first use
//! let call = recorder.begin("refund.issue", br#"{"order_id":"A7"}"#, &Context::default())?;
//! let id = call.finish(Outcome::ok(), br#"{"state":"issued"}"#)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Policy`], [`Intent`] and [`seal`] are pure: they assemble a receipt with no home, clock or
//! database, and are all that remains without the `home` feature. The fields they fill in are §9
//! of the receipt specification. Speaking any agent's protocol is left to other crates.

mod capture;
mod context;
mod entry;
#[cfg(feature = "home")]
mod event;
#[cfg(feature = "home")]
mod home;
mod intent;
mod policy;

pub use behalf_receipt::{Outcome, ReceiptId, Surface};
pub use capture::{Assembled, Capture, intent_digest};
pub use context::{Context, Delegation, Run, label};
pub use entry::{Entry, SealError, seal};
#[cfg(feature = "home")]
pub use event::Event;
#[cfg(feature = "home")]
pub use home::{
    Call, EmitterKey, Error, Exported, Home, Imported, Ingested, Login, Minted, NewHop, Options,
    Recorder, Selection, WhenFull, new_key, random,
};
pub use intent::{Intent, Position};
pub use policy::{Policy, PolicyError};
