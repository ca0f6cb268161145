//! On whose behalf a step was taken, and the names that say so.
#![cfg(test)]

use std::fs;

use behalf_capture::{Context, Event, Outcome, intent_digest};
use behalf_query::{Aliases, Name, Why, Within};
use behalf_testkit::{log_receipts, mentions};
use behalf_verifier::chain::Possession;
use behalf_verifier::chain::grant::COMPARATOR_VERSION;
use behalf_verifier::receipt::{HumanInLoop, Kind};
use serde_json::json;

use crate::common::*;

fn why(desk: &Desk, address: &str) -> Why {
    desk.evidence().why(address, &Aliases::of(desk.home()).unwrap()).unwrap()
}

#[test]
fn each_hop_has_its_reason_and_what_it_narrowed() {
    let why = why(&Desk::demo(), "ticket-2:2");
    let signed = "its parent's key signed it";
    let reasons = json!(["a pinned provider's login names its key", signed, signed]);
    assert_eq!(column(&why.hops, "/reason"), reasons);
    let narrowed = |description| json!({"direction": "narrowed", "description": description});
    let changes = json!([
        null,
        [narrowed("the whole authority is narrowed to this grant")],
        [
            narrowed(r#""sh.behalf/actions/v1": the action "orders.cancel" is dropped"#),
            narrowed(r#"the ceiling on "refund.issue" falls from 500 to 100 "USD""#),
        ],
    ]);
    assert_eq!(column(&why.hops, "/changes"), changes);
    assert_eq!((why.comparator, why.aliases_version), (COMPARATOR_VERSION, 2));
}

#[test]
fn each_hop_is_judged_at_the_steps_own_time() {
    let run = WORLD.run(0).unwrap();
    let receipts = [
        refund(0, 0, Some(&run)),
        under(&run.chain, &Possession::Unproved, refund(0, 1, Some(&run))),
        under(&run.chain, &holds(&run), at_second(90_000, refund(0, 2, Some(&run)))),
    ];
    let desk = Desk::with(&receipts, &[&run]);
    for (address, statuses) in [
        ("run-0:0", ["verified"; 3]),
        ("run-0:1", ["verified", "verified", "asserted"]),
        ("run-0:2", ["broken"; 3]),
    ] {
        assert_eq!(column(&why(&desk, address).hops, "/status"), json!(statuses), "{address}");
    }
}

#[test]
fn the_grant_check_says_what_moved_under_which_ceiling() {
    const AMOUNT: &str = "/operation/outcome/amount";
    let moved = |amount| format!("refund.issue moved {amount} USD under a ceiling of 50.00 USD");
    let no_amount = "the grant, or the amount and arguments at hand, do not decide it";
    let not_granted = r#""orders.read" is not among the granted operations"#;
    let cases = [
        ((AMOUNT, json!("50.00")), Within::Yes, moved("50.00")),
        ((AMOUNT, json!("50.01")), Within::No, moved("50.01")),
        ((AMOUNT, json!(1200)), Within::No, moved("1200")),
        (("/operation/outcome", json!(Outcome::ok())), Within::Unknown, no_amount.into()),
        (("/operation/outcome/currency", json!("EUR")), Within::Unknown, no_amount.into()),
        (("/operation/name", json!("orders.read")), Within::No, not_granted.into()),
    ];
    let run = WORLD.run(0).unwrap();
    let receipts = cases.iter().zip(0..).map(|((change, ..), counter)| {
        patched(&refund(0, counter, Some(&run)), std::slice::from_ref(change))
    });
    let desk = Desk::with(&Vec::from_iter(receipts.chain([refund(1, 0, None)])), &[&run]);
    for (step, (_, within, text)) in cases.into_iter().enumerate() {
        let grant = why(&desk, &format!("run-0:{step}")).grant;
        assert_eq!((grant.within, grant.text), (within, text));
    }
    let Why { hops, grant, .. } = why(&desk, "no-chain:0");
    assert_eq!((hops.len(), grant.within), (0, Within::NotApplicable));
}

#[test]
fn a_person_is_named_by_an_alias_or_the_id_token_and_only_on_a_verified_root() {
    let desk = Desk::demo();
    let (alias, root) = (|it: &str| Some(Name::Alias(it.into())), || why(&desk, "ticket-1:0").hops);
    let names = Vec::from_iter(root().into_iter().map(|hop| hop.name));
    let operator = Some(Name::IdToken("Demo operator".into()));
    assert_eq!(names, [operator, alias("support desk"), alias("refund agent")]);
    for place in ["home/log", "home/index.sqlite"] {
        assert!(
            !["Demo operator", "support desk"].iter().any(|it| mentions(&desk.path(place), it))
        );
    }

    let credential = root().remove(0).credential;
    Aliases::set(desk.home(), &credential.id, Some("Ada")).unwrap();
    assert_eq!(root()[0].holder(), "Ada (alias)");

    assert!(desk.home().edit_trust(|trust| trust.unpin(&credential.issuer)).unwrap());
    let unverified = root().remove(0);
    assert_eq!((unverified.status.as_str(), &unverified.name), ("asserted", &None));
    assert_eq!(unverified.holder(), format!("key {}", unverified.key.unwrap()));
}

#[test]
fn an_approval_is_linked_by_its_id_or_its_anchor_and_never_lent_to_a_twin_call() {
    let desk = Desk::new();
    let approve = |run, input: &str| {
        let event = Event::new(Kind::Approval, "pay", Outcome::ok());
        let event = event.about_call(intent_digest("pay", input.as_bytes()));
        desk.recorder.record(&event, &in_run(run)).unwrap()
    };
    let named = approve("by-id", "1");
    let consent =
        HumanInLoop { approval_receipt_id: Some(named.to_string()), ..HumanInLoop::new() };
    let context = Context { human_in_loop: Some(consent), ..in_run("by-id") };
    let approved = desk.recorder.begin("pay", "1", &context).unwrap().finish(Outcome::ok(), "");
    let anchored = approve("by-anchor", "2");
    for (call, approvals) in [
        (approved.unwrap(), json!([named])),
        (desk.call("by-id", "pay", "1", ""), json!([])),
        (desk.call("by-anchor", "pay", "2", ""), json!([anchored])),
        (desk.call("by-anchor", "pay", "3", ""), json!([])),
        (desk.call("another-run", "pay", "2", ""), json!([])),
    ] {
        assert_eq!(column(&why(&desk, call.as_str()).approvals, "/receipt_id"), approvals);
    }
}

#[test]
fn a_hop_says_when_it_or_its_persons_credential_was_first_revoked() {
    let run = WORLD.run(0).unwrap();
    let desk = Desk::with(&[refund(0, 0, Some(&run))], &[&run]);
    let revoked = || column(&why(&desk, "run-0:0").hops, "/revoked_at");
    assert_eq!(revoked(), json!([null, null, null]));
    for jti in ["run-0-hop1", "run-0-hop1", &run.hops[0].credential.id] {
        desk.evidence().revoke(&desk.recorder, jti, None, false).unwrap();
    }
    let logged = log_receipts(&desk.home().log_path()).unwrap();
    assert_eq!(revoked(), json!([logged[3].captured_at, logged[1].captured_at, null]));
}

#[test]
fn each_change_of_an_alias_is_a_version_and_a_removal_forgets_every_name() {
    let desk = Desk::new();
    assert_eq!(Aliases::of(desk.home()).unwrap(), Aliases::default());
    for (key, name, version, current, history) in [
        ("a", Some("Ada L."), 1, json!(["Ada L."]), 1),
        ("b", Some("Bo"), 2, json!(["Ada L.", "Bo"]), 2),
        ("b", Some("Bo"), 2, json!(["Ada L.", "Bo"]), 2),
        ("a", Some("Ada K."), 3, json!(["Ada K.", "Bo"]), 3),
        ("never named", None, 3, json!(["Ada K.", "Bo"]), 3),
        ("a", None, 4, json!(["Bo"]), 2),
    ] {
        let map = Aliases::set(desk.home(), key, name).unwrap();
        assert_eq!((map.version(), map.name(key), map.history().len()), (version, name, history));
        assert_eq!(column(&map.current(), "/name"), current);
        assert_eq!(Aliases::of(desk.home()).unwrap(), map);
    }
    assert!(!mentions(desk.home().path(), "Ada "));
}

#[test]
fn a_damaged_alias_map_is_reported_and_not_overwritten() {
    let desk = Desk::new();
    let path = desk.path("home/aliases.json");
    fs::write(&path, "{").unwrap();
    assert!(refusal(Aliases::set(desk.home(), "a", Some("Ada"))).contains("aliases.json"));
    assert_eq!(fs::read(path).unwrap(), b"{");
}
