//! Parsers for the values of flags.

use std::time::Duration;

use behalf_verifier::receipt::Timestamp;
use clap::builder::{PossibleValuesParser, TypedValueParser};

pub(crate) fn one_of<T: Copy + Send + Sync>(
    values: &'static [T],
    word: fn(&T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().map(word)).try_map(move |chosen| {
        values.iter().copied().find(|value| word(value) == chosen).ok_or("unknown")
    })
}

pub(crate) fn time(text: &str) -> Result<Timestamp, &'static str> {
    text.parse()
        .or_else(|_| format!("{text}T00:00:00Z").parse())
        .map_err(|_| "write it as 2026-09-21T14:00:00Z, or as 2026-09-21")
}

pub(crate) fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let lifetime = humantime::parse_duration(text)
        .ok()
        .filter(|lifetime| (1..=3650 * 86_400).contains(&lifetime.as_secs()));
    lifetime.ok_or("write a time from a second to ten years, such as 15m, 8h or 30d")
}
