//! Maintenance tasks, run as `cargo xtask <task>`.
//!
//! Tasks that use the product's crates live in `xtask/evidence`, so that `codegen` still runs when
//! the generated code does not compile.

mod codegen;
mod fuzz;
mod package;
mod process;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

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
    /// Run the golden vectors through the library; with --bless, regenerate our own.
    Vectors(Forwarded),
    /// Work with behalf-verify, securesystemslib, oidc-provider and the MCP SDK.
    Interop(Forwarded),
    /// Time verifying, recording, the proxy and the hook, each beside its baseline.
    Bench(Forwarded),
    /// Kill recording processes 1,000 times, and check that no call is lost.
    Crash,
    /// Run libFuzzer on each parser.
    Fuzz(fuzz::Fuzz),
    /// Package the crates, and use them from outside the checkout.
    Package,
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Forwarded {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<String>,
}

fn main() -> anyhow::Result<ExitCode> {
    match Task::parse() {
        Task::Codegen { check } => codegen::run(check).map(|()| ExitCode::SUCCESS),
        Task::Vectors(rest) => forward("vectors", "dev", rest),
        Task::Interop(rest) => forward("interop", "dev", rest),
        Task::Bench(rest) => forward("bench", "release", rest),
        Task::Fuzz(fuzz) => fuzz.run().map(|()| ExitCode::SUCCESS),
        Task::Package => package::run().map(|()| ExitCode::SUCCESS),
        Task::Crash => {
            let test = "test --package behalf-capture --test processes -- --nocapture sigkill";
            run(Command::new(env!("CARGO")).args(test.split(' ')).env("KILLS", "1000"))
        }
    }
}

fn forward(task: &str, profile: &str, rest: Forwarded) -> anyhow::Result<ExitCode> {
    let arguments =
        ["run", "--quiet", "--package", "xtask-evidence", "--profile", profile, "--", task];
    run(Command::new(env!("CARGO")).args(arguments).args(rest.arguments))
}

fn run(command: &mut Command) -> anyhow::Result<ExitCode> {
    Ok(if command.current_dir(root()).status()?.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// The workspace's top directory.
pub(crate) fn root() -> PathBuf {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask).to_owned()
}
