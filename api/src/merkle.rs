//! Merkle trees as RFC 9162 defines them. Leaves are counted from 0.

use std::ops::Range;

use oml_domain::Digest;

use crate::crypto::sha256;

fn parent(left: Digest, right: Digest) -> Digest {
    sha256(&[&[1], &left.0, &right.0])
}

/// How many of two or more leaves go to the left.
fn split(size: u64) -> u64 {
    1 << (size - 1).ilog2()
}

/// A complete subtree: the `number`th run of 2^`level` leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subtree {
    pub level: u32,
    pub number: u64,
}

impl Subtree {
    pub fn leaves(self) -> Range<u64> {
        self.number << self.level..(self.number + 1) << self.level
    }

    /// The complete subtrees that make up the leaves under one node of a tree, from the left.
    pub fn covering(mut leaves: Range<u64>) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let level = (leaves.end - leaves.start).checked_ilog2()?;
            let number = leaves.start >> level;
            leaves.start += 1 << level;
            Some(Self { level, number })
        })
    }
}

/// The hash of a node, from those of the subtrees that cover it.
pub fn join(covering: &[Digest]) -> Digest {
    covering.iter().copied().rev().reduce(|right, left| parent(left, right)).unwrap_or_else(|| sha256(&[]))
}

/// The leaves under each node of an inclusion proof, nearest the leaf first.
pub fn path(index: u64, size: u64) -> Vec<Range<u64>> {
    let (mut within, mut siblings) = (0..size, Vec::new());
    while within.end - within.start > 1 {
        let middle = within.start + split(within.end - within.start);
        let (left, right) = (within.start..middle, middle..within.end);
        let (own, sibling) = if index < middle { (left, right) } else { (right, left) };
        siblings.push(sibling);
        within = own;
    }
    siblings.reverse();
    siblings
}

pub fn is_included(leaf: Digest, index: u64, size: u64, proof: &[Digest], root: Digest) -> bool {
    let path = path(index, size);
    let climb = |own, (leaves, sibling): (&Range<u64>, &Digest)| {
        if leaves.start > index { parent(own, *sibling) } else { parent(*sibling, own) }
    };
    index < size && path.len() == proof.len() && path.iter().zip(proof).fold(leaf, climb) == root
}

/// The leaves under each node of the proof that a tree of `new` leaves extends its first `old`.
pub fn extension(old: u64, new: u64) -> Vec<Range<u64>> {
    if old == 0 || old >= new {
        return Vec::new();
    }
    let (mut within, mut nodes) = (0..new, Vec::new());
    while within.end != old {
        let middle = within.start + split(within.end - within.start);
        let (left, right) = (within.start..middle, middle..within.end);
        let (own, sibling) = if old <= middle { (left, right) } else { (right, left) };
        nodes.push(sibling);
        within = own;
    }
    // An old tree that is itself a node of the new one is not repeated in the proof.
    nodes.extend(Some(within).filter(|last| last.start > 0));
    nodes.reverse();
    nodes
}

/// Whether the tree `new` begins with the tree `old`. Each is a size and a root.
pub fn extends(old: (u64, Digest), new: (u64, Digest), proof: &[Digest]) -> bool {
    if old.0 == 0 || old.0 >= new.0 {
        return proof.is_empty() && (old.0 == 0 || old == new);
    }
    let nodes = extension(old.0, new.0);
    let mut steps = nodes.iter().zip(proof).peekable();
    let seed = steps.next_if(|(leaves, _)| leaves.end == old.0).map_or(old.1, |(_, hash)| *hash);
    let roots = steps.fold((seed, seed), |(earlier, later), (leaves, sibling)| {
        if leaves.start >= old.0 {
            (earlier, parent(later, *sibling))
        } else {
            (parent(*sibling, earlier), parent(*sibling, later))
        }
    });
    nodes.len() == proof.len() && roots == (old.1, new.1)
}

/// The right edge of a growing tree, which is all that adding a leaf needs.
#[derive(Default)]
pub struct Frontier {
    size: u64,
    covering: Vec<Digest>,
}

impl Frontier {
    /// From the hashes of the subtrees that cover `0..size`.
    pub fn resume(size: u64, covering: Vec<Digest>) -> Self {
        Self { size, covering }
    }

