//! Other people's programs, installed on first use: under target/, or for npm's, in node_modules.

use std::fs;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;

use anyhow::Result;

use crate::process::run;

const TOOLS: &str = "target/tools";
const PEER_VERSION: &str = "0.1.2";
const PYTHON_SOURCES: &str = "xtask/evidence/python";
const NODE_SOURCES: &str = "xtask/evidence/node";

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

/// Makes commands that run one of our Python scripts, with the packages of `requirements.txt`.
pub(crate) fn python(script: &str) -> Result<impl Fn() -> Command> {
    let venv = Path::new(TOOLS).join("python");
    let python = venv.join("bin/python");
    if !python.exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
    }
    let requirements = Path::new(PYTHON_SOURCES).join("requirements.txt");
    run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "-r"]).arg(requirements))?;
    let script = Path::new(PYTHON_SOURCES).join(script);
    Ok(move || {
        let mut command = Command::new(&python);
        command.arg(&script);
        command
    })
}

/// The folder of our Node scripts, with the packages of `package-lock.json` installed.
pub(crate) fn node() -> Result<PathBuf> {
    let folder = absolute(NODE_SOURCES)?;
    let (lock, installed) =
        (fs::read(folder.join("package-lock.json"))?, folder.join("node_modules/.installed"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        let arguments = ["ci", "--ignore-scripts", "--no-audit", "--no-fund"];
        run(Command::new("npm").args(arguments).current_dir(&folder))?;
        fs::write(installed, lock)?;
    }
    Ok(folder)
}

/// The script that starts one of the MCP project's servers, such as `everything`.
pub(crate) fn mcp_server(name: &str) -> Result<PathBuf> {
    Ok(node()?.join(format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js")))
}
