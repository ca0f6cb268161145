//! Structs, with their constructors and decoders.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;

use crate::codegen::model::{Field, Rule, Shape, Struct};
use crate::codegen::names;
use crate::codegen::source::{docs, escape};

/// Past this many, Clippy objects to a function's parameters.
const MANY_PARAMETERS: usize = 7;

pub(super) fn definition(name: &Ident, structure: &Struct) -> TokenStream {
    let fields = structure.fields.iter().map(declaration);
    let other = other(structure).into_iter();
    let default = structure.fields.iter().all(is_implied).then(|| quote!(Default,));
    let constructor = constructor(structure);
    let decoder = decoder(structure);
    quote! {
        #[derive(Clone, Debug, #default PartialEq, Eq, Serialize)]
        pub struct #name {
            #(#fields,)*
            #(
                /// The members that the schema does not list, verbatim.
                #[serde(flatten)]
                pub #other: OpenMembers,
            )*
        }

        impl #name {
            #constructor
        }

        impl Object for #name {
            #decoder
        }
    }
}

fn other(structure: &Struct) -> Option<Ident> {
    structure.open.then(|| format_ident!("{}", names::OTHER))
}

/// Whether a constructor can fill the field in unasked.
fn is_implied(field: &Field) -> bool {
    !field.required || field.ty.shape.is_constant()
}

fn declaration(Field { member, name, description, required, ty }: &Field) -> TokenStream {
    let fallback = || format!("The `{member}` member.");
    let docs = docs(&description.as_deref().map_or_else(fallback, escape));
    let rename = (name.unraw() != member).then(|| quote!(#[serde(rename = #member)]));
    let ty = &ty.rust;
    if *required {
        return quote!(#docs #rename pub #name: #ty);
    }
    quote!(#docs #rename #[serde(skip_serializing_if = "Option::is_none")] pub #name: Option<#ty>)
}

fn constructor(structure: &Struct) -> TokenStream {
    let (mut parameters, mut values) = (Vec::new(), Vec::new());
    for Field { name, required, ty, .. } in &structure.fields {
        let rust = &ty.rust;
        values.push(match &ty.shape {
            _ if !required => quote!(#name: None),
            shape if shape.is_constant() => quote!(#name: #rust),
            Shape::Convertible => {
                parameters.push(quote!(#name: impl Into<#rust>));
                quote!(#name: #name.into())
            }
            _ => {
                parameters.push(quote!(#name: #rust));
                quote!(#name)
            }
        });
    }
    values.extend(other(structure).map(|other| quote!(#other: OpenMembers::default())));
    let allow =
        (parameters.len() > MANY_PARAMETERS).then(|| quote!(#[allow(clippy::too_many_arguments)]));
    quote! {
        /// A value with only the required members.
        #allow
        pub fn new(#(#parameters),*) -> Self {
            Self { #(#values),* }
        }
    }
}

fn decoder(structure: &Struct) -> TokenStream {
    let (mut variables, mut arms, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for Field { member, name, required, ty, .. } in &structure.fields {
        let (variable, decode) = (names::variable(name), ty.decode());
        variables.push(quote!(let mut #variable = None;));
        arms.push(quote!(#member => #variable = Some(#decode?)));
        values.push(match required {
            true => quote!(#name: required(#variable, object, #member)?),
            false if variable == *name => quote!(#name),
            false => quote!(#name: #variable),
        });
    }
    if let Some(other) = other(structure) {
        variables.push(quote!(let mut #other = OpenMembers::default();));
        arms.push(quote!(_ => #other.push_unique(key, value)));
        values.push(quote!(#other));
    } else {
        arms.push(quote!(_ => return Err(Fault::unknown_member(value))));
    }
    let this = quote!(Self { #(#values),* });
    let rules = structure.rules.iter().map(|Rule { broken, path, when }| {
        quote!(if #broken { return Err(Fault::missing_when(object, &[#(#path),*], #when)); })
    });
    let result = match structure.rules.is_empty() {
        true => quote!(Ok(#this)),
        false => quote!(let this = #this; #(#rules)* Ok(this)),
    };
    let uses_object = !structure.rules.is_empty() || structure.fields.iter().any(|f| f.required);
    let object = if uses_object { quote!(object) } else { quote!(_) };
    quote! {
        fn from_members<'a>(
            #object: Node<'a>,
            members: impl Iterator<Item = Member<'a>>,
        ) -> Decoded<'a, Self> {
            #(#variables)*
            for (key, value) in members {
                match &*key {
                    #(#arms,)*
                }
            }
            #result
        }
    }
}
