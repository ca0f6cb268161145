//! Notes against `signed_note`, tiles against an in-memory tree, and the export's limits.
#![cfg(test)]

use behalf_digest::Digest;
use behalf_dsse::{PrivateKey, Sealed};
use behalf_log::export::{self, Header, MAX_LINE_BYTES, ReadError, WriteError};
use behalf_log::tlog::*;
use behalf_merkle::{Subtrees, Tree, leaf_hash};

fn log_key() -> (PrivateKey, VerifierKey) {
    let key = PrivateKey::from_seed(&[1; 32]);
    let vkey = VerifierKey::new("log.example.test", key.public_key().clone()).unwrap();
    (key, vkey)
}

#[test]
fn signed_note_accepts_our_checkpoints_and_keys() {
    let (key, vkey) = log_key();
    let checkpoint = Checkpoint { origin: vkey.name().into(), size: 5, root: Digest::of("root") };
    let note = checkpoint.sign(&vkey, &key).unwrap();
    let theirs = signed_note::StandardVerifier::new(&vkey.to_string()).unwrap();
    let known = signed_note::VerifierList::new(vec![Box::new(theirs)]);
    let read = signed_note::Note::from_bytes(note.as_str().as_bytes()).unwrap();
    assert_eq!(read.verify(&known).unwrap().0.len(), 1);

    let check =
        |text: &str| SignedNote::parse(text.as_bytes())?.verify([&vkey]).map(|found| found.0);
    assert_eq!(check(note.as_str()), Ok(checkpoint));
    assert_eq!(
        check(&note.as_str().replace("\n5\n", "\n6\n")),
        Err(CheckpointError::WrongSignature)
    );
    assert_eq!(check(&note.as_str().replace("— log", "— other")), Err(CheckpointError::NotSigned));
    assert!(check(&note.as_str().replace('\n', "\r\n")).unwrap_err().to_string().contains("CRLF"));
}

#[test]
fn the_examples_of_c2sp_read() {
    let text = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k";
    assert_eq!(text.parse::<VerifierKey>().unwrap().to_string(), text);
    assert_eq!(text.replace("foo", "bar").parse::<VerifierKey>(), Err(VerifierKeyError::WrongId));
    let path = |layer, index, size| Tile::at(layer, index, size).map(|tile| tile.path());
    assert_eq!(path(Layer::Entries, 1_234_067, u64::MAX).unwrap(), "tile/entries/x001/x234/067");
    assert_eq!(path(Layer::Hashes(0), 273, 70_000).unwrap(), "tile/0/273.p/112");
    assert_eq!(path(Layer::Hashes(1), 1, 70_000).unwrap(), "tile/1/001.p/17");
    assert_eq!(path(Layer::Hashes(0), 1, 256), None);
}

#[test]
fn proofs_from_tiles_are_the_trees_at_any_earlier_size() {
    let (size, folder) = (70_000, tempfile::tempdir().unwrap());
    let tree: Tree = (0..size).map(|n: u64| leaf_hash(n.to_be_bytes())).collect();
    for level in 0..3 {
        for tile in (0..).map_while(|index| Tile::at(Layer::Hashes(level), index, size)) {
            let hash =
                |n| *tree.subtree(8 * u32::from(level), tile.index * 256 + n).unwrap().as_bytes();
            let path = folder.path().join(tile.path());
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, (0..tile.width).flat_map(hash).collect::<Vec<_>>()).unwrap();
        }
    }
    let (log, (key, vkey)) = (LogDir::new(folder.path()), log_key());
    for (index, size) in
        [(0, 1), (255, 256), (256, 257), (300, 65_536), (69_990, 69_999), (7, size)]
    {
        let tiles = log.tiles(size);
        assert_eq!(
            tiles.prove_consistency(index, size).ok(),
            tree.prove_consistency(index, size).ok()
        );
        let checkpoint =
            Checkpoint { origin: vkey.name().into(), size, root: tree.root_at(size).unwrap() };
        let (hashes, note) =
            (tiles.prove_inclusion(index, size).unwrap(), checkpoint.sign(&vkey, &key).unwrap());
        let proof: InclusionProof =
            InclusionProof { index, hashes, note }.to_string().parse().unwrap();
        assert_eq!(proof.verify(&index.to_be_bytes(), &checkpoint), Ok(()));
        assert!(proof.verify(b"another entry", &checkpoint).is_err());
    }
    assert!(log.tiles(size + 1).root_at(size + 1).is_err());
}

#[test]
fn a_line_may_have_2_mib_and_no_more() {
    let (key, _) = log_key();
    let header = Header::new("origin", [key.public_key().clone()]);
    let file = export::Writer::new(Vec::new(), &header).unwrap().finish(&key).unwrap();
    let first = file.split_inclusive(|byte| *byte == b'\n').next().unwrap();
    let read = |length| {
        let file = [first, b"\r\n", &vec![b'x'; length], b"\r\n"].concat();
        export::Reader::open(&file[..]).unwrap().1.read_line(&mut Vec::new())
    };
    assert_eq!(read(MAX_LINE_BYTES).unwrap(), Some(3));
    assert!(matches!(read(MAX_LINE_BYTES + 1), Err(ReadError::TooLong { line: 3, .. })));

    let mut writer = export::Writer::new(Vec::new(), &header).unwrap();
    let large =
        Sealed::new("t", format!(r#"{{"a":"{}"}}"#, "x".repeat(MAX_LINE_BYTES)), &key).unwrap();
    assert!(matches!(writer.push(&large), Err(WriteError::TooLong { .. })));
    let stranger = Sealed::new("t", "{}", &PrivateKey::from_seed(&[2; 32])).unwrap();
    assert!(matches!(writer.push(&stranger), Err(WriteError::KeyNotCarried(_))));
    assert_eq!(writer.finish(&key).unwrap(), file);
}

#[test]
fn a_headers_tokens_read_the_same_with_and_without_escapes() {
    let (key, _) = log_key();
    let tokens = ["plain", "two\nlines", "", "a \"quote\"", "plain", "last"].into_iter().collect();
    let header = Header { tokens, ..Header::new("origin", [key.public_key().clone()]) };
    let file = export::Writer::new(Vec::new(), &header).unwrap().finish(&key).unwrap();
    let read = export::Reader::open(&file[..]).unwrap().0;
    assert_eq!((&read, read.tokens.iter().count()), (&header, 5));
    assert!(read.tokens.iter().all(|(digest, token)| Digest::of(token) == *digest));
}
