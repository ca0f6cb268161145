//! Finding receipts by what they say.
#![cfg(test)]

use behalf_query::Filter;
use behalf_testkit::at;
use behalf_verifier::Status;
use behalf_verifier::receipt::Kind;
use serde_json::json;

use crate::common::*;

#[test]
fn each_filter_includes_what_matches_and_excludes_the_rest() {
    let [first, second] = [0, 1].map(|number| WORLD.run(number).unwrap());
    let keys = |[a, b, c, d, e]: [&str; 5]| {
        let keys =
            json!({"trace_id": a, "session_id": b, "txn": c, "acti": d, "conversation_id": e});
        ("/correlation", keys)
    };
    let name = |name| ("/operation/name", json!(name));
    // The same five values under other keys, so that no key can stand in for another.
    let changes = [
        vec![keys(["a", "b", "c", "d", "e"]), ("/payload/1/subjects", json!(["ada", "bo"]))],
        vec![keys(["b", "c", "d", "e", "a"]), name("refund.void"), ("/risk_class", json!("low"))],
        vec![name("refunds"), ("/kind", json!("resource_read"))],
    ];
    let mut receipts = Vec::from_iter(
        [Some(&first), Some(&second), None]
            .into_iter()
            .enumerate()
            .map(|(n, run)| patched(&refund(0, n as u64, run), &changes[n])),
    );
    let expired = at_second(90_000, refund(0, 3, Some(&first)));
    receipts.push(under(&first.chain, &holds(&first), expired));
    let desk = Desk::with(&receipts, &[&first, &second]);
    let evidence = desk.evidence();

    let (actor, person) = (second.agent.public_key().thumbprint(), &first.hops[0].credential.id);
    let text = |text: &str| Some(text.to_owned());
    macro_rules! finds {
        ($($($($field:ident).+ = $value:expr),+ => $indexes:tt;)+) => {$({
            let mut filter = Filter::default();
            $(filter.$($field).+.clone_from(&$value);)+
            let found = evidence.find(&filter, None).unwrap();
            assert_eq!(column(&found.steps, "/index"), json!($indexes), "{filter:?}");
        })+};
    }
    finds! {
        run = None => [0, 1, 2, 3];
        run = text("run-0") => [0, 3];
        run = text("run") => [];
        correlation.trace_id = text("a") => [0];
        correlation.session_id = text("c") => [1];
        correlation.txn = text("c") => [0];
        correlation.acti = text("e") => [1];
        correlation.conversation_id = text("e") => [0];
        actor = text(actor.as_str()) => [1];
        jti = text("run-0-hop0") => [0, 3];
        jti = text("run-1-hop2") => [1];
        jti = text(person) => [0, 3];
        subject = text("bo") => [0];
        operation = text("refund.issue") => [0, 3];
        operation = text("refund") => [];
        operation = text("refund.*") => [0, 1, 3];
        operation = text("refun_*") => [];
        operation = text("*") => [0, 1, 2, 3];
        kind = Some(Kind::ResourceRead) => [2];
        risk = text("low") => [1];
        standing = Some(Status::Verified) => [0, 1];
        standing = Some(Status::Asserted) => [2];
        standing = Some(Status::Broken) => [3];
        since = at(2).ok() => [2, 3];
        until = at(2).ok() => [0, 1];
        since = at(1).ok(), until = at(3).ok(), risk = text("high") => [2];
        run = text("run-0"), jti = text("run-0-hop1"), standing = Some(Status::Broken) => [3];
        correlation.trace_id = text("a"), correlation.txn = text("d") => [];
    }
}

#[test]
fn a_limit_keeps_the_latest_and_says_whether_there_are_more() {
    let desk = Desk::with(&[2, 0, 1].map(|counter| refund(0, counter, None)), &[]);
    for (limit, steps, more) in [
        (None, json!([0, 1, 2]), false),
        (Some(usize::MAX), json!([0, 1, 2]), false),
        (Some(3), json!([0, 1, 2]), false),
        (Some(2), json!([1, 2]), true),
        (Some(0), json!([]), true),
    ] {
        let found = desk.evidence().find(&Filter::default(), limit).unwrap();
        assert_eq!((column(&found.steps, "/step"), found.more), (steps, more), "{limit:?}");
    }
}
