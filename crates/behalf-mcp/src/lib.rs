//! Records the calls that pass between a Model Context Protocol client and a stdio server.
//!
//! A [`Session`] reads each line in both directions and changes none. It knows the revisions with
//! `initialize`, 2025-03-26's batches, 2025-11-25's tasks, and 2026-07-28 with its tasks extension.
//! [`Session::relay`] puts one in front of a child process. Signals are left to the caller.
//!
//! ```
//! use behalf_capture::{Home, Options, Recorder, Surface};
//! use behalf_mcp::{Session, Verdict};
//! # let folder = tempfile::tempdir()?;
//! # let home = Home::open(folder.path())?;
//!
//! let recorder = Recorder::new(home, Options { surface: Surface::McpProxy, ..Options::default() })?;
//! let session = Session::new(&recorder, None, |error| eprintln!("{error}"))?;
//!
//! let call = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo"}}"#;
//! assert_eq!(session.from_client(call), Verdict::Forward);
//! session.from_server(br#"{"jsonrpc":"2.0","id":1,"result":{"content":[]}}"#, || { /* forward it */ });
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod calls;
mod disguise;
mod relay;
mod reply;
mod request;
mod session;

pub use session::{Session, Verdict};
