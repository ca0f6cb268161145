//! `behalf login` at npm's `oidc-provider`, with a scripted browser.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::{expect, expect_exit};
use crate::process::{self, Dialogue, Running};
use crate::product::{Behalf, at};
use crate::tools;

const SUB: &str = "person-7731";
const NAME: &str = "Philippa Marchbanks";
const EMAIL: &str = "philippa@example.test";
/// With characters that HTTP Basic authentication has to encode.
const SECRET: &str = "s3cret: with+all/%41=&";

pub(super) fn run(program: &Path, scratch: &Path) -> Result<()> {
    let home = |name| Behalf { program, home: scratch.join(name) };
    let mut provider = Provider::start(None)?;
    public_client(&mut provider, &home("public"))?;
    confidential_client(&provider, &home("confidential"))?;
    https(&home("https"), scratch)
}

fn public_client(provider: &mut Provider, behalf: &Behalf<'_>) -> Result<()> {
    provider.log_in(behalf)?;
    let (first, name) = (behalf.json(&["whoami"])?, format!("{NAME} <{EMAIL}>"));
    expect(
        "a public client logs in at oidc-provider on a free port, and whoami names the person",
        ["/status", "/name", "/issuer"].map(|it| at(&first, it))
            == ["verified", &name, &provider.issuer],
    )?;

    provider.replace_key()?;
    provider.log_in(behalf)?;
    let (second, receipts) = (behalf.json(&["whoami"])?, behalf.receipts()?);
    let same = |member| at(&first, member) == at(&second, member);
    expect(
        "a second login has the same subject and a new device",
        same("/subject") && !same("/device"),
    )?;
    let members = ["/kind", "/emitter/surface", "/operation/name"];
    expect(
        "each gave one delegation receipt",
        Vec::from_iter(receipts.iter().map(|receipt| members.map(|it| at(receipt, it))))
            == [["delegation", "cli", "behalf.login"]; 2],
    )?;
    let served = |receipt| Ok(serde_json::from_str(&behalf.payload(receipt, "jwks")?)?);
    let sets = receipts.iter().map(served).collect::<Result<Vec<Value>>>()?;
    let keys = Vec::from_iter(sets.iter().filter_map(|set| at(set, "/keys").as_array()).flatten());
    expect(
        "the provider served one key each time, another the second time, and neither with alg",
        matches!(keys[..], [old, new] if at(old, "/n") != at(new, "/n"))
            && keys.iter().all(|key| key.get("alg").is_none()),
    )?;
    let mut verify = behalf.command(&["verify", "--require", "verified"]);
    expect_exit("both logins still verify", 0, &mut verify)?;

    // The log has receipts as they are. An export also has their hop tokens, in base64.
    let export = process::output(&mut behalf.command(&["export"]))?;
    let mut public = files_under(&behalf.home.join("log"))?;
    ensure!(public.contains("behalf.login"), "the log's receipts were not read");
    let header: Value = serde_json::from_str(export.lines().next().unwrap_or_default())?;
    for (_, token) in at(&header, "/tokens").as_object().context("the export has no tokens")? {
        let claims = token.as_str().and_then(|token| token.split('.').nth(1));
        public += str::from_utf8(&URL_SAFE_NO_PAD.decode(claims.context("it is not a JWT")?)?)?;
    }
    expect(
        "no name, e-mail address or sub is in the log, an export or a hop token",
        ![SUB, NAME, EMAIL].iter().any(|it| public.contains(it) || export.contains(it)),
    )
}

fn confidential_client(provider: &Provider, behalf: &Behalf<'_>) -> Result<()> {
    let log_in = |secret| {
        let mut login = provider.login(behalf, "confidential");
        login.args(["--port", &provider.client_port.to_string()]);
        provider.browse(login.env("BEHALF_CLIENT_SECRET", secret))
    };
    expect_refusal("a wrong client secret is refused", log_in("wrong"), "invalid_client")?;
    expect_exit("and nobody is logged in", 1, &mut behalf.command(&["whoami"]))?;
    log_in(SECRET)?;
    let what = "a confidential client logs in on its fixed port";
    expect_exit(what, 0, &mut behalf.command(&["whoami"])).map(drop)
}

