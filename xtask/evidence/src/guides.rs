//! Runs the Rust in the README and the guides as doctests. behalf-cli's `docs` test runs their
//! other blocks, and fails if a page with Rust is missing here.

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/integrating.md")]
struct Integrating;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/recording.md")]
struct Recording;
