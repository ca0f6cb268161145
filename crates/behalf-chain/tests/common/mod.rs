//! Chains written by hand, so that a test can get any one thing wrong.
#![cfg(test)]
#![allow(dead_code, reason = "each test file uses a part")]

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_chain::grant::{Coverage, Grant, Request};
use behalf_chain::*;
use behalf_digest::Digest;
use behalf_dsse::{PrivateKey, Signer};
use behalf_json::{Document, Raw};
use behalf_receipt::{Hop, Timestamp};
use behalf_testkit::{Provider, T0, at, jws, key};
use serde_json::{Value, json};

pub(crate) const ISSUER: &str = "https://tokens.example.test";
pub(crate) const EDDSA: &str = r#"{"alg":"EdDSA"}"#;
pub(crate) const DAYS_90: i64 = 90 * 86_400;
pub(crate) const PROFILES: [Profile; 2] = [Profile::Behalf, Profile::Draft];
pub(crate) static PROVIDER: LazyLock<Provider> = LazyLock::new(|| Provider::new().unwrap());

pub(crate) fn now() -> Timestamp {
    at(0).unwrap()
}

/// The key that the hop at `position` confirms.
pub(crate) fn holder(position: usize) -> PrivateKey {
    key(&format!("hop {position}"))
}

pub(crate) fn anchors() -> Anchors {
    let token_issuers = vec![TokenIssuer::new(ISSUER, [key("issuer").public_key().clone()])];
    Anchors { identity_providers: vec![PROVIDER.pin().clone()], token_issuers }
}

