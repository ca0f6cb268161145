//! The nine constraint types, by `check` and `subsumes`, and the tools entry around them.
#![cfg(test)]

mod common;

use behalf_chain::grant::Relation::*;
use behalf_chain::grant::{Request, Rules, compare};
use common::*;
use serde_json::{Value, json};

/// A constraint from `[type, operand]`, where a range's operand is its members.
fn expand(short: &Value) -> Value {
    let (kind, operand) = (short[0].as_str().unwrap(), &short[1]);
    let members = match kind {
        "exact" => json!({"value": operand}),
        "one_of" => json!({"values": operand}),
        "not_one_of" => json!({"excluded": operand}),
        "contains" => json!({"required": operand}),
        "subset" => json!({"allowed": operand}),
        "all" | "any" => {
            json!({"constraints": Value::from_iter(operand.as_array().unwrap().iter().map(expand))})
        }
        _ => operand.clone(),
    };
    patched(json!({"constraint_type": kind}), &members)
}

fn call(entries: &Value, operation: &str, arguments: Option<Value>) -> Option<bool> {
    let arguments = arguments.as_ref().map(exact_value);
    allows(&grant(entries), Request { operation, amount: None, arguments: arguments.as_ref() })
}

#[test]
fn check() {
    // A constraint, then arguments that pass, fail and cannot be decided.
    let rows = json!([
        [["exact", 1], [1, 1.0], [2, "1", [1], null], []],
        [["exact", 9007199254740993u64], [9007199254740993u64], [9007199254740992u64], []],
        [["range", {"min": 1, "max": 3}], [1, 2.5, 3], [0.9, 3.1, "2"], []],
        [["range", {"min": 1, "min_inclusive": false}], [1.1, 1e300], [1], []],
        [["range", {"max": 3, "max_inclusive": false}], [-9], [3], []],
        [["one_of", [1, "a", [2]]], [1.0, "a", [2]], [2, "A"], []],
        [["not_one_of", [1]], [2, "1", [1]], [1, 1.0], []],
        [["contains", [1, 2]], [[2, 3, 1]], [[1], [1, 1], 1], []],
        [["contains", []], [[]], [1], []],
        [["subset", [1, 2]], [[], [2, 2]], [[1, 3], 1], []],
        [["wildcard"], [null, {}, 1], [], []],
        [["all", [["range", {"min": 1}], ["not_one_of", [2]]]], [1], [0, 2], []],
        [["any", [["exact", 1], ["exact", 2]]], [1, 2], [3], []],
        [["all", []], [1], [], []],
        [["any", []], [], [1], []],
        [["all", [["regex"], ["exact", 1]]], [], [2], [1]],
        [["any", [["regex"], ["exact", 1]]], [1], [], [2]],
        [["range", {"max": 3, "step": 2}], [], [], [1]],
        [["exact", [1]], [], [], [[1]]],
    ]);
    for row in rows.as_array().unwrap() {
        for (column, expected) in [(1, Some(true)), (2, Some(false)), (3, None)] {
            for x in row[column].as_array().unwrap() {
                let found = call(&constrained(&expand(&row[0])), "t", Some(json!({"x": x})));
                assert_eq!(found, expected, "{x} under {}", row[0]);
            }
        }
    }
}

