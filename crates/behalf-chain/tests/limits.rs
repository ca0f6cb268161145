//! Each limit, on both of its sides.
#![cfg(test)]

mod common;

use std::cell::RefCell;

use behalf_chain::Method::*;
use behalf_chain::grant::{Relation, Rules, compare};
use behalf_chain::*;
use behalf_digest::Digest;
use common::*;
use serde_json::{Value, json};

/// A patch that makes the token after `earlier` exactly `length` bytes long.
fn sized(earlier: &[Value], length: usize) -> Value {
    let size = |patch: &Value| {
        let patches = [earlier, std::slice::from_ref(patch)].concat();
        Case::new(Profile::Draft, &patches).tokens.pop().unwrap().len()
    };
    let padding = (length - size(&json!({"pad": ""}))) * 3 / 4;
    // Base64 skips one length in four, so the header's length varies too.
    let patch = |n: usize| json!({"pad": "x".repeat(padding - 2 + n / 2), "$header": format!("{EDDSA}{}", " ".repeat(n % 2))});
    (0..10).map(patch).find(|patch| size(patch) == length).unwrap()
}

fn gate_denies_at(case: &Case) -> Option<(usize, Method)> {
    let call = Call { tool: "t", arguments: b"{}" };
    match Gate::new(anchors()).authorize(&case.tokens, call, "", &now()) {
        Err(Denial::Hop { hop, verdict }) => Some((hop, verdict.method())),
        _ => None,
    }
}

#[test]
fn a_token_may_have_64_kib() {
    for (length, expected) in [(65_536, TrustAnchor), (65_537, MalformedHop)] {
        let case = Case::new(Profile::Draft, &[sized(&[], length)]);
        assert_eq!(case.methods(), [expected]);
        assert_eq!(gate_denies_at(&case), (length > 65_536).then_some((0, MalformedHop)));
    }
}

#[test]
fn evidence_too_large_to_read_breaks_its_hop() {
    struct Oversize(Vec<String>);
    impl Evidence for Oversize {
        fn find(&self, digest: &Digest) -> Found<'_> {
            match self.0.find(digest) {
                Found::Absent => Found::TooLarge,
                found => found,
            }
        }
    }
    // The evidence is the ID token, then the root's token.
    for (oversize, expected) in [(0, RootPredicateFailed), (1, MalformedHop)] {
        let mut case = Case::new(Profile::Behalf, &[json!({})]);
        case.evidence.remove(oversize);
        let checked = Checker::new(anchors()).check(&case.embedded(), &Oversize(case.evidence));
        assert_eq!(methods(&checked), [expected]);
    }
}

#[test]
fn a_chain_may_have_256_kib() {
    let mut patches = Vec::new();
    (0..4).for_each(|_| patches.push(sized(&patches, 60_000)));
    for (over, expected) in [(0, ParentSignature), (1, MalformedHop)] {
        let last = sized(&patches, 262_144 - 240_000 + over);
        let case = Case::new(Profile::Draft, &[&patches[..], &[last]].concat());
        assert_eq!(case.methods()[3..], [ParentSignature, expected]);
        assert_eq!(gate_denies_at(&case), (over > 0).then_some((4, MalformedHop)));
    }
    // The gate spends no signature check on a token past the limit.
    patches.push(json!({"pad": "x".repeat(30_000), "$signer": "other"}));
    assert_eq!(gate_denies_at(&Case::new(Profile::Draft, &patches)), Some((4, MalformedHop)));

    let bulky = json!({"$withheld": 1, "authorization_details": [{"type": "x".repeat(140_000)}]});
    assert_eq!(
        Case::new(Profile::Behalf, &[bulky.clone(), bulky]).methods(),
        [NoSignature, MalformedHop]
    );
}

#[test]
fn a_chain_may_have_64_hops() {
    let case = Case::new(Profile::Draft, &vec![json!({}); 64]);
    assert_eq!((case.methods()[63], gate_denies_at(&case)), (ParentSignature, None));
    assert!(Chain::from_tokens(&case.tokens, None).is_ok());

    let case = Case::new(Profile::Draft, &vec![json!({}); 65]);
    assert_eq!(case.methods()[63..], [ParentSignature, MalformedHop]);
    assert!(case.check().leaf_grant().is_none());
    assert_eq!(gate_denies_at(&case), Some((0, MalformedHop)));
    assert_eq!(Chain::from_tokens(&case.tokens, None).unwrap_err().method(), MalformedHop);
}

#[test]
fn an_asserted_hop_past_a_limit_conceals_a_break_only_if_its_token_is_at_hand() {
    for (withheld, expected) in [([1, 1], None), ([1, 0], Some(65)), ([0, 1], Some(64))] {
        let mut patches = vec![json!({}); 64];
        patches.extend(withheld.map(|it| json!({"$withheld": (it == 1).then_some(1)})));
        let checked = Case::new(Profile::Draft, &patches).check();
        let verdicts = checked.verdicts(&now(), None, &Possession::TakenOnTrust);
        assert_eq!(checked.concealed_break(&verdicts).map(|(hop, _)| hop), expected);
    }
}

