//! The home: one folder with a log, blobs, keys, a trust file and the spool.
//!
//! Locks are taken in this order, and only in this order: `home`, `log`, `rotation`, `keys`, the spool's transaction.

mod authority;
mod blobs;
mod call;
mod database;
mod delegate;
mod drain;
mod erase;
mod error;

mod export;
#[cfg(test)]
mod faults;
mod housekeeping;
mod import;
mod ingest;
mod keys;
mod login;
mod owners;
mod prove;
mod recorder;
mod references;
mod repair;
mod spool;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use behalf_log::tlog::{AppendError, Appender, Checkpoint, LogDir, SignedNote, VerifierKey};
use behalf_log::{Folder, Storage};
use behalf_payload::BlobDir;
use behalf_receipt::Timestamp;
use behalf_verifier::{Report, Verifier};
pub use call::Call;
use database::Database;
pub use delegate::{Minted, NewHop, new_key};
use error::At;
pub use error::Error;
use etcetera::BaseStrategy;
pub use export::{Exported, Selection};
pub use import::Imported;
pub use ingest::Ingested;
pub use keys::EmitterKey;
use keys::KeyCache;
pub use login::Login;
pub use recorder::{Options, Recorder, WhenFull};
use serde::{Deserialize, Serialize};

use crate::Policy;

const FORMAT: &str = "behalf.sh/home/v1";
/// Written last, so a home that has it is whole.
const MARKER: &str = "home.json";
const TRUST: &str = "trust.json";
const POLICY: &str = "policy.json";
const SPOOL: &str = "spool.sqlite";
const LOG: &str = "log";
const BLOBS: &str = "blobs";
const KEYS: &str = "keys";
const LOCKS: &str = "locks";
const SCRATCH: &str = ".staging";
/// The most bytes in a file of settings or keys.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The folder in which receipts are recorded. Any number of threads and processes may share it.
#[derive(Debug)]
pub struct Home {
    path: PathBuf,
    vkey: VerifierKey,
    log: LogDir,
    blobs: BlobDir,
    /// Writes under `path`, and under its `log/`.
    storage: Arc<dyn Storage>,
    log_storage: Arc<dyn Storage>,
    database: Database,
    keys: KeyCache,
}

#[derive(Serialize, Deserialize)]
struct Marker {
    v: String,
    #[serde(default)]
    log: Option<VerifierKey>,
}

impl Home {
    /// `$BEHALF_HOME`, or `behalf` in the user's data folder.
    pub fn default_path() -> Result<PathBuf, Error> {
        if let Some(path) = std::env::var_os("BEHALF_HOME").filter(|path| !path.is_empty()) {
            return Ok(path.into());
        }
        let folders = etcetera::choose_base_strategy();
        Ok(folders
            .map_err(|_| Error::Refused("there is no user folder: set BEHALF_HOME".into()))?
            .data_dir()
            .join("behalf"))
    }

    /// Whether a home has been made in `path`.
    pub fn exists(path: &Path) -> bool {
        path.join(MARKER).exists()
    }

    /// Where the home in `path` has its trust file.
    pub fn trust_file(path: &Path) -> PathBuf {
        path.join(TRUST)
    }

    /// Where the home in `path` has its policy, if it has one.
    pub fn policy_file(path: &Path) -> PathBuf {
        path.join(POLICY)
    }

    /// Whether `file` exists, and is one that the home in `path` cannot do without.
    pub fn is_own_file(path: &Path, file: &Path) -> bool {
        let (Ok(home), Ok(file)) = (path.canonicalize(), file.canonicalize()) else { return false };
        [MARKER, TRUST, POLICY, login::LOGIN, SPOOL, KEYS, LOG, BLOBS]
            .iter()
            .any(|name| file.starts_with(home.join(name)))
    }

