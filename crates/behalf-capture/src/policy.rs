use std::io::Read;

use behalf_json::Excerpt;
use behalf_receipt::Digest;
use globset::{Glob, GlobSet};
use serde::Deserialize;

const VERSION: &str = "behalf.sh/tool-policy/v1";
const DEFAULT_FILE: &str = r#"{"version":"behalf.sh/tool-policy/v1","default":"low","rules":[]}"#;
const DEFAULT_CLASS: &str = "low";

/// The tool policy: each tool's risk class, and what is kept of its calls.
#[derive(Clone, Debug)]
pub struct Policy {
    file: Vec<u8>,
    digest: Digest,
    globs: GlobSet,
    rules: Vec<Rule>,
    default_class: String,
}

/// Why a policy file was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// It is not text.
    #[error("it is not text in UTF-8, or in UTF-16 with a byte-order mark")]
    NotText,
    /// It is not JSON, or a member is unknown, repeated or of the wrong form.
    #[error(transparent)]
    Shape(#[from] serde_json::Error),
    /// It is of another version.
    #[error("its version is {}, not \"{VERSION}\"", Excerpt(.0))]
    Version(String),
    /// A pattern is not a glob.
    #[error(transparent)]
    Pattern(#[from] globset::Error),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyFile {
    version: String,
    default: String,
    #[serde(default)]
    rules: Vec<Rule>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pattern: String,
    class: Option<String>,
    pub(crate) target_arg: Option<String>,
    pub(crate) subject_arg: Option<String>,
    #[serde(default)]
    pub(crate) outcome_fields: Vec<String>,
    custody: Option<Custody>,
}

/// The part of the custody enum that a policy can choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Custody {
    CustomerHeld,
    DroppedWithDigest,
}

impl Rule {
    fn drops(&self) -> bool {
        self.custody == Some(Custody::DroppedWithDigest)
    }
}

impl Policy {
    /// Reads a policy file. Its digest is that of these exact bytes.
    pub fn from_json(file: impl Into<Vec<u8>>) -> Result<Self, PolicyError> {
        let (file, mut text) = (file.into(), String::new());
        behalf_json::as_utf8(file.as_slice())
            .read_to_string(&mut text)
            .map_err(|_| PolicyError::NotText)?;
        let PolicyFile { version, default, rules } = serde_json::from_str(&text)?;
        if version != VERSION {
            return Err(PolicyError::Version(version));
        }
        let globs = GlobSet::new(
            rules.iter().map(|rule| Glob::new(&rule.pattern)).collect::<Result<Vec<_>, _>>()?,
        )?;
        Ok(Self { digest: Digest::of(&file), file, globs, rules, default_class: default })
    }

    /// The file's bytes, which are kept as a blob so that a risk class can be audited.
    pub fn as_bytes(&self) -> &[u8] {
        &self.file
    }

    /// Their digest: a receipt's `risk_policy_digest`.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The risk class of a tool.
    pub fn class(&self, tool: &str) -> &str {
        self.rule(tool).and_then(|rule| rule.class.as_ref()).unwrap_or(&self.default_class)
    }

    /// Whether a tool's `amount` and `currency` reach its receipt, where a ceiling can be checked.
    pub fn copies_amount(&self, tool: &str) -> bool {
        let copies = |field| {
            self.rule(tool).is_some_and(|rule| rule.outcome_fields.iter().any(|own| own == field))
        };
        copies("amount") && copies("currency")
    }

    /// Whether a tool's payloads are not kept.
    pub(crate) fn drops(&self, tool: &str) -> bool {
        self.rule(tool).is_some_and(Rule::drops)
    }

    #[cfg(feature = "home")]
    pub(crate) fn drops_anything(&self) -> bool {
        self.rules.iter().any(Rule::drops)
    }

    /// The first rule that matches.
    pub(crate) fn rule(&self, tool: &str) -> Option<&Rule> {
        self.rules.get(self.globs.matches(tool).into_iter().min()?)
    }
}

/// Every tool is `low`, and everything is kept.
impl Default for Policy {
    fn default() -> Self {
        Self {
            file: DEFAULT_FILE.into(),
            digest: Digest::of(DEFAULT_FILE),
            globs: GlobSet::empty(),
            rules: Vec::new(),
            default_class: DEFAULT_CLASS.into(),
        }
    }
}
