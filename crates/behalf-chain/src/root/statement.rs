//! Finding what backs a root, whose reference may name a login statement instead of a token.

use behalf_digest::Digest;
use behalf_dsse::{Envelope, PublicKey};
use behalf_json::{Document, Value};
use behalf_receipt::Hop;

use crate::check::{Backing, holder};
use crate::grant::Grant;
use crate::token::Token;
use crate::{Evidence, Found};

const STATEMENT_TYPE: &str = "application/vnd.behalf.root-delegation+json";

/// Each token that claims the root's `jti` costs a signature check.
const MAX_CANDIDATES: usize = 16;

pub(crate) fn find_backing(
    root: &Hop,
    child: Option<&Hop>,
    reference: &Digest,
    evidence: &dyn Evidence,
) -> Backing {
    let statement = match evidence.find(reference) {
        Found::Bytes(bytes) if bytes.trim_ascii_start().starts_with(b"{") => Some(bytes),
        // A statement is a blob, so it is often left behind while the export has the token.
        Found::Absent if root.root_principal_binding.is_some() => None,
        token => return Backing::of(token),
    };
    if let Some(token @ (Found::Bytes(_) | Found::TooLarge)) =
        child.map(|child| evidence.find(&child.par_hash))
    {
        return Backing::of(token);
    }
    let Some(key) = holder(root).ok().and_then(|jwk| jwk.ed25519().cloned()) else {
        return Backing::Nothing;
    };
    let candidates = evidence.tokens_with_jti(&root.jti).into_iter().take(MAX_CANDIDATES);
    let mut tokens = candidates.filter_map(|token| Token::parse(token.as_bytes()).ok());
    match tokens.find(|token| token.jws.verify(&key).is_ok()) {
        Some(token) => token.into(),
        None if statement.is_some_and(|bytes| signs(&bytes, root, &key) == Some(true)) => {
            Backing::Statement
        }
        None => Backing::Nothing,
    }
}

/// Whether `statement` is `key`'s word for this root. It covers no grant, so it stands only for
/// the whole authority.
fn signs(statement: &[u8], root: &Hop, key: &PublicKey) -> Option<bool> {
    let document = Document::strict(statement).ok()?;
    let sealed = Envelope::read_members(document.root()).ok()?.open(STATEMENT_TYPE, key).ok()?;
    let signed = Value::from_slice(sealed.payload()).ok()?;
    let id_token = root.id_token_ref()?;
    Some(
        Grant::new(&root.authorization_details).is_whole_authority()
            && signed.get("jti")?.as_str()? == root.jti
            && signed.get("exp")?.as_decimal()? == root.exp.as_decimal()
            && signed.get("id_token_digest")?.as_str()?.parse() == Ok(id_token),
    )
}

/// Whether a blob says that it is a login statement. Nothing is checked.
pub fn is_login_statement(blob: &[u8]) -> bool {
    Document::from_slice(blob).is_ok_and(|it| {
        it.root().get("payloadType").is_some_and(|kind| kind.is_str(STATEMENT_TYPE))
    })
}
