use behalf_receipt::{Hop, Timestamp};

use crate::token::Token;
use crate::{Checker, MAX_HOPS, Method, Possession, Verdict};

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

    pub(crate) fn with(mut self, token: String) -> Result<Self, Verdict> {
        Method::MalformedHop.unless(self.hops.len() < MAX_HOPS, crate::check::TOO_MANY_HOPS)?;
        self.hops.push(Token::parse(token.as_bytes())?.to_hop()?);
        self.tokens.push(token);
        Ok(self)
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

/// Leaves out the ID token, which names a person.
impl std::fmt::Debug for Chain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chain").field("hops", &self.hops).finish_non_exhaustive()
    }
}
