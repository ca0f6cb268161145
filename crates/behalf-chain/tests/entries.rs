//! The RFC 9396 comparator, its delta, and what such a grant covers.
#![cfg(test)]

mod common;

use behalf_chain::grant::Relation::*;
use behalf_chain::grant::{Delta, Request, Rules, WHOLE_AUTHORITY, compare};
use common::*;
use serde_json::{Value, json};

fn cap(operation: &str, amount: &str) -> Value {
    json!({"operation": operation, "limit": {"amount": amount, "currency": "USD"}})
}

/// Each patch makes an entry that by default grants `r.issue`.
fn entries(patches: &Value) -> Value {
    let patches = patches.as_array().map_or(std::slice::from_ref(patches), Vec::as_slice);
    patches
        .iter()
        .map(|patch| patched(json!({"type": "d", "actions": ["r.issue"]}), patch))
        .collect()
}

fn delta(parent: &Value, child: &Value) -> Delta {
    compare(&grant(&entries(parent)), &grant(&entries(child)), Rules::Behalf)
}

/// Each row is a parent, then children that are unchanged, attenuated, unknown and broadened.
fn expect(rows: Value) {
    for row in rows.as_array().unwrap() {
        for (column, expected) in (1..).zip([Unchanged, Attenuated, Unknown, Broadened]) {
            for child in row[column].as_array().unwrap() {
                assert_eq!(delta(&row[0], child).relation(), expected, "{child} under {}", row[0]);
            }
        }
    }
}

#[test]
fn actions_and_scope() {
    expect(json!([
        [{}, [{}, {"intent": "why"}, [{}, {}]], [[], {"identifier": "i"}],
            [{"actions": null}, {"actions": []}, {"actions": [1]}, {"x": 1}, {"locations": "a"}, {"privileges": [1]}],
            [{"type": "e"}, {"actions": ["r.issue", "x"]}, {"actions": ["r.*"]}, {"actions": ["r.issue*"]}, {"x": 1, "actions": ["x"]}]],
        [{"actions": ["a", "b"]}, [{"actions": ["b", "a"]}], [{"actions": ["a"]}], [], []],
        [{"actions": ["r.*"]}, [], [], [{}, {"actions": ["r.i*"]}], [{"actions": ["*"]}, {"actions": ["s"]}]],
        [{"actions": null}, [{"actions": null}], [[]], [{}], []],
        [{"identifier": "i"}, [], [], [], [{}, {"identifier": "j"}]],
        [{"x": 1}, [{"x": 1.0}], [], [{}, {"x": 2}], []],
        // One parent entry must cover an action: two may not pool their scopes.
        [[{"locations": ["a"]}, {"locations": ["b"]}], [[{"locations": ["b"]}, {"locations": ["a"]}]], [], [], [{"locations": ["a", "b"]}]],
        [[{"actions": ["a"]}, {"actions": ["b"]}], [{"actions": ["a", "b"]}], [], [], []],
    ]));
    for name in ["locations", "datatypes", "privileges"] {
        expect(json!([
            [{name: ["a", "b"]}, [{name: ["b", "a"]}], [{name: ["a"]}, {name: []}], [], [{}, {name: ["a", "c"]}]],
            [{}, [], [{name: ["a"]}], [], []],
        ]));
    }
}

#[test]
fn giving_up_one_of_two_entries_for_an_action_is_attenuation() {
    expect(
        json!([[[{"locations": ["a"]}, {"locations": ["b"]}], [], [{"locations": ["a"]}], [], []]]),
    );
}

#[test]
fn ceilings() {
    let with = |items: &[Value]| json!({"privileges": items});
    let issue = |amount| with(&[cap("r.issue", amount)]);
    let wide = |items: &[Value]| json!({"actions": ["r.*"], "privileges": items});
    let limit = |limit| with(&[json!({"operation": "r.issue", "limit": limit})]);
    expect(json!([
        [issue("100.00"),
            [issue("100"), limit(json!({"amount": 100, "currency": "USD"})), with(&[cap("r.*", "100")])],
            [issue("99.999"), with(&[cap("r.issue", "500"), cap("*", "5")])],
            [issue("ten"), limit(json!({"amount": "1", "currency": "EUR"})),
                limit(json!({"amount": "1", "currency": "USD", "per": "day"})),
                with(&[patched(cap("r.issue", "1"), &json!({"x": 1}))]),
                with(&[cap("r.issue", "1"), cap("r.issue", "2")])],
            [issue("100.000000000000000000001"), {}, with(&[]), with(&[cap("r.other", "1")])]],
        [{}, [], [issue("1")], [with(&[patched(cap("*", "1"), &json!({"operation": 1}))])], []],
        [[issue("1"), issue("100")], [], [issue("50")], [], [issue("101")]],
        [with(&[cap("r.*", "9")]), [issue("9")], [], [], [issue("10"), {}]],
        [with(&[cap("r.issue", "1"), cap("r.issue", "2")]), [], [], [issue("1")], []],
        [{"actions": ["r.issue", "read"], "privileges": [cap("r.issue", "9")]}, [], [{"actions": ["read"]}], [], []],
        [wide(&[cap("r.*", "9")]), [], [wide(&[cap("*", "8")])], [], [wide(&[cap("r.issue", "1")]), wide(&[cap("r.", "1")]), wide(&[])]],
        [wide(&[cap("r.issue", "9")]), [], [wide(&[cap("r.issue", "8")])], [], [wide(&[])]],
    ]));
}