#[test]
fn past_a_limit_only_the_first_asserted_token_is_looked_up() {
    struct Watched(Vec<String>, RefCell<Vec<Digest>>);
    impl Evidence for Watched {
        fn find(&self, digest: &Digest) -> Found<'_> {
            self.1.borrow_mut().push(*digest);
            self.0.find(digest)
        }
    }
    let mut case = Case::new(Profile::Draft, &vec![json!({}); 67]);
    case.hops[64]["verification"]["status"] = json!("broken");
    let evidence = Watched(case.evidence.clone(), RefCell::default());
    Checker::new(anchors()).check(&case.embedded(), &evidence);
    let asked = |hop: usize| evidence.1.borrow().contains(&Digest::of(&case.tokens[hop]));
    assert_eq!([64, 65, 66].map(asked), [false, true, false]);
}

fn composite(kind: &str, clauses: impl IntoIterator<Item = Value>) -> Value {
    json!({"constraint_type": kind, "constraints": Vec::from_iter(clauses)})
}

#[test]
fn constraints_may_nest_32_deep() {
    let nested = |kind, depth| {
        let wildcard = json!({"constraint_type": "wildcard"});
        let constraint = (1..depth).fold(wildcard, |inner, _| composite(kind, [inner]));
        json!([{}, {"authorization_details": constrained(&constraint)}, {"authorization_details": [tools(json!({}))]}])
    };
    for (profile, kind) in PROFILES.into_iter().zip(["all", "any"]) {
        for (depth, expected) in [(32, ParentSignature), (33, MalformedHop)] {
            let case = Case::new(profile, nested(kind, depth).as_array().unwrap());
            assert_eq!(case.methods()[1], expected);
        }
    }
}

fn relation(parent: &Value, child: &Value) -> Relation {
    compare(&grant(parent), &grant(child), Rules::Behalf).relation()
}

fn at_most(max: usize) -> Value {
    json!({"constraint_type": "range", "max": max})
}

#[test]
fn a_hop_may_take_a_million_comparisons() {
    let all = |count, max| constrained(&composite("all", vec![at_most(max); count]));
    // The `all` itself is one comparison, and each pair of clauses another.
    assert_eq!(relation(&all(999, 2), &all(1001, 1)), Relation::Attenuated);
    assert_eq!(relation(&all(1000, 2), &all(1000, 1)), Relation::Unknown);
    // Too few clauses cannot match, which takes no comparison to see.
    assert_eq!(relation(&all(1001, 2), &all(1000, 1)), Relation::Broadened);

    let entries = |count: usize, intent| {
        Value::from_iter(
            (0..count).map(|n| json!({"type": "d", "actions": [n.to_string()], "intent": intent})),
        )
    };
    assert_eq!(relation(&entries(1400, "a"), &entries(1400, "b")), Relation::Unchanged);
    assert_eq!(relation(&entries(1420, "a"), &entries(1420, "b")), Relation::Unknown);

    let sets = |first: usize| {
        let set = json!({"constraint_type": "one_of", "values": Vec::from_iter(first..200)});
        constrained(&composite("all", vec![set; 80]))
    };
    assert_eq!(relation(&sets(0), &sets(1)), Relation::Unknown);
}

#[test]
fn patterns_scopes_and_ceilings_count_as_comparisons() {
    let names = |count, suffix| Vec::from_iter((0..count).map(|n| format!("a{n}{suffix}")));
    let caps = |operations: Vec<String>| {
        Value::from_iter(
            operations
                .iter()
                .map(|it| json!({"operation": it, "limit": {"amount": "1", "currency": "USD"}})),
        )
    };
    let capped = |actions, caps| json!({"type": "d", "actions": actions, "privileges": caps});
    let scoped =
        |id| json!({"type": "d", "actions": ["a"], "locations": names(200, ""), "identifier": id});
    for (parent, child) in [
        (
            vec![json!({"type": "d", "actions": names(1001, "x*")})],
            vec![json!({"type": "d", "actions": names(1001, "")})],
        ),
        (vec![scoped(0); 80], vec![scoped(1); 80]),
        (
            vec![capped(names(1001, ""), caps(names(600, "x")))],
            vec![capped(names(1001, ""), caps(names(600, "y")))],
        ),
        (
            vec![capped(vec!["*".into()], caps(names(1001, "x")))],
            vec![capped(vec!["*".into()], caps(names(1001, "y")))],
        ),
    ] {
        let delta = compare(&grant(&parent.into()), &grant(&child.into()), Rules::Behalf);
        assert!(delta.changes().iter().any(|it| it.description.contains("1,000,000")), "{delta}");
    }
}

#[test]
fn a_large_all_is_matched_without_backtracking() {
    // Backtracking would try every order of the first 299 clauses before it failed the last.
    let parent =
        constrained(&composite("all", (0..299).map(|n| at_most(1000 + n)).chain([at_most(0)])));
    let child = |first| constrained(&composite("all", (first..first + 300).map(at_most)));
    assert_eq!(relation(&parent, &child(1)), Relation::Broadened);
    assert_eq!(relation(&parent, &child(0)), Relation::Attenuated);
}
