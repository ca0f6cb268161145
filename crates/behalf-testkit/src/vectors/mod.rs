//! The golden vectors under `testdata/`: an independent writer's cases, and our own writer's bytes.

mod conformance;
mod own;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Runs every vector through the library, and gives their number.
pub fn check(testdata: &Path) -> Result<usize> {
    let (cases, ours) = (testdata.join("conformance"), testdata.join("vectors"));
    let files = own::files()?;
    for (name, bytes) in &files {
        let stored =
            fs::read(ours.join(name)).with_context(|| format!("cannot read the vector {name}"))?;
        ensure!(
            stored == *bytes,
            "{name} has changed; if that is meant, run `cargo xtask vectors --bless`"
        );
    }
    Ok(files.len()
        + conformance::run(&ours)?
        + conformance::run(&cases)?
        + conformance::manifests(&cases)?)
}

/// Writes our own vectors anew from their seeds.
pub fn bless(testdata: &Path) -> Result<()> {
    let ours = testdata.join("vectors");
    if ours.exists() {
        fs::remove_dir_all(&ours)?;
    }
    fs::create_dir_all(ours.join("blobs"))?;
    Ok(own::files()?.into_iter().try_for_each(|(name, bytes)| fs::write(ours.join(name), bytes))?)
}
