//! Past each limit, the command names the limit, in little memory.
#![cfg(test)]
#![cfg(target_os = "linux")]

mod common;

use std::fs;
use std::process::Command;

use behalf_dsse::Sealed;
use behalf_testkit::{Corpus, World};
use behalf_verifier::receipt::{Digest, PAYLOAD_TYPE};
use common::Desk;
use serde_json::{Value, json};

/// Runs a shell line in which no process may have more than 96 MiB of data.
#[track_caller]
fn says(desk: &Desk, status: i32, line: &str, expected: &str) {
    let script = format!("ulimit -d 98304 || exit; behalf() {{ \"$0\" \"$@\"; }}; {line}");
    let output = Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_behalf")])
        .current_dir(desk.path(""))
        // Each thread's stack counts as data.
        .envs([("BEHALF_HOME", "home"), ("RAYON_NUM_THREADS", "2")])
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.code() == Some(status) && text.contains(expected), "{line}: {text}");
}

fn vector(name: &str) -> Value {
    let path = format!("{}/../../testdata/vectors/{name}", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn endless_evidence_is_refused_at_its_limit() {
    let desk = Desk::trusting(&World::new().unwrap());
    let header = desk.read("export.jsonl").lines().next().unwrap().to_owned();
    let line = format!("{header}\n{{\"kind\":\"leaf\",\"x\":\"");
    let versioned = |kind| format!(r#"{{"v":"behalf.sh/{kind}/v1","x":""#);
    let stored = format!(r#"{{"v":"behalf.sh/envelope/v1","payloadType":"{PAYLOAD_TYPE}","x":""#);
    for (start, command, limit) in [
        (&line, "verify -", "line 2 passes the limit of 2 MiB"),
        (&line, "ingest -", "line 2 passes the limit of 2 MiB"),
        (&line, "runs --from -", "line 2 passes the limit of 2 MiB"),
        (&stored, "verify -", "envelope passes the limit of 2 MiB"),
        (&r#"{"payload":""#.into(), "verify -", "envelope passes the limit of 2 MiB"),
        (&versioned("proof"), "verify -", "proof passes the limit of 16 MiB"),
        (&versioned("disclosure"), "verify -", "disclosure passes the limit of 16 MiB"),
    ] {
        desk.write("start", start);
        says(&desk, 2, &format!("cat start /dev/zero | tr '\\0' x | behalf {command}"), limit);
    }
}

#[test]
fn an_endless_file_is_refused_at_its_limit() {
    let (desk, world) = (Desk::new(), World::new().unwrap());
    Corpus { log: true, ..Corpus::of(1) }.write(&world, &desk.path("")).unwrap();
    for command in [
        "verify log --trust",
        "verify log --keys",
        "verify log --vkey",
        "verify log --latest-known",
        "trust add",
        "record --name read --policy",
        "record --name read --chain",
        "delegate --trigger schedule --grant",
        "delegate --trigger schedule --action read --to",
        "attest run:0 --id-token",
    ] {
        let limit = "/dev/zero: it passes the limit of 16 MiB";
        says(&desk, 2, &format!("behalf {command} /dev/zero"), limit);
    }
    for name in ["keys/checkpoint.vkey", "checkpoint"] {
        let file = fs::File::options().write(true).open(desk.path("log").join(name)).unwrap();
        file.set_len(1 << 30).unwrap();
        says(&desk, 2, "behalf verify log", &format!("{name}: it passes the limit of 8 MiB"));
    }
}

#[test]
fn a_part_past_its_limit_is_refused() {
    let world = World::new().unwrap();
    let desk = Desk::trusting(&world);
    let mut envelope = vector("standard.json");
    envelope["signatures"] = vec![envelope["signatures"][0].clone(); 17].into();
    let mut proof = vector("proof.json");
    proof["entry"] = "x".repeat(65_536).into();
    let padded = format!(r#""jwk":{{"pad":"{}","#, "x".repeat(65_536));
    let deep = format!(r#"{{"x":{}{}}}"#, "[".repeat(500_000), "]".repeat(500_000));
    let deep = Sealed::new(PAYLOAD_TYPE, deep.into_bytes(), &world.emitters[0]).unwrap();
    for (status, file, limit) in [
        (2, envelope.to_string(), "16 signatures"),
        (2, proof.to_string(), "65,535 bytes"),
        (2, desk.read("export.jsonl").replacen(r#""jwk":{"#, &padded, 1), "64 KiB"),
        (1, deep.to_stored().unwrap(), "128 levels"),
    ] {
        desk.write("evidence", file);
        says(&desk, status, "behalf verify evidence", &format!("the limit of {limit}"));
    }
}

/// Writes as `evidence` an export of one call, under a hop for each grant. Only the last hop may
/// have a token.
fn write_chain(desk: &Desk, world: &World, grants: Vec<Value>, token: Option<&str>) {
    let mut receipt = json!(world.receipt(0, 0, Some(&world.run(0).unwrap())).unwrap());
    let (leaf, mut header) = (receipt["authority"]["chain"][2].take(), world.header([]));
    let hops = grants.into_iter().enumerate().map(|(depth, grant)| {
        let mut hop = leaf.clone();
        (hop["jti"], hop["del_depth"]) = (json!(format!("hop-{depth}")), json!(depth));
        (hop["del_max_depth"], hop["authorization_details"]) = (json!(64), json!([grant]));
        hop["verification"] = json!({"status": "asserted"});
        hop
    });
    let mut hops = Vec::from_iter(hops);
    if let Some(token) = token {
        let reference = Digest::of(token).reference();
        hops.last_mut().unwrap()["verification"] =
            json!({"status": "broken", "evidence_ref": reference});
        header.tokens = [token].into_iter().collect();
    }
    receipt["authority"]["chain"] = hops.into();
    receipt["attribution"]["verification"] = json!(token.map_or("asserted", |_| "broken"));
    let sealed = Sealed::new(PAYLOAD_TYPE, receipt.to_string().into_bytes(), &world.emitters[0]);
    desk.write("evidence", world.export(&header, &[sealed.unwrap()]).unwrap());
}

fn constrained(constraint: Value) -> Value {
    json!({"type": "attenuating_agent_token", "tools": {"t": {"x": constraint}}})
}

fn all(clauses: Vec<Value>) -> Value {
    json!({"constraint_type": "all", "constraints": clauses})
}

#[test]
fn a_chain_past_a_limit_is_broken() {
    let world = World::new().unwrap();
    let desk = Desk::trusting(&world);
    let plain = |length| json!({"type": "x".repeat(length)});
    let deep = (1..33).fold(json!({"constraint_type": "wildcard"}), |inner, _| all(vec![inner]));
    for (grants, token, limit) in [
        (vec![plain(1); 2], Some("x".repeat(65_537)), "64 KiB"),
        (vec![plain(60_000); 5], None, "256 KiB"),
        (vec![plain(1); 65], None, "64 hops"),
        (vec![constrained(deep); 2], None, "32 levels"),
    ] {
        write_chain(&desk, &world, grants, token.as_deref());
        says(&desk, 1, "behalf verify evidence --deny broken", &format!("the limit of {limit}"));
    }
}

#[test]
fn a_grant_that_takes_too_many_comparisons_is_unknown() {
    let world = World::new().unwrap();
    let desk = Desk::trusting(&world);
    let grant = |max| constrained(all(vec![json!({"constraint_type": "range", "max": max}); 1000]));
    write_chain(&desk, &world, vec![grant(2), grant(1)], None);
    says(&desk, 0, "behalf why run-0:0 --from evidence", "the limit of 1,000,000 comparisons");
}
