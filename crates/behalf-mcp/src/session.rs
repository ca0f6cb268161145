use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use behalf_capture::{Context, Delegation, Error, Event, Recorder};
use behalf_chain::Chain;
use behalf_json::{Document, Kind as JsonKind, Node, Raw};
use behalf_receipt::{Anchor, Digest, Kind, Outcome};
use serde_json::json;

use crate::calls::{Awaited, Calls, Ended, Handle};
use crate::disguise::names_a_call;
use crate::reply::{self, Answer, Received};
use crate::request::{self, About, CallRequest, Sent};

const META_ROUTE: &str = "mcp-meta:sh.behalf/chain";
const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;
/// Labels are the peers' own words, and must leave room in a log entry.
const MAX_LABEL_CHARS: usize = 256;

type Labels = BTreeMap<String, String>;

/// One client's connection to one server. Dropping it gives every open call its receipt.
pub struct Session<'r> {
    recorder: &'r Recorder,
    chain: Option<Delegation>,
    login: Option<Delegation>,
    warn: Box<dyn Fn(&Error) + Send + Sync + 'r>,
    calls: Mutex<Calls<'r>>,
    labels: Mutex<Labels>,
}

/// What to do with a client's line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a line that is refused must not reach the server"]
pub enum Verdict {
    /// Pass it on. The intent of each call in it is durable.
    Forward,
    /// Do not pass it on, and send this to the client: a line of JSON-RPC errors, or nothing if
    /// no request in it awaits an answer.
    Refuse(String),
}

impl<'r> Session<'r> {
    /// A call that brings no chain is recorded under `chain`, or else under the home's login.
    /// `warn` hears of each failure to record.
    pub fn new(
        recorder: &'r Recorder,
        chain: Option<Delegation>,
        warn: impl Fn(&Error) + Send + Sync + 'r,
    ) -> Result<Self, Error> {
        let login = if chain.is_some() { None } else { recorder.on_behalf_of_login()? };
        Ok(Self {
            recorder,
            chain,
            login,
            warn: Box::new(warn),
            calls: Mutex::default(),
            labels: Mutex::default(),
        })
    }

    /// The chain of a call that brings none.
    pub fn default_chain(&self) -> Option<&Delegation> {
        self.chain.as_ref().or(self.login.as_ref())
    }

    /// Takes a line from the client, before the server sees it.
    pub fn from_client(&self, line: &[u8]) -> Verdict {
        let one_line = !line.trim_ascii().contains(&b'\r');
        let Some(document) = Document::from_slice(line).ok().filter(|_| one_line) else {
            let why = "it names a call, but is not one line of JSON in UTF-8";
            return if names_a_call(line) { self.refuse(line, why) } else { Verdict::Forward };
        };
        match messages(document.root()).map(request::read).collect() {
            Err(why) => self.refuse(line, &why),
            Ok(sent) => self.take(sent).map_or_else(
                |error| {
                    (self.warn)(&error);
                    // The cause names the home's files, which are not the agent's business.
                    refusal(
                        line,
                        INTERNAL_ERROR,
                        "the call could not be recorded, so it was not made",
                    )
                },
                |()| Verdict::Forward,
            ),
        }
    }

    /// Takes a line from the server. `forward` is called to pass it on, before any receipt is
    /// sealed, so that the client does not wait for the disk.
    pub fn from_server<T>(&self, line: &[u8], forward: impl FnOnce() -> T) -> T {
        let document = Document::from_slice(line).ok();
        let received = document.iter().flat_map(|it| messages(it.root())).map(reply::read);
        let ended = received.filter_map(|received| match received {
            Received::Answer { id, answer } => {
                if let Answer::Result(result) = answer {
                    let in_meta = || result.get("_meta")?.get("io.modelcontextprotocol/serverInfo");
                    let at_start = result
                        .get("serverInfo")
                        .filter(|_| result.get("protocolVersion").is_some());
                    label(&mut lock(&self.labels), "server", at_start.or_else(in_meta));
                }
                lock(&self.calls).answer(&id, answer).inspect_err(&self.warn).ok()?
            }
            Received::TaskState(state) => lock(&self.calls).task_state(state),
            Received::Other => None,
        });
        let (ended, forwarded) = (Vec::from_iter(ended), forward());
        self.seal(ended);
        forwarded
    }

