//! The recorder and its home, short of a crash.
#![cfg(test)]
#![cfg(feature = "home")]

use std::fs;
use std::path::{Path, PathBuf};

use behalf_capture::*;
use behalf_log::tlog::AppendError;
use behalf_receipt::Digest;
use behalf_testkit::log_receipts;
use behalf_verifier::{NoteClass, Verdict, Verifier};
use serde_json::{Value, json};
use tempfile::tempdir;

fn quiet() -> Options {
    Options { drain: false, ..Options::default() }
}

fn open(path: impl AsRef<Path>, options: Options) -> Recorder {
    Recorder::new(Home::open(path).unwrap(), options).unwrap()
}

fn begin(recorder: &Recorder) -> Call<'_> {
    recorder.begin("tool", "{}", &Context::default()).unwrap()
}

fn finish(call: Call<'_>) -> ReceiptId {
    call.finish(Outcome::ok(), "result").unwrap()
}

/// The log's receipts, once it has verified with no gap, duplicate or reused counter.
fn logged(recorder: &Recorder) -> Vec<Value> {
    let home = recorder.home();
    home.flush().unwrap();
    let strict = behalf_verifier::Policy::default().deny(NoteClass::ALL.iter().copied());
    let verifier = Verifier::new(home.trust().unwrap()).with_blobs(home.blobs().clone());
    let report = home.verify(&verifier.with_policy(strict), None).unwrap();
    assert_eq!(report.verdict(), Verdict::Intact, "{report:?}");
    unchecked(recorder)
}

fn unchecked(recorder: &Recorder) -> Vec<Value> {
    recorder.home().flush().unwrap();
    let receipts = log_receipts(&recorder.home().path().join("log")).unwrap();
    receipts.iter().map(|it| serde_json::from_slice(&it.to_vec().unwrap()).unwrap()).collect()
}

fn column(receipts: &[Value], pointer: &str) -> Value {
    receipts.iter().map(|it| it.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn walk(path: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(path).into_iter().flatten();
    children.flat_map(|child| walk(&child.unwrap().path())).chain([path.into()]).collect()
}

fn files(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    walk(path).into_iter().filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
}

fn restore(path: &Path, files: &[(PathBuf, Vec<u8>)]) {
    fs::remove_dir_all(path).and_then(|()| fs::create_dir(path)).unwrap();
    for (path, bytes) in files {
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    }
}

#[test]
fn a_home_is_private_and_its_log_can_be_published() {
    let folder = tempdir().unwrap();
    let [one, other] = ["one", "other"].map(|name| open(folder.path().join(name), quiet()));
    assert_ne!(one.home().log_key().name(), other.home().log_key().name());
    finish(begin(&one));
    logged(&one);
    let path = one.home().path();
    #[cfg(unix)]
    for path in walk(path) {
        let mode = std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap());
        assert_eq!(mode & 0o077, 0, "{path:?}");
    }
    let (mut keys, log) = (files(&path.join("keys")), files(&path.join("log")));
    keys.retain(|(name, _)| name.extension().is_some_and(|it| it == "jwk"));
    assert_eq!(keys.len(), Surface::ALL.len() + 1);
    for (_, jwk) in keys {
        let jwk: Value = serde_json::from_slice(&jwk).unwrap();
        let secret = jwk["d"].as_str().unwrap();
        assert!(log.iter().all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains(secret)));
    }
}

#[test]
fn a_changed_policy_is_recorded_once_and_is_the_cause_of_what_it_drops() {
    let folder = tempdir().unwrap();
    let policy = r#"{"version":"behalf.sh/tool-policy/v1","default":"high","rules":[{"pattern":"*","custody":"dropped-with-digest"}]}"#;
    fs::write(folder.path().join("policy.json"), policy).unwrap();
    for _ in 0..2 {
        finish(begin(&open(&folder, quiet())));
    }
    let receipts = logged(&open(&folder, Options { policy: Some(Policy::default()), ..quiet() }));
    let kinds = json!(["policy_change", "tool_call", "tool_call", "policy_change"]);
    assert_eq!(column(&receipts, "/kind"), kinds);
    let change = &receipts[0]["receipt_id"];
    assert_eq!(column(&receipts[1..3], "/payload/1/cause_ref"), json!([change, change]));
    let kept = |blob| folder.path().join(format!("blobs/{}", Digest::of(blob))).exists();
    assert_eq!([policy, "{}", "result"].map(kept), [true, false, false]);
}

