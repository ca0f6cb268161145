//! Rust names for what a schema names.

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::Ident;
use quote::format_ident;

use super::model::Shape;

/// The type of a whole document.
pub(super) const ROOT: &str = "Receipt";

/// The field of an open object that holds the members the schema does not list.
pub(super) const OTHER: &str = "other";

/// Better names than the rules below give, by owner and member. No entry is needed to compile.
const RENAMED: [(&str, &str, &str); 7] = [
    ("Attribution", "verification", "Status"),
    ("Emitter", "surface", "Surface"),
    ("FieldDigestManifest", "fields", "FieldDigest"),
    ("Hop", "attenuation_flag", "AttenuationFlag"),
    ("PayloadSlot", "custody", "Custody"),
    ("PayloadSlot", "state", "SlotState"),
    ("Verification", "status", "Status"),
];

/// What generated code may refer to, and the module it comes from.
pub(super) const IMPORTS: [(&str, &[&str]); 8] = [
    ("std::collections", &["BTreeMap"]),
    ("std::str", &["FromStr"]),
    ("behalf_digest", &["Digest", "Thumbprint"]),
    ("behalf_json", &["Decimal", "Node", "Raw"]),
    ("serde", &["Serialize", "Serializer"]),
    (
        "crate::decode",
        &[
            "Decode", "Decoded", "Fault", "Member", "Object", "bounded", "entries", "items",
            "required",
        ],
    ),
    ("crate::macros", &["document", "text", "vocabulary"]),
    ("crate", &["Integer", "OpenMembers", "ParseError", "ReceiptId", "Timestamp", "Unsigned"]),
];

/// Names from the prelude, and from the crate's root, that a generated type must not hide.
const IN_SCOPE: &str = "AnyReceipt Box BuildError Builder Default Err Error From Into Iterator \
                        None Ok Option Reason Receipt Result Self Some String Vec";

/// Variables and functions that a decoder uses, beside one variable for each member.
const IN_DECODER: &str = "bounded entries items key members object required this value";

/// Where a schema stands, which decides what its type is called.
#[derive(Clone, Copy)]
pub(super) struct Place<'p> {
    /// The struct that has the member; [`ROOT`] for an entry of `$defs`.
    pub(super) owner: &'p str,
    pub(super) member: &'p str,
    /// Whether the schema describes each element of the member.
    pub(super) element: bool,
}

impl Place<'_> {
    /// Names for a type, best first. `shape` is `None` for a struct.
    pub(super) fn candidates(self, shape: Option<&Shape>) -> Vec<Ident> {
        let Self { owner, member, element } = self;
        let short = if element { singular(member) } else { member.into() }.to_upper_camel_case();
        let long = format!("{owner}{short}");
        let renamed = RENAMED.iter().find(|entry| (entry.0, entry.1) == (owner, member));
        let word = match shape {
            Some(Shape::Word(word)) if word.chars().all(char::is_alphabetic) => {
                Some(word.to_upper_camel_case())
            }
            _ => None,
        };
        // Alone, a scalar's member name (`kind`, `status`) says too little.
        let short = (shape.is_none() || owner == ROOT).then_some(short);
        let derived = [word, short, Some(long)].into_iter().flatten().filter(|name| is_free(name));
        let names = renamed.map(|entry| entry.2.to_owned()).into_iter().chain(derived);
        names.filter_map(|name| syn::parse_str(&name).ok()).collect()
    }

    /// The place as documentation names it.
    pub(super) fn label(self) -> String {
        match self.owner {
            ROOT => self.member.into(),
            owner => format!("{}.{}", owner.to_snake_case(), self.member),
        }
    }
}

fn is_free(name: &str) -> bool {
    let imported = IMPORTS.iter().flat_map(|(_, names)| names.iter().copied());
    let mut taken = IN_SCOPE.split(' ').chain(imported).chain(RENAMED.map(|entry| entry.2));
    taken.all(|taken| taken != name)
}

fn singular(plural: &str) -> String {
    match (plural.strip_suffix("ies"), plural.strip_suffix('s')) {
        (Some(stem), _) => format!("{stem}y"),
        (_, Some(stem)) if !stem.ends_with(['s', 'u']) => stem.into(),
        _ => format!("{plural}_item"),
    }
}

pub(super) fn field(member: &str) -> Option<Ident> {
    let name = if member == "ref" { "reference".into() } else { member.to_snake_case() };
    let spellings = [name.clone(), format!("r#{name}"), format!("{name}_"), format!("_{name}")];
    spellings.iter().find_map(|spelling| syn::parse_str(spelling).ok())
}

pub(super) fn variant(value: &str) -> Option<Ident> {
    let name = value.to_upper_camel_case();
    syn::parse_str(&name).or_else(|_| syn::parse_str(&format!("Value{name}"))).ok()
}

/// The variable that holds `field` while its struct is decoded.
pub(super) fn variable(field: &Ident) -> Ident {
    let clashes = IN_DECODER.split(' ').any(|name| field == name);
    if clashes { format_ident!("{field}_") } else { field.clone() }
}
