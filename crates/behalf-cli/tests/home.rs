//! The commands that write and read a home, as a person runs them.
#![cfg(test)]

mod common;

use std::fs;

use behalf_dsse::Sealed;
use behalf_testkit::{World, call_blobs};
use behalf_verifier::receipt::PAYLOAD_TYPE;
use common::Desk;

/// One of the world's receipts with its text edited, and then signed.
fn edited(world: &World, counter: u64, from: &str, to: &str) -> Sealed {
    let text =
        String::from_utf8(world.receipt(0, counter, None).unwrap().to_vec().unwrap()).unwrap();
    assert!(text.contains(from), "{text}");
    Sealed::new(PAYLOAD_TYPE, text.replacen(from, to, 1), &world.emitters[0]).unwrap()
}

#[test]
fn a_recorded_call_is_in_the_log_for_the_next_command() {
    let desk = Desk::new();
    desk.run(2, "verify");
    desk.says(2, "record --name tool --input absent", "--input");
    desk.write("in", "{ \"a\": 1 }\n");
    desk.write("out", "done");
    let id =
        desk.run(0, "BEHALF_RUN_ID=env record --name tool --input in --output out --run given");
    assert_eq!(desk.logged()[0]["receipt_id"], id.trim());
    assert!(desk.has("home/blobs", &desk.read("in")) && desk.has("home/blobs", "done"));
    let trace = "ab".repeat(16);
    let traced = format!("TRACEPARENT=00-{trace}-00f067aa0ba902b7-01 record --name tool");
    desk.run(0, &format!("BEHALF_RUN_ID=env {traced}"));
    desk.run(0, &traced);
    assert_eq!(
        Vec::from_iter(desk.logged().iter().map(|it| it["run_id"].clone())),
        ["given", "env", &trace]
    );
    assert_eq!(desk.json("verify")["receipts"], 3);
    fs::remove_dir_all(desk.path("home/log/tile/entries")).unwrap();
    desk.run(1, "verify");
    desk.says(2, "record --name tool", "safe in the spool");
}

#[test]
fn a_chain_file_is_embedded_and_its_tokens_kept() {
    let (desk, chain) = (Desk::new(), World::new().unwrap().run(0).unwrap().chain);
    desk.write("chain.json", chain.to_json().unwrap());
    desk.run(0, "record --name refund.issue --chain chain.json");
    assert_eq!(desk.logged()[0]["authority"]["chain"][2]["jti"], "run-0-hop2");
    assert!(chain.tokens().iter().all(|token| desk.has("home/blobs", token)));
}

#[test]
fn an_export_selects_by_run_and_time() {
    let desk = Desk::trusting(&World::new().unwrap());
    for run in ["a", "b", "a", "c"] {
        desk.run(0, &format!("record --name tool --run {run}"));
    }
    let last = format!(" --since {}", desk.logged()[3]["captured_at"].as_str().unwrap());
    for (filter, receipts) in [
        ("", 4),
        (" --run a", 2),
        (" --run a --run c", 3),
        (&last, 1),
        (" --since 2000-01-01 --run b", 1),
    ] {
        desk.run(0, &format!("export -o out{filter}"));
        assert_eq!(desk.json("verify out")["receipts"], receipts, "{filter}");
    }
    desk.says(0, "export --since 2200-01-01", "no receipts");
}

#[test]
fn an_export_has_hop_tokens_and_other_blobs_only_when_asked() {
    let world = World::new().unwrap();
    let (desk, chain) = (Desk::trusting(&world), world.run(0).unwrap().chain);
    let (id_token, [payload, _]) = (chain.evidence()[3], call_blobs(0, 0));
    desk.run(0, "ingest export.jsonl --blobs blobs");
    for (name, flags, expected) in [
        ("plain", "", [false, false]),
        ("identity", " --with-identity", [true, false]),
        ("payloads", " --with-payloads", [false, true]),
        ("both", " --with-identity --with-payloads", [true, true]),
    ] {
        let said = desk.run(0, &format!("export -o {name}{flags}"));
        assert_eq!(said.contains("names people"), !flags.is_empty());
        assert_eq!([id_token, &payload].map(|it| desk.has(&format!("{name}.blobs"), it)), expected);
        let export = desk.read(name);
        assert!(chain.tokens().iter().all(|token| export.contains(token)));
        assert!(!export.contains(id_token) && !export.contains(&payload));
    }
    desk.says(2, "export -o both", "left from another export");
    desk.run(0, "verify both --blobs both.blobs --require verified");
    desk.write("ours.json", desk.run(0, "trust export"));
    desk.run(0, "BEHALF_HOME=other trust add ours.json");
    desk.run(0, "BEHALF_HOME=other ingest both");
    assert!(desk.has("other/blobs", id_token) && desk.has("other/blobs", &payload));
}

