use std::collections::BTreeMap;

use behalf_capture::label;
use behalf_json::{Document, Node, Raw};

/// The events that a hook is installed for.
pub(crate) const EVENTS: [&str; 9] = [
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PermissionRequest",
    "PermissionDenied",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "SessionEnd",
];

/// One event that bears on the record.
#[derive(Clone, Debug)]
pub struct HookEvent<'a> {
    pub(crate) frame: &'a [u8],
    pub(crate) session: String,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) what: What,
}

#[derive(Clone, Debug)]
pub(crate) enum What {
    Begun {
        tool: Tool,
        id: String,
    },
    Ended {
        tool: Tool,
        id: String,
        end: End,
    },
    PermissionAsked(Tool),
    /// With the name of its operation.
    Subagent(&'static str),
    TurnEnded,
    SessionEnded,
}

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) input: Raw,
}

#[derive(Clone, Debug)]
pub(crate) enum End {
    Succeeded(Raw),
    Failed { error: Raw, interrupted: bool },
    Denied(Raw),
}

/// Why an event was not read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EventError {
    /// It is not one JSON value.
    #[error("the hook event cannot be read: {0}")]
    Json(#[from] behalf_json::Error),
    /// It lacks a member that its kind always has.
    #[error("the hook event has no string {0:?}")]
    Missing(&'static str),
}

impl<'a> HookEvent<'a> {
    /// Whether it ends a turn, which is when a person sees what a hook has to say.
    pub fn ends_turn(&self) -> bool {
        matches!(self.what, What::TurnEnded)
    }

    /// Reads what a hook gets on standard input. `None` for an event that records nothing.
    pub fn from_json(frame: &'a [u8]) -> Result<Option<Self>, EventError> {
        let document = Document::from_slice(frame)?;
        let event = document.root();
        let text = |name| {
            event
                .get(name)
                .and_then(Node::as_str)
                .map(String::from)
                .ok_or(EventError::Missing(name))
        };
        let raw = |name| event.get(name).map_or(serde_json::Value::Null.into(), Raw::from);
        let tool = || text("tool_name").map(|name| Tool { name, input: raw("tool_input") });
        let ended =
            |end| Ok::<_, EventError>(What::Ended { tool: tool()?, id: text("tool_use_id")?, end });
        let what = match &*text("hook_event_name")? {
            "PreToolUse" => What::Begun { tool: tool()?, id: text("tool_use_id")? },
            "PostToolUse" => ended(End::Succeeded(raw("tool_response")))?,
            "PostToolUseFailure" => {
                let interrupted = event.get("is_interrupt").and_then(Node::as_bool) == Some(true);
                ended(End::Failed { error: raw("error"), interrupted })?
            }
            "PermissionRequest" => What::PermissionAsked(tool()?),
            "PermissionDenied" => ended(End::Denied(raw("reason")))?,
            "SubagentStart" => What::Subagent("subagent.start"),
            "SubagentStop" => What::Subagent("subagent.stop"),
            "Stop" => What::TurnEnded,
            "SessionEnd" => What::SessionEnded,
            _ => return Ok(None),
        };
        let labels = ["agent_id", "agent_type", "permission_mode", "tool_use_id"]
            .map(|name| (name, event.get(name)))
            .into_iter()
            .chain([("server.name", event.get("mcp_server").and_then(|server| server.get("name")))])
            .filter_map(|(name, value)| Some((name.into(), label(&value?.as_str()?))))
            .collect();
        Ok(Some(Self { frame: frame.trim_ascii(), session: text("session_id")?, labels, what }))
    }
}
