use behalf_json::Excerpt;
use behalf_log::tlog::{AppendError, InclusionProof, TILE_WIDTH};
use behalf_merkle::{Subtrees, leaf_hash};
use behalf_receipt::{Link, LinkRel};
use behalf_verifier::ProofFile;

use super::drain::identify;
use super::error::{At, Error};
use super::references::References;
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

    /// A link to the receipt at `index` of the log.
    pub fn link_to(&self, rel: LinkRel, index: u64) -> Result<Link, Error> {
        let (entry, _) = self.proved_entry(index)?;
        Ok(Link::to(rel, index, leaf_hash(&entry)))
    }

    /// The receipt at `index`, with its hop tokens and the proof that it is in the log.
    pub fn prove(&self, index: u64) -> Result<ProofFile, Error> {
        let (entry, proof) = self.proved_entry(index)?;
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

    fn proved_entry(&self, index: u64) -> Result<(Vec<u8>, InclusionProof), Error> {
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
        Ok((entry, proof))
    }
}
