//! Adds a member and an enum value to a copy of the schema, and prints the Rust that changes.
//!
//! ```text
//! cargo run -p xtask --example evolve_schema
//! ```
//!
//! To make such a change for real, edit `schemas/` and run `cargo xtask codegen`.

#[path = "../src/codegen/mod.rs"]
mod codegen;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

const SCHEMA: &str = include_str!("../../schemas/receipt-v1.schema.json");
const COMMITTED: &str = include_str!("../../crates/behalf-receipt/src/generated/v1.rs");

fn main() -> Result<()> {
    // With the committed code up to date, every difference below comes from the two edits.
    codegen::run(true)?;

    let region = r#""region": {"type": "string", "description": "Where the surface ran."}, "#;
    let schema = insert_before(SCHEMA, r#""counter": {"#, region)?;
    let schema = insert_before(&schema, r#""claude-code-hook""#, r#""browser", "#)?;

    let folder = tempfile::tempdir()?;
    let output = folder.path().join("generated");
    fs::write(folder.path().join("receipt-v1.schema.json"), schema)?;
    codegen::run_in(folder.path(), &output, false)?;

    print_changes(&fs::read_to_string(output.join("v1.rs"))?);
    Ok(())
}

/// Edits the schema as text, which keeps the order of its members.
fn insert_before(schema: &str, place: &str, addition: &str) -> Result<String> {
    ensure!(schema.matches(place).count() == 1, "the schema should hold {place} exactly once");
    Ok(schema.replace(place, &format!("{addition}{place}")))
}

/// Prints each paragraph that the committed code lacks, and marks the lines that are new.
fn print_changes(generated: &str) {
    for paragraph in generated.split("\n\n").filter(|paragraph| !COMMITTED.contains(paragraph)) {
        println!();
        for line in paragraph.lines() {
            let mark = if COMMITTED.lines().any(|old| old == line) { ' ' } else { '+' };
            println!("{mark} {line}");
        }
    }
}

/// The workspace, where the generator finds `schemas/` and `rustfmt.toml`.
fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}
