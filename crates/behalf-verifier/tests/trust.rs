//! What a trust file may hold, and which keys it makes trusted.
#![cfg(test)]

mod common;

use behalf_chain::{IdentityProvider, TokenIssuer};
use behalf_log::tlog::VerifierKey;
use behalf_testkit::key;
use behalf_verifier::*;
use common::*;
use serde_json::json;

#[test]
fn a_file_of_the_wrong_kind_is_named() {
    let jwk = json!(key("any").public_key());
    let private = json!({"keys": [with(jwk.clone(), "/d", json!("secret"))]}).to_string();
    let keys = json!({"keys": [jwk]}).to_string();
    let as_trust = |file: &[u8]| Trust::from_json(file).unwrap_err();
    assert!(matches!(as_trust(b"[]"), TrustError::Json(_)));
    assert!(matches!(as_trust(br#"{"emitters":{"keys":[],"x":1,"x":2}}"#), TrustError::Json(_)));
    assert!(matches!(as_trust(b"{\xff}"), TrustError::NotText));
    assert!(matches!(as_trust(b"-----BEGIN PRIVATE KEY-----"), TrustError::PrivatePem));
    assert!(matches!(as_trust(private.as_bytes()), TrustError::Key(_)));
    assert!(matches!(as_trust(keys.as_bytes()), TrustError::WrongKind(_)));
    let as_keys = Trust::nothing().pin_emitters_from(WORLD.trust_file());
    assert!(matches!(as_keys, Err(TrustError::WrongKind(_))));
}

#[test]
fn a_provider_is_merged_only_with_the_same_issuer_and_clients() {
    let pin = || WORLD.provider.pin().clone();
    for (provider, expected) in [
        (pin(), 1),
        (IdentityProvider { issuer: "https://other.test".into(), ..pin() }, 2),
        (IdentityProvider { audiences: vec!["other".into()], ..pin() }, 2),
    ] {
        let mut trust = trust();
        trust.pin_identity_provider(provider);
        assert_eq!(trust.anchors().identity_providers.len(), expected);
    }
}

#[test]
fn unpinning_removes_what_is_named_and_nothing_else() {
    for (name, expected) in [
        (WORLD.emitters[0].public_key().thumbprint().to_string(), [5, 1, 1, 1]),
        (WORLD.vkey.name().into(), [6, 0, 1, 1]),
        (WORLD.vkey.to_string(), [6, 0, 1, 1]),
        (WORLD.provider.pin().issuer.clone(), [6, 1, 0, 1]),
        ("urn:tokens".into(), [6, 1, 1, 0]),
    ] {
        let mut trust = trust();
        trust.pin_token_issuer(TokenIssuer::new("urn:tokens", []));
        assert!(trust.unpin(&name) && !trust.unpin(&name), "{name}");
        let chain::Anchors { identity_providers: providers, token_issuers } = trust.anchors();
        let left =
            [trust.emitters().count(), trust.logs().len(), providers.len(), token_issuers.len()];
        assert_eq!(left, expected, "{name}");
    }
}

#[test]
fn a_log_key_vouches_only_for_the_origin_that_it_is_pinned_for() {
    let mut trust = trust();
    trust.unpin(WORLD.vkey.name());
    trust.pin_log(VerifierKey::new("other.test", WORLD.log_key.public_key().clone()).unwrap());
    let verifier = Verifier::new(trust);
    for report in [
        verifier.verify(export(&[receipt(0)]).as_bytes()),
        verifier.verify_log(log_of(&[stored(&receipt(0))]), None),
    ] {
        assert_eq!(report.verdict(), Verdict::Unverifiable);
    }
}

#[test]
fn embedded_keys_are_not_accepted_for_a_log_that_is_pinned() {
    let entries = [stored(&receipt(0))];
    let mut carried = Carried::default();
    (carried.origin, carried.keys) = (Some(WORLD.vkey.name().into()), WORLD.header([]).keys);
    for (pinned, expected) in [(false, Verdict::Intact), (true, Verdict::Unverifiable)] {
        let mut trust = Trust::nothing();
        trust.dangerously_accept_embedded_keys();
        if pinned {
            trust.pin_log(WORLD.vkey.clone());
        }
        let verifier = Verifier::new(trust);
        let proof = serde_json::from_str(&proof_of(&entries[0])).unwrap();
        let proof = with(proof, "/log_key", json!(WORLD.vkey)).to_string();
        for report in
            [verifier.verify_log(log_of(&entries), None), verifier.verify(proof.as_bytes())]
        {
            assert_eq!(report.verdict(), expected);
            assert_eq!(skipped(&report, Unchecked::KeyOwnership), !pinned);
        }
        assert_eq!(verifier.inspect(&entries, &carried)[0].is_some(), !pinned);
    }
}

#[test]
fn only_what_a_trusted_key_signed_is_counted_kept_or_shown() {
    let text = export(&[receipt(0), opaque(1), with(receipt(2), "/kind", json!(1))]);
    for (trust, standing, expected) in [(trust(), 1, vec![0, 1]), (Trust::nothing(), 0, vec![])] {
        let (verifier, mut kept, mut shown) = (Verifier::new(trust), vec![], vec![]);
        let report = verifier.verify_keeping(text.as_bytes(), &mut |index, _, _| {
            kept.push(index);
            Ok(())
        });
        let scanned = verifier.scan_export(text.as_bytes(), &mut |place, _| {
            shown.push(place.index);
            Ok(())
        });
        assert_eq!((report.standing.asserted, &kept, &shown), (standing, &expected, &expected));
        assert_eq!(scanned.report, report);
    }
}

#[test]
fn a_report_with_no_signer_is_not_intact() {
    assert_eq!(Report::default().verdict(), Verdict::Unverifiable);
}

#[test]
fn a_known_key_hint_with_a_bad_signature_is_an_edit() {
    let [own, unknown] = [&WORLD.emitters[0], &key("unknown")]
        .map(|key| format!(r#""jkt":"{}""#, key.public_key().thumbprint()));
    let report = verifier().verify(stored(&receipt(0)).replace(&own, &unknown).as_bytes());
    assert_eq!(findings(&report), ["content@0"]);
}

#[test]
fn a_mistyped_member_of_an_issuer_or_a_key_is_named() {
    for (file, cause) in [
        (json!({"token_issuers": [{"issuer": "urn:tokens", "jwk": {}}]}), "`jwk`"),
        (json!({"emitters": {"keys": [{"kyt": "OKP", "crv": "Ed25519"}]}}), "\"kty\""),
        (json!({"emitters": {"keys": [{"kty": "OKP", "curve": "Ed25519"}]}}), "\"crv\""),
    ] {
        let error = Trust::from_json(file.to_string()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
