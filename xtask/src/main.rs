//! Maintenance tasks, run as `cargo xtask <task>`.

mod codegen;

use std::path::{Path, PathBuf};

use clap::Parser;

/// Maintenance tasks for the behalf workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Generate behalf-receipt's types from schemas/.
    Codegen {
        /// Write nothing, and fail if the committed code differs.
        #[arg(long)]
        check: bool,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Codegen { check } => codegen::run(check),
    }
}

/// The workspace's top directory.
pub(crate) fn root() -> PathBuf {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask).to_owned()
}
