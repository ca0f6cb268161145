//! A behalf root: its ID token, and the login statement that may stand in for its token.
#![cfg(test)]
#![cfg(feature = "oidc")]

mod common;

use behalf_chain::Method::*;
use behalf_chain::Profile::{Behalf, Draft};
use behalf_chain::*;
use behalf_digest::Digest;
use behalf_dsse::Sealed;
use behalf_testkit::{T0, jws, key};
use common::*;
use josekit::jwk::Jwk;
use josekit::jwk::alg::{ec::EcCurve, ed::EdCurve};
use josekit::jws::{self as jose, JwsSigner};
use serde_json::{Value, json};

fn under_keys(login: &str, keys: Value) -> Method {
    let pin = patched(json!(PROVIDER.pin()), &json!({"jwks": {"keys": keys}})).to_string();
    let identity_providers = vec![serde_json::from_str(&pin).unwrap()];
    Case::new(Behalf, &[json!({"$login": login})])
        .root_under(Anchors { identity_providers, ..Anchors::default() })
}

#[test]
fn only_the_listed_algorithms_vouch() {
    let rsa = Jwk::generate_rsa_key(2048).unwrap();
    let [p256, p384, p521, k256] =
        [EcCurve::P256, EcCurve::P384, EcCurve::P521, EcCurve::Secp256k1]
            .map(|curve| Jwk::generate_ec_key(curve).unwrap());
    let [ed25519, ed448] =
        [EdCurve::Ed25519, EdCurve::Ed448].map(|it| Jwk::generate_ed_key(it).unwrap());
    macro_rules! rows {
        ($($alg:ident $key:ident $expected:ident),*) => {
            [$((Box::new(jose::$alg.signer_from_jwk(&$key).unwrap()) as Box<dyn JwsSigner>, &$key, $expected)),*]
        };
    }
    let (good, bad) = (OidcNonceBinding, RootPredicateFailed);
    for (signer, key, expected) in rows![
        RS256 rsa good, RS384 rsa good, RS512 rsa good, PS256 rsa good, PS384 rsa good,
        PS512 rsa good, ES256 p256 good, ES384 p384 good, EdDSA ed25519 good, EdDSA ed448 good,
        ES512 p521 bad, ES256K k256 bad
    ] {
        let (alg, claims) = (signer.algorithm().name(), login_claims().to_string());
        let keys = json!([{"use": "sig"}, key.to_public_key().unwrap()]);
        let login = |alg, sign: &dyn Fn(&[u8]) -> Result<Vec<u8>, _>| {
            under_keys(&jws(&json!({"alg": alg}).to_string(), &claims, sign).unwrap(), keys.clone())
        };
        assert_eq!(login(alg, &|input| signer.sign(input)), expected, "{alg}");
        assert_eq!(login(alg, &|_| signer.sign(b"other")), bad, "{alg}");
        assert_eq!(login(alg, &|_| Ok(vec![])), bad, "{alg}");
        for refused in ["none", "HS256"] {
            assert_eq!(login(refused, &|input| signer.sign(input)), bad, "{alg} as {refused}");
        }
    }
}

#[test]
fn a_small_order_key_vouches_for_nothing() {
    let signature = [identity_point(), [0; 32]].concat();
    let login = jws(EDDSA, &login_claims().to_string(), |_| Ok::<_, ()>(signature)).unwrap();
    assert_eq!(under_keys(&login, json!([small_order_key()])), RootPredicateFailed);
}

#[test]
fn a_pinned_key_is_judged_by_the_members_that_bear_on_signing() {
    let login = PROVIDER.sign(&login_claims().to_string()).unwrap();
    for (patch, expected) in [
        (json!({"alg": "RS256", "use": "sig"}), OidcNonceBinding),
        (json!({"x5t": "AA==", "x5c": ["not base64"]}), OidcNonceBinding),
        (json!({"kid": "retired"}), RootMaterialIncomplete),
        (json!({"alg": "PS256"}), RootPredicateFailed),
        (json!({"use": "enc"}), RootPredicateFailed),
        (json!({"key_ops": ["encrypt"]}), RootPredicateFailed),
    ] {
        let key = patched(json!(PROVIDER.pin().jwks.keys[0]), &patch);
        assert_eq!(under_keys(&login, json!([key])), expected, "{patch}");
    }
}

