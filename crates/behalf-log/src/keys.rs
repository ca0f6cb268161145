use std::fmt;

use behalf_dsse::{Jwk, PublicKey, Thumbprint};
use behalf_json::Document;
use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// Far more than any public JWK needs.
const MAX_KEY_BYTES: usize = 64 << 10;

/// The Ed25519 keys that evidence carries. They prove only that it agrees with itself. In JSON,
/// `[{"jkt","jwk"}]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CarriedKeys(Vec<PublicKey>);

impl CarriedKeys {
    /// The key with this thumbprint.
    pub fn get(&self, thumbprint: &Thumbprint) -> Option<&PublicKey> {
        self.0.get(self.0.binary_search_by_key(thumbprint, PublicKey::thumbprint).ok()?)
    }

    /// Every key, in order of thumbprint.
    pub fn iter(&self) -> impl Iterator<Item = &PublicKey> {
        self.0.iter()
    }
}

impl FromIterator<PublicKey> for CarriedKeys {
    fn from_iter<I: IntoIterator<Item = PublicKey>>(keys: I) -> Self {
        let mut keys: Vec<_> = keys.into_iter().collect();
        keys.sort_unstable_by_key(PublicKey::thumbprint);
        keys.dedup();
        Self(keys)
    }
}

impl Serialize for CarriedKeys {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Entry<'a> {
            jkt: Thumbprint,
            jwk: &'a PublicKey,
        }
        serializer.collect_seq(self.iter().map(|jwk| Entry { jkt: jwk.thumbprint(), jwk }))
    }
}

impl<'de> Deserialize<'de> for CarriedKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for CarriedKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of keys")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<S: SeqAccess<'de>>(mut self, mut entries: S) -> Result<Self, S::Error> {
        while let Some(entry) = entries.next_element::<&RawValue>()? {
            if entry.get().len() > MAX_KEY_BYTES {
                return Err(S::Error::custom("a key passes the limit of 64 KiB"));
            }
            let entry = Document::parse(entry.get()).map_err(S::Error::custom)?;
            let jwk = Jwk::read_entry(entry.root()).map_err(S::Error::custom)?;
            self.0.extend(jwk.ed25519().cloned());
        }
        Ok(self.0.into_iter().collect())
    }
}