#[test]
fn a_live_recorders_intents_are_left_alone() {
    let folder = tempdir().unwrap();
    let live = open(&folder, quiet());
    let (kept, dropped) = (begin(&live), begin(&live));
    assert!(logged(&open(&folder, Options::default())).is_empty());
    drop(dropped);
    finish(kept);
    let receipts = logged(&live);
    assert_eq!(column(&receipts, "/kind"), json!(["orphan_intent", "tool_call"]));
    assert_eq!(column(&receipts, "/emitter/counter"), json!([1, 0]));
}

#[test]
fn a_detached_call_waits_for_its_result_or_the_end_of_its_session() {
    let folder = tempdir().unwrap();
    let [a, b, c] = [("a", "one"), ("b", "one"), ("c", "two")]
        .map(|(key, session)| begin(&open(&folder, quiet())).detach(key, session).unwrap());
    let recorder = open(&folder, quiet());
    let resume = |key| recorder.resume(key).unwrap();
    drop(resume("a"));
    assert!(logged(&recorder).is_empty());
    finish(resume("a").unwrap());
    let late = resume("b").unwrap();
    assert_eq!(recorder.end_session("one").unwrap(), 1);
    assert!(matches!(late.finish(Outcome::ok(), ""), Err(Error::AlreadySealed(id)) if id == b));
    assert!(resume("a").is_none() && resume("b").is_none());
    finish(resume("c").unwrap());
    let receipts = logged(&recorder);
    assert_eq!(column(&receipts, "/receipt_id"), json!([a, b, c]));
    assert_eq!(column(&receipts, "/kind"), json!(["tool_call", "orphan_intent", "tool_call"]));
}

#[test]
fn a_detached_call_is_orphaned_after_a_day() {
    let folder = tempdir().unwrap();
    let recorder = open(&folder, quiet());
    begin(&recorder).detach("call", "session").unwrap();
    let spool = rusqlite::Connection::open(folder.path().join("spool.sqlite")).unwrap();
    for (hours, kinds) in [(23, json!([])), (2, json!(["orphan_intent"]))] {
        spool.execute("UPDATE intents SET begun_at = begun_at - 3600 * ?", [hours]).unwrap();
        assert_eq!(column(&logged(&recorder), "/kind"), kinds);
    }
}

#[test]
fn a_home_of_another_version_is_refused() {
    let folder = tempdir().unwrap();
    let marker = Home::open(&folder).unwrap().path().join("home.json");
    fs::write(&marker, fs::read_to_string(&marker).unwrap().replace("home/v1", "home/v9")).unwrap();
    assert!(Home::open(&folder).unwrap_err().to_string().contains("home/v9"));
}

#[test]
fn a_full_spool_refuses_calls_until_it_drains() {
    let folder = tempdir().unwrap();
    let recorder = open(&folder, Options { spool_limit: 1, ..quiet() });
    let call = begin(&recorder);
    assert!(matches!(recorder.begin("tool", "", &Context::default()), Err(Error::SpoolFull(1))));
    finish(call);
    logged(&recorder);
    finish(begin(&recorder));
    assert_eq!(column(&logged(&recorder), "/emitter/counter"), json!([0, 1]));
}

#[test]
fn shed_calls_get_a_loss_marker() {
    let folder = tempdir().unwrap();
    let recorder = open(&folder, Options { spool_limit: 1, when_full: WhenFull::Shed, ..quiet() });
    for name in ["kept", "first", "second", "last"] {
        let call = recorder.begin(name, "{}", &Context::default()).unwrap();
        assert_eq!(call.is_shed(), name != "kept");
        finish(call);
    }
    let receipts = logged(&recorder);
    assert_eq!(column(&receipts, "/kind"), json!(["tool_call", "loss_marker"]));
    let names = ["count", "first_counter", "last_counter", "first_digest", "last_digest"];
    assert_eq!(
        json!(names.map(|name| &receipts[1]["operation"]["outcome"][name])),
        json!([3, 1, 3, Digest::of("first\n{}"), Digest::of("last\n{}")])
    );
}

