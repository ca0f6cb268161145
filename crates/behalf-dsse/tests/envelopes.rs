//! Sealing and opening in both forms.
#![cfg(test)]

use behalf_dsse::*;
use behalf_json::Document;

fn open(json: &str, payload_type: &str, key: &PrivateKey) -> Result<Sealed, String> {
    let document = Document::parse(json).unwrap();
    let envelope = Envelope::read(document.root()).map_err(|error| error.to_string())?;
    envelope.open(payload_type, key.public_key()).map_err(|error| error.to_string())
}

#[test]
fn both_forms_open_only_unchanged_and_under_their_key_and_type() {
    let [key, other] = [[1; 32], [2; 32]].map(|seed| PrivateKey::from_seed(&seed));
    let sealed = Sealed::new("t\"", r#"{ "n": 1.50, "s": "\u00e9" }"#, &key).unwrap();
    for json in [sealed.to_standard(), sealed.to_stored().unwrap()] {
        assert_eq!(open(&json, "t\"", &key), Ok(sealed.clone()));
        assert!(open(&json, "t\"", &other).unwrap_err().contains("no signature verifies"));
        assert!(open(&json, "u", &key).unwrap_err().contains("payload type"));
        let twice = json.replacen('{', r#"{"payload":"","#, 1);
        assert!(open(&twice, "t\"", &key).unwrap_err().contains("appears twice"));
    }
    assert!(open(&sealed.to_stored().unwrap().replace("1.50", "1.5"), "t\"", &key).is_err());
}

#[test]
fn sixteen_signatures_is_the_limit() {
    let key = PrivateKey::from_seed(&[1; 32]);
    let json = Sealed::new("t", "x", &key).unwrap().to_standard();
    let with = |others| open(&json.replace('[', &format!("[{}", "{},".repeat(others))), "t", &key);
    assert!(with(15).is_ok());
    assert!(with(16).unwrap_err().contains("limit of 16"));
}

#[test]
fn the_stored_form_refuses_what_it_would_change() {
    let key = PrivateKey::from_seed(&[1; 32]);
    for payload in ["{}\n", " {}", "{\n}", "{\r}", "[]", r#"{},"x":{}"#] {
        assert!(Sealed::new("t", payload, &key).unwrap().to_stored().is_err(), "{payload:?}");
    }
}

#[test]
fn an_outside_signature_is_checked_before_it_seals() {
    let key = PrivateKey::from_seed(&[1; 32]);
    let unsealed = Unsealed::new("t", "x");
    let [good, bad] = [unsealed.pae(), b"x".to_vec()].map(|message| key.sign(&message).unwrap());
    assert!(unsealed.clone().attach(key.public_key(), bad).is_err());
    assert_eq!(
        unsealed.attach(key.public_key(), good).unwrap(),
        Sealed::new("t", "x", &key).unwrap()
    );
}

#[test]
fn a_key_set_keeps_unknown_keys_and_checks_stated_thumbprints() {
    let key = PrivateKey::from_seed(&[1; 32]).public_key().clone();
    let set = |jkt: &str| {
        serde_json::json!({"keys": [{"use": "sig"}, {"jkt": jkt, "jwk": key}]}).to_string()
    };
    let read = KeySet::from_json(set(key.thumbprint().as_str()).as_bytes()).unwrap();
    assert_eq!((read.keys.len(), read.ed25519().collect()), (2, vec![&key]));
    assert_eq!(KeySet::from_json(set("x").as_bytes()), Err(JwkError::WrongThumbprint("x".into())));
}