#[test]
fn a_delta_says_what_changed_worst_first() {
    let parent = json!({"actions": ["a", "r.issue"], "privileges": [cap("r.issue", "100.00")]});
    let child =
        json!({"actions": ["r.issue", "\u{1b}"], "privileges": [cap("r.issue", "50.5")], "x": 1});
    let found = delta(&parent, &child);
    let changes = found.changes().iter().map(|it| (it.relation, &*it.description));
    assert_eq!(
        Vec::from_iter(changes.skip(1)),
        [
            (Unknown, r#""d": "x" differs in a way that has no order"#),
            (Attenuated, r#""d": the action "a" is dropped"#),
            (Attenuated, r#"the ceiling on "r.issue" falls from 100 to 50.5 "USD""#),
        ]
    );
    assert!(found.to_string().ends_with("is added") && !found.to_string().contains('\u{1b}'));
    assert_eq!(delta(&parent, &parent).to_string(), "nothing changes");
    let gained = delta(&json!({}), &json!({"privileges": [cap("r.issue", "1")]}));
    assert_eq!(gained.to_string(), r#""r.issue" gains a ceiling"#);
    let whole = grant(&json!([{"type": WHOLE_AUTHORITY}]));
    let under_whole = |child| compare(&whole, child, Rules::WholeAuthority).relation();
    assert_eq!(
        [under_whole(&whole), under_whole(&grant(&entries(&child)))],
        [Unchanged, Attenuated]
    );
    let many = delta(&json!({}), &json!({"actions": ["a", "b", "c", "d", "e"]}));
    assert!(many.to_string().ends_with("; and 2 more"));
}

#[test]
fn a_call_is_outside_only_provably() {
    let capped =
        json!({"actions": ["r.*"], "privileges": [cap("r.*", "100"), cap("r.issue", "50")]});
    let repeated = json!({"privileges": [cap("r.issue", "9"), cap("r.issue", "1")]});
    for (patches, operation, amount, currency, expected) in [
        (&capped, "r.issue", json!("50.00"), "USD", Some(true)),
        (&capped, "r.issue", json!(50.01), "USD", Some(false)),
        (&capped, "r.void", json!(100), "USD", Some(true)),
        (&capped, "r.void", json!("101"), "USD", Some(false)),
        (&capped, "r.issue", json!(999), "EUR", None),
        (&capped, "r.issue", json!("much"), "USD", None),
        (&capped, "read", json!(1), "USD", Some(false)),
        (&repeated, "r.issue", json!(9), "USD", Some(true)),
        (&repeated, "r.issue", json!(10), "USD", Some(false)),
        (&json!([capped, {}]), "r.issue", json!(999), "USD", Some(true)),
        (&json!({"actions": null}), "read", json!(1), "USD", None),
    ] {
        let request =
            Request { operation, amount: Some((&exact_value(&amount), currency)), arguments: None };
        assert_eq!(allows(&grant(&entries(patches)), request), expected, "{operation} {amount}");
    }
}

#[test]
fn a_ceiling_is_reported_only_for_its_own_operation() {
    let capped = grant(&entries(&json!([{"privileges": [cap("r.*", "9")]}, {"actions": ["a"]}])));
    assert_eq!(capped.ceiling("r.issue", "USD"), Some(&exact_value(&json!("9"))));
    assert_eq!(capped.ceiling("r.void", "USD"), None);
}

#[test]
fn only_its_own_type_is_the_whole_authority() {
    let is_whole = |kind| grant(&json!([{"type": kind}])).is_whole_authority();
    assert_eq!([WHOLE_AUTHORITY, "d"].map(is_whole), [true, false]);
}
