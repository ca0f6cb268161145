//! No single flipped bit makes evidence say something else and stay intact.
#![cfg(test)]

use std::fs;

use behalf_testkit::{LogWriter, World, files};
use behalf_verifier::dsse::Sealed;
use behalf_verifier::log::export::Header;
use behalf_verifier::receipt::PAYLOAD_TYPE;
use behalf_verifier::{Scanned, Trust, Verdict, Verifier, Visitor};
use serde_json::{Value, json};

/// All that a reader is told of the evidence, if it is intact.
fn content(scan: impl FnOnce(&mut Visitor<'_>) -> Scanned) -> Option<Value> {
    let mut receipts = Vec::new();
    let Scanned { report, carried } = scan(&mut |place, it| {
        receipts.push(json!([place.index, it.entry(), it.judged().map(|it| it.standing())]));
        Ok(())
    });
    let checkpoint = format!("{:?}", carried.checkpoint);
    (report.verdict() == Verdict::Intact)
        .then(|| json!([receipts, carried.origin, carried.tokens, checkpoint]))
}

/// Reads `file` with one bit of each byte flipped in turn.
fn flip_each_byte(name: &str, file: &[u8], read: impl Fn(&[u8]) -> Option<Value>) {
    let original = read(file).expect("it starts intact");
    for position in 0..file.len() {
        let mut flipped = file.to_vec();
        flipped[position] ^= 1 << (position % 8);
        assert!(read(&flipped).is_none_or(|it| it == original), "byte {position} of {name}");
    }
    assert_eq!(read(file), Some(original), "{name}, restored");
}

/// A receipt, and one of a later version. Both are short, as the work is the square of the size.
fn receipts(world: &World) -> [Sealed; 2] {
    let mut receipt = world.receipt(0, 0, None).unwrap();
    receipt.payload = Default::default();
    let later = br#"{"schema_version":"behalf.sh/receipt/v2"}"#.to_vec();
    [world.seal(&receipt).unwrap(), Sealed::new(PAYLOAD_TYPE, later, &world.emitters[0]).unwrap()]
}

fn verifier(world: &World) -> Verifier {
    Verifier::new(Trust::from_json(world.trust_file()).unwrap())
}

#[test]
fn an_export_with_a_flipped_bit_is_never_intact_with_other_content() {
    let world = World::new().unwrap();
    let keys = [&world.emitters[0], &world.log_key].map(|key| key.public_key().clone());
    let tokens = ["a.hop.token"].into_iter().collect();
    let header = Header { tokens, ..Header::new(world.vkey.name(), keys) };
    let verifier = verifier(&world);
    flip_each_byte("the export", &world.export(&header, &receipts(&world)).unwrap(), |file| {
        content(|visitor| verifier.scan_export(file, visitor))
    });
}

#[test]
fn a_log_with_a_flipped_bit_is_never_intact_with_other_content() {
    let (world, folder) = (World::new().unwrap(), tempfile::tempdir().unwrap());
    let (log, verifier) = (folder.path(), verifier(&world));
    let mut writer = LogWriter::new(&world, log).unwrap();
    for sealed in receipts(&world) {
        writer.push(sealed.to_stored().unwrap().as_bytes()).unwrap();
    }
    writer.finish().unwrap();
    let files = files(log);
    assert_eq!(files.len(), 4, "a checkpoint, its key, a hash tile and a bundle");
    for (path, file) in files {
        flip_each_byte(&path.display().to_string(), &file, |file| {
            fs::write(&path, file).unwrap();
            content(|visitor| verifier.scan_log(log, None, visitor))
        });
    }
}
