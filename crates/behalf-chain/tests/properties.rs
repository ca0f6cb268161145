//! Whenever a child is called narrower or unchanged, no call passes it and fails its parent.
#![cfg(test)]

mod common;

use std::cell::Cell;

use behalf_chain::grant::{Relation, Request, Rules, compare};
use common::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

/// Tries every request on the pairs, and wants many narrower children that still allow something.
fn never_escalates(grants: impl Strategy<Value = Value>, requests: &[Request<'_>]) {
    let config = Config {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let interesting = Cell::new(0);
    // Few random pairs are related, so each case pairs up a whole batch.
    let outcome = TestRunner::new(config).run(&vec(grants, 16), |batch| {
        let batch = Vec::from_iter(batch.iter().map(|json| {
            let grant = grant(json);
            (json, Vec::from_iter(requests.iter().map(|it| allows(&grant, *it))), grant)
        }));
        for (parent_json, by_parent, parent) in &batch {
            for (child_json, by_child, child) in &batch {
                if compare(parent, child, Rules::Behalf).relation() > Relation::Attenuated {
                    continue;
                }
                for ((own, outer), request) in by_child.iter().zip(by_parent).zip(requests) {
                    let holds = *own != Some(true) || *outer == Some(true);
                    prop_assert!(holds, "{request:?} passes {child_json}, not {parent_json}");
                }
                let narrower = by_child != by_parent && by_child.contains(&Some(true));
                interesting.set(interesting.get() + usize::from(narrower));
            }
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(interesting.get() >= 500, "only {} interesting pairs", interesting.get());
}

fn constraint() -> impl Strategy<Value = Value> {
    let sets = vec![
        ("one_of", "values"),
        ("not_one_of", "excluded"),
        ("contains", "required"),
        ("subset", "allowed"),
    ];
    let bound = || (proptest::option::of(0..4), any::<bool>());
    let leaf = prop_oneof![
        2 => (0..4).prop_map(|value| json!({"constraint_type": "exact", "value": value})),
        4 => (bound(), bound()).prop_map(|(min, max)| patched(
            json!({"constraint_type": "range"}),
            &json!({"min": min.0, "min_inclusive": min.1, "max": max.0, "max_inclusive": max.1}),
        )),
        8 => (select(sets), subsequence(vec![0, 1, 2], 0..=3))
            .prop_map(|((kind, member), values)| json!({"constraint_type": kind, member: values})),
        1 => select(vec!["wildcard", "regex"]).prop_map(|kind| json!({"constraint_type": kind})),
    ];
    leaf.prop_recursive(2, 8, 3, |inner| {
        (select(vec!["all", "any"]), vec(inner, 0..3))
            .prop_map(|(kind, clauses)| json!({"constraint_type": kind, "constraints": clauses}))
    })
}

#[test]
fn tools_grants() {
    let values = json!([
        -1,
        0,
        0.5,
        1,
        1.5,
        2,
        2.5,
        3,
        4,
        "1",
        [],
        [0],
        [1],
        [2],
        [0, 1],
        [1, 2],
        [0, 2],
        [0, 1, 2],
        [3]
    ]);
    let arguments =
        values.as_array().unwrap().iter().flat_map(|x| [json!({"x": x}), json!({"x": x, "y": 1})]);
    let arguments = Vec::from_iter(arguments.chain([json!({})]).map(|it| exact_value(&it)));
    let requests = arguments.iter().flat_map(|it| {
        ["t", "u"].map(|operation| Request { operation, amount: None, arguments: Some(it) })
    });
    let grants = (constraint(), 0..12).prop_map(|(x, shape)| {
        json!([tools(match shape {
            0 => json!({"t": {"x": x}, "u": {}}),
            1 => json!({"t": {"x": x, "y": {"constraint_type": "wildcard"}}}),
            _ => json!({"t": {"x": x}}),
        })])
    });
    never_escalates(grants, &Vec::from_iter(requests));
}

#[test]
fn entries_with_ceilings() {
    let ceiling = (select(vec!["*", "r.*", "r.a*", "r.a", "r.b", "s"]), 1..4u8, select(vec!["USD", "USD", "USD", "EUR"]))
        .prop_map(|(operation, amount, currency)| {
            json!({"operation": operation, "limit": {"amount": amount.to_string(), "currency": currency}})
        });
    let entry = (subsequence(vec!["r.*", "r.a", "r.b", "s"], 1..=3), vec(ceiling, 0..3))
        .prop_map(|(actions, caps)| json!({"type": "d", "actions": actions, "privileges": caps}));
    let amounts = [1, 2, 3, 4].map(|amount| exact_value(&json!(amount)));
    let mut requests = Vec::new();
    for operation in ["r.a", "r.ab", "r.b", "r.c", "s"] {
        for amount in amounts.iter().flat_map(|it| [Some((it, "USD")), Some((it, "EUR"))]) {
            requests.push(Request { operation, amount, arguments: None });
        }
    }
    never_escalates(vec(entry, 1..3).prop_map(Value::from), &requests);
}
