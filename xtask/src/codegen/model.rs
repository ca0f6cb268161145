//! What a schema says, in Rust's terms.

use std::rc::Rc;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::pattern::Pattern;

/// One version of the receipt.
pub(super) struct Module {
    /// The value of `schema_version`.
    pub(super) version: String,
    pub(super) definitions: Vec<Definition>,
}

/// A type to generate.
pub(super) struct Definition {
    pub(super) name: Ident,
    pub(super) description: Option<String>,
    /// The members that hold this type, as `owner.member`.
    pub(super) uses: Vec<String>,
    pub(super) shape: Shape,
}

#[derive(Clone)]
pub(super) enum Shape {
    Struct(Rc<Struct>),
    Enum(Vec<Variant>),
    /// A string `const`.
    Word(String),
    /// A boolean or integer `const`, as JSON text.
    Literal(String),
    Pattern(Pattern),
    /// A type that callers would rather convert into than name, such as `String`.
    Convertible,
    /// Any other type that is not generated.
    Other,
}

#[derive(Clone, PartialEq)]
pub(super) struct Variant {
    pub(super) name: Ident,
    pub(super) value: String,
}

pub(super) struct Struct {
    pub(super) fields: Vec<Field>,
    /// Whether members beyond `fields` are allowed.
    pub(super) open: bool,
    pub(super) rules: Vec<Rule>,
}

pub(super) struct Field {
    pub(super) member: String,
    pub(super) name: Ident,
    pub(super) description: Option<String>,
    pub(super) required: bool,
    pub(super) ty: Type,
}

/// A member that is required under a condition.
pub(super) struct Rule {
    /// An expression over `this` that is true when the rule is broken.
    pub(super) broken: TokenStream,
    /// The names that lead to the member.
    pub(super) path: Vec<String>,
    /// The condition, in words.
    pub(super) when: String,
}

/// A use of a type.
#[derive(Clone)]
pub(super) struct Type {
    pub(super) rust: TokenStream,
    /// A call that decodes the node `value`, where the type's own `decode` would check too little.
    pub(super) checked: Option<TokenStream>,
    pub(super) shape: Shape,
}

impl Type {
    pub(super) fn named(name: &str, shape: Shape) -> Self {
        Self { rust: format_ident!("{name}").into_token_stream(), checked: None, shape }
    }

    /// A call that decodes the node `value`.
    pub(super) fn decode(&self) -> TokenStream {
        self.checked.clone().unwrap_or_else(|| quote!(Decode::decode(value)))
    }
}

impl Shape {
    /// Whether one generated type can stand for both.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Enum(a), Self::Enum(b)) => a == b,
            (Self::Word(a), Self::Word(b)) | (Self::Literal(a), Self::Literal(b)) => a == b,
            (Self::Pattern(a), Self::Pattern(b)) => a.text == b.text,
            _ => false,
        }
    }

    pub(super) fn is_constant(&self) -> bool {
        matches!(self, Self::Word(_) | Self::Literal(_))
    }
}
