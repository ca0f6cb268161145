//! From the model to Rust tokens.

mod scalars;
mod structs;

use anyhow::{Context, Result};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::model::{Definition, Module, Shape};
use super::source::{docs, escape};

/// The module for one version.
pub(super) fn module(Module { version, definitions }: &Module) -> TokenStream {
    let summary = format!(" The receipt whose `schema_version` is `{version}`.");
    let mut definitions = definitions.iter().map(definition);
    let receipt = definitions.next();
    quote! {
        #![doc = #summary]

        #receipt

        impl Receipt {
            /// The `schema_version` of every receipt of this type.
            pub const SCHEMA_VERSION: &str = #version;
        }

        document!(Receipt, Receipt::SCHEMA_VERSION);

        #(#definitions)*
    }
}

fn definition(Definition { name, description, uses, shape }: &Definition) -> TokenStream {
    let description = description.as_deref().map(escape);
    // One member's description would mislead on a type that several members share.
    let scalar_docs = |lead: &str| {
        let summary = format!("{lead} `{}`.", uses.join("`, `"));
        let detail = description.as_ref().filter(|_| uses.len() == 1);
        docs(&detail.map_or(summary.clone(), |detail| format!("{summary} {detail}")))
    };
    let (docs, item) = match shape {
        Shape::Struct(structure) => {
            let words = heck::AsSnakeCase(name.to_string());
            let text = description.clone().unwrap_or_else(|| format!("One `{words}` object."));
            (docs(&text), structs::definition(name, structure))
        }
        Shape::Enum(variants) => (scalar_docs("The values of"), scalars::choice(name, variants)),
        Shape::Word(word) => (scalar_docs("The only value of"), scalars::word(name, word)),
        Shape::Literal(json) => (scalar_docs("The only value of"), scalars::literal(name, json)),
        Shape::Pattern(pattern) => (scalar_docs("The text of"), scalars::pattern(name, pattern)),
        Shape::Convertible | Shape::Other => return TokenStream::new(),
    };
    quote!(#docs #item)
}

/// The parent of the versions' modules. `numbers` ascend.
pub(super) fn index(numbers: &[u32]) -> Result<TokenStream> {
    let modules: Vec<_> = numbers.iter().map(|number| format_ident!("v{number}")).collect();
    let variants: Vec<_> = numbers.iter().map(|number| format_ident!("V{number}")).collect();
    let docs = numbers.iter().map(|number| format!(" Version {number}."));
    let first = variants.first().context("schemas/ holds no schema")?;
    let dispatch = modules.iter().zip(&variants).skip(1).map(|(module, variant)| {
        quote! {
            if node.get("schema_version").is_some_and(|v| v.is_str(#module::Receipt::SCHEMA_VERSION)) {
                return Decode::decode(node).map(Self::#variant);
            }
        }
    });
    Ok(quote! {
        #(pub mod #modules;)*

        /// A receipt of any version that this build knows, chosen by its `schema_version`.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize)]
        #[serde(untagged)]
        #[non_exhaustive]
        #[allow(clippy::large_enum_variant)]
        pub enum AnyReceipt {
            #(#[doc = #docs] #variants(#modules::Receipt),)*
        }

        impl AnyReceipt {
            /// The receipt's `schema_version`.
            pub fn schema_version(&self) -> &'static str {
                match self {
                    #(Self::#variants(_) => #modules::Receipt::SCHEMA_VERSION,)*
                }
            }
        }

        impl Decode for AnyReceipt {
            fn decode(node: Node<'_>) -> Decoded<'_, Self> {
                #(#dispatch)*
                Decode::decode(node).map(Self::#first)
            }
        }

        document!(AnyReceipt, #(#modules::Receipt::SCHEMA_VERSION),*);
    })
}
