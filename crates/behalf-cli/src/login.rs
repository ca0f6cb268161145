//! `behalf login`, `behalf logout` and `behalf whoami`.

use std::process::ExitCode;
use std::time::Duration;

use behalf_login::{Client, Flow, Identity};
use behalf_verifier::Status;
use behalf_verifier::chain::MAX_LOGIN_AGE;

use crate::values::lifetime;
use crate::{Failure, home, terminal};

/// Log in with OpenID Connect, so that agents can act on your behalf
///
/// Register the redirect URI http://127.0.0.1/callback with the provider. If it demands a client
/// secret, put that in $BEHALF_CLIENT_SECRET.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  behalf login --issuer https://login.example.com --client-id behalf-cli"
)]
pub(crate) struct Login {
    /// The provider's issuer URL: https, unless it is on this machine
    #[arg(long, value_name = "URL")]
    issuer: String,

    /// The client id that the provider gave you
    #[arg(long, value_name = "ID")]
    client_id: String,

    /// Only print the address to visit
    #[arg(long)]
    no_browser: bool,

    /// The redirect URI's port [default: any free one]
    #[arg(long)]
    port: Option<u16>,

    /// The scopes to ask for besides openid [default: profile,email]
    #[arg(long, value_delimiter = ',')]
    scope: Option<Vec<String>>,

    /// How long the login lasts, at most 90 days [default: 30d]
    #[arg(long, value_name = "DURATION", value_parser = login_lifetime)]
    ttl: Option<Duration>,
}

fn login_lifetime(text: &str) -> Result<Duration, &'static str> {
    Some(lifetime(text)?)
        .filter(|it| *it <= MAX_LOGIN_AGE)
        .ok_or("no verifier believes a login for over 90 days")
}

impl Login {
    pub(crate) fn run(self) -> Result<ExitCode, Failure> {
        let mut client = Client::new(self.issuer, self.client_id);
        client.secret =
            std::env::var("BEHALF_CLIENT_SECRET").ok().filter(|secret| !secret.is_empty());
        client.port = self.port;
        client.scopes = self.scope.unwrap_or(client.scopes);
        client.lifetime = self.ttl.unwrap_or(client.lifetime);
        let (flow, recorder) = (Flow::start(client)?, home::recorder(home::open()?)?);

        let url = flow.url();
        terminal::prompt(&format!("Log in at:\n\n{url}\n\n"));
        if !self.no_browser {
            // A browser in the terminal would not return until the login had.
            std::thread::spawn(move || webbrowser::open(url.as_str()));
        }
        flow.finish(&recorder)?;
        recorder.home().flush()?;
        WhoAmI { json: false }.run()
    }
}

pub(crate) fn logout() -> Result<(), Failure> {
    if !home::existing()?.log_out()? {
        terminal::warn("nobody was logged in");
    }
    Ok(())
}

/// Say who is logged in, checking the login again offline
#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 verified, 1 not logged in or not verified.\n\nExample:\n  behalf whoami --json"
)]
pub(crate) struct WhoAmI {
    /// Print one JSON value
    #[arg(long)]
    json: bool,
}

impl WhoAmI {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let home = home::if_any()?;
        let identity = home.as_ref().map(behalf_login::whoami).transpose()?.flatten();
        match &identity {
            _ if self.json => terminal::print(&terminal::json(&identity)?)?,
            Some(identity) => terminal::print(&describe(identity))?,
            None => terminal::warn("nobody is logged in: run `behalf login`"),
        }
        Ok(ExitCode::from(u8::from(identity.is_none_or(|it| it.status != Status::Verified))))
    }
}

fn describe(identity: &Identity) -> String {
    let Identity { name, issuer, subject, device, jti, exp, status, reason, .. } = identity;
    terminal::fields(&[
        ("name", name.clone().unwrap_or("unknown: the ID token is not in the home".into())),
        ("issuer", issuer.clone()),
        ("subject", subject.clone()),
        ("device", device.map(|key| key.to_string()).unwrap_or_default()),
        ("jti", jti.clone()),
        ("expires", terminal::unix_time(exp)),
        ("status", format!("{status}: {reason}")),
    ])
}
