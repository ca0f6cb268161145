//! The generated types against the `jsonschema` crate: both must accept the same receipts.
#![cfg(test)]

use std::cell::Cell;

use behalf_json::Value as Meaning;
use behalf_receipt::{Receipt, Timestamp};
use jsonschema::Validator;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

const SCHEMA: &str = include_str!("../../../schemas/receipt-v1.schema.json");
const SAMPLE: &str = include_str!("every-member.json");

fn oracle(schema: &Value) -> Validator {
    jsonschema::options().should_validate_formats(true).build(schema).unwrap()
}

/// Runs `accepts`, which asserts agreement, and fails unless both verdicts were common.
fn compare<S: Strategy>(cases: u32, inputs: S, accepts: impl Fn(S::Value) -> bool) {
    let rng_seed = RngSeed::Fixed(1);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    let accepted = Cell::new(0);
    let run = TestRunner::new(config).run(&inputs, |input| {
        accepted.set(accepted.get() + u32::from(accepts(input)));
        Ok(())
    });
    run.unwrap();
    let accepted = accepted.get();
    assert!((cases / 5..cases * 4 / 5).contains(&accepted), "{accepted} of {cases} accepted");
}

fn agree(oracle: &Validator, instance: &Value) -> bool {
    let bytes = serde_json::to_vec(instance).unwrap();
    let ours = Receipt::from_slice(&bytes);
    assert_eq!(ours.is_ok(), oracle.is_valid(instance), "{:?} for {instance}", ours.as_ref().err());
    match &ours {
        Ok(receipt) => {
            let written = serde_json::to_vec(receipt).unwrap();
            assert_eq!(Meaning::from_slice(&written), Meaning::from_slice(&bytes));
        }
        Err(error) => assert!(instance.pointer(error.pointer()).is_some(), "{error}"),
    }
    ours.is_ok()
}

/// The pointer of `value`, which is `at`, and of everything inside it.
fn pointers(value: &Value, at: String) -> Vec<String> {
    let members = value.as_object().into_iter().flatten().map(|(name, v)| (name.clone(), v));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(i, v)| (i.to_string(), v));
    let inside = members.chain(items).flat_map(|(step, v)| pointers(v, format!("{at}/{step}")));
    inside.collect::<Vec<_>>().into_iter().chain([at]).collect()
}

/// A value of each type, and each word of the schema's enums.
fn replacements(schema: &Value) -> (Vec<Value>, Vec<Value>) {
    let shapes = json!([null, true, 0, -1, 1.0, 1.5, -0.0, 1e30, u64::MAX, "", "1", [], [""], [{}],
        {}, {"ok": null}]);
    let enums = pointers(schema, String::new()).into_iter().filter(|at| at.contains("/enum/"));
    let words = enums.map(|at| schema.pointer(&at).unwrap().clone());
    (shapes.as_array().unwrap().clone(), words.collect())
}

#[derive(Clone, Debug)]
enum Edit {
    Remove,
    Replace(Value),
    AddMember,
    /// Replaces some characters of a string.
    Splice(Index, usize, &'static str),
}

fn apply(receipt: &mut Value, at: &str, edit: &Edit) -> Option<()> {
    match edit {
        Edit::Remove => {
            let (parent, name) = at.rsplit_once('/')?;
            receipt.pointer_mut(parent)?.as_object_mut()?.remove(name);
        }
        Edit::Replace(value) => *receipt.pointer_mut(at)? = value.clone(),
        Edit::AddMember => {
            receipt.pointer_mut(at)?.as_object_mut()?.insert("extra".into(), json!("x"));
        }
        Edit::Splice(place, removed, inserted) => {
            let value = receipt.pointer_mut(at)?;
            *value = splice(value.as_str()?, *place, *removed, inserted).into();
        }
    }
    Some(())
}

fn splice(text: &str, place: Index, removed: usize, inserted: &str) -> String {
    let start = place.index(text.chars().count() + 1);
    let after = text.chars().skip(start + removed);
    text.chars().take(start).chain(inserted.chars()).chain(after).collect()
}

fn insertion() -> impl Strategy<Value = &'static str> {
    select(&["", "0", "9", "a", "g", "A", "I", "U", "Z", "-", "_", "+", ":", ".", " ", "\n", "é"])
}

#[test]
fn every_single_removal_addition_and_change_of_type_gets_the_same_verdict() {
    let schema = serde_json::from_str(SCHEMA).unwrap();
    let (oracle, sample) = (oracle(&schema), serde_json::from_str::<Value>(SAMPLE).unwrap());
    assert!(agree(&oracle, &sample));
    let shapes = replacements(&schema).0.into_iter().map(Edit::Replace);
    let places = pointers(&sample, String::new());
    for edit in shapes.chain([Edit::Remove, Edit::AddMember]) {
        for at in &places {
            let mut receipt = sample.clone();
            if apply(&mut receipt, at, &edit).is_some() {
                agree(&oracle, &receipt);
            }
        }
    }
}

#[test]
fn mutated_receipts_get_the_same_verdict() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let (oracle, sample) = (oracle(&schema), serde_json::from_str::<Value>(SAMPLE).unwrap());
    let (shapes, words) = replacements(&schema);
    let edit = prop_oneof![
        Just(Edit::Remove),
        Just(Edit::AddMember),
        select(shapes).prop_map(Edit::Replace),
        select(words).prop_map(Edit::Replace),
        (any::<Index>(), 0..2usize, insertion()).prop_map(|(at, n, s)| Edit::Splice(at, n, s)),
    ];
    // Random edits would seldom meet the conditional rules, so their members vary on their own.
    let conditional = &["/attempt", "/attempt/intent_digest", "/provenance/import_floor", "/none"];
    let inputs = (
        select(schema["properties"]["kind"]["enum"].as_array().unwrap().clone()),
        select(&["native", "import"]),
        select(conditional),
        vec((select(pointers(&sample, String::new())), edit), 0..4),
    );
    compare(3000, inputs, |(kind, source, absent, edits)| {
        let mut receipt = sample.clone();
        receipt["kind"] = kind;
        receipt["provenance"]["source"] = source.into();
        apply(&mut receipt, absent, &Edit::Remove);
        for (at, edit) in &edits {
            apply(&mut receipt, at, edit);
        }
        agree(&oracle, &receipt)
    });
}

#[test]
fn timestamps_get_the_same_verdict() {
    let oracle = oracle(&json!({"format": "date-time"}));
    let parts = [
        &["0000", "1900", "2000", "2024", "2026", "9999"][..],
        &["-01-01", "-02-28", "-02-29", "-04-30", "-04-31", "-06-15", "-12-31", "-10-09"],
        &["T", "t"],
        &["00:00", "00:29", "15:59", "23:58", "23:59", "23:59", "12:30", "24:00"],
        &[":00", ":59", ":30", ":60"],
        &["", "", ".5", ".000000000000000000001"],
        &["Z", "z", "+00:00", "-00:00", "+00:30", "-08:00", "+23:59", "-23:59", "+24:00"],
    ];
    let damage = proptest::option::weighted(0.3, (any::<Index>(), 0..2usize, insertion()));
    compare(20_000, (parts.map(select), damage), |(parts, damage)| {
        let whole = parts.concat();
        let text = damage.map_or(whole.clone(), |(at, n, s)| splice(&whole, at, n, s));
        let accepted = text.parse::<Timestamp>().is_ok();
        assert_eq!(accepted, oracle.is_valid(&json!(text)), "{text:?}");
        accepted
    });
}
