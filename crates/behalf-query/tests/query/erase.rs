//! Erasing payloads, so that no byte of them stays in the home.
#![cfg(test)]

use behalf_capture::{Context, Outcome, ReceiptId, Recorder};
use behalf_query::{Aliases, Erasure, Scope, State};
use behalf_testkit::{checked_receipts, mentions};
use behalf_verifier::Status;
use behalf_verifier::receipt::Digest;
use serde_json::json;

use crate::common::*;

fn plan(desk: &Desk, scope: &Scope) -> Erasure {
    desk.evidence().plan_erasure(desk.home(), scope).unwrap()
}

fn erase(desk: &Desk, scope: &Scope) -> Vec<ReceiptId> {
    let notices = plan(desk, scope).carry_out(&desk.recorder, Some("on request")).unwrap();
    desk.assert_verifies();
    notices
}

fn digest(blob: &str) -> Scope {
    Scope::Digests(vec![Digest::of(blob)])
}

fn roles(plan: &Erasure) -> Vec<&str> {
    let mut roles = Vec::from_iter(plan.blobs.iter().filter_map(|blob| blob.role.as_deref()));
    roles.sort_unstable();
    roles
}

/// Records a call with a raw frame and a proof that both quote its input.
fn framed(recorder: &Recorder, run: &str, subject: &str, input: &str, output: &str) {
    let (frame, proof) = (format!("frame of {run}: {input}"), format!("proof of {run}: {input}"));
    let subjects = vec![subject.into()];
    let context = Context { raw_frame: Some(frame.as_bytes()), subjects, ..in_run(run) };
    let mut call = recorder.begin("read", input, &context).unwrap();
    call.attach("pop", proof.as_bytes()).unwrap();
    call.finish(Outcome::ok(), output).unwrap();
}

/// JSON that has `word` all through it, so that any page of it shows.
fn full_of(word: &str, times: usize) -> String {
    json!({"text": format!("{word} ").repeat(times)}).to_string()
}

#[test]
fn no_byte_stays_whatever_the_scope_and_the_size() {
    // The first two ride in the spool, in one page and in several.
    for times in [1, 2_000, 10_000] {
        let [input, output] = ["secret-in", "secret-out"].map(|word| full_of(word, times));
        let digests = Scope::Digests([&input, &output].map(Digest::of).into());
        for scope in [digests, Scope::Run("gone".into()), Scope::Subject("ada".into())] {
            let desk = Desk::new();
            framed(&desk.recorder, "gone", "ada", &input, &output);
            framed(&desk.recorder, "kept", "bo", "\"kept-in\"", "\"kept-out\"");
            let planned = plan(&desk, &scope);
            assert_eq!(roles(&planned), ["input", "output", "pop", "raw-frame"], "{scope:?}");
            let named_by = if matches!(scope, Scope::Digests(_)) { "gone:0" } else { "" };
            assert_eq!(
                (&*addresses(&planned.shared_with.steps), planned.open_calls),
                (named_by, 0)
            );
            assert!(mentions(desk.home().path(), "secret-"), "a plan deletes nothing");

            let [notice] = erase(&desk, &scope).try_into().unwrap();
            assert!(!mentions(desk.home().path(), "secret-"), "{scope:?}, {times}");
            let states = |address| {
                let shown = desk.evidence().show(address).unwrap().remove(0);
                Vec::from_iter(shown.payloads.into_iter().map(|it| it.state))
            };
            assert_eq!(
                states("gone:0"),
                vec![State::Deleted { cause: Some(notice.to_string()) }; 3]
            );
            assert!(states("kept:0").iter().all(|it| matches!(it, State::Present { .. })));
        }
    }
}

#[test]
fn the_notice_is_in_the_run_with_its_reason_and_a_second_erasure_adds_none() {
    let (desk, scope) = (Desk::new(), Scope::Run("run".into()));
    desk.call("run", "read", "1", "{}");
    let notices = erase(&desk, &scope);
    let notice = checked_receipts(desk.home().path()).unwrap().pop().unwrap();
    for (pointer, expected) in [
        ("/receipt_id", json!(notices[0])),
        ("/kind", json!("erasure_notice")),
        ("/run_id", json!("run")),
        ("/operation/outcome/reason", json!("on request")),
    ] {
        assert_eq!(notice.pointer(pointer), Some(&expected), "{pointer}");
    }
    assert_eq!(column(notice["payload"].as_array().unwrap(), "/digest"), json!([Digest::of("1")]));
    assert!(desk.blob("{}").exists(), "an empty payload says nothing, and other runs have it");
    assert_eq!(erase(&desk, &scope), []);
}

#[test]
fn arguments_take_their_raw_frame_and_proof_with_them_and_a_result_goes_alone() {
    let desk = Desk::new();
    framed(&desk.recorder, "run", "ada", "1", "2");
    assert_eq!(roles(&plan(&desk, &digest("1"))), ["input", "pop", "raw-frame"]);
    assert_eq!(roles(&plan(&desk, &digest("2"))), ["output"]);
}

