//! The draft's §7 at an enforcement point, and proofs of possession (I6).
#![cfg(test)]

mod common;

use behalf_chain::Method::*;
use behalf_chain::*;
use behalf_digest::Digest;
use behalf_testkit::{T0, key};
use common::*;
use serde_json::{Value, json};

const ARGUMENTS: &str = r#"{"x":1}"#;

fn proof(leaf: usize, patch: &Value) -> String {
    let claims = json!({"jti": "p", "iat": T0, "aat_id": format!("hop-{leaf}"), "aat_tool": "t", "hta": {"x": 1}});
    let signer = patch["$signer"].as_str().map_or_else(|| holder(leaf), key);
    sign(patch["$header"].as_str().unwrap_or(EDDSA), &patched(claims, patch).to_string(), &signer)
}

fn authorize(
    gate: &Gate,
    patches: &Value,
    proof_patch: &Value,
    arguments: &str,
) -> Result<Permit, Denial> {
    let tokens = Case::new(Profile::Draft, patches.as_array().unwrap()).tokens;
    let call = Call { tool: "t", arguments: arguments.as_bytes() };
    gate.authorize(&tokens, call, &proof(tokens.len() - 1, proof_patch), &now())
}

fn granting(entries: Value) -> Value {
    json!({"authorization_details": entries})
}

#[test]
fn a_sound_call_is_permitted_whatever_else_its_tokens_hold() {
    let trigger = json!({"kind": "schedule", "descriptor_digest": Digest::ZERO});
    for patches in [
        json!([{}]),
        json!([{}, {}, granting(json!([tools(json!({"t": {}})), {"type": "other"}]))]),
        json!([{"sub": "x", "verification": "kyc", "carriage_route": "a"}, {"attenuation_flag": 1}]),
        json!([{"credential": "badge"}, {"trigger": "cron", "root_principal_binding": 1}]),
        json!([{"trigger": trigger}]),
    ] {
        let permit = authorize(&Gate::new(anchors()), &patches, &json!({}), ARGUMENTS);
        assert_eq!(permit.map(|it| it.proof_jti), Ok("p".into()), "{patches}");
    }
}

