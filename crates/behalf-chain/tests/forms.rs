//! The form of a chain and of its tokens, and how an embedded hop must agree with its token.
#![cfg(test)]

mod common;

use behalf_chain::Method::*;
use behalf_chain::Profile::{Behalf, Draft};
use behalf_chain::*;
use behalf_digest::Digest;
use behalf_dsse::{PublicKey, SignError, Signature, Signer};
use behalf_receipt::AttenuationFlag;
use behalf_testkit::{T0, decoded, key};
use common::*;
use serde_json::{Value, json};

fn token(patch: Value) -> String {
    Case::new(Draft, &[patch]).tokens.remove(0)
}

#[test]
fn a_chain_travels_with_its_version_and_only_whole() {
    let chain = Chain::from_tokens([token(json!({}))], None).unwrap();
    let text = chain.to_json().unwrap();
    assert_eq!(Chain::from_json(text.as_bytes()).unwrap().hops(), chain.hops());
    let with = |patch| patched(serde_json::from_str(&text).unwrap(), &patch).to_string();
    for text in [
        with(json!({"schema_version": "behalf.sh/aat-chain/v2"})),
        with(json!({"hops": []})),
        with(json!({"hops": [{}]})),
        text.replacen('{', r#"{"x":1,"x":2,"#, 1),
    ] {
        assert_eq!(Chain::from_json(text.as_bytes()).unwrap_err().method(), MalformedHop, "{text}");
    }
    assert_eq!(chain.asserting(holder(1).public_key(), "helper").to_json(), None);
}

#[test]
fn a_token_repeats_no_name_and_spells_its_parent_as_a_digest() {
    let sound = token(json!({}));
    let repeating = |json: &str| json.replacen('{', r#"{"x":1,"x":2,"#, 1);
    assert!(is_hop_token(&sound));
    for text in [
        token(json!({"$header": repeating(EDDSA)})),
        sign(EDDSA, &repeating(&decoded(&sound)[1]), &key("issuer")),
        token(json!({"par_hash": "x"})),
    ] {
        assert!(!is_hop_token(&text), "{:?}", decoded(&text));
    }
}

#[test]
fn a_hop_neither_changes_nor_leaves_out_a_claim() {
    let trigger = |kind| json!({"kind": kind, "descriptor_digest": Digest::ZERO});
    let rows = [
        json!({"trigger": trigger("schedule"), "$hop": {"trigger": null}}),
        json!({"trigger": trigger("schedule"), "$hop": {"trigger": trigger("webhook")}}),
        json!({"$hop": {"root_principal_binding": {"id_token_ref": Digest::ZERO}}}),
        json!({"verification": {"status": "broken"}}),
        json!({"attenuation_flag": "unknown", "$hop": {"attenuation_flag": "unchanged"}}),
    ];
    expect_leaves(Behalf, &rows.map(|patch| (json!([patch]), MalformedHop)));
}

#[test]
fn only_the_recorder_says_what_was_found_of_a_hop() {
    let boasting = token(json!({"attenuation_flag": "attenuated"}));
    assert_eq!(Chain::from_tokens([boasting], None).unwrap().hops()[0].attenuation_flag, None);

    let granting = |x| json!({"authorization_details": [{"type": "d", "actions": ["a"], "x": x}]});
    let chain = Chain::from_tokens(Case::new(Behalf, &[granting(1), granting(2)]).tokens, None);
    let hops = chain.unwrap().embed(&Checker::new(anchors()), &now(), &Possession::Unproved);
    assert_eq!(hops[1].attenuation_flag, Some(AttenuationFlag::Unknown));
}

#[test]
fn an_asserted_hop_whose_token_is_malformed_conceals_a_break() {
    let checked = Case::new(Behalf, &[json!({"$token": "text"})]).check();
    let verdicts = checked.verdicts(&now(), None, &Possession::TakenOnTrust);
    assert_eq!(checked.concealed_break(&verdicts).map(|(hop, _)| hop), Some(0));
}

#[test]
fn the_gate_names_what_has_the_wrong_form() {
    let sound = token(json!({}));
    for (token, arguments, claims, cause) in [
        (&token(json!({"par_hash": Digest::ZERO})), "{}", "{}", "not in the draft's profile"),
        (&sound, r#"{"x":1,"x":2}"#, "{}", "in the arguments"),
        (&sound, "{}", "[]", "not a JSON object"),
    ] {
        let call = Call { tool: "t", arguments: arguments.as_bytes() };
        let proof = sign(EDDSA, claims, &holder(0));
        let denial = Gate::new(anchors()).authorize(&[token], call, &proof, &now()).unwrap_err();
        assert!(denial.to_string().contains(cause), "{denial}");
    }
}

#[test]
fn nothing_is_minted_by_a_signer_that_uses_another_key() {
    struct Mistaken(PublicKey);
    impl Signer for Mistaken {
        fn public_key(&self) -> &PublicKey {
            &self.0
        }

        fn sign(&self, message: &[u8]) -> Result<Signature, SignError> {
            Signer::sign(&key("other"), message)
        }
    }
    let signer = Mistaken(key("issuer").public_key().clone());
    let terms = Terms::new("root", [tools(json!({}))], T0 + 60);
    let minted = Chain::from_issuer(ISSUER, &signer, holder(0).public_key(), &terms, &now());
    assert!(matches!(minted, Err(MintError::Sign(SignError::WrongSignature(_)))), "{minted:?}");
}

#[test]
fn no_root_is_minted_from_a_login_that_lacks_a_claim_or_is_too_large() {
    let terms = Terms::new("root", [tools(json!({}))], T0 + 60);
    for patch in [json!({"iss": null}), json!({"iat": null}), json!({"x": "x".repeat(64 << 10)})] {
        let login = PROVIDER.sign(&patched(login_claims(), &patch).to_string()).unwrap();
        let minted = Chain::from_login(&holder(0), &login, &Anchors::default(), &terms, &now());
        let Err(MintError::Broken { verdict, .. }) = minted else { panic!("{minted:?}") };
        assert_eq!(verdict.method(), RootPredicateFailed);
    }
}
