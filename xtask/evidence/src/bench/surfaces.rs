//! What the proxy and the hook cost an agent, on the release binary, beside going without them.

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use behalf_capture::{Login, Recorder, new_key};
use behalf_testkit::Provider;
use behalf_verifier::chain::Chain;
use serde_json::{Value, json};

use super::recording::{Case, timed};
use crate::process::{self, Dialogue};
use crate::product::{self, Behalf, at};
use crate::tools;

pub(super) const CASES: [Case; 2] = [("proxy", proxy), ("hook", hook)];

const KB: usize = 1000;
const MB: usize = 1000 * KB;

#[derive(Default)]
struct Times(Vec<Duration>);

impl Times {
    fn milliseconds(&self, percentile: usize) -> f64 {
        let mut times = self.0.clone();
        times.sort_unstable();
        times.get(times.len() * percentile / 100).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
    }

    /// Prints a row of the table that `heading` starts.
    fn report(&self, name: fmt::Arguments<'_>, baseline: &Self) {
        let (count, median, p99) = (self.0.len(), self.milliseconds(50), self.milliseconds(99));
        let added = median - baseline.milliseconds(50);
        println!("| {name} | {count} | {median:.2} ms | {p99:.2} ms | {added:.2} ms |");
    }
}

fn heading(target: &str) {
    println!("\nThe target is {target}. Of 100 samples or fewer, p99 is the slowest.\n");
    println!("| Case | Samples | Median | p99 | Added at the median |\n|---|--:|--:|--:|--:|");
}

/// Text that is new to the blob store.
fn text(bytes: usize, number: usize) -> String {
    format!("{number:010}{}", "some text ".repeat(bytes / 10 - 1))
}

/// A home where nobody is logged in, and one with an RS256 login.
fn homes<'p>(program: &'p Path, folder: &Path) -> Result<[Behalf<'p>; 2]> {
    let [bare, logged_in] =
        ["bare", "login"].map(|name| Behalf { program, home: folder.join(name) });
    process::output(&mut bare.command(&["init"]))?;
    log_in(&Recorder::open_at(&logged_in.home)?)?;
    Ok([bare, logged_in])
}

/// Logs in with an RS256 ID token, and gives the root.
pub(super) fn log_in(recorder: &Recorder) -> Result<Chain> {
    let (provider, device) = (Provider::new()?, new_key()?);
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let mut claims = Provider::claims("person", device.public_key());
    let members = claims.as_object_mut().context("the claims are no object")?;
    members.extend([("iat".into(), now.into()), ("exp".into(), (now + 600).into())]);
    let minted = recorder.log_in(Login {
        device: &device,
        id_token: &provider.sign(&claims.to_string())?,
        provider: provider.pin(),
        jwks: &serde_json::to_vec(&provider.pin().jwks)?,
        lifetime: Duration::from_secs(24 * 3600),
    })?;
    Ok(recorder.home().flush().map(|()| minted.chain)?)
}

/// Checks that the log is intact, and how many of its receipts are verified and only asserted.
fn check_log(behalf: &Behalf<'_>, verified: usize, asserted: usize) -> Result<()> {
    ensure!(behalf.logged()? == verified + asserted);
    let standing = json!({"verified": verified, "asserted": asserted, "broken": 0});
    ensure!(*at(&behalf.json(&["verify"])?, "/standing") == standing);
    Ok(())
}

/// A connection to `server-everything`.
struct Connection<'a> {
    name: &'static str,
    server: Dialogue,
    calls: usize,
    /// The proxy's home, and how many receipts it had at the start.
    home: Option<(&'a Behalf<'a>, usize)>,
}

impl<'a> Connection<'a> {
    fn open(name: &'static str, node: &mut Command, home: Option<&'a Behalf<'a>>) -> Result<Self> {
        let home = home.map(|behalf| behalf.logged().map(|count| (behalf, count))).transpose()?;
        let server =
            Dialogue::start(node.arg(tools::mcp_server("everything")?).stderr(Stdio::null()))?;
        let mut connection = Self { name, server, calls: 0, home };
        let client = json!({"name": "bench", "version": "1"});
        let params =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        connection.request("initialize", params)?;
        connection
            .server
            .say("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n")?;
        Ok(connection)
    }

    /// The result, and the time from the request's first byte to the answer's last.
    fn request(&mut self, method: &str, params: Value) -> Result<(Value, Duration)> {
        let request =
            json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params});
        let (line, started) = (format!("{request}\n"), Instant::now());
        self.server.say(&line)?;
        loop {
            let (line, time) = (self.server.hear()?, started.elapsed());
            let mut message: Value = serde_json::from_str(&line)?;
            if at(&message, "/id") == self.calls {
                return Ok((message.get_mut("result").context(line)?.take(), time));
            }
        }
    }

    fn echo(&mut self, bytes: usize) -> Result<Duration> {
        self.calls += 1;
        let message = text(bytes, self.calls);
        let (result, time) =
            self.request("tools/call", json!({"name": "echo", "arguments": {"message": message}}))?;
        ensure!(at(&result, "/content/0/text").as_str().is_some_and(|it| it.ends_with(&message)));
        Ok(time)
    }

    /// Waits for every receipt, so that the proxy's work does not slow the next connection.
    fn settle(&self) -> Result<()> {
        let started = Instant::now();
        while let Some((behalf, before)) = self.home
            && behalf.logged()? != before + self.calls
        {
            ensure!(started.elapsed().as_secs() < 10, "the log has not one receipt a call");
            sleep(Duration::from_millis(10));
        }
        Ok(())
    }
}

