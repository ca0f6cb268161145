use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use behalf_digest::Digest;
use behalf_dsse::{SignError, Signer};

use super::{VerifierKey, parse_decimal, parse_hash};

/// The size and root of a log's tree (C2SP tlog-checkpoint).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// The log's name.
    pub origin: String,
    /// The number of entries.
    pub size: u64,
    /// Their RFC 6962 root.
    pub root: Digest,
}

/// Why a text is not a log's checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// It is not a signed note, or its text is not a checkpoint.
    #[error("it is not a checkpoint: {0}")]
    Malformed(&'static str),
    /// No line is by one of the keys.
    #[error("it has no signature by the log's key")]
    NotSigned,
    /// A line by one of the keys does not verify.
    #[error("its signature does not verify under the log's key")]
    WrongSignature,
}

/// A signed note (C2SP signed-note) that has been read and not yet checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignedNote {
    whole: String,
    text_length: usize,
    signatures: BTreeSet<(String, Vec<u8>)>,
}

impl Checkpoint {
    /// Signs this checkpoint as the log that `vkey` names.
    pub fn sign(
        &self,
        vkey: &VerifierKey,
        signer: &(impl Signer + ?Sized),
    ) -> Result<SignedNote, SignError> {
        let text =
            format!("{}\n{}\n{}\n", self.origin, self.size, STANDARD.encode(self.root.as_bytes()));
        let signature = signer.sign(text.as_bytes())?;
        if !vkey.key().verifies(&[text.as_bytes()], &signature) {
            return Err(SignError::WrongSignature(vkey.key().thumbprint()));
        }
        let signature = [&vkey.id()[..], &signature].concat();
        Ok(SignedNote {
            whole: format!("{text}\n— {} {}\n", vkey.name(), STANDARD.encode(&signature)),
            text_length: text.len(),
            signatures: [(vkey.name().into(), signature)].into(),
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        let origin = lines.next().filter(|origin| !origin.is_empty())?.into();
        let (size, root) = (parse_decimal(lines.next()?)?, parse_hash(lines.next()?)?);
        lines.all(|extension| !extension.is_empty()).then_some(Self { origin, size, root })
    }
}

impl SignedNote {
    /// Splits a note into its text and signatures. These are signed bytes, so nothing is repaired.
    pub fn parse(note: &[u8]) -> Result<Self, CheckpointError> {
        use CheckpointError::Malformed;
        let whole = str::from_utf8(note).map_err(|_| Malformed("it is not UTF-8"))?;
        if whole.starts_with('\u{feff}') {
            return Err(Malformed("a byte-order mark was added to its signed text"));
        }
        if whole.contains('\r') {
            return Err(Malformed("its signed line endings were changed to CRLF"));
        }
        if whole.contains(|c: char| c < ' ' && c != '\n') {
            return Err(Malformed("it holds a control character"));
        }
        let whole_lines =
            whole.strip_suffix('\n').ok_or(Malformed("it is empty, or lacks its last newline"))?;
        // A signature that is damaged or cut off leaves the note unsigned, which `verify` reports.
        let (text, lines) = whole_lines.rsplit_once("\n\n").unwrap_or((whole_lines, ""));
        let signature = |line: &str| {
            let (name, signature) = line.strip_prefix("— ")?.split_once(' ')?;
            Some((name.to_owned(), STANDARD.decode(signature).ok()?))
        };
        let signatures = lines.split('\n').filter_map(signature).collect();
        Ok(Self { whole: whole.into(), text_length: text.len() + 1, signatures })
    }

    /// The note as it was signed and written.
    pub fn as_str(&self) -> &str {
        &self.whole
    }

    /// The first line: the origin that the note claims, by which to choose keys.
    pub fn claimed_origin(&self) -> &str {
        self.whole.lines().next().unwrap_or_default()
    }

    /// Gives the checkpoint, and which of `keys` signed it. Lines by other signers are ignored.
    pub fn verify<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k VerifierKey>,
    ) -> Result<(Checkpoint, &'k VerifierKey), CheckpointError> {
        let text = self.whole.get(..self.text_length).unwrap_or_default();
        let mut signer = Err(CheckpointError::NotSigned);
        for key in keys {
            let named = self.signatures.iter().filter(|(name, _)| name == key.name());
            for signature in named.filter_map(|(_, line)| line.strip_prefix(&key.id())) {
                if !signature
                    .try_into()
                    .is_ok_and(|sig| key.key().verifies(&[text.as_bytes()], sig))
                {
                    return Err(CheckpointError::WrongSignature);
                }
                signer = signer.or(Ok(key));
            }
        }
        let malformed = CheckpointError::Malformed("its text is not an origin, a size and a root");
        signer.and_then(|signer| Ok((Checkpoint::parse(text).ok_or(malformed)?, signer)))
    }
}
