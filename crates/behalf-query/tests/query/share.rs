//! Files for other people: disclosures, DSSE envelopes and OCSF events.
#![cfg(test)]

use behalf_capture::Selection;
use behalf_query::{Error, Evidence, Format, Scope};
use behalf_testkit::{T0, at, mentions};
use behalf_verifier::{Verdict, Verifier};
use serde_json::{Value, json};

use crate::common::*;

fn disclose(desk: &Desk, address: &str, fields: &[&str]) -> Result<String, Error> {
    let fields = Vec::from_iter(fields.iter().map(|field| field.parse().unwrap()));
    desk.evidence().disclose(address, &fields).map(|file| serde_json::to_string(&file).unwrap())
}

fn lines(evidence: &Evidence, selection: &Selection, format: Format) -> Vec<String> {
    let mut out = Vec::new();
    let count = evidence.convert(selection, format, &mut out).unwrap();
    let lines = Vec::from_iter(String::from_utf8(out).unwrap().lines().map(String::from));
    assert_eq!(lines.len() as u64, count);
    lines
}

fn events(evidence: &Evidence, selection: &Selection) -> Vec<Value> {
    lines(evidence, selection, Format::Ocsf).iter().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_disclosure_proves_its_values_alone_and_outlives_the_payload() {
    let desk = Desk::demo();
    let file = disclose(&desk, "ticket-1:0", &["$.ticket", "output:$.structuredContent.order_id"]);
    let file = file.unwrap();
    assert!(!file.contains("cracked"));
    let plan = desk.evidence().plan_erasure(desk.home(), &Scope::Run("ticket-1".into())).unwrap();
    plan.carry_out(&desk.recorder, None).unwrap();
    assert!(!mentions(desk.home().path(), "T-481"));
    assert_eq!(
        refusal(disclose(&desk, "ticket-1:0", &["$.ticket"])),
        "ticket-1:0 has no such payload at hand that is JSON with a manifest"
    );

    let third_party = Verifier::new(desk.home().trust().unwrap());
    let report = third_party.verify(file.as_bytes());
    assert_eq!(report.verdict(), Verdict::Intact, "{report:?}");
    let values = report.disclosed.iter().map(|it| format!("{} {}", it.path, it.value));
    let mut values = Vec::from_iter(values);
    values.sort();
    assert_eq!(values, [r#"$.structuredContent.order_id "A7""#, r#"$.ticket "T-481""#]);
    let edited = file.replace("T-481", "T-482");
    assert_eq!(third_party.verify(edited.as_bytes()).verdict(), Verdict::Failed);
}

#[test]
fn a_path_must_name_one_value_in_one_payload() {
    let desk = Desk::new();
    desk.call("run", "read", r#"{"id":1,"a:b":2}"#, r#"{"id":3}"#);
    for (field, expected) in [
        ("$.id", "two payloads have $.id: write input:$.id or output:$.id"),
        ("$.absent", "no payload of run:0 that is at hand has a value at $.absent"),
        ("pop:$.id", "run:0 has no such payload at hand that is JSON with a manifest"),
    ] {
        assert_eq!(refusal(disclose(&desk, "run:0", &[field])), expected);
    }
    for (field, value) in [("input:$.id", 1), ("$['a:b']", 2), ("output:$.id", 3)] {
        let report = desk.verifier().verify(disclose(&desk, "run:0", &[field]).unwrap().as_bytes());
        assert_eq!(column(&report.disclosed, "/value"), json!([value]), "{field}");
    }
}

#[test]
fn each_dsse_line_verifies_by_itself_with_the_bytes_that_were_signed() {
    let receipts = [0, 1, 2].map(|emitter| refund(emitter, 0, None));
    let desk = Desk::with(&receipts, &[]);
    let lines = lines(&desk.evidence(), &Selection::default(), Format::Dsse);
    assert_eq!(lines.len(), 3);
    for (line, receipt) in lines.iter().zip(receipts) {
        assert!(line.parse::<Value>().unwrap()["payload"].is_string(), "{line}");
        let checked = Verifier::new(world_trust()).verify_envelope(line.as_bytes()).unwrap();
        assert_eq!(checked.bytes(), receipt.to_vec().unwrap());
    }
}

#[test]
fn a_conversion_has_the_selected_receipts_in_the_order_of_the_evidence() {
    let [a, b] = [0, 1].map(|number| WORLD.run(number).unwrap());
    let receipts = [(2, Some(&b)), (0, Some(&a)), (1, None), (3, Some(&a))];
    let desk = Desk::with(&receipts.map(|(counter, run)| refund(0, counter, run)), &[&a, &b]);
    for (runs, since, indexes) in [
        (&[][..], None, json!([0, 1, 2, 3])),
        (&["run-0", "run-1"], None, json!([0, 1, 3])),
        (&[], at(2).ok(), json!([0, 3])),
        (&["run-0"], at(2).ok(), json!([3])),
    ] {
        let selection = Selection { runs: runs.iter().map(|&run| run.into()).collect(), since };
        assert_eq!(column(&events(&desk.evidence(), &selection), "/unmapped/index"), indexes);
    }
}

#[test]
fn an_ocsf_event_is_an_api_activity_that_names_a_user_only_for_a_verified_root() {
    let run = WORLD.run(0).unwrap();
    let desk = Desk::with(&[refund(0, 0, Some(&run)), refund(0, 1, None)], &[&run]);
    let (person, all) = (&run.hops[0].credential, events(&desk.evidence(), &Selection::default()));
    for (pointer, expected) in [
        ("/type_uid", json!([600_399, 600_399])),
        ("/time", json!([T0 * 1000, T0 * 1000 + 1000])),
        ("/metadata/profiles", json!([["ai_operation"], ["ai_operation"]])),
        ("/api/operation", json!(["refund.issue", "refund.issue"])),
        ("/resources/0/uid", json!(["ord_0_0", "ord_0_1"])),
        ("/actor/user", json!([{"uid": person.id}, null])),
        ("/ai_agent/uid", json!([run.agent.public_key().thumbprint(), null])),
        ("/delegation/parent_uid", json!([run.hops[2].par_hash, null])),
        ("/unmapped/provenance/source", json!(["native", "native"])),
    ] {
        assert_eq!(column(&all, pointer), expected, "{pointer}");
    }
    assert!(!json!(all).to_string().contains("null"));

    assert!(desk.home().edit_trust(|trust| trust.unpin(&person.issuer)).unwrap());
    let unverified = events(&desk.evidence(), &Selection::default()).remove(0);
    assert_eq!(unverified["actor"], json!({"session": {"uid": "run-0"}}));
}

#[test]
fn a_childs_parent_uid_is_the_uid_of_its_parents_delegation() {
    let desk = Desk::demo();
    let export =
        Evidence::of_export(desk.export().as_slice(), Verifier::new(desk.home().trust().unwrap()));
    for evidence in [desk.evidence(), export.unwrap()] {
        let events = events(&evidence, &Selection::default());
        let [root, lead, agent] = [1, 2, 3].map(|hops| {
            let under = |it: &&Value| it["unmapped"]["jtis"].as_array().unwrap().len() == hops;
            &events.iter().find(under).unwrap()["delegation"]
        });
        assert_eq!(root.get("parent_uid"), None);
        assert_eq!(lead["parent_uid"].as_str().unwrap(), root["uid"]);
        assert_eq!(agent["parent_uid"].as_str().unwrap(), lead["uid"]);
    }
}
