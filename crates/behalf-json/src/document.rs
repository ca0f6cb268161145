use jiter::{Jiter, JiterError, JiterErrorType, Peek};
use serde::de::IgnoredAny;

use crate::{Error, Node};

/// A JSON text with an index of where each value lies in it.
///
/// Parsing checks the grammar only, at any depth and without recursion. [`Node::check_strict`]
/// adds the rules on repeated names and depth, for whichever part they apply to.
#[derive(Clone, Debug)]
pub struct Document<'a> {
    pub(crate) text: &'a str,
    /// Values and member names, in the order of the text.
    pub(crate) spans: Vec<Span>,
    /// False for most texts, whose strings can then be borrowed unexamined.
    pub(crate) has_escapes: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
    /// The index of the first span that is not part of this value.
    pub(crate) next: u32,
}

impl<'a> Document<'a> {
    /// Indexes `text`, which must be one JSON value.
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::TooLarge);
        }
        let bytes = text.as_bytes();
        let spans = Vec::with_capacity(bytes.len().min(1 << 16) / 12 + 1);
        let mut indexer = Indexer { bytes, base: 0, tokens: Jiter::new(bytes), spans };
        indexer.run().map_err(|error| Error::Syntax {
            reason: match error.error_type {
                JiterErrorType::JsonError(reason) => reason.to_string(),
                other => other.to_string(),
            },
            offset: indexer.base + error.index,
        })?;
        let has_escapes = memchr::memchr(b'\\', bytes).is_some();
        Ok(Self { text, spans: indexer.spans, has_escapes })
    }

    /// Indexes `bytes`, which must be one JSON value in UTF-8.
    pub fn from_slice(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::parse(simdutf8::compat::from_utf8(bytes).map_err(|error| Error::Syntax {
            reason: "invalid UTF-8".into(),
            offset: error.valid_up_to(),
        })?)
    }

    /// [`from_slice`](Self::from_slice), then [`Node::check_strict`] on the whole.
    pub fn strict(bytes: &'a [u8]) -> Result<Self, Error> {
        let document = Self::from_slice(bytes)?;
        document.root().check_strict()?;
        Ok(document)
    }

    /// The top-level value.
    pub fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }
}

struct Indexer<'a> {
    bytes: &'a [u8],
    /// Where in `bytes` the tokenizer's input starts.
    base: usize,
    tokens: Jiter<'a>,
    spans: Vec<Span>,
}

/// In place of an index: no container is open.
const TOP: u32 = u32::MAX;

// Offsets and counts fit in `u32` because `parse` bounds the text's length.
impl<'a> Indexer<'a> {
    fn run(&mut self) -> Result<(), JiterError> {
        // An open container's `next` holds the one around it and its `end` whether it is an
        // object, so that depth costs no memory of its own.
        let mut open = TOP;
        let mut upcoming = Some(self.tokens.peek()?);
        loop {
            let start = self.position();
            match upcoming {
                Some(peek @ (Peek::Object | Peek::Array)) => {
                    let is_object = peek == Peek::Object;
                    self.spans.push(Span { start, end: is_object.into(), next: open });
                    open = self.count() - 1;
                    upcoming = if is_object {
                        self.member(Jiter::next_object_bytes)?
                    } else {
                        self.tokens.known_array()?
                    };
                    continue;
                }
                Some(scalar) => {
                    self.skip(scalar, start as usize)?;
                    self.push(start, self.position());
                }
                None => {
                    let next = self.count();
                    if let Some(span) = self.spans.get_mut(open as usize) {
                        open = span.next;
                        (span.end, span.next) = (start, next);
                    }
                }
            }
            upcoming = match self.spans.get(open as usize) {
                None => return self.tokens.finish(),
                Some(Span { end: 0, .. }) => self.tokens.array_step()?,
                Some(_) => self.member(Jiter::next_key_bytes)?,
            };
        }
    }

    /// Records the next member's name, if there is one, and looks at its value.
    #[inline]
    fn member(
        &mut self,
        name: impl for<'t> FnOnce(&'t mut Jiter<'a>) -> Result<Option<&'t [u8]>, JiterError>,
    ) -> Result<Option<Peek>, JiterError> {
        let origin = self.bytes.as_ptr().addr();
        let Some(name) = name(&mut self.tokens)? else { return Ok(None) };
        let (inside, length) = ((name.as_ptr().addr() - origin) as u32, name.len() as u32);
        self.push(inside - 1, inside + length + 1);
        self.tokens.peek().map(Some)
    }

    #[inline]
    fn skip(&mut self, scalar: Peek, start: usize) -> Result<(), JiterError> {
        let skipped = match scalar {
            Peek::String => self.tokens.known_bytes().map(drop),
            _ => self.tokens.known_skip(scalar),
        };
        skipped.or_else(|error| self.skip_unusual(start).ok_or(error))
    }

    /// `jiter` stops at two things that the grammar allows and a signer may have written: half a
    /// surrogate pair, and a number of over 4,300 digits. `serde_json` can measure both.
    #[cold]
    fn skip_unusual(&mut self, start: usize) -> Option<()> {
        let mut values = serde_json::Deserializer::from_slice(self.bytes.get(start..)?).into_iter();
        let IgnoredAny = values.next()?.ok()?;
        self.base = start + values.byte_offset();
        self.tokens = Jiter::new(self.bytes.get(self.base..)?);
        Some(())
    }

    fn push(&mut self, start: u32, end: u32) {
        self.spans.push(Span { start, end, next: self.count() + 1 });
    }

    fn position(&self) -> u32 {
        (self.base + self.tokens.current_index()) as u32
    }

    fn count(&self) -> u32 {
        self.spans.len() as u32
    }
}
