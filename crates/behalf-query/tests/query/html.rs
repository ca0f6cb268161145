//! The page that is made to be passed on.
#![cfg(test)]

use std::collections::BTreeSet;

use behalf_query::{Aliases, Page};
use behalf_testkit::{T0, at, call_blobs, key};
use behalf_verifier::chain::{Chain, Possession, Terms};
use behalf_verifier::receipt::{Digest, Trigger, TriggerKind};
use serde_json::json;

use crate::common::*;

/// Each tag's text, between its brackets.
fn tags(page: &str) -> impl Iterator<Item = &str> {
    page.split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0)
}

/// The page for two runs that have `text`, after a word for the field, wherever evidence has text.
fn page_with(text: &str) -> String {
    let (field, run) = (|name: &str| format!("{name}{text}"), WORLD.run(0).unwrap());
    let terms = |jti, actions: &[String]| {
        Terms::new(field(jti), [json!({"type": field("type"), "actions": actions})], T0 + 60)
    };
    let (device, agent, now) = (key("device"), key("agent"), at(0).unwrap());
    let (actions, trigger) =
        (["action", "dropped"].map(field), Trigger::new(TriggerKind::Webhook, Digest::ZERO));
    let root = Chain::from_trigger(&device, trigger, &terms("root", &actions), &now).unwrap();
    let chain =
        root.delegate(&device, agent.public_key(), &terms("jti", &actions[..1]), &now).unwrap();
    let inputs = [1, 2].map(|n| json!({field("member"): [field("value"), n]}).to_string());
    let call = |n: usize, name| {
        let outcome = json!({"status": "error", "error": field("error"), field("extra"): n});
        let operation =
            json!({"name": field("name"), "target": field("target"), "outcome": outcome});
        let changes = [
            ("/run_id", json!(field(name))),
            ("/operation", operation),
            ("/actor/jkt", json!(agent.public_key().thumbprint())),
            ("/payload/0/digest", json!(Digest::of(&inputs[n]))),
            ("/payload/1/role", json!(field("role"))),
        ];
        under(&chain, &Possession::Unproved, patched(&refund(0, n as u64, Some(&run)), &changes))
    };
    let in_first = ("/run_id", json!(field("first")));
    let provenance =
        json!({"source": "import", "import_floor": "asserted", "importer": field("importer")});
    let import = [in_first.clone(), ("/kind", json!("import")), ("/provenance", provenance)];
    let mut envelopes =
        seal(&[call(0, "first"), call(1, "second"), patched(&refund(0, 2, None), &import)]);
    envelopes.push(of_version(&field("version"), &patched(&refund(0, 3, None), &[in_first])));

    let desk = Desk::new();
    chain.evidence().into_iter().chain(inputs.iter().map(|it| &**it)).for_each(|it| desk.put(it));
    desk.put(&call_blobs(0, 0)[1]);
    let names =
        Aliases::set(desk.home(), agent.public_key().thumbprint().as_str(), Some(&field("alias")));
    let (names, second) = (names.unwrap(), field("second"));
    let page = Page { other_run: Some(&second), with_payloads: true, names: Some(&names) };
    desk.other_log(&envelopes).html_report(&field("first"), page).unwrap()
}

#[test]
fn markup_quotes_and_bidi_controls_stay_text_in_every_field() {
    let page = page_with("MARK<script>alert(1)</script><img src=x>\"'&lt;\u{202e}\u{2066}\u{1b}");
    let fields = "first second name target error extra member value role importer version alias \
        root jti type action dropped";
    for field in fields.split(' ') {
        assert!(page.contains(&format!("{field}MARK&#60;script&#62;")), "{field}");
    }
    assert!(!page.contains(['\u{202e}', '\u{2066}', '\u{1b}']));
    assert!(!page.contains("\"'") && !page.contains("&lt;"));
    assert!(tags(&page).eq(tags(&page_with("MARK"))));
}

#[test]
fn payloads_and_names_go_in_only_on_request() {
    let desk = Desk::demo();
    let aliases = Aliases::of(desk.home()).unwrap();
    for (with_payloads, with_names) in [(false, false), (true, false), (false, true)] {
        let names = with_names.then_some(&aliases);
        let page = Page { other_run: Some("ticket-2"), with_payloads, names };
        let page = desk.rechecked().html_report("ticket-1", page).unwrap();
        for (text, expected) in [
            ("The mug arrived cracked", with_payloads),
            ("T-481", with_payloads),
            ("$.structuredContent.total", with_payloads),
            ("Demo operator", with_names),
            ("refund agent", with_names),
            ("customer-17", false),
            ("2 of 4 calls differ", true),
            ("refund.issue moved 1200.00 USD under a ceiling of 100.00 USD", true),
            ("native (cli)", true),
        ] {
            assert_eq!(page.contains(text), expected, "{text}, {with_payloads}, {with_names}");
        }
    }
}

#[test]
fn the_page_runs_no_script_loads_nothing_and_closes_its_lists() {
    let desk = Desk::demo();
    let page = Page { other_run: Some("behalf.home"), with_payloads: true, names: None };
    let page = desk.rechecked().html_report("ticket-2", page).unwrap();
    assert!(page.contains("default-src 'none'"));
    for loader in ["<script", "<link", "<img", "<iframe", "<form", "url(", "@import"] {
        assert!(!page.contains(loader), "{loader}");
    }
    let values = |name| {
        let values = tags(&page).filter_map(|tag| tag.split_once(name)?.1.split('"').next());
        BTreeSet::from_iter(values)
    };
    assert!(values(" href=\"#").is_subset(&values(" id=\"")));
    assert_eq!(values(" href=\"").len(), values(" href=\"#").len());
    assert!(!tags(&page).any(|tag| tag.contains("//") || tag.contains(" src")));
    for list in ["ul", "li"] {
        let count =
            |name: &str| tags(&page).filter(|it| it.split(' ').next() == Some(name)).count();
        assert_eq!(count(list), count(&format!("/{list}")), "{list}");
    }
}

#[test]
fn the_page_has_the_verdict_and_leaves_an_edited_receipt_out() {
    let desk = Desk::demo();
    let page = || desk.rechecked().html_report("ticket-2", Page::default()).unwrap();
    assert!(page().contains(">intact</span> 12 receipts"));
    edit_files(&desk.path("home/log"), "\"1200.00\"", "\"7777.00\"");
    let page = page();
    assert!(page.contains(">failed</span> 12 receipts") && page.contains("1 are left out"));
    assert!(!page.contains("7777.00"));
}
