//! Local names for keys and subjects. They never enter a receipt.

use behalf_capture::Home;
use behalf_verifier::receipt::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Result, refused};

const FILE: &str = "aliases.json";

/// The home's alias map, with its history. The default has no names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aliases {
    v: Version,
    changes: Vec<AliasChange>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Version {
    #[default]
    #[serde(rename = "behalf.sh/aliases/v1")]
    V1,
}

/// One change to the map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AliasChange {
    /// The version that it made, from 1.
    pub version: u64,
    /// When, in RFC 3339.
    pub at: String,
    /// A key's thumbprint, or a credential's id.
    pub key: String,
    /// Its new name; `None` for a removal.
    pub name: Option<String>,
}

impl Aliases {
    /// The map in `home`.
    pub fn of(home: &Home) -> Result<Self> {
        let Some(file) = home.read_file(FILE)? else { return Ok(Self::default()) };
        let cannot = |error| refused(format!("{}: {error}", home.path().join(FILE).display()));
        serde_json::from_reader(behalf_json::as_utf8(file.as_slice())).map_err(cannot)
    }

    /// Names `key` in `home`, and gives the new map. With no `name` it removes the key's name, and
    /// its earlier ones too, so that a person can be forgotten.
    pub fn set(home: &Home, key: &str, name: Option<&str>) -> Result<Self> {
        home.exclusively("aliases", || {
            let mut map = Self::of(home)?;
            if map.name(key) != name {
                let (version, at) = (
                    map.version() + 1,
                    Timestamp::try_from(std::time::SystemTime::now()).map_err(refused)?.to_string(),
                );
                map.changes.retain(|change| name.is_some() || change.key != key);
                map.changes.push(AliasChange {
                    version,
                    at,
                    key: key.into(),
                    name: name.map(String::from),
                });
                home.write_file(FILE, (serde_json::to_string_pretty(&map)? + "\n").into())?;
            }
            Ok(map)
        })?
    }

    /// Its version, which is 0 before the first change.
    pub fn version(&self) -> u64 {
        self.changes.last().map_or(0, |change| change.version)
    }

    /// What `key` is called now.
    pub fn name(&self, key: &str) -> Option<&str> {
        self.changes.iter().rfind(|change| change.key == key)?.name.as_deref()
    }

    /// Every change, oldest first.
    pub fn history(&self) -> &[AliasChange] {
        &self.changes
    }

    /// The changes that give each key its present name.
    pub fn current(&self) -> Vec<&AliasChange> {
        let latest: std::collections::BTreeMap<_, _> =
            self.changes.iter().map(|change| (&change.key, change)).collect();
        latest.into_values().filter(|change| change.name.is_some()).collect()
    }
}