#[test]
fn the_claims_must_be_pinned_fresh_and_bear_out_the_credential() {
    let other_subject = format!("oidc-sub-digest:{}", Digest::of("x"));
    for (claims, stated, expected) in [
        (json!({"aud": ["x", "behalf-cli"], "azp": "behalf-cli"}), json!({}), OidcNonceBinding),
        (json!({"exp": 1e300}), json!({}), OidcNonceBinding),
        (json!({"iat": T0 + 30}), json!({}), OidcNonceBinding),
        (json!({"iat": T0 - DAYS_90}), json!({}), OidcNonceBinding),
        (
            json!({"amr": ["a", "b"], "auth_time": 5}),
            json!({"amr": ["b", "a"], "auth_time": 5}),
            OidcNonceBinding,
        ),
        (json!({"iss": "https://other.test", "nonce": "x"}), json!({}), RootMaterialIncomplete),
        (json!({"aud": null}), json!({}), RootMaterialIncomplete),
        (json!({"aud": "x"}), json!({}), RootMaterialIncomplete),
        (json!({"azp": "x"}), json!({}), RootMaterialIncomplete),
        (json!({"iat": T0 + 31}), json!({}), RootMaterialIncomplete),
        (json!({"iat": T0 - DAYS_90 - 1}), json!({}), RootMaterialIncomplete),
        (json!({"iat": 1e300}), json!({}), RootMaterialIncomplete),
        (json!({"iat": -1e300}), json!({}), RootMaterialIncomplete),
        (json!({}), json!({"id": "ada"}), RootMaterialIncomplete),
        (json!({"nonce": "x"}), json!({"id": "ada"}), RootPredicateFailed),
        (json!({"nonce": null}), json!({}), RootPredicateFailed),
        (json!({"sub": null}), json!({}), RootPredicateFailed),
        (json!({"iat": null}), json!({}), RootPredicateFailed),
        (json!({}), json!({"issuer": "x"}), RootPredicateFailed),
        (json!({}), json!({"id": other_subject}), RootPredicateFailed),
        (json!({}), json!({"amr": []}), RootPredicateFailed),
        (json!({}), json!({"auth_time": 5}), RootPredicateFailed),
        (json!({"amr": ["a", "b"]}), json!({"amr": ["a"]}), RootPredicateFailed),
        (json!({"auth_time": 4}), json!({"auth_time": 5}), RootPredicateFailed),
    ] {
        let login = PROVIDER.sign(&patched(login_claims(), &claims).to_string()).unwrap();
        let root = json!({"$login": login, "credential": patched(credential(), &stated)});
        assert_eq!(Case::new(Behalf, &[root]).methods(), [expected], "{claims} {stated}");
    }
}

#[test]
fn the_binding_must_name_the_key_and_a_readable_token() {
    let repeated = login_claims().to_string().replacen('{', r#"{"sub":"eve","#, 1);
    let [own, other] = [0, 1].map(|position| holder(position).public_key().thumbprint());
    let bound = |binding| json!([{"root_principal_binding": binding}]);
    expect_leaves(
        Behalf,
        &[
            (json!([{"$login": PROVIDER.sign(&repeated).unwrap()}]), RootPredicateFailed),
            (json!([{"$login": "text"}]), RootPredicateFailed),
            (bound(json!(null)), NoRootMaterial),
            (bound(json!({"nonce": own, "device_jkt": own})), NoRootMaterial),
            (bound(json!({"id_token_ref": Digest::ZERO})), RootMaterialIncomplete),
            (bound(json!({"nonce": other})), RootPredicateFailed),
            (bound(json!({"device_jkt": other})), RootPredicateFailed),
        ],
    );
}

/// Evidence that can be searched, as an export's can.
struct Export(Vec<String>);

impl Evidence for Export {
    fn find(&self, digest: &Digest) -> Found<'_> {
        self.0.find(digest)
    }

    fn tokens_with_jti(&self, jti: &str) -> Vec<&str> {
        let claims_it = |token: &&str| unverified_jti(token).as_deref() == Some(jti);
        self.0.iter().map(String::as_str).filter(claims_it).collect()
    }
}

const STATEMENT: &str = "application/vnd.behalf.root-delegation+json";