#[test]
#[cfg(feature = "oidc")]
fn a_leaf_is_verified_only_with_its_key_or_a_fresh_proof() {
    use behalf_chain::{Anchors, Chain, Terms};
    use behalf_testkit::{Provider, key};

    let (folder, provider) = (tempdir().unwrap(), Provider::new().unwrap());
    let now = behalf_receipt::Timestamp::try_from(std::time::SystemTime::now()).unwrap();
    let (device, agent, seconds) =
        (key("device"), key("agent"), (now.unix_nanos() / 1_000_000_000) as i64);
    let mut claims = Provider::claims("person", device.public_key());
    (claims["iat"], claims["exp"]) = (json!(seconds), json!(seconds + 600));
    let id_token = provider.sign(&claims.to_string()).unwrap();
    let terms =
        |jti| Terms::new(jti, [json!({"type": "desk", "actions": ["tool"]})], seconds + 3600);
    let root = Chain::from_login(&device, &id_token, &Anchors::default(), &terms("root"), &now);
    let chain = root.unwrap().delegate(&device, agent.public_key(), &terms("leaf"), &now).unwrap();
    let pins = json!({"identity_providers": [provider.pin()]}).to_string();
    let pins = behalf_verifier::Trust::from_json(pins).unwrap();
    Home::open(&folder).unwrap().edit_trust(|trust| trust.merge(pins)).unwrap();

    let (recorder, local) = (open(&folder, quiet()), Delegation::new(chain.clone()));
    let carried = local.clone().carried_by("mcp-meta");
    let check = |delegation: &Delegation, proof: Option<&str>, method: &str| {
        let context = Context { delegation: Some(delegation), proof, ..Context::default() };
        finish(open(&folder, quiet()).begin("tool", "{}", &context).unwrap());
        let receipt = unchecked(&recorder).pop().unwrap();
        assert_eq!(receipt["authority"]["chain"][1]["verification"]["method"], method);
        assert!(receipt["authority"]["chain"][1]["attenuation_flag"].is_string());
    };
    let [good, bad] = [("one", "{}"), ("two", r#"{"other":1}"#)].map(|(jti, arguments)| {
        let call = behalf_chain::Call { tool: "tool", arguments: arguments.as_bytes() };
        chain.prove(&agent, jti, call, None, &now).unwrap()
    });
    let (verified, unproved) = ("aat-jws-ed25519", "caller-asserted: possession not proved");
    check(&carried, Some(&good), verified);
    check(&local, None, unproved);
    check(&local.clone().held_by(&device), None, unproved);
    check(&local.clone().held_by(&agent), None, verified);
    recorder.home().hold_key(&agent).unwrap();
    check(&local, None, verified);
    check(&carried, None, unproved);
    logged(&recorder);
    check(&carried, Some(&good), "broken: possession failed");
    check(&carried, Some(&bad), "broken: possession failed");
    for blob in chain.evidence().into_iter().chain([good.as_str()]) {
        assert!(folder.path().join(format!("blobs/{}", Digest::of(blob))).exists());
    }
}

#[test]
fn a_call_under_way_keeps_its_key_through_a_rotation() {
    let folder = tempdir().unwrap();
    let recorder = open(&folder, quiet());
    begin(&recorder).detach("call", "session").unwrap();
    Home::open(&folder).unwrap().rotate_keys().unwrap();
    finish(begin(&recorder));
    finish(open(&folder, quiet()).resume("call").unwrap().unwrap());
    let receipts = logged(&recorder);
    assert_eq!(column(&receipts, "/emitter/counter"), json!([0, 0]));
    let held = |it: &Value| {
        folder.path().join(format!("keys/{}.jwk", it["emitter"]["jkt"].as_str().unwrap())).exists()
    };
    assert_eq!(Vec::from_iter(receipts.iter().map(held)), [true, false]);
}

