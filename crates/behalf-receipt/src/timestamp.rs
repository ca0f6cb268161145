use std::fmt;
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use time::format_description::well_known::Rfc3339;
use time::{Date, OffsetDateTime};

use crate::ParseError;
use crate::macros::text;

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const MINUTES_PER_DAY: i64 = 24 * 60;
const OUT_OF_RANGE: ParseError = ParseError::new("a time in the years 0000 to 9999");

/// An RFC 3339 date and time, kept as it was written.
///
/// Equality compares the text. To compare instants, use [`unix_nanos`](Self::unix_nanos).
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Timestamp {
    text: Box<str>,
    unix_nanos: i128,
}

impl Timestamp {
    /// The time `seconds` after 1970 began, in UTC. Fails outside the years 0000 to 9999.
    pub fn from_unix(seconds: i64) -> Result<Self, ParseError> {
        Self::from_unix_nanos(i128::from(seconds) * NANOS_PER_SECOND)
    }

    fn from_unix_nanos(unix_nanos: i128) -> Result<Self, ParseError> {
        let time = OffsetDateTime::from_unix_timestamp_nanos(unix_nanos).or(Err(OUT_OF_RANGE))?;
        Ok(Self { text: time.format(&Rfc3339).or(Err(OUT_OF_RANGE))?.into(), unix_nanos })
    }

    /// The exact text.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Nanoseconds since 1970 began. Finer digits are dropped and, as in POSIX, a leap second
    /// counts as the second after it.
    pub fn unix_nanos(&self) -> i128 {
        self.unix_nanos
    }
}

impl TryFrom<SystemTime> for Timestamp {
    type Error = ParseError;

    fn try_from(time: SystemTime) -> Result<Self, ParseError> {
        // `time`'s own conversion panics out of range.
        let (sign, distance) = match time.duration_since(UNIX_EPOCH) {
            Ok(after) => (1, after),
            Err(before) => (-1, before.duration()),
        };
        Self::from_unix_nanos(sign * i128::try_from(distance.as_nanos()).or(Err(OUT_OF_RANGE))?)
    }
}

impl FromStr for Timestamp {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let unix_nanos = instant(text.as_bytes())
            .ok_or(ParseError::new("an RFC 3339 date and time, such as 2026-08-27T10:00:00Z"))?;
        Ok(Self { text: text.into(), unix_nanos })
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Timestamp({self})")
    }
}

text!(Timestamp);

/// Reads JSON Schema's `date-time`. `time`'s parser differs from it: that takes any separator, and
/// allows a leap second only on the last day of a month.
fn instant(text: &[u8]) -> Option<i128> {
    let (date, [b'T' | b't', rest @ ..]) = text.split_at_checked(10)? else { return None };
    let (clock, [b':', s0, s1, rest @ ..]) = rest.split_at_checked(5)? else { return None };
    let (nanos, zone) = fraction(rest)?;
    let offset = match zone {
        [b'Z' | b'z'] => 0,
        [b'+', offset @ ..] => minutes(offset)?,
        [b'-', offset @ ..] => -minutes(offset)?,
        _ => return None,
    };
    let (utc_minutes, second) = (minutes(clock)? - offset, number(&[*s0, *s1])?);
    let ends_the_day = (utc_minutes + 1) % MINUTES_PER_DAY == 0;
    if second > 59 + i64::from(ends_the_day) {
        return None;
    }
    let seconds = midnight(date)? + utc_minutes * 60 + second;
    Some(i128::from(seconds) * NANOS_PER_SECOND + i128::from(nanos))
}

/// The Unix time at which `YYYY-MM-DD` begins in UTC.
fn midnight(date: &[u8]) -> Option<i64> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = date else { return None };
    let year = number(&[y0, y1, y2, y3])?.try_into().ok()?;
    let month = u8::try_from(number(&[m0, m1])?).ok()?.try_into().ok()?;
    let day = number(&[d0, d1])?.try_into().ok()?;
    Some(Date::from_calendar_date(year, month, day).ok()?.midnight().as_utc().unix_timestamp())
}

/// `HH:MM` in minutes.
fn minutes(clock: &[u8]) -> Option<i64> {
    let &[h0, h1, b':', m0, m1] = clock else { return None };
    let (hours, minutes) = (number(&[h0, h1])?, number(&[m0, m1])?);
    (hours < 24 && minutes < 60).then_some(hours * 60 + minutes)
}

/// An optional fraction of a second in nanoseconds, and what follows it.
fn fraction(text: &[u8]) -> Option<(i64, &[u8])> {
    let Some(text) = text.strip_prefix(b".") else { return Some((0, text)) };
    let (digits, rest) = text.split_at_checked(text.iter().position(|b| !b.is_ascii_digit())?)?;
    let nine = std::array::from_fn::<_, 9, _>(|place| digits.get(place).copied().unwrap_or(b'0'));
    (!digits.is_empty()).then_some((number(&nine)?, rest))
}

/// At most nine digits.
fn number(digits: &[u8]) -> Option<i64> {
    let append =
        |sum, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0'));
    digits.iter().try_fold(0, append)
}