    /// Adds a leaf, and tells `completed` of it and of each subtree that it completes.
    pub fn push(&mut self, leaf: Digest, mut completed: impl FnMut(Subtree, Digest)) {
        let (mut at, mut hash) = (Subtree { level: 0, number: self.size }, leaf);
        completed(at, hash);
        while let Some(left) = self.covering.pop_if(|_| at.number % 2 == 1) {
            (at, hash) = (Subtree { level: at.level + 1, number: at.number / 2 }, parent(left, hash));
            completed(at, hash);
        }
        self.covering.push(hash);
        self.size += 1;
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn root(&self) -> Digest {
        join(&self.covering)
    }
}

/// Some of a tree's complete subtrees, from which roots and proofs are put together.
#[derive(Default)]
pub struct Hashes(pub std::collections::HashMap<Subtree, Digest>);

impl Hashes {
    /// All of a small tree.
    pub fn of(leaves: impl IntoIterator<Item = Digest>) -> Self {
        let (mut hashes, mut frontier) = (Self::default(), Frontier::default());
        leaves.into_iter().for_each(|leaf| frontier.push(leaf, |at, hash| _ = hashes.0.insert(at, hash)));
        hashes
    }

    pub fn covering(&self, leaves: Range<u64>) -> Option<Vec<Digest>> {
        Subtree::covering(leaves).map(|at| self.0.get(&at).copied()).collect()
    }

    pub fn root(&self, leaves: Range<u64>) -> Option<Digest> {
        self.covering(leaves).map(|covering| join(&covering))
    }

    pub fn extension(&self, old: u64, new: u64) -> Option<Vec<Digest>> {
        extension(old, new).into_iter().map(|leaves| self.root(leaves)).collect()
    }

    pub fn proof(&self, index: u64, size: u64) -> Option<Vec<Digest>> {
        path(index, size).into_iter().map(|leaves| self.root(leaves)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The leaves and the root with which Certificate Transparency's implementations are tested.
    #[test]
    fn the_root_is_that_of_the_reference_vector() {
        let leaves =
            ["", "00", "10", "2021", "3031", "40414243", "5051525354555657", "606162636465666768696a6b6c6d6e6f"];
        let hashes = Hashes::of(leaves.map(|leaf| sha256(&[&[0], &hex::decode(leaf).unwrap()])));
        let root = "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328";
        assert_eq!(hashes.root(0..8).unwrap().to_string(), root);
    }

    #[test]
    fn a_tree_extends_its_own_beginning_and_no_other() {
        let leaves = |odd| (0..35).map(move |byte| sha256(&[&[0, byte, u8::from(u64::from(byte) == odd)]]));
        let hashes = Hashes::of(leaves(99));
        // The example in section 2.1.5 of the RFC: [c, d, g, l], [l] and [i, j, k].
        assert_eq!(extension(3, 7), [2..3, 3..4, 0..2, 4..7]);
        assert_eq!(extension(4, 7), Vec::from_iter(Some(4..7)));
        assert_eq!(extension(6, 7), [4..6, 6..7, 0..4]);
        for (old, new) in (1..=35).flat_map(|new| (1..=new).map(move |old| (old, new))) {
            let (tree, proof) = (|size| (size, hashes.root(0..size).unwrap()), hashes.extension(old, new).unwrap());
            assert!(extends(tree(old), tree(new), &proof));
            assert_eq!(extends(tree(new), tree(old), &proof), old == new);
            for odd in [0, old - 1] {
                let fork = Hashes::of(leaves(odd));
                assert!(!extends(tree(old), (new, fork.root(0..new).unwrap()), &fork.extension(old, new).unwrap()));
            }
        }
    }

    /// MTH and PATH, as section 2.1 of the RFC words them.
    fn by_definition(leaves: &[Digest], index: usize) -> (Digest, Vec<Digest>) {
        if let [leaf] = leaves {
            return (*leaf, Vec::new());
        }
        let k = leaves.len().next_power_of_two() / 2;
        let (left, right) = (by_definition(&leaves[..k], index), by_definition(&leaves[k..], index.saturating_sub(k)));
        let path = if index < k { [left.1, vec![right.0]] } else { [right.1, vec![left.0]] };
        (sha256(&[&[1], &left.0.0, &right.0.0]), path.concat())
    }

    #[test]
    fn roots_and_proofs_follow_the_definition_and_fit_only_their_own_leaf() {
        let leaves: Vec<_> = (0..35).map(|byte| sha256(&[&[0, byte]])).collect();
        let hashes = Hashes::of(leaves.iter().copied());
        for (size, index) in (1..=35).flat_map(|size| (0..size).map(move |index| (size, index))) {
            let (root, proof) = by_definition(&leaves[..size as usize], index as usize);
            assert_eq!((hashes.root(0..size), hashes.proof(index, size)), (Some(root), Some(proof.clone())));
            let leaf = leaves[index as usize];
            assert!(is_included(leaf, index, size, &proof, root));
            assert!(!is_included(leaf, index + 1, size, &proof, root));
            assert!(!is_included(Digest::default(), index, size, &proof, root));
        }
    }
}
