//! Requests to the identity provider.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use behalf_json::Excerpt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Body};
use url::{Host, Url, form_urlencoded};

use crate::{Client, Error};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: u64 = 1 << 20;

/// A provider as its discovery document describes it.
#[derive(Debug)]
pub(crate) struct Provider {
    pub(crate) issuer: String,
    pub(crate) authorization: Url,
    pub(crate) sends_iss: bool,
    token: Url,
    jwks: Url,
    takes_basic_auth: bool,
    agent: Agent,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
    #[serde(default)]
    authorization_response_iss_parameter_supported: bool,
}

impl Provider {
    pub(crate) fn discover(issuer: &str) -> Result<Self, Error> {
        let on_loopback = is_loopback(&secure("the issuer", issuer, true)?);
        let tls = TlsConfig::builder()
            .provider(TlsProvider::NativeTls)
            .root_certs(RootCerts::PlatformVerifier);
        // A redirect could lead off https, or take the code and the secret elsewhere.
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            .max_redirects(0);
        let agent = Agent::from(if on_loopback { config.proxy(None) } else { config }.build());

        // People write an issuer with or without its last slash. The provider's spelling is pinned.
        let base = issuer.trim_end_matches('/');
        let url = format!("{base}/.well-known/openid-configuration");
        let found: Discovery = json(&url, &body(&url, agent.get(&url).call())?)?;
        if found.issuer.trim_end_matches('/') != base {
            let own = Excerpt(&found.issuer);
            return Err(Error::Provider(format!(
                "the provider calls itself {own}, not {}",
                Excerpt(issuer)
            )));
        }
        let methods = found.token_endpoint_auth_methods_supported;
        Ok(Self {
            authorization: secure(
                "the authorization endpoint",
                &found.authorization_endpoint,
                on_loopback,
            )?,
            token: secure("the token endpoint", &found.token_endpoint, on_loopback)?,
            jwks: secure("the jwks_uri", &found.jwks_uri, on_loopback)?,
            takes_basic_auth: methods
                .is_none_or(|it| it.iter().any(|method| method == "client_secret_basic")),
            sends_iss: found.authorization_response_iss_parameter_supported,
            issuer: found.issuer,
            agent,
        })
    }

    /// Exchanges an authorization code, given in `grant`, for the ID token.
    pub(crate) fn redeem(
        &self,
        client: &Client,
        grant: [(&str, &str); 3],
    ) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Tokens {
            id_token: Option<String>,
        }
        let (url, mut form) = (self.token.as_str(), Vec::from(grant));
        let mut request = self.agent.post(url).header("Accept", "application/json");
        form.push(("grant_type", "authorization_code"));
        match &client.secret {
            Some(secret) if self.takes_basic_auth => {
                let encoded = |text: &String| {
                    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>()
                };
                let pair = STANDARD.encode([&client.id, secret].map(encoded).join(":"));
                request = request.header("Authorization", format!("Basic {pair}"));
            }
            Some(secret) => form.extend([("client_id", &*client.id), ("client_secret", secret)]),
            None => form.push(("client_id", &client.id)),
        }
        let tokens: Tokens = json(url, &body(url, request.send_form(form))?)?;
        tokens.id_token.ok_or_else(|| Error::Provider("the provider gave no ID token".into()))
    }

    pub(crate) fn keys(&self) -> Result<Vec<u8>, Error> {
        body(self.jwks.as_str(), self.agent.get(self.jwks.as_str()).call())
    }
}

/// An OAuth error in words.
pub(crate) fn refusal(error: &str, description: Option<&str>) -> String {
    let description = description.map(|it| format!(": {}", Excerpt(it))).unwrap_or_default();
    format!("the provider refused with {}{description}", Excerpt(error))
}

/// A URL that is https, or where that is allowed, http to this machine.
fn secure(what: &'static str, text: &str, allow_loopback: bool) -> Result<Url, Error> {
    let refuse = |problem| Error::Url { what, url: text.into(), problem };
    match Url::parse(text).map_err(|_| refuse("is not a URL, such as https://login.example.com"))? {
        url if url.scheme() == "https"
            || (url.scheme() == "http" && allow_loopback && is_loopback(&url)) =>
        {
            Ok(url)
        }
        _ => Err(refuse("must be https, unless the issuer is on this machine")),
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn body(url: &str, response: Result<Response<Body>, ureq::Error>) -> Result<Vec<u8>, Error> {
    #[derive(Deserialize)]
    struct Refusal {
        error: String,
        error_description: Option<String>,
    }
    let failed = |cause: String| Error::Request { url: url.into(), cause };
    let mut response = response.map_err(|error| failed(error.to_string()))?;
    let bytes = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec();
    let bytes = bytes.map_err(|error| failed(error.to_string()))?;
    match serde_json::from_slice(&bytes) {
        Ok(Refusal { error, error_description }) => {
            Err(failed(refusal(&error, error_description.as_deref())))
        }
        Err(_) if response.status().is_success() => Ok(bytes),
        Err(_) => Err(failed(format!("it answered {}", response.status()))),
    }
}

fn json<T: DeserializeOwned>(url: &str, bytes: &[u8]) -> Result<T, Error> {
    let cause = |error| format!("its answer is not what OpenID Connect specifies: {error}");
    serde_json::from_slice(bytes)
        .map_err(|error| Error::Request { url: url.into(), cause: cause(error) })
}
