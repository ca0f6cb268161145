use behalf_dsse::PublicKey;
use behalf_log::CarriedKeys;

use crate::{KeyTrust, Trust};

/// A key that is pinned or carried.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KnownKey<'a> {
    pub(crate) key: &'a PublicKey,
    pub(crate) trust: KeyTrust,
}

/// The emitter keys known while one piece of evidence is read.
pub(crate) struct Keyring<'a> {
    trust: &'a Trust,
    carried: Option<&'a CarriedKeys>,
    /// What a carried key is worth.
    pub(crate) carried_trust: KeyTrust,
    /// An export must carry its signers' keys, so there an unknown key is a fault.
    pub(crate) is_complete: bool,
}

impl<'a> Keyring<'a> {
    pub(crate) fn new(
        trust: &'a Trust,
        carried: Option<&'a CarriedKeys>,
        origin: Option<&str>,
    ) -> Self {
        Self { trust, carried, carried_trust: trust.of_carried(origin), is_complete: false }
    }

    /// The key whose thumbprint is `name`.
    pub(crate) fn get(&self, name: &str) -> Option<KnownKey<'a>> {
        let thumbprint = name.parse().ok()?;
        match self.trust.emitter(&thumbprint) {
            Some(key) => Some(KnownKey { key, trust: KeyTrust::Pinned }),
            None => {
                Some(KnownKey { key: self.carried?.get(&thumbprint)?, trust: self.carried_trust })
            }
        }
    }
}
