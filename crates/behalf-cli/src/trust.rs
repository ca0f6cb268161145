//! `behalf trust`.

use std::path::PathBuf;

use behalf_verifier::Trust as Pins;

use crate::files::load;
use crate::{Failure, home, terminal};

/// Change or show whom the home believes
#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  behalf trust export > ours.json\n  behalf trust add theirs.json"
)]
pub(crate) enum Trust {
    /// Pin what is in a trust file, a JWKS, a public JWK or a log's verifier key
    #[command(after_help = "Example:\n  behalf trust add theirs.json")]
    Add {
        /// The files
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// List what is pinned
    #[command(after_help = "Example:\n  behalf trust list")]
    List,
    /// Unpin an emitter, a log or an issuer
    #[command(after_help = "Example:\n  behalf trust remove https://login.example.com")]
    Remove {
        /// Its thumbprint, origin or issuer, as `list` shows it
        #[arg(allow_hyphen_values = true)]
        name: String,
    },
    /// Print the trust file, which has only public keys, for an auditor or another home
    #[command(after_help = "Example:\n  behalf trust export > ours.json")]
    Export,
}

impl Trust {
    pub(crate) fn run(&self) -> Result<(), Failure> {
        let text = match self {
            Self::Add { files } => {
                let mut added = Pins::nothing();
                for path in files {
                    let pins = |file| match Pins::from_any(file)? {
                        pins if pins == Pins::nothing() => {
                            Err(Failure::from("it holds no Ed25519 key, log or issuer"))
                        }
                        pins => Ok(pins),
                    };
                    added.merge(load("the file", path, pins)?);
                }
                home::open()?.edit_trust(|trust| trust.merge(added.clone()))?;
                list(&added)
            }
            Self::List => list(&home::open_saying_if_new()?.trust()?),
            Self::Remove { name } if home::existing()?.edit_trust(|trust| trust.unpin(name))? => {
                String::new()
            }
            Self::Remove { name } => {
                return Err(
                    format!("nothing is pinned as {name:?}: see `behalf trust list`").into()
                );
            }
            Self::Export => home::open_saying_if_new()?.trust()?.to_json()? + "\n",
        };
        Ok(terminal::print(&text)?)
    }
}

fn list(pins: &Pins) -> String {
    let anchors = pins.anchors();
    let emitters = pins.emitters().map(|key| format!("emitter   {}", key.thumbprint()));
    let logs = pins.logs().iter().map(|key| format!("log       {key}"));
    let providers = anchors
        .identity_providers
        .iter()
        .map(|it| format!("provider  {}  for {}", it.issuer, it.audiences.join(", ")));
    let issuers = anchors.token_issuers.iter().map(|it| format!("issuer    {}", it.issuer));
    emitters
        .chain(logs)
        .chain(providers)
        .chain(issuers)
        .map(|line| terminal::inert(&line) + "\n")
        .collect()
}
