use behalf_json::Excerpt;
use behalf_log::tlog::{AppendError, InclusionProof, TILE_WIDTH};
use behalf_merkle::Subtrees;
use behalf_verifier::ProofFile;

use super::drain::identify;
use super::error::{At, Error};
use super::export::References;
use super::{Home, LOG};

impl Home {
    /// The log index of the receipt with this id.
    pub fn find(&self, id: &str) -> Result<u64, Error> {
        let size = self.signed_tree()?.size;
        if let Some((index, _)) = self.database.transact(|spool| spool.logged(id))? {
            return Ok(index);
        }
        let (mut entries, mut entry) = (self.log.entries(0, size), Vec::new());
        while let Some(index) = entries.read_entry(&mut entry)? {
            if identify(&entry).is_some_and(|(own, _)| own == id) {
                return Ok(index);
            }
            entry.clear();
        }
        Err(Error::Refused(format!("the log has no receipt {}", Excerpt(id))))
    }

    /// The receipt at `index`, with its hop tokens and the proof that it is in the log.
    pub fn prove(&self, index: u64) -> Result<ProofFile, Error> {
        let tree = self.signed_tree()?;
        if index >= tree.size {
            return Err(Error::Refused(format!(
                "the log has {} receipts, so none at index {index}",
                tree.size
            )));
        }
        let (mut entries, mut entry) =
            (self.log.entries(index / TILE_WIDTH, tree.size), Vec::new());
        while entries.read_entry(&mut entry)?.is_some_and(|at| at < index) {
            entry.clear();
        }
        let note = self.sign(&tree)?;
        let proof = InclusionProof {
            index,
            hashes: self.log.tiles(tree.size).prove_inclusion(index, tree.size)?,
            note,
        };
        proof.verify(&entry, &tree).map_err(|_| AppendError::Diverged(tree.size))?;

        let mut references = References::default();
        self.read_entry(&entry, &self.known_emitters()?, |_, receipt, signer| {
            references.add(self, receipt, signer);
            Ok(())
        })?;
        let mut file = ProofFile::new(String::from_utf8(entry).at(self.path.join(LOG))?, &proof);
        file.tokens = self.hop_tokens(&mut references);
        (file.log_key, file.keys) =
            (Some(self.vkey.clone()), references.keys.into_values().collect());
        Ok(file)
    }
}
