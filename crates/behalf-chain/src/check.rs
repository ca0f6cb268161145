use behalf_digest::Digest;
use behalf_dsse::{Jwk, PublicKey, Thumbprint};
use behalf_json::{Document, Raw};
use behalf_receipt::{Hop, Status};
use quick_cache::sync::Cache;

use crate::checked::CheckedHop;
use crate::grant::{KnownGrants, Relation, Rules, SharedGrant, compare};
use crate::invariants::{self, Link};
use crate::jws::{TOO_LARGE, verify_ahead};
use crate::limits::nanos;
use crate::root::{self, Roots};
use crate::token::{Token, malformed};
use crate::{
    Anchors, CheckedChain, Evidence, Found, MAX_CHAIN_BYTES, MAX_HOPS, Method, Profile, Verdict,
};

const REMEMBERED_KEYS: usize = 1024;

pub(crate) const TOO_MANY_HOPS: &str = "the chain passes the limit of 64 hops";
pub(crate) const TOO_MANY_BYTES: &str = "the chain passes the limit of 256 KiB";

/// Judges the hops that a receipt embeds, against their tokens and the pinned [`Anchors`].
#[derive(Debug)]
pub struct Checker {
    roots: Roots,
    grants: KnownGrants,
    /// One person's key signs many chains, and a key that is kept gets faster.
    keys: Cache<Thumbprint, PublicKey>,
}

/// What stands behind a hop.
#[derive(Debug)]
pub(crate) enum Backing {
    Token(Box<Token>),
    /// A token that cannot be read.
    Malformed(Verdict),
    /// A root's login statement, which holds.
    Statement,
    Nothing,
}

impl Backing {
    pub(crate) fn of(found: Found<'_>) -> Self {
        match found {
            Found::Bytes(bytes) => Token::parse(&bytes).map_or_else(Self::Malformed, Self::from),
            Found::TooLarge => Self::Malformed(malformed(TOO_LARGE)),
            Found::Absent => Self::Nothing,
        }
    }

    pub(crate) fn token(&self) -> Option<&Token> {
        if let Self::Token(token) = self { Some(token) } else { None }
    }

    fn profile(&self) -> Option<Profile> {
        match self {
            Self::Token(token) => Some(token.profile),
            Self::Statement => Some(Profile::Behalf),
            Self::Malformed(_) | Self::Nothing => None,
        }
    }
}

impl From<Token> for Backing {
    fn from(token: Token) -> Self {
        Self::Token(Box::new(token))
    }
}

impl Checker {
    /// A checker that believes these anchors.
    pub fn new(anchors: Anchors) -> Self {
        Self {
            roots: Roots::new(anchors),
            grants: KnownGrants::new(),
            keys: Cache::new(REMEMBERED_KEYS),
        }
    }

    /// Starts OpenSSL, if a pinned provider needs it. That takes some two milliseconds, which the
    /// first login to be checked pays otherwise.
    pub fn warm_up(&self) {
        self.roots.warm_up();
    }

    pub(crate) fn anchors(&self) -> &Anchors {
        &self.roots.anchors
    }

    fn shared(&self, key: PublicKey) -> PublicKey {
        let Ok(kept) = self
            .keys
            .get_or_insert_with(&key.thumbprint(), || Ok::<_, std::convert::Infallible>(key));
        kept
    }

    /// Does all the checks that hold for any receipt with these hops, so the result can be shared.
    pub fn check(&self, hops: &[Hop], evidence: &dyn Evidence) -> CheckedChain {
        let backing = |position, hop: &Hop| match (position, reference(hop)) {
            (_, None) => Backing::Nothing,
            (0, Some(reference)) => root::find_backing(hop, hops.get(1), &reference, evidence),
            (_, Some(reference)) => Backing::of(evidence.find(&reference)),
        };
        let backings = hops.iter().enumerate().map(|(position, hop)| backing(position, hop));
        self.check_backed(hops, backings, evidence, |entries| self.grants.read(entries))
    }

