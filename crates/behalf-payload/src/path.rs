use std::fmt::{self, Write};
use std::str::FromStr;

use behalf_json::Excerpt;
use serde::{Deserialize, Serialize};

/// The place of one value in a document, in JSONPath: `$`, `$.order.lines[0]`, `$['unit price']`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Path {
    /// Each in the one spelling that the manifest hashes.
    pub(crate) segments: Vec<String>,
}

/// A text is not a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a path: write $ and then steps like .name, ['any name'] or [0]", Excerpt(.0))]
pub struct PathError(String);

pub(crate) fn item_segment(index: usize) -> String {
    format!("[{index}]")
}

pub(crate) fn is_item_segment(segment: &str) -> bool {
    !segment.starts_with('.') && !segment.starts_with("['")
}

/// `.name` for an identifier, else `['name']` escaped as in RFC 9535 §2.7.
pub(crate) fn member_segment(name: &str) -> String {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word && name.starts_with(|first: char| !first.is_ascii_digit()) {
        return [".", name].concat();
    }
    let mut segment = String::from("['");
    for character in name.chars() {
        match character {
            '\u{8}' => segment.push_str("\\b"),
            '\u{c}' => segment.push_str("\\f"),
            '\t' | '\n' | '\r' | '\'' | '\\' => segment.extend(character.escape_default()),
            ..' ' => drop(write!(segment, "\\u{:04x}", u32::from(character))),
            _ => segment.push(character),
        }
    }
    segment + "']"
}

/// Reads one step, and gives its segment and the text after it.
fn step(text: &str) -> Option<(String, &str)> {
    if let Some(text) = text.strip_prefix('.') {
        let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        return (!name.is_empty()).then(|| (member_segment(name), rest));
    }
    let Some(quoted) = text.strip_prefix("['") else {
        let (index, rest) = text.strip_prefix('[')?.split_once(']')?;
        return Some((item_segment(index.parse().ok()?), rest));
    };
    // The escapes are JSON's, but for the quotes.
    let (mut json, mut characters) = (String::from('"'), quoted.chars());
    loop {
        match characters.next()? {
            '\'' => break,
            '"' => json.push_str("\\\""),
            '\\' => match characters.next()? {
                '\'' => json.push('\''),
                other => json.extend(['\\', other]),
            },
            other => json.push(other),
        }
    }
    let name: String = serde_json::from_str(&(json + "\"")).ok()?;
    Some((member_segment(&name), characters.as_str().strip_prefix(']')?))
}

impl Path {
    /// The path of this value's member `name`.
    #[must_use]
    pub fn member(&self, name: &str) -> Self {
        self.then(member_segment(name))
    }

    /// The path of this value's item at `index`.
    #[must_use]
    pub fn item(&self, index: usize) -> Self {
        self.then(item_segment(index))
    }

    fn then(&self, segment: String) -> Self {
        Self { segments: self.segments.iter().cloned().chain([segment]).collect() }
    }
}

impl FromStr for Path {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        let error = || PathError(text.into());
        let (mut segments, mut rest) = (Vec::new(), text.strip_prefix('$').ok_or_else(error)?);
        while !rest.is_empty() && segments.len() < behalf_json::MAX_DEPTH {
            let (segment, after) = step(rest).ok_or_else(error)?;
            segments.push(segment);
            rest = after;
        }
        if rest.is_empty() { Ok(Self { segments }) } else { Err(error()) }
    }
}

impl TryFrom<String> for Path {
    type Error = PathError;

    fn try_from(text: String) -> Result<Self, PathError> {
        text.parse()
    }
}

impl From<Path> for String {
    fn from(path: Path) -> Self {
        path.to_string()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.segments.concat())
    }
}
