//! Running child processes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Runs a command that must succeed, with its output shown.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// The standard output of a command that must succeed. Its standard error shows only if it fails.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}\n{said}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// A child that is killed when dropped, so that a failed check leaves none behind.
pub(crate) struct Running(pub(crate) Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A child that is spoken to in lines.
pub(crate) struct Dialogue {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    child: Running,
}

impl Dialogue {
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = Running(child.with_context(|| format!("cannot start {command:?}"))?);
        let (input, output) =
            child.0.stdin.take().zip(child.0.stdout.take()).context("no pipes")?;
        Ok(Self { input, output: BufReader::with_capacity(1 << 16, output), child })
    }

    /// Sends a line, which has its line break.
    pub(crate) fn say(&mut self, line: &str) -> Result<()> {
        Ok(self.input.write_all(line.as_bytes())?)
    }

    pub(crate) fn hear(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "it ended with {}", self.child.0.wait()?);
        Ok(line)
    }

    /// Ends the child's input, at which it must exit with success.
    pub(crate) fn end(mut self) -> Result<()> {
        drop(self.input);
        let status = self.child.0.wait()?;
        ensure!(status.success(), "it ended with {status}");
        Ok(())
    }
}
