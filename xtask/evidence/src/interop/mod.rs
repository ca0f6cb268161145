//! `cargo xtask interop`, with one file a peer. Evidence is tried intact and then altered, so that a
//! peer which accepts anything fails.

mod behalf_verify;
mod mcp_sdk;
mod ocsf_json_schema;
mod oidc_provider;
mod opentelemetry;
mod securesystemslib;

use std::process::Command;

use anyhow::{Result, ensure};
use behalf_testkit::World;
use serde_json::Value;

use crate::product;

pub(crate) fn run() -> Result<()> {
    let (world, scratch) = (World::new()?, tempfile::tempdir()?);
    behalf_verify::run(&world, scratch.path())?;
    let program = product::debug()?;
    securesystemslib::run(&world, &program, scratch.path())?;
    let spans = opentelemetry::run(&program, scratch.path())?;
    ocsf_json_schema::run(&program, &spans, scratch.path())?;
    oidc_provider::run(&program, scratch.path())?;
    mcp_sdk::run(&program, scratch.path())
}

/// Reports a claim, which must hold.
fn expect(what: &str, holds: bool) -> Result<()> {
    ensure!(holds, "not so: {what}");
    println!("ok: {what}");
    Ok(())
}

fn expect_exit(what: &str, expected: i32, command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    let said = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text)).concat();
    ensure!(output.status.code() == Some(expected), "not so ({}): {what}\n{said}", output.status);
    println!("ok: {what}");
    Ok(output.stdout)
}

fn json_lines(text: &str) -> Result<Vec<Value>> {
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}
