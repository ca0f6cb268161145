use std::io::Read;

use behalf_json::{Document, Node};
use behalf_receipt::{Hop, Timestamp};
use serde_json::json;

use crate::token::{Token, unsigned_hop};
use crate::{Checker, MAX_HOPS, Method, Possession, Verdict};

const FORMAT: &str = "behalf.sh/aat-chain/v1";

/// A chain as its holder has it: the tokens, root first, and the ID token behind a behalf root.
#[derive(Clone, Default, PartialEq)]
pub struct Chain {
    pub(crate) hops: Vec<Hop>,
    tokens: Vec<String>,
    pub(crate) id_token: Option<String>,
}

impl Chain {
    /// Reads tokens that were minted elsewhere. Only their form is checked.
    pub fn from_tokens<T: Into<String>>(
        tokens: impl IntoIterator<Item = T>,
        id_token: Option<String>,
    ) -> Result<Self, Verdict> {
        let empty = Self { id_token, ..Self::default() };
        tokens.into_iter().try_fold(empty, |chain, token| chain.with(token.into()))
    }

    /// Reads the form that a chain travels in: `{"schema_version","hops":[{"jws"} or {"claims"}]}`.
    /// Only its form is checked.
    pub fn from_json(json: &[u8]) -> Result<Self, Verdict> {
        let malformed = |problem| Method::MalformedHop.because(problem);
        let document = Document::strict(json).map_err(|error| malformed(error.to_string()))?;
        let known =
            document.root().get("schema_version").is_some_and(|version| version.is_str(FORMAT));
        let hops =
            document.root().get("hops").filter(|hops| known && hops.items().next().is_some());
        let hops = hops.ok_or_else(|| {
            malformed(format!("expected \"schema_version\":\"{FORMAT}\" and an array of \"hops\""))
        })?;
        hops.items().try_fold(Self::default(), |chain, hop| {
            match (hop.get("jws").and_then(Node::as_str), hop.get("claims")) {
                (Some(token), _) => chain.with(token.into()),
                (None, Some(claims)) => chain.with_hop(unsigned_hop(claims)?),
                (None, None) => Err(malformed("a hop has neither \"jws\" nor \"claims\"".into())),
            }
        })
    }

    /// The same, from a file as users save it: with a byte-order mark, or in UTF-16 with one.
    pub fn from_file(file: &[u8]) -> Result<Self, Verdict> {
        let mut text = Vec::new();
        let read = behalf_json::as_utf8(file).read_to_end(&mut text);
        read.map_err(|error| Method::MalformedHop.because(error.to_string()))?;
        Self::from_json(&text)
    }

    /// That form, which leaves out the ID token. `None` if a hop has no token.
    pub fn to_json(&self) -> Option<String> {
        let hops: Vec<_> = self.tokens.iter().map(|token| json!({"jws": token})).collect();
        (hops.len() == self.hops.len())
            .then(|| json!({"schema_version": FORMAT, "hops": hops}).to_string())
    }

    /// The hops, root first, before any is judged.
    pub fn hops(&self) -> &[Hop] {
        &self.hops
    }

    fn with_hop(mut self, hop: Hop) -> Result<Self, Verdict> {
        Method::MalformedHop.unless(self.hops.len() < MAX_HOPS, crate::check::TOO_MANY_HOPS)?;
        self.hops.push(hop);
        Ok(self)
    }

    pub(crate) fn with(mut self, token: String) -> Result<Self, Verdict> {
        let hop = Token::parse(token.as_bytes())?.to_hop()?;
        self.tokens.push(token);
        self.with_hop(hop)
    }

    /// The tokens, root first.
    pub fn tokens(&self) -> &[String] {
        &self.tokens
    }

    /// What a verifier needs beside a receipt: the tokens, and the ID token, which names a person.
    pub fn evidence(&self) -> Vec<&str> {
        self.tokens.iter().chain(&self.id_token).map(String::as_str).collect()
    }

    /// The hops to embed in a receipt captured at `now`, each with the status that `checker` finds.
    pub fn embed(&self, checker: &Checker, now: &Timestamp, possession: &Possession) -> Vec<Hop> {
        let checked = checker.check(&self.hops, &self.evidence());
        let mut hops = self.hops.clone();
        checked.record(&mut hops, &checked.verdicts(now, None, possession));
        hops
    }
}

/// The digest by which a child's `par_hash` names the hop with this token.
pub fn token_name(token: &str) -> Option<behalf_digest::Digest> {
    Token::parse(token.as_bytes()).ok().map(|token| token.profile.digest_of(&token.jws))
}

/// Whether `text` has the form of a hop's token. An ID token or a payload does not.
pub fn is_hop_token(text: &str) -> bool {
    Chain::from_tokens([text], None).is_ok()
}

/// Leaves out the ID token, which names a person.
impl std::fmt::Debug for Chain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chain").field("hops", &self.hops).finish_non_exhaustive()
    }
}
