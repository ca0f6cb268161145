//! Tells what a file is from its start, and names the cause when it is nearly evidence.

use std::collections::BTreeMap;
use std::fmt;

use behalf_json::Excerpt;
use serde::Deserializer as _;
use serde::de::{IgnoredAny, MapAccess, Visitor};

use super::{disclosure, proof};
use crate::Input;

/// Files that are told by their first bytes.
const MAGIC: [(&[u8], &str); 10] = [
    (b"\x1f\x8b", "this is a gzip file: decompress it first, as in `zcat FILE | behalf verify -`"),
    (b"\x28\xb5\x2f\xfd", "this is a zstd file: decompress it first"),
    (b"\xfd7zXZ", "this is an xz file: decompress it first"),
    (b"BZh", "this is a bzip2 file: decompress it first"),
    (b"PK\x03\x04", "this is a zip archive: unpack it first"),
    (b"{\0", "this is UTF-16 or UTF-32 with no byte-order mark: convert it to UTF-8"),
    (b"\0", "this is binary data, or UTF-16 with no byte-order mark: evidence is JSON in UTF-8"),
    (
        b"[",
        "this is a JSON array, but an export has one JSON object a line: use the file as it was exported",
    ),
    (b"c2sp.org/tlog-proof", "this is a bare tlog-proof, which lacks the entry that it proves"),
    (
        b"version https://git-lfs",
        "this is a Git LFS pointer, not the file itself: run `git lfs pull`",
    ),
];

const TELLING_MEMBERS: [&str; 13] = [
    "hops",
    "signatures",
    "kind",
    "v",
    "format",
    "tokens",
    "keys",
    "payload",
    "payloadType",
    "schema_version",
    "emitters",
    "logs",
    "kty",
];

/// The telling members of the first object, as far as it can be read. Only `kind` and `v` keep
/// their values.
#[derive(Default)]
struct Members(BTreeMap<String, String>);

impl Members {
    fn of(start: &[u8]) -> Self {
        let mut members = Self::default();
        // An error only ends the look: the start of a file need not be whole JSON.
        let _ = serde_json::Deserializer::from_slice(start).deserialize_map(&mut members);
        members
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn is_header(&self) -> bool {
        self.value("kind") == Some("header") && self.has("format")
    }
}

impl<'de> Visitor<'de> for &mut Members {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while !self.is_header()
            && let Some(name) = map.next_key::<String>()?
        {
            let keeps_value = name == "kind" || name == "v";
            let kept = TELLING_MEMBERS.contains(&&*name).then(|| self.0.entry(name).or_default());
            match kept.filter(|_| keeps_value) {
                Some(value) => {
                    let raw = map.next_value::<&serde_json::value::RawValue>()?;
                    *value = serde_json::from_str(raw.get()).unwrap_or_default();
                }
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

pub(super) fn is_export(start: &[u8]) -> bool {
    Members::of(start).is_header()
}

pub(super) fn identify(start: &[u8]) -> Result<Input, String> {
    let start = start.trim_ascii_start();
    if let Some((_, cause)) = MAGIC.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err((*cause).into());
    }
    let members = Members::of(start);
    let first_line = start.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let cause = match (members.value("kind"), members.value("v")) {
        _ if members.is_header() && !Members::of(first_line).is_header() => {
            "this export was re-indented, as jq does. Each record must stay on one line with its signed bytes \
             unchanged: use the file as it was exported"
        }
        _ if members.is_header() => return Ok(Input::Export),
        (_, Some(proof::FORMAT)) => return Ok(Input::Proof),
        (_, Some(disclosure::FORMAT)) => return Ok(Input::Disclosure),
        (Some("leaf" | "head"), None) if !members.has("signatures") => {
            "this is part of an export: its first line, the header, is missing"
        }
        _ if members.has("schema_version") && members.has("hops") => {
            "this is a chain file, which records no action: give it with --chain"
        }
        _ if members.has("schema_version") && !members.has("payloadType") => {
            "this is a bare receipt, which has no signature: verify the envelope or export that holds it"
        }
        _ if members.has("payload") || members.has("payloadType") => return Ok(Input::Envelope),
        (_, Some(other)) => {
            return Err(format!("this version does not read the format {}", Excerpt(other)));
        }
        // A header may be too long for its `kind` to have been reached.
        _ if members.has("format")
            || members.has("tokens")
            || members.value("kind") == Some("header") =>
        {
            return Ok(Input::Export);
        }
        _ if start.starts_with(b"{") && first_line.len() > super::MAX_ENVELOPE_BYTES => {
            return Ok(Input::Export);
        }
        _ if ["emitters", "logs", "keys", "kty"].iter().any(|name| members.has(name)) => {
            "this is a trust or key file, not evidence: give it with --trust or --keys"
        }
        _ if start.is_empty() => "the file is empty",
        _ if str::from_utf8(start).is_ok_and(|text| text.contains("\n\n— ")) => {
            "this is a checkpoint: verify the folder that holds it"
        }
        _ if start.starts_with(b"{") => {
            "this is JSON, whole or cut short, but not an export, envelope, proof or disclosure"
        }
        _ => "this is not JSON, so it is not an export, envelope, proof or disclosure",
    };
    Err(cause.into())
}
