//! A login that fails says why, and changes nothing.
#![cfg(test)]

mod common;

use std::time::Duration;

use behalf_capture::Recorder;
use behalf_login::{Client, Error, Flow};
use behalf_testkit::{Answer, files, key, unix_now};
use common::Desk;
use serde_json::json;

/// Not a loopback address, and yet a request that escaped would come to this test's own provider.
fn off_loopback(desk: &Desk) -> String {
    desk.provider.issuer().replace("127.0.0.1", "0.0.0.0")
}

#[test]
fn a_wrong_answer_from_the_provider_changes_nothing_in_the_home() {
    use Answer::{Claims, Discovery, Key, Redirect, Tokens};

    let desk = Desk::new();
    desk.log_in().unwrap();
    let kept = || {
        desk.logged();
        ["log", "blobs", "keys", "trust.json", "login.json"].map(|name| files(&desk.path(name)))
    };
    let (before, at) = (kept(), |path| format!("{}/{path}", desk.provider.issuer()));
    let (other_key, other_modulus) =
        (key("other").public_key().thumbprint(), "w".repeat(341) + "Q");
    for (answer, patch, cause) in [
        (Discovery, json!({"issuer": at("other")}), "calls itself"),
        (Discovery, json!({"jwks_uri": null}), "not what OpenID Connect specifies"),
        (Discovery, json!({"jwks_uri": at("absent")}), "404"),
        (Discovery, json!({"token_endpoint": at("moved")}), "307"),
        (Redirect, json!({"iss": at("other")}), "another issuer"),
        (Redirect, json!({"iss": null}), "without the issuer's name"),
        (Redirect, json!({"code": null}), "without a code"),
        (Redirect, json!({"code": "stale"}), "invalid_grant"),
        (
            Redirect,
            json!({"error": "access_denied", "error_description": "No"}),
            r#""access_denied": "No""#,
        ),
        (Tokens, json!({"id_token": null}), "no ID token"),
        (Tokens, json!({"id_token": "a.b.c"}), "malformed"),
        (Claims, json!({"iss": at("other")}), "the identity provider"),
        (Claims, json!({"nonce": other_key}), "nonce"),
        (Claims, json!({"nonce": null}), "nonce"),
        (Claims, json!({"aud": "other-client"}), "the login's client"),
        (Claims, json!({"aud": ["behalf-cli", "other"], "azp": "other"}), "the login's client"),
        (Claims, json!({"iat": unix_now() - 600, "exp": unix_now() - 300}), "already expired"),
        (Claims, json!({"sub": null}), "malformed"),
        (Key, json!({"n": other_modulus}), "signature does not verify"),
        (Key, json!({"kid": "other"}), "signing key"),
    ] {
        desk.provider.bend(answer, patch.clone());
        let error = desk.log_in().unwrap_err();
        assert!(error.contains(cause), "{patch}: {error}");
        assert!(["the-code", "the-access-token", "eyJ"].iter().all(|it| !error.contains(it)));
        assert!(kept() == before, "{patch}");
        desk.provider.bend(answer, json!({}));
    }
}

#[test]
fn a_code_from_another_issuer_is_not_redeemed() {
    let desk = Desk::new();
    desk.provider.bend(Answer::Redirect, json!({"iss": "other"}));
    desk.log_in().unwrap_err();
    assert!(desk.request("/token").is_none());
}

#[test]
fn an_issuer_that_is_not_https_or_loopback_is_refused_before_any_request() {
    let desk = Desk::new();
    let (own, off) = (desk.provider.issuer(), off_loopback(&desk));
    for issuer in [
        off.replace("//", "//127.0.0.1@"),
        off,
        own.replace("http", "ftp"),
        own.replace("http://", ""),
    ] {
        let error = Flow::start(Client::new(&issuer, "behalf-cli")).unwrap_err();
        assert!(matches!(error, Error::Url { what: "the issuer", .. }), "{issuer}: {error}");
    }
    assert!(desk.provider.requests().is_empty());
}

#[test]
fn an_endpoint_that_is_not_https_or_loopback_is_refused() {
    let desk = Desk::new();
    for member in ["authorization_endpoint", "token_endpoint", "jwks_uri"] {
        desk.provider.bend(Answer::Discovery, json!({member: off_loopback(&desk)}));
        let error = Flow::start(desk.client()).unwrap_err().to_string();
        assert!(error.contains("must be https"), "{member}: {error}");
    }
    assert_eq!(desk.provider.requests().len(), 3);
}

#[test]
fn a_port_in_use_is_reported() {
    let desk = Desk::new();
    let mut client = desk.client();
    client.port = url::Url::parse(desk.provider.issuer()).unwrap().port();
    assert!(matches!(Flow::start(client), Err(Error::Listen(_))));
}

#[test]
fn a_browser_that_never_returns_ends_the_wait() {
    let desk = Desk::new();
    let mut client = desk.client();
    client.patience = Duration::from_millis(1);
    let result = Flow::start(client).unwrap().finish(&Recorder::open_at(desk.path("")).unwrap());
    assert!(matches!(result, Err(Error::TimedOut(_))));
    assert!(desk.whoami().is_none() && desk.logged().is_empty());
}