fn https(behalf: &Behalf<'_>, scratch: &Path) -> Result<()> {
    for particulars in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=provider -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let arguments = format!("req -x509 -newkey rsa:2048 -noenc -days 1 {particulars}");
        process::output(Command::new("openssl").args(arguments.split(' ')).current_dir(scratch))?;
    }
    let provider = Provider::start(Some(scratch))?;
    let mut login = provider.login(behalf, "public");
    expect_refusal(
        "https under an unknown CA is refused",
        provider.browse(&mut login),
        "certificate",
    )?;
    provider.browse(login.env("SSL_CERT_FILE", scratch.join("ca.pem")))?;
    drop(provider);
    let what = "with that CA the login works, and whoami needs no provider";
    expect_exit(what, 0, &mut behalf.command(&["whoami"])).map(drop)
}

fn expect_refusal(what: &str, result: Result<()>, cause: &str) -> Result<()> {
    let said = result.err().map(|error| error.to_string()).unwrap_or_default();
    expect(what, said.contains(cause)).context(said)
}

fn files_under(path: &Path) -> Result<String> {
    if path.is_dir() {
        fs::read_dir(path)?.map(|entry| files_under(&entry?.path())).collect()
    } else {
        Ok(String::from_utf8_lossy(&fs::read(path)?).into())
    }
}

pub(super) struct Provider {
    server: Dialogue,
    issuer: String,
    /// The one port that the confidential client has registered.
    client_port: u16,
    ca: Option<PathBuf>,
}

impl Provider {
    /// Serves https if given a folder with `ca.pem`, `server.key` and `server.pem`.
    pub(super) fn start(certificates: Option<&Path>) -> Result<Self> {
        // Held until the provider has a port, which must be another.
        let free = TcpListener::bind("127.0.0.1:0")?;
        let client_port = free.local_addr()?.port();
        let clients = json!([
            {
                "client_id": "public",
                "application_type": "native",
                "token_endpoint_auth_method": "none",
                "redirect_uris": ["http://127.0.0.1/callback"],
            },
            {
                "client_id": "confidential",
                "client_secret": SECRET,
                "redirect_uris": [format!("http://127.0.0.1:{client_port}/callback")],
            },
        ]);
        let person = json!({"sub": SUB, "name": NAME, "email": EMAIL});
        let mut node = Command::new("node");
        node.arg(tools::node()?.join("provider.js"))
            .args([person, clients].map(|it| it.to_string()));
        node.args(
            certificates.iter().flat_map(|it| [it.join("server.key"), it.join("server.pem")]),
        );
        let (server, ca) = (Dialogue::start(&mut node)?, certificates.map(|it| it.join("ca.pem")));
        let mut provider = Self { server, issuer: String::new(), client_port, ca };
        provider.replace_key().map(|()| provider)
    }

    pub(super) fn log_in(&self, behalf: &Behalf<'_>) -> Result<()> {
        self.browse(&mut self.login(behalf, "public"))
    }

    fn replace_key(&mut self) -> Result<()> {
        self.server.say("\n")?;
        self.issuer = self.server.hear()?.trim().into();
        Ok(())
    }

    fn login(&self, behalf: &Behalf<'_>, client: &str) -> Command {
        behalf.command(&["login", "--no-browser", "--issuer", &self.issuer, "--client-id", client])
    }

    /// Runs a login, and visits the address that it prints. If it fails, the error has its words.
    fn browse(&self, login: &mut Command) -> Result<()> {
        let mut login = Running(login.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?);
        let mut said = String::new();
        for line in BufReader::new(login.0.stderr.take().context("no pipe")?).lines() {
            let line = line?;
            if line.starts_with(&self.issuer) {
                let mut browser = Command::new("node");
                browser.arg(tools::node()?.join("browser.js")).args([&line, SUB]);
                browser.envs(self.ca.iter().map(|ca| ("NODE_EXTRA_CA_CERTS", ca)));
                let end = process::output(&mut browser)?;
                ensure!(end.contains("/callback?"), "the browser stopped at {end}");
            } else {
                said += &line;
            }
        }
        let status = login.0.wait()?;
        ensure!(status.success(), "the login ended with {status}: {said}");
        Ok(())
    }
}
