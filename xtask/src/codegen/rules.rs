//! `if`/`then`: members that are required when other members are present or have some value.

use anyhow::Result;
use proc_macro2::TokenStream;
use quote::quote;

use super::keywords::Keywords;
use super::model::{Field, Rule, Shape};

/// The rules of an object with these fields, from its own `if` and those under `allOf`.
pub(super) fn read(schema: &mut Keywords<'_>, fields: &[Field]) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for part in schema.take_items("allOf")? {
        rules.extend(schema.nested(part, |part| read(part, fields))?);
    }
    let Some(test) = schema.take("if") else { return Ok(rules) };
    let then = schema.take("then").ok_or_else(|| schema.error("`if` needs a `then`"))?;
    let (tests, words): (Vec<_>, Vec<_>) =
        schema.nested(test, |test| conditions(test, fields))?.into_iter().unzip();
    for (lacks, path) in schema.nested(then, |then| demands(then, fields, &quote!(this)))? {
        rules.push(Rule { broken: quote!(#(#tests &&)* #lacks), path, when: words.join(" and ") });
    }
    Ok(rules)
}

/// The parts of an `if`, each as an expression and in words.
fn conditions(schema: &mut Keywords<'_>, fields: &[Field]) -> Result<Vec<(TokenStream, String)>> {
    let mut parts = Vec::new();
    for member in schema.take_strings("required")? {
        if let Field { required: false, name, .. } = find(schema, fields, &member)? {
            parts.push((quote!(this.#name.is_some()), format!("`{member}` is present")));
        }
    }
    for (member, node) in schema.take_members("properties")? {
        let field = find(schema, fields, &member)?;
        parts.push(schema.nested(node, |values| has_value(values, field))?);
    }
    if parts.is_empty() {
        return Err(schema.error("this condition always holds: use `required` instead"));
    }
    Ok(parts)
}

fn has_value(schema: &mut Keywords<'_>, field: &Field) -> Result<(TokenStream, String)> {
    let Field { member, name, ty, .. } = field;
    let values = match schema.take_string("const")? {
        Some(value) => vec![value],
        None => schema.take_strings("enum")?,
    };
    let (Shape::Enum(variants), false) = (&ty.shape, values.is_empty()) else {
        return Err(schema.error("a condition must compare an enum with `const` or `enum`"));
    };
    let mut patterns = Vec::new();
    for value in &values {
        let variant = variants.iter().find(|variant| variant.value == *value);
        let variant =
            variant.ok_or_else(|| schema.error(format!("{value:?} is not in the enum")))?;
        let (ty, variant) = (&ty.rust, &variant.name);
        patterns.push(quote!(#ty::#variant));
    }
    let words = format!("`{member}` is `{}`", values.join("` or `"));
    Ok(match (field.required, &*patterns) {
        (true, [only]) => (quote!(this.#name == #only), words),
        (true, _) => (quote!(matches!(this.#name, #(#patterns)|*)), words),
        // `properties` holds for a member that is not there.
        (false, _) => {
            (quote!(matches!(this.#name, None | Some(#(#patterns)|*))), words + " or absent")
        }
    })
}

/// What a `then` requires of `owner`: an expression for each member's absence, and its path.
fn demands(
    schema: &mut Keywords<'_>,
    fields: &[Field],
    owner: &TokenStream,
) -> Result<Vec<(TokenStream, Vec<String>)>> {
    let mut found = Vec::new();
    for member in schema.take_strings("required")? {
        if let Field { required: false, name, .. } = find(schema, fields, &member)? {
            found.push((quote!(#owner.#name.is_none()), vec![member]));
        }
    }
    for (member, node) in schema.take_members("properties")? {
        let Field { name, required, ty, .. } = find(schema, fields, &member)?;
        let Shape::Struct(inner) = &ty.shape else {
            return Err(schema.error_at(node, "`then` can only require members of objects"));
        };
        let place = if *required { quote!(#owner.#name) } else { quote!(#name) };
        for (mut lacks, mut path) in schema.nested(node, |s| demands(s, &inner.fields, &place))? {
            if !required {
                lacks = quote!(#owner.#name.as_ref().is_some_and(|#name| #lacks));
            }
            path.insert(0, member.to_string());
            found.push((lacks, path));
        }
    }
    Ok(found)
}

/// The field for a member that `schema` mentions.
pub(super) fn find<'f>(
    schema: &Keywords<'_>,
    fields: &'f [Field],
    member: &str,
) -> Result<&'f Field> {
    let field = fields.iter().find(|field| field.member == member);
    field.ok_or_else(|| schema.error(format!("`{member}` is not among the object's `properties`")))
}
