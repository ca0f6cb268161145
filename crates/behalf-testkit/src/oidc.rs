//! An OpenID Connect provider on a loopback port, and a browser to visit it with.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_digest::Digest;
use behalf_dsse::Signer;
use serde_json::{Value, json};
use url::{Position, Url, form_urlencoded};

use crate::{Provider, jws, key, unix_now};

/// Something that a [`MockProvider`] says, as a JSON object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    /// The discovery document.
    Discovery,
    /// The query that the browser is sent back with.
    Redirect,
    /// The ID token's claims.
    Claims,
    /// The token endpoint's response.
    Tokens,
    /// The one key in the JWKS, which has no `alg`.
    Key,
}

/// A request that a [`MockProvider`] has had.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its path.
    pub path: String,
    /// Its query and its form.
    pub parameters: BTreeMap<String, String>,
    /// Its `Authorization` header.
    pub authorization: Option<String>,
}

/// Logs in whoever comes, as Ada Lovelace, and insists on PKCE. It serves until it is dropped.
#[derive(Debug)]
pub struct MockProvider {
    issuer: String,
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug)]
struct State {
    issuer: String,
    provider: Provider,
    patches: BTreeMap<Answer, Value>,
    requests: Vec<Request>,
    rotated: bool,
    stopped: bool,
}

impl MockProvider {
    /// Listens on a free port.
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let issuer = format!("http://{address}");
        let state = Arc::new(Mutex::new(State {
            issuer: issuer.clone(),
            provider: Provider::new()?,
            patches: BTreeMap::new(),
            requests: Vec::new(),
            rotated: false,
            stopped: false,
        }));
        let shared = Arc::clone(&state);
        let thread = thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !lock(&shared).stopped) {
                // Its client sees the connection close.
                let _ = serve(&stream, &shared);
            }
        });
        Ok(Self { issuer, address, state, thread: Some(thread) })
    }

    /// Its URL.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// From now on `answer` has the members of `patch`, and lacks those that are `null` there.
    pub fn bend(&self, answer: Answer, patch: Value) {
        lock(&self.state).patches.insert(answer, patch);
    }

    /// Retires its RSA key, `rsa-1`, for an Ed25519 one, `ed-2`.
    pub fn rotate_key(&self) {
        lock(&self.state).rotated = true;
    }

    /// Its requests so far.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.state).requests.clone()
    }
}

impl Drop for MockProvider {
    fn drop(&mut self) {
        lock(&self.state).stopped = true;
        let _ = TcpStream::connect(self.address).map(|_| self.thread.take().map(JoinHandle::join));
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let mut form = String::new();
    let length = header(&head, "content-length").map_or(Ok(0), str::parse)?;
    reader.take(length).read_to_string(&mut form)?;
    let target = head.split(' ').nth(1).context("no request line")?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let pairs = [query, &form].into_iter().flat_map(|it| form_urlencoded::parse(it.as_bytes()));
    let request = Request {
        path: path.into(),
        parameters: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
        authorization: header(&head, "authorization").map(String::from),
    };
    let mut state = lock(state);
    state.requests.push(request.clone());
    let (status, body) = state.respond(&request)?;
    let body = body.to_string();
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}", body.len());
    Ok(stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?)
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = head.lines().filter_map(|line| line.split_once(": "));
    headers.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

impl State {
    /// The status, with any header of its own, and the body.
    fn respond(&self, request: &Request) -> Result<(String, Value)> {
        let (issuer, given) = (&self.issuer, |name| request.parameters.get(name));
        let body = match &*request.path {
            "/.well-known/openid-configuration" => self.bent(
                Answer::Discovery,
                json!({
                    "issuer": issuer,
                    "authorization_endpoint": format!("{issuer}/authorize"),
                    "token_endpoint": format!("{issuer}/token"),
                    "jwks_uri": format!("{issuer}/jwks"),
                    "authorization_response_iss_parameter_supported": true,
                }),
            ),
            "/authorize" => {
                let mut back = Url::parse(given("redirect_uri").context("no redirect_uri")?)?;
                let query = json!({"code": "the-code", "state": given("state"), "iss": issuer});
                let query = serde_json::from_value(self.bent(Answer::Redirect, query))?;
                back.query_pairs_mut().extend_pairs::<BTreeMap<String, String>, _, _>(query);
                return Ok((format!("302 Found\r\nLocation: {back}"), Value::Null));
            }
            "/token" => return self.redeem(request),
            "/jwks" => json!({"keys": [self.bent(Answer::Key, self.public_key()?)]}),
            "/moved" => return Ok((format!("307 Moved\r\nLocation: {issuer}/token"), Value::Null)),
            _ => return Ok(("404 Not Found".into(), Value::Null)),
        };
        Ok(("200 OK".into(), body))
    }

