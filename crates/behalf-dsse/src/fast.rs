//! Signature checks with exactly `verify_strict`'s verdicts, which get faster for a busy key.
//!
//! `verify_strict` accepts `(R, s)` under `A` when `s` is canonical, neither `A` nor `R` has small
//! order, and `R` is the canonical encoding of `[s]B - [k]A`. This module computes that same point
//! for each signature; for a busy key, by adding up precomputed multiples of `B` and `-A`. Nothing
//! is randomised or multiplied by the cofactor, so a small-order component in `R` or `A` counts just
//! as it does there. All arithmetic is curve25519-dalek's, and all inputs are public.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use curve25519_dalek::constants::{ED25519_BASEPOINT_POINT, EIGHT_TORSION};
use curve25519_dalek::edwards::CompressedEdwardsY;
use curve25519_dalek::traits::Identity;
use curve25519_dalek::{EdwardsPoint, Scalar};
use ed25519_dalek::VerifyingKey;
use sha2::{Digest, Sha512};

use crate::{PublicKey, Signature};

/// The sizes of table that a key earns as it is used. Each comes after about as many checks as
/// repay building it, while its own share of memory lasts.
static TIERS: [Tier; 2] = [Tier::new(48, (6, 7), 9 << 20), Tier::new(1500, (9, 11), 10 << 20)];

struct Tier {
    after_checks: u32,
    digit_bits: usize,
    /// Every key shares the table of `B`, so it can be larger.
    base_digit_bits: usize,
    spare_bytes: AtomicUsize,
    base: OnceLock<Table>,
}

impl Tier {
    const fn new(
        after_checks: u32,
        (digit_bits, base_digit_bits): (usize, usize),
        bytes: usize,
    ) -> Self {
        Self {
            after_checks,
            digit_bits,
            base_digit_bits,
            spare_bytes: AtomicUsize::new(bytes),
            base: OnceLock::new(),
        }
    }
}

static SMALL_ORDER: LazyLock<[CompressedEdwardsY; 8]> =
    LazyLock::new(|| EdwardsPoint::compress_batch(&EIGHT_TORSION));

/// Checks each `(key, message parts, signature)`, with the verdict that
/// [`PublicKey::verifies`] gives it alone. Together they share one field inversion.
#[must_use]
pub fn verify_each<'a, M: AsRef<[&'a [u8]]>>(
    checks: impl IntoIterator<Item = (&'a PublicKey, M, &'a Signature)>,
) -> Vec<bool> {
    let expect = |(key, message, signature): (_, M, _)| {
        (expected_r(key, message.as_ref(), signature), signature)
    };
    let (points, signatures): (Vec<_>, Vec<_>) = checks.into_iter().map(expect).unzip();
    let encodings = EdwardsPoint::compress_batch_alloc(&points);
    encodings
        .iter()
        .zip(signatures)
        .map(|(expected, signature)| has_r(signature, expected))
        .collect()
}

pub(crate) fn verify_one(key: &PublicKey, message: &[&[u8]], signature: &Signature) -> bool {
    has_r(signature, &expected_r(key, message, signature).compress())
}

/// `[s]B - [k]A`. For a key or an `s` that is refused it is the identity, which no `R` may be.
fn expected_r(key: &PublicKey, message: &[&[u8]], signature: &Signature) -> EdwardsPoint {
    let signature = ed25519_dalek::Signature::from_bytes(signature);
    let s = Scalar::from_canonical_bytes(*signature.s_bytes()).into_option();
    let (Some(usable), Some(s)) = (key.usable(), s) else { return EdwardsPoint::identity() };
    let hash = Sha512::new().chain_update(signature.r_bytes()).chain_update(key.as_bytes());
    let hash = message.iter().fold(hash, Digest::chain_update).finalize();
    let k = Scalar::from_bytes_mod_order_wide(&hash.into());
    match usable.tables() {
        Some((base, minus_a)) => sum(base.terms(&s).chain(minus_a.terms(&k))),
        None => EdwardsPoint::vartime_double_scalar_mul_basepoint(&k, &usable.minus_a, &s),
    }
}

/// Finds every term, then loads every term, then adds, so that the cache misses overlap.
fn sum<'a>(terms: impl Iterator<Item = (&'a EdwardsPoint, bool)>) -> EdwardsPoint {
    let mut found = Vec::with_capacity(80);
    terms.for_each(|term| found.push(term));
    let loaded: Vec<_> =
        found.iter().map(|&(point, negated)| if negated { -point } else { *point }).collect();
    loaded.split_first().map_or_else(EdwardsPoint::identity, |(first, rest)| {
        rest.iter().fold(*first, |sum, point| sum + point)
    })
}

