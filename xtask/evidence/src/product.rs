//! The `behalf` binary, driven as its users drive it.

use std::fs;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process;

pub(crate) fn debug() -> Result<PathBuf> {
    process::run(&mut build("target"))?;
    Ok(absolute("target/debug/behalf")?)
}

/// Builds `behalf` as the checkout does, or with other `rustflags` in a folder of its own.
pub(crate) fn release(rustflags: Option<&str>) -> Result<PathBuf> {
    let target = if rustflags.is_some() { "target/no-rustflags" } else { "target" };
    process::run(build(target).arg("--release").envs(rustflags.map(|flags| ("RUSTFLAGS", flags))))?;
    Ok(absolute(target)?.join("release/behalf"))
}

fn build(target: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--package", "behalf-cli", "--target-dir", target]);
    cargo
}

/// The binary with a home of its own.
pub(crate) struct Behalf<'a> {
    pub(crate) program: &'a Path,
    pub(crate) home: PathBuf,
}

impl Behalf<'_> {
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.program);
        command.args(arguments).env("BEHALF_HOME", &self.home);
        command.env_remove("BEHALF_CLIENT_SECRET").env_remove("BEHALF_RUN_ID");
        command
    }

    pub(crate) fn json(&self, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&process::output(self.command(arguments).arg("--json"))?)?)
    }

    /// Delegates `actions` from the login, and gives the chain's file.
    pub(crate) fn delegate<'n>(
        &self,
        actions: impl IntoIterator<Item = &'n str>,
    ) -> Result<PathBuf> {
        let (chain, mut command) = (self.home.with_extension("chain"), self.command(&["delegate"]));
        command.args(actions.into_iter().flat_map(|action| ["--action", action]));
        process::output(command.arg("--output").arg(&chain)).map(|_| chain)
    }

    /// How many receipts the log has. Unlike a command, this moves none there from the spool.
    pub(crate) fn logged(&self) -> Result<usize> {
        let checkpoint = fs::read_to_string(self.home.join("log/checkpoint"))?;
        Ok(checkpoint.lines().nth(1).context("the checkpoint has no size")?.parse()?)
    }

    pub(crate) fn receipts(&self) -> Result<Vec<Value>> {
        let export = process::output(&mut self.command(&["export"]))?;
        let lines = export.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
        Ok(lines.iter().filter_map(|line| line.get("payload")).cloned().collect())
    }

    /// What is in a receipt's slot with this role.
    pub(crate) fn payload(&self, receipt: &Value, role: &str) -> Result<String> {
        let mut slots = at(receipt, "/payload").as_array().into_iter().flatten();
        let digest = slots
            .find(|slot| at(slot, "/role") == role)
            .and_then(|slot| at(slot, "/digest").as_str());
        let digest = digest.with_context(|| format!("no {role} in {receipt}"))?;
        Ok(fs::read_to_string(self.home.join("blobs").join(digest))?)
    }
}

/// The value at a JSON pointer, or null.
pub(crate) fn at<'v>(value: &'v Value, pointer: &str) -> &'v Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}
