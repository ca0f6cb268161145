//! The `behalf` command: arguments and terminal output around the library crates.

mod progress;
mod render;
mod terminal;
mod trust;
mod verify;

use std::process::ExitCode;

use clap::Parser;

/// Signed, tamper-evident receipts for what AI agents do, checkable offline.
#[derive(Parser)]
#[command(name = "behalf", version)]
enum Command {
    Verify(verify::Verify),
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Verify(command) => command.run(),
    }
}
