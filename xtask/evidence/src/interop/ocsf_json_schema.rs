//! `behalf export --format ocsf`, judged by Python's `ocsf-json-schema`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use behalf_capture::{Context, Delegation, Outcome, Recorder};
use behalf_verifier::chain::Chain;
use behalf_verifier::receipt::Kind;
use serde_json::{Value, json};

use super::oidc_provider::Provider;
use super::{expect, json_lines};
use crate::product::{Behalf, at};
use crate::{process, tools};

/// The newest that the peer has. Our events are 1.9.
const SCHEMA: &str = "1.8.0";
/// What 1.9 added, which the peer therefore does not see.
const SET_ASIDE: [&str; 2] = ["ai_agent", "delegation"];
/// The kinds that [`fill`] must leave.
const KINDS: [&str; 6] =
    ["delegation", "tool_call", "resource_read", "orphan_intent", "import", "revocation"];

pub(super) fn run(program: &Path, spans: &Path, scratch: &Path) -> Result<()> {
    let behalf = Behalf { program, home: scratch.join("ocsf") };
    fill(&behalf, spans)?;
    let export = process::output(&mut behalf.command(&["export", "--format", "ocsf"]))?;
    let (events, receipts) = (json_lines(&export)?, behalf.receipts()?);
    let has = |member, value: &str| events.iter().any(|event| at(event, member) == value);
    expect(
        "the OCSF export has an event for each receipt, of every kind and outcome tried",
        (events.iter().map(|event| at(event, "/metadata/uid")))
            .eq(receipts.iter().map(|receipt| at(receipt, "/receipt_id")))
            && KINDS.iter().all(|kind| has("/unmapped/kind", kind))
            && ["Success", "Failure", "Unknown"].iter().all(|status| has("/status", status))
            && has("/resources/0/uid", "A7"),
    )?;
    lineage(&events)?;
    validate(events, &scratch.join("events"))
}

fn fill(behalf: &Behalf<'_>, spans: &Path) -> Result<()> {
    Provider::start(None)?.log_in(behalf)?;
    let (parent, child) = (behalf.delegate(["orders.read"])?, behalf.home.with_extension("child"));
    let mut delegate = behalf.command(&["delegate", "--action", "orders.read", "--chain"]);
    process::output(delegate.arg(parent).arg("--output").arg(&child))?;
    process::output(behalf.command(&["import"]).arg(spans))?;
    let chain = Chain::from_file(&fs::read(&child)?)?;
    let revoked = chain.hops().get(1).context("the chain has no parent")?.jti.clone();

    let rule = json!({"pattern": "refund.issue", "target_arg": "order_id"});
    let policy = json!({"version": "behalf.sh/tool-policy/v1", "default": "low", "rules": [rule]});
    fs::write(behalf.home.join("policy.json"), policy.to_string())?;
    let (recorder, delegation) = (Recorder::open_at(&behalf.home)?, Delegation::new(chain));
    let bare = Context::default();
    let chained = Context { delegation: Some(&delegation), ..bare.clone() };
    let read = Context { kind: Some(Kind::ResourceRead), ..chained.clone() };
    for (name, context, outcome) in [
        ("orders.read", &bare, Outcome::ok()),
        ("orders.read", &chained, Outcome::ok()),
        ("refund.issue", &chained, Outcome::error("declined")),
        ("resources/read", &read, Outcome::ok()),
    ] {
        recorder.begin(name, r#"{"order_id":"A7"}"#, context)?.finish(outcome, "{}")?;
    }
    drop(recorder.begin("orders.read", "{}", &chained)?);
    process::output(&mut behalf.command(&["revoke", &revoked])).map(drop)
}

/// The schema cannot say this: a SIEM rebuilds the delegation tree by joining on these two.
fn lineage(events: &[Value]) -> Result<()> {
    let links = BTreeSet::from_iter(events.iter().filter_map(|event| {
        let depth = at(event, "/unmapped/jtis").as_array()?.len().checked_sub(1)?;
        let text = |member| at(event, member).as_str();
        Some((depth, text("/delegation/uid"), text("/delegation/parent_uid")))
    }));
    let (uids, parents): (Vec<_>, Vec<_>) = links.iter().map(|link| (link.1, link.2)).unzip();
    expect(
        "from the login down, each delegation has one uid, which is its child's parent_uid",
        matches!(uids[..], [Some(root), Some(middle), Some(leaf)]
            if parents == [None, Some(root), Some(middle)]
                && BTreeSet::from([root, middle, leaf]).len() == 3),
    )
    .with_context(|| format!("{links:?}"))
}

fn validate(mut events: Vec<Value>, file: &Path) -> Result<()> {
    let peer = tools::python("ocsf_peer.py")?;
    let complaints = |events: &[Value]| {
        fs::write(file, String::from_iter(events.iter().map(|event| format!("{event}\n"))))?;
        let answers = json_lines(&process::output(peer().arg(SCHEMA).arg(file))?)?;
        ensure!(answers.len() == events.len(), "the peer passed over some events");
        Ok(Vec::from_iter(answers.into_iter().filter(|answer| *answer != json!([]))))
    };
    for event in events.iter_mut().filter_map(Value::as_object_mut) {
        event.retain(|name, _| !SET_ASIDE.contains(&name.as_str()));
    }
    let (found, count) = (complaints(&events)?, events.len());
    let what = format!("all {count} are valid OCSF {SCHEMA}, less {}", SET_ASIDE.join(" and "));
    expect(&what, found.is_empty()).with_context(|| Value::from(found))?;

    let mut altered = Vec::new();
    for (member, value) in [
        ("time", json!("noon")),
        ("severity_id", json!(42)),
        ("api", json!({})),
        ("actor", json!({})),
        ("invented", json!(true)),
    ] {
        for mut event in events.iter().filter_map(Value::as_object).cloned() {
            event.insert(member.into(), value.clone());
            altered.push(event.into());
        }
    }
    expect(
        "and each is refused with a wrong type or enum, a missing member or an unknown one",
        complaints(&altered)?.len() == altered.len(),
    )
}
