//! The home's private keys, each in `keys/<thumbprint>.jwk`, and its trust file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use behalf_dsse::{PrivateKey, PublicKey};
use behalf_log::tlog::{EMITTERS_FILE, VerifierKey};
use behalf_log::{CarriedKeys, Storage};
use behalf_receipt::{Digest, Surface, Thumbprint};
use behalf_verifier::Trust;
use serde::{Deserialize, Serialize};
use zeroize::{Zeroize, Zeroizing};

use super::error::{At, Error};
use super::{FORMAT, Home, KEYS, LOG, TRUST, new_key, read_if_present};

/// Lists the emitter keys apart from the spool, so that losing the spool does not forget them.
const OWN_KEYS: &str = "keys/own.json";
/// The lock that keeps a new key from being taken for a spent one.
const ROTATION: &str = "rotation";

#[derive(Serialize, Deserialize)]
struct OwnKeys {
    v: String,
    keys: CarriedKeys,
}

pub(super) type KeyCache = Mutex<HashMap<Thumbprint, Arc<PrivateKey>>>;

/// A key that signs, or once signed, one surface's receipts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct EmitterKey {
    /// Its thumbprint.
    pub thumbprint: Thumbprint,
    /// Its surface.
    pub surface: Surface,
    /// How many counters it has given out.
    pub receipts: u64,
    /// Whether a newer key has taken over.
    pub retired: bool,
}

fn file_of(key: Thumbprint) -> String {
    format!("{KEYS}/{key}.jwk")
}

fn store(key: &PrivateKey, home: &Path, storage: &dyn Storage) -> Result<(), Error> {
    let mut files =
        [(file_of(key.public_key().thumbprint()), key.expose_jwk().as_bytes().to_vec())];
    let written = storage.write(&files).at(home.join(KEYS));
    files.iter_mut().for_each(|(_, secret)| secret.zeroize());
    written
}

fn generate(home: &Path, storage: &dyn Storage) -> Result<PublicKey, Error> {
    let key = new_key()?;
    store(&key, home, storage).map(|()| key.public_key().clone())
}

/// A new key and origin; or the log's own, where making the home was cut short.
pub(super) fn log_key_of_new_home(
    home: &Path,
    storage: &dyn Storage,
) -> Result<VerifierKey, Error> {
    if let Some(vkey) = behalf_log::tlog::LogDir::new(home.join(LOG)).carried_vkey()? {
        return Ok(vkey);
    }
    let key = generate(home, storage)?;
    // The origin is published, so it says nothing of the machine or its user.
    VerifierKey::new(format!("behalf.invalid/{:.32}", Digest::of(key.as_bytes()).to_string()), key)
        .at(home)
}

impl Home {
    /// Every emitter key, those in use first.
    pub fn emitter_keys(&self) -> Result<Vec<EmitterKey>, Error> {
        self.database.transact(|spool| spool.emitters())
    }

    /// Gives each surface a new key, which recorders already open use from their next call. The
    /// old public keys stay pinned; each private one is deleted once no unfinished call needs it.
    pub fn rotate_keys(&self) -> Result<(), Error> {
        {
            let _lock = self.lock(ROTATION)?;
            let generate =
                |surface: &Surface| Ok((*surface, generate(&self.path, &*self.storage)?));
            let keys = Surface::ALL.iter().map(generate).collect::<Result<Vec<_>, Error>>()?;
            let own: CarriedKeys =
                self.own_keys()?.iter().chain(keys.iter().map(|(_, key)| key)).cloned().collect();
            self.write_file(
                OWN_KEYS,
                serde_json::to_vec(&OwnKeys { v: FORMAT.into(), keys: own }).at(OWN_KEYS)?,
            )?;
            self.edit_trust(|_| ())?;
            self.carry_own_keys()?;
            self.database.transact(|spool| {
                keys.iter().try_for_each(|(surface, key)| {
                    spool.replace_emitter(*surface, key.thumbprint())
                })
            })?;
        }
        self.delete_spent_keys()
    }

    /// Every emitter key that the home has made.
    fn own_keys(&self) -> Result<CarriedKeys, Error> {
        let path = self.path.join(OWN_KEYS);
        let file = read_if_present(&path)?
            .map(|file| serde_json::from_slice::<OwnKeys>(&file))
            .transpose()
            .at(path)?;
        Ok(file.map(|file| file.keys).unwrap_or_default())
    }

    pub(super) fn carry_own_keys(&self) -> Result<(), Error> {
        self.carry_keys(self.own_keys()?.iter())
    }

