use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use behalf_digest::Digest;
use behalf_merkle::{ProofError, leaf_hash, root_from_inclusion};

use super::{Checkpoint, CheckpointError, SignedNote, parse_decimal, parse_hash};

const FIRST_LINE: &str = "c2sp.org/tlog-proof@v1";

/// The proof that one entry is in a log, in the text format of C2SP tlog-proof.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InclusionProof {
    /// The entry's index.
    pub index: u64,
    /// Its audit path.
    pub hashes: Vec<Digest>,
    /// The checkpoint that the path leads to.
    pub note: SignedNote,
}

/// Why a text is not an [`InclusionProof`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProofTextError {
    /// The lines before the checkpoint are wrong.
    #[error("expected \"{FIRST_LINE}\", an index, one hash a line and a blank line")]
    Malformed,
    /// The checkpoint is.
    #[error("its checkpoint: {0}")]
    Checkpoint(#[from] CheckpointError),
}

impl InclusionProof {
    /// Checks that `entry` is in the tree of `checkpoint`, which the caller got by verifying
    /// [`note`](Self::note).
    pub fn verify(&self, entry: &[u8], checkpoint: &Checkpoint) -> Result<(), ProofError> {
        let found =
            root_from_inclusion(leaf_hash(entry), self.index, checkpoint.size, &self.hashes)?;
        let expected = checkpoint.root;
        if found == expected { Ok(()) } else { Err(ProofError::WrongRoot { expected, found }) }
    }
}

impl FromStr for InclusionProof {
    type Err = ProofTextError;

    fn from_str(text: &str) -> Result<Self, ProofTextError> {
        let split = || {
            let (path, note) = text.split_once("\n\n")?;
            let mut lines = path.split('\n').peekable();
            lines.next_if_eq(&FIRST_LINE)?;
            // Extra data is unauthenticated, and behalf gives it no meaning.
            lines.next_if(|line| line.starts_with("extra "));
            let index = parse_decimal(lines.next()?.strip_prefix("index ")?)?;
            Some((index, lines.map(parse_hash).collect::<Option<_>>()?, note))
        };
        let (index, hashes, note) = split().ok_or(ProofTextError::Malformed)?;
        Ok(Self { index, hashes, note: SignedNote::parse(note.as_bytes())? })
    }
}

impl fmt::Display for InclusionProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{FIRST_LINE}\nindex {}", self.index)?;
        for hash in &self.hashes {
            writeln!(f, "{}", STANDARD.encode(hash.as_bytes()))?;
        }
        write!(f, "\n{}", self.note.as_str())
    }
}
