//! Minting in both profiles, and what it refuses.
#![cfg(test)]

mod common;

use behalf_chain::Method::*;
use behalf_chain::*;
use behalf_digest::Digest;
use behalf_dsse::PublicKey;
use behalf_receipt::{Trigger, TriggerKind};
use behalf_testkit::{T0, at, key};
use common::*;
use serde_json::json;

fn terms(jti: &str, tool: &str, exp: i64) -> Terms {
    Terms::new(jti, [tools(json!({tool: {}}))], T0 + exp)
}

fn root(profile: Profile, terms: &Terms) -> Result<Chain, MintError> {
    let login = PROVIDER.sign(&login_claims().to_string()).unwrap();
    match profile {
        Profile::Behalf => Chain::from_login(&holder(0), &login, &anchors(), terms, &now()),
        Profile::Draft => {
            Chain::from_issuer(ISSUER, &key("issuer"), holder(0).public_key(), terms, &now())
        }
    }
}

fn judged(chain: &Chain) -> Vec<Method> {
    let checker = Checker::new(anchors());
    methods(
        &checker.check(&chain.embed(&checker, &now(), &Possession::Unproved), &chain.evidence()),
    )
}

fn refusal(minted: Result<Chain, MintError>) -> (usize, Method) {
    let Err(MintError::Broken { hop, verdict }) = minted else { panic!("{minted:?}") };
    (hop, verdict.method())
}

#[test]
fn what_is_minted_verifies() {
    for (profile, first) in PROFILES.into_iter().zip([OidcNonceBinding, TrustAnchor]) {
        let chain = root(profile, &terms("a", "t", 600).max_depth(2)).unwrap();
        // The delegator's clock is behind its parent's.
        let chain = chain
            .delegate(&holder(0), holder(1).public_key(), &terms("b", "t", 60), &at(-10).unwrap())
            .unwrap();
        assert_eq!(judged(&chain), [first, ParentSignature]);
        let kid = holder(0).public_key().thumbprint();
        let header = b64(format!(r#"{{"alg":"EdDSA","typ":"aat+jwt","kid":"{kid}"}}"#));
        assert_eq!(chain.tokens()[1].split('.').next(), Some(&*header));
        let login = chain.evidence().get(2).map(|it| it.to_string());
        assert!(login.as_ref().is_none_or(|login| !format!("{chain:?}").contains(login)));
        assert_eq!(Chain::from_tokens(chain.tokens(), login).unwrap(), chain);
    }
    let trigger = Trigger::new(TriggerKind::Schedule, Digest::ZERO);
    let chain = Chain::from_trigger(&holder(0), trigger, &terms("a", "t", 600), &now()).unwrap();
    assert_eq!(judged(&chain), [NoRootMaterial]);
}

#[test]
fn a_hop_that_would_be_broken_is_refused() {
    let (next, weak) = (holder(1).public_key().clone(), PublicKey::from_bytes(identity_point()));
    for profile in PROFILES {
        let chain = root(profile, &terms("a", "t", 600)).unwrap();
        for (terms, to, expected) in [
            (terms("b", "u", 600), &next, AttenuationBroadened),
            (terms("b", "t", 601), &next, ExpiryInvariant),
            (terms("b", "t", 0), &next, ExpiryInvariant),
            (terms("b", "t", 600).max_depth(5), &next, DepthInvariant),
            (terms("b", "t", 600).max_depth(0), &next, DepthInvariant),
            (terms("a", "t", 600), &next, MalformedHop),
            (terms("b", "t", 600), &weak, MalformedHop),
            (terms(&"b".repeat(50_000), "t", 600), &next, MalformedHop),
        ] {
            assert_eq!(refusal(chain.delegate(&holder(0), to, &terms, &now())), (1, expected));
        }
        for chain in [chain, Chain::default()] {
            let minted = chain.delegate(&holder(1), &next, &terms("b", "t", 600), &now());
            assert!(matches!(minted, Err(MintError::NotHolder(_))));
        }
    }
    assert_eq!(refusal(root(Profile::Draft, &terms("a", "t", DAYS_90 + 1))), (0, ExpiryInvariant));
    assert_eq!(
        refusal(root(Profile::Draft, &Terms::new("a", [json!({})], T0 + 9))),
        (0, MalformedHop)
    );
}

#[test]
fn a_login_that_is_forged_or_for_another_key_is_refused() {
    let signed = |patch| PROVIDER.sign(&patched(login_claims(), &patch).to_string()).unwrap();
    let mut logins =
        vec![signed(json!({"nonce": "x"})), signed(json!({"exp": 1e300})), "text".into()];
    if cfg!(feature = "oidc") {
        logins.push(sign(EDDSA, &login_claims().to_string(), &holder(0)));
    }
    for login in logins {
        let minted = Chain::from_login(&holder(0), &login, &anchors(), &terms("a", "t", 9), &now());
        assert_eq!(refusal(minted), (0, RootPredicateFailed));
    }
}

#[test]
fn a_proof_is_canonical_and_never_rounds() {
    let chain = root(Profile::Draft, &terms("a", "t", 600)).unwrap();
    let prove = |by, arguments: &str| {
        chain.prove(
            &holder(by),
            "p",
            Call { tool: "t", arguments: arguments.as_bytes() },
            Some("here"),
            &now(),
        )
    };
    let claims = format!(
        r#"{{"aat_aud":"here","aat_id":"a","aat_tool":"t","hta":{{"a":0.1,"b":1}},"iat":{T0},"jti":"p"}}"#
    );
    assert_eq!(
        prove(0, r#"{"b": 1.0, "a": 1e-1}"#).unwrap().split('.').nth(1),
        Some(&*b64(claims))
    );
    for arguments in ["[]", "{", r#"{"a":1,"a":1}"#, r#"{"a":9007199254740993}"#] {
        assert!(matches!(prove(0, arguments), Err(MintError::Arguments)), "{arguments}");
    }
    assert!(matches!(prove(1, "{}"), Err(MintError::NotHolder(_))));
}
