//! Reading `execute_tool` spans from OTLP's JSON encoding, by OpenTelemetry's GenAI conventions.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use std::time::{Duration, SystemTime};

use behalf_json::{Document, Kind, Node, Raw};
use behalf_verifier::receipt::Timestamp;
use serde_json::json;

/// Far more than a collector puts in one request.
const MAX_RECORD_BYTES: usize = 128 << 20;
const EXECUTE_TOOL: &str = "execute_tool";
/// The attributes that become labels. `service.name` is the resource's.
const LABELS: [&str; 5] = [
    "service.name",
    "gen_ai.agent.name",
    "gen_ai.agent.id",
    "gen_ai.tool.call.id",
    "gen_ai.tool.type",
];

/// One tool call.
pub(crate) struct Span {
    pub(crate) trace_id: String,
    pub(crate) span_id: String,
    pub(crate) at: Timestamp,
    pub(crate) tool: String,
    pub(crate) arguments: Option<String>,
    pub(crate) result: Option<String>,
    /// With its `error.type`, if it failed.
    pub(crate) failure: Option<Option<String>>,
    pub(crate) session: Option<String>,
    pub(crate) conversation: Option<String>,
    pub(crate) conventions: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) raw: String,
}

/// The tool calls in a stream of `ExportTraceServiceRequest`s, and how many other spans it has.
pub(crate) fn read(file: impl Read) -> Result<(Vec<Span>, u64), String> {
    let (mut calls, mut others, mut has_traces) = (Vec::new(), 0, false);
    let room = Cell::new(MAX_RECORD_BYTES);
    let file = BufReader::new(Rationed(behalf_json::as_utf8(file), &room));
    let requests = serde_json::Deserializer::from_reader(file).into_iter::<Raw>();
    for (request, number) in requests.zip(1..) {
        let request = request.map_err(|error| match room.get() {
            0 => format!("its record {number} passes the limit of 128 MiB"),
            _ => format!("it is not OTLP's JSON encoding, uncompressed: {error}"),
        })?;
        room.set(MAX_RECORD_BYTES);
        let in_request =
            |problem: &dyn std::fmt::Display| format!("in its record {number}, {problem}");
        let document =
            Document::strict(request.as_str().as_bytes()).map_err(|error| in_request(&error))?;
        // One file may have logs and metrics too.
        has_traces |= document.root().get("resourceSpans").is_some();
        for resource in items(document.root(), "resourceSpans") {
            for (scope, span) in items(resource, "scopeSpans")
                .flat_map(|scope| items(scope, "spans").map(move |span| (scope, span)))
            {
                match tool_call(resource, scope, span).map_err(|problem| in_request(&problem))? {
                    Some(call) => calls.push(call),
                    None => others += 1,
                }
            }
        }
    }
    if has_traces {
        Ok((calls, others))
    } else {
        Err("it has no \"resourceSpans\", so it holds no OTLP traces".into())
    }
}

/// Fails once it has used up a number of bytes that its owner can renew.
struct Rationed<'a, R>(R, &'a Cell<usize>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.get() == 0 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.read(buffer).inspect(|length| self.1.set(self.1.get().saturating_sub(*length)))
    }
}

fn items<'a>(object: Node<'a>, name: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    object.get(name).into_iter().flat_map(Node::items)
}

fn attribute<'a>(owner: Node<'a>, key: &str) -> Option<Node<'a>> {
    items(owner, "attributes")
        .find(|it| it.get("key").is_some_and(|own| own.is_str(key)))?
        .get("value")
}

fn tool_call(resource: Node<'_>, scope: Node<'_>, span: Node<'_>) -> Result<Option<Span>, String> {
    let find = |key| attribute(span, key).or_else(|| attribute(resource.get("resource")?, key));
    let text = |key| find(key)?.get("stringValue")?.as_str().map(String::from);
    let label = |key| text(key).as_deref().map(behalf_capture::label);
    let name = span.get("name").and_then(Node::as_str).unwrap_or_default();
    let from_name = name.strip_prefix(EXECUTE_TOOL).and_then(|rest| rest.strip_prefix(' '));
    if !text("gen_ai.operation.name")
        .map_or(from_name.is_some() || name == EXECUTE_TOOL, |it| it == EXECUTE_TOOL)
    {
        return Ok(None);
    }
    let id = |member, digits| {
        let id = span
            .get(member)
            .and_then(Node::as_str)
            .filter(|id| id.len() == digits && id.bytes().all(|it| it.is_ascii_hexdigit()));
        let id =
            id.filter(|id| id.bytes().any(|digit| digit != b'0')).map(|id| id.to_ascii_lowercase());
        id.ok_or(format!("an {EXECUTE_TOOL} span's {member} is not {digits} hex digits"))
    };
    let nanos = span
        .get("startTimeUnixNano")
        .and_then(|time| time.raw().trim_matches('"').parse().ok())
        .filter(|nanos| *nanos > 0);
    let at = nanos.and_then(|nanos| {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(nanos))?.try_into().ok()
    });
    let status = span.get("status").and_then(|status| status.get("code"));
    let failed = status.is_some_and(|code| code.raw() == "2" || code.is_str("STATUS_CODE_ERROR"))
        || find("error.type").is_some();
    let payload = |key| text(key).or_else(|| Some(to_json(find(key)?).to_string()));
    let schema = [scope, resource]
        .into_iter()
        .find_map(|it| it.get("schemaUrl")?.as_str().filter(|url| !url.is_empty()));
    let (trace_id, span_id) = (id("traceId", 32)?, id("spanId", 16)?);
    Ok(Some(Span {
        at: at.ok_or(format!("the span {span_id} has no startTimeUnixNano"))?,
        tool: text("gen_ai.tool.name").unwrap_or(from_name.unwrap_or(&name).into()),
        arguments: payload("gen_ai.tool.call.arguments"),
        result: payload("gen_ai.tool.call.result"),
        failure: failed.then(|| label("error.type")),
        session: label("session.id"),
        conversation: label("gen_ai.conversation.id"),
        conventions: schema.and_then(|url| {
            Some(url.strip_prefix("https://opentelemetry.io/schemas/")?.chars().take(32).collect())
        }),
        labels: LABELS
            .into_iter()
            .filter_map(|key| Some((key.into(), label(key)?)))
            .chain([("span_id".into(), span_id.clone())])
            .collect(),
        raw: span.raw().into(),
        trace_id,
        span_id,
    }))
}

/// An `AnyValue` as plain JSON. Its depth is bounded, since its document is strict.
fn to_json(value: Node<'_>) -> Raw {
    let values = |inner| items(inner, "values");
    let text = match value.members().next() {
        // A 64-bit integer is written as a string.
        Some((kind, inner)) if kind == "intValue" && inner.kind() == Kind::String => {
            inner.as_str().unwrap_or_default().into()
        }
        Some((kind, inner)) if kind == "arrayValue" => format!(
            "[{}]",
            Vec::from_iter(values(inner).map(|it| to_json(it).to_string())).join(",")
        ),
        Some((kind, inner)) if kind == "kvlistValue" => {
            let member = |pair: Node<'_>| {
                Some(format!(
                    "{}:{}",
                    pair.get("key")?.raw(),
                    pair.get("value").map_or(json!(null).into(), to_json)
                ))
            };
            format!("{{{}}}", Vec::from_iter(values(inner).filter_map(member)).join(","))
        }
        Some((_, scalar)) => scalar.raw().into(),
        None => "null".into(),
    };
    text.parse().unwrap_or_else(|_| value.into())
}
