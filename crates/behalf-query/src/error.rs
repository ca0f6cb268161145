use behalf_json::Excerpt;
use behalf_verifier::log::tlog::LogError;

/// Why a question got no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No intact receipt is in this run.
    #[error("there is no run {}", Excerpt(.0))]
    NoRun(String),
    /// This names no step.
    #[error("there is no step {}: {}", Excerpt(.0), .1)]
    NoStep(String, String),
    /// No receipt has this `jti`, so it may be mistyped.
    #[error("no receipt has the jti {}", Excerpt(.0))]
    UnknownJti(String),
    /// What was asked cannot be done, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The index failed.
    #[error(
        "the index failed: {0}. Try again, if need be after deleting index.sqlite from the home"
    )]
    Index(#[from] rusqlite::Error),
    /// The log cannot be read.
    #[error(transparent)]
    Log(#[from] LogError),
    /// The home failed.
    #[error(transparent)]
    Home(#[from] behalf_capture::Error),
    /// A file cannot be read or written.
    #[error("{0}")]
    Io(#[from] std::io::Error),
    /// An answer cannot be written as JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn refused(reason: impl ToString) -> Error {
    Error::Refused(reason.to_string())
}
