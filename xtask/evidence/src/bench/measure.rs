use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub(super) struct Sample {
    /// From start to exit.
    pub(super) time: Duration,
    /// On all cores together, the kernel's share included.
    pub(super) cpu: Duration,
    /// Peak resident bytes.
    pub(super) memory: u64,
}

/// Runs a command that must succeed. Gives its cost and its standard output.
pub(super) fn measure(command: &mut Command) -> Result<(Sample, Vec<u8>)> {
    let (started, mut output) = (Instant::now(), Vec::new());
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    child.stdout.take().context("no output")?.read_to_end(&mut output)?;
    let ended = child.wait4()?;
    ensure!(ended.status.success(), "{command:?} ended with {}", ended.status);
    Ok((
        Sample {
            time: started.elapsed(),
            cpu: ended.rusage.utime + ended.rusage.stime,
            memory: ended.rusage.maxrss,
        },
        output,
    ))
}

impl Sample {
    /// The median time, with the highest memory.
    pub(super) fn median(mut samples: Vec<Self>) -> Option<Self> {
        samples.sort_by_key(|sample| sample.time);
        let memory = samples.iter().map(|sample| sample.memory).max()?;
        Some(Self { memory, ..*samples.get(samples.len() / 2)? })
    }
}
