//! Standing in for a child process: its signals, the end of its output, and its exit status.

use std::io::{self, Write};
use std::process::{Child, ExitCode, ExitStatus};

#[cfg(unix)]
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

/// Signals that are caught before the child starts, so that none is lost.
pub(crate) struct Signals(#[cfg(unix)] signal_hook::iterator::Signals);

#[cfg(unix)]
impl Signals {
    pub(crate) fn catch() -> io::Result<Self> {
        signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])
            .map(Self)
    }

    /// Gives what to call once the child has exited, since its id may then become another's.
    pub(crate) fn pass_to(mut self, child: &Child) -> impl FnOnce() + use<> {
        use std::sync::Arc;
        use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

        use rustix::process::{Pid, Signal, kill_process};
        let (child, exited) = (Pid::from_child(child), Arc::new(AtomicBool::new(false)));
        let seen = Arc::clone(&exited);
        std::thread::spawn(move || {
            for signal in self.0.forever() {
                if seen.load(Relaxed) {
                    // Time to seal the last receipts, since Ctrl-C reaches both processes at once.
                    std::thread::sleep(std::time::Duration::from_secs(2));
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                } else if let Some(signal) = Signal::from_named_raw(signal) {
                    let _ = kill_process(child, signal);
                }
            }
        });
        move || exited.store(true, Relaxed)
    }
}

/// A console's Ctrl-C reaches the child by itself.
#[cfg(not(unix))]
impl Signals {
    pub(crate) fn catch() -> io::Result<Self> {
        Ok(Self())
    }

    pub(crate) fn pass_to(self, _: &Child) -> impl FnOnce() + use<> {
        || ()
    }
}

/// Standard output, whose reader sees its end when this is dropped.
pub(crate) struct ClosingStdout;

impl Write for ClosingStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

#[cfg(unix)]
impl Drop for ClosingStdout {
    fn drop(&mut self) {
        let _ = std::fs::File::create("/dev/null").map(rustix::stdio::dup2_stdout);
    }
}

/// Ends as the child did: by the same signal, or with the same code.
pub(crate) fn exit_like(child: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&child) {
        // A signal that dumps core would dump ours, which holds keys.
        let none = rustix::process::Rlimit { current: Some(0), maximum: Some(0) };
        let _ = rustix::process::setrlimit(rustix::process::Resource::Core, none);
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        return ExitCode::from(128u8.wrapping_add(signal as u8));
    }
    std::process::exit(child.code().unwrap_or(1))
}
