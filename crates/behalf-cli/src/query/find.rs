//! `behalf find`.

use std::process::ExitCode;

use behalf_query::Filter;
use behalf_verifier::Status;
use behalf_verifier::receipt::{Correlation, Kind, Timestamp};

use super::source::{Source, at_most};
use super::text;
use crate::Failure;
use crate::values::{one_of, time};

/// List the latest receipts that match every filter
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf find --operation 'refund.*' --since 2026-09-21")]
pub(crate) struct Find {
    /// In this run
    #[arg(long, visible_alias = "run-id")]
    run: Option<String>,
    /// With this trace id
    #[arg(long, value_name = "ID")]
    trace_id: Option<String>,
    /// With this session id
    #[arg(long, value_name = "ID")]
    session_id: Option<String>,
    /// With this transaction id
    #[arg(long, value_name = "ID")]
    txn: Option<String>,
    /// With this activity id
    #[arg(long, value_name = "ID")]
    acti: Option<String>,
    /// With this conversation id
    #[arg(long, value_name = "ID")]
    conversation_id: Option<String>,
    /// By the actor with this key
    #[arg(long, value_name = "THUMBPRINT", allow_hyphen_values = true)]
    actor: Option<String>,
    /// Under or about this hop, or under this person's credential id
    #[arg(long)]
    jti: Option<String>,
    /// With a payload about this subject
    #[arg(long)]
    subject: Option<String>,
    /// Of this operation; a last * stands for any ending
    #[arg(long, value_name = "NAME")]
    operation: Option<String>,
    /// Of this kind
    #[arg(long, value_parser = one_of(&Kind::ALL, |it| it.as_str()))]
    kind: Option<Kind>,
    /// Of this risk class
    #[arg(long, value_name = "CLASS")]
    risk: Option<String>,
    /// With this standing
    #[arg(long, value_parser = one_of(&Status::ALL, |it| it.as_str()))]
    standing: Option<Status>,
    /// Captured at or after this RFC 3339 time, or this date in UTC
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Captured before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
    /// How many to list, or 0 for all
    #[arg(long, default_value_t = 50)]
    limit: usize,

    #[command(flatten)]
    source: Source,
}

impl Find {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let filter = Filter {
            run: self.run.clone(),
            correlation: Correlation {
                trace_id: self.trace_id.clone(),
                session_id: self.session_id.clone(),
                txn: self.txn.clone(),
                acti: self.acti.clone(),
                conversation_id: self.conversation_id.clone(),
            },
            actor: self.actor.clone(),
            jti: self.jti.clone(),
            subject: self.subject.clone(),
            operation: self.operation.clone(),
            kind: self.kind,
            risk: self.risk.clone(),
            standing: self.standing,
            since: self.since.clone(),
            until: self.until.clone(),
        };
        let evidence = self.source.open()?;
        self.source.answer(&evidence, evidence.find(&filter, at_most(self.limit)), |found| {
            let more = found.more.then(|| "earlier receipts match too: raise --limit\n".into());
            let none = found.steps.is_empty().then(|| "no receipt matches\n".into());
            found.steps.iter().map(text::line).chain(more).chain(none).collect()
        })
    }
}
