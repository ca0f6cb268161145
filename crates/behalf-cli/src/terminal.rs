//! Keeps text from evidence from acting on a terminal.

use std::io::Write;

use serde::Serialize;

/// Whether a character shows as itself: not a control, a direction override or anything invisible.
fn is_plain(character: char) -> bool {
    matches!(character, ' '..='~') || character.escape_debug().len() == 1
}

/// `text` on one line, with all but plain characters escaped, and cut to a length a person reads.
pub(crate) fn inert(text: &str) -> String {
    let (mut shown, mut characters) = (String::new(), text.chars());
    for character in characters.by_ref().take(400) {
        if is_plain(character) {
            shown.push(character)
        } else {
            shown.extend(character.escape_debug())
        }
    }
    shown.extend(characters.next().map(|_| '…'));
    shown
}

/// One line of JSON in which all but plain characters are escaped, as JSON itself does not demand.
pub(crate) fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        if is_plain(character) {
            line.push(character);
        } else {
            line.extend(
                character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    Ok(line + "\n")
}

/// Says something on standard error. If that is closed, there is nobody to tell.
pub(crate) fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "behalf: {}", inert(&message.to_string()));
}

/// Writes the command's result on standard output.
pub(crate) fn print(text: &str) -> std::io::Result<()> {
    std::io::stdout().write_all(text.as_bytes())
}
