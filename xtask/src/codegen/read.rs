//! From a schema to the types that hold exactly its values.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use behalf_json::{Kind, Node};
use proc_macro2::Ident;
use quote::{format_ident, quote};

use super::keywords::Keywords;
use super::model::{Definition, Field, Module, Shape, Struct, Type, Variant};
use super::names::{self, Place};
use super::pattern::{self, Pattern};
use super::{bounds, rules};

const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

pub(super) fn module(root: Node<'_>) -> Result<Module> {
    let mut reader = Reader { root, definitions: Vec::new(), referenced: HashMap::new() };
    let version = Keywords::read(root, root, |schema| reader.receipt(schema))?;
    Ok(Module { version, definitions: reader.definitions })
}

struct Reader<'a> {
    root: Node<'a>,
    definitions: Vec<Definition>,
    /// The entries of `$defs` met so far; `None` while one is being read.
    referenced: HashMap<String, Option<Type>>,
}

impl<'a> Reader<'a> {
    /// Reads the top-level schema, and gives its `schema_version`.
    fn receipt(&mut self, schema: &mut Keywords<'a>) -> Result<String> {
        schema.take("$id");
        for (keyword, wanted) in [("$schema", DIALECT), ("type", "object")] {
            if schema.take_string(keyword)?.as_deref() != Some(wanted) {
                return Err(schema.error(format!("`{keyword}` must be {wanted:?}")));
            }
        }
        let receipt = self.structure(schema, format_ident!("{}", names::ROOT))?;
        for (name, _) in schema.take_members("$defs")? {
            self.reference(schema, &format!("#/$defs/{name}"))?;
        }
        match rules::find(schema, &receipt.fields, "schema_version")? {
            Field { required: true, ty: Type { shape: Shape::Word(version), .. }, .. } => {
                Ok(version.clone())
            }
            _ => Err(schema.error("`schema_version` must be a required string `const`")),
        }
    }

    fn type_at(&mut self, node: Node<'a>, place: Place<'_>) -> Result<Type> {
        Keywords::read(self.root, node, |schema| {
            if let Some(target) = schema.take_string("$ref")? {
                return self.reference(schema, &target);
            }
            let declared = schema.take_string("type")?;
            if let Some(value) = schema.take("const") {
                let shape = constant(schema, value, declared.as_deref())?;
                return self.define(schema, place, shape);
            }
            match declared.as_deref() {
                None | Some("string") if schema.peek("enum").is_some() => {
                    let shape = Shape::Enum(variants(schema)?);
                    self.define(schema, place, shape)
                }
                Some("string") => self.string(schema, place),
                Some("integer") => integer(schema),
                Some("number") => bounds::range(schema, Type::named("Decimal", Shape::Convertible)),
                Some("boolean") => Ok(Type::named("bool", Shape::Other)),
                Some("array") => self.array(schema, place),
                Some("object") => {
                    let object = self.object(schema, place)?;
                    bounds::members(schema, object)
                }
                Some(other) => Err(schema.error(format!("the type `{other}` is not handled"))),
                None => Err(schema.error("only a `type`, `enum`, `const` or `$ref` is handled")),
            }
        })
    }

    fn reference(&mut self, schema: &Keywords<'a>, target: &str) -> Result<Type> {
        let entry = |name| Some((name, self.root.get("$defs")?.get(name)?));
        let (member, node) = (target.strip_prefix("#/$defs/").and_then(entry))
            .ok_or_else(|| schema.error(format!("{target:?} is not an entry of `$defs`")))?;
        if let Some(met) = self.referenced.get(member) {
            return met.clone().ok_or_else(|| schema.error("a recursive `$ref` is not handled"));
        }
        self.referenced.insert(member.into(), None);
        let ty = self.type_at(node, Place { owner: names::ROOT, member, element: false })?;
        self.referenced.insert(member.into(), Some(ty.clone()));
        Ok(ty)
    }

    fn string(&mut self, schema: &mut Keywords<'a>, place: Place<'_>) -> Result<Type> {
        let ty = if let Some(text) = schema.take_string("pattern")? {
            match (pattern::known_type(&text), Pattern::parse(&text)) {
                (Some(name), _) => Type::named(name, Shape::Other),
                (None, Some(pattern)) => self.define(schema, place, Shape::Pattern(pattern))?,
                _ => return Err(schema.error("only a pattern `^prefix[class]{n,m}$` is handled")),
            }
        } else if schema.peek("format").is_some_and(|format| format.is_str("date-time")) {
            schema.take("format");
            Type::named("Timestamp", Shape::Other)
        } else {
            Type::named("String", Shape::Convertible)
        };
        bounds::length(schema, ty)
    }

