//! Moving lines between a client and a child process.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ExitStatus};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use crate::session::lock;
use crate::{Session, Verdict};

const TICK: Duration = Duration::from_millis(100);

/// A line with its end, or `None` when there will be no more.
type Line = Option<Vec<u8>>;

impl Session<'_> {
    /// Relays between a client and `server`, whose standard input and output must be piped, until
    /// the server exits. `exited` is called at that moment, before the last lines are passed on.
    ///
    /// The end of `input` closes the server's input, and the end of its output drops `output`. A
    /// thread may stay behind, waiting on `input`.
    pub fn relay(
        &self,
        mut server: Child,
        input: impl Read + Send + 'static,
        output: impl Write + Send,
        exited: impl FnOnce(),
    ) -> io::Result<ExitStatus> {
        let pipes = server.stdin.take().zip(server.stdout.take());
        let (to_server, from_server) =
            pipes.ok_or_else(|| io::Error::other("the server is not piped"))?;
        let ((stop, requests), (_, replies)) = (lines(input)?, lines(from_server)?);
        let (output, gone) = (&Mutex::new(Some(output)), &AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(move || self.pass_requests(requests, to_server, output));
            scope.spawn(move || self.pass_replies(replies, output, gone));
            let status = server.wait();
            exited();
            gone.store(true, Relaxed);
            let _ = stop.send(None);
            status
        })
    }

    fn pass_requests(
        &self,
        lines: Receiver<Line>,
        mut server: impl Write,
        client: &Mutex<Option<impl Write>>,
    ) {
        for line in lines.iter().map_while(|line| line) {
            match self.from_client(&line) {
                Verdict::Forward if server.write_all(&line).is_err() => return,
                Verdict::Forward => {}
                Verdict::Refuse(errors) => _ = send(client, errors.as_bytes()),
            }
        }
    }

    fn pass_replies(
        &self,
        lines: Receiver<Line>,
        client: &Mutex<Option<impl Write>>,
        gone: &AtomicBool,
    ) {
        let (mut ticked, mut waited_since_exit, mut client_reads) =
            (Instant::now(), Duration::ZERO, true);
        // What the server wrote is at hand once it has exited. Any more is from what it left running.
        while waited_since_exit < 2 * TICK && (client_reads || !self.is_idle()) {
            let (was_gone, asked) = (gone.load(Relaxed), Instant::now());
            let line = lines.recv_timeout(TICK);
            if was_gone {
                waited_since_exit += asked.elapsed();
            }
            match line {
                Ok(Some(line)) => client_reads = self.from_server(&line, || send(client, &line)),
                Err(RecvTimeoutError::Timeout) => {}
                Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
            }
            if ticked.elapsed() >= TICK {
                self.tick();
                ticked = Instant::now();
            }
        }
        *lock(client) = None;
    }
}

/// Says whether the client still reads. If not, the answers to its open calls are still recorded.
fn send(client: &Mutex<Option<impl Write>>, bytes: &[u8]) -> bool {
    lock(client)
        .as_mut()
        .is_some_and(|client| client.write_all(bytes).and_then(|()| client.flush()).is_ok())
}

/// Reads on a thread of its own, since a blocked read cannot be interrupted.
fn lines(source: impl Read + Send + 'static) -> io::Result<(SyncSender<Line>, Receiver<Line>)> {
    let (sender, receiver) = mpsc::sync_channel(1);
    let (own, mut source) = (sender.clone(), BufReader::with_capacity(1 << 16, source));
    thread::Builder::new().spawn(move || {
        let read = || {
            let mut line = Vec::new();
            source.read_until(b'\n', &mut line).ok().filter(|length| *length > 0).map(|_| line)
        };
        std::iter::from_fn(read).map(Some).chain([None]).try_for_each(|line| own.send(line))
    })?;
    Ok((sender, receiver))
}
