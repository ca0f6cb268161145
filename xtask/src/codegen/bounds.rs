//! Limits on lengths and ranges, checked as a member is decoded.

use anyhow::Result;
use behalf_json::Node;
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::keywords::Keywords;
use super::model::Type;

/// Applies `minimum`, `maximum` and their exclusive forms.
pub(super) fn range(schema: &mut Keywords<'_>, mut ty: Type) -> Result<Type> {
    let limits = [
        ("minimum", quote!(>=), "of at least"),
        ("exclusiveMinimum", quote!(>), "above"),
        ("maximum", quote!(<=), "of at most"),
        ("exclusiveMaximum", quote!(<), "below"),
    ];
    for (keyword, compare, words) in limits {
        let Some(node) = schema.take(keyword) else { continue };
        let limit = node.as_decimal().ok_or_else(|| schema.error_at(node, "expected a number"))?;
        let limit = limit.to_string();
        let test = quote!(value.as_decimal() #compare Decimal::parse(#limit));
        ty = bounded(ty, &test, &format!("a number {words} {limit}"));
    }
    Ok(ty)
}

/// Applies `minLength` and `maxLength`.
pub(super) fn length(schema: &mut Keywords<'_>, ty: Type) -> Result<Type> {
    let size = quote!(value.as_str().map_or(0, |text| text.chars().count()));
    count(schema, ty, ["minLength", "maxLength"], &size, "characters")
}

/// Applies `minItems` and `maxItems`.
pub(super) fn items(schema: &mut Keywords<'_>, ty: Type) -> Result<Type> {
    count(schema, ty, ["minItems", "maxItems"], &quote!(value.items().count()), "items")
}

/// Applies `minProperties` and `maxProperties`.
pub(super) fn members(schema: &mut Keywords<'_>, ty: Type) -> Result<Type> {
    let size = quote!(value.members().count());
    count(schema, ty, ["minProperties", "maxProperties"], &size, "members")
}

fn count(
    schema: &mut Keywords<'_>,
    ty: Type,
    keywords: [&str; 2],
    size: &TokenStream,
    unit: &str,
) -> Result<Type> {
    let [min, max] = keywords.map(|keyword| schema.take(keyword));
    let limit = |node: Option<Node<'_>>| match node.map(|node| node.as_decimal()?.to_u64()) {
        Some(Some(limit)) => Ok(Some(Literal::u64_unsuffixed(limit))),
        Some(None) => Err(schema.error(format!("a limit on {unit} must be a whole number"))),
        None => Ok(None),
    };
    let (range, words) = match (limit(min)?, limit(max)?) {
        (Some(min), Some(max)) => (quote!(#min..=#max), format!("{min} to {max}")),
        (Some(min), None) => (quote!(#min..), format!("{min} or more")),
        (None, Some(max)) => (quote!(..=#max), format!("at most {max}")),
        (None, None) => return Ok(ty),
    };
    Ok(bounded(ty, &quote!((#range).contains(&#size)), &format!("{words} {unit}")))
}

fn bounded(ty: Type, test: &TokenStream, expected: &str) -> Type {
    let decoded = ty.decode();
    Type { checked: Some(quote!(bounded(value, #decoded?, #test, #expected))), ..ty }
}
