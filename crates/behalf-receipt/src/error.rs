use std::borrow::Cow;
use std::fmt;

use behalf_json::Excerpt;

/// Why some JSON is not a receipt, and where.
///
/// Its message is safe to print: whatever it quotes from the input is escaped and cut short.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub(crate) pointer: String,
    pub(crate) reason: Reason,
}

impl Error {
    /// The JSON pointer (RFC 6901) of the offending value, or of the object that lacks a member.
    /// It is empty for the whole text.
    pub fn pointer(&self) -> &str {
        &self.pointer
    }

    /// What is wrong there.
    pub fn reason(&self) -> &Reason {
        &self.reason
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.pointer.is_empty() {
            write!(f, "at {}: ", Excerpt(&self.pointer))?;
        }
        self.reason.fmt(f)
    }
}

impl From<behalf_json::Error> for Error {
    fn from(error: behalf_json::Error) -> Self {
        let (pointer, reason) = match error {
            behalf_json::Error::RepeatedName { pointer } => (pointer, Reason::RepeatedMember),
            behalf_json::Error::TooDeep { pointer } => (pointer, Reason::TooDeep),
            other => (String::new(), Reason::NotJson(other.to_string())),
        };
        Self { pointer, reason }
    }
}

/// What is wrong at an [`Error`]'s pointer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// The bytes are not one JSON text.
    #[error("{0}")]
    NotJson(String),
    /// The member appears twice, so readers could disagree on its value.
    #[error("this member appears twice")]
    RepeatedMember,
    /// Arrays and objects nest too deep.
    #[error("JSON nests past the limit of {} levels", behalf_json::MAX_DEPTH)]
    TooDeep,
    /// `schema_version` is a string that names no version this type reads. Such a receipt may
    /// well be valid, so this takes precedence over everything that the schema would object to.
    #[error("unknown schema version {}", Excerpt(.0))]
    UnknownVersion(String),
    /// The object may not have this member.
    #[error("the schema allows no such member")]
    UnknownMember,
    /// The object lacks this required member.
    #[error("the member `{0}` is required")]
    Missing(&'static str),
    /// The object lacks a member that another member's value calls for.
    #[error("the member `{member}` is required when {condition}")]
    MissingWhen {
        /// The absent member.
        member: &'static str,
        /// What calls for it.
        condition: &'static str,
    },
    /// The value has the wrong type or form. The text says what was expected and what was found.
    #[error("{0}")]
    Invalid(String),
}

/// A value cannot be converted to the type that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct ParseError(Cow<'static, str>);

impl ParseError {
    pub(crate) const fn new(expected: &'static str) -> Self {
        Self(Cow::Borrowed(expected))
    }

    #[cold]
    pub(crate) fn one_of(words: &[&str]) -> Self {
        let lead = if words.len() == 1 { "" } else { "one of " };
        Self(format!("{lead}\"{}\"", words.join("\", \"")).into())
    }
}
