//! Bringing OpenTelemetry's tool calls into the log.

use std::collections::HashSet;
use std::io::Read;

use behalf_capture::{Context, Imported, Outcome, Recorder};
use behalf_verifier::receipt::{Correlation, Digest};
use serde::Serialize;

use crate::error::{Result, refused};
use crate::otlp::Span;
use crate::{Evidence, otlp};

const IMPORTER: &str = "behalf.import/otlp-json";

/// What became of a file's spans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Imports {
    /// How many became receipts.
    pub imported: u64,
    /// How many tool calls the log had already.
    pub already_imported: u64,
    /// How many were not tool calls.
    pub other_spans: u64,
}

/// Records an `import` for each `execute_tool` span of OTLP JSON that the log lacks, in `run` or
/// else in the run of its trace. If any part of the file cannot be read, nothing is recorded.
pub fn import(recorder: &Recorder, file: impl Read, run: Option<&str>) -> Result<Imports> {
    let (mut spans, other_spans) = otlp::read(file).map_err(refused)?;
    spans.sort_by_key(|span| span.at.unix_nanos());
    let parents: Vec<_> =
        spans.iter().map(|span| format!("00-{}-{}-00", span.trace_id, span.span_id)).collect();
    recorder.home().exclusively("import", || {
        let (evidence, mut seen, mut new) =
            (Evidence::of_home(recorder.home())?, HashSet::new(), Vec::new());
        for call in spans.iter().zip(&parents).map(|(span, parent)| call(span, parent, run)) {
            if seen.insert(call.id()) && evidence.index.with_id(call.id().as_str())?.is_empty() {
                new.push(call);
            }
        }
        recorder.import(IMPORTER, &new)?;
        Ok(Imports {
            imported: new.len() as u64,
            already_imported: (spans.len() - new.len()) as u64,
            other_spans,
        })
    })?
}

fn call<'a>(span: &'a Span, traceparent: &'a str, run: Option<&'a str>) -> Imported<'a> {
    // The status's message stays in the raw frame, where it can be erased.
    let outcome = match &span.failure {
        None => Outcome::ok(),
        Some(None) => Outcome::error("the span has an error status"),
        Some(Some(kind)) => Outcome::error("the span has an error status")
            .with("error_type", serde_json::json!(kind)),
    };
    Imported {
        name: &span.tool,
        at: span.at.clone(),
        source_id: Digest::of(traceparent),
        arguments: span.arguments.as_deref().map(str::as_bytes),
        output: span.result.as_deref().map(str::as_bytes),
        outcome,
        conventions: span.conventions.as_deref(),
        context: Context {
            run_id: run,
            traceparent: Some(traceparent),
            correlation: Correlation {
                session_id: span.session.clone(),
                conversation_id: span.conversation.clone(),
                ..Correlation::default()
            },
            labels: span.labels.clone(),
            raw_frame: Some(span.raw.as_bytes()),
            ..Context::default()
        },
    }
}