#[test]
fn a_receipt_with_the_same_bytes_is_listed_and_loses_its_own_frame_too() {
    let (desk, scope) = (Desk::new(), Scope::Run("own".into()));
    for (run, input, output) in
        [("own", "secret", "1"), ("twin", "secret", "2"), ("other", "3", "4")]
    {
        framed(&desk.recorder, run, run, input, output);
    }
    assert_eq!(addresses(&plan(&desk, &scope).shared_with.steps), "twin:0");
    assert_eq!(erase(&desk, &scope).len(), 2);
    assert!(!mentions(desk.home().path(), "secret"));
    assert_eq!(["1", "2", "3"].map(|blob| desk.blob(blob).exists()), [false, true, true]);
}

#[test]
fn no_byte_stays_while_another_recorder_is_open_with_calls_under_way() {
    let (desk, scope) = (Desk::new(), Scope::Run("run".into()));
    let other = Recorder::open_at(desk.home().path()).unwrap();
    framed(&other, "run", "ada", &full_of("secret-in", 1), &full_of("secret-out", 2_000));
    let frame = Context { raw_frame: Some(b"frame: secret-open"), ..in_run("run") };
    let open = other.begin("read", full_of("secret-open", 1), &frame).unwrap();
    let unrelated = other.begin("read", "kept", &in_run("kept")).unwrap();
    assert_eq!(plan(&desk, &scope).open_calls, 1);
    erase(&desk, &scope);
    assert!(!mentions(desk.home().path(), "secret-"));

    let id = open.finish(Outcome::ok(), "secret-late").unwrap();
    unrelated.finish(Outcome::ok(), "{}").unwrap();
    let shown = desk.evidence().show(id.as_str()).unwrap();
    assert_eq!(column(&shown[0].payloads, "/state"), json!(["deleted", "present"]));
    erase(&desk, &scope);
    assert!(!mentions(desk.home().path(), "secret-"));
    assert!(desk.blob("kept").exists());
}

#[test]
fn erasing_a_run_leaves_the_tokens_that_its_chains_rest_on() {
    let desk = Desk::demo();
    for run in ["behalf.home", "ticket-1", "ticket-2"] {
        erase(&desk, &Scope::Run(run.into()));
    }
    assert!(!mentions(desk.home().path(), "The mug arrived cracked"));
    let why = desk.rechecked().why("ticket-2:2", &Aliases::default()).unwrap();
    assert_eq!(column(&why.hops, "/status"), json!(vec![Status::Verified; 3]));
    assert_eq!(why.hops[0].holder(), "Demo operator (ID token)");
}

#[test]
fn erasing_a_credential_id_removes_that_persons_id_token_and_nobody_elses() {
    let [gone, kept] = [0, 1].map(|number| WORLD.run(number).unwrap());
    let desk = Desk::with(&[refund(0, 0, Some(&gone)), refund(0, 1, Some(&kept))], &[&gone, &kept]);
    let scope = Scope::Subject(gone.hops[0].credential.id.clone());
    let planned = plan(&desk, &scope);
    assert_eq!(column(&planned.blobs, "/digest"), json!([Digest::of(id_token(&gone))]));
    assert_eq!(addresses(&planned.shared_with.steps), "run-0:0");
    erase(&desk, &scope);
    assert!(!mentions(desk.home().path(), id_token(&gone)));
    let standings = ["run-0:0", "run-1:0"].map(|it| desk.evidence().step(it).unwrap().standing());
    assert_eq!(standings, ["asserted, delegated (recorded as verified)", "verified, delegated"]);
}

#[test]
fn erasing_the_person_who_is_logged_in_leaves_neither_their_id_token_nor_their_alias() {
    let desk = Desk::demo();
    let root = desk.home().login().unwrap().unwrap().hops()[0].clone();
    let token = String::from_utf8(desk.home().id_token(&root).unwrap()).unwrap();
    Aliases::set(desk.home(), &root.credential.id, Some("Ada L.")).unwrap();
    erase(&desk, &Scope::Subject(root.credential.id));
    assert!(!mentions(desk.home().path(), "Ada L."));
    assert!(!mentions(desk.home().path(), &token));
}

#[test]
fn more_blobs_than_one_notice_holds_are_all_noticed() {
    let desk = Desk::new();
    for n in 0..129 {
        desk.call("run", "read", &format!("secret in {n}"), &format!("secret out {n}"));
    }
    let notices = erase(&desk, &Scope::Run("run".into()));
    assert!(!mentions(desk.home().path(), "secret "));
    let shown = desk.evidence().show("run").unwrap();
    let caused_by = |notice: &ReceiptId| {
        let deleted = State::Deleted { cause: Some(notice.to_string()) };
        shown[..129].iter().flat_map(|it| &it.payloads).filter(|it| it.state == deleted).count()
    };
    assert_eq!(Vec::from_iter(notices.iter().map(caused_by)), [256, 2]);
}

#[test]
fn a_scope_that_matches_nothing_is_refused() {
    let desk = Desk::new();
    desk.call("run", "read", "1", "2");
    let nobody = "no receipt is in that run, or has that subject";
    for (scope, expected) in [
        (Scope::Run("typo".into()), nobody),
        (Scope::Subject("typo".into()), nobody),
        (digest("3"), &format!("the home has no blob {}", Digest::of("3"))),
    ] {
        assert_eq!(refusal(desk.evidence().plan_erasure(desk.home(), &scope)), expected);
    }
}
