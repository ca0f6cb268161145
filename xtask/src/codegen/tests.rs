use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{Files, OUTPUT, generate, read_files, run, update};
use crate::root;

#[test]
fn the_committed_code_is_up_to_date() {
    run(true).unwrap();
}

#[test]
fn checking_finds_what_writing_repairs() {
    let directory = tempfile::tempdir().unwrap();
    let wanted = Files::from([("v1.rs".into(), "new".into())]);
    for (name, text) in [("v1.rs", "edited"), ("v2.rs", "left over")] {
        let path = directory.path().join(name);
        fs::write(&path, text).unwrap();
        let error = update(directory.path(), &wanted, true).unwrap_err();
        assert!(error.to_string().contains(&format!("{name} is out of date")), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);

        update(directory.path(), &wanted, false).unwrap();
        assert_eq!(read_files(directory.path()).unwrap(), wanted);
        update(directory.path(), &wanted, true).unwrap();
    }
}

fn v2_with(mut properties: Value) -> Value {
    properties["schema_version"] = json!({"const": "v2"});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "additionalProperties": false,
        "required": ["schema_version"],
        "properties": properties,
    })
}

#[test]
fn what_is_not_handled_fails_with_its_location() {
    let object = |keyword: &str, value: Value| json!({"type": "object", "properties": {"a": {"enum": ["x"]}}, keyword: value});
    let otherwise = json!([{"if": {"required": ["a"]}, "then": {}, "else": {}}]);
    let cases = [
        (json!({"type": "string", "format": "email"}), "/format: `format` is not handled"),
        (json!({"type": "integer", "multipleOf": 2}), "/multipleOf: `multipleOf`"),
        (json!({"type": "array", "items": {"type": "boolean", "not": {}}}), "/items/not: `not`"),
        (json!({"type": "array", "items": true}), "/items: a schema must be an object"),
        (json!({"type": ["string", "null"]}), "/type: expected a string"),
        (json!({"type": "string", "pattern": "^(a|bc)+$"}), ": only a pattern"),
        (json!({"type": "string", "pattern": "^[a[b]]+$"}), ": only a pattern"),
        (json!({"type": "string", "pattern": "[a-z]+"}), ": only a pattern"),
        (json!({"enum": ["a-b", "a_b"]}), ": no Rust name is free"),
        (json!({"type": "string", "const": 1}), ": a `const` must be"),
        (json!({"$ref": "other.json"}), ": \"other.json\" is not an entry"),
        (json!({"type": "object", "required": ["a"]}), "/required: `required`"),
        (object("required", json!(["b"])), ": `b` is not among"),
        (object("allOf", otherwise), "/allOf/0/else: `else`"),
    ];
    for (member, expected) in cases {
        let schema = v2_with(json!({"new": member})).to_string();
        let error = generate(&Files::from([("receipt-v2.schema.json".into(), schema)]));
        let error = format!("{:#}", error.unwrap_err());
        let expected = format!("schemas/receipt-v2.schema.json: #/properties/new{expected}");
        assert!(error.starts_with(&expected), "{error}");
    }
}

/// A second version with a member of every sort.
fn v2() -> Value {
    let mut schema = v2_with(json!({
        "type": {"enum": ["plain", "2fa", "self"], "description": "Uses <T> and [brackets]."},
        "value": {"type": "string", "minLength": 1, "maxLength": 2},
        "retries": {"type": "integer", "minimum": 1, "exclusiveMaximum": 4},
        "ratio": {"type": "number", "maximum": 0.5},
        "dryRun": {"type": "boolean"},
        "level": {"const": 3},
        "sealed": {"const": true},
        "ticket": {"$ref": "#/$defs/ticket"},
        "items": {"type": "array", "minItems": 1, "items": {"type": "string", "maxLength": 1}},
        "costs": {"type": "object", "additionalProperties": {"type": "number", "minimum": 0}},
        "result": {"type": "object", "properties": {"by": {"$ref": "#/$defs/ticket"}}},
        "nothing": {"type": "object", "additionalProperties": false},
    }));
    schema["$defs"] = json!({"ticket": {"type": "string", "pattern": "^tk_[0-9a-f_]{2,4}$"}});
    schema["if"] = json!({"properties": {"type": {"enum": ["2fa", "self"]}}, "required": ["type"]});
    schema["then"] =
        json!({"required": ["ticket"], "properties": {"result": {"required": ["by"]}}});
    schema
}