    fn array(&mut self, schema: &mut Keywords<'a>, place: Place<'_>) -> Result<Type> {
        let node = schema.take("items").ok_or_else(|| schema.error("an array needs `items`"))?;
        let Type { rust, checked, .. } = self.type_at(node, Place { element: true, ..place })?;
        let checked = checked.map(|item| quote!(items(value, |value| #item)));
        bounds::items(schema, Type { rust: quote!(Vec<#rust>), checked, shape: Shape::Other })
    }

    fn object(&mut self, schema: &mut Keywords<'a>, place: Place<'_>) -> Result<Type> {
        let others = schema.peek(others_keyword(schema));
        let is_closed = others.and_then(Node::as_bool) == Some(false);
        if is_closed || schema.peek("properties").is_some() {
            let is_free = |name: &Ident| self.definitions.iter().all(|other| other.name != *name);
            let name = place.candidates(None).into_iter().find(is_free);
            let name = name.ok_or_else(|| schema.error(NAMES_TAKEN))?;
            let shape = Shape::Struct(self.structure(schema, name.clone())?);
            return Ok(Type::named(&name.to_string(), shape));
        }
        let values = schema.take(others_keyword(schema));
        let Some(node) = values.filter(|node| node.as_bool().is_none()) else {
            return Ok(Type::named("Raw", Shape::Other));
        };
        let Type { rust, checked, .. } = self.type_at(node, Place { element: true, ..place })?;
        let checked = checked.map(|entry| quote!(entries(value, |value| #entry)));
        Ok(Type { rust: quote!(BTreeMap<String, #rust>), checked, shape: Shape::Other })
    }

    fn structure(&mut self, schema: &mut Keywords<'a>, name: Ident) -> Result<Rc<Struct>> {
        // The entry is made first, so that a struct precedes the types of its fields.
        let (position, owner) = (self.definitions.len(), name.to_string());
        let description = schema.description();
        self.definitions.push(Definition { name, description, uses: vec![], shape: Shape::Other });

        let others = schema.take(others_keyword(schema));
        let open = others.map_or(Some(true), Node::as_bool).ok_or_else(|| {
            schema.error("beside `properties`, other members can only be allowed or forbidden")
        })?;
        let required = schema.take_strings("required")?;
        let mut fields: Vec<Field> = Vec::new();
        for (member, node) in schema.take_members("properties")? {
            let is_free = |name: &Ident| {
                !(open && name == names::OTHER) && fields.iter().all(|field| field.name != *name)
            };
            let name = names::field(&member).filter(is_free);
            fields.push(Field {
                name: name.ok_or_else(|| schema.error_at(node, "no Rust name is free for this"))?,
                description: node.get("description").and_then(Node::as_str).map(Into::into),
                required: required.iter().any(|required| *required == member),
                ty: self.type_at(node, Place { owner: &owner, member: &member, element: false })?,
                member: member.into(),
            });
        }
        required.iter().try_for_each(|member| rules::find(schema, &fields, member).map(drop))?;

        let structure = Rc::new(Struct { rules: rules::read(schema, &fields)?, fields, open });
        if let Some(definition) = self.definitions.get_mut(position) {
            definition.shape = Shape::Struct(Rc::clone(&structure));
        }
        Ok(structure)
    }

    /// Names a scalar type, sharing an earlier one of the same name and values.
    fn define(&mut self, schema: &Keywords<'a>, place: Place<'_>, shape: Shape) -> Result<Type> {
        for name in place.candidates(Some(&shape)) {
            let ty = Type::named(&name.to_string(), shape.clone());
            match self.definitions.iter_mut().find(|other| other.name == name) {
                Some(other) if other.shape.is_same(&shape) => other.uses.push(place.label()),
                Some(_) => continue,
                None => {
                    let (description, uses) = (schema.description(), vec![place.label()]);
                    self.definitions.push(Definition { name, description, uses, shape });
                }
            }
            return Ok(ty);
        }
        Err(schema.error(NAMES_TAKEN))
    }
}

const NAMES_TAKEN: &str = "every name for this type is taken: move it to `$defs` under a new one";

/// The keyword that rules on unlisted members. The two mean the same here, because a rule may
/// only mention listed members.
fn others_keyword(schema: &Keywords<'_>) -> &'static str {
    match schema.peek("additionalProperties") {
        Some(_) => "additionalProperties",
        None => "unevaluatedProperties",
    }
}

fn integer(schema: &mut Keywords<'_>) -> Result<Type> {
    let unsigned = schema.peek("minimum").is_some_and(|minimum| minimum.raw() == "0");
    if unsigned {
        schema.take("minimum");
    }
    let name = if unsigned { "Unsigned" } else { "Integer" };
    bounds::range(schema, Type::named(name, Shape::Convertible))
}

fn constant(schema: &Keywords<'_>, value: Node<'_>, declared: Option<&str>) -> Result<Shape> {
    let whole = value.as_decimal().and_then(|number| number.to_i64());
    match (value.as_str(), whole, declared) {
        (Some(word), _, None | Some("string")) => Ok(Shape::Word(word.into())),
        (_, Some(whole), None | Some("integer" | "number")) => {
            Ok(Shape::Literal(whole.to_string()))
        }
        (_, _, None | Some("boolean")) if value.kind() == Kind::Bool => {
            Ok(Shape::Literal(value.raw().into()))
        }
        _ => Err(schema.error("a `const` must be a string, integer or boolean of its `type`")),
    }
}

fn variants(schema: &mut Keywords<'_>) -> Result<Vec<Variant>> {
    let mut variants: Vec<Variant> = Vec::new();
    for value in schema.take_strings("enum")? {
        let name = names::variant(&value).filter(|name| variants.iter().all(|v| v.name != *name));
        let name =
            name.ok_or_else(|| schema.error(format!("no Rust name is free for {value:?}")))?;
        variants.push(Variant { name, value });
    }
    if variants.is_empty() {
        return Err(schema.error("an `enum` needs a value"));
    }
    Ok(variants)
}
