//! A login that succeeds: what it sends, and what it leaves in the home.
#![cfg(test)]

mod common;

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use behalf_login::Flow;
use behalf_receipt::{Digest, Status};
use behalf_testkit::{Answer, browse, column, mentions, slots, unix_now};
use common::Desk;
use serde_json::{Value, json};
use url::Url;

fn pinned(desk: &Desk) -> Value {
    json!(desk.home().trust().unwrap().anchors().identity_providers)
}

#[test]
fn a_login_pins_its_provider_and_records_a_verified_root() {
    let desk = Desk::new();
    let (mut client, issuer, before) = (desk.client(), desk.provider.issuer(), unix_now());
    client.lifetime = Duration::from_secs(7200);
    let minted = desk.log_in_as(client).unwrap();
    let (root, receipts) = (&minted.chain.hops()[0], desk.logged());
    assert!((before..=unix_now()).contains(&(root.exp.to_i64().unwrap() - 7200)));

    let subject = format!("oidc-sub-digest:{}", Digest::of(format!("{issuer}\nsubject-1815")));
    for (pointer, expected) in [
        ("/receipt_id", json!(minted.receipt)),
        ("/kind", json!("delegation")),
        ("/emitter/surface", json!("cli")),
        ("/operation/name", json!("behalf.login")),
        ("/attribution", json!({"verification": "verified", "class": "direct"})),
        ("/authority/chain/0/credential/id", json!(subject)),
        ("/links/0/anchor/jti", json!(root.jti)),
    ] {
        assert_eq!(column(&receipts, pointer), json!([expected]), "{pointer}");
    }
    let jwks = browse(&format!("{issuer}/jwks")).unwrap().1;
    let expected = json!([["token", minted.chain.tokens()[0]], ["jwks", jwks]]);
    assert_eq!(slots(&desk.path(""), &receipts[0]), expected);
    let jwks: Value = serde_json::from_str(&jwks).unwrap();
    assert_eq!(
        pinned(&desk),
        json!([{"issuer": issuer, "audiences": ["behalf-cli"], "jwks": jwks}])
    );

    let me = desk.whoami().unwrap();
    assert_eq!(me.name.as_deref(), Some("Ada Lovelace <ada@example.test>"));
    assert_eq!([&*me.issuer, &me.subject, &me.jti], [issuer, &subject, &root.jti]);
    assert_eq!(me.status, Status::Verified);
}

#[test]
fn only_the_id_token_names_the_person() {
    let desk = Desk::new();
    let chain = desk.log_in().unwrap().chain;
    let id_token = String::from_utf8(desk.home().id_token(&chain.hops()[0]).unwrap()).unwrap();
    let claims = |token: &str| {
        String::from_utf8(URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap())
            .unwrap()
    };
    for private in ["Ada Lovelace", "ada@example.test", "subject-1815"] {
        assert!(
            claims(&id_token).contains(private) && !claims(&chain.tokens()[0]).contains(private)
        );
        assert!(!mentions(&desk.path(""), private), "{private}");
    }
    assert_eq!(desk.logged().len(), 1);
    assert!(
        !mentions(&desk.path("log"), &id_token) && !mentions(&desk.path("login.json"), &id_token)
    );
    assert!(!mentions(&desk.path(""), "the-access-token"));
}

#[test]
fn each_login_sends_a_new_state_verifier_and_device_key() {
    let desk = Desk::new();
    let scopes = [(None, "openid profile email"), (Some(["groups", "openid"]), "openid groups")];
    let [one, other] = scopes.map(|(scopes, sent)| {
        let mut client = desk.client();
        client.scopes = scopes.map_or(client.scopes, |it| it.map(String::from).into());
        desk.log_in_as(client).unwrap();
        let [asked, redeemed] =
            ["/authorize", "/token"].map(|it| desk.request(it).unwrap().parameters);
        let verifier = &redeemed["code_verifier"];
        let expected = json!({
            "response_type": "code", "client_id": "behalf-cli", "scope": sent,
            "redirect_uri": redeemed["redirect_uri"], "state": asked["state"],
            "nonce": desk.whoami().unwrap().device, "code_challenge_method": "S256",
            "code_challenge": URL_SAFE_NO_PAD.encode(Digest::of(verifier).as_bytes()),
        });
        assert_eq!(json!(asked), expected);
        [&asked["state"], verifier, &asked["nonce"]].map(String::clone)
    });
    let distinct = std::collections::BTreeSet::from_iter(one.iter().chain(&other));
    assert_eq!(Vec::from_iter(distinct.iter().map(|it| it.len())), [43; 6]);
}

#[test]
fn other_visits_to_the_callback_are_turned_away_and_the_login_goes_on() {
    let desk = Desk::new();
    let flow = Flow::start(desk.client()).unwrap();
    let given = |name| flow.url().query_pairs().find(|it| it.0 == name).unwrap().1.into_owned();
    let (back, state) = (Url::parse(&given("redirect_uri")).unwrap(), given("state"));
    let [_idle, mut halting] = [(); 2].map(|()| TcpStream::connect(back.authority()).unwrap());
    halting.write_all(b"GET /callback?sta").unwrap();
    let result = desk.finish(flow, || {
        for target in [
            "/callback?code=stray&state=wrong",
            "/callback?error=access_denied",
            "/favicon.ico",
            &format!("/elsewhere?code=stray&state={state}"),
        ] {
            assert_eq!(browse(back.join(target).unwrap().as_str()).unwrap().0, 400, "{target}");
        }
    });
    result.unwrap();
    assert_eq!(desk.provider.requests().iter().filter(|it| it.path == "/token").count(), 1);
}