    /// Seals the calls that have waited long enough, such as cancelled ones. Call it every tenth
    /// of a second.
    pub fn tick(&self) {
        let overdue = lock(&self.calls).overdue(Instant::now());
        self.seal(overdue);
    }

    fn seal<'a>(&self, ended: impl IntoIterator<Item = Ended<'r, 'a>>) {
        ended
            .into_iter()
            .filter_map(|ended| ended.seal().err())
            .for_each(|error| (self.warn)(&error));
    }

    /// A line is forwarded whole or not at all, so nothing is awaited until all of it is durable.
    fn take(&self, sent: Vec<Sent<'_>>) -> Result<(), Error> {
        let mut handles = Vec::new();
        let durable = sent.iter().try_for_each(|sent| match sent {
            Sent::Call(request) => self.open(request).map(|handle| handles.push(handle)),
            Sent::Request { about: About::TaskInput(task, params), .. } => {
                lock(&self.calls).add_task_input(task, params)
            }
            _ => Ok(()),
        });
        let (mut calls, mut ended) = (lock(&self.calls), Vec::new());
        if durable.is_err() {
            let unsent = || {
                (Outcome::error("it was not made: the rest of its batch could not be recorded"), "")
            };
            ended.extend(handles.into_iter().filter_map(|handle| calls.end(handle, unsent())));
        } else {
            let mut handles = handles.into_iter();
            ended.extend(
                sent.into_iter()
                    .filter_map(|sent| self.await_answer(&mut calls, sent, &mut handles)),
            );
        }
        drop(calls);
        self.seal(ended);
        durable
    }

    fn await_answer(
        &self,
        calls: &mut Calls<'r>,
        sent: Sent<'_>,
        handles: &mut impl Iterator<Item = Handle>,
    ) -> Option<Ended<'r, 'static>> {
        match sent {
            Sent::Call(request) => match (request.id, handles.next()?) {
                (Some(id), handle) => calls.expect(id, Awaited::Call(handle)),
                (None, handle) => {
                    return calls.abandon(handle, "it had no id, so no answer could come");
                }
            },
            Sent::Request { id, about: About::TaskState } => calls.expect(id, Awaited::TaskState),
            Sent::Request { id, about: About::TaskResult(task) } => {
                calls.expect(id, Awaited::TaskResult(task))
            }
            Sent::Request { id, about } => {
                if let About::Initialize(client) = about {
                    label(&mut lock(&self.labels), "client", client);
                }
                calls.expect(id, Awaited::Other);
            }
            Sent::Cancellation { of } => calls.cancel(&of),
            Sent::Other => {}
        }
        None
    }

    /// Begins the request's call, or finds the one that it goes on with.
    fn open(&self, request: &CallRequest<'_>) -> Result<Handle, Error> {
        let identity = request.identity();
        if request.is_retry()
            && let Some(handle) = lock(&self.calls).resume(request, identity)?
        {
            return Ok(handle);
        }
        let mut labels = lock(&self.labels).clone();
        label(&mut labels, "client", request.meta("io.modelcontextprotocol/clientInfo"));
        let traceparent = request.meta("traceparent").and_then(Node::as_str);
        let context = Context { traceparent: traceparent.as_deref(), labels, ..Context::default() };

        let carried =
            request.chain.map(|chain| self.carried(chain, request, &context)).transpose()?;
        // A chain that cannot be read must not borrow another's authority.
        let chain = carried.as_ref().map_or(self.chain.as_ref(), Option::as_ref);
        let context = Context {
            kind: Some(request.kind),
            delegation: chain.or(self.login.as_ref().filter(|_| carried.is_none())),
            proof: chain.and(request.proof.as_deref()),
            target: request.target.as_deref(),
            request: Some(request.params.raw().as_bytes()),
            raw_frame: Some(request.frame.raw().as_bytes()),
            ..context
        };
        let call = self.recorder.begin(&request.name, &*request.arguments, &context)?;
        Ok(lock(&self.calls).add(call, request, identity))
    }

    /// The chain in a request's `_meta`. One that cannot be read leaves a `delegation_failed`.
    fn carried(
        &self,
        chain: Node<'_>,
        request: &CallRequest<'_>,
        context: &Context<'_>,
    ) -> Result<Option<Delegation>, Error> {
        let verdict = match Chain::from_json(chain.raw().as_bytes()) {
            Ok(chain) => return Ok(Some(Delegation::new(chain).carried_by(META_ROUTE))),
            Err(verdict) => verdict,
        };
        let intent_digest =
            Some(behalf_capture::intent_digest(&request.name, request.params.raw().as_bytes()));
        let outcome =
            Outcome::error(format!("the chain in _meta cannot be read: {}", verdict.reason()));
        let event = Event::of_home(Kind::DelegationFailed, outcome).anchor(Anchor {
            jti: None,
            par_hash: Some(Digest::ZERO),
            intent_digest,
        });
        self.recorder.record(&event, context).map(|_| None)
    }

    fn refuse(&self, line: &[u8], why: &str) -> Verdict {
        let why = format!("a server could read this as a call that would leave no receipt: {why}");
        let (frame, labels) = (line.trim_ascii(), lock(&self.labels).clone());
        let event = Event::of_home(Kind::Refusal, Outcome::error(&why)).payload("request", frame);
        let context = Context {
            delegation: self.default_chain(),
            raw_frame: Some(frame),
            labels,
            ..Context::default()
        };
        let _ = self.recorder.record(&event, &context).inspect_err(&self.warn);
        refusal(line, INVALID_REQUEST, &why)
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let calls = std::mem::take(&mut *lock(&self.calls));
        self.seal(calls.close());
    }
}

