//! Other people's programs, installed under target/ on first use.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

const TOOLS: &str = "target/tools";
const PEER_VERSION: &str = "0.1.2";
pub(crate) const PYTHON_SOURCES: &str = "xtask/evidence/python";

/// Runs a command that must succeed, with its output shown.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// `behalf-verify`, built as its own users get it: with none of this workspace's flags.
pub(crate) fn peer() -> Result<PathBuf> {
    let root = Path::new(TOOLS).join(format!("behalf-verify-{PEER_VERSION}"));
    let program = root.join("bin/behalf-verify");
    if !program.exists() {
        let arguments =
            ["install", "--quiet", "behalf-verify", "--version", PEER_VERSION, "--root"];
        run(Command::new(env!("CARGO")).args(arguments).arg(&root).env("RUSTFLAGS", ""))?;
    }
    Ok(program)
}

/// A Python with the packages of `requirements.txt`.
pub(crate) fn python() -> Result<PathBuf> {
    let venv = Path::new(TOOLS).join("python");
    let python = venv.join("bin/python");
    if !python.exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
    }
    let requirements = Path::new(PYTHON_SOURCES).join("requirements.txt");
    run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "-r"]).arg(requirements))?;
    Ok(python)
}
