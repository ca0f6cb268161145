//! Records Claude Code's hook events. Each arrives in a process of its own, so a call waits in the
//! home's spool between its `PreToolUse` and its end. Nothing here allows or stops a call.
//!
//! The events are those of `sdk.d.ts` in npm's `@anthropic-ai/claude-agent-sdk`.
//!
//! ```
//! use behalf_capture::{Home, Options, Recorder, Surface};
//! use behalf_hooks::HookEvent;
//! # let folder = tempfile::tempdir()?;
//! # let home = Home::open(folder.path())?;
//!
//! let options = Options { surface: Surface::ClaudeCodeHook, drain: false, ..Options::default() };
//! let input = br#"{"hook_event_name":"PreToolUse","session_id":"s1","tool_use_id":"t1",
//!                  "tool_name":"Bash","tool_input":{"command":"ls"}}"#;
//! if let Some(event) = HookEvent::from_json(input)? {
//!     event.record(&Recorder::new(home, options)?, None)?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod event;
mod record;
mod settings;

pub use event::{EventError, HookEvent};
pub use settings::{HookCommand, SettingsError, install, uninstall};
