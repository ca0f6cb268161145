use std::fmt::{self, Write};

/// Why a text is not the JSON that was wanted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text breaks JSON's grammar.
    #[error("not JSON: {reason} at byte {offset}")]
    Syntax {
        /// What was wrong.
        reason: String,
        /// Where, in bytes from the start.
        offset: usize,
    },
    /// An object has two members of one name, so readers could disagree on its meaning.
    #[error("the member {} appears twice", Excerpt(.pointer))]
    RepeatedName {
        /// The member's JSON pointer.
        pointer: String,
    },
    /// Arrays and objects nest past [`MAX_DEPTH`](crate::MAX_DEPTH).
    #[error("JSON nests past the limit of {} levels", crate::MAX_DEPTH)]
    TooDeep {
        /// The JSON pointer of the first value that is too deep.
        pointer: String,
    },
    /// The text is larger than a [`Document`](crate::Document) can index.
    #[error("JSON text passes the limit of 4 GiB")]
    TooLarge,
    /// Members were asked of a value that has none.
    #[error("expected a JSON object, found {0}")]
    NotAnObject(crate::Kind),
}

/// Untrusted text inside a message: quoted, cut to 120 characters, and with control and
/// invisible characters escaped.
#[derive(Clone, Copy, Debug)]
pub struct Excerpt<'a>(pub &'a str);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut characters = self.0.chars();
        let shown: String = characters.by_ref().take(120).collect();
        write!(f, "{shown:?}")?;
        characters.next().map_or(Ok(()), |_| f.write_char('…'))
    }
}
