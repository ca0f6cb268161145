use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use behalf_log::export::WriteError;
use behalf_log::tlog::{AppendError, LogError};

use crate::{ReceiptId, SealError};

/// Why the home did not do what was asked. Nothing that was recorded is lost by any of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The spool has reached its limit, so the call must not go ahead.
    #[error(
        "the spool is full, at its limit of {0} bytes: receipts are not reaching the log, or too many calls are unfinished"
    )]
    SpoolFull(u64),
    /// The call's intent had already become an `orphan_intent`, or another process finished it.
    #[error("the call {0} already has its receipt")]
    AlreadySealed(ReceiptId),
    /// A file of the home cannot be read or written, or does not hold what it should.
    #[error("{}: {cause}", .path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The spool's database failed. Calls that shared a commit share its error.
    #[error("the spool: {0}")]
    Spool(Arc<rusqlite::Error>),
    /// The log could not be read or grown.
    #[error(transparent)]
    Log(#[from] AppendError),
    /// A receipt could not be sealed.
    #[error(transparent)]
    Seal(#[from] SealError),
    /// An export could not be written.
    #[error("cannot write the export: {0}")]
    Export(#[from] WriteError),
    /// A hop would have been broken, so it was not minted.
    #[error("nothing was delegated: {cause}; the receipt {receipt} records the attempt")]
    NotDelegated {
        /// What is wrong with the hop.
        cause: behalf_chain::MintError,
        /// The `delegation_failed` receipt.
        receipt: ReceiptId,
    },
    /// What was asked cannot be done, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The system gave no randomness, time or thread.
    #[error("the system failed: {0}")]
    System(io::Error),
}

/// Names the file that an error is about.
pub(super) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error>;
}

impl<T, E: Into<Box<dyn std::error::Error + Send + Sync>>> At<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error> {
        self.map_err(|cause| Error::File { path: path.as_ref().into(), cause: cause.into() })
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Spool(Arc::new(error))
    }
}

impl From<LogError> for Error {
    fn from(error: LogError) -> Self {
        Self::Log(error.into())
    }
}

impl From<behalf_receipt::BuildError> for Error {
    fn from(error: behalf_receipt::BuildError) -> Self {
        Self::Seal(error.into())
    }
}
