//! Minting hops with the keys that a home holds.
#![cfg(test)]
#![cfg(all(feature = "home", feature = "oidc"))]

use std::time::Duration;

use behalf_capture::*;
use behalf_chain::{Chain, holder_thumbprint};
use behalf_receipt::{Digest, Status, TriggerKind};
use behalf_testkit::{Provider, checked_receipts, column, files, key, slots, unix_now};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

const HOUR: u64 = 3600;

fn open() -> (TempDir, Recorder) {
    let folder = tempdir().unwrap();
    let options = Options { drain: false, ..Options::default() };
    let recorder = Recorder::new(Home::open(&folder).unwrap(), options).unwrap();
    (folder, recorder)
}

fn log_in(recorder: &Recorder, hours: u64) -> Chain {
    let (provider, device) = (Provider::new().unwrap(), &key("device"));
    let id_token = &provider.fresh_token("ada", device.public_key()).unwrap();
    let lifetime = Duration::from_secs(hours * HOUR);
    recorder
        .log_in(Login { device, id_token, provider: provider.pin(), jwks: b"{}", lifetime })
        .unwrap();
    recorder.home().login().unwrap().unwrap()
}

fn hop(actions: &[&str], amount: &str) -> NewHop {
    let ceiling = json!({"operation": "refund", "limit": {"amount": amount, "currency": "USD"}});
    let entry = json!({"type": "desk", "actions": actions, "privileges": [ceiling]});
    NewHop { grant: vec![entry.into()], ..NewHop::default() }
}

fn logged(recorder: &Recorder) -> Vec<Value> {
    recorder.home().flush().unwrap();
    checked_receipts(recorder.home().path()).unwrap()
}

/// How a call under `chain` is recorded.
fn standing(recorder: &Recorder, chain: &Chain) -> Status {
    let delegation = Delegation::new(chain.clone());
    let context = Context { delegation: Some(&delegation), ..Context::default() };
    let call = recorder.begin("read", "{}", &context).unwrap();
    let status = call.verification();
    call.finish(Outcome::ok(), "{}").unwrap();
    status
}

fn keys(recorder: &Recorder) -> usize {
    files(&recorder.home().path().join("keys")).len()
}

#[test]
fn each_hop_is_recorded_under_its_parent_and_its_key_stays_in_the_home() {
    let (folder, recorder) = open();
    let mut parent = log_in(&recorder, 24);
    for (hop, class) in
        [(hop(&["read", "refund"], "100"), "direct"), (hop(&["read"], "50"), "delegated")]
    {
        let Minted { chain, receipt: id, .. } = recorder.delegate(&parent, &hop).unwrap();
        let (receipt, depth) = (logged(&recorder).pop().unwrap(), parent.hops().len());
        let (leaf, par_hash) = (&chain.hops()[depth], Digest::of(&parent.tokens()[depth - 1]));
        let outcome = json!({"status": "ok", "jti": leaf.jti, "to": holder_thumbprint(leaf), "exp": leaf.exp});
        for (pointer, expected) in [
            ("/receipt_id", json!(id)),
            ("/kind", json!("delegation")),
            ("/operation", json!({"name": "behalf.delegate", "outcome": outcome})),
            ("/attribution", json!({"verification": "verified", "class": class})),
            ("/actor/jkt", json!(holder_thumbprint(&parent.hops()[depth - 1]))),
            (
                "/links",
                json!([{"rel": "anchor", "anchor": {"jti": leaf.jti, "par_hash": par_hash}}]),
            ),
        ] {
            assert_eq!(receipt.pointer(pointer), Some(&expected), "{pointer}");
        }
        assert_eq!(slots(folder.path(), &receipt), json!([["token", chain.tokens()[depth]]]));
        assert_eq!(leaf.authorization_details, hop.grant);
        assert_eq!(standing(&recorder, &chain), Status::Verified);
        parent = chain;
    }
    assert!(recorder.home().log_out().unwrap());
    assert_eq!(standing(&recorder, &parent), Status::Verified);
    assert_eq!(logged(&recorder).len(), 6);
}

#[test]
fn a_hop_lasts_eight_hours_or_as_asked_and_by_default_no_longer_than_its_parent() {
    for (login, asked, hours) in [(24, None, 8), (24, Some(20), 20), (2, None, 2)] {
        let ((_folder, recorder), before) = (open(), unix_now());
        let root = log_in(&recorder, login);
        let lifetime = asked.map(|hours| Duration::from_secs(hours * HOUR));
        let chain =
            recorder.delegate(&root, &NewHop { lifetime, ..hop(&["read"], "1") }).unwrap().chain;
        let start = chain.hops()[1].exp.to_i64().unwrap() - hours * HOUR as i64;
        assert!((before..=unix_now()).contains(&start), "{login} {asked:?}");
    }
}

