//! The fast path against `verify_strict`, on signatures that a key's owner can craft.

use super::*;

fn random_scalar(rng: &mut fastrand::Rng) -> Scalar {
    Scalar::from_bytes_mod_order_wide(&std::array::from_fn(|_| rng.u8(..)))
}

/// The signature that the holder of `secret` makes with `nonce`, whatever `R` it states.
fn sign(key: &PublicKey, secret: Scalar, nonce: Scalar, r: [u8; 32], message: &[u8]) -> Signature {
    let hash = Sha512::new().chain_update(r).chain_update(key.as_bytes()).chain_update(message);
    let s = nonce + Scalar::from_bytes_mod_order_wide(&hash.finalize().into()) * secret;
    [r, s.to_bytes()].concat().try_into().unwrap()
}

/// The same `s` modulo the group order, spelled too large.
fn add_order(mut signature: Signature) -> Signature {
    let mut carry = 1;
    for (byte, order) in signature[32..].iter_mut().zip((-Scalar::ONE).to_bytes()) {
        carry += u16::from(*byte) + u16::from(order);
        (*byte, carry) = (carry as u8, carry >> 8);
    }
    signature
}

#[test]
fn every_verdict_is_verify_stricts() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut accepted, mut accepted_with_torsion, mut lax_only) = (0, 0, 0);
    for (position, key_torsion) in
        EIGHT_TORSION.iter().chain([&EIGHT_TORSION[1], &EIGHT_TORSION[0]]).enumerate()
    {
        let secret = random_scalar(&mut rng);
        let point = EdwardsPoint::mul_base(&secret) + key_torsion;
        let (key, oracle) = (PublicKey::from_bytes(point.compress().0), VerifyingKey::from(point));
        let mut cases = Vec::new();
        for torsion in EIGHT_TORSION.iter().cycle().take(64) {
            let message: Vec<u8> = (0..rng.usize(..300)).map(|_| rng.u8(..)).collect();
            let nonce = random_scalar(&mut rng);
            let r = (EdwardsPoint::mul_base(&nonce) + torsion).compress().0;
            let crafted = sign(&key, secret, nonce, r, &message);
            let mut flipped = crafted;
            flipped[rng.usize(..64)] ^= 1 << rng.u8(..8);
            let small = sign(&key, secret, Scalar::ZERO, torsion.compress().0, &message);
            let mut identity_respelled = [0xff; 32];
            (identity_respelled[0], identity_respelled[31]) = (0xee, 0x7f);
            let respelled = sign(&key, secret, Scalar::ZERO, identity_respelled, &message);
            let all = [crafted, add_order(crafted), flipped, small, respelled];
            cases.extend(all.map(|signature| (message.clone(), signature)));
        }
        let checks = || cases.iter().map(|(message, signature)| (&key, [&message[..]], signature));
        let warming = verify_each(checks());
        let tables = &key.usable().unwrap().tables;
        assert!(tables[0].get().is_some());
        if position % 2 == 0 {
            key.usable().unwrap().checks.store(TIERS[1].after_checks, Relaxed);
            assert_eq!(key.usable().unwrap().tables().unwrap().1.digit_bits, TIERS[1].digit_bits);
        }
        for (((message, bytes), warming), warm) in
            cases.iter().zip(warming).zip(verify_each(checks()))
        {
            let signature = ed25519_dalek::Signature::from_bytes(bytes);
            let strict = oracle.verify_strict(message, &signature).is_ok();
            let (head, tail) = message.split_at(message.len() / 2);
            let cold = PublicKey::from_bytes(*key.as_bytes()).verifies(&[message], bytes);
            assert_eq!([cold, warming, warm, key.verifies(&[head, tail], bytes)], [strict; 4]);
            let lax = ed25519_dalek::Verifier::verify(&oracle, message, &signature).is_ok();
            accepted += u32::from(strict);
            accepted_with_torsion += u32::from(strict && !point.is_torsion_free());
            lax_only += u32::from(lax && !strict);
        }
    }
    assert!(accepted > accepted_with_torsion && accepted_with_torsion > 20 && lax_only > 20);
}

#[test]
fn tables_multiply_exactly_at_the_edges_of_each_digit() {
    let point = EdwardsPoint::mul_base(&Scalar::from(7u8)) + EIGHT_TORSION[1];
    for digit_bits in TIERS.iter().flat_map(|tier| [tier.digit_bits, tier.base_digit_bits]) {
        let (table, base) = (Table::new(point, digit_bits), 1u64 << digit_bits);
        // The same digit in every place but the top one.
        let repeated = |digit: u64| {
            (0..252 / digit_bits)
                .fold(Scalar::ZERO, |all, _| all * Scalar::from(base) + Scalar::from(digit))
        };
        for scalar in (0..base).map(repeated).flat_map(|scalar| [scalar, -scalar]) {
            assert_eq!(sum(table.terms(&scalar)), point * scalar);
        }
    }
}

#[test]
fn a_small_order_key_verifies_nothing() {
    for point in EIGHT_TORSION {
        let key = PublicKey::from_bytes(point.compress().0);
        let r = ED25519_BASEPOINT_POINT.compress().0;
        let signature = sign(&key, Scalar::ZERO, Scalar::ONE, r, b"");
        assert!((0..2 * TIERS[0].after_checks).all(|_| !key.verifies(&[], &signature)));
    }
}
