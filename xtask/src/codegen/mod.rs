//! Generates `behalf-receipt`'s types from `schemas/receipt-v*.schema.json`.
//!
//! [`read`] turns a schema into the [`model`], [`emit`] turns that into tokens, and [`source`]
//! lays them out. Each keyword is either enforced by the generated code or refused with its
//! location, so a type never accepts more than its schema.

mod bounds;
mod emit;
mod keywords;
mod model;
mod names;
mod pattern;
mod read;
mod rules;
mod source;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use behalf_json::Document;

const OUTPUT: &str = "crates/behalf-receipt/src/generated";

/// File names and their contents.
type Files = BTreeMap<String, String>;

/// Brings the generated code up to date or, with `check`, fails if it is not.
pub(crate) fn run(check: bool) -> Result<()> {
    let root = crate::root();
    run_in(&root.join("schemas"), &root.join(OUTPUT), check)
}

/// [`run`], from one folder of schemas to one folder of Rust.
pub(crate) fn run_in(schemas: &Path, output: &Path, check: bool) -> Result<()> {
    update(output, &generate(&read_files(schemas)?)?, check)
}

fn generate(schemas: &Files) -> Result<Files> {
    let mut files = Files::new();
    let mut versions = BTreeMap::new();
    for (file, text) in schemas.iter().filter(|(file, _)| file.ends_with(".json")) {
        let origin = format!("schemas/{file}");
        let number = version_number(file)
            .with_context(|| format!("{origin} is not named receipt-v<number>.schema.json"))?;
        let document = Document::strict(text.as_bytes()).context(origin.clone())?;
        let module = read::module(document.root()).context(origin.clone())?;
        ensure!(
            versions.values().all(|version| *version != module.version),
            "{origin} repeats the schema_version {:?}",
            module.version
        );
        files.insert(format!("v{number}.rs"), source::file(&origin, emit::module(&module))?);
        versions.insert(number, module.version);
    }
    let numbers: Vec<u32> = versions.into_keys().collect();
    files.insert("mod.rs".into(), source::file("schemas/", emit::index(&numbers)?)?);
    Ok(files)
}

fn version_number(file: &str) -> Option<u32> {
    let digits = file.strip_prefix("receipt-v")?.strip_suffix(".schema.json")?;
    digits.parse().ok().filter(|number: &u32| number.to_string() == digits)
}

/// Makes `directory` hold exactly `wanted`.
fn update(directory: &Path, wanted: &Files, check: bool) -> Result<()> {
    let found = if directory.exists() { read_files(directory)? } else { Files::new() };
    let changed = wanted.iter().filter(|(name, text)| found.get(*name) != Some(text));
    let left_over =
        found.keys().filter(|name| name.ends_with(".rs") && !wanted.contains_key(*name));
    for name in changed.map(|(name, _)| name).chain(left_over) {
        let path = directory.join(name);
        match wanted.get(name) {
            _ if check => bail!("{} is out of date: run `cargo xtask codegen`", path.display()),
            Some(text) => fs::create_dir_all(directory).and_then(|()| fs::write(&path, text)),
            None => fs::remove_file(&path),
        }
        .with_context(|| format!("updating {}", path.display()))?;
        println!("updated {}", path.display());
    }
    Ok(())
}

fn read_files(directory: &Path) -> Result<Files> {
    let reading = |path: &Path| format!("reading {}", path.display());
    let mut files = Files::new();
    for entry in fs::read_dir(directory).with_context(|| reading(directory))? {
        let entry = entry?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        if path.is_file() && !name.starts_with('.') {
            files.insert(name, fs::read_to_string(&path).with_context(|| reading(&path))?);
        }
    }
    Ok(files)
}
