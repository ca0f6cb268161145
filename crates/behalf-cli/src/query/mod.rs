//! The commands that ask `behalf-query`.

mod attest;
mod audit;
pub(crate) mod demo;
mod diff;
mod erase;
mod find;
mod import;
mod share;
mod show;
pub(crate) mod source;
mod text;
mod why;

use std::process::ExitCode;

use crate::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Query {
    Runs(show::Runs),
    Show(show::Show),
    Find(Box<find::Find>),
    Why(why::Why),
    Diff(diff::Diff),
    Audit(audit::Audit),
    Report(share::Report),
    Disclose(share::Disclose),
    Alias(why::Alias),
    Revoke(audit::Revoke),
    Erase(erase::Erase),
    Attest(attest::Attest),
    Import(import::Import),
}

impl Query {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        match self {
            Self::Runs(command) => command.run(),
            Self::Show(command) => command.run(),
            Self::Find(command) => command.run(),
            Self::Why(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Audit(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Disclose(command) => command.run(),
            Self::Alias(command) => command.run(),
            Self::Revoke(command) => command.run(),
            Self::Erase(command) => command.run(),
            Self::Attest(command) => command.run(),
            Self::Import(command) => command.run(),
        }
    }
}
