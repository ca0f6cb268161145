//! The store, the five states and disclosure. Manifest vectors run in `cargo xtask vectors`.
#![cfg(test)]

use behalf_digest::Digest;
use behalf_payload::*;
use behalf_receipt::{FieldDigest, FieldDigestManifest, SlotState};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

#[test]
fn a_slot_reads_in_each_of_the_five_states() {
    let folder = tempfile::tempdir().unwrap();
    let store = BlobDir::create(folder.path().join("blobs")).unwrap();
    let mut kept = slot("input", "text/plain", b"content");
    let (digest, file) = (kept.digest, folder.path().join(format!("blobs/{}", kept.digest)));
    let now = |slot: &_, erased| state(slot, &fetch(&store, &digest, 100), erased);

    assert_eq!([now(&kept, false), now(&kept, true)], [SlotState::Missing, SlotState::Deleted]);
    assert_eq!(store.put(&b"content"[..]).unwrap(), digest);
    assert_eq!(now(&kept, true), SlotState::Present);
    assert_eq!(now(&dropped_slot("input", b"content"), false), SlotState::DroppedAtCapture);
    #[cfg(unix)]
    for path in [&file, file.parent().unwrap()] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    std::fs::write(&file, "altered").unwrap();
    assert_eq!(now(&kept, false), SlotState::Unreadable);
    std::fs::remove_file(&file).unwrap();
    kept.state = SlotState::Deleted;
    assert_eq!(now(&kept, false), SlotState::Deleted);
    std::fs::create_dir(&file).unwrap();
    assert!(matches!(fetch(&store, &digest, 100), Fetched::Unreadable(_)));
}

#[test]
fn a_large_blob_streams_and_a_failed_write_leaves_nothing() {
    use std::io::{Read, repeat};
    let folder = tempfile::tempdir().unwrap();
    let store = BlobDir::open(folder.path()).unwrap();
    let unreadable = std::fs::File::create(tempfile::NamedTempFile::new().unwrap().path()).unwrap();
    assert!(store.put(repeat(1).take(1 << 20).chain(unreadable)).is_err());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    let digest = store.put(repeat(1).take(1 << 20)).unwrap();
    assert_eq!(fetch(&store, &digest, (1 << 20) - 1), Fetched::Intact(None));
    assert_eq!(fetch(&store, &digest, 1 << 20), Fetched::Intact(Some(vec![1; 1 << 20])));
    assert!(BlobDir::open(folder.path().join("mistyped")).is_err());
}

#[test]
fn a_rootless_manifest_names_the_changed_fields() {
    let fields = [("$.a", "1"), ("$.b", "2"), ("$.c", "3")];
    let fields = fields.map(|(path, span)| FieldDigest::new(path, Digest::of(span)));
    let manifest = FieldDigestManifest { root: None, fields: Some(fields.into()) };
    assert_eq!(changed_fields(&manifest, br#"{"a":1,"b":5,"d":4}"#), ["$.b", "$.c", "$.d"]);
}

#[test]
fn paths_have_one_spelling_and_wrong_ones_are_named() {
    let path: Path = r#"$['a'].b-c['\u0041"\'\n'][10]"#.parse().unwrap();
    assert_eq!(path.to_string(), r#"$.a['b-c']['A"\'\n'][10]"#);
    for text in ["", "a", "$.", "$[-1]", "$['a", "$['a'", "$[*]", "$a"] {
        assert!(text.parse::<Path>().is_err(), "{text}");
    }
    let missing: Path = "$.a.b".parse().unwrap();
    let error = disclose(br#"{"a":1}"#, std::slice::from_ref(&missing));
    assert_eq!(error, Err(DisclosureError::NoSuchValue(missing)));
}

fn document() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(json!(null)),
        (0..3).prop_map(Value::from),
        "[ab]{0,2}".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 40, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::btree_map("[a.0é]{0,2}", inner, 0..6).prop_map(Value::from_iter),
        ]
    })
}

fn places(value: &Value, path: String) -> Vec<(Path, &Value)> {
    let members =
        value.as_object().into_iter().flatten().map(|(name, v)| (format!("['{name}']"), v));
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(i, v)| (format!("[{i}]"), v));
    let below =
        members.chain(items).flat_map(|(step, child)| places(child, format!("{path}{step}")));
    below.chain([(path.parse().unwrap(), value)]).collect()
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_values_disclose_alone_and_no_others_do(value in document(), chosen: u64) {
        let blob = value.to_string().into_bytes();
        let root = manifest(&blob).unwrap().root.unwrap();
        let mut wanted = places(&value, "$".into());
        let mut bits = (0..64).cycle().map(|bit| chosen >> bit & 1 == 1);
        wanted.retain(|_| bits.next().unwrap());
        wanted.sort_by(|a, b| a.0.cmp(&b.0));
        let paths: Vec<_> = wanted.iter().map(|(path, _)| path.clone()).collect();
        let disclosures = disclose(&blob, &paths).unwrap();
        prop_assert_eq!(disclosures.len(), wanted.len());
        for (disclosure, (path, expected)) in disclosures.iter().zip(wanted) {
            let check = |json: &Value| {
                let read: Disclosure = serde_json::from_str(&json.to_string()).unwrap();
                read.verify(&root).map(ToString::to_string)
            };
            let sent = json!(disclosure);
            prop_assert_eq!(check(&sent), Ok(expected.to_string()));
            let moved = path.to_string().replacen(['a', '0'], "1", 1) + if path.to_string().contains(['a', '0']) { "" } else { ".x" };
            for (member, forged) in [("value", json!("forged")), ("path", json!(moved))] {
                let mut sent = sent.clone();
                sent[member] = forged;
                prop_assert!(check(&sent).is_err());
            }
        }
    }
}