/// Members of a v2 receipt, and the pointer at which they are refused.
const V2_CASES: [(&str, Option<&str>); 25] = [
    (r#""type":"plain""#, None),
    (r#""type":"2fa","ticket":"tk_0_""#, None),
    (r#""type":"self""#, Some("")),
    (r#""type":"self","ticket":"tk_00","result":{}"#, Some("/result")),
    (r#""result":{"extra":1.50}"#, None),
    (r#""value":"éé""#, None),
    (r#""value":"""#, Some("/value")),
    (r#""retries":3"#, None),
    (r#""retries":4"#, Some("/retries")),
    (r#""retries":0"#, Some("/retries")),
    (r#""ratio":0.5"#, None),
    (r#""ratio":0.50000000000000000001"#, Some("/ratio")),
    (r#""dryRun":false"#, None),
    (r#""dryRun":0"#, Some("/dryRun")),
    (r#""level":3"#, None),
    (r#""level":"3""#, Some("/level")),
    (r#""sealed":false"#, Some("/sealed")),
    (r#""ticket":"tk_00000""#, Some("/ticket")),
    (r#""ticket":"tk_0g""#, Some("/ticket")),
    (r#""items":[]"#, Some("/items")),
    (r#""items":["a","bc"]"#, Some("/items/1")),
    (r#""costs":{"a":0,"b":2.5}"#, None),
    (r#""costs":{"a":-1}"#, Some("/costs/a")),
    (r#""nothing":{"a":1}"#, Some("/nothing/a")),
    (r#""kind":"action""#, Some("/kind")),
];

/// Reads each argument as a receipt, and prints it again or says where it was refused.
const TRIAL: &str = r#"//! A trial.
use trial::AnyReceipt;

fn main() {
    for text in std::env::args().skip(1) {
        match AnyReceipt::from_slice(text.as_bytes()) {
            Ok(AnyReceipt::V1(v1)) => println!("v1 {} {:?}", v1.emitter.surface, v1.region),
            Ok(AnyReceipt::V2(v2)) => println!("{}", String::from_utf8(v2.to_vec().unwrap()).unwrap()),
            Ok(_) => println!("another version"),
            Err(error) => println!("refused at {}", error.pointer()),
        }
    }
}
"#;

#[test]
fn an_edited_v1_and_a_new_v2_compile_and_run() {
    let mut schemas = read_files(&root().join("schemas")).unwrap();
    let v1 = schemas.get_mut("receipt-v1.schema.json").unwrap();
    *v1 = v1
        .replace(r#""mcp-proxy","#, r#""mcp-proxy", "sdk","#)
        .replace(r#""kind_ext": {"#, r#""region": {"type": "string"}, "kind_ext": {"#);
    schemas.insert("receipt-v2.schema.json".into(), v2().to_string());

    let sample = root().join("crates/behalf-receipt/tests/every-member.json");
    let sample = fs::read_to_string(sample).unwrap().replace("mcp-proxy", "sdk");
    let mut cases = vec![
        (sample.replacen('{', r#"{"region":"eu","#, 1), r#"v1 sdk Some("eu")"#.to_owned()),
        (r#"{"schema_version":"v3"}"#.into(), "refused at /schema_version".into()),
    ];
    for (members, refused) in V2_CASES {
        let receipt = format!(r#"{{"schema_version":"v2",{members}}}"#);
        let expected = refused.map_or("accepted".into(), |at| format!("refused at {at}"));
        cases.push((receipt, expected));
    }

    let printed = run_trial(&generate(&schemas).unwrap(), cases.iter().map(|case| &*case.0));
    assert_eq!(printed.lines().count(), cases.len());
    for ((receipt, expected), line) in cases.iter().zip(printed.lines()) {
        if expected == "accepted" {
            let meaning = |text: &str| behalf_json::Value::from_slice(text.as_bytes()).ok();
            assert_eq!(meaning(line), meaning(receipt), "{receipt}: {line}");
        } else {
            assert_eq!(line, expected, "{receipt}");
        }
    }
}

/// Builds a copy of `behalf-receipt` around `generated`, and runs [`TRIAL`] against it.
fn run_trial<'a>(generated: &Files, arguments: impl Iterator<Item = &'a str>) -> String {
    // Sharing the workspace's build directory saves compiling the dependencies again.
    let target = std::env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from);
    let package = root().join(&target).join("codegen-trial");
    let original = root().join(OUTPUT).join("../..");
    let mut sources = read_files(&original.join("src")).unwrap();
    sources.insert("main.rs".into(), TRIAL.into());
    update(&package.join("src"), &sources, false).unwrap();
    update(&package.join("src/generated"), generated, false).unwrap();
    fs::write(package.join("Cargo.toml"), trial_manifest(&original)).unwrap();
    fs::copy(root().join("Cargo.lock"), package.join("Cargo.lock")).unwrap();

    let output = Command::new(env!("CARGO"))
        .args(["run", "--quiet", "--offline", "--manifest-path"])
        .arg(package.join("Cargo.toml"))
        .env("CARGO_TARGET_DIR", target)
        .current_dir(root())
        .arg("--")
        .args(arguments)
        .output()
        .unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !complaints.contains("src/generated"), "{complaints}");
    String::from_utf8(output.stdout).unwrap()
}

/// The workspace's manifest and the crate's as one, so that versions and lints are the real ones.
fn trial_manifest(original: &Path) -> String {
    let read = |directory: &Path| fs::read_to_string(directory.join("Cargo.toml")).unwrap();
    let crates = format!("path = \"{}/crates/", root().display()).replace('\\', "/");
    let workspace = read(&root()).replace("path = \"crates/", &crates);
    let workspace = workspace.lines().filter(|line| !line.contains("members = "));
    let package = read(original).replace("\"behalf-receipt\"", "\"trial\"");
    let tables = package.split("\n[").filter(|table| !table.starts_with("dev-dependencies"));
    [workspace.collect::<Vec<_>>().join("\n"), tables.collect::<Vec<_>>().join("\n[")].join("\n")
}
