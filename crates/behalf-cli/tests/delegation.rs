//! From a person's login, through their agents, to an auditor.
#![cfg(test)]

mod common;

use std::fs;

use behalf_testkit::{Answer, MockProvider, column, files, key};
use common::{Desk, feed};
use serde_json::{Value, json};

fn logged_in(provider: &MockProvider) -> Desk {
    let desk = Desk::new();
    let output = desk.log_in(provider, "");
    assert!(output.status.success(), "{output:?}");
    desk
}

#[test]
fn whoami_follows_login_and_logout() {
    let (desk, provider) = (Desk::new(), MockProvider::start().unwrap());
    desk.says(1, "whoami", "nobody is logged in");
    desk.says(
        2,
        &format!("login --no-browser --issuer {} --client-id c --ttl 91d", provider.issuer()),
        "90 days",
    );
    assert!(!desk.path("home").exists());

    provider.bend(Answer::Redirect, json!({"error": "access_denied"}));
    let output = desk.log_in(&provider, "");
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("access_denied"));
    assert_eq!(desk.run(1, "whoami --json").trim(), "null");

    provider.bend(Answer::Redirect, json!({}));
    let output = desk.log_in(&provider, "--scope groups BEHALF_CLIENT_SECRET=s");
    assert_eq!(String::from_utf8(output.stdout).unwrap(), desk.run(0, "whoami"));
    let [.., visit, token, _] = &provider.requests()[..] else { panic!() };
    assert_eq!(visit.parameters["scope"], "openid groups");
    assert_eq!(token.authorization.as_deref(), Some("Basic YmVoYWxmLWNsaTpz"));
    let me = desk.json("whoami");
    assert_eq!([&me["name"], &me["status"]], ["Ada Lovelace <ada@example.test>", "verified"]);
    assert_eq!(column(&desk.checked(), "/operation/outcome/jti"), json!([me["jti"]]));

    desk.run(0, &format!("trust remove {}", provider.issuer()));
    desk.says(1, "whoami", "is not pinned");
    assert_eq!(desk.run(0, "logout"), "");
    desk.says(1, "whoami", "nobody is logged in");
    desk.says(2, "delegate --action read", "nobody is logged in");
}

#[test]
fn delegate_narrows_by_flags_or_a_file_and_says_what_would_widen() {
    let desk = logged_in(&MockProvider::start().unwrap());
    desk.run(0, "delegate --action read,refund --limit refund=100.00USD --ttl 1h -o lead.json");
    let grant = |amount: &str| {
        let ceiling =
            json!({"operation": "refund", "limit": {"amount": amount, "currency": "USD"}});
        json!([{"type": "sh.behalf/actions/v1", "actions": ["refund"], "privileges": [ceiling]}])
    };
    desk.write("grant.json", format!("\u{feff}{:#}", grant("7")[0]));
    desk.write("key.json", json!(key("agent").public_key()).to_string());
    for (flags, amount, status) in [
        ("--action refund", "100.00", "verified"),
        ("--limit refund=5USD", "5", "verified"),
        ("--grant grant.json", "7", "verified"),
        ("--action refund --to key.json", "100.00", "asserted"),
    ] {
        desk.run(0, &format!("delegate --chain lead.json {flags} -o agent.json"));
        desk.run(0, "record --name refund --chain agent.json");
        let call = desk.checked().pop().unwrap();
        assert_eq!(call["authority"]["chain"][2]["authorization_details"], grant(amount));
        assert_eq!(call["attribution"]["verification"], status, "{flags}");
    }

    let (chain, earlier) = (desk.read("agent.json"), desk.logged().len());
    for (status, flags, cause) in [
        (1, "--action delete", r#"the action "delete" is added"#),
        (1, "--limit refund=200USD", "200"),
        (1, "--action read --ttl 2h", "parent"),
        (2, "--limit refund=200", "not a ceiling"),
        (2, "--grant key.json", "--grant"),
        (2, "--action read --to grant.json", "--to"),
    ] {
        desk.says(status, &format!("delegate --chain lead.json {flags} -o agent.json"), cause);
        assert_eq!(desk.read("agent.json"), chain);
    }
    desk.run(2, "delegate --action read -o absent/agent.json");
    assert_eq!(column(&desk.checked()[earlier..], "/kind"), json!(vec!["delegation_failed"; 3]));
}

#[test]
fn an_auditor_verifies_one_incident_across_two_homes() {
    let (provider, collector, auditor) = (MockProvider::start().unwrap(), Desk::new(), Desk::new());
    let call = r#"{"id":1,"method":"tools/call","params":{"name":"refund"}}"#;
    for person in ["ada", "grace"] {
        provider.bend(Answer::Claims, json!({"sub": person}));
        let desk = logged_in(&provider);
        desk.run(0, "delegate --action read,refund --limit refund=100USD -o lead.json");
        desk.run(
            0,
            "BEHALF_RUN_ID=incident delegate --chain lead.json --action refund -o agent.json",
        );
        desk.run(0, "record --name read --chain lead.json --run incident");
        desk.run(0, "record --name unrelated --run other");
        let event = json!({"hook_event_name": "PostToolUse", "session_id": "incident", "tool_name": "refund", "tool_use_id": "t"});
        assert!(
            feed(&mut desk.command("hook --chain agent.json"), event.to_string()).status.success()
        );
        if cfg!(unix) {
            let mut proxy = desk.command("BEHALF_RUN_ID=incident proxy --chain agent.json -- cat");
            assert!(
                feed(&mut proxy, format!("{call}\n{{\"id\":1,\"result\":{{}}}}\n"))
                    .status
                    .success()
            );
        }
        collector.write("theirs.json", desk.run(0, "trust export"));
        desk.run(0, "export --with-identity -o all");
        collector.run(0, "trust add theirs.json");
        assert!(feed(collector.command("ingest").arg(desk.path("all")), "").status.success());
    }
    collector.run(0, "export --run incident --with-identity -o incident");
    auditor.write("trust.json", collector.run(0, "trust export"));
    auditor.write("incident", collector.read("incident"));
    let id_tokens = files(&collector.path("incident.blobs"));
    assert_eq!(id_tokens.len(), 2);
    drop((provider, collector));

    let (verify, each) = ("verify incident --trust trust.json", if cfg!(unix) { 4 } else { 3 });
    fs::create_dir(auditor.path("incident.blobs")).unwrap();
    for (known, (path, token)) in id_tokens.iter().enumerate() {
        let report = auditor.run(1, &format!("{verify} --require verified --json"));
        let report: Value = serde_json::from_str(report.lines().next().unwrap()).unwrap();
        assert_eq!(report["finding_counts"], json!({"policy": (2 - known) * each}));
        fs::write(auditor.path("incident.blobs").join(path.file_name().unwrap()), token).unwrap();
    }
    let report = auditor.json(&format!("{verify} --require verified"));
    assert_eq!(report["standing"], json!({"verified": 2 * each, "asserted": 0, "broken": 0}));
    assert_eq!(report["note_counts"], json!({}));
    assert!(!auditor.path("home").exists());
}