    fn redeem(&self, request: &Request) -> Result<(String, Value)> {
        let visit = self.requests.iter().rfind(|it| it.path == "/authorize").context("no visit")?;
        let [asked, given] = [visit, request]
            .map(|it| move |name: &str| it.parameters.get(name).map_or("", String::as_str));
        let challenge = URL_SAFE_NO_PAD.encode(Digest::of(given("code_verifier")).as_bytes());
        let expected = ["authorization_code", "the-code", asked("redirect_uri")];
        if ["grant_type", "code", "redirect_uri"].map(given) != expected
            || ["code_challenge_method", "code_challenge"].map(asked) != ["S256", &challenge]
        {
            return Ok(("400 Bad Request".into(), json!({"error": "invalid_grant"})));
        }
        let claims = json!({
            "iss": self.issuer, "aud": asked("client_id"), "nonce": asked("nonce"),
            "iat": unix_now(), "exp": unix_now() + 600,
            "sub": "subject-1815", "name": "Ada Lovelace", "email": "ada@example.test",
        });
        let claims = self.bent(Answer::Claims, claims).to_string();
        let id_token = if self.rotated {
            jws(r#"{"alg":"EdDSA","kid":"ed-2"}"#, &claims, |it| Signer::sign(&key("ed-2"), it))?
        } else {
            self.provider.sign(&claims)?
        };
        let tokens = json!({"id_token": id_token, "access_token": "the-access-token"});
        Ok(("200 OK".into(), self.bent(Answer::Tokens, tokens)))
    }

    fn public_key(&self) -> Result<Value> {
        if self.rotated {
            return Ok(patched(json!(key("ed-2").public_key()), &json!({"kid": "ed-2"})));
        }
        json!(self.provider.pin()).pointer("/jwks/keys/0").cloned().context("no key")
    }

    fn bent(&self, answer: Answer, plain: Value) -> Value {
        self.patches.get(&answer).into_iter().fold(plain, patched)
    }
}

fn patched(plain: Value, patch: &Value) -> Value {
    let members = [&plain, patch].into_iter().filter_map(Value::as_object).flatten();
    let members = BTreeMap::from_iter(members).into_iter().filter(|(_, value)| !value.is_null());
    members.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Visits a URL on 127.0.0.1, follows its redirects there, and gives the last status and page.
pub fn browse(url: &str) -> Result<(u16, String)> {
    let url = Url::parse(url)?;
    ensure!(url.host_str() == Some("127.0.0.1"), "{url} is not on loopback");
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, url.port().context("no port")?))?;
    let (target, host) = (&url[Position::BeforePath..], url.authority());
    stream.write_all(format!("GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes())?;
    let response = std::io::read_to_string(stream)?;
    let (head, page) = response.split_once("\r\n\r\n").context("no response")?;
    match header(head, "location") {
        Some(next) => browse(next),
        None => Ok((head.split(' ').nth(1).context("no status")?.parse()?, page.into())),
    }
}
