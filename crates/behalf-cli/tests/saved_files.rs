//! Trust, key, policy, grant and chain files, as editors save them and as people mistype them.
#![cfg(test)]

mod common;

use behalf_testkit::{Corpus, World, key};
use common::Desk;
use serde_json::{Value, json};

/// Asserts that `read` gives the same for each way of saving `text` as the file `saved`.
#[track_caller]
fn reads_the_same(desk: &Desk, text: &str, read: impl Fn() -> Value) -> Value {
    desk.write("saved", text);
    let (plain, crlf) = (read(), text.replace('\n', "\r\n"));
    let marked = format!("\u{feff}{crlf}");
    for (form, file) in [
        ("CRLF", crlf.into_bytes()),
        ("UTF-16LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("UTF-8 with a mark", marked.into_bytes()),
    ] {
        desk.write("saved", file);
        assert_eq!(read(), plain, "{form}: {text}");
    }
    plain
}

fn indented(json: &Value) -> String {
    format!("{json:#}\n")
}

fn policy() -> Value {
    let rule = json!({
        "pattern": "refund", "class": "élevé", "target_arg": "id", "outcome_fields": ["state"],
        "custody": "customer-held",
    });
    json!({"version": "behalf.sh/tool-policy/v1", "default": "low", "rules": [rule]})
}

#[test]
fn trust_and_key_files_read_the_same_however_they_are_saved() {
    let (desk, world) = (Desk::new(), World::new().unwrap());
    Corpus::of(1).write(&world, &desk.path("")).unwrap();
    let jwk = json!(world.emitters[0].public_key());
    let (keys, vkey) = (indented(&json!({"keys": [jwk]})), format!("{}\n", world.vkey));
    desk.write("vkey", &vkey);
    for (text, flags) in [
        (&world.trust_file(), "--trust saved"),
        (&keys, "--keys saved --vkey vkey"),
        (&vkey, "--keys keys.json --vkey saved"),
    ] {
        reads_the_same(&desk, text, || desk.json(&format!("verify export.jsonl {flags}")));
    }
    for text in [world.trust_file(), keys, vkey, indented(&jwk)] {
        reads_the_same(&desk, &text, || desk.run(0, "trust add saved").into());
    }
    reads_the_same(&desk, &world.trust_file(), || {
        std::fs::copy(desk.path("saved"), desk.path("home/trust.json")).unwrap();
        serde_json::from_str(&desk.run(0, "trust export")).unwrap()
    });
}

#[test]
fn policy_grant_key_and_chain_files_read_the_same_however_they_are_saved() {
    let desk = Desk::new();
    let recorded = |flags: &str, pointer: &str| {
        desk.run(0, &format!("record --name refund {flags}"));
        desk.logged().last().unwrap().pointer(pointer).unwrap().clone()
    };
    let class = || recorded("--policy saved", "/risk_class");
    assert_eq!(reads_the_same(&desk, &indented(&policy()), class), "élevé");

    let grant = json!({"type": "café", "actions": ["refund"]});
    for (file, flags, member) in [
        (json!(key("agent").public_key()), "--action refund --to", "cnf/jwk"),
        (grant.clone(), "--grant", "authorization_details/0"),
    ] {
        let delegated = || {
            desk.run(0, &format!("delegate --trigger schedule {flags} saved -o chain.json"));
            let chain = recorded("--chain chain.json", "/authority/chain");
            chain
                .as_array()
                .unwrap()
                .last()
                .unwrap()
                .pointer(&format!("/{member}"))
                .unwrap()
                .clone()
        };
        assert_eq!(reads_the_same(&desk, &indented(&file), delegated), file);
    }
    let chain = indented(&serde_json::from_str(&desk.read("chain.json")).unwrap());
    let hops = reads_the_same(&desk, &chain, || recorded("--chain saved", "/authority/chain"));
    assert_eq!(hops[0]["authorization_details"][0], grant);
}

/// Each member's name, with the file in which that member alone has a `z` added to it.
fn mistypings(file: &Value) -> Vec<(String, String)> {
    let text = file.to_string();
    let mistype = |(end, _)| {
        let (before, after) = text.split_at(end);
        (before.rsplit('"').next().unwrap().into(), format!("{before}z{after}"))
    };
    text.match_indices("\":").map(mistype).collect()
}

#[test]
fn a_mistyped_member_is_an_error_that_names_it() {
    let (desk, world) = (Desk::new(), World::new().unwrap());
    let keys = json!({"keys": [key("any").public_key()]});
    let trust = json!({
        "emitters": keys, "logs": [world.vkey],
        "identity_providers": [{"issuer": "https://a.test", "audiences": ["c"], "jwks": keys}],
        "token_issuers": [{"issuer": "https://b.test", "jwks": keys}],
    });
    for (file, line) in [(trust, "trust add saved"), (policy(), "record --name n --policy saved")] {
        desk.write("saved", file.to_string());
        desk.run(0, line);
        for (name, text) in mistypings(&file) {
            desk.write("saved", &text);
            // A JWK and a key set may have members that we do not know, so there the error names
            // the one that is missing. An issuer's key of an unknown type is skipped.
            match &*name {
                "kty" | "crv"
                    if !text.split_once("logs").unwrap().0.contains(&format!("{name}z")) => {}
                "keys" | "x" | "kty" | "crv" => desk.says(2, line, &format!("\"{name}\"")),
                _ => desk.says(2, line, &format!("`{name}z`")),
            }
        }
    }
}
