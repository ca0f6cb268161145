//! The person who is logged in: `login.json` is the chain file of their root hop.

use std::borrow::Cow;
use std::sync::PoisonError;
use std::time::Duration;

use behalf_chain::grant::WHOLE_AUTHORITY;
use behalf_chain::{
    Anchors, Chain, Checker, IdentityProvider, Possession, Verdict, holder_thumbprint,
};
use behalf_dsse::PrivateKey;
use behalf_receipt::Status;
use serde_json::json;

use super::error::{At, Error};
use super::{Home, Minted, NewHop, Recorder, now, seconds};
use crate::Delegation;

pub(super) const LOGIN: &str = "login.json";

/// What a finished OpenID Connect login leaves.
#[derive(Clone, Copy)]
pub struct Login<'a> {
    /// The key whose thumbprint was the `nonce`.
    pub device: &'a PrivateKey,
    /// The ID token.
    pub id_token: &'a str,
    /// The provider, the client and the provider's keys.
    pub provider: &'a IdentityProvider,
    /// Those keys, as the provider served them.
    pub jwks: &'a [u8],
    /// How long the root hop lasts.
    pub lifetime: Duration,
}

/// Leaves out the ID token, which names a person.
impl std::fmt::Debug for Login<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Login").field("provider", self.provider).finish_non_exhaustive()
    }
}

impl Home {
    /// The root hop of whoever is logged in. It is not checked, and may have expired.
    pub fn login(&self) -> Result<Option<Chain>, Error> {
        self.login_file()?.map(|file| self.read_login(&file)).transpose()
    }

    fn login_file(&self) -> Result<Option<Vec<u8>>, Error> {
        self.read_file(LOGIN)
    }

    fn read_login(&self, file: &[u8]) -> Result<Chain, Error> {
        let advice = |verdict: Verdict| format!("{}; log in again, or log out", verdict.reason());
        Chain::from_file(file).map_err(advice).at(self.path.join(LOGIN))
    }

    /// Forgets the login and deletes its device key, and says whether there was one. Chains that
    /// were delegated from it go on until they expire.
    pub fn log_out(&self) -> Result<bool, Error> {
        let was_in = self.path.join(LOGIN).exists();
        self.replace_login(None).map(|()| was_in)
    }

    fn replace_login(&self, new: Option<&Chain>) -> Result<(), Error> {
        // A file that cannot be read names no key, and must not stand in the way of a new login.
        let device = |root: &Chain| holder_thumbprint(root.hops().first()?);
        let old = self
            .login()
            .ok()
            .flatten()
            .as_ref()
            .and_then(device)
            .filter(|old| Some(*old) != new.and_then(device));
        match new.and_then(Chain::to_json) {
            Some(file) => self.write_file(LOGIN, (file + "\n").into())?,
            None => self.storage.remove(LOGIN).at(self.path.join(LOGIN))?,
        }
        old.map_or(Ok(()), |key| self.delete_key(key))
    }
}

impl Recorder {
    /// Mints and records the root hop of a login, pins its provider, and makes it the home's in
    /// place of any other. Unless the root is verified, nothing changes.
    pub fn log_in(&self, login: Login<'_>) -> Result<Minted, Error> {
        let Login { device, id_token, provider, jwks, lifetime } = login;
        let anchors = Anchors { identity_providers: vec![provider.clone()], ..Anchors::default() };
        let grant = vec![json!({"type": WHOLE_AUTHORITY}).into()];
        let (hop, at) = (NewHop { grant, lifetime: Some(lifetime), ..NewHop::default() }, now()?);
        let root = Chain::from_login(device, id_token, &anchors, &hop.terms(None, &at)?.1, &at)?;
        // Verifiers do not apply the ID token's own `exp`, so this is the one place that does.
        if root.hops().iter().any(|root| root.credential.exp < seconds(&at).into()) {
            return Err(Error::Refused("the ID token has already expired: check the clock".into()));
        }
        let checked = Checker::new(anchors).check(root.hops(), &root.evidence());
        let verdicts = checked.verdicts(&at, None, &Possession::Holds(device.public_key().clone()));
        if let Some(verdict) = verdicts.iter().find(|verdict| verdict.status() != Status::Verified)
        {
            return Err(Error::Refused(format!("the login would be only {verdict}")));
        }

        self.home.edit_trust(|trust| trust.pin_identity_provider(provider.clone()))?;
        self.home.hold_key(device)?;
        self.reload_trust()?;
        let minted = self.record_hop("login", root, None, Some(("jwks", jwks)))?;
        self.home.replace_login(Some(&minted.chain)).map(|()| minted)
    }

    /// The chain that an agent's call is recorded under: its `own`, or else the root of whoever
    /// is logged in now and below it one unsigned hop to this surface's key.
    pub fn chain_or_login<'d>(
        &self,
        own: Option<&'d Delegation>,
    ) -> Result<Option<Cow<'d, Delegation>>, Error> {
        if let Some(own) = own {
            return Ok(Some(Cow::Borrowed(own)));
        }
        let Some(file) = self.home.login_file()? else { return Ok(None) };
        let mut known = self.login.lock().unwrap_or_else(PoisonError::into_inner);
        if known.as_ref().is_none_or(|(read, _)| *read != file) {
            let (root, surface, keys) =
                (self.home.read_login(&file)?, self.surface(), self.home.emitter_keys()?);
            let own = keys.iter().find(|key| key.surface == surface && !key.retired);
            let own = own.map(|key| self.home.private_key(key.thumbprint)).transpose()?;
            // The login may be newer than this recorder, and so may its provider's keys.
            self.reload_trust()?;
            *known = own.map(|key| {
                (file, Delegation::new(root.asserting(key.public_key(), surface.as_str())))
            });
        }
        Ok(known.as_ref().map(|(_, chain)| Cow::Owned(chain.clone())))
    }
}