impl fmt::Debug for Session<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("calls", &self.calls).finish_non_exhaustive()
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The messages of a batch, or the one message.
fn messages(line: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    line.items().chain((line.kind() != JsonKind::Array).then_some(line))
}

/// Notes the name and version in a `clientInfo` or `serverInfo`.
fn label(labels: &mut Labels, peer: &str, info: Option<Node<'_>>) {
    for member in ["name", "version"] {
        let text = info.and_then(|info| info.get(member)?.as_str());
        labels.extend(text.map(|text| {
            (format!("{peer}.{member}"), text.chars().take(MAX_LABEL_CHARS).collect())
        }));
    }
}

/// An error for each request in `line`, so that the client waits for none of them.
fn refusal(line: &[u8], code: i32, message: &str) -> Verdict {
    let error = |id: Raw| {
        let error = json!({"code": code, "message": format!("behalf: {message}")});
        format!(r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#, id.compact())
    };
    let text = String::from_utf8_lossy(line);
    let Ok(document) = Document::parse(text.trim_start_matches('\u{feff}')) else {
        return Verdict::Refuse(error(json!(null).into()) + "\n");
    };
    let is_request = |message: &Node<'_>| Answer::within(*message).is_none();
    let ids = messages(document.root()).filter(is_request).filter_map(|message| message.get("id"));
    let errors = Vec::from_iter(ids.map(|id| error(id.into()))).join(",");
    Verdict::Refuse(match document.root().kind() {
        _ if errors.is_empty() => errors,
        JsonKind::Array => format!("[{errors}]\n"),
        _ => errors + "\n",
    })
}
