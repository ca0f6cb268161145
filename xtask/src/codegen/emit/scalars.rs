//! Enums, constants and patterned strings.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use crate::codegen::model::Variant;
use crate::codegen::pattern::Pattern;

pub(super) fn choice(name: &Ident, variants: &[Variant]) -> TokenStream {
    let names: Vec<_> = variants.iter().map(|variant| &variant.name).collect();
    let values = variants.iter().map(|variant| &variant.value);
    let docs = variants.iter().map(|variant| format!(" `{}`", variant.value));
    let count = Literal::usize_unsuffixed(variants.len());
    quote! {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum #name {
            #(#[doc = #docs] #names,)*
        }

        impl #name {
            /// Every value, in the schema's order.
            pub const ALL: [Self; #count] = [#(Self::#names),*];

            /// The value as a receipt spells it.
            pub const fn as_str(self) -> &'static str {
                match self {
                    #(Self::#names => #values,)*
                }
            }
        }

        vocabulary!(#name, #name::ALL);
    }
}

pub(super) fn word(name: &Ident, word: &str) -> TokenStream {
    quote! {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct #name;

        impl #name {
            /// The value as a receipt spells it.
            pub const fn as_str(self) -> &'static str {
                #word
            }
        }

        vocabulary!(#name, [#name]);
    }
}

pub(super) fn literal(name: &Ident, json: &str) -> TokenStream {
    let serialize = match json.parse().map(Literal::i64_unsuffixed) {
        Ok(whole) => quote!(serialize_i64(#whole)),
        Err(_) => {
            let truth = json == "true";
            quote!(serialize_bool(#truth))
        }
    };
    quote! {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct #name;

        impl Decode for #name {
            fn decode(node: Node<'_>) -> Decoded<'_, Self> {
                bounded(node, Self, node.to_value().to_string() == #json, #json)
            }
        }

        impl Serialize for #name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.#serialize
            }
        }
    }
}

pub(super) fn pattern(name: &Ident, Pattern { text, test }: &Pattern) -> TokenStream {
    let expected = format!("a string that matches {text}");
    quote! {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct #name(Box<str>);

        impl #name {
            /// The text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for #name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                let fits = #test;
                fits.then(|| Self(text.into())).ok_or(ParseError::new(#expected))
            }
        }

        text!(#name);
    }
}
