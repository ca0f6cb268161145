//! The rules for one hop under its parent, apart from those that depend on the time.

use behalf_digest::Digest;
use behalf_dsse::{Jwk, PublicKey};
use behalf_receipt::Hop;

use crate::Method::*;
use crate::check::Backing;
use crate::grant::{Delta, Relation, SharedGrant};
use crate::limits::{LIFETIME, nanos};
use crate::{Profile, Verdict};

/// A hop with what has been read for it.
#[derive(Debug)]
pub(crate) struct Link<'a> {
    pub(crate) hop: &'a Hop,
    pub(crate) backing: Backing,
    pub(crate) holder: Result<Jwk, Verdict>,
    pub(crate) grant: SharedGrant,
}

impl Link<'_> {
    pub(crate) fn key(&self) -> Option<&PublicKey> {
        self.holder.as_ref().ok()?.ed25519()
    }
}

type Check = Result<(), Verdict>;

/// Something signed stands behind the hop, and says what the hop says.
pub(crate) fn backing(link: &Link<'_>, profile: Option<Profile>) -> Check {
    match &link.backing {
        Backing::Token(token) => {
            MalformedHop
                .unless(Some(token.profile) == profile, "its token mixes the two profiles")?;
            token.matches(link.hop)
        }
        Backing::Malformed(verdict) => Err(verdict.clone()),
        Backing::Statement => Ok(()),
        Backing::Nothing => Err(NoSignature.because("its token is not at hand")),
    }
}

pub(crate) fn holder(link: &Link<'_>) -> Check {
    match link.holder.as_ref().map_err(Verdict::clone)?.ed25519() {
        Some(key) => {
            MalformedHop.unless(key.is_usable(), "its key is a small-order point, or no point")
        }
        None => Err(UnsupportedKeyType.because("it confirms a key that is not Ed25519")),
    }
}

pub(crate) fn unique_jti(link: &Link<'_>, earlier: &[Link<'_>]) -> Check {
    let unique = earlier.iter().all(|other| other.hop.jti != link.hop.jti);
    MalformedHop.unless(unique, "its jti appears earlier in the chain")
}

pub(crate) fn grant_shape(link: &Link<'_>, needs_tools: bool) -> Check {
    link.grant.check_shape(needs_tools).map_err(|problem| MalformedHop.because(problem))
}

/// I1: the holder of the parent signed the hop. A behalf root signs itself; a draft root's signer
/// is among the anchors.
pub(crate) fn authority(link: &Link<'_>, parent: Option<&Link<'_>>) -> Check {
    let Some(token) = link.backing.token() else { return Ok(()) };
    if parent.is_none() && token.profile == Profile::Draft {
        return Ok(());
    }
    if let (Some(parent), Some(issuer)) = (parent, token.issuer())
        && let Some(thumbprint) = parent.holder.as_ref().ok().and_then(Jwk::thumbprint)
    {
        SignatureInvalid.unless(issuer == thumbprint.uri(), "its iss is not its parent's key")?;
    }
    match parent.unwrap_or(link).key() {
        Some(key) => token.jws.verify(key).map_err(|problem| SignatureInvalid.because(problem)),
        None => Err(UnsupportedKeyType.because("it depends on a key that is not Ed25519")),
    }
}

/// I2.
pub(crate) fn depth(link: &Link<'_>, parent: Option<&Link<'_>>, position: usize) -> Check {
    let Hop { del_depth: depth, del_max_depth: most, .. } = link.hop;
    let problem = match parent.map(|parent| &parent.hop.del_max_depth) {
        _ if depth.to_u64() != Some(position as u64) => "its del_depth is not its position",
        _ if depth > most => "its del_depth exceeds its del_max_depth",
        Some(allowed) if most > allowed => "its del_max_depth exceeds its parent's",
        _ => return Ok(()),
    };
    Err(DepthInvariant.because(problem))
}

/// I3, as far as it holds at any time.
pub(crate) fn lifetime(link: &Link<'_>, parent: Option<&Link<'_>>) -> Check {
    let exp = link.hop.exp.as_decimal();
    let within_parent = parent.is_none_or(|parent| exp <= parent.hop.exp.as_decimal());
    ExpiryInvariant.unless(within_parent, "it expires after its parent")?;
    let Some(token) = link.backing.token() else { return Ok(()) };
    let Some(iat) = token.issued_at() else { return Ok(()) };
    let parent_iat = parent.and_then(|parent| parent.backing.token()?.issued_at());
    ExpiryInvariant.unless(
        parent_iat.is_none_or(|earlier| earlier <= iat),
        "it was issued before its parent",
    )?;
    ExpiryInvariant.unless(iat < exp, "it expires no later than it was issued")?;
    let short = token.profile == Profile::Behalf || nanos(exp) - nanos(iat) <= LIFETIME;
    ExpiryInvariant.unless(short, "it lives over 90 days")
}

/// I4.
pub(crate) fn attenuation(relation: Relation, delta: impl FnOnce() -> Delta) -> Check {
    match relation {
        Relation::Unchanged | Relation::Attenuated => Ok(()),
        Relation::Unknown => {
            Err(GrantNotComparable.because(format!("its grant cannot be compared: {}", delta())))
        }
        Relation::Broadened => {
            Err(AttenuationBroadened.because(format!("its grant is broadened: {}", delta())))
        }
    }
}

/// I5.
pub(crate) fn linkage(link: &Link<'_>, parent: Option<&Link<'_>>) -> Check {
    let Some(token) = link.backing.token() else { return Ok(()) };
    let Some(parent) = parent else {
        let none = (token.profile == Profile::Behalf).then_some(Digest::ZERO);
        return ParHashMismatch
            .unless(token.par_hash == none, "it is the root, but names a parent");
    };
    MalformedHop.unless(token.par_hash.is_some(), "its token has no par_hash")?;
    let Some(parent) = parent.backing.token() else {
        return Err(ParentUnverified.because("its parent's token is not at hand"));
    };
    let names_parent = token.par_hash == Some(token.profile.digest_of(&parent.jws));
    ParHashMismatch.unless(names_parent, "its par_hash does not name its parent's token")
}