    /// Opens the home in `path`, making it if there is none.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path.as_ref(), &|folder| Arc::new(folder))
    }

    fn open_with(path: &Path, storage: &dyn Fn(Folder) -> Arc<dyn Storage>) -> Result<Self, Error> {
        let path = std::path::absolute(path).at(path)?;
        let [storage, log_storage] = [path.clone(), path.join(LOG)]
            .map(|root| storage(Folder::new(root, path.join(SCRATCH))));
        let whole = |path: &Path| {
            Self::exists(path)
                && [SPOOL, SCRATCH, LOCKS, BLOBS].iter().all(|name| path.join(name).exists())
        };
        let _making = if whole(&path) { None } else { Some(prepare(&path)?) };
        let vkey = match read_marker(&path)? {
            Some(vkey) => vkey,
            None => keys::log_key_of_new_home(&path, &*storage)?,
        };
        let home = Self {
            log: LogDir::new(path.join(LOG)),
            blobs: BlobDir::open(path.join(BLOBS)).at(path.join(BLOBS))?,
            database: Database::open(&path.join(SPOOL))?,
            keys: KeyCache::default(),
            path,
            vkey,
            storage,
            log_storage,
        };
        if !Self::exists(&home.path) {
            if home.remembered_tree()?.is_none() {
                home.write_signed_tree(&home.with_appender(|appender| Ok(appender.create()?))?)?;
            }
            // With a tree and an empty spool, this makes the first emitter keys.
            home.repair()?;
            let marker = Marker { v: FORMAT.into(), log: Some(home.vkey.clone()) };
            home.write_file(MARKER, serde_json::to_vec(&marker).at(MARKER)?)?;
        }
        Ok(home)
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The log's origin and public key.
    pub fn log_key(&self) -> &VerifierKey {
        &self.vkey
    }

    /// The blob store.
    pub fn blobs(&self) -> &BlobDir {
        &self.blobs
    }

    /// The policy in `policy.json`, or the default one if there is no such file.
    pub fn policy(&self) -> Result<Policy, Error> {
        let path = Self::policy_file(&self.path);
        read_if_present(&path)?
            .map_or_else(|| Ok(Policy::default()), |file| Policy::from_json(file).at(path))
    }

    /// Verifies the home's own log, and that it has only grown since `latest_known`: by default the
    /// last checkpoint that the home signed.
    pub fn verify(
        &self,
        verifier: &Verifier,
        latest_known: Option<&[u8]>,
    ) -> Result<Report, Error> {
        let own = self.last_checkpoint()?;
        Ok(verifier.verify_log(
            self.log_path(),
            latest_known.or(own.as_ref().map(|note| note.as_str().as_bytes())),
        ))
    }

    /// The log's folder.
    pub fn log_path(&self) -> PathBuf {
        self.path.join(LOG)
    }

    /// The last checkpoint that the home signed, by its own memory and not the log's.
    pub fn last_checkpoint(&self) -> Result<Option<SignedNote>, Error> {
        // Under the lock, no append is between its commit and its checkpoint.
        let tree = self.lock(LOG).and_then(|_lock| self.remembered_tree())?;
        tree.map(|tree| self.sign(&tree)).transpose()
    }

    /// A small file that another crate keeps in the home, if it is there.
    pub fn read_file(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        read_if_present(&self.path.join(name))
    }

    /// Runs `work` while no other thread or process does under the same `name`.
    pub fn exclusively<T>(&self, name: &str, work: impl FnOnce() -> T) -> Result<T, Error> {
        self.lock(&format!("for-{name}")).map(|_lock| work())
    }

    /// Only for a tree that is remembered.
    fn sign(&self, tree: &Checkpoint) -> Result<SignedNote, Error> {
        self.with_appender(|log| Ok(tree.sign(log.vkey, log.signer).map_err(AppendError::from)?))
    }

    fn with_appender<T>(
        &self,
        work: impl FnOnce(Appender<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let key = self.private_key(self.vkey.key().thumbprint())?;
        work(Appender {
            log: &self.log,
            storage: &*self.log_storage,
            vkey: &self.vkey,
            signer: &*key,
        })
    }

    /// Replaces a small file of the home. It appears whole or not at all, and is durable on return.
    pub fn write_file(&self, name: &str, bytes: Vec<u8>) -> Result<(), Error> {
        self.storage.write(&[(name.into(), bytes)]).at(self.path.join(name))
    }

    /// Waits for a lock that holds across threads and processes until the file is dropped.
    fn lock(&self, name: &str) -> Result<File, Error> {
        lock(&self.path, name)
    }
}

fn lock(home: &Path, name: &str) -> Result<File, Error> {
    let path = home.join(LOCKS).join(name);
    create_private(&path).and_then(|file| file.lock().map(|()| file)).at(path)
}

/// Makes the folders and the spool's file, and gives the lock under which a home is made.
fn prepare(path: &Path) -> Result<File, Error> {
    const IGNORE: &str = ".gitignore";
    let ours = [MARKER, TRUST, POLICY, LOCKS, SCRATCH, BLOBS, KEYS, LOG, IGNORE];
    for folder in [LOCKS, SCRATCH, BLOBS, KEYS, LOG] {
        Folder::create(&path.join(folder)).at(path)?;
    }
    // A folder that has other things in it is not ours to close.
    if fs::read_dir(path)
        .at(path)?
        .flatten()
        .all(|file| ours.iter().any(|name| file.file_name() == *name))
    {
        // Private keys and payloads must not be committed along with a project.
        let _ = create_private(&path.join(IGNORE)).and_then(|mut file| file.write_all(b"*\n"));
        #[cfg(unix)]
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).at(path)?;
    }
    #[cfg(unix)]
    let _ = File::open(path.join("..")).and_then(|parent| parent.sync_all());
    let making = lock(path, "home")?;
    // Made here because SQLite would let others read it. Closing a file drops the process's POSIX
    // locks on it, so one that SQLite may have open is left alone.
    if !path.join(SPOOL).exists() {
        create_private(&path.join(SPOOL)).at(path.join(SPOOL))?;
    }
    Ok(making)
}

fn read_marker(home: &Path) -> Result<Option<VerifierKey>, Error> {
    let path = home.join(MARKER);
    let Some(file) = read_if_present(&path)? else { return Ok(None) };
    match serde_json::from_slice(&file).at(&path)? {
        Marker { v, log: Some(vkey) } if v == FORMAT => Ok(Some(vkey)),
        Marker { v, .. } => {
            Err(format!("this version reads only \"{FORMAT}\", not {v:?}")).at(path)
        }
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).truncate(false).write(true).open(path)
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    // Room for a key file, so that growing leaves no copy of one behind.
    let mut bytes = Vec::with_capacity(1 << 10);
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(length) if length as u64 > MAX_FILE_BYTES => {
            Err("it passes the limit of 16 MiB").at(path)
        }
        read => read.map(|_| Some(bytes)).at(path),
    }
}

fn now() -> Result<Timestamp, Error> {
    Timestamp::try_from(std::time::SystemTime::now())
        .map_err(|error| Error::System(io::Error::other(error)))
}

fn seconds(at: &Timestamp) -> i64 {
    (at.unix_nanos() / 1_000_000_000) as i64
}

/// Bytes from the system's secure generator.
pub fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::System(io::Error::other(error.to_string())))?;
    Ok(bytes)
}
