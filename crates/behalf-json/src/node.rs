use std::borrow::Cow;
use std::fmt;

use crate::document::{Document, Span};
use crate::{Decimal, Error};

/// One value in a [`Document`].
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(crate) document: &'a Document<'a>,
    pub(crate) index: u32,
}

/// The six types of JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool,
    /// A number.
    Number,
    /// A string.
    String,
    /// An array.
    Array,
    /// An object.
    Object,
}

impl<'a> Node<'a> {
    #[inline]
    pub(crate) fn span(self) -> Span {
        self.document.spans.get(self.index as usize).copied().unwrap_or_default()
    }

    /// The value's exact text.
    #[inline]
    pub fn raw(self) -> &'a str {
        let Span { start, end, .. } = self.span();
        self.document.text.get(start as usize..end as usize).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn raw_bytes(self) -> &'a [u8] {
        let Span { start, end, .. } = self.span();
        self.document.text.as_bytes().get(start as usize..end as usize).unwrap_or_default()
    }

    /// The value's type.
    #[inline]
    pub fn kind(self) -> Kind {
        match self.document.text.as_bytes().get(self.span().start as usize) {
            Some(b'"') => Kind::String,
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') => Kind::Null,
            _ => Kind::Number,
        }
    }

    /// The decoded string. `None` for other types, and for a string with a lone surrogate.
    #[inline(always)]
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let raw = self.raw();
        let inside = raw.strip_prefix('"')?.strip_suffix('"')?;
        if self.document.has_escapes && inside.contains('\\') {
            return unescape(raw).map(Cow::Owned);
        }
        Some(Cow::Borrowed(inside))
    }

    /// Whether this is the string `text`.
    #[inline]
    pub fn is_str(self, text: &str) -> bool {
        match self.raw_bytes() {
            [b'"', inside @ .., b'"'] if !self.document.has_escapes => inside == text.as_bytes(),
            _ => self.as_str().is_some_and(|own| own == text),
        }
    }

    /// The boolean, if this is one.
    pub fn as_bool(self) -> Option<bool> {
        self.raw().parse().ok()
    }

    /// The exact number. `None` for other types, and where [`Decimal::parse`] gives none.
    pub fn as_decimal(self) -> Option<Decimal> {
        Decimal::parse(self.raw())
    }

    /// An array's items; none for any other type.
    #[inline]
    pub fn items(self) -> Items<'a> {
        self.children(Kind::Array)
    }

    /// An array's items; or for any other type, the value itself.
    pub fn items_or_self(self) -> impl Iterator<Item = Self> {
        self.items().chain((self.kind() != Kind::Array).then_some(self))
    }

    /// An object's members in the order written, repeats included; none for any other type.
    #[inline]
    pub fn members(self) -> Members<'a> {
        Members(self.children(Kind::Object))
    }

    #[inline]
    pub(crate) fn children(self, of: Kind) -> Items<'a> {
        let end = if self.kind() == of { self.span().next } else { 0 };
        Items { upcoming: Node { index: self.index + 1, ..self }, end }
    }

    /// The first member called `name`. Use [`pick`](Self::pick) on text that has not passed
    /// [`check_strict`](Self::check_strict).
    pub fn get(self, name: &str) -> Option<Self> {
        self.members().find_map(|(own, value)| (own == name).then_some(value))
    }

    /// The members with these names, ignoring all others. Fails if one of them appears twice.
    pub fn pick<const N: usize>(self, names: [&str; N]) -> Result<[Option<Self>; N], Error> {
        if self.kind() != Kind::Object {
            return Err(Error::NotAnObject(self.kind()));
        }
        let mut found = [None; N];
        let mut children = self.children(Kind::Object);
        while let (Some(name), Some(value)) = (children.next(), children.next()) {
            let wanted = names.iter().zip(&mut found).find(|(wanted, _)| name.is_str(wanted));
            if wanted.is_some_and(|(_, slot)| slot.replace(value).is_some()) {
                return Err(Error::RepeatedName { pointer: self.pointer_to(value) });
            }
        }
        Ok(found)
    }

    /// The JSON pointer (RFC 6901) from this value to one inside it.
    pub fn pointer_to(self, target: Self) -> String {
        let holds = |node: Self| (node.index..node.span().next).contains(&target.index);
        let (mut pointer, mut here) = (String::new(), self);
        loop {
            let members = here.members().filter(|(_, value)| holds(*value));
            let items = here.items().enumerate().filter(|(_, item)| holds(*item));
            let mut steps = members
                .map(|(name, value)| (name.replace('~', "~0").replace('/', "~1"), value))
                .chain(items.map(|(position, item)| (position.to_string(), item)));
            let Some((step, child)) = steps.next() else { return pointer };
            pointer.extend(["/", &step]);
            here = child;
        }
    }
}

#[cold]
fn unescape(quoted: &str) -> Option<String> {
    jiter::Jiter::new(quoted.as_bytes()).next_str().ok().map(str::to_owned)
}

/// The items of an array.
#[derive(Clone, Debug)]
pub struct Items<'a> {
    upcoming: Node<'a>,
    end: u32,
}

impl<'a> Iterator for Items<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        let node = self.upcoming;
        (node.index < self.end).then(|| {
            self.upcoming.index = node.span().next;
            node
        })
    }
}

/// The names and values of an object's members.
#[derive(Clone, Debug)]
pub struct Members<'a>(Items<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, Node<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?.as_str()?, self.0.next()?))
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Node").field(&self.raw()).finish()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Array => "an array",
            Self::Object => "an object",
        })
    }
}
