//! What a client's message means for the record.

use std::borrow::Cow;

use behalf_json::{Kind as JsonKind, Node, Value};
use behalf_receipt::{Digest, Kind};

use crate::disguise::{RESOURCES_READ, TOOLS_CALL, is_call, names_a_call, passes_for, sole};

pub(crate) enum Sent<'a> {
    Call(Box<CallRequest<'a>>),
    /// Any other request, whose answer must not be taken for a call's.
    Request {
        id: Value,
        about: About<'a>,
    },
    Cancellation {
        of: Value,
    },
    Other,
}

pub(crate) enum About<'a> {
    Initialize(Option<Node<'a>>),
    /// `tasks/get` and `tasks/cancel`, whose answers have the task's state.
    TaskState,
    /// `tasks/result`, whose answer is the call's own.
    TaskResult(String),
    /// `tasks/update`, with its `params`.
    TaskInput(String, &'a str),
    Nothing,
}

pub(crate) struct CallRequest<'a> {
    /// `None` for a notification, which a server may run and will not answer.
    pub(crate) id: Option<Value>,
    pub(crate) kind: Kind,
    pub(crate) name: Cow<'a, str>,
    pub(crate) arguments: Cow<'a, str>,

    pub(crate) frame: Node<'a>,
    pub(crate) params: Node<'a>,
    pub(crate) chain: Option<Node<'a>>,
    pub(crate) proof: Option<Cow<'a, str>>,
}

/// Reads one message, or says why a server could take it for a call that we would not record.
pub(crate) fn read(message: Node<'_>) -> Result<Sent<'_>, String> {
    if message.kind() != JsonKind::Object {
        return match names_a_call(message.raw().as_bytes()) {
            true => Err("it names a call outside a JSON-RPC message".into()),
            false => Ok(Sent::Other),
        };
    }
    let mut methods = message.members().filter(|(name, _)| passes_for(name, "method"));
    if methods.any(|(_, method)| method.as_str().is_some_and(|method| is_call(&method))) {
        return CallRequest::read(message).map(|call| Sent::Call(Box::new(call)));
    }
    let (params, method) = (message.get("params"), message.get("method").and_then(Node::as_str));
    let param = |name| params?.get(name);
    let task = || param("taskId")?.as_str().map(String::from);
    let about = match (method.as_deref(), task()) {
        (None, _) => return Ok(Sent::Other),
        (Some("notifications/cancelled"), _) => {
            return Ok(param("requestId")
                .map_or(Sent::Other, |id| Sent::Cancellation { of: id.to_value() }));
        }
        (Some("initialize"), _) => About::Initialize(param("clientInfo")),
        (Some("tasks/get" | "tasks/cancel"), _) => About::TaskState,
        (Some("tasks/result"), Some(task)) => About::TaskResult(task),
        (Some("tasks/update"), Some(task)) => About::TaskInput(task, params.map_or("", Node::raw)),
        _ => About::Nothing,
    };
    Ok(id_of(message.get("id")).map_or(Sent::Other, |id| Sent::Request { id, about }))
}

/// An id by its value, so that `1` is `1.0` and not `"1"`.
pub(crate) fn id_of(id: Option<Node<'_>>) -> Option<Value> {
    id.filter(|id| id.kind() != JsonKind::Null).map(Node::to_value)
}

impl<'a> CallRequest<'a> {
    fn read(frame: Node<'a>) -> Result<Self, String> {
        let (method, params) =
            (sole(frame, "method")?.and_then(Node::as_str), sole(frame, "params")?);
        let params = params
            .filter(|it| it.kind() == JsonKind::Object)
            .ok_or("its params are not an object")?;
        let text = |name| {
            let found = sole(params, name)?.and_then(|node| node.as_str().map(|text| (node, text)));
            found.ok_or(format!("its {name} is not a string"))
        };
        let (kind, name, arguments) = match method.as_deref() {
            Some(TOOLS_CALL) => {
                let arguments = sole(params, "arguments")?.map_or("{}", Node::raw);
                (Kind::ToolCall, text("name")?.1, arguments.into())
            }
            Some(RESOURCES_READ) => {
                let arguments = format!(r#"{{"uri":{}}}"#, text("uri")?.0.raw());
                (Kind::ResourceRead, RESOURCES_READ.into(), arguments.into())
            }
            _ => return Err("it spells its method in another case".into()),
        };
        let meta = sole(params, "_meta")?;
        let in_meta = |name| meta.map_or(Ok(None), |meta| sole(meta, name));
        let present = |node: &Node<'_>| node.kind() != JsonKind::Null;
        Ok(Self {
            id: id_of(sole(frame, "id")?),
            kind,
            name,
            arguments,
            frame,
            params,
            chain: in_meta("sh.behalf/chain")?.filter(present),
            proof: in_meta("sh.behalf/pop")?
                .filter(present)
                .map(|it| it.as_str().unwrap_or(it.raw().into())),
        })
    }

    pub(crate) fn meta(&self, name: &str) -> Option<Node<'a>> {
        self.params.get("_meta")?.get(name)
    }

    /// What a retry must repeat to go on with this call.
    pub(crate) fn identity(&self) -> Digest {
        let parts =
            [self.kind.as_str(), &self.name, &self.arguments, self.chain.map_or("", Node::raw)];
        Digest::of(parts.map(|part| *Digest::of(part).as_bytes()).as_flattened())
    }

    /// Whether it brings what a server asked for with `input_required`.
    pub(crate) fn is_retry(&self) -> bool {
        ["requestState", "inputResponses"].iter().any(|name| self.params.get(name).is_some())
    }
}
