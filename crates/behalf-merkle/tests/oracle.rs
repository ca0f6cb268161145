//! Roots and proofs against `ct-merkle`, for every position in every small tree.
#![cfg(test)]

use behalf_digest::Digest;
use behalf_merkle::*;
use ct_merkle::mem_backed_tree::MemoryBackedTree;

fn joined(proof: &[Digest]) -> Vec<u8> {
    proof.iter().flat_map(|hash| *hash.as_bytes()).collect()
}

/// The proof with each hash changed in turn, then one hash longer, then one shorter.
fn damaged(proof: &[Digest]) -> impl Iterator<Item = Vec<Digest>> {
    let changed =
        (0..proof.len()).map(|at| [&proof[..at], &[Digest::ZERO], &proof[at + 1..]].concat());
    changed
        .chain([[proof, &[Digest::ZERO]].concat()])
        .chain(proof.split_last().map(|p| p.1.to_vec()))
}

#[test]
fn roots_and_proofs_match_and_damage_is_caught() {
    let leaves: Vec<_> = (0..40u8).map(|n| leaf_hash([n])).collect();
    let tree: Tree = leaves.iter().copied().collect();
    let mut oracle = MemoryBackedTree::<sha2::Sha256, Vec<u8>>::new();
    for size in 1..=tree.size() {
        oracle.push(vec![size as u8 - 1]);
        let root = tree.root_at(size).unwrap();
        let prefix = leaves[..size as usize].iter().copied();
        assert_eq!(root.as_bytes()[..], oracle.root().as_bytes()[..]);
        assert_eq!([tree_hash(prefix.clone()), prefix.collect::<Tree>().root()], [root; 2]);
        for index in 0..size {
            let proof = tree.prove_inclusion(index, size).unwrap();
            assert_eq!(joined(&proof), oracle.prove_inclusion(index as usize).as_bytes());
            let gives =
                |proof: &[_]| root_from_inclusion(leaves[index as usize], index, size, proof);
            assert_eq!(gives(&proof), Ok(root));
            assert!(damaged(&proof).all(|proof| gives(&proof) != Ok(root)));

            let old = (index + 1, tree.root_at(index + 1).unwrap());
            let proof = tree.prove_consistency(old.0, size).unwrap();
            assert_eq!(
                joined(&proof),
                oracle.prove_consistency((size - old.0) as usize).as_bytes()
            );
            assert_eq!(verify_consistency(old, (size, root), &proof), Ok(()));
            assert!(verify_consistency((old.0, Digest::ZERO), (size, root), &proof).is_err());
            assert!(verify_consistency(old, (size, Digest::ZERO), &proof).is_err());
            assert!(
                damaged(&proof).all(|proof| verify_consistency(old, (size, root), &proof).is_err())
            );
        }
    }
}

#[test]
fn edges_are_errors_not_panics() {
    let (empty, other) = ((0, Digest::of("")), Digest::ZERO);
    assert_eq!([Tree::default().root(), tree_hash([])], [empty.1; 2]);
    assert_eq!(verify_consistency(empty, (3, other), &[]), Ok(()));
    assert!(verify_consistency((0, other), (3, other), &[]).is_err());
    assert!(verify_consistency(empty, (0, other), &[]).is_err());
    assert!(verify_consistency((4, other), (3, other), &[]).is_err());
    assert!(root_from_inclusion(other, 0, 0, &[]).is_err());
    assert!(root_from_inclusion(other, u64::MAX - 1, u64::MAX, &[]).is_err());
    assert!(Tree::default().prove_inclusion(0, u64::MAX).is_err());
}
