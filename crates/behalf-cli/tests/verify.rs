//! `behalf verify` as a person runs it.
#![cfg(test)]

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use behalf_testkit::{World, key};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/conformance");
const TRUSTED: &str = "--trust trust.json --blobs blobs";

/// Runs in the cases' folder with `home` as the home. Gives the exit status, stdout and stderr.
fn run_in(home: &str, arguments: &str, input: &[u8]) -> (i32, String, String) {
    let mut child = Command::new(env!("CARGO_BIN_EXE_behalf"))
        .arg("verify")
        .args(arguments.split(' '))
        .current_dir(CASES)
        .env("BEHALF_HOME", home)
        .env_remove("CLICOLOR_FORCE")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

fn run(arguments: &str, input: &[u8]) -> (i32, String, String) {
    run_in("no-such-home", arguments, input)
}

#[test]
fn reports_read_as_they_should() {
    for (case, exit) in [
        ("export/intact.jsonl", 0),
        ("export/edited-then-junk.jsonl", 1),
        ("export/same-id-other-content.jsonl", 0),
        ("trust/forged-end-to-end.jsonl", 2),
        ("grant/ceiling-raised.jsonl", 1),
        ("chain/amount-over-ceiling.jsonl", 0),
        ("log/entries-cut", 1),
        ("envelope/unknown-key.json", 2),
    ] {
        let (status, human, stderr) = run(&format!("{case} {TRUSTED}"), b"");
        let json: serde_json::Value =
            serde_json::from_str(&run(&format!("{case} {TRUSTED} --json"), b"").1).unwrap();
        assert_eq!(status, exit, "{case}");
        insta::assert_snapshot!(
            case.replace(['/', '.'], "-"),
            format!("{stderr}{human}\n{json:#}")
        );
    }
}

#[test]
fn a_near_miss_is_told_its_cause() {
    let export = fs::read_to_string(format!("{CASES}/export/two-emitters.jsonl")).unwrap();
    let lines: Vec<serde_json::Value> =
        export.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (input, cause) in [
        (
            lines.iter().map(|line| format!("{line:#}\n")).collect::<String>().into_bytes(),
            "re-indented",
        ),
        (serde_json::to_vec(&lines).unwrap(), "JSON array"),
        (b"\x1f\x8b\x08\0\0".into(), "gzip"),
        (lines[1]["payload"].to_string().into(), "bare receipt"),
        (export.split_once('\n').unwrap().1.into(), "the header, is missing"),
        (fs::read(format!("{CASES}/trust.json")).unwrap(), "trust or key file"),
        (Vec::new(), "empty"),
    ] {
        let (status, said, _) = run(&format!("- {TRUSTED}"), &input);
        assert!(status == 2 && said.contains(cause), "{said}");
    }
}

#[test]
fn a_wrong_flag_is_unverifiable_in_json_and_shows_no_secret() {
    let secret = key("secret").expose_jwk();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, secret.as_bytes()).unwrap();
    let d: serde_json::Value = serde_json::from_str(&secret).unwrap();
    for (flags, cause) in [
        (format!("--keys {}", file.path().display()), "private key"),
        (format!("--trust {}", file.path().display()), "private key"),
        ("--blobs mistyped".into(), "--blobs mistyped"),
        ("--latest-known log/later.checkpoint".into(), "only to a log"),
    ] {
        let (status, said, _) = run(&format!("export/intact.jsonl --json {flags}"), b"");
        assert!(
            status == 2 && said.starts_with(r#"{"verdict":"unverifiable""#) && said.contains(cause),
            "{said}"
        );
        assert!(!said.contains(d["d"].as_str().unwrap()));
    }
}

#[test]
fn the_homes_trust_applies_only_with_no_pinning_flag() {
    assert_eq!(run_in(".", "log log/intact", b"").0, 0);
    assert_eq!(run_in(".", "log log/intact --keys jwks.json", b"").0, 2);
    assert_eq!(
        run("log log/intact --keys jwks.json --vkey log/intact/keys/checkpoint.vkey", b"").0,
        0
    );
}

#[test]
fn text_from_evidence_stays_text() {
    let (world, hostile) = (World::new().unwrap(), "\u{1b}[2J\u{9b}\u{202e}\u{7f}\nINTACT");
    let mut header = world.header([]);
    header.origin = hostile.into();
    let export = world.export(&header, &[]).unwrap();
    for flags in ["-", "- --json"] {
        let said = run(flags, &export).1;
        assert!(said.contains("[2J") && !said.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{7f}']));
        assert!(!said.contains("\nINTACT"));
    }
    let report: serde_json::Value = serde_json::from_str(&run("- --json", &export).1).unwrap();
    assert_eq!(report["origin"], hostile);
}
