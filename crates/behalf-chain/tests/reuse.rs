//! What a checker remembers of one chain never decides another.
#![cfg(test)]

mod common;

use behalf_chain::Method::*;
use behalf_chain::*;
use common::*;
use serde_json::{Value, json};

#[test]
fn the_same_two_grants_are_compared_again_under_other_rules() {
    let granting = |actions: &[&str]| {
        let entries = [tools(json!({})), json!({"type": "d", "actions": actions})];
        json!({"authorization_details": entries})
    };
    let checker = Checker::new(anchors());
    for (profile, expected) in
        [(Profile::Draft, GrantNotComparable), (Profile::Behalf, AttenuationBroadened)]
    {
        let case = Case::new(profile, &[granting(&["a"]), granting(&["a", "b"])]);
        assert_eq!(methods(&checker.check(&case.embedded(), &case.evidence))[1], expected);
    }
}

#[test]
fn a_grant_is_shared_only_if_it_is_small_and_has_the_same_entries() {
    let (checker, case) = (Checker::new(anchors()), Case::new(Profile::Draft, &[json!({})]));
    let check = |entries: &Value| {
        let mut hops = case.embedded();
        let entries = entries.as_array().unwrap().iter();
        hops[0].authorization_details = entries.map(|entry| entry.clone().into()).collect();
        checker.check(&hops, &case.evidence)
    };
    let large = json!(["x".repeat(2 << 10)]);
    for (first, second, shared) in [
        (json!([1, 2]), json!([1, 2]), true),
        (json!([1, 2]), json!([12]), false),
        (large.clone(), large, false),
    ] {
        let [a, b] = [&first, &second].map(check);
        assert_eq!(std::ptr::eq(a.leaf_grant().unwrap(), b.leaf_grant().unwrap()), shared);
    }
}

#[test]
#[cfg(feature = "oidc")]
fn each_login_is_checked_under_its_own_key_and_algorithm() {
    use josekit::jwk::{Jwk, alg::ec::EcCurve};

    let keys = [(); 2].map(|()| Jwk::generate_ec_key(EcCurve::P256).unwrap());
    let public = keys.each_ref().map(|key| key.to_public_key().unwrap());
    let pin = patched(json!(PROVIDER.pin()), &json!({"jwks": {"keys": public}})).to_string();
    let identity_providers = vec![serde_json::from_str(&pin).unwrap()];
    let checker = Checker::new(Anchors { identity_providers, ..Anchors::default() });
    for (key, alg, expected) in [
        (0, "ES256", OidcNonceBinding),
        (1, "ES256", OidcNonceBinding),
        (0, "none", RootPredicateFailed),
    ] {
        let signer = josekit::jws::ES256.signer_from_jwk(&keys[key]).unwrap();
        let (header, claims) = (json!({"alg": alg}).to_string(), login_claims().to_string());
        let login = behalf_testkit::jws(&header, &claims, |input| signer.sign(input)).unwrap();
        let case = Case::new(Profile::Behalf, &[json!({"$login": login})]);
        assert_eq!(methods(&checker.check(&case.embedded(), &case.evidence)), [expected]);
    }
}
