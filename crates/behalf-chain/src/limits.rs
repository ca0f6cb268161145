//! The draft's recommended limits. They bound the work that someone else's chain can cause.

use std::time::Duration;

use behalf_json::Decimal;

/// The most bytes in one token.
pub const MAX_TOKEN_BYTES: usize = 64 << 10;
/// The most bytes in a chain's tokens together. A hop with no token counts its grant and key.
pub const MAX_CHAIN_BYTES: usize = 256 << 10;
/// The most hops in a chain.
pub const MAX_HOPS: usize = 64;
/// How deep `all` and `any` constraints may nest, the innermost constraint included.
pub const MAX_CONSTRAINT_DEPTH: usize = 32;

/// Nanoseconds since the Unix epoch, or a span of them.
pub(crate) type Nanos = i128;

pub(crate) const SECOND: Nanos = 1_000_000_000;
/// How far two clocks may disagree.
pub(crate) const SKEW: Nanos = 30 * SECOND;
/// How long a login vouches for a key.
pub const MAX_LOGIN_AGE: Duration = Duration::from_secs(90 * 86_400);
/// That, and how long a draft token may live.
pub(crate) const LIFETIME: Nanos = MAX_LOGIN_AGE.as_secs() as Nanos * SECOND;

/// A claim's time, clamped so that adding a span to it cannot overflow.
pub(crate) fn nanos(seconds: &Decimal) -> Nanos {
    seconds.scaled(9).clamp(Nanos::MIN / 4, Nanos::MAX / 4)
}
