//! The loopback listener that the browser returns to.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use url::form_urlencoded;

use crate::Error;

const PATH: &str = "/callback";
const POLL: Duration = Duration::from_millis(20);
/// A browser sends every cookie that it has for 127.0.0.1.
const MAX_REQUEST_BYTES: usize = 256 << 10;
const MAX_CONNECTIONS: usize = 64;

#[derive(Debug)]
pub(crate) struct Listener {
    socket: TcpListener,
    pub(crate) redirect_uri: String,
}

/// The browser's return. It waits for a page that says how the login ended.
pub(crate) struct Callback {
    pub(crate) parameters: HashMap<String, String>,
    browser: TcpStream,
}

impl Listener {
    pub(crate) fn bind(port: u16) -> Result<Self, Error> {
        let bind = || {
            let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
            socket.set_nonblocking(true)?;
            Ok(Self { redirect_uri: format!("http://{}{PATH}", socket.local_addr()?), socket })
        };
        bind().map_err(Error::Listen)
    }

    /// Waits for the request that has `state`. Any other is turned away, since any page or program
    /// can reach this port; and browsers open connections that they leave idle.
    pub(crate) fn wait(&self, state: &str, patience: Duration) -> Result<Callback, Error> {
        let (started, mut open) = (Instant::now(), Vec::new());
        while started.elapsed() < patience {
            let arrived = self.socket.incoming().map_while(Result::ok).take(MAX_CONNECTIONS);
            open.extend(
                arrived.filter(|it| it.set_nonblocking(true).is_ok()).map(|it| (it, Vec::new())),
            );
            open.drain(..open.len().saturating_sub(MAX_CONNECTIONS));
            for (browser, mut bytes) in std::mem::take(&mut open) {
                let room = (MAX_REQUEST_BYTES - bytes.len()) as u64;
                let read = (&browser).take(room).read_to_end(&mut bytes);
                match parameters(&bytes) {
                    Some(parameters) if parameters.get("state").is_some_and(|own| own == state) => {
                        return Ok(Callback { parameters, browser });
                    }
                    Some(_) => answer(
                        browser,
                        "400 Bad Request",
                        "This is not the login that behalf is waiting for.",
                    ),
                    None if read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) => {
                        open.push((browser, bytes))
                    }
                    None => {}
                }
            }
            std::thread::sleep(POLL);
        }
        Err(Error::TimedOut(patience))
    }
}

impl Callback {
    pub(crate) fn answer(self, succeeded: bool) {
        match succeeded {
            true => answer(
                self.browser,
                "200 OK",
                "You are logged in to behalf. You can close this tab.",
            ),
            false => {
                answer(self.browser, "400 Bad Request", "The login failed. Your terminal says why.")
            }
        }
    }
}

/// The query of a whole request, which is empty unless it is for the callback.
fn parameters(request: &[u8]) -> Option<HashMap<String, String>> {
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(request).ok().filter(httparse::Status::is_complete)?;
    let query = parsed
        .path?
        .split_once('?')
        .filter(|(path, _)| *path == PATH && parsed.method == Some("GET"));
    Some(form_urlencoded::parse(query.unwrap_or_default().1.as_bytes()).into_owned().collect())
}

fn answer(mut browser: TcpStream, status: &str, text: &str) {
    let headers =
        "Content-Type: text/plain; charset=utf-8\r\nCache-Control: no-store\r\nConnection: close";
    let page =
        format!("HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{text}", text.len());
    // The terminal has the result, whether or not the browser is still there.
    let _ = browser.write_all(page.as_bytes());
}
