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
use crate::disguise::{mended, names_a_call};
use crate::reply::{self, Answer, Received};
use crate::request::{self, About, CallRequest, Sent};

const META_ROUTE: &str = "mcp-meta:sh.behalf/chain";
const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;
type Labels = BTreeMap<String, String>;

/// One client's connection to one server. Dropping it gives every open call its receipt.
pub struct Session<'r> {
    recorder: &'r Recorder,
    chain: Option<Delegation>,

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
        recorder.chain_or_login(chain.as_ref())?;
        Ok(Self {
            recorder,
            chain,
            warn: Box::new(warn),
            calls: Mutex::default(),
            labels: Mutex::default(),
        })
    }

    /// Takes a line from the client, before the server sees it.
    pub fn from_client(&self, line: &[u8]) -> Verdict {
        let one_line = !line.trim_ascii().contains(&b'\r');
        let Some(document) = Document::from_slice(line).ok().filter(|_| one_line) else {
            let why = "it names a call, but is not one line of JSON in well-formed Unicode";
            return if names_a_call(line) { self.refuse(line, why) } else { Verdict::Forward };
        };
        match document.root().items_or_self().map(request::read).collect() {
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
        let strict = Document::from_slice(line).ok();
        // Clients accept more than JSON, and what a client takes for an answer is one.
        let mended = strict.is_none().then(|| mended(line));
        let document = strict.or_else(|| Document::parse(mended.as_ref()?).ok());
        let received = document.iter().flat_map(|it| it.root().items_or_self()).map(reply::read);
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
        let (mut ended, forwarded) = (Vec::from_iter(ended), forward());
        if let Some(mended) = &mended {
            ended.iter_mut().for_each(|ended| ended.restore(mended, line));
        }
        self.seal(ended);
        forwarded
    }

    /// Seals the calls that have waited long enough, such as cancelled ones. Call it every tenth
    /// of a second.
    pub fn tick(&self) {
        let overdue = lock(&self.calls).overdue(Instant::now());
        self.seal(overdue);
    }

    pub(crate) fn is_idle(&self) -> bool {
        lock(&self.calls).is_empty()
    }

    fn seal<'a>(&self, ended: impl IntoIterator<Item = Ended<'r, 'a>>) {
        ended
            .into_iter()
            .filter_map(|ended| ended.seal(self.recorder).err())
            .for_each(|error| (self.warn)(&error));
    }

    /// A line is forwarded whole or not at all, so nothing is awaited until all of it is durable.
    fn take(&self, sent: Vec<Sent<'_>>) -> Result<(), Error> {
        let mut handles = Vec::new();
        let durable = sent.iter().try_for_each(|sent| match sent {
            Sent::Call(request) => {
                let handle = *handles.push_mut(self.open(request)?);
                // Its receipt would be a refusal, though the call had run.
                let too_large = || {
                    Error::Refused(
                        "its name, chain or rounds of input would not fit in a log entry".into(),
                    )
                };
                lock(&self.calls).has_room(handle).then_some(()).ok_or_else(too_large)
            }
            Sent::Request { about: About::TaskInput(task, params), .. } => {
                lock(&self.calls).add_task_input(task, params)
            }
            _ => Ok(()),
        });
        let (mut calls, mut ended) = (lock(&self.calls), Vec::new());
        if durable.is_err() {
            let unsent = || {
                (
                    Outcome::error(
                        "its request was not forwarded, since it or its batch could not be recorded",
                    ),
                    "",
                )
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
        let or_login = if carried.is_none() { self.recorder.chain_or_login(chain)? } else { None };
        let context = Context {
            kind: Some(request.kind),
            delegation: chain.or(or_login.as_deref()),
            proof: chain.and(request.proof.as_deref()),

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
        let event = Event::of_kind(Kind::DelegationFailed, outcome).anchor(Anchor {
            jti: None,
            par_hash: Some(Digest::ZERO),
            intent_digest,
        });
        self.recorder.record(&event, context).map(|_| None)
    }

    fn refuse(&self, line: &[u8], why: &str) -> Verdict {
        let why = format!("a server could read this as a call that would leave no receipt: {why}");
        let (frame, labels) = (line.trim_ascii(), lock(&self.labels).clone());
        let event = Event::of_kind(Kind::Refusal, Outcome::error(&why)).payload("request", frame);
        let chain = self.recorder.chain_or_login(self.chain.as_ref()).unwrap_or_default();
        let context = Context {
            delegation: chain.as_deref(),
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

/// Notes the name and version in a `clientInfo` or `serverInfo`.
fn label(labels: &mut Labels, peer: &str, info: Option<Node<'_>>) {
    for member in ["name", "version"] {
        let text = info.and_then(|info| info.get(member)?.as_str());
        labels.extend(text.map(|text| (format!("{peer}.{member}"), behalf_capture::label(&text))));
    }
}

/// An error for each request in `line`, so that the client waits for none of them.
fn refusal(line: &[u8], code: i32, message: &str) -> Verdict {
    let error = |id: Raw| {
        let error = json!({"code": code, "message": format!("behalf: {message}")});
        format!(r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#, id.compact())
    };
    let text = mended(line);
    let Ok(document) = Document::parse(&text) else {
        // This reader passes over more, such as half a surrogate pair in an argument's name.
        let members = serde_json::from_str::<BTreeMap<String, Raw>>(&text).ok();
        let id = members.and_then(|mut members| members.remove("id"));
        return Verdict::Refuse(error(id.unwrap_or(json!(null).into())) + "\n");
    };
    let is_request = |message: &Node<'_>| Answer::within(*message).is_none();
    let ids =
        document.root().items_or_self().filter(is_request).filter_map(|message| message.get("id"));
    let errors = Vec::from_iter(ids.map(|id| error(id.into()))).join(",");
    Verdict::Refuse(match document.root().kind() {
        _ if errors.is_empty() => errors,
        JsonKind::Array => format!("[{errors}]\n"),
        _ => errors + "\n",
    })
}
