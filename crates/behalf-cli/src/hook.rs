//! `behalf hook`.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::{PathBuf, absolute};
use std::process::ExitCode;

use behalf_capture::{Delegation, Home, Surface};
use behalf_hooks::{HookCommand, HookEvent};

use crate::agent::{AgentFlags, shortfall, warn_of_shortfall};
use crate::files::refusal;
use crate::{Failure, terminal};

/// Record the Claude Code hook event on standard input
///
/// Without --chain, calls are recorded on behalf of whoever is logged in.
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Exit status: 0, or 1 on any failure. Never 2, which would block the agent.\n\n\
                  Example:\n  behalf hook install"
)]
pub(crate) struct Hook {
    #[command(subcommand)]
    edit: Option<Edit>,

    #[command(flatten)]
    agent: AgentFlags,
}

#[derive(clap::Subcommand)]
enum Edit {
    /// Add the hook to Claude Code's settings, keeping all else in them
    #[command(
        after_help = "Example:\n  behalf hook install --settings .claude/settings.local.json"
    )]
    Install {
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        agent: AgentFlags,
    },
    /// Take the hook out of Claude Code's settings
    #[command(after_help = "Example:\n  behalf hook uninstall")]
    Uninstall(Settings),
}

#[derive(clap::Args)]
struct Settings {
    /// The settings file [default: settings.json in $CLAUDE_CONFIG_DIR, or in ~/.claude]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

impl Hook {
    pub(crate) fn run(&self) -> ExitCode {
        let result = self.edit.as_ref().map_or_else(|| self.record(), Edit::run);
        result.map_err(terminal::warn).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
    }

    fn record(&self) -> Result<(), Failure> {
        let mut input = Vec::new();
        behalf_json::as_utf8(io::stdin()).read_to_end(&mut input)?;
        let Some(event) = HookEvent::from_json(&input)? else { return Ok(()) };
        let recorder = self.agent.recorder(Surface::ClaudeCodeHook)?;
        let or_login = |own: Option<Delegation>| {
            Ok::<_, Failure>((recorder.chain_or_login(own.as_ref())?.map(Cow::into_owned), own))
        };
        match self.agent.chain().map_err(Failure::from).and_then(or_login) {
            Ok((chain, own)) => {
                event.record(&recorder, chain.as_ref())?;
                let warning =
                    event.ends_turn().then(|| shortfall(&recorder, own.as_ref())).transpose()?;
                warning.flatten().map_or(Ok(()), |warning| Err(warning.into()))
            }
            // The call goes ahead whatever we say, so it is better unattributed than unrecorded.
            Err(error) => {
                event.record(&recorder, None)?;
                Err(format!("recorded as unattributed: {error}").into())
            }
        }
    }
}

impl Edit {
    fn run(&self) -> Result<(), Failure> {
        let (Self::Install { settings, .. } | Self::Uninstall(settings)) = self;
        let (path, program) = (settings.path()?, std::env::current_exe()?);
        let (changed, words) = match self {
            Self::Install { agent, .. } => {
                // Now, and not at every event, is the time to hear of a bad file.
                let chain = agent.chain()?;
                warn_of_shortfall(&agent.recorder(Surface::ClaudeCodeHook)?, chain.as_ref())?;
                let home =
                    from_environment("BEHALF_HOME").map(|_| Home::default_path()).transpose()?;
                let [home, chain, policy] = [&home, &agent.chain, &agent.policy]
                    .map(|it| it.as_ref().map(absolute).transpose());
                let command = HookCommand { program, home: home?, chain: chain?, policy: policy? };
                (behalf_hooks::install(&path, &command), ["already installed in", "installed in"])
            }
            Self::Uninstall(_) => {
                (behalf_hooks::uninstall(&path, &program), ["not installed in", "removed from"])
            }
        };
        let ([same, different], changed) =
            (words, changed.map_err(|error| refusal("the settings file", &path, error))?);
        let line = format!("{} {}", if changed { different } else { same }, path.display());
        Ok(terminal::print(&(terminal::inert(&line) + "\n"))?)
    }
}

impl Settings {
    fn path(&self) -> Result<PathBuf, &'static str> {
        let folder = || {
            from_environment("CLAUDE_CONFIG_DIR")
                .or_else(|| Some(std::env::home_dir()?.join(".claude")))
        };
        self.settings
            .clone()
            .or_else(|| Some(folder()?.join("settings.json")))
            .ok_or("there is no user folder: give --settings")
    }
}

fn from_environment(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}
