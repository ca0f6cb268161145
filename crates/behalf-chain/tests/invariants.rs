//! I1 to I5 and a hop's form, in both profiles.
#![cfg(test)]

mod common;

use behalf_chain::Method::*;
use behalf_chain::Profile::{Behalf, Draft};
use behalf_chain::{Anchors, Possession, TokenIssuer};
use behalf_digest::Digest;
use behalf_receipt::{AttenuationFlag, Status};
use behalf_testkit::{T0, key};
use common::*;
use serde_json::{Value, json};

#[test]
fn a_child_answers_to_its_parent() {
    let private = patched(json!(holder(1).public_key()), &json!({"d": b64([1; 32])}));
    let unknown = |n| json!({"authorization_details": constrained(&json!({"constraint_type": n}))});
    let rows = [
        (json!([{}, {}, {"unheard_of": 1}]), ParentSignature),
        (json!([{}, {"$header": r#"{"alg":"Ed25519","typ":"x"}"#}]), ParentSignature),
        (json!([{}, {"$signer": "hop 1"}]), SignatureInvalid),
        (json!([{}, {"$header": r#"{"alg":"none"}"#}]), SignatureInvalid),
        (json!([{}, {"iss": ISSUER}]), SignatureInvalid),
        (json!([{"$withheld": 1}, {"$signer": "hop 1"}]), SignatureInvalid),
        (json!([{}, {"del_depth": 2}]), DepthInvariant),
        (json!([{}, {"del_max_depth": 1}]), ParentSignature),
        (json!([{}, {"del_max_depth": 0}]), DepthInvariant),
        (json!([{}, {"del_max_depth": 65}]), DepthInvariant),
        (json!([{}, {"exp": T0 + 601}]), ExpiryInvariant),
        (json!([{}, {"exp": T0 + 1}]), ParentSignature),
        (json!([{}, {"exp": T0}]), ExpiryInvariant),
        (json!([{}, {"iat": T0 - 61}]), ExpiryInvariant),
        (json!([{}, {"iat": T0 + 30}]), ParentSignature),
        (json!([{}, {"iat": T0 + 31}]), ExpiryInvariant),
        (json!([{}, {"iat": 1e300}]), ExpiryInvariant),
        (json!([{}, {"iat": T0 + 5, "exp": T0 + 5}]), ExpiryInvariant),
        (json!([{}, {"authorization_details": [tools(json!({"u": {}}))]}]), AttenuationBroadened),
        (json!([unknown("a"), unknown("b")]), GrantNotComparable),
        (json!([{}, {"jti": "hop-0"}]), MalformedHop),
        (json!([{}, {}, {"jti": "hop-0"}]), MalformedHop),
        (json!([{}, {"cnf": {"jwk": private}}]), MalformedHop),
        (json!([{}, {"cnf": {"jwk": small_order_key()}}]), MalformedHop),
        (json!([{}, {"cnf": {"jwk": p256()}}]), UnsupportedKeyType),
        (json!([{}, {"cnf": {"jwk": {}}}, {}]), UnsupportedKeyType),
        (json!([{}, {"$withheld": 1}]), NoSignature),
        (json!([{}, {"$withheld": 1, "$signer": "hop 1"}]), NoSignature),
        (json!([{}, {"$withheld": 1, "exp": T0 + 601}]), ExpiryInvariant),
        (json!([{}, {"$hop": {"verification": {"status": "verified"}}}]), NoSignature),
        (json!([{"$withheld": 1}, {}]), ParentUnverified),
        (json!([{"$signer": "other"}, {}, {}]), ParentUnverified),
    ];
    PROFILES.into_iter().for_each(|profile| expect_leaves(profile, &rows));
}

#[test]
fn a_token_must_be_well_formed_and_say_what_its_hop_says() {
    let mut patches = vec![
        json!({"$token": "a.b"}),
        json!({"$token": sign(EDDSA, "[]", &holder(0))}),
        json!({"$header": r#"{"alg":"EdDSA","crit":[]}"#}),
        json!({"$header": r#"{"alg":"none","alg":"EdDSA"}"#}),
        json!({"$header": r#"{"alg":"EdDSA","kid":1}"#}),
        json!({"$header": "{}"}),
        json!({"par_hash": "short"}),
        json!({"par_hash": null, "$hop": {"par_hash": Digest::ZERO}}),
        json!({"iss": 1}),
        json!({"iat": "now"}),
        json!({"carriage_route": "a", "$hop": {"carriage_route": "b"}}),
        json!({"credential": patched(credential(), &json!({"id": "x"})), "$hop": {"credential": credential()}}),
    ];
    let others = json!({"del_depth": 2, "del_max_depth": 3, "exp": T0 + 9, "jti": "x",
        "cnf": {"jwk": holder(9).public_key()}, "authorization_details": [tools(json!({}))],
        "par_hash": Digest::ZERO});
    for (name, other) in others.as_object().unwrap() {
        patches.extend([json!({name: null}), json!({"$hop": {name: other}})]);
    }
    let mut rows = Vec::from_iter(patches.iter().map(|patch| (json!([{}, patch]), MalformedHop)));
    rows.push((json!([{}, {"$hop": {"carriage_route": "b", "del_depth": 1.0}}]), ParentSignature));
    PROFILES.into_iter().for_each(|profile| expect_leaves(profile, &rows));
}

#[test]
fn the_profiles_differ() {
    let (hex, base64) = (Digest::of("x"), b64(Digest::of("x").as_bytes()));
    let trigger = json!({"kind": "schedule", "descriptor_digest": hex});
    let granting = |entries: Value| json!({"authorization_details": entries});
    let (none, empty) = (granting(json!([])), tools(json!({})));
    for (patches, behalf, draft) in [
        (json!([{}]), OidcNonceBinding, TrustAnchor),
        (json!([{"$signer": "other"}]), SignatureInvalid, SignatureInvalid),
        (json!([{"$header": r#"{"alg":"HS256"}"#}]), SignatureInvalid, SignatureInvalid),
        (json!([{"iss": "https://other.test"}]), OidcNonceBinding, RootMaterialIncomplete),
        (json!([{"trigger": trigger}]), NoRootMaterial, NoRootMaterial),
        (json!([{"$hop": {"trigger": trigger}}]), MalformedHop, NoRootMaterial),
        (json!([{"exp": T0 - 60 + DAYS_90}]), OidcNonceBinding, TrustAnchor),
        (json!([{"exp": T0 - 59 + DAYS_90}]), OidcNonceBinding, ExpiryInvariant),
        (json!([{"iat": -1e300}]), OidcNonceBinding, ExpiryInvariant),
        (json!([{}, {"iss": null}]), ParentSignature, MalformedHop),
        (json!([{}, {"iat": null}]), ParentSignature, MalformedHop),
        (json!([{}, {"jti": ""}]), ParentSignature, MalformedHop),
        (json!([{}, {"credential": null}]), MalformedHop, ParentSignature),
        (json!([{}, {"par_hash": hex}]), ParHashMismatch, MalformedHop),
        (
            json!([{}, {"par_hash": base64, "$hop": {"par_hash": hex}}]),
            MalformedHop,
            ParHashMismatch,
        ),
        (json!([none]), OidcNonceBinding, MalformedHop),
        (json!([{}, none]), ParentSignature, MalformedHop),
        (json!([{}, none, granting(json!([empty]))]), ParentSignature, ParentSignature),
        (json!([{}, granting(json!([empty, empty]))]), AttenuationBroadened, MalformedHop),
        (
            json!([{}, granting(json!([empty, {"type": "new"}]))]),
            AttenuationBroadened,
            GrantNotComparable,
        ),
    ] {
        expect_leaves(Behalf, &[(patches.clone(), behalf)]);
        expect_leaves(Draft, &[(patches, draft)]);
    }
    expect_leaves(Behalf, &[(json!([{"par_hash": hex}]), ParHashMismatch)]);
    expect_leaves(Draft, &[(json!([{"par_hash": b64([0; 32])}]), ParHashMismatch)]);
    assert_eq!(Case::new(Draft, &[none, json!({})]).methods()[0], MalformedHop);
}

#[test]
fn the_hops_before_choose_the_rules_for_a_grant() {
    let whole = json!({"type": "sh.behalf/root-delegation/v1"});
    let granting = |entries: Value| json!({"authorization_details": entries});
    let sole = granting(json!([whole]));
    let hidden = json!({"$withheld": 1, "authorization_details": [{"type": "new"}]});
    expect_leaves(
        Behalf,
        &[
            (json!([sole, sole, {}]), ParentSignature),
            (json!([granting(json!([whole, {"type": "x"}])), sole, {}]), AttenuationBroadened),
            (json!([granting(json!([whole, tools(json!({}))])), {}]), AttenuationBroadened),
            (
                json!([granting(json!([patched(whole, &json!({"x": 1}))])), {}]),
                AttenuationBroadened,
            ),
            (json!([{"$withheld": 1}, hidden]), NoSignature),
            (json!([{"$withheld": 1, "authorization_details": []}, hidden]), AttenuationBroadened),
        ],
    );
}

#[test]
fn a_draft_root_needs_a_pinned_ed25519_key() {
    let own = patched(json!(key("issuer").public_key()), &json!({"kid": "k"}));
    let other = json!(key("other").public_key());
    for (header, keys, expected) in [
        (json!({"kid": "k"}), json!([other, own]), TrustAnchor),
        (json!({"kid": key("issuer").public_key().thumbprint()}), json!([own]), TrustAnchor),
        (json!({}), json!([p256(), other, own]), TrustAnchor),
        (json!({"kid": "j"}), json!([own]), RootMaterialIncomplete),
        (json!({}), json!([other]), SignatureInvalid),
        (json!({}), json!([p256()]), UnsupportedKeyType),
        (json!({"alg": "ES256"}), json!([own, p256()]), UnsupportedKeyType),
    ] {
        let header = patched(json!({"alg": "EdDSA"}), &header).to_string();
        let pin = json!({"issuer": ISSUER, "jwks": {"keys": keys}}).to_string();
        let pin: TokenIssuer = serde_json::from_str(&pin).unwrap();
        let anchors = Anchors { token_issuers: vec![pin], ..Anchors::default() };
        let case = Case::new(Draft, &[json!({"$header": header})]);
        assert_eq!(case.root_under(anchors), expected, "{header} {keys}");
    }
}

#[test]
fn a_break_is_concealed_unless_recorded_or_tokenless_and_asserted() {
    for (status, withheld, concealed) in [
        ("verified", None, true),
        ("verified", Some(1), true),
        ("asserted", None, true),
        ("asserted", Some(1), false),
        ("broken", None, false),
    ] {
        let mut case = Case::new(Behalf, &[json!({}), json!({"exp": T0, "$withheld": withheld})]);
        case.hops[1]["verification"]["status"] = json!(status);
        let checked = case.check();
        let verdicts = checked.verdicts(&now(), None, &Possession::TakenOnTrust);
        let found = checked.concealed_break(&verdicts).map(|(hop, it)| (hop, it.method()));
        assert_eq!(found, concealed.then_some((1, ExpiryInvariant)), "{status} {withheld:?}");
    }
}

#[test]
fn verdicts_are_recorded_with_each_grants_relation() {
    let narrow = json!({"authorization_details": []});
    let case = Case::new(Behalf, &[json!({}), json!({}), narrow, json!({})]);
    let (checked, mut hops) = (case.check(), case.embedded());
    checked.record(&mut hops, &checked.verdicts(&now(), None, &Possession::Unproved));
    let found = hops.iter().map(|hop| {
        (hop.verification.status, hop.verification.method.as_deref().unwrap(), hop.attenuation_flag)
    });
    assert_eq!(
        Vec::from_iter(found),
        [
            (Status::Verified, "oidc-nonce-binding", None),
            (Status::Verified, "aat-jws-ed25519", Some(AttenuationFlag::Unchanged)),
            (Status::Verified, "aat-jws-ed25519", Some(AttenuationFlag::Attenuated)),
            (Status::Broken, "broken: attenuation broadened", None),
        ]
    );
}
