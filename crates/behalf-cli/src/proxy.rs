//! `behalf proxy`.

use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use behalf_capture::Surface;
use behalf_mcp::Session;

use crate::agent::{AgentFlags, warn_of_shortfall};
use crate::{Failure, process, terminal};

/// Run an MCP stdio server, and record each tool call and resource read
///
/// Without --chain, calls are recorded on behalf of whoever is logged in.
#[derive(clap::Args)]
#[command(after_help = "Exit status: the server's, or 2 if it was not started.\n\n\
                  Example:\n  behalf proxy --chain agent.json -- npx -y @modelcontextprotocol/server-filesystem .")]
pub(crate) struct Proxy {
    #[command(flatten)]
    agent: AgentFlags,

    /// The server's command and arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

impl Proxy {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        self.serve().map(process::exit_like)
    }

    fn serve(&self) -> Result<ExitStatus, Failure> {
        let (program, arguments) = self.server.split_first().ok_or("no server is named")?;
        let (chain, recorder) = (self.agent.chain()?, self.agent.recorder(Surface::McpProxy)?);
        warn_of_shortfall(&recorder, chain.as_ref())?;
        let session = Session::new(&recorder, chain, |error| {
            terminal::warn(format_args!("cannot record: {error}"))
        })?;

        let signals = process::Signals::catch()?;
        let server = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let server =
            server.map_err(|error| format!("cannot start {}: {error}", program.display()))?;
        let stop_passing = signals.pass_to(&server);
        let status = session.relay(server, io::stdin(), process::ClosingStdout, stop_passing)?;
        drop(session);
        if let Err(error) = recorder.home().flush() {
            terminal::warn(format_args!(
                "receipts are safe in the spool, but not yet in the log: {error}"
            ));
        }
        Ok(status)
    }
}
