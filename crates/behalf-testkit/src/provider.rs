use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_chain::IdentityProvider;
use behalf_digest::Digest;
use behalf_dsse::PublicKey;
use openssl::bn::{BigNum, BigNumContext};
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::rsa::RsaPrivateKeyBuilder;
use serde_json::{Value, json};

use crate::{T0, jws, unix_now};

const ISSUER: &str = "https://login.example.test";
const CLIENT: &str = "behalf-cli";

/// An identity provider in memory. It signs with RS256, as most real ones do.
#[derive(Debug)]
pub struct Provider {
    key: PKey<Private>,
    pin: IdentityProvider,
}

impl Provider {
    /// The provider, whose key is the same every time.
    pub fn new() -> Result<Self> {
        let (mut context, one) = (BigNumContext::new()?, BigNum::from_u32(1)?);
        let (p, q, e) =
            (prime("p", &mut context)?, prime("q", &mut context)?, BigNum::from_u32(65_537)?);
        let inverse = |of: &BigNum, modulus: &BigNum, context: &mut BigNumContext| {
            let mut inverse = BigNum::new()?;
            inverse.mod_inverse(of, modulus, context).map(|()| inverse)
        };
        let (n, p_less, q_less) = (&p * &q, &p - &one, &q - &one);
        let (d, q_inverse) =
            (inverse(&e, &(&p_less * &q_less), &mut context)?, inverse(&q, &p, &mut context)?);
        let (dp, dq) = (&d % &p_less, &d % &q_less);
        let jwk = json!({"kty": "RSA", "kid": "rsa-1", "e": "AQAB", "n": URL_SAFE_NO_PAD.encode(n.to_vec())});
        let rsa = RsaPrivateKeyBuilder::new(n, e, d)?
            .set_factors(p, q)?
            .set_crt_params(dp, dq, q_inverse)?
            .build();
        let pin = json!({"issuer": ISSUER, "audiences": [CLIENT], "jwks": {"keys": [jwk]}});
        Ok(Self { key: PKey::from_rsa(rsa)?, pin: serde_json::from_str(&pin.to_string())? })
    }

    /// Its entry in a trust file.
    pub fn pin(&self) -> &IdentityProvider {
        &self.pin
    }

    /// The claims of a login by `subject` on `device`, an hour before [`T0`].
    pub fn claims(subject: &str, device: &PublicKey) -> Value {
        json!({"aud": CLIENT, "exp": T0 - 3000, "iat": T0 - 3600, "iss": ISSUER, "nonce": device.thumbprint(), "sub": subject})
    }

    /// The ID token of a login by `subject` on `device`, just now.
    pub fn fresh_token(&self, subject: &str, device: &PublicKey) -> Result<String> {
        let (nonce, now) = (device.thumbprint(), unix_now());
        let claims = json!({"aud": CLIENT, "exp": now + 600, "iat": now, "iss": ISSUER, "nonce": nonce, "sub": subject});
        self.sign(&claims.to_string())
    }

    /// An ID token with these claims.
    pub fn sign(&self, claims: &str) -> Result<String> {
        let mut signer = openssl::sign::Signer::new(MessageDigest::sha256(), &self.key)?;
        Ok(jws(r#"{"alg":"RS256","typ":"JWT","kid":"rsa-1"}"#, claims, |input| {
            signer.sign_oneshot_to_vec(input)
        })?)
    }
}

/// The first prime from a 1024-bit number that `label` gives.
fn prime(label: &str, context: &mut BigNumContext) -> Result<BigNum> {
    let bytes: Vec<_> =
        (0..4).flat_map(|part| *Digest::of(format!("{label} {part}")).as_bytes()).collect();
    let mut candidate = BigNum::from_slice(&bytes)?;
    [0, 1022, 1023].into_iter().try_for_each(|bit| candidate.set_bit(bit))?;
    while !candidate.is_prime_fasttest(1, context, true)? {
        candidate.add_word(2)?;
    }
    Ok(candidate)
}