#[test]
fn every_hop_must_be_verified() {
    let nested = json!({"constraint_type": "any", "constraints": [{"constraint_type": "regex"}]});
    let empty = tools(json!({}));
    for (patches, at, method) in [
        (json!([{"$signer": "other", "jti": null}]), 0, SignatureInvalid),
        (json!([{"$header": r#"{"alg":"none"}"#}]), 0, SignatureInvalid),
        (json!([{"iss": "https://other.test"}]), 0, RootMaterialIncomplete),
        (json!([{"iss": "no scheme"}]), 0, MalformedHop),
        (json!([{"iss": "1:x"}]), 0, MalformedHop),
        (json!([{"iss": "a b:x"}]), 0, MalformedHop),
        (json!([{"par_hash": Digest::ZERO}]), 0, MalformedHop),
        (json!([{"par_hash": b64([0; 32])}]), 0, ParHashMismatch),
        (json!([{"del_depth": 1}]), 0, DepthInvariant),
        (json!([{"del_max_depth": 65}]), 0, DepthInvariant),
        (json!([{"del_max_depth": -1}]), 0, MalformedHop),
        (json!([{"exp": T0}]), 0, ExpiryInvariant),
        (json!([{"exp": T0 + DAYS_90}]), 0, ExpiryInvariant),
        (json!([{"cnf": {"jwk": p256()}}]), 0, UnsupportedKeyType),
        (json!([granting(json!([]))]), 0, MalformedHop),
        (
            json!([granting(json!([tools(json!({"t": {}, "u": {"x": nested}}))]))]),
            0,
            GrantNotComparable,
        ),
        (json!([{}, {"$signer": "other", "jti": null}]), 1, SignatureInvalid),
        (json!([{}, {"iss": ISSUER}]), 1, SignatureInvalid),
        (json!([{}, {"jti": "hop-0"}]), 1, MalformedHop),
        (json!([{"del_max_depth": 0}, {}]), 1, DepthInvariant),
        (json!([{}, {"iat": T0 - 61}]), 1, ExpiryInvariant),
        (json!([{}, {"par_hash": b64([0; 32])}]), 1, ParHashMismatch),
        (json!([{}, granting(json!([empty, empty])), {}]), 1, AttenuationBroadened),
        (json!([{}, granting(json!([])), {}]), 2, AttenuationBroadened),
        (json!([{}, granting(json!([]))]), 1, MalformedHop),
    ] {
        match authorize(&Gate::new(anchors()), &patches, &json!({}), ARGUMENTS) {
            Err(Denial::Hop { hop, verdict }) => {
                assert_eq!((hop, verdict.method()), (at, method), "{patches}")
            }
            other => panic!("{patches}: {other:?}"),
        }
    }
}

#[test]
fn the_leaf_must_grant_the_call() {
    let gate = Gate::new(anchors());
    let call = Call { tool: "t", arguments: b"{}" };
    assert_eq!(gate.authorize(&[""; 0], call, "", &now()), Err(Denial::EmptyChain));
    let not_one = constrained(&json!({"constraint_type": "not_one_of", "excluded": [1]}));
    for (entries, arguments) in [
        (json!([tools(json!({})), {"type": "d", "actions": ["t"]}]), ARGUMENTS),
        (not_one.clone(), ARGUMENTS),
        (not_one.clone(), r#"{"x":1,"x":2}"#),
        (not_one, r#"{"x":1e99999999999999999999}"#),
    ] {
        let denial = authorize(&gate, &json!([{}, granting(entries)]), &json!({}), arguments);
        assert!(matches!(denial, Err(Denial::NotGranted(_))), "{arguments}: {denial:?}");
    }
}

#[test]
fn a_proof_binds_the_key_the_token_the_call_and_the_time() {
    let chain = Case::new(Profile::Draft, &[json!({}), json!({})]).check();
    let good =
        json!([{}, {"iat": T0 - 30}, {"iat": T0 + 30}, {"hta": {"x": 1.0}}, {"aat_aud": "any"}]);
    let bad = json!([
        {"$signer": "hop 0"}, {"$header": r#"{"alg":"none"}"#}, {"aat_id": "hop-0"}, {"aat_tool": "T"},
        {"hta": {"x": 2}}, {"hta": null}, {"iat": T0 - 31}, {"iat": T0 + 31}, {"iat": null}, {"iat": -1e300},
    ]);
    for (patches, expected) in [(good, ParentSignature), (bad, PossessionFailed)] {
        for patch in patches.as_array().unwrap() {
            let result = chain.check_proof(
                proof(1, patch).as_bytes(),
                "t",
                Some(ARGUMENTS.as_bytes()),
                &now(),
            );
            let gated = authorize(&Gate::new(anchors()), &json!([{}, {}]), patch, ARGUMENTS);
            assert_eq!(gated.err(), result.clone().err().map(Denial::Proof), "{patch}");
            assert_eq!(
                chain.verdicts(&now(), None, &Possession::Proof(result))[1].method(),
                expected,
                "{patch}"
            );
        }
    }
    let holds = |hta, arguments| {
        chain.check_proof(proof(1, &json!({"hta": hta})).as_bytes(), "t", arguments, &now()).is_ok()
    };
    assert!(holds(json!({"x": 2}), None));
    assert!(!holds(json!([]), None));
    assert!(!holds(json!({"x": 9007199254740992u64}), Some(br#"{"x":9007199254740993}"#)));
}

#[test]
fn the_gate_also_wants_an_id_and_its_own_audience() {
    let gate = Gate::new(anchors()).with_audience("here");
    for (patch, permitted) in [
        (json!({"aat_aud": "here"}), true),
        (json!({"aat_aud": "there"}), false),
        (json!({}), false),
        (json!({"aat_aud": "here", "jti": null}), false),
    ] {
        match authorize(&gate, &json!([{}]), &patch, ARGUMENTS) {
            Err(Denial::Proof(verdict)) if !permitted => {
                assert_eq!(verdict.method(), PossessionFailed)
            }
            other => assert!(permitted && other.is_ok(), "{patch}: {other:?}"),
        }
    }
}

#[test]
fn a_leaf_is_verified_only_for_the_actor_who_holds_its_key() {
    let chain = Case::new(Profile::Draft, &[json!({}), json!({})]).check();
    let [other, own] = [0, 1].map(|position| holder(position).public_key().clone());
    let root_only = Case::new(Profile::Draft, &[json!({})]).check();
    let borrowed = root_only.check_proof(proof(0, &json!({})).as_bytes(), "t", None, &now());
    for (actor, possession, expected) in [
        (Some(own.thumbprint()), Possession::Holds(own.clone()), ParentSignature),
        (Some(other.thumbprint()), Possession::Holds(own), PossessionNotProved),
        (None, Possession::Holds(other), PossessionNotProved),
        (None, Possession::Proof(borrowed), PossessionNotProved),
        (None, Possession::Unproved, PossessionNotProved),
    ] {
        let verdicts = chain.verdicts(&now(), actor, &possession);
        assert_eq!([verdicts[0].method(), verdicts[1].method()], [TrustAnchor, expected]);
    }
    let foreign = Case::new(Profile::Draft, &[json!({"cnf": {"jwk": p256()}})]).check();
    assert_eq!(
        foreign.check_proof(b"", "t", None, &now()).unwrap_err().method(),
        UnsupportedKeyType
    );
}
