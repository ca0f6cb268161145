//! `cargo xtask vectors`, as a test.
#![cfg(test)]

#[test]
fn the_golden_vectors_hold() {
    let testdata = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata");
    assert!(behalf_testkit::vectors::check(testdata.as_ref()).unwrap() > 200);
}
