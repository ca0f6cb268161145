//! Patterns of the form `^prefix[class]{n,m}$`, which compile to a byte test and no regex engine.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// Patterns that a hand-written type enforces.
const KNOWN: [(&str, &str); 3] = [
    ("^[a-f0-9]{64}$", "Digest"),
    ("^[A-Za-z0-9_-]{43}$", "Thumbprint"),
    ("^[0-9A-HJKMNP-TV-Z]{26}$", "ReceiptId"),
];

/// Syntax that JSON Schema's dialect, ECMA-262, reads otherwise than `regex-syntax` does.
const AMBIGUOUS: [&str; 9] = [r"\A", r"\a", r"\s", r"\z", "&&", "--", "~~", "[]", "(?"];

#[derive(Clone)]
pub(super) struct Pattern {
    pub(super) text: String,
    /// An expression that is true when the `&str` called `text` matches.
    pub(super) test: TokenStream,
}

/// The hand-written type for exactly this pattern.
pub(super) fn known_type(text: &str) -> Option<&'static str> {
    KNOWN.iter().find_map(|(pattern, name)| (*pattern == text).then_some(*name))
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let may_nest_classes = text.matches('[').count() > 1;
        if may_nest_classes || AMBIGUOUS.iter().any(|syntax| text.contains(syntax)) {
            return None;
        }
        // Without Unicode a class is ASCII or an error, so counting bytes counts characters.
        let whole = ParserBuilder::new().unicode(false).build().parse(text).ok()?;
        let HirKind::Concat(parts) = whole.kind() else { return None };
        let parts: Vec<_> = parts.iter().map(Hir::kind).collect();
        let [HirKind::Look(Look::Start), middle @ .., HirKind::Look(Look::End)] = &*parts else {
            return None;
        };
        let (prefix, run) = match middle {
            [HirKind::Repetition(run)] => ("", run),
            [HirKind::Literal(prefix), HirKind::Repetition(run)] => {
                (str::from_utf8(&prefix.0).ok()?, run)
            }
            _ => return None,
        };
        let HirKind::Class(Class::Bytes(class)) = run.sub.kind() else { return None };
        let ranges = class.iter().map(|range| {
            let [start, end] = [range.start(), range.end()].map(Literal::byte_character);
            if range.len() == 1 { quote!(#start) } else { quote!(#start..=#end) }
        });
        let min = Literal::u32_unsuffixed(run.min);
        let lengths = match run.max.map(Literal::u32_unsuffixed) {
            Some(max) => quote!(#min..=#max),
            None => quote!(#min..),
        };
        let test = quote! {
            text.strip_prefix(#prefix).is_some_and(|rest| {
                (#lengths).contains(&rest.len())
                    && rest.bytes().all(|byte| matches!(byte, #(#ranges)|*))
            })
        };
        Some(Self { text: text.into(), test })
    }
}