#[test]
fn subsumes() {
    let (open, any) = (
        json!({"min": 1, "max": 5, "min_inclusive": false, "max_inclusive": false}),
        json!(["wildcard"]),
    );
    // A parent, then children that are attenuated, broadened and unknown.
    let rows = json!([
        [any, [["exact", 1], ["range"], ["not_one_of", []], ["all", []], ["regex"]], [], []],
        [["exact", 1], [], [["exact", 2], ["one_of", [1]], ["range", {"min": 1, "max": 1}], any], [["regex"]]],
        [["range", {"min": 1, "max": 5}],
            [["exact", 5], ["range", {"min": 2, "max": 5}], ["range", open]],
            [["exact", 6], ["exact", "2"], ["range", {"min": 1}], ["range", {"max": 5}],
                ["range", {"min": 0, "max": 5}], ["range", {"min": 1, "max": 6}], ["one_of", [2]]],
            [["range", {"min": 2, "max": 3, "step": 1}]]],
        [["range", open], [["range", {"min": 1, "min_inclusive": false, "max": 4}]],
            [["exact", 1], ["range", {"min": 1, "max": 4}], ["range", {"min": 2, "max": 5}]], []],
        [["one_of", [1, 2]], [["exact", 2], ["one_of", [1]], ["one_of", []]],
            [["exact", 3], ["one_of", [1, 3]], ["not_one_of", [3]], ["subset", [1]]], []],
        [["not_one_of", [1]], [["not_one_of", [1, 2]]], [["not_one_of", []], ["exact", 2], ["one_of", [2]]], []],
        [["contains", [1]], [["contains", [1, 2]]], [["contains", []], ["subset", [1]]], []],
        [["subset", [1, 2]], [["subset", [1]]], [["subset", [1, 2, 3]], ["contains", [1, 2]]], []],
        [["all", [["range", {"max": 9}], ["range", {"max": 5}]]],
            [["all", [["exact", 1], ["exact", 7]]], ["all", [any, ["exact", 1], ["exact", 1]]]],
            [["all", [["exact", 1]]], ["all", [["exact", 1], any]], ["exact", 1], ["all", [["regex"], any]]],
            [["all", [["exact", 1], ["regex"]]]]],
        [["any", [["one_of", [1, 2]], ["exact", 3]]], [["any", [["exact", 3], ["exact", 1]]]],
            [["any", []], ["any", [["exact", 1], ["exact", 4]]], ["exact", 3], ["any", [["regex"], any]]],
            [["any", [["exact", 1], ["regex"]]], ["any", [["regex"], ["exact", 1]]]]],
        [["any", [["regex"], ["exact", 1]]], [["any", [["exact", 1]]], ["any", [["regex"]]]], [], [["any", [["exact", 2]]]]],
        [["regex", {"p": "a"}], [], [], [["regex", {"p": "b"}], ["exact", "a"]]],
        // Malformed children.
        [any, [], [["exact"], ["exact", {}], ["one_of", 1], ["range", {"min": "1"}], ["range", {"min_inclusive": 1}]], []],
    ]);
    for row in rows.as_array().unwrap() {
        let read = |short| grant(&constrained(&expand(short)));
        for (column, expected) in [(1, Attenuated), (2, Broadened), (3, Unknown)] {
            for child in row[column].as_array().unwrap() {
                let found = compare(&read(&row[0]), &read(child), Rules::Draft).relation();
                assert_eq!(found, expected, "{child} under {}", row[0]);
            }
        }
    }
}

#[test]
fn a_child_keeps_to_its_parents_tools_and_arguments() {
    let any = json!({"constraint_type": "wildcard"});
    for (parent, child, expected) in [
        (json!({"t": {"x": any}}), json!({"t": {"x": any}}), Unchanged),
        (json!({"t": {}, "u": {}}), json!({"t": {}}), Attenuated),
        (json!({"t": {}}), json!({"t": {"x": any}}), Attenuated),
        (json!({"t": {}}), json!({"T": {}}), Broadened),
        (json!({"t": {"x": any}}), json!({"t": {}}), Broadened),
        (json!({"t": {"x": any}}), json!({"t": {"x": any, "y": any}}), Broadened),
        (json!({"t": {}}), json!({"t": {"x": {}}}), Broadened),
        (json!({"t": {}}), json!({"t": []}), Broadened),
        (json!([]), json!({}), Broadened),
    ] {
        let [outer, own] = [&parent, &child].map(|it| grant(&json!([tools(it.clone())])));
        assert_eq!(
            compare(&outer, &own, Rules::Draft).relation(),
            expected,
            "{child} under {parent}"
        );
    }
}

#[test]
fn constrained_arguments_are_a_closed_world() {
    let entries = json!([tools(json!({"open": {}, "t": {"x": {"constraint_type": "wildcard"}}}))]);
    for (tool, arguments, expected) in [
        ("open", Some(json!({"y": 1})), Some(true)),
        ("open", None, Some(true)),
        ("other", None, Some(false)),
        ("t", None, None),
        ("t", Some(json!({})), Some(false)),
        ("t", Some(json!([1])), Some(false)),
        ("t", Some(json!({"x": 1, "y": 1})), Some(false)),
    ] {
        assert_eq!(call(&entries, tool, arguments.clone()), expected, "{tool} {arguments:?}");
        assert_eq!(grant(&entries).constrains_arguments(tool), tool == "t");
    }
}

#[test]
fn a_number_with_no_exact_reading_is_not_decided() {
    let arguments: behalf_json::Raw = r#"{"x":1e99999999999999999999}"#.parse().unwrap();
    let request = Request { operation: "t", amount: None, arguments: Some(&arguments.to_value()) };
    assert_eq!(allows(&grant(&constrained(&expand(&json!(["not_one_of", [1]])))), request), None);
}