#[test]
fn a_third_party_verifies_a_proof() {
    let world = World::new().unwrap();
    let (desk, chain) = (Desk::trusting(&world), world.run(0).unwrap().chain);
    desk.run(0, "ingest export.jsonl --blobs blobs");
    desk.write("ours.json", desk.run(0, "trust export"));
    let proof = desk.run(0, &format!("prove {}", desk.logged()[1]["receipt_id"].as_str().unwrap()));
    assert_eq!(proof, desk.run(0, "prove 1"));
    assert!(
        chain.tokens().iter().all(|it| proof.contains(it)) && !proof.contains(chain.evidence()[3])
    );
    let verify = "BEHALF_HOME=none verify proof --trust ours.json";
    desk.write("proof", &proof);
    desk.run(0, verify);
    for (from, to) in [("12.00", "13.00"), ("index 1", "index 0")] {
        desk.write("proof", proof.replace(from, to));
        desk.run(1, verify);
    }
    desk.says(2, "prove 3", "none at index 3");
}

#[test]
fn a_resend_gives_the_first_index_and_a_conflict_is_refused() {
    let world = World::new().unwrap();
    let desk = Desk::trusting(&world);
    desk.run(0, "record --name tool");
    for expected in [[3, 0, 1], [0, 3, 1]] {
        let ingested = desk.json("ingest export.jsonl");
        assert_eq!(["added", "resent", "first_index"].map(|name| ingested[name].clone()), expected);
    }
    assert!(world.run(0).unwrap().chain.tokens().iter().all(|token| desk.has("home/blobs", token)));
    desk.write("conflict", edited(&world, 0, "12.00", "13.00").to_stored().unwrap());
    desk.says(1, "ingest conflict", "other bytes under its receipt_id, at index 1");
    assert_eq!(desk.json("verify")["receipts"], 4);
}

#[test]
fn ingest_names_the_cause_of_each_refusal() {
    let world = World::new().unwrap();
    let desk = Desk::trusting(&world);
    for (from, to, cause) in [
        (r#""run_id":"no-chain","#, "", "run_id"),
        (",", ",\n", "line break"),
        ("tool_call", "no_such_kind", "kind"),
    ] {
        desk.write("envelope", edited(&world, 0, from, to).to_standard());
        desk.says(1, "ingest envelope", cause);
    }
    desk.write(
        "envelope",
        edited(&world, 0, "", "").to_stored().unwrap().replace("12.00", "13.00"),
    );
    desk.says(1, "ingest envelope", "0 added");
    assert!(desk.logged().is_empty());

    let oversized = edited(&world, 0, "no-chain", &"x".repeat(70_000)).to_stored().unwrap();
    desk.write("envelope", &oversized);
    desk.says(1, "ingest envelope", "65,535");
    assert_eq!(desk.logged()[0]["kind"], "refusal");
    assert!(desk.has("home/blobs", &oversized));
    assert_eq!(desk.json("verify")["receipts"], 1);
}

#[test]
fn ingest_keeps_odd_spellings_and_unknown_versions_verbatim() {
    let world = World::new().unwrap();
    let desk = Desk::trusting(&world);
    for sealed in [edited(&world, 0, ",", " , "), edited(&world, 1, "receipt/v1", "receipt/v9")] {
        desk.write("envelope", sealed.to_standard());
        desk.says(0, "ingest envelope", "1 added");
        desk.says(0, "ingest envelope", "1 already in the log");
        assert!(desk.run(0, "export").contains(str::from_utf8(sealed.payload()).unwrap()));
    }
}

#[test]
fn only_a_pinned_emitter_is_ingested() {
    let world = World::new().unwrap();
    let (desk, emitter) = (Desk::trusting(&world), world.emitters[0].public_key().thumbprint());
    desk.says(0, "trust list", emitter.as_str());
    desk.run(0, &format!("trust remove {emitter}"));
    assert!(!desk.run(0, "trust list").contains(emitter.as_str()));
    desk.says(2, &format!("trust remove {emitter}"), "nothing is pinned");
    desk.says(1, "ingest export.jsonl", &format!("{emitter} is not pinned"));
    assert!(desk.logged().iter().all(|it| it["emitter"]["jkt"] != emitter.as_str()));
    desk.run(0, "trust add keys.json");
    desk.run(0, "ingest export.jsonl");
    assert_eq!(desk.logged().len(), 3);
}

#[test]
fn old_receipts_verify_after_a_rotation() {
    let desk = Desk::new();
    desk.says(0, "trust list", "made a new home");
    desk.says(0, "init", desk.json("keys show")["log"].as_str().unwrap());
    for line in ["record --name tool", "keys rotate", "record --name tool", "export -o out"] {
        desk.run(0, line);
    }
    let keys = desk.run(0, "keys show");
    for (receipt, state) in desk.logged().iter().zip(["retired", "in use"]) {
        let key = receipt["emitter"]["jkt"].as_str().unwrap();
        assert!(keys.contains(&format!("{key}  {state}")), "{keys}");
        desk.says(2, &format!("trust remove {key}"), "own keys");
    }
    assert_eq!(desk.json("verify")["receipts"], 2);
    desk.write("ours.json", desk.run(0, "trust export"));
    assert!(!desk.read("ours.json").contains(r#""d""#));
    assert_eq!(desk.json("BEHALF_HOME=none verify out --trust ours.json")["receipts"], 2);
}