fn proxy(folder: &Path) -> Result<()> {
    const ROUNDS: usize = 10;
    let program = product::release(None)?;
    let [bare, logged_in] = homes(&program, folder)?;
    let mut chained = logged_in.command(&["proxy", "--chain"]);
    chained.arg(logged_in.delegate(["echo"])?).args(["--", "node"]);
    let mut connections = [
        Connection::open("direct", &mut Command::new("node"), None)?,
        Connection::open("no chain", &mut bare.command(&["proxy", "--", "node"]), Some(&bare))?,
        Connection::open("delegated", &mut chained, Some(&logged_in))?,
    ];
    heading("at most 1.5 ms added to a round trip of 1 KB each way");
    // A receipt is sealed after its answer is forwarded, so only a call that follows at once waits.
    for (name, bytes, calls, pause) in [
        ("1 KB, back to back", KB, 300, Duration::ZERO),
        ("1 KB, 5 ms apart", KB, 100, Duration::from_millis(5)),
        ("10 MB", 10 * MB, 1, Duration::ZERO),
    ] {
        let mut times: [Times; 3] = Default::default();
        for round in 0..=ROUNDS {
            for (connection, times) in connections.iter_mut().zip(&mut times) {
                for _ in 0..calls {
                    sleep(pause);
                    // The first round warms Node up.
                    times.0.extend(Some(connection.echo(bytes)?).filter(|_| round > 0));
                }
                connection.settle()?;
            }
        }
        let [direct, ..] = &times;
        for (connection, times) in connections.iter().zip(&times) {
            times.report(format_args!("{name}, {}", connection.name), direct);
        }
    }
    let [Connection { calls, .. }, ..] = connections;
    connections.into_iter().try_for_each(|connection| connection.server.end())?;
    check_log(&bare, 0, calls)?;
    // With the login's receipt and the delegation's.
    check_log(&logged_in, calls + 2, 0)
}

/// The time from a process's start to its exit.
fn whole_process(command: &mut Command, input: &str) -> Result<Duration> {
    timed(|| {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
        child.stdin.take().context("no input")?.write_all(input.as_bytes())?;
        let status = child.wait()?;
        ensure!(status.success(), "{command:?} ended with {status}");
        Ok(())
    })
}

/// The hook events of a turn with one call.
fn turn(number: usize, response_bytes: usize) -> [String; 3] {
    let (id, input) = (format!("toolu_{number}"), json!({"command": format!("cat {number}.txt")}));
    let response =
        json!({"stdout": text(response_bytes, number), "stderr": "", "interrupted": false});
    [
        json!({"hook_event_name": "PreToolUse", "session_id": "bench",
            "tool_name": "Bash", "tool_use_id": id, "tool_input": input}),
        json!({"hook_event_name": "PostToolUse", "session_id": "bench",
            "tool_name": "Bash", "tool_use_id": id, "tool_input": input, "tool_response": response}),
        json!({"hook_event_name": "Stop", "session_id": "bench"}),
    ]
    .map(|event| event.to_string())
}

fn hook(folder: &Path) -> Result<()> {
    let program = product::release(None)?;
    let (homes, mut turns) = (homes(&program, folder)?, 0);
    heading("under 10 ms a process at the median");
    for (size, bytes, rounds) in [("1 KB", KB, 300), ("10 MB", 10 * MB, 10)] {
        let (mut baseline, mut times) = (Times::default(), <[[Times; 3]; 2]>::default());
        for _ in 0..rounds {
            turns += 1;
            baseline.0.push(whole_process(Command::new(&program).arg("--version"), "")?);
            for (behalf, times) in homes.iter().zip(&mut times) {
                let before = behalf.logged()?;
                for (event, times) in turn(turns, bytes).iter().zip(times) {
                    times.0.push(whole_process(&mut behalf.command(&["hook"]), event)?);
                }
                ensure!(behalf.logged()? == before + 1, "Stop did not flush the turn's receipt");
            }
        }
        baseline.report(format_args!("`behalf --version`"), &baseline);
        for (home, times) in ["no chain", "RS256 login"].iter().zip(&times) {
            for (event, times) in ["PreToolUse", "PostToolUse", "Stop"].iter().zip(times) {
                times.report(format_args!("{size} response, {home}, {event}"), &baseline);
            }
        }
    }
    let [bare, logged_in] = &homes;
    check_log(bare, 0, turns)?;
    // Only the login's own receipt has no unsigned hop.
    check_log(logged_in, 1, turns)
}
