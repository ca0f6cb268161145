//! The reader against `serde_json`, and decimals against `bigdecimal`.
#![cfg(test)]

use behalf_json::{Decimal, Document, Error, Raw, Value};
use bigdecimal::BigDecimal;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn json() -> impl Strategy<Value = serde_json::Value> {
    let leaf = prop_oneof![
        Just(serde_json::Value::Null),
        any::<bool>().prop_map(Into::into),
        any::<i64>().prop_map(Into::into),
        "[a\"\\\\ \né😀]{0,4}".prop_map(Into::into),
    ];
    leaf.prop_recursive(4, 30, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Into::into),
            prop::collection::btree_map("[ab\"/]{0,2}", inner, 0..5)
                .prop_map(|members| members.into_iter().collect()),
        ]
    })
}

const NUMBER: &str = "-?(0|[1-9][0019]{0,21})(\\.[0019]{1,4})?([eE][-+]?[0-9]{1,2})?";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn spelling_does_not_change_a_value(value in json()) {
        let pretty = format!("{value:#}");
        let read = Value::from_slice(pretty.as_bytes()).unwrap();
        prop_assert_eq!(read.to_string(), value.to_string());
        prop_assert_eq!(pretty.parse::<Raw>().unwrap().compact(), Raw::from(value));
    }

    #[test]
    fn accepts_the_grammar_that_serde_json_accepts(
        value in json(), at in any::<prop::sample::Index>(), cut in 0..2usize,
        insert in "[\\[\\]{},:\"\\\\0e.\\-+ tN\u{1}]?",
    ) {
        let mut text = value.to_string().into_bytes();
        let at = at.index(text.len());
        text.splice(at..at + cut, insert.bytes());
        let expected = str::from_utf8(&text)
            .is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
        prop_assert_eq!(Document::from_slice(&text).is_ok(), expected);
    }

    #[test]
    fn decimals_compare_and_print_exactly(a in NUMBER, b in NUMBER) {
        let (ours, theirs) = (|n| Decimal::parse(n).unwrap(), |n: &str| n.parse::<BigDecimal>().unwrap());
        prop_assert_eq!(ours(&a).cmp(&ours(&b)), theirs(&a).cmp(&theirs(&b)));
        prop_assert_eq!(ours(&a) == ours(&b), theirs(&a) == theirs(&b));
        prop_assert_eq!(ours(&a).is_integer(), theirs(&a).is_integer());
        prop_assert_eq!(theirs(&ours(&a).to_string()), theirs(&a));
        prop_assert_eq!(Decimal::parse(&ours(&a).canonical().to_string()), Some(ours(&a)));
    }
}

#[test]
fn decimals_convert_only_when_exact() {
    let number = |text| Decimal::parse(text).unwrap();
    assert_eq!(number("1200.00").canonical().to_string(), "12e2");
    assert_eq!(number("-0.0e99999999999999999999"), Decimal::from(0u64));
    assert_eq!(number("18446744073709551615.0").to_u64(), Some(u64::MAX));
    assert_eq!(["18446744073709551616", "1.5", "-1"].map(|n| number(n).to_u64()), [None; 3]);
    assert_eq!(["1.25", "-1e99"].map(|n| number(n).scaled(1)), [12, -i128::MAX]);
    for text in ["", "+1", "1.", ".5", "1e", "1e+-2", "0x1", "1e99999999999999999999"] {
        assert_eq!(Decimal::parse(text), None, "{text}");
    }
}

#[test]
fn a_repeated_name_is_found_however_it_is_spelled() {
    let many: String = (0..100).map(|n| format!(r#""k{n}":0,"#)).collect();
    for (text, pointer) in [
        (r#"{"a/b":[0,{"x":1,"\u0078":2}]}"#.to_owned(), "/a~1b/1/x"),
        (format!(r#"{{{many}"k7":0}}"#), "/k7"),
    ] {
        let error = Document::strict(text.as_bytes()).unwrap_err();
        assert_eq!(error, Error::RepeatedName { pointer: pointer.into() });
    }
}

#[test]
fn any_depth_is_indexed_and_128_is_strict() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Document::strict(nested(128).as_bytes()).is_ok());
    for text in [nested(129), nested(500_000)] {
        let document = Document::parse(&text).unwrap();
        assert!(matches!(document.root().check_strict(), Err(Error::TooDeep { .. })));
        assert_eq!(document.root().to_value().to_string(), text);
    }
}

#[test]
fn lone_surrogates_and_long_numbers_keep_their_text() {
    let long = "7".repeat(5000);
    let text = format!(r#"{{"a":"\ud83d","b":{long},"c":true}}"#);
    let document = Document::parse(&text).unwrap();
    let [a, b, c] = document.root().pick(["a", "b", "c"]).unwrap().map(Option::unwrap);
    assert_eq!((a.raw(), a.as_str()), (r#""\ud83d""#, None));
    assert_eq!(b.as_decimal().unwrap().to_string(), long);
    assert_eq!(c.as_bool(), Some(true));
}