    pub(crate) fn check_backed(
        &self,
        hops: &[Hop],
        backings: impl Iterator<Item = Backing>,
        evidence: &dyn Evidence,
        read_grant: impl Fn(&[Raw]) -> SharedGrant,
    ) -> CheckedChain {
        let (mut links, mut bytes) = (Vec::new(), 0);
        for (hop, backing) in hops.iter().zip(backings).take(MAX_HOPS) {
            bytes += backing.token().map_or_else(|| embedded_size(hop), |t| t.jws.as_str().len());
            if bytes > MAX_CHAIN_BYTES {
                break;
            }
            let grant = read_grant(&hop.authorization_details);
            links.push(Link {
                hop,
                backing,
                holder: holder(hop).map(|jwk| jwk.sharing(|key| self.shared(key))),
                grant,
            });
        }
        let profile = links.iter().find_map(|link| link.backing.profile());
        let children = links.iter().skip(1).zip(&links);
        let self_signed = links.first().filter(|_| profile == Some(Profile::Behalf));
        let signed = self_signed.zip(self_signed).into_iter().chain(children);
        verify_ahead(
            signed.filter_map(|(link, signer)| Some((&link.backing.token()?.jws, signer.key()?))),
        );
        let judge = |position| self.judge(&links, position, hops.len(), profile, evidence);
        let mut checked: Vec<_> = (0..links.len()).filter_map(judge).collect();
        let limit = if links.len() == MAX_HOPS { TOO_MANY_HOPS } else { TOO_MANY_BYTES };
        // Past a limit a token only shows that an asserted hop conceals the break, and the first
        // such hop is all that is reported, so no other is looked up.
        let (at_hand, mut searching) = (|it| !matches!(evidence.find(&it), Found::Absent), true);
        for hop in hops.iter().skip(links.len()) {
            let has_token = searching
                && hop.verification.status == Status::Asserted
                && reference(hop).is_some_and(at_hand);
            searching &= !has_token;
            let broken = CheckedHop::new(hop, Method::MalformedHop.because(limit));
            checked.push(CheckedHop { has_token, ..broken });
        }
        let leaf = links.pop().filter(|_| links.len() + 1 == hops.len());
        CheckedChain::new(checked, leaf)
    }

    /// Reads top-down in the order of the rules. The first of the gravest objections stands.
    fn judge(
        &self,
        links: &[Link<'_>],
        position: usize,
        length: usize,
        profile: Option<Profile>,
        evidence: &dyn Evidence,
    ) -> Option<CheckedHop> {
        let (link, earlier) = links.get(..=position)?.split_last()?;
        let (parent, token) = (earlier.last(), link.backing.token());
        let best = match (parent, profile) {
            (Some(_), _) => Method::ParentSignature.because("its parent's key signed it"),
            (None, Some(Profile::Draft)) => {
                Method::TrustAnchor.because("a pinned issuer signed it")
            }
            (None, _) => {
                Method::OidcNonceBinding.because("a pinned provider's login names its key")
            }
        };
        let mut checked = CheckedHop::new(link.hop, best);
        checked.has_token = matches!(link.backing, Backing::Token(_) | Backing::Malformed(_));
        checked.issued_at = token.and_then(Token::issued_at).map(nanos);

        let verdict = &mut checked.verdict;
        let is_end = position == 0 || position + 1 == length;
        verdict.weaken(invariants::backing(link, profile));
        verdict.weaken(invariants::holder(link));
        verdict.weaken(invariants::unique_jti(link, earlier));
        verdict.weaken(invariants::grant_shape(link, is_end && profile == Some(Profile::Draft)));
        verdict.weaken(invariants::authority(link, parent));
        verdict.weaken(invariants::depth(link, parent, position));
        verdict.weaken(invariants::lifetime(link, parent));
        verdict.weaken(invariants::linkage(link, parent));
        if let Some(parent) = parent {
            let rules = rules(earlier, profile);
            let relation = self.grants.relation(&parent.grant, &link.grant, rules);
            verdict.weaken(invariants::attenuation(relation, || {
                compare(&parent.grant, &link.grant, rules)
            }));
            checked.rules = Some(rules);
            checked.relation = Some(relation).filter(|it| *it != Relation::Broadened);
        } else {
            match self.roots.check(link, profile, evidence) {
                Ok(login_at) => checked.login_at = login_at,
                Err(objection) => verdict.weaken(Err(objection)),
            }
        }
        Some(checked)
    }
}

/// How to compare the grant of the hop that follows `earlier`.
fn rules(earlier: &[Link<'_>], profile: Option<Profile>) -> Rules {
    let root_has_tools = earlier.first().is_some_and(|root| root.grant.has_tools_entry());
    match profile {
        Some(Profile::Draft) => Rules::Draft,
        None if root_has_tools => Rules::Draft,
        _ if earlier.iter().all(|link| link.grant.is_whole_authority()) => Rules::WholeAuthority,
        _ => Rules::Behalf,
    }
}

fn reference(hop: &Hop) -> Option<Digest> {
    Digest::from_reference(hop.verification.evidence_ref.as_ref()?)
}

fn embedded_size(hop: &Hop) -> usize {
    hop.authorization_details.iter().chain([&hop.cnf.jwk]).map(|raw| raw.as_str().len()).sum()
}

/// The key that a hop confirms.
pub(crate) fn holder(hop: &Hop) -> Result<Jwk, Verdict> {
    let read = || Jwk::read(Document::parse(hop.cnf.jwk.as_str())?.root());
    read().map_err(|error| Method::MalformedHop.because(format!("its cnf.jwk is refused: {error}")))
}

/// The thumbprint of the key that a hop confirms: the `actor.jkt` of a receipt under that leaf.
pub fn holder_thumbprint(hop: &Hop) -> Option<Thumbprint> {
    holder(hop).ok()?.thumbprint()
}
