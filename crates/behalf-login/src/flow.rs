use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_capture::{Login, Minted, Recorder, new_key};
use behalf_chain::IdentityProvider;
use behalf_dsse::{KeySet, PrivateKey};
use behalf_json::Excerpt;
use behalf_receipt::Digest;
use url::Url;

use crate::Error;
use crate::callback::Listener;
use crate::provider::{Provider, refusal};

/// This program as the provider knows it, and how it logs in.
#[derive(Clone)]
#[non_exhaustive]
pub struct Client {
    /// The provider's issuer URL.
    pub issuer: String,
    /// The client id.
    pub id: String,
    /// The client secret, where the provider demands one.
    pub secret: Option<String>,
    /// The scopes besides `openid`; by default `profile` and `email`, so that the login has a name.
    pub scopes: Vec<String>,
    /// The port of the redirect URI, `http://127.0.0.1:PORT/callback`; by default any free one.
    pub port: Option<u16>,
    /// How long the root hop lasts; by default 30 days.
    pub lifetime: Duration,
    /// How long to wait for the browser; by default five minutes.
    pub patience: Duration,
}

impl Client {
    /// A public client with the defaults.
    pub fn new(issuer: impl Into<String>, id: impl Into<String>) -> Self {
        Self {
            issuer: issuer.into(),
            id: id.into(),
            secret: None,
            scopes: vec!["profile".into(), "email".into()],
            port: None,
            lifetime: Duration::from_secs(30 * 24 * 3600),
            patience: Duration::from_secs(300),
        }
    }
}

/// Leaves out the secret.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("issuer", &self.issuer)
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

/// A login that waits for its person to visit [`url`](Self::url).
pub struct Flow {
    client: Client,
    provider: Provider,
    listener: Listener,
    device: PrivateKey,
    state: String,
    code_verifier: String,
}

impl Flow {
    /// Finds the provider's endpoints, makes the device key, and listens for the browser.
    pub fn start(client: Client) -> Result<Self, Error> {
        Ok(Self {
            provider: Provider::discover(&client.issuer)?,
            listener: Listener::bind(client.port.unwrap_or(0))?,
            device: new_key()?,
            state: unguessable()?,
            code_verifier: unguessable()?,
            client,
        })
    }

    /// Where the person logs in.
    pub fn url(&self) -> Url {
        let scopes =
            self.client.scopes.iter().map(String::as_str).filter(|scope| *scope != "openid");
        let mut url = self.provider.authorization.clone();
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &self.client.id)
            .append_pair("redirect_uri", &self.listener.redirect_uri)
            .append_pair("scope", &Vec::from_iter(["openid"].into_iter().chain(scopes)).join(" "))
            .append_pair("state", &self.state)
            .append_pair("nonce", self.device.public_key().thumbprint().as_str())
            .append_pair(
                "code_challenge",
                &URL_SAFE_NO_PAD.encode(Digest::of(&self.code_verifier).as_bytes()),
            )
            .append_pair("code_challenge_method", "S256");
        url
    }

    /// Waits for the browser, then hands the ID token to [`Recorder::log_in`].
    pub fn finish(self, recorder: &Recorder) -> Result<Minted, Error> {
        let callback = self.listener.wait(&self.state, self.client.patience)?;
        let result = self.redeem(&callback.parameters, recorder);
        callback.answer(result.is_ok());
        result
    }

    fn redeem(
        &self,
        parameters: &HashMap<String, String>,
        recorder: &Recorder,
    ) -> Result<Minted, Error> {
        let (provider, refuse) = (&self.provider, |problem| Err(Error::Provider(problem)));
        let code = match ["iss", "error", "code"].map(|name| parameters.get(name)) {
            [Some(iss), ..] if *iss != provider.issuer => {
                return refuse(format!(
                    "the browser came back from another issuer, {}",
                    Excerpt(iss)
                ));
            }
            [_, Some(error), _] => {
                return refuse(refusal(
                    error,
                    parameters.get("error_description").map(String::as_str),
                ));
            }
            [None, ..] if provider.sends_iss => {
                return refuse("the browser came back without the issuer's name".into());
            }
            [.., None] => return refuse("the browser came back without a code".into()),
            [.., Some(code)] => code,
        };
        let grant = [
            ("code", &**code),
            ("redirect_uri", &self.listener.redirect_uri),
            ("code_verifier", &self.code_verifier),
        ];
        let (id_token, jwks) = (provider.redeem(&self.client, grant)?, provider.keys()?);
        let keys = KeySet::from_json(&jwks).map_err(|error| {
            Error::Provider(format!("the provider's keys are refused: {error}"))
        })?;
        Ok(recorder.log_in(Login {
            device: &self.device,
            id_token: &id_token,
            provider: &IdentityProvider {
                issuer: provider.issuer.clone(),
                audiences: vec![self.client.id.clone()],
                jwks: keys,
            },
            jwks: &jwks,
            lifetime: self.client.lifetime,
        })?)
    }
}

/// Leaves out the secrets.
impl fmt::Debug for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Flow").field("client", &self.client).finish_non_exhaustive()
    }
}

fn unguessable() -> Result<String, Error> {
    Ok(URL_SAFE_NO_PAD.encode(behalf_capture::random::<32>()?))
}