#[test]
fn a_cut_restored_or_emptied_log_is_never_signed_anew_and_loses_nothing() {
    for damage in ["cut", "restored", "emptied"] {
        let folder = tempdir().unwrap();
        let (recorder, log) = (open(&folder, quiet()), folder.path().join("log"));
        let [(first, old), (second, whole)] = [(); 2].map(|()| {
            let id = finish(begin(&recorder));
            recorder.home().flush().unwrap();
            (id, files(&log))
        });
        match damage {
            "cut" => fs::remove_dir_all(log.join("tile/entries")).unwrap(),
            "restored" => restore(&log, &old),
            _ => restore(&log, &[]),
        }
        let (damaged, recorder) = (files(&log), open(&folder, quiet()));
        let third = finish(begin(&recorder));
        let flushed = recorder.home().flush();
        assert!(
            matches!(flushed, Err(Error::Log(AppendError::Diverged(2)))),
            "{damage}: {flushed:?}"
        );
        assert!(recorder.home().export(&Selection::default(), Vec::new()).is_err());
        assert!(files(&log) == damaged, "{damage}");
        restore(&log, &whole);
        assert_eq!(column(&logged(&recorder), "/receipt_id"), json!([first, second, third]));
    }
}

#[test]
fn a_deleted_spool_reuses_no_counter() {
    let folder = tempdir().unwrap();
    let first = finish(begin(&open(&folder, Options::default())));
    fs::remove_file(folder.path().join("spool.sqlite")).unwrap();
    let recorder = open(&folder, quiet());
    let second = finish(begin(&recorder));
    assert_eq!(column(&logged(&recorder), "/receipt_id"), json!([first, second]));
}

#[test]
fn a_restored_log_is_refused_even_with_the_spool_or_the_marker_gone() {
    for lost in ["spool.sqlite", "home.json", "keys/signed-tree.json"] {
        let (folder, record) =
            (tempdir().unwrap(), |path: &Path| finish(begin(&open(path, Options::default()))));
        let log = folder.path().join("log");
        let [old, _] = [(); 2].map(|()| (record(folder.path()), files(&log)).1);
        fs::remove_file(folder.path().join(lost)).unwrap();
        restore(&log, &old);
        let flushed = Home::open(&folder).and_then(|home| home.flush());
        assert!(
            matches!(flushed, Err(Error::Log(AppendError::Diverged(2)))),
            "{lost}: {flushed:?}"
        );
    }
}

#[test]
fn a_restored_spool_neither_doubles_a_receipt_nor_waits_for_a_deleted_key() {
    let folder = tempdir().unwrap();
    let spool = folder.path().join("spool.sqlite");
    ["logged", "unfinished"]
        .into_iter()
        .for_each(|key| drop(begin(&open(&folder, quiet())).detach(key, "session")));
    let backup = fs::read(&spool).unwrap();
    let id = {
        let recorder = open(&folder, Options::default());
        finish(recorder.resume("logged").unwrap().unwrap())
    };
    fs::write(&spool, &backup).unwrap();
    let recorder = open(&folder, quiet());
    assert!(recorder.resume("logged").unwrap().is_none());
    assert_eq!(recorder.end_session("session").unwrap(), 1);
    drop(recorder);

    Home::open(&folder).unwrap().flush().unwrap();
    let backup = fs::read(&spool).unwrap();
    Home::open(&folder).unwrap().rotate_keys().unwrap();
    fs::write(&spool, backup).unwrap();
    let recorder = open(&folder, quiet());
    let last = finish(begin(&recorder));
    let receipts = logged(&recorder);
    assert_eq!(column(&receipts, "/kind"), json!(["tool_call", "orphan_intent", "tool_call"]));
    assert_eq!(
        [&receipts[0]["receipt_id"], &receipts[2]["receipt_id"]],
        [&json!(id), &json!(last)]
    );
}

#[test]
fn threads_share_one_recorder() {
    let folder = tempdir().unwrap();
    let recorder = Recorder::open_at(&folder).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| [(); 20].map(|()| finish(begin(&recorder))));
        }
    });
    let mut receipts = logged(&recorder);
    receipts.sort_by_key(|it| it["emitter"]["counter"].as_u64());
    assert_eq!(column(&receipts, "/emitter/counter"), Value::from_iter(0..320));
    let steps = (0..320).map(|ordinal| json!(Digest::of(format!("tool\n\n{ordinal}"))));
    assert_eq!(column(&receipts, "/step_key"), Value::from_iter(steps));
}
