//! Whose authority a call is recorded under.
#![cfg(test)]

mod common;

use std::time::{Duration, SystemTime};

use behalf_capture::{Delegation, Login, NewHop, Recorder};
use behalf_chain::{Call, Chain};
use behalf_receipt::Timestamp;
use behalf_testkit::{Provider, column, key, slots};
use common::*;
use serde_json::{Value, json};

const META: &str = "mcp-meta:sh.behalf/chain";
const SIGNED: &str = "aat-jws-ed25519";
const UNPROVED: &str = "caller-asserted: possession not proved";

fn logged_in() -> Proxy {
    let proxy = Proxy::new();
    log_in(&proxy.recorder);
    proxy
}

fn log_in(recorder: &Recorder) {
    let (provider, device) = (Provider::new().unwrap(), &key("device"));
    let id_token = &provider.fresh_token("ada", device.public_key()).unwrap();
    let lifetime = Duration::from_secs(3600);
    let login = Login { device, id_token, provider: provider.pin(), jwks: b"{}", lifetime };
    recorder.log_in(login).unwrap();
}

/// A chain from the login to the key with this label, or to one that the home keeps.
fn delegate(proxy: &Proxy, to: Option<&str>) -> Chain {
    let grant = vec![json!({"type": "desk", "actions": ["a"]}).into()];
    let hop = NewHop { grant, to: to.map(|it| key(it).public_key().clone()), ..NewHop::default() };
    let root = proxy.recorder.home().login().unwrap().unwrap();
    proxy.recorder.delegate(&root, &hop).unwrap().chain
}

fn file(chain: &Chain) -> Value {
    serde_json::from_str(&chain.to_json().unwrap()).unwrap()
}

fn prove(chain: &Chain, jti: &str, tool: &str, arguments: &str) -> Value {
    let (call, now) = (Call { tool, arguments: arguments.as_bytes() }, SystemTime::now());
    json!(chain.prove(&key("agent"), jti, call, None, &Timestamp::try_from(now).unwrap()).unwrap())
}

fn params(chain: &Value, proof: &Value) -> Value {
    json!({"name": "a", "arguments": {"x": 1}, "_meta": {"sh.behalf/chain": chain, "sh.behalf/pop": proof}})
}

/// The receipts of one call with these `params`, through a proxy that was given `own`.
fn record(proxy: &Proxy, own: Option<&Chain>, params: &Value) -> Vec<Value> {
    let earlier = proxy.logged().len();
    let session = proxy.connect(own.cloned().map(Delegation::new));
    play(&session, &[request("1", "tools/call", &params.to_string()), result("1", "{}")]);
    proxy.logged().split_off(earlier)
}

/// The one receipt's verification, and its leaf's `jti`, method and route, below a verified root.
#[track_caller]
fn standing(receipts: &[Value]) -> Value {
    assert_eq!(column(receipts, "/attribution/class"), json!(["delegated"]));
    let [root, leaf] = &receipts[0]["authority"]["chain"].as_array().unwrap()[..] else { panic!() };
    assert_eq!(root["verification"]["method"], "oidc-nonce-binding");
    let verification = &receipts[0]["attribution"]["verification"];
    json!([verification, leaf["jti"], leaf["verification"]["method"], leaf["carriage_route"]])
}

