//! The `behalf` command: arguments and terminal output around the library crates.

mod agent;
mod delegate;
mod export;
mod files;
mod home;
mod hook;
mod ingest;
mod login;
mod process;
mod progress;
mod proxy;
mod query;
mod record;
mod render;
mod terminal;
mod trust;
mod trust_flags;
mod values;
mod verify;

use std::error::Error;
use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

type Failure = Box<dyn Error>;

/// Signed, tamper-evident receipts for what AI agents do, checkable offline.
///
/// Receipts are kept in the home: $BEHALF_HOME, or behalf in your data folder.
#[derive(Parser)]
#[command(name = "behalf", version, after_help = "Example:\n  behalf demo")]
enum Command {
    Demo(query::demo::Demo),
    /// Make the home, if there is none, and say where it is
    #[command(after_help = "Example:\n  BEHALF_HOME=./receipts behalf init")]
    Init,
    Login(login::Login),
    /// Forget the login, and delete its device key
    #[command(after_help = "Example:\n  behalf logout")]
    Logout,
    Whoami(login::WhoAmI),
    Delegate(delegate::Delegate),
    Proxy(proxy::Proxy),
    Hook(hook::Hook),
    Record(record::Record),
    Verify(verify::Verify),
    #[command(flatten)]
    Query(query::Query),
    Export(export::Export),
    Prove(export::Prove),
    Ingest(ingest::Ingest),
    #[command(subcommand)]
    Trust(trust::Trust),
    #[command(subcommand)]
    Keys(home::Keys),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  behalf completions bash > ~/.local/share/bash-completion/completions/behalf"
    )]
    Completions {
        /// The shell
        shell: Shell,
    },
}

fn main() -> ExitCode {
    let done = |result: Result<(), Failure>| result.map(|()| ExitCode::SUCCESS);
    let command = match Command::try_parse() {
        // Claude Code takes status 2 from a hook as an order to block the call.
        Err(error)
            if error.use_stderr()
                && std::env::args_os().nth(1).is_some_and(|word| word == "hook") =>
        {
            let _ = error.print();
            return ExitCode::FAILURE;
        }
        parsed => parsed.unwrap_or_else(|error| error.exit()),
    };
    let result = match command {
        Command::Demo(command) => command.run(),
        Command::Query(command) => command.run(),
        Command::Init => done(home::init()),
        Command::Login(command) => command.run(),
        Command::Logout => done(login::logout()),
        Command::Whoami(command) => command.run(),
        Command::Delegate(command) => command.run(),
        Command::Proxy(command) => command.run(),
        Command::Hook(command) => Ok(command.run()),
        Command::Record(command) => done(command.run()),
        Command::Verify(command) => Ok(command.run()),
        Command::Export(command) => command.run(),
        Command::Prove(command) => done(command.run()),
        Command::Ingest(command) => command.run(),
        Command::Trust(command) => done(command.run()),
        Command::Keys(command) => done(command.run()),
        Command::Completions { shell } => done(completions(shell)),
    };
    result.unwrap_or_else(|error| {
        if is_closed_pipe(&*error) {
            return ExitCode::SUCCESS;
        }
        terminal::warn(error);
        ExitCode::from(2)
    })
}

fn completions(shell: Shell) -> Result<(), Failure> {
    // The generator panics if it cannot write, so it does not get standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "behalf", &mut script);
    Ok(terminal::print(&String::from_utf8(script)?)?)
}

fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.any(|cause| {
        cause.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_that_parses() {
        let mut commands = vec![Command::command()];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let (_, examples) =
                help.split_once("Example:\n").unwrap_or_else(|| panic!("{command} has no example"));
            assert!(examples.contains(command.get_name()), "{examples}");
            for example in examples.lines() {
                let words =
                    shlex::split(example).unwrap().into_iter().skip_while(|word| word != "behalf");
                let parsed = Command::try_parse_from(words.take_while(|word| word != ">"));
                assert!(parsed.is_ok(), "{example}");
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
