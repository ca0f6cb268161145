//! A step's payloads, as they are now.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use behalf_json::Raw;
use behalf_verifier::payload::{Fetched, is_dropped, state};
use behalf_verifier::receipt::{Digest, Kind, PayloadSlot, Receipt, SlotState, Unsigned};
use serde::Serialize;

use crate::error::Result;
use crate::evidence::Loaded;
use crate::index::Key;
use crate::{Evidence, Step};

/// One of a receipt's slots.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Payload {
    /// Its role, such as `input`.
    pub role: Option<String>,
    /// The digest of its bytes.
    pub digest: Digest,
    /// Their number, as recorded.
    pub size: Option<Unsigned>,
    /// What has become of them.
    #[serde(flatten)]
    pub state: State,
}

/// What has become of a payload.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum State {
    /// It is at hand, and hashes right.
    Present {
        /// Its content, unless that was more than was asked for.
        #[serde(flatten)]
        body: Option<Body>,
    },
    /// It is not at hand, and nothing says why.
    Missing,
    /// It was erased.
    Deleted {
        /// The id of the `erasure_notice`.
        cause: Option<String>,
    },
    /// What is at hand was altered, or cannot be read.
    Unreadable {
        /// Which.
        why: String,
    },
    /// It was never kept.
    DroppedAtCapture {
        /// The id of the `policy_change` that said so.
        cause: Option<String>,
    },
}

/// A payload's content.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Body {
    /// JSON, without its white space.
    Json(Raw),
    /// Other UTF-8.
    Text(String),
    /// Any other bytes, in base64.
    Base64(String),
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => {
                text.parse().map_or(Self::Text(text), |json: Raw| Self::Json(json.compact()))
            }
            Err(error) => Self::Base64(STANDARD.encode(error.into_bytes())),
        }
    }
}

/// The content, or a placeholder in brackets. Content that is not JSON is quoted.
impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = |cause: &Option<String>| {
            cause.as_ref().map(|id| format!(" by {id}")).unwrap_or_default()
        };
        match self {
            Self::Present { body: Some(Body::Json(json)) } => json.fmt(f),
            Self::Present { body: Some(Body::Text(text)) } => write!(f, "text {text:?}"),
            Self::Present { body: Some(Body::Base64(text)) } => write!(f, "base64 {text}"),
            Self::Present { body: None } => f.write_str("[present]"),
            Self::Missing => f.write_str("[missing]"),
            Self::Deleted { cause } => write!(f, "[deleted{}]", by(cause)),
            Self::Unreadable { why } => write!(f, "[unreadable: {why}]"),
            Self::DroppedAtCapture { cause } => write!(f, "[dropped-at-capture{}]", by(cause)),
        }
    }
}

impl Evidence {
    /// A step's payloads, with the content of each that has at most `keep` bytes; or of none.
    pub fn payloads(&self, step: &Step, keep: Option<u64>) -> Result<Vec<Payload>> {
        // A later call may have stored the same bytes again, which a notice must not show.
        let is_notice = step.receipt().is_some_and(|receipt| receipt.kind == Kind::ErasureNotice);
        let found = |slot| {
            if is_notice || is_dropped(slot) {
                Fetched::Absent
            } else {
                self.blob(&slot.digest, keep.unwrap_or(0))
            }
        };
        step.slots().map(|slot| self.payload(slot, found(slot), keep)).collect()
    }

    fn payload(&self, slot: &PayloadSlot, found: Fetched, keep: Option<u64>) -> Result<Payload> {
        let notices = if found == Fetched::Absent {
            self.index.tagged(Key::Erased.of(slot.digest.as_bytes()))?
        } else {
            Vec::new()
        };
        let notice = self.load(notices.last().map_or(&[], std::slice::from_ref))?.pop();
        let erases = |it: &&Receipt| {
            it.kind == Kind::ErasureNotice && it.slots().any(|own| own.digest == slot.digest)
        };
        let notice = notice
            .as_ref()
            .and_then(Loaded::receipt)
            .filter(erases)
            .map(|it| it.receipt_id.to_string());
        let state = match (state(slot, &found, notice.is_some()), found) {
            (SlotState::Present, found) => {
                State::Present { body: keep.and(found.intact()).map(Body::from) }
            }
            (SlotState::Missing, _) => State::Missing,
            (SlotState::Deleted, _) => State::Deleted { cause: notice.or(slot.cause_ref.clone()) },
            (SlotState::Unreadable, Fetched::Unreadable(error)) => {
                State::Unreadable { why: error.to_string() }
            }
            (SlotState::Unreadable, _) => State::Unreadable { why: "it was altered".into() },
            (SlotState::DroppedAtCapture, _) => {
                State::DroppedAtCapture { cause: slot.cause_ref.clone() }
            }
        };
        Ok(Payload { role: slot.role.clone(), digest: slot.digest, size: slot.size.clone(), state })
    }
}