    /// Pins the home's keys again if the trust file has lost them, and replaces a key in use
    /// whose private half is gone.
    pub(super) fn repair_keys(&self) -> Result<(), Error> {
        let lost = |key: &EmitterKey| !key.retired && !self.holds_key(key.thumbprint);
        // Looked at twice, since a rotation may have deleted the key just after it was listed.
        if self.emitter_keys()?.iter().any(lost) && self.emitter_keys()?.iter().any(lost) {
            return self.rotate_keys();
        }
        self.edit_trust(|_| ())
    }

    /// Keeps an agent's private key, so that chains which end in it are recorded as verified.
    pub fn hold_key(&self, key: &PrivateKey) -> Result<(), Error> {
        store(key, &self.path, &*self.storage)
    }

    /// What the home believes.
    pub fn trust(&self) -> Result<Trust, Error> {
        let path = self.path.join(TRUST);
        read_if_present(&path)?.map_or(Ok(Trust::nothing()), |file| Trust::from_json(file).at(path))
    }

    /// Changes the trust file. The home's own keys must stay pinned, or its log would not verify.
    pub fn edit_trust<T>(&self, edit: impl FnOnce(&mut Trust) -> T) -> Result<T, Error> {
        let _lock = self.lock(KEYS)?;
        let (stored, own) = (self.trust()?, self.own_keys()?);
        let pin_own = |trust: &mut Trust| {
            trust.pin_log(self.vkey.clone());
            own.iter().for_each(|key| trust.pin_emitter(key.clone()));
        };
        let mut trust = stored.clone();
        pin_own(&mut trust);
        let result = edit(&mut trust);
        let edited = trust.clone();
        pin_own(&mut trust);
        if trust != edited {
            return Err(Error::Refused(
                "that is one of this home's own keys, which its log needs".into(),
            ));
        }
        if trust != stored {
            self.write_file(TRUST, (trust.to_json().at(TRUST)? + "\n").into())?;
        }
        Ok(result)
    }

    /// Adds public keys to those that the log carries, so that it can be checked when published.
    pub(super) fn carry_keys<'k>(
        &self,
        keys: impl Iterator<Item = &'k PublicKey>,
    ) -> Result<(), Error> {
        let _lock = self.lock(KEYS)?;
        let before = self.log.carried_emitters()?;
        let all: CarriedKeys = before.iter().cloned().chain(keys.cloned()).collect();
        if all == before {
            return Ok(());
        }
        self.write_file(
            &format!("{LOG}/{EMITTERS_FILE}"),
            format!("{}\n", serde_json::json!({"keys": all})).into(),
        )
    }

    pub(super) fn delete_spent_keys(&self) -> Result<(), Error> {
        let _lock = self.lock(ROTATION)?;
        let (own, needed) =
            (self.own_keys()?, self.database.transact(|spool| spool.needed_emitters())?);
        let spent = own.iter().map(PublicKey::thumbprint).filter(|key| !needed.contains(key));
        spent.filter(|key| self.holds_key(*key)).try_for_each(|key| self.delete_key(key))
    }

    fn holds_key(&self, key: Thumbprint) -> bool {
        self.path.join(file_of(key)).exists()
    }

    pub(super) fn delete_key(&self, key: Thumbprint) -> Result<(), Error> {
        self.keys.lock().unwrap_or_else(PoisonError::into_inner).remove(&key);
        self.storage.remove(&file_of(key)).at(self.path.join(file_of(key)))
    }

    pub(super) fn private_key(&self, thumbprint: Thumbprint) -> Result<Arc<PrivateKey>, Error> {
        self.held_key(thumbprint)?
            .ok_or("this private key is missing")
            .at(self.path.join(file_of(thumbprint)))
    }

    /// The private key with this thumbprint, if the home has it.
    pub fn held_key(&self, thumbprint: Thumbprint) -> Result<Option<Arc<PrivateKey>>, Error> {
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(key) = keys.get(&thumbprint) {
            return Ok(Some(Arc::clone(key)));
        }
        let path = self.path.join(file_of(thumbprint));
        let Some(file) = read_if_present(&path)?.map(Zeroizing::new) else { return Ok(None) };
        let key = Some(PrivateKey::from_jwk(&file).at(&path)?)
            .filter(|key| key.public_key().thumbprint() == thumbprint);
        let key = Arc::new(key.ok_or("it holds another key than its name says").at(path)?);
        Ok(Some(Arc::clone(keys.entry(thumbprint).or_insert(key))))
    }
}
