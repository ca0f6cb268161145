//! `behalf init` and `behalf keys`.

use behalf_capture::{EmitterKey, Home, Options, Recorder};

use crate::{Failure, terminal};

/// The default home, made if there is none.
pub(crate) fn open() -> Result<Home, Failure> {
    Ok(Home::open(Home::default_path()?)?)
}

/// The same, for a command that hands out keys: those of a mistyped home are the wrong ones.
pub(crate) fn open_saying_if_new() -> Result<Home, Failure> {
    let (is_new, home) = (!Home::exists(&Home::default_path()?), open()?);
    if is_new {
        terminal::warn(format_args!("made a new home in {}", home.path().display()));
    }
    Ok(home)
}

/// The default home, for a command that only reads: a mistyped `$BEHALF_HOME` must not look empty.
pub(crate) fn existing() -> Result<Home, Failure> {
    let path = Home::default_path()?;
    if !Home::exists(&path) {
        return Err(format!(
            "there is no home in {}: set BEHALF_HOME, or run `behalf init`",
            path.display()
        )
        .into());
    }
    Ok(Home::open(path)?)
}

/// The default home, if there is one.
pub(crate) fn if_any() -> Result<Option<Home>, Failure> {
    Home::default_path().is_ok_and(|path| Home::exists(&path)).then(existing).transpose()
}

/// A recorder for the command's own receipts. The caller flushes.
pub(crate) fn recorder(home: Home) -> Result<Recorder, Failure> {
    Ok(Recorder::new(home, Options { drain: false, ..Options::default() })?)
}

pub(crate) fn init() -> Result<(), Failure> {
    let home = open()?;
    home.flush()?;
    let path = terminal::inert(&home.path().display().to_string());
    Ok(terminal::print(&format!("home  {path}\nlog   {}\n", home.log_key()))?)
}

/// Show the home's public keys, or replace its emitter keys
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  behalf keys rotate")]
pub(crate) enum Keys {
    /// List the log's key and each emitter key
    #[command(after_help = "Example:\n  behalf keys show --json")]
    Show {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Give each surface a new key. Old receipts still verify
    #[command(after_help = "Example:\n  behalf keys rotate")]
    Rotate,
}

impl Keys {
    pub(crate) fn run(&self) -> Result<(), Failure> {
        let home = open_saying_if_new()?;
        if let Self::Rotate = self {
            home.rotate_keys()?;
            terminal::warn(
                "whoever pins this home needs its new keys: give them `behalf trust export`",
            );
        }
        let (log, emitters) = (home.log_key(), home.emitter_keys()?);
        if let Self::Show { json: true } = self {
            return Ok(terminal::print(&terminal::json(
                &serde_json::json!({"log": log, "emitters": emitters}),
            )?)?);
        }
        let line = |EmitterKey { thumbprint, surface, receipts, retired, .. }: &EmitterKey| {
            format!(
                "{:<17} {thumbprint}  {}, next counter {receipts}\n",
                surface.as_str(),
                if *retired { "retired" } else { "in use" }
            )
        };
        Ok(terminal::print(&format!(
            "{:<17} {log}\n{}",
            "log",
            emitters.iter().map(line).collect::<String>()
        ))?)
    }
}
