//! Keeps text from evidence from acting on a terminal.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use behalf_verifier::Verdict;
use behalf_verifier::receipt::{Integer, Timestamp};
use serde::Serialize;

/// `text` on one line, inert, and cut to a length a person reads.
pub(crate) fn inert(text: &str) -> String {
    behalf_json::inert(text, 400)
}

/// One line of inert JSON.
pub(crate) fn json(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(behalf_json::inert_json(&serde_json::to_string(value)?) + "\n")
}

/// Says something on standard error. If that is closed, there is nobody to tell.
pub(crate) fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "behalf: {}", inert(&message.to_string()));
}

/// Writes the command's result on standard output. A reader that has gone is no error.
pub(crate) fn print(text: &str) -> io::Result<()> {
    unless_closed(io::stdout().write_all(text.as_bytes()))
}

/// The same for text with styles, which are dropped unless a terminal shows it.
pub(crate) fn print_styled(text: &str) -> io::Result<()> {
    unless_closed(anstream::stdout().write_all(text.as_bytes()))
}

fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Asks something of the person, on standard error. The caller makes it inert.
pub(crate) fn prompt(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Names and values, one to a line, with the values aligned.
pub(crate) fn fields(fields: &[(&str, String)]) -> String {
    let width = fields.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    fields.iter().map(|(name, value)| format!("{name:<width$}  {}\n", inert(value))).collect()
}

/// Unix seconds as a date and time, where they make one.
pub(crate) fn unix_time(seconds: &Integer) -> String {
    let time = seconds.to_i64().and_then(|seconds| Timestamp::from_unix(seconds).ok());
    time.map_or_else(|| seconds.to_string(), |time| time.as_str().into())
}

pub(crate) fn exit_code(verdict: Verdict) -> ExitCode {
    ExitCode::from(match verdict {
        Verdict::Intact => 0,
        Verdict::Failed => 1,
        Verdict::Unverifiable => 2,
    })
}