/// `expected` is canonical, so comparing encodings tells whether `R` has small order.
fn has_r(signature: &Signature, expected: &CompressedEdwardsY) -> bool {
    signature.starts_with(expected.as_bytes())
        && SMALL_ORDER.iter().all(|point| point.0 != expected.0)
}

/// A key that is a point and not of small order, with a table for each tier that it has reached.
pub(crate) struct Usable {
    minus_a: EdwardsPoint,
    checks: AtomicU32,
    tables: [OnceLock<Table>; 2],
}

impl Usable {
    pub(crate) fn decode(bytes: &[u8; 32]) -> Option<Self> {
        let key = VerifyingKey::from_bytes(bytes).ok().filter(|key| !key.is_weak())?;
        Some(Self {
            minus_a: -key.to_edwards(),
            checks: AtomicU32::new(0),
            tables: Default::default(),
        })
    }

    /// Counts a check, and gives the best tables of `B` and `-A` that there are.
    fn tables(&self) -> Option<(&Table, &Table)> {
        let Self { minus_a, checks, tables: tables @ [.., largest] } = self;
        let count = if largest.get().is_none() { checks.fetch_add(1, Relaxed) } else { 0 };
        // One thread sees each count, so one builds while the others carry on without waiting.
        for (tier, table) in TIERS.iter().zip(tables) {
            let reserve = |spare: usize| spare.checked_sub(Table::bytes(tier.digit_bits));
            if count == tier.after_checks
                && table.get().is_none()
                && tier.spare_bytes.fetch_update(Relaxed, Relaxed, reserve).is_ok()
            {
                tier.base.get_or_init(|| Table::new(ED25519_BASEPOINT_POINT, tier.base_digit_bits));
                table.get_or_init(|| Table::new(*minus_a, tier.digit_bits));
            }
        }
        TIERS.iter().zip(tables).rev().find_map(|(tier, table)| tier.base.get().zip(table.get()))
    }
}

impl Drop for Usable {
    fn drop(&mut self) {
        for (tier, _) in TIERS.iter().zip(&self.tables).filter(|(_, table)| table.get().is_some()) {
            tier.spare_bytes.fetch_add(Table::bytes(tier.digit_bits), Relaxed);
        }
    }
}

/// Multiples of a point `P` for signed digits in base `b` = 2^`digit_bits`: row `i` holds
/// `[d × b^i]P` for `d` from 1 to `b`/2.
struct Table {
    digit_bits: usize,
    points: Box<[EdwardsPoint]>,
}

impl Table {
    /// A scalar is below 2^253, and signed digits can carry one bit further.
    const SCALAR_BITS: usize = 254;

    fn length(digit_bits: usize) -> usize {
        Self::SCALAR_BITS.div_ceil(digit_bits) << (digit_bits - 1)
    }

    fn bytes(digit_bits: usize) -> usize {
        Self::length(digit_bits) * size_of::<EdwardsPoint>()
    }

    fn new(mut unit: EdwardsPoint, digit_bits: usize) -> Self {
        let mut points = Vec::with_capacity(Self::length(digit_bits));
        while points.len() < Self::length(digit_bits) {
            let mut multiple = EdwardsPoint::identity();
            for _ in 0..1 << (digit_bits - 1) {
                multiple += unit;
                points.push(multiple);
            }
            unit = multiple + multiple;
        }
        Self { digit_bits, points: points.into() }
    }

    /// The points that add up to `[scalar]P`, each with whether it is negated.
    fn terms(&self, scalar: &Scalar) -> impl Iterator<Item = (&EdwardsPoint, bool)> {
        let (bits, base, mut carry) = (self.digit_bits, 1 << self.digit_bits, false);
        self.points.chunks_exact(base / 2).enumerate().filter_map(move |(position, row)| {
            let (byte, shift) = (position * bits / 8, position * bits % 8);
            let window = scalar
                .as_bytes()
                .iter()
                .skip(byte)
                .take(3)
                .rfold(0, |all, byte| all << 8 | usize::from(*byte));
            let digit = (window >> shift) % base + usize::from(carry);
            carry = digit > base / 2;
            let magnitude = if carry { base - digit } else { digit };
            Some((row.get(magnitude.checked_sub(1)?)?, carry))
        })
    }
}

#[cfg(test)]
mod tests;