#[test]
fn a_hop_that_would_be_broken_is_recorded_as_a_failure_and_leaves_no_key() {
    let (folder, recorder) = open();
    let (root, same) = (log_in(&recorder, 24), || hop(&["read", "refund"], "100"));
    let parent = recorder.delegate(&root, &same()).unwrap().chain;
    let last = recorder.delegate(&root, &NewHop { max_depth: Some(1), ..same() }).unwrap().chain;
    let held = keys(&recorder);
    for (parent, hop, cause) in [
        (&parent, hop(&["read", "delete"], "100"), r#"the action "delete" is added"#),
        (&parent, hop(&["refund"], "100.01"), "100.01"),
        (&parent, NewHop { lifetime: Some(Duration::from_secs(9 * HOUR)), ..same() }, "parent"),
        (&parent, NewHop { max_depth: Some(5), ..same() }, "depth"),
        (&last, same(), "depth"),
    ] {
        let Err(Error::NotDelegated { cause: said, receipt: id }) = recorder.delegate(parent, &hop)
        else {
            panic!("{hop:?}")
        };
        assert!(said.to_string().contains(cause), "{said}");
        let (receipt, leaf) = (logged(&recorder).pop().unwrap(), &parent.hops()[1]);
        assert_eq!(
            [&receipt["receipt_id"], &receipt["kind"]],
            [&json!(id), &json!("delegation_failed")]
        );
        assert_eq!(
            receipt["operation"]["outcome"],
            json!({"status": "error", "error": said.to_string()})
        );

        let slots = slots(folder.path(), &receipt);
        let input = slots[0][1].as_str().unwrap();
        assert!(input.contains(hop.grant[0].as_str()), "{input}");
        let intent = intent_digest("behalf.delegate", input.as_bytes());
        let anchor = json!({"jti": leaf.jti, "par_hash": leaf.par_hash, "intent_digest": intent});
        assert_eq!(receipt["links"], json!([{"rel": "anchor", "anchor": anchor}]));
        assert_eq!(keys(&recorder), held);
    }
}

#[test]
fn a_hop_to_an_agents_own_key_is_not_this_homes_to_use() {
    let (_folder, recorder) = open();
    let (root, agent) = (log_in(&recorder, 24), key("agent").public_key().clone());
    let (held, to_agent) =
        (keys(&recorder), NewHop { to: Some(agent.clone()), ..hop(&["read"], "1") });
    let chain = recorder.delegate(&root, &to_agent).unwrap().chain;
    assert_eq!(holder_thumbprint(&chain.hops()[1]), Some(agent.thumbprint()));
    assert_eq!((keys(&recorder), standing(&recorder, &chain)), (held, Status::Asserted));
    let error = recorder.delegate(&chain, &to_agent).unwrap_err().to_string();
    assert_eq!(error, "this home does not hold the key of the chain's last hop");
    assert_eq!(
        column(&logged(&recorder), "/kind"),
        json!(["delegation", "delegation", "tool_call"])
    );
}

#[test]
fn a_trigger_starts_an_autonomous_chain_with_or_without_a_login() {
    for is_logged_in in [false, true] {
        let (folder, recorder) = open();
        let login = is_logged_in.then(|| log_in(&recorder, 24));
        let minted =
            recorder.delegate_on_trigger(TriggerKind::Schedule, b"0 3 * * *", &hop(&["read"], "1"));
        let chain = minted.unwrap().chain;
        let device = Some(key("device").public_key().thumbprint());
        assert_eq!(holder_thumbprint(&chain.hops()[0]) == device, is_logged_in);
        assert_eq!(standing(&recorder, &chain), Status::Asserted);

        let receipts = logged(&recorder).split_off(login.iter().count());
        assert_eq!(column(&receipts, "/kind"), json!(["delegation", "tool_call"]));
        assert_eq!(column(&receipts, "/attribution/class"), json!(vec!["autonomous"; 2]));
        let trigger = json!({"kind": "schedule", "descriptor_digest": Digest::of("0 3 * * *")});
        assert_eq!(receipts[1]["authority"]["chain"][0]["trigger"], trigger);
        let expected = json!([["token", chain.tokens()[1]], ["trigger", "0 3 * * *"]]);
        assert_eq!(slots(folder.path(), &receipts[0]), expected);
    }
}

#[test]
fn a_policy_that_drops_everything_keeps_the_tokens() {
    let folder = tempdir().unwrap();
    let policy = r#"{"version":"behalf.sh/tool-policy/v1","default":"low","rules":[{"pattern":"*","custody":"dropped-with-digest"}]}"#;
    std::fs::write(folder.path().join("policy.json"), policy).unwrap();
    let recorder = Recorder::open_at(&folder).unwrap();
    let root = log_in(&recorder, 24);
    let chain = recorder.delegate(&root, &hop(&["read"], "1")).unwrap().chain;
    let receipt = logged(&recorder).pop().unwrap();
    assert_eq!(slots(folder.path(), &receipt), json!([["token", chain.tokens()[1]]]));
}