#[test]
fn a_secret_goes_by_basic_unless_the_provider_lists_only_the_form() {
    let (desk, secret) = (Desk::new(), "s3:cr t+é");
    let basic = format!("Basic {}", STANDARD.encode("behalf-cli:s3%3Acr+t%2B%C3%A9"));
    for (secret, methods, expected) in [
        (None, json!(null), json!([null, "behalf-cli", null])),
        (Some(secret), json!(null), json!([basic, null, null])),
        (
            Some(secret),
            json!(["client_secret_post", "client_secret_basic"]),
            json!([basic, null, null]),
        ),
        (Some(secret), json!(["client_secret_post"]), json!([null, "behalf-cli", secret])),
    ] {
        desk.provider
            .bend(Answer::Discovery, json!({"token_endpoint_auth_methods_supported": methods}));
        let mut client = desk.client();
        client.secret = secret.map(String::from);
        assert!(!format!("{client:?}").contains("s3:cr"));
        desk.log_in_as(client).unwrap();
        let sent = desk.request("/token").unwrap();
        let [id, secret] = ["client_id", "client_secret"].map(|name| sent.parameters.get(name));
        assert_eq!(json!([sent.authorization, id, secret]), expected);
        assert!(!format!("{:?}", desk.request("/authorize")).contains("s3:cr"));
    }
    assert!(!mentions(&desk.path(""), secret));
}

#[test]
fn providers_may_differ_in_what_the_standards_leave_open() {
    let no_iss = json!({"authorization_response_iss_parameter_supported": null});
    for bends in [
        vec![(Answer::Key, json!({"alg": null}))],
        vec![(Answer::Key, json!({"alg": "RS256", "use": "sig"}))],
        vec![(Answer::Claims, json!({"aud": ["api", "behalf-cli"], "azp": "behalf-cli"}))],
        vec![(Answer::Discovery, no_iss), (Answer::Redirect, json!({"iss": null}))],
    ] {
        let desk = Desk::new();
        bends.iter().cloned().for_each(|(answer, patch)| desk.provider.bend(answer, patch));
        let mut client = desk.client();
        client.issuer.push('/');
        desk.log_in_as(client).unwrap();
        assert_eq!(desk.whoami().unwrap().status, Status::Verified, "{bends:?}");
        assert_eq!(pinned(&desk)[0]["issuer"], desk.provider.issuer());
    }
}

#[test]
fn a_key_that_the_provider_has_retired_stays_pinned() {
    let desk = Desk::new();
    for _ in 0..3 {
        desk.log_in().unwrap();
        desk.provider.rotate_key();
    }
    let pins = pinned(&desk);
    assert_eq!(pins.as_array().unwrap().len(), 1);
    assert_eq!(
        column(pins[0]["jwks"]["keys"].as_array().unwrap(), "/kid"),
        json!(["rsa-1", "ed-2"])
    );
    assert_eq!(column(&desk.logged(), "/attribution/verification"), json!(vec!["verified"; 3]));
}

#[test]
fn whoami_checks_each_part_again_with_the_provider_gone() {
    for part in ["device key", "ID token", "pin"] {
        let mut desk = Desk::new();
        let root = desk.log_in().unwrap().chain.hops()[0].clone();
        let issuer = desk.provider.issuer().to_owned();
        desk.provider = behalf_testkit::MockProvider::start().unwrap();
        let me = desk.whoami().unwrap();
        assert_eq!(me.status, Status::Verified);
        let token = Digest::of(desk.home().id_token(&root).unwrap());
        match part {
            "device key" => {
                fs::remove_file(desk.path(&format!("keys/{}.jwk", me.device.unwrap()))).unwrap()
            }
            "ID token" => fs::remove_file(desk.path(&format!("blobs/{token}"))).unwrap(),
            _ => assert!(desk.home().edit_trust(|trust| trust.unpin(&issuer)).unwrap()),
        }
        let me = desk.whoami().unwrap();
        assert_eq!(
            (me.status, me.name.is_some()),
            (Status::Asserted, part != "ID token"),
            "{part}"
        );
    }
}

#[test]
fn a_new_login_or_a_logout_deletes_the_device_key() {
    let desk = Desk::new();
    assert_eq!(desk.whoami(), None);
    let keys = [(); 2].map(|()| {
        desk.log_in().unwrap();
        desk.path(&format!("keys/{}.jwk", desk.whoami().unwrap().device.unwrap()))
    });
    assert_eq!(keys.each_ref().map(|key| key.exists()), [false, true]);
    assert_eq!([(); 2].map(|()| desk.home().log_out().unwrap()), [true, false]);
    assert!(desk.whoami().is_none() && !keys[1].exists());
    assert_eq!(desk.logged().len(), 2);

    fs::write(desk.path("login.json"), "damaged").unwrap();
    assert!(behalf_login::whoami(&desk.home()).is_err());
    desk.log_in().unwrap();
    assert_eq!(desk.whoami().unwrap().status, Status::Verified);
}