pub(crate) fn b64(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub(crate) fn sign(header: &str, claims: &str, key: &PrivateKey) -> String {
    jws(header, claims, |input| Signer::sign(key, input)).unwrap()
}

/// Sets the members of `patch` and removes its nulls. Names that start with `$` are skipped.
pub(crate) fn patched(mut base: Value, patch: &Value) -> Value {
    let members = base.as_object_mut().unwrap();
    for (name, value) in patch.as_object().into_iter().flatten() {
        if value.is_null() {
            members.remove(name);
        } else if !name.starts_with('$') {
            members.insert(name.clone(), value.clone());
        }
    }
    base
}

pub(crate) fn tools(tools: Value) -> Value {
    json!({"type": "attenuating_agent_token", "tools": tools})
}

/// A grant of the tool `t`, whose one argument `x` has this constraint.
pub(crate) fn constrained(constraint: &Value) -> Value {
    json!([tools(json!({"t": {"x": constraint}}))])
}

pub(crate) fn grant(entries: &Value) -> Grant {
    Grant::new(&Vec::from_iter(entries.as_array().unwrap().iter().cloned().map(Raw::from)))
}

pub(crate) fn exact_value(json: &Value) -> behalf_json::Value {
    Raw::from(json.clone()).to_value()
}

/// `None` where the rules cannot tell.
pub(crate) fn allows(grant: &Grant, request: Request<'_>) -> Option<bool> {
    let coverage = grant.covers(&request);
    (coverage != Coverage::Unknown).then_some(coverage == Coverage::Within)
}

pub(crate) fn p256() -> Value {
    json!({"kty": "EC", "crv": "P-256", "x": b64([1; 32]), "y": b64([2; 32])})
}

/// The encoding of the curve's identity, which has order one.
pub(crate) fn identity_point() -> [u8; 32] {
    std::array::from_fn(|position| (position == 0).into())
}

pub(crate) fn small_order_key() -> Value {
    json!({"kty": "OKP", "crv": "Ed25519", "x": b64(identity_point())})
}

pub(crate) fn login_claims() -> Value {
    Provider::claims("ada", holder(0).public_key())
}

pub(crate) fn credential() -> Value {
    let issuer = &PROVIDER.pin().issuer;
    let id = format!("oidc-sub-digest:{}", Digest::of(format!("{issuer}\nada")));
    json!({"issuer": issuer, "kind": "oidc-id-token", "id": id, "exp": T0})
}

pub(crate) struct Case {
    pub(crate) hops: Vec<Value>,
    pub(crate) tokens: Vec<String>,
    pub(crate) evidence: Vec<String>,
}

impl Case {
    /// A sound chain, but for a patch to each hop's claims. A patch may also have `$header`,
    /// `$signer` (a key's label), `$token` (its whole text), `$withheld`, `$login` (the ID token),
    /// and `$hop`, a patch to the embedded hop alone.
    pub(crate) fn new(profile: Profile, patches: &[Value]) -> Self {
        let login = patches[0]["$login"].as_str().map(String::from);
        let login = login.unwrap_or_else(|| PROVIDER.sign(&login_claims().to_string()).unwrap());
        let binding = json!({"id_token_ref": Digest::of(&login)});
        let mut case = Self { hops: vec![], tokens: vec![], evidence: vec![login] };
        let draft = profile == Profile::Draft;
        for (depth, patch) in patches.iter().enumerate() {
            let by_issuer = draft && depth == 0;
            let signer = if by_issuer { key("issuer") } else { holder(depth.saturating_sub(1)) };
            let parent = case.tokens.last().map(|token| {
                Digest::of(if draft { token.rsplit_once('.').unwrap().0 } else { token })
            });
            let hop = json!({
                "jti": format!("hop-{depth}"), "exp": T0 + 600, "del_depth": depth,
                "del_max_depth": 64, "cnf": {"jwk": holder(depth).public_key()},
                "par_hash": parent.unwrap_or(Digest::ZERO), "credential": credential(),
                "authorization_details": [tools(json!({"t": {}}))],
            });
            let own = match (draft, depth) {
                (true, _) => {
                    json!({"credential": null, "par_hash": parent.map(|it| b64(it.as_bytes()))})
                }
                (false, 0) => json!({"root_principal_binding": binding}),
                (false, _) => json!({}),
            };
            let iss =
                if by_issuer { ISSUER.into() } else { signer.public_key().thumbprint().uri() };
            let issued = json!({"iss": iss, "iat": T0 - 60});
            let claims = [&own, &issued, patch].into_iter().fold(hop.clone(), patched);
            let signer = patch["$signer"].as_str().map_or(signer, key);
            let signed =
                sign(patch["$header"].as_str().unwrap_or(EDDSA), &claims.to_string(), &signer);
            let token = patch["$token"].as_str().map_or(signed, String::from);

            let mut held = claims;
            held.as_object_mut().unwrap().retain(|name, value| match &**name {
                "par_hash" => value.as_str().is_some_and(|text| text.len() == 64),
                "root_principal_binding" | "trigger" => true,
                name => hop.get(name).is_some(),
            });
            let reference = Digest::of(&token).reference();
            held["verification"] = json!({"status": "asserted", "evidence_ref": reference});
            case.hops.push([&held, &patch["$hop"]].into_iter().fold(hop, patched));
            case.evidence.extend(patch["$withheld"].is_null().then(|| token.clone()));
            case.tokens.push(token);
        }
        case
    }

    pub(crate) fn embedded(&self) -> Vec<Hop> {
        let read = |hop: &Value| {
            Hop::from_node(Document::parse(&hop.to_string()).unwrap().root()).unwrap()
        };
        self.hops.iter().map(read).collect()
    }

    pub(crate) fn check(&self) -> CheckedChain {
        Checker::new(anchors()).check(&self.embedded(), &self.evidence)
    }

    pub(crate) fn methods(&self) -> Vec<Method> {
        methods(&self.check())
    }

    pub(crate) fn root_under(&self, anchors: Anchors) -> Method {
        methods(&Checker::new(anchors).check(&self.embedded(), &self.evidence))[0]
    }
}

pub(crate) fn methods(chain: &CheckedChain) -> Vec<Method> {
    chain.verdicts(&now(), None, &Possession::TakenOnTrust).iter().map(Verdict::method).collect()
}

/// Asserts the method of the last hop of each chain.
#[track_caller]
pub(crate) fn expect_leaves(profile: Profile, rows: &[(Value, Method)]) {
    for (patches, expected) in rows {
        let methods = Case::new(profile, patches.as_array().unwrap()).methods();
        assert_eq!(methods.last(), Some(expected), "{profile:?} {:.400}", patches.to_string());
    }
}
