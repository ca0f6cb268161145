use anyhow::{Result, ensure};
use behalf_chain::grant::{Grant, Relation, Rules, compare};
use behalf_chain::{Anchors, Call, Chain, Checker, Gate, Possession, Terms, TokenIssuer};
use behalf_receipt::Status;
use behalf_testkit::{T0, World, at, key};
use criterion::Criterion;
use serde_json::{Value, json};

use crate::time;

const ISSUER: &str = "https://tokens.example.test";

fn tools(constraint: &Value, count: usize) -> Value {
    let tools: Value =
        (0..count).map(|number| (format!("tool{number}"), json!({"x": constraint}))).collect();
    json!({"type": "attenuating_agent_token", "tools": tools})
}

pub(crate) fn bench(criterion: &mut Criterion, world: &World) -> Result<()> {
    let (now, issuer) = (at(0)?, key("issuer"));
    let range = |max: usize| json!({"constraint_type": "range", "max": max});
    let token_issuers = vec![TokenIssuer::new(ISSUER, [issuer.public_key().clone()])];
    let anchors = Anchors { token_issuers, ..world.anchors() };

    for length in [3, 64] {
        let holder = |depth| key(&format!("holder {depth}"));
        let terms = |depth: usize| {
            Terms::new(format!("hop {depth}"), [tools(&range(100 - depth), 4)], T0 + 60)
                .max_depth(64)
        };
        let delegate = |chain: &Chain, depth| {
            chain.delegate(&holder(depth - 1), holder(depth).public_key(), &terms(depth), &now)
        };
        let root = Chain::from_issuer(ISSUER, &issuer, holder(0).public_key(), &terms(0), &now)?;
        let parent = (1..length - 1).try_fold(root, |chain, depth| delegate(&chain, depth))?;
        time(criterion, &format!("mint/hop {length}"), || delegate(&parent, length - 1))?;

        let (chain, call) =
            (delegate(&parent, length - 1)?, Call { tool: "tool0", arguments: br#"{"x":1}"# });
        let (proof, gate) = (
            chain.prove(&holder(length - 1), "proof", call, None, &now)?,
            Gate::new(anchors.clone()),
        );
        time(criterion, &format!("gate/{length} hops"), || {
            gate.authorize(chain.tokens(), call, &proof, &now)
        })?;
        check(criterion, &format!("chain/{length} draft hops"), &chain, &anchors)?;
    }
    check(criterion, "chain/3 hops from a login", &world.run(0)?.chain, &anchors)?;

    let all = |from: usize| json!({"constraint_type": "all", "constraints": Vec::from_iter((from..from + 900).map(range))});
    let actions = |count: usize| json!({"type": "desk", "actions": Vec::from_iter((0..count).map(|n| format!("action{n}")))});
    for (name, parent, child) in [
        ("3 actions", actions(3), actions(2)),
        ("4,000 actions", actions(4000), actions(3000)),
        ("1,000 tools", tools(&range(9), 1000), tools(&range(5), 1000)),
        ("all of 900 clauses", tools(&all(500), 1), tools(&all(0), 1)),
    ] {
        let [parent, child] = [parent, child].map(|entry| [entry.into()]);
        time(criterion, &format!("compare/{name}"), || {
            ensure!(
                compare(&Grant::new(&parent), &Grant::new(&child), Rules::Behalf).relation()
                    == Relation::Attenuated
            );
            Ok(())
        })?;
    }
    Ok(())
}

/// With a new checker each time, so that no key or login is known.
fn check(criterion: &mut Criterion, name: &str, chain: &Chain, anchors: &Anchors) -> Result<()> {
    let now = at(0)?;
    time(criterion, name, || {
        let hops = chain.embed(&Checker::new(anchors.clone()), &now, &Possession::TakenOnTrust);
        ensure!(hops.iter().all(|hop| hop.verification.status == Status::Verified));
        Ok(())
    })
}
