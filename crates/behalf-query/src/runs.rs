//! Listing runs, and reconstructing one.

use std::time::{Duration, SystemTime};

use behalf_verifier::receipt::Timestamp;
use behalf_verifier::{Standings, Status};
use rusqlite::params;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::index::{Key, flag};
use crate::{Evidence, Payload, Step};

/// The largest payload whose content is given with a whole run, and with one step.
const KEEP: [u64; 2] = [64 << 10, 256 << 20];

/// The latest runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Runs {
    /// How many there are in all.
    pub total: u64,
    /// Those with the latest receipts, oldest first.
    pub runs: Vec<RunSummary>,
}

/// A run, as its receipts stood when they were indexed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// Its `run_id`.
    pub run: String,
    /// How many receipts it has.
    pub receipts: u64,
    /// The earliest `captured_at`.
    pub first: Option<Timestamp>,
    /// The latest.
    pub last: Option<Timestamp>,
    /// How many of its receipts stand how.
    pub standing: Standings,
    /// How many have an error as their outcome.
    pub errors: u64,
    /// How many are outside their grant.
    pub out_of_grant: u64,
    /// How many were imported.
    pub imported: u64,
    /// How many are of a version that this one does not read.
    pub other_versions: u64,
}

/// A step with its payloads.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Shown {
    /// The step.
    #[serde(flatten)]
    pub step: Step,
    /// Its payloads.
    pub payloads: Vec<Payload>,
}

impl Evidence {
    /// The `limit` runs that were active last, or all of them.
    pub fn runs(&self, limit: Option<usize>) -> Result<Runs> {
        let sql = "SELECT name, count(*), min(at), max(at), total(standing = ?2), total(standing = ?3), total(standing = ?4),
                total(flags & ?5 > 0), total(flags & ?6 > 0), total(flags & ?7 > 0), total(flags & ?8 > 0)
            FROM (SELECT run, name FROM runs ORDER BY (SELECT max(at) FROM receipts WHERE run = runs.run) DESC, run DESC LIMIT ?1)
            CROSS JOIN receipts USING (run) GROUP BY run ORDER BY max(at), run";
        let [verified, asserted, broken] = [Status::Verified, Status::Asserted, Status::Broken]
            .map(|it| Key::Column.of(it.as_str()));
        let values = params![
            sql_limit(limit),
            verified,
            asserted,
            broken,
            flag::FAILED,
            flag::OUT_OF_GRANT,
            flag::IMPORT,
            flag::OPAQUE
        ];
        let runs = self.index.all(sql, values, |row| {
            let count = |column| row.get::<_, f64>(column).map(|count| count as u64);
            Ok(RunSummary {
                run: row.get(0)?,
                receipts: count(1)?,
                first: time(row.get(2)?),
                last: time(row.get(3)?),
                standing: Standings { verified: count(4)?, asserted: count(5)?, broken: count(6)? },
                errors: count(7)?,
                out_of_grant: count(8)?,
                imported: count(9)?,
                other_versions: count(10)?,
            })
        })?;
        let total = self.index.numbers("SELECT count(*) FROM runs", [])?.pop().unwrap_or_default();
        Ok(Runs { total: total.unsigned_abs(), runs })
    }

    /// A run's steps, in causal order.
    pub fn run(&self, run: &str) -> Result<Vec<Step>> {
        self.steps(&Vec::from_iter(
            self.members(self.run_number(run)?)?.iter().map(|member| member.row),
        ))
    }

    /// A run, with each payload of up to 64 KiB; or one step, with each of up to 256 MiB.
    pub fn show(&self, address: &str) -> Result<Vec<Shown>> {
        let (steps, [in_run, alone]) = (self.run(address), KEEP);
        let (steps, keep) = match steps {
            Err(Error::NoRun(_))
                if address.contains(':') || !self.index.with_id(address)?.is_empty() =>
            {
                (vec![self.step(address)?], alone)
            }
            steps => (steps?, in_run),
        };
        steps
            .into_iter()
            .map(|step| Ok(Shown { payloads: self.payloads(&step, Some(keep))?, step }))
            .collect()
    }
}

pub(crate) fn sql_limit(limit: Option<usize>) -> i64 {
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(-1)
}

fn time(micros: i64) -> Option<Timestamp> {
    SystemTime::UNIX_EPOCH
        .checked_add(Duration::from_micros(micros.try_into().ok()?))?
        .try_into()
        .ok()
}
