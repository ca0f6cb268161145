//! Evidence made from fixed seeds, for behalf's own tests and benchmarks. Every key derives from a
//! public label, so nothing here is secret or fit for real use.

mod corpus;
mod home;
mod log;
mod oidc;
mod provider;
pub mod vectors;
mod world;

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_digest::Digest;
use behalf_dsse::PrivateKey;
use behalf_receipt::Timestamp;
pub use corpus::{Corpus, CorpusFiles};
pub use home::{checked_receipts, column, files, mentions, slots};
pub use log::{LogWriter, log_receipts};
pub use oidc::{Answer, MockProvider, Request, browse};
pub use provider::Provider;
pub use world::{Run, World, call_blobs};

/// When the test evidence starts, in Unix seconds.
pub const T0: i64 = 1_790_000_000;

/// The key with this label.
pub fn key(label: &str) -> PrivateKey {
    PrivateKey::from_seed(Digest::of(label).as_bytes())
}

/// The time `seconds` after [`T0`].
pub fn at(seconds: i64) -> anyhow::Result<Timestamp> {
    Ok(Timestamp::from_unix(T0 + seconds)?)
}

/// The clock, in Unix seconds, for tests of code that reads it too.
pub fn unix_now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64)
}

/// A compact JWS over any header and claims, well formed or not.
pub fn jws<S: AsRef<[u8]>, E>(
    header: &str,
    claims: &str,
    sign: impl FnOnce(&[u8]) -> Result<S, E>,
) -> Result<String, E> {
    let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(sign(signed.as_bytes())?)))
}

/// The header and the claims of a compact JWS, unchecked.
pub fn decoded(token: &str) -> Vec<String> {
    let parts = token.split('.').take(2).flat_map(|part| URL_SAFE_NO_PAD.decode(part));
    parts.map(|part| String::from_utf8_lossy(&part).into()).collect()
}

/// A little intact evidence, for examples in documentation.
#[derive(Debug)]
pub struct Sample {
    /// A trust file.
    pub trust: String,
    /// A stored-form envelope.
    pub envelope: String,
    /// An export.
    pub export: Vec<u8>,
    /// The folder of their blobs.
    pub blobs: PathBuf,
}

impl Sample {
    /// Writes the blobs under `folder`.
    pub fn new(folder: &Path) -> anyhow::Result<Self> {
        let world = World::new()?;
        let files = Corpus::of(1).write(&world, folder)?;
        let envelope = world.seal(&world.receipt(0, 0, Some(&world.run(0)?))?)?.to_stored()?;
        Ok(Self {
            trust: world.trust_file(),
            envelope,
            export: std::fs::read(files.export)?,
            blobs: files.blobs,
        })
    }
}
