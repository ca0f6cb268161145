use std::time::Duration;

/// Why nobody was logged in. No message holds a token, a code or a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A URL is malformed, or is neither https nor on this machine.
    #[error("{what} {url:?} {problem}")]
    Url {
        /// What it is for.
        what: &'static str,
        /// The URL.
        url: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// A request to the provider failed.
    #[error("cannot use {url}: {cause}")]
    Request {
        /// Where it went.
        url: String,
        /// What went wrong.
        cause: String,
    },
    /// The provider refused, or gave what OpenID Connect does not allow.
    #[error("{0}")]
    Provider(String),
    /// The redirect's port cannot be listened on.
    #[error("cannot listen on 127.0.0.1 for the browser's return: {0}")]
    Listen(std::io::Error),
    /// The browser did not return in time.
    #[error("the browser did not return within {} seconds", .0.as_secs())]
    TimedOut(Duration),
    /// The root was not verified, or the home failed.
    #[error(transparent)]
    Home(#[from] behalf_capture::Error),
}
