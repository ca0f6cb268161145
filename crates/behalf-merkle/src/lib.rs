//! The Merkle tree of RFC 6962 §2.1 over SHA-256: its hash, and inclusion and consistency proofs.
//!
//! Storage is left out: proofs are built from any [`Subtrees`], such as the in-memory [`Tree`] or
//! a log's tiles.
//!
//! ```
//! use behalf_merkle::{Subtrees, Tree, leaf_hash, root_from_inclusion};
//!
//! let tree: Tree = ["a", "b", "c"].into_iter().map(leaf_hash).collect();
//! let proof = tree.prove_inclusion(2, 3)?;
//! assert_eq!(root_from_inclusion(leaf_hash("c"), 2, 3, &proof)?, tree.root());
//! # Ok::<(), behalf_merkle::ProofError>(())
//! ```

mod hash;
mod proof;
mod tree;

pub use hash::{TreeHasher, leaf_hash, leaf_hash_of_parts, node_hash, tree_hash};
pub use proof::{ProofError, Subtrees, root_from_inclusion, verify_consistency};
pub use tree::Tree;
