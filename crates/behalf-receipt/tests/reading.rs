//! What reading keeps, and what its errors say.
#![cfg(test)]

use std::time::{Duration, UNIX_EPOCH};

use behalf_json::Document;
use behalf_receipt::{AnyReceipt, Authority, Hop, Reason, Receipt, ReceiptId, Timestamp};

const SAMPLE: &str = include_str!("every-member.json");

fn edited(from: &str, to: &str) -> String {
    assert!(SAMPLE.contains(from), "{from}");
    SAMPLE.replacen(from, to, 1)
}

fn read(text: &str) -> Result<Receipt, behalf_receipt::Error> {
    Receipt::from_slice(text.as_bytes())
}

#[test]
fn open_values_survive_verbatim() {
    let odd = r#"{ "z":1200.00, "a":[1E400,123456789012345678901234567890], "\u0041":"\ud800" }"#;
    for before in [r#""amount""#, r#""jwk""#, r#""crv""#, r#""actions""#] {
        let receipt = read(&edited(before, &format!(r#""odd":{odd},{before}"#))).unwrap();
        let written = String::from_utf8(receipt.to_vec().unwrap()).unwrap();
        assert!(written.contains(odd), "{written}");
        assert_eq!(read(&written).unwrap(), receipt);
    }
    let outcome = read(&edited(r#""amount""#, r#""z":1.0,"amount""#)).unwrap().operation.outcome;
    let members: Vec<_> = outcome.other.iter().map(|(name, raw)| (name, raw.as_str())).collect();
    assert_eq!(members, [("z", "1.0"), ("amount", r#""12.00""#)]);
}

#[test]
fn integers_are_exact_however_spelled() {
    let counter = |spelling| {
        let receipt = read(&edited(r#""counter": 0"#, &format!(r#""counter": {spelling}"#)))?;
        assert_eq!(Receipt::from_slice(&receipt.to_vec()?)?, receipt);
        Ok::<_, behalf_receipt::Error>(receipt.emitter.counter)
    };
    assert_eq!(counter("1.0").unwrap().to_u64(), Some(1));
    assert_eq!(counter("-0").unwrap().to_u64(), Some(0));
    assert_eq!(counter("18446744073709551615").unwrap().to_u64(), Some(u64::MAX));
    assert_eq!(counter("18446744073709551617").unwrap().to_string(), "18446744073709551617");
    assert_eq!(counter("1e999999999").unwrap().to_u64(), None);
    for wrong in ["1.00000000000000000001", "-1e30", "1e99999999999999999999", r#""1""#] {
        assert_eq!(counter(wrong).unwrap_err().pointer(), "/emitter/counter");
    }
}

#[test]
fn errors_say_where_and_why() {
    let cases = [
        (
            edited(r#""del_depth": 1"#, r#""del_depth": 1.5"#),
            r#"at "/authority/chain/1/del_depth": expected an integer, found the number "1.5""#,
        ),
        (
            edited(r#""error","#, r#""\u001b[2J","#),
            r#"at "/operation/outcome/status": expected one of "ok", "error", found "\u{1b}[2J""#,
        ),
        (
            edited(r#""ord_5518""#, "null"),
            r#"at "/operation/target": expected a string, found null"#,
        ),
        (
            edited(r#""counter""#, r#""a/b": 1, "counter""#),
            r#"at "/emitter/a~1b": the schema allows no such member"#,
        ),
        (
            edited(r#""surface": "mcp-proxy","#, ""),
            r#"at "/emitter": the member `surface` is required"#,
        ),
        (
            edited(r#""import_floor": "asserted","#, ""),
            r#"at "/provenance": the member `import_floor` is required when `source` is `import`"#,
        ),
        (
            edited(r#""amount""#, r#""\u0061mount": 1, "amount""#),
            r#"at "/operation/outcome/amount": this member appears twice"#,
        ),
        ("[]".into(), "expected an object, found an array"),
    ];
    for (text, message) in cases {
        assert_eq!(read(&text).unwrap_err().to_string(), message);
    }
}

#[test]
fn text_without_one_meaning_is_refused() {
    let deep = format!(r#""deep": {}{}, "amount""#, "[".repeat(200), "]".repeat(200));
    assert_eq!(read(&edited(r#""amount""#, &deep)).unwrap_err().reason(), &Reason::TooDeep);
    assert_eq!(read(&edited("ord_5518", r"\ud800")).unwrap_err().pointer(), "/operation/target");
    // A name that cannot be decoded must not hide the members after it.
    assert!(read(&edited(r#""counter": 0"#, r#""counter": 0, "\ud800": 1, "x": 1"#)).is_err());
    assert!(matches!(read(&format!("{SAMPLE}{{}}")).unwrap_err().reason(), Reason::NotJson(_)));
}

#[test]
fn an_unknown_version_outranks_other_faults() {
    let unknown = Reason::UnknownVersion("v9".into());
    let text = r#"{"new": 1, "schema_version": "v9"}"#;
    assert_eq!(AnyReceipt::from_slice(text.as_bytes()).unwrap_err().reason(), &unknown);
    assert_eq!(read(text).unwrap_err().reason(), &unknown);
    let document = Document::parse(text).unwrap();
    assert_eq!(Receipt::split_from_node(document.root()).unwrap_err().reason(), &unknown);

    let not_a_string = AnyReceipt::from_slice(br#"{"schema_version": 2}"#).unwrap_err();
    assert!(matches!(not_a_string.reason(), Reason::Invalid(_)));
    let known = AnyReceipt::from_slice(SAMPLE.as_bytes()).unwrap();
    assert_eq!(known.schema_version(), Receipt::SCHEMA_VERSION);
    assert_eq!(known.to_vec(), read(SAMPLE).unwrap().to_vec());
}

#[test]
fn reading_in_parts_equals_reading_whole() {
    for text in [SAMPLE.to_owned(), edited(r#""del_depth": 1"#, r#""del_depth": -1"#)] {
        let document = Document::strict(text.as_bytes()).unwrap();
        let (rest, authority) = Receipt::split_from_node(document.root()).unwrap();
        assert_eq!(rest.authority, None);
        let joined = Authority::from_node(authority.unwrap())
            .map(|authority| Receipt { authority: Some(authority), ..rest });
        assert_eq!(joined, read(&text));
    }
    let error = Hop::from_node(Document::parse(r#"{"exp": null}"#).unwrap().root()).unwrap_err();
    assert_eq!(error.pointer(), "/exp");
}

#[test]
fn serde_applies_the_same_checks() {
    let receipts: Vec<Receipt> = serde_json::from_str(&format!("[{SAMPLE}]")).unwrap();
    assert_eq!(receipts, [read(SAMPLE).unwrap()]);
    assert!(serde_json::from_str::<Receipt>(&edited(r#""ord_5518""#, "null")).is_err());
}

#[test]
fn timestamps_keep_their_text_and_know_their_instant() {
    let instants = [
        ("1970-01-01t01:00:00.5+01:00", 500_000_000),
        ("1969-12-31T23:59:59.9999999999z", -1),
        ("1998-12-31T15:59:60-08:00", 915_148_800_000_000_000),
        ("9999-12-31T23:59:59-23:59", 253_402_387_139_000_000_000),
        ("0000-01-01T00:00:00+23:59", -62_167_305_540_000_000_000),
    ];
    for (text, nanos) in instants {
        let time: Timestamp = text.parse().unwrap();
        assert_eq!((time.as_str(), time.unix_nanos()), (text, nanos));
    }
    assert_eq!(Timestamp::from_unix(1_790_000_000), "2026-09-21T14:13:20Z".parse());
    let before = Timestamp::try_from(UNIX_EPOCH - Duration::from_millis(250));
    assert_eq!(before, "1969-12-31T23:59:59.75Z".parse());
    for seconds in [i64::MIN, -62_167_219_201, 253_402_300_800, i64::MAX] {
        assert!(Timestamp::from_unix(seconds).is_err(), "{seconds}");
    }
}

#[test]
fn an_id_is_its_time_then_its_randomness() {
    let id = |time: &str| ReceiptId::new(&time.parse().unwrap(), [0xff; 10]);
    assert_eq!(id("2026-09-21T14:13:20Z").as_str(), "01M3250V00ZZZZZZZZZZZZZZZZ");
    assert_eq!(id("1900-01-01T00:00:00Z").as_str(), "0000000000ZZZZZZZZZZZZZZZZ");
    assert_eq!("Z".repeat(26).parse::<ReceiptId>().unwrap().as_str(), "Z".repeat(26));
}
