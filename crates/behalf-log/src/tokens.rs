use std::fmt;

use behalf_digest::{Digest, Hasher};
use behalf_json::Excerpt;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Hop tokens that travel with evidence, each under its own digest. In JSON,
/// `{"sha256:<hex>": token}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tokens(Vec<(Digest, Box<str>)>);

impl Tokens {
    fn sorted(mut tokens: Vec<(Digest, Box<str>)>) -> Self {
        tokens.sort_unstable_by_key(|(digest, _)| *digest);
        tokens.dedup_by_key(|(digest, _)| *digest);
        Self(tokens)
    }

    /// The token with this digest.
    pub fn get(&self, digest: &Digest) -> Option<&str> {
        let position = self.0.binary_search_by(|(own, _)| own.cmp(digest)).ok()?;
        self.0.get(position).map(|(_, token)| &**token)
    }

    /// Every token with its digest, in order of digest.
    pub fn iter(&self) -> impl Iterator<Item = (&Digest, &str)> {
        self.0.iter().map(|(digest, token)| (digest, &**token))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What an export's head signs for them: the hash of their references, sorted, one a line.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        self.iter().for_each(|(digest, _)| hasher.update(digest.reference() + "\n"));
        hasher.finish()
    }
}

impl<T: Into<Box<str>>> FromIterator<T> for Tokens {
    fn from_iter<I: IntoIterator<Item = T>>(tokens: I) -> Self {
        let tokens = tokens.into_iter().map(Into::into);
        Self::sorted(tokens.map(|token| (Digest::of(&*token), token)).collect())
    }
}

impl Serialize for Tokens {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(digest, token)| (digest.reference(), token)))
    }
}

impl<'de> Deserialize<'de> for Tokens {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Tokens {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of tokens")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((reference, token)) = map.next_entry::<String, Box<str>>()? {
            let digest = Digest::of(&*token);
            if Digest::from_reference(&reference) != Some(digest) {
                let listed = Excerpt(&reference);
                return Err(M::Error::custom(format!(
                    "the token listed as {listed} has another digest"
                )));
            }
            self.0.push((digest, token));
        }
        Ok(Self::sorted(self.0))
    }
}