#[test]
fn a_carried_chain_is_verified_only_with_a_fresh_proof_of_that_call() {
    let proxy = logged_in();
    let (chain, own) = (delegate(&proxy, Some("agent")), delegate(&proxy, None));
    let (good, failed) = (prove(&chain, "p1", "a", r#"{"x":1}"#), "broken: possession failed");
    for (proof, status, method) in [
        (&good, "verified", SIGNED),
        (&good, "broken", failed),
        (&Value::Null, "asserted", UNPROVED),
        (&prove(&chain, "p2", "a", r#"{"x":2}"#), "broken", failed),
        (&prove(&chain, "p3", "b", r#"{"x":1}"#), "broken", failed),
        (&json!(7), "broken", failed),
    ] {
        let receipts = record(&proxy, Some(&own), &params(&file(&chain), proof));
        assert_eq!(standing(&receipts), json!([status, chain.hops()[1].jti, method, META]));
        assert_eq!(receipts[0]["actor"]["jkt"], json!(key("agent").public_key().thumbprint()));
        if proof.is_string() {
            assert_eq!(slots(proxy.home(), &receipts[0])[1], json!(["pop", proof]));
        }
    }
}

#[test]
fn a_key_in_the_home_verifies_the_proxys_own_chain_and_no_carried_copy() {
    let proxy = logged_in();
    let (own, none) = (delegate(&proxy, None), &Value::Null);
    let jti = &own.hops()[1].jti;
    let receipts = record(&proxy, Some(&own), &params(none, none));
    assert_eq!(standing(&receipts), json!(["verified", jti, SIGNED, "local"]));
    let receipts = record(&proxy, Some(&own), &params(&file(&own), none));
    assert_eq!(standing(&receipts), json!(["asserted", jti, UNPROVED, META]));
}

#[test]
fn a_proof_alone_is_checked_against_the_proxys_own_chain() {
    let proxy = logged_in();
    let own = delegate(&proxy, Some("agent"));
    let params = params(&Value::Null, &prove(&own, "p1", "a", r#"{"x":1}"#));
    let expected = json!(["verified", own.hops()[1].jti, SIGNED, "local"]);
    assert_eq!(standing(&record(&proxy, Some(&own), &params)), expected);
}

#[test]
fn a_retry_does_not_replay_its_calls_proof() {
    let proxy = logged_in();
    let chain = delegate(&proxy, Some("agent"));
    let first = params(&file(&chain), &prove(&chain, "p1", "a", r#"{"x":1}"#));
    let receipts = proxy.run(&[
        request("1", "tools/call", &first.to_string()),
        result("1", r#"{"resultType":"input_required","requestState":"s"}"#),
        request("2", "tools/call", &with(first, "requestState", "s").to_string()),
        result("2", "{}"),
    ]);
    assert_eq!(standing(&receipts), json!(["verified", chain.hops()[1].jti, SIGNED, META]));
}

#[test]
fn an_unreadable_chain_borrows_no_other_authority() {
    let proxy = logged_in();
    let own = delegate(&proxy, None);
    let bad_token = with(file(&own), "hops", json!([{"jws": "a.b.c"}]));
    for (own, chain) in [(Some(&own), json!("text")), (None, json!({})), (Some(&own), bad_token)] {
        let receipts = record(&proxy, own, &params(&chain, &json!("proof")));
        assert_eq!(column(&receipts, "/kind"), json!(["delegation_failed", "tool_call"]));
        assert_eq!(
            column(&receipts, "/attribution/class"),
            json!(["unattributed", "unattributed"])
        );
        let why = receipts[0]["operation"]["outcome"]["error"].as_str().unwrap();
        assert!(why.starts_with("the chain in _meta cannot be read: "), "{why}");
        let intent = &receipts[1]["attempt"]["intent_digest"];
        assert_eq!(receipts[0]["links"][0]["anchor"]["intent_digest"], *intent);
    }
}

#[test]
fn a_login_alone_gives_a_verified_root_and_an_unsigned_hop() {
    let proxy = logged_in();
    let jti =
        format!("{}/mcp-proxy", proxy.recorder.home().login().unwrap().unwrap().hops()[0].jti);
    for proof in [Value::Null, json!("a proof with no chain")] {
        let receipts = record(&proxy, None, &params(&Value::Null, &proof));
        let expected = json!(["asserted", jti, "caller-asserted: no signature", "local"]);
        assert_eq!(standing(&receipts), expected);
        assert_eq!(receipts[0]["actor"]["jkt"], receipts[0]["emitter"]["jkt"]);
    }
}

#[test]
fn with_neither_a_chain_nor_a_login_a_call_is_unattributed() {
    let receipts = record(&Proxy::new(), None, &json!({"name": "a"}));
    let attribution = json!({"verification": "asserted", "class": "unattributed"});
    assert_eq!(column(&receipts, "/attribution"), json!([attribution]));
    assert_eq!(receipts[0].get("authority"), None);
}

#[test]
fn a_running_proxy_follows_a_login_and_a_logout() {
    let proxy = Proxy::new();
    let session = proxy.connect(None);
    let next = || {
        play(&session, &[call("1", "a"), result("1", "{}")]);
        proxy.logged().pop().unwrap()
    };
    let before = next();
    log_in(&Recorder::open_at(proxy.home()).unwrap());
    let during = next();
    proxy.recorder.home().log_out().unwrap();
    let roots = column(&[before, during, next()], "/authority/chain/0/verification/status");
    assert_eq!(roots, json!([null, "verified", null]));
}
