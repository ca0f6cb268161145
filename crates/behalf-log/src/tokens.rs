use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use behalf_digest::{Digest, Hasher};
use behalf_json::Excerpt;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Hop tokens that travel with evidence, each under its own digest. In JSON,
/// `{"sha256:<hex>": token}`.
#[derive(Clone, Default)]
pub struct Tokens {
    /// Holds every token. For an export it is the header line itself, which can be very large.
    text: String,
    /// Where each lies, sorted by digest.
    places: Vec<(Digest, Range<usize>)>,
}

impl Tokens {
    /// The token with this digest.
    pub fn get(&self, digest: &Digest) -> Option<&str> {
        let position = self.places.binary_search_by(|(own, _)| own.cmp(digest)).ok()?;
        self.text.get(self.places.get(position)?.1.clone())
    }

    /// Every token with its digest, in order of digest.
    pub fn iter(&self) -> impl Iterator<Item = (&Digest, &str)> {
        self.places
            .iter()
            .filter_map(|(digest, place)| Some((digest, self.text.get(place.clone())?)))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// What an export's head signs for them: the hash of their references, sorted, one a line.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        self.places.iter().for_each(|(digest, _)| hasher.update(digest.reference() + "\n"));
        hasher.finish()
    }
}

/// Tokens as they were read, borrowed from the JSON where they have no escapes.
#[derive(Default)]
pub(crate) struct Listed<'a>(Vec<(Digest, Cow<'a, str>)>);

/// Tokens located in a text that they do not own yet.
pub(crate) struct Located {
    /// The tokens that are not in that text, to go after it.
    others: String,
    places: Vec<(Digest, Range<usize>)>,
}

impl Listed<'_> {
    pub(crate) fn locate_in(self, text: &str) -> Located {
        let mut others = String::new();
        let place = |(digest, token): (Digest, Cow<'_, str>)| {
            let offset = token.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
            let start = if offset < text.len() { offset } else { text.len() + others.len() };
            if start >= text.len() {
                others.push_str(&token);
            }
            (digest, start..start + token.len())
        };
        let mut places: Vec<_> = self.0.into_iter().map(place).collect();
        places.sort_unstable_by_key(|(digest, _)| *digest);
        places.dedup_by_key(|(digest, _)| *digest);
        Located { others, places }
    }
}

impl Located {
    /// Takes the text that the tokens were located in.
    pub(crate) fn with(self, mut text: String) -> Tokens {
        if self.places.is_empty() {
            return Tokens::default();
        }
        text.reserve_exact(self.others.len());
        Tokens { text: text + &self.others, places: self.places }
    }
}

impl From<Listed<'_>> for Tokens {
    fn from(listed: Listed<'_>) -> Self {
        listed.locate_in("").with(String::new())
    }
}

impl<'a, T: Into<Cow<'a, str>>> FromIterator<T> for Tokens {
    fn from_iter<I: IntoIterator<Item = T>>(tokens: I) -> Self {
        Listed(
            tokens.into_iter().map(Into::into).map(|token| (Digest::of(&*token), token)).collect(),
        )
        .into()
    }
}

impl PartialEq for Tokens {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Tokens {}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Tokens {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(digest, token)| (digest.reference(), token)))
    }
}

impl<'de> Deserialize<'de> for Tokens {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Listed::deserialize(deserializer).map(Self::from)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Listed<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Listed::default())
    }
}

impl<'de> Visitor<'de> for Listed<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of tokens")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        #[derive(Deserialize)]
        struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

        while let Some((Text(reference), Text(token))) = map.next_entry()? {
            let digest = Digest::of(&*token);
            if Digest::from_reference(&reference) != Some(digest) {
                let listed = Excerpt(&reference);
                return Err(M::Error::custom(format!(
                    "the token listed as {listed} has another digest"
                )));
            }
            self.0.push((digest, token));
        }
        Ok(self)
    }
}
