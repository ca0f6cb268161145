use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Reads a text file as users save it: a byte-order mark is dropped, and UTF-16 that has one
/// becomes UTF-8. All other bytes pass untouched, so invalid UTF-8 is never repaired.
pub fn as_utf8<R: Read>(file: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

/// Whether a character shows as itself: not a control, a direction override or anything invisible.
fn is_plain(character: char) -> bool {
    matches!(character, ' '..='~') || character.escape_debug().len() == 1
}

/// Untrusted `text` on one line, with all but plain characters escaped, and cut after `most`.
pub fn inert(text: &str, most: usize) -> String {
    let (mut shown, mut characters) = (String::new(), text.chars());
    for character in characters.by_ref().take(most) {
        if is_plain(character) {
            shown.push(character)
        } else {
            shown.extend(character.escape_debug())
        }
    }
    shown.extend(characters.next().map(|_| '…'));
    shown
}

/// Compact JSON with all but plain characters escaped, as JSON itself does not demand.
pub fn inert_json(json: &str) -> String {
    if json.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return json.into();
    }
    let mut line = String::with_capacity(json.len());
    for character in json.chars() {
        if is_plain(character) {
            line.push(character);
        } else {
            line.extend(
                character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    line
}
