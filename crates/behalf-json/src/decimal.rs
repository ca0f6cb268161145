use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use serde::{Serialize, Serializer, ser};
use serde_json::value::RawValue;

/// An exact decimal number. `1200`, `1200.00` and `1.2e3` are one value.
///
/// It is only read and compared, so it stays in decimal digits: a bignum would take quadratic
/// time to convert a long number that someone else wrote.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Decimal(Repr);

/// Each value has one form, so equality and hashing can be derived.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Repr {
    Small(i64),
    Other(Box<Scientific>),
}

/// `digits` × 10^`exponent`, with no zero at either end of `digits`. Zero has no digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Scientific {
    negative: bool,
    digits: String,
    exponent: i128,
}

impl Decimal {
    /// Reads a number in JSON's notation, leading zeros allowed. `None` for any other text, and
    /// where the exponent does not fit in 64 bits.
    pub fn parse(text: &str) -> Option<Self> {
        match text.parse() {
            Ok(small) if !text.starts_with('+') => Some(Self(Repr::Small(small))),
            _ => Scientific::parse(text).map(Self::from),
        }
    }

    /// Whether there is no fractional part.
    pub fn is_integer(&self) -> bool {
        match &self.0 {
            Repr::Small(_) => true,
            Repr::Other(number) => number.exponent >= 0,
        }
    }

    /// The value, if it is an integer that fits.
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Small(small) => Some(small),
            Repr::Other(_) => None,
        }
    }

    /// The value, if it is an integer that fits.
    pub fn to_u64(&self) -> Option<u64> {
        self.is_integer().then(|| self.scaled(0).try_into().ok())?
    }

    /// The value times 10^`places`, rounded toward zero and clamped to the range of `i128`.
    pub fn scaled(&self, places: u8) -> i128 {
        match &self.0 {
            Repr::Small(small) => {
                i128::from(*small).saturating_mul(10i128.saturating_pow(places.into()))
            }
            Repr::Other(number) => number.scaled(places),
        }
    }

    /// The one spelling of this value: `0`, or digits without outer zeros, `e` and an exponent.
    pub fn canonical(&self) -> impl fmt::Display {
        self.scientific()
    }

    fn scientific(&self) -> Cow<'_, Scientific> {
        match &self.0 {
            Repr::Small(small) => Cow::Owned(Scientific::of(*small < 0, small.unsigned_abs())),
            Repr::Other(number) => Cow::Borrowed(number),
        }
    }
}

impl Scientific {
    fn of(negative: bool, magnitude: u64) -> Self {
        Self::normal(negative, magnitude.to_string(), 0)
    }

    fn parse(text: &str) -> Option<Self> {
        let (negative, text) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        if ![whole, fraction, exponent.strip_prefix(['+', '-']).unwrap_or(exponent)]
            .into_iter()
            .all(is_digits)
        {
            return None;
        }
        let mut number = Self::normal(negative, [whole, fraction].concat(), fraction.len());
        if !number.digits.is_empty() {
            number.exponent += i128::from(exponent.parse::<i64>().ok()?);
        }
        Some(number)
    }

    fn normal(negative: bool, mut digits: String, decimal_places: usize) -> Self {
        let kept = digits.trim_end_matches('0').len();
        if kept == 0 {
            return Self::default();
        }
        let exponent = (digits.len() - kept) as i128 - decimal_places as i128;
        digits.truncate(kept);
        digits.drain(..kept - digits.trim_start_matches('0').len());
        Self { negative, digits, exponent }
    }

    /// How many digits stand before the decimal point.
    fn width(&self) -> i128 {
        self.digits.len() as i128 + self.exponent
    }

    fn sign(&self) -> i128 {
        if self.negative { -1 } else { (!self.digits.is_empty()).into() }
    }

    fn scaled(&self, places: u8) -> i128 {
        // Forty digits overflow, so no more need reading.
        let width = (self.width() + i128::from(places)).clamp(0, 40) as usize;
        let digits = self.digits.bytes().map(|digit| digit - b'0').chain(std::iter::repeat(0));
        let add = |sum: i128, digit| sum.saturating_mul(10).saturating_add(i128::from(digit));
        digits.take(width).fold(0, add) * self.sign()
    }
}

impl From<Scientific> for Decimal {
    fn from(number: Scientific) -> Self {
        match (number.exponent >= 0).then(|| number.scaled(0).try_into()) {
            Some(Ok(small)) => Self(Repr::Small(small)),
            _ => Self(Repr::Other(Box::new(number))),
        }
    }
}

impl From<i64> for Decimal {
    fn from(value: i64) -> Self {
        Self(Repr::Small(value))
    }
}

impl From<u64> for Decimal {
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or_else(|_| Scientific::of(false, value).into(), Self::from)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Repr::Small(a), Repr::Small(b)) = (&self.0, &other.0) {
            return a.cmp(b);
        }
        let (a, b) = (self.scientific(), other.scientific());
        let magnitude = (a.width(), &a.digits).cmp(&(b.width(), &b.digits));
        a.sign().cmp(&b.sign()).then(if a.negative { magnitude.reverse() } else { magnitude })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Scientific {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.sign() {
            0 => f.write_str("0"),
            1 => write!(f, "{}e{}", self.digits, self.exponent),
            _ => write!(f, "-{}e{}", self.digits, self.exponent),
        }
    }
}

/// Plain notation, unless that would need a long run of zeros. Always valid JSON.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = match &self.0 {
            Repr::Small(small) => return small.fmt(f),
            Repr::Other(number) => number,
        };
        let (sign, digits) = (if number.negative { "-" } else { "" }, &number.digits);
        let zeros = |count: i128| "0".repeat(count as usize);
        match (number.exponent, number.width()) {
            (exponent @ 0..=24, _) => write!(f, "{sign}{digits}{}", zeros(exponent)),
            (..0, width @ -24..=0) => write!(f, "{sign}0.{}{digits}", zeros(-width)),
            (..0, width @ 1..) => {
                let (whole, fraction) = digits.split_at(width as usize);
                write!(f, "{sign}{whole}.{fraction}")
            }
            _ => number.fmt(f),
        }
    }
}

impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Repr::Small(small) => serializer.serialize_i64(small),
            Repr::Other(_) => RawValue::from_string(self.to_string())
                .map_err(ser::Error::custom)?
                .serialize(serializer),
        }
    }
}
