//! The known answers of DSSE, RFC 8032, RFC 8037 and RFC 7638.
#![cfg(test)]

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_dsse::{Envelope, Jwk, KeySet, Pae, PrivateKey, Signer};
use behalf_json::Document;

#[test]
fn dsse_pae_and_envelope() {
    let expected = b"DSSEv1 29 http://example.com/HelloWorld 11 hello world";
    assert_eq!(Pae::new("http://example.com/HelloWorld", b"hello world").to_vec(), expected);
    assert_eq!(Pae::new("é", b"").to_vec(), "DSSEv1 2 é 0 ".as_bytes());
    let json = r#"{"payload": "aGVsbG8gd29ybGQ=", "payloadType": "http://example.com/HelloWorld",
        "signatures": [{"sig": "A3JqsQGtVsJ2O2xqrI5IcnXip5GToJ3F+FnZ+O88SjtR6rDAajabZKciJTfUiHqJPcIAriEGAHTVeCUjW2JIZA=="}]}"#;
    let document = Document::parse(json).unwrap();
    assert_eq!(Envelope::read(document.root()).unwrap().pae().to_vec(), expected);
}

#[test]
fn rfc_8032_section_7_1() {
    for [seed, public, message, signature] in [
        [
            "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60",
            "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a",
            "",
            "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e065224901555fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b",
        ],
        [
            "4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb",
            "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c",
            "72",
            "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00",
        ],
    ]
    .map(|case| case.map(|hex| const_hex::decode(hex).unwrap()))
    {
        let key = PrivateKey::from_seed(&seed.try_into().unwrap());
        let signed = key.sign(&message).unwrap();
        assert_eq!((&key.public_key().as_bytes()[..], &signed[..]), (&public[..], &signature[..]));
        assert!(key.public_key().verifies(&[&message], &signed));
        assert!(!key.public_key().verifies(&[&message, b"x"], &signed));
    }
}

#[test]
fn rfc_8037_appendix_a() {
    let d = "nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A";
    let jwk = format!(
        r#"{{"crv":"Ed25519","kty":"OKP","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo","d":"{d}"}}"#
    );
    let key = PrivateKey::from_jwk(jwk.as_bytes()).unwrap();
    assert_eq!(
        key.public_key().thumbprint().as_str(),
        "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
    );
    assert_eq!(
        URL_SAFE_NO_PAD
            .encode(key.sign(b"eyJhbGciOiJFZERTQSJ9.RXhhbXBsZSBvZiBFZDI1NTE5IHNpZ25pbmc").unwrap()),
        "hgyY0il_MGCjP0JzlnLWG1PPOt7-09PGcvMg3AIbQR6dWbhijcNR4ki4iylGjg5BhVsPt9g7sVvpAr_MuM0KAg"
    );
    assert_eq!(*key.expose_jwk(), jwk);
    assert!(PrivateKey::from_jwk(jwk.replace("11qY", "22qY").as_bytes()).is_err());

    let refusal = KeySet::from_json(jwk.as_bytes()).unwrap_err().to_string();
    assert!(refusal.contains("private key") && !refusal.contains(d));
    assert_eq!(format!("{key:?}"), format!("PrivateKey {{ public: {:?}, .. }}", key.public_key()));
}

#[test]
fn rfc_7638_section_3_1() {
    let jwk = r#"{"kty":"RSA","alg":"RS256","kid":"2011-04-29","e":"AQAB","n":"0vx7agoebGcQSuuPiLJXZptN9nndrQmbXEps2aiAFbWhM78LhWx4cbbfAAtVT86zwu1RK7aPFFxuhDR1L6tSoc_BJECPebWKRXjBZCiFV4n3oknjhMstn64tZ_2W-5JsGY4Hc5n9yBXArwl93lqt7_RN5w6Cf0h4QyQ5v-65YGjQR0_FDW2QvzqY368QQMicAtaSqzs8KJZgnYb9c7d0zgdAZHzu6qMQvRL5hajrn1n91CbOpbISD08qNLyrdkt-bFTWhAI4vMQFh6WeZu0fM4lFd2NcRwr3XPksINHaQ-G_xBniIqbw0Ls1jF44-csFCur-kEgU8awapJzKnqDKgw"}"#;
    let jwk = Jwk::read(Document::parse(jwk).unwrap().root()).unwrap();
    assert!(
        jwk.is_named("NzbLsXh8uDCcd-6MNwXF4W_7noWXFZAfHkxZsRGC9Xs") && jwk.is_named("2011-04-29")
    );
    assert!(!jwk.is_named("other") && jwk.ed25519().is_none());
}
