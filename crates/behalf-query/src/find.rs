//! Finding receipts by what they say.

use behalf_verifier::Status;
use behalf_verifier::receipt::{Correlation, Kind, Timestamp};
use rusqlite::params_from_iter;
use rusqlite::types::Value;
use serde::Serialize;

use crate::error::Result;
use crate::index::{Key, micros};
use crate::runs::sql_limit;
use crate::{Evidence, Step};

/// What a receipt must match: every field that is set.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Its run.
    pub run: Option<String>,
    /// The other five correlation keys.
    pub correlation: Correlation,
    /// The thumbprint of its actor.
    pub actor: Option<String>,
    /// The `jti` of any of its hops or anchors, or the credential id of its root.
    pub jti: Option<String>,
    /// A subject of one of its payloads.
    pub subject: Option<String>,
    /// Its operation's name, or how that starts and a `*`.
    pub operation: Option<String>,
    /// Its kind.
    pub kind: Option<Kind>,
    /// Its risk class.
    pub risk: Option<String>,
    /// Its standing.
    pub standing: Option<Status>,
    /// It was captured at this time or later.
    pub since: Option<Timestamp>,
    /// It was captured before this time.
    pub until: Option<Timestamp>,
}

/// The receipts that match.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// The latest of them, oldest first.
    pub steps: Vec<Step>,
    /// Whether earlier ones match too.
    pub more: bool,
}

impl Evidence {
    /// The latest `limit` receipts that match, or all of them.
    pub fn find(&self, filter: &Filter, limit: Option<usize>) -> Result<Found> {
        let mut rows = self.matching(filter, limit.map(|limit| limit.saturating_add(1)))?;
        let more = limit.is_some_and(|limit| rows.len() > limit);
        rows.truncate(limit.unwrap_or(usize::MAX));
        rows.reverse();
        let mut steps = self.steps(&rows)?;
        // A token may have gone since it was indexed.
        steps.retain(|step| {
            filter
                .standing
                .is_none_or(|it| step.inspected.judged().is_some_and(|own| own.standing() == it))
        });
        Ok(Found { steps, more })
    }

    /// The rows that match, latest first.
    pub(crate) fn matching(&self, filter: &Filter, limit: Option<usize>) -> Result<Vec<i64>> {
        const TAGGED: &str = "row IN (SELECT row FROM tags WHERE key = ?)";
        let Filter {
            run,
            correlation,
            actor,
            jti,
            subject,
            operation,
            kind,
            risk,
            standing,
            since,
            until,
        } = filter;
        let keyed =
            |sql, key: Key, text: Option<&str>| text.map(|text| (sql, Value::from(key.of(text))));
        let prefix = operation.as_deref().and_then(|name| name.strip_suffix('*'));
        // From the most selective. The first leads, since SQLite has no statistics to choose by.
        let terms = [
            run.clone().map(|run| ("run = (SELECT run FROM runs WHERE name = ?)", run.into())),
            keyed(TAGGED, Key::Txn, correlation.txn.as_deref()),
            keyed(TAGGED, Key::Acti, correlation.acti.as_deref()),
            keyed(TAGGED, Key::TraceId, correlation.trace_id.as_deref()),
            keyed(TAGGED, Key::ConversationId, correlation.conversation_id.as_deref()),
            keyed(TAGGED, Key::SessionId, correlation.session_id.as_deref()),
            keyed(TAGGED, Key::Subject, subject.as_deref()),
            keyed(
                "row IN (SELECT row FROM hops JOIN receipts USING (chain) WHERE key = ? UNION SELECT row FROM tags WHERE key = ?)",
                Key::Jti,
                jti.as_deref(),
            ),
            keyed("actor = ?", Key::Column, actor.as_deref()),
            keyed(
                "standing = ?",
                Key::Column,
                standing.filter(|it| *it == Status::Broken).map(|it| it.as_str()),
            ),
            keyed("operation = ?", Key::Column, operation.as_deref().filter(|_| prefix.is_none())),
            keyed("kind = ?", Key::Column, kind.map(|it| it.as_str())),
            keyed("risk = ?", Key::Column, risk.as_deref()),
            keyed("standing = ?", Key::Column, standing.map(|it| it.as_str())),
        ];
        let times = [
            since.as_ref().map(|it| ("at >= ?", micros(it).into())),
            until.as_ref().map(|it| ("at < ?", micros(it).into())),
        ];
        // Many operations may match, and their receipts would all have to be sorted.
        let by_prefix = prefix.map(|it| {
            (
                "operation IN (SELECT key FROM operations WHERE substr(name, 1, length(?)) = ?)",
                it.to_owned().into(),
            )
        });

        let (mut sql, mut values) =
            (String::from("SELECT row FROM receipts WHERE true"), Vec::new());
        let mut and = |prefix: &str, (term, value): (&str, Value)| {
            values.push(value);
            sql += &format!(" AND {prefix}{}", term.replace('?', &format!("?{}", values.len())));
        };
        let mut terms = terms.into_iter().flatten();
        terms.next().into_iter().for_each(|leading| and("", leading));
        // A `+` keeps SQLite from using a term's index.
        terms.chain(by_prefix).for_each(|other| and("+", other));
        times.into_iter().flatten().for_each(|time| and("", time));
        self.index.numbers(
            &format!("{sql} ORDER BY at DESC, row DESC LIMIT {}", sql_limit(limit)),
            params_from_iter(values),
        )
    }
}
