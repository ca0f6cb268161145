//! Writing a child's grant from actions and ceilings.
#![cfg(test)]

mod common;

use behalf_chain::grant::Relation::{Attenuated, Broadened, Unchanged};
use behalf_chain::grant::{Limit, Narrowing, Rules, WHOLE_AUTHORITY, compare};
use behalf_json::Raw;
use common::{grant, tools};
use serde_json::{Value, json};

/// The grant below `parent` for these words, of which those with `=` are ceilings.
fn below(parent: &Value, words: &str) -> Result<Value, String> {
    let (limits, actions): (Vec<_>, Vec<_>) = words.split(' ').partition(|it| it.contains('='));
    let narrowing = Narrowing {
        actions: actions.into_iter().map(String::from).collect(),
        limits: limits.into_iter().map(|it| it.parse().unwrap()).collect(),
    };
    let parent = Vec::from_iter(parent.as_array().unwrap().iter().cloned().map(Raw::from));
    narrowing.below(&parent).map(|entries| json!(entries)).map_err(|error| error.to_string())
}

fn ceiling(operation: &str, amount: &str) -> Value {
    json!({"operation": operation, "limit": {"amount": amount, "currency": "USD"}})
}

fn desk(actions: &[&str], amount: &str) -> Value {
    json!({"type": "desk", "actions": actions, "locations": ["eu"], "privileges": [ceiling("refund", amount)]})
}

#[test]
fn a_ceiling_is_an_operation_an_amount_and_a_currency() {
    let read = |text: &str| text.parse::<Limit>().map_err(|error| error.to_string());
    for text in ["refund=100.00 USD", "refund=100.00:USD"] {
        assert_eq!(read(text), Ok(read("refund=100.00USD").unwrap()));
    }
    assert_eq!(
        below(&json!([]), "a=b=0USD").unwrap()[0]["privileges"],
        json!([ceiling("a=b", "0")])
    );
    for text in [
        "",
        "a",
        "=1USD",
        "a=",
        "a=1",
        "a=USD",
        "a=-1USD",
        "a=1usd",
        "a=1K",
        "a=1,000USD",
        "a=1E3USD",
        "a=€1EUR",
    ] {
        let expected = format!("{text:?} is not a ceiling: write it as refund.issue=100.00USD");
        assert_eq!(read(text), Err(expected));
    }
}

#[test]
fn below_a_root_the_entry_is_new() {
    let (kind, refund) = ("sh.behalf/actions/v1", ceiling("refund", "1.50"));
    for parent in [json!([]), json!([{"type": WHOLE_AUTHORITY}])] {
        for (words, expected) in [
            ("read refund", json!({"type": kind, "actions": ["read", "refund"]})),
            (
                "refund=1.50USD",
                json!({"type": kind, "actions": ["refund"], "privileges": [refund]}),
            ),
            (
                "read refund refund=1.50USD",
                json!({"type": kind, "actions": ["read", "refund"], "privileges": [refund]}),
            ),
        ] {
            assert_eq!(below(&parent, words).unwrap(), json!([expected]), "{words}");
        }
    }
}

#[test]
fn each_action_keeps_the_restrictions_of_the_entry_that_lists_it() {
    let mail =
        |actions: &[&str]| json!({"type": "mail", "actions": actions, "datatypes": ["draft"]});
    let parent = json!([desk(&["read", "refund"], "100"), mail(&["send", "list"])]);
    for (words, expected, relation) in [
        ("read refund send list", parent.clone(), Unchanged),
        ("refund", json!([desk(&["refund"], "100")]), Attenuated),
        ("send", json!([mail(&["send"])]), Attenuated),
        ("list read", json!([desk(&["read"], "100"), mail(&["list"])]), Attenuated),
        ("refund=99.99USD", json!([desk(&["refund"], "99.99")]), Attenuated),
        ("refund=100.01USD", json!([desk(&["refund"], "100.01")]), Broadened),
        ("delete", json!([desk(&["delete"], "100")]), Broadened),
    ] {
        let child = below(&parent, words).unwrap();
        assert_eq!(child, expected, "{words}");
        let delta = compare(&grant(&parent), &grant(&child), Rules::Behalf);
        assert_eq!(delta.relation(), relation, "{words}: {delta}");
    }
}

#[test]
fn a_tool_keeps_its_constraints_and_takes_no_ceiling() {
    let exact = json!({"path": {"constraint_type": "exact", "value": "/a"}});
    let parent = json!([tools(json!({"read": exact, "write": {}}))]);
    for (words, expected, relation) in
        [("read", json!({"read": exact}), Attenuated), ("delete", json!({"delete": {}}), Broadened)]
    {
        let child = below(&parent, words).unwrap();
        assert_eq!(child, json!([tools(expected)]));
        assert_eq!(compare(&grant(&parent), &grant(&child), Rules::Behalf).relation(), relation);
    }
    assert!(below(&parent, "read=1USD").unwrap_err().contains("not ceilings"));
}

#[test]
fn a_parents_numbers_keep_their_digits() {
    let parent = r#"{"actions":["a","b"],"quota":123456789012345678901.10,"type":"desk"}"#;
    let narrowing = Narrowing { actions: vec!["a".into()], ..Narrowing::default() };
    let child = narrowing.below(&[parent.parse().unwrap()]).unwrap();
    assert_eq!(child[0].as_str(), parent.replace(r#","b""#, ""));
}

#[test]
fn a_ceiling_that_caps_nothing_or_is_repeated_is_refused() {
    for (words, expected) in [
        ("refund refnud=1USD", r#"the ceiling on "refnud" applies to none of the actions"#),
        ("refund=1USD refund=2EUR", r#""refund" has more than one ceiling"#),
    ] {
        assert_eq!(below(&json!([]), words).unwrap_err(), expected);
    }
}
