//! Faster checks for keys that sign a lot, with exactly `verify_strict`'s verdicts.
//!
//! `verify_strict` accepts `(R, s)` under `A` when `s` is canonical, neither `A` nor `R` has small
//! order, and `R` is the canonical encoding of `[s]B - [k]A`. This module computes that same point
//! for each signature, by adding up precomputed multiples of `B` and `-A`. Nothing is randomised or
//! multiplied by the cofactor, so a small-order component in `R` or `A` counts just as it does
//! there. All arithmetic is curve25519-dalek's, and all inputs are public.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use curve25519_dalek::constants::{ED25519_BASEPOINT_POINT, EIGHT_TORSION};
use curve25519_dalek::edwards::CompressedEdwardsY;
use curve25519_dalek::traits::Identity;
use curve25519_dalek::{EdwardsPoint, Scalar};
use sha2::{Digest, Sha512};

use crate::key::Usable;
use crate::{PublicKey, Signature};

/// Checks before a key gets a table: about what building one costs.
const WARM_UP: u32 = 48;
/// The most memory that all keys' tables take together. Past it, keys stay on the plain path.
const TABLE_BUDGET: usize = 16 << 20;
const DIGIT_BITS: usize = 8;

static TABLE_BYTES: AtomicUsize = AtomicUsize::new(0);
static BASE: LazyLock<Table> = LazyLock::new(|| Table::new(ED25519_BASEPOINT_POINT));
static SMALL_ORDER: LazyLock<[CompressedEdwardsY; 8]> =
    LazyLock::new(|| EdwardsPoint::compress_batch(&EIGHT_TORSION));

/// Checks each `(key, message parts, signature)`, with the verdict that
/// [`PublicKey::verifies`] gives it alone. Together they share one field inversion.
#[must_use]
pub fn verify_each<'a, M: AsRef<[&'a [u8]]>>(
    checks: impl IntoIterator<Item = (&'a PublicKey, M, &'a Signature)>,
) -> Vec<bool> {
    let (mut verdicts, mut pending, mut points) = (Vec::new(), Vec::new(), Vec::new());
    for (position, (key, message, signature)) in checks.into_iter().enumerate() {
        verdicts.push(match start(key, message.as_ref(), signature) {
            Progress::Decided(verdict) => verdict,
            Progress::Expects(point) => {
                pending.push((position, signature));
                points.push(point);
                false
            }
        });
    }
    if !points.is_empty() {
        let encodings = EdwardsPoint::compress_batch_alloc(&points);
        for ((position, signature), expected) in pending.into_iter().zip(encodings) {
            if let Some(verdict) = verdicts.get_mut(position) {
                *verdict = finish(&expected, signature);
            }
        }
    }
    verdicts
}

pub(crate) fn verify_one(key: &PublicKey, message: &[&[u8]], signature: &Signature) -> bool {
    match start(key, message, signature) {
        Progress::Decided(verdict) => verdict,
        Progress::Expects(point) => finish(&point.compress(), signature),
    }
}

enum Progress {
    Decided(bool),
    /// The signature holds if its `R` encodes this point.
    Expects(EdwardsPoint),
}

fn start(key: &PublicKey, message: &[&[u8]], signature: &Signature) -> Progress {
    let Some(usable) = key.usable() else { return Progress::Decided(false) };
    let signature = ed25519_dalek::Signature::from_bytes(signature);
    let Some(minus_a) = usable.table() else {
        return Progress::Decided(usable.key.verify_strict(&message.concat(), &signature).is_ok());
    };
    let Some(s) = Scalar::from_canonical_bytes(*signature.s_bytes()).into_option() else {
        return Progress::Decided(false);
    };
    let hash = Sha512::new().chain_update(signature.r_bytes()).chain_update(key.as_bytes());
    let hash = message.iter().fold(hash, Digest::chain_update).finalize();
    let k = Scalar::from_bytes_mod_order_wide(&hash.into());
    Progress::Expects(minus_a.add_multiple(&k, BASE.add_multiple(&s, EdwardsPoint::identity())))
}

/// `expected` is canonical, so comparing encodings tells whether `R` has small order.
fn finish(expected: &CompressedEdwardsY, signature: &Signature) -> bool {
    signature.starts_with(expected.as_bytes())
        && SMALL_ORDER.iter().all(|point| point.as_bytes() != expected.as_bytes())
}

/// A key's table, once it has earned one.
#[derive(Default)]
pub(crate) struct Accelerator {
    checks: AtomicU32,
    table: OnceLock<Table>,
}

impl Usable {
    fn table(&self) -> Option<&Table> {
        let Accelerator { checks, table } = &self.accelerator;
        // One thread sees each count, so one builds while the others carry on without waiting.
        if table.get().is_none() && checks.fetch_add(1, Relaxed) == WARM_UP {
            let reserve = |used| Some(used + Table::BYTES).filter(|total| *total <= TABLE_BUDGET);
            if TABLE_BYTES.fetch_update(Relaxed, Relaxed, reserve).is_ok() {
                table.get_or_init(|| Table::new(-self.key.to_edwards()));
            } else {
                checks.store(0, Relaxed);
            }
        }
        table.get()
    }
}

impl Drop for Accelerator {
    fn drop(&mut self) {
        if self.table.get().is_some() {
            TABLE_BYTES.fetch_sub(Table::BYTES, Relaxed);
        }
    }
}

/// Row `i` holds `[d × 256^i]P` for `d` from 1 to 128.
struct Table(Box<[EdwardsPoint]>);

impl Table {
    const ROW: usize = 1 << (DIGIT_BITS - 1);
    const POINTS: usize = Self::ROW * 256 / DIGIT_BITS;
    const BYTES: usize = Self::POINTS * size_of::<EdwardsPoint>();

    fn new(mut unit: EdwardsPoint) -> Self {
        let mut points = Vec::with_capacity(Self::POINTS);
        while points.len() < Self::POINTS {
            let mut multiple = EdwardsPoint::identity();
            for _ in 0..Self::ROW {
                multiple += unit;
                points.push(multiple);
            }
            unit = multiple + multiple;
        }
        Self(points.into())
    }

    /// `sum + [scalar]P`, by digits from -127 to 128. A scalar is below 2^253, so no carry is left.
    fn add_multiple(&self, scalar: &Scalar, mut sum: EdwardsPoint) -> EdwardsPoint {
        let mut carry = 0;
        for (row, byte) in self.0.chunks_exact(Self::ROW).zip(scalar.as_bytes()) {
            let digit = usize::from(*byte) + carry;
            carry = usize::from(digit > Self::ROW);
            let magnitude = if carry == 1 { 2 * Self::ROW - digit } else { digit };
            match magnitude.checked_sub(1).and_then(|column| row.get(column)) {
                Some(point) if carry == 1 => sum -= point,
                Some(point) => sum += point,
                None => {}
            }
        }
        sum
    }
}

#[cfg(test)]
mod tests;