/// A chain whose root refers to a login statement. `patches` has the statement's patch first.
fn stated(patches: &Value) -> Case {
    let (patch, hops) = patches.as_array().unwrap().split_first().unwrap();
    let mut hops = hops.to_vec();
    if hops[0]["authorization_details"].is_null() {
        hops[0]["authorization_details"] = json!([{"type": "sh.behalf/root-delegation/v1"}]);
    }
    let mut case = Case::new(Behalf, &hops);
    let payload =
        json!({"jti": "hop-0", "exp": T0 + 600, "id_token_digest": Digest::of(&case.evidence[0])});
    let signer = key(patch["$signer"].as_str().unwrap_or("hop 0"));
    let kind = patch["$type"].as_str().unwrap_or(STATEMENT);
    let sealed =
        Sealed::new(kind, patched(payload, patch).to_string().into_bytes(), &signer).unwrap();
    let statement = format!("{{{}}}", sealed.stored_members().unwrap());
    case.hops[0]["verification"]["evidence_ref"] = json!(Digest::of(&statement).reference());
    case.evidence.extend(patch["$withheld"].is_null().then_some(statement));
    case
}

#[test]
fn a_statement_signs_for_a_root_with_the_whole_authority() {
    let gone = json!({"$withheld": 1});
    for (patches, expected) in [
        (json!([{}, gone]), &[OidcNonceBinding][..]),
        (json!([{}, gone, {}]), &[OidcNonceBinding, ParentUnverified]),
        (json!([{}, {}, {}]), &[OidcNonceBinding, ParentSignature]),
        (json!([gone, {}, {}]), &[OidcNonceBinding, ParentSignature]),
        (json!([gone, gone]), &[NoSignature]),
        (json!([{"$signer": "other"}, gone]), &[NoSignature]),
        (json!([{"$type": "text/plain"}, gone]), &[NoSignature]),
        (json!([{"jti": "x"}, gone]), &[NoSignature]),
        (json!([{"exp": T0 + 601}, gone]), &[NoSignature]),
        (json!([{"id_token_digest": Digest::ZERO}, gone]), &[NoSignature]),
        (json!([{}, {"$withheld": 1, "authorization_details": []}]), &[NoSignature]),
    ] {
        assert_eq!(stated(&patches).methods(), expected, "{patches}");
    }
}

#[test]
fn a_root_behind_a_statement_is_found_by_its_jti_and_signer() {
    for (signer, expected) in [("hop 0", OidcNonceBinding), ("other", NoSignature)] {
        let case = stated(&json!([{}, {"$signer": signer, "authorization_details": []}]));
        let checked = Checker::new(anchors()).check(&case.embedded(), &Export(case.evidence));
        assert_eq!(methods(&checked), [expected]);
    }
}

#[test]
fn a_draft_token_under_a_statement_mixes_the_profiles() {
    let (mut case, draft) =
        (stated(&json!([{}, {"$withheld": 1}])), Case::new(Draft, &[json!({}), json!({})]));
    case.hops.push(draft.hops[1].clone());
    case.evidence.push(draft.tokens[1].clone());
    assert_eq!(case.methods(), [OidcNonceBinding, MalformedHop]);
}

#[test]
fn only_sixteen_tokens_are_tried_for_a_root() {
    let forged = Case::new(Behalf, &[json!({"$signer": "other"})]).tokens.remove(0);
    for (ahead, expected) in [(15, OidcNonceBinding), (16, NoSignature)] {
        let case = stated(&json!([{}, {"authorization_details": []}]));
        let export = Export([vec![forged.clone(); ahead], case.evidence.clone()].concat());
        assert_eq!(methods(&Checker::new(anchors()).check(&case.embedded(), &export)), [expected]);
    }
}

#[test]
fn a_root_that_names_no_login_is_not_searched_for() {
    let mut case = Case::new(Behalf, &[json!({"root_principal_binding": null}), json!({})]);
    case.hops[0]["verification"]["evidence_ref"] = json!(Digest::ZERO.reference());
    assert_eq!(case.methods()[0], NoSignature);
}

#[test]
fn a_statement_has_its_own_type_and_repeats_no_name() {
    let mut case = stated(&json!([{}, {"$withheld": 1}]));
    let statement = case.evidence.pop().unwrap();
    assert!(is_login_statement(statement.as_bytes()));
    assert!(!is_login_statement(statement.replace(STATEMENT, "text/plain").as_bytes()));

    let repeating = statement.replacen('{', r#"{"x":1,"x":2,"#, 1);
    case.hops[0]["verification"]["evidence_ref"] = json!(Digest::of(&repeating).reference());
    case.evidence.push(repeating);
    assert_eq!(case.methods(), [NoSignature]);
}
