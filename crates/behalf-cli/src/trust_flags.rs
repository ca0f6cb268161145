//! The flags that say what to believe and where blobs are.

use std::path::PathBuf;

use behalf_capture::Home;
use behalf_verifier::{BlobDir, Trust, Verifier};

use crate::files::{load, refusal};

#[derive(clap::Args)]
#[command(next_help_heading = "Trust")]
pub(crate) struct TrustFlags {
    /// Believe the emitters, logs, identity providers and token issuers in this file
    /// [default, with no --keys or --vkey: trust.json in $BEHALF_HOME]
    #[arg(long, value_name = "FILE")]
    trust: Option<PathBuf>,

    /// Believe the emitters in this JWKS or {"jkt","jwk"} set
    #[arg(long, visible_alias = "emitter-keys", value_name = "FILE")]
    keys: Vec<PathBuf>,

    /// Believe the log whose verifier key is in this file
    #[arg(long, value_name = "FILE")]
    vkey: Vec<PathBuf>,

    /// Also believe the emitter and log keys that the evidence carries. A forgery then passes
    #[arg(long)]
    trust_embedded: bool,

    /// Look in this folder for payloads, hop tokens and ID tokens [default: PATH.blobs, or the home's]
    #[arg(long, value_name = "DIR")]
    blobs: Option<PathBuf>,
}

impl TrustFlags {
    pub(crate) fn verifier(&self, default_blobs: Option<BlobDir>) -> Result<Verifier, String> {
        let mut trust = match self.trust.clone().or_else(|| self.home_trust()) {
            Some(path) => load("the trust file", &path, Trust::from_json)?,
            None => Trust::nothing(),
        };
        for path in &self.keys {
            load("--keys", path, |file| trust.pin_emitters_from(file))?;
        }
        for path in &self.vkey {
            load("--vkey", path, |file| trust.pin_log_from(file))?;
        }
        if self.trust_embedded {
            trust.dangerously_accept_embedded_keys();
        }
        let named = self
            .blobs
            .as_ref()
            .map(|path| BlobDir::open(path).map_err(|error| refusal("--blobs", path, error)));
        Ok(named
            .transpose()?
            .or(default_blobs)
            .into_iter()
            .fold(Verifier::new(trust), Verifier::with_blobs))
    }

    pub(crate) fn is_given(&self) -> bool {
        self.pins_a_key() || self.trust_embedded || self.blobs.is_some()
    }

    fn pins_a_key(&self) -> bool {
        self.trust.is_some() || !self.keys.is_empty() || !self.vkey.is_empty()
    }

    /// The home's trust file, if no flag pins a key and there is one.
    pub(crate) fn home_trust(&self) -> Option<PathBuf> {
        Some(Home::trust_file(&Home::default_path().ok()?))
            .filter(|file| !self.pins_a_key() && file.try_exists().unwrap_or(true))
    }
}
