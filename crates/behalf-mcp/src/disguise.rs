//! Finding calls that a server more lenient than we are would see, and that would leave no receipt.

use behalf_json::{Excerpt, Node};

pub(crate) const TOOLS_CALL: &str = "tools/call";
pub(crate) const RESOURCES_READ: &str = "resources/read";

/// Whether a decoder that ignores case, as Go's does, takes `found` for `name`.
pub(crate) fn passes_for(found: &str, name: &str) -> bool {
    let folded = found.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    folded.eq(name.chars().map(|it| it.to_ascii_lowercase()))
}

/// The member called `name`, unless readers could disagree on which that is.
pub(crate) fn sole<'a>(object: Node<'a>, name: &str) -> Result<Option<Node<'a>>, String> {
    let mut alike = object.members().filter(|(found, _)| passes_for(found, name));
    match (alike.next(), alike.next()) {
        (_, Some(_)) => Err(format!("it has more than one {}", Excerpt(name))),
        (Some((found, _)), _) if found != name => {
            Err(format!("it spells {name:?} as {}", Excerpt(&found)))
        }
        (found, None) => Ok(found.map(|(_, value)| value)),
    }
}

/// Whether text that we cannot read as messages has the name of a call in quotes. Servers differ:
/// some mend bad UTF-8, accept `NaN`, split at a carriage return, or read on past the line's end.
pub(crate) fn names_a_call(text: &[u8]) -> bool {
    // Without its zeros, UTF-16 is ASCII.
    let text: Vec<u8> = text.iter().copied().filter(|byte| *byte != 0).collect();
    let between_quotes = text.split(|byte| *byte == b'"').skip(1);
    // The longest spelling has six bytes for each character.
    between_quotes
        .filter(|it| (TOOLS_CALL.len()..=6 * RESOURCES_READ.len()).contains(&it.len()))
        .any(|inside| {
            serde_json::from_slice::<String>(&[b"\"", inside, b"\""].concat())
                .is_ok_and(|name| is_call(&name))
        })
}

pub(crate) fn is_call(method: &str) -> bool {
    [TOOLS_CALL, RESOURCES_READ].iter().any(|call| passes_for(method, call))
}

/// A line that is not JSON, as a lenient peer would read it. Every byte keeps its place.
pub(crate) fn mended(line: &[u8]) -> String {
    let text: String = line
        .utf8_chunks()
        .flat_map(|it| [it.valid().to_owned(), "?".repeat(it.invalid().len())])
        .collect::<String>();
    let mut in_string = false;
    let pieces = text.split_inclusive('"').map(|piece| {
        let outside = !in_string;
        let escaped =
            piece.bytes().rev().skip(1).take_while(|byte| *byte == b'\\').count() % 2 == 1;
        in_string ^= !escaped;
        match outside {
            true => piece
                .replace('\u{feff}', "   ")
                .replace("NaN", "0.0")
                .replace("Infinity", "0.000000"),
            false => piece.into(),
        }
    });
    pieces.collect()
}
