//! A run's causal order, which numbers its steps.

use std::collections::{HashMap, HashSet};

use crate::Evidence;
use crate::error::{Error, Result};
use crate::index::flag;

/// What places a receipt in its run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub(crate) row: i64,
    pub(crate) flags: i64,
    leaf: [u8; 32],
    at: i64,
    emitter: i64,
    counter: i64,
    id: i64,
    /// The id of the approval that it names.
    pub(crate) approval: Option<i64>,
}

impl Evidence {
    pub(crate) fn run_number(&self, name: &str) -> Result<i64> {
        self.index
            .numbers("SELECT run FROM runs WHERE name = ?", [name])?
            .pop()
            .ok_or_else(|| Error::NoRun(name.into()))
    }

    /// The run's steps.
    pub(crate) fn members(&self, run: i64) -> Result<Vec<Member>> {
        let sql = "SELECT row, flags, leaf, at, emitter, counter, id, approval FROM receipts WHERE run = ?";
        let members = self.index.all(sql, [run], |it| {
            Ok(Member {
                row: it.get(0)?,
                flags: it.get(1)?,
                leaf: it.get(2)?,
                at: it.get(3)?,
                emitter: it.get(4)?,
                counter: it.get(5)?,
                id: it.get(6)?,
                approval: it.get(7)?,
            })
        })?;
        Ok(in_causal_order(members))
    }

    /// The row that `RUN:STEP`, or a receipt's id, names.
    pub(crate) fn row_at(&self, address: &str) -> Result<i64> {
        let no_step = |why: String| Error::NoStep(address.into(), why);
        let Some((run, step)) = address
            .rsplit_once(':')
            .and_then(|(run, step)| Some((run, step.parse::<usize>().ok()?)))
        else {
            let found = self.index.with_id(address)?.first().copied();
            return found.ok_or_else(|| {
                no_step("write RUN:STEP, counting from 0, or a receipt's id".into())
            });
        };
        let members = self.members(self.run_number(run)?)?;
        let last = members.len().saturating_sub(1);
        members
            .get(step)
            .map(|member| member.row)
            .ok_or_else(|| no_step(format!("the run's steps are 0 to {last}")))
    }
}

/// An emitter's counter says in which order it took its calls, whatever its clock did and whenever
/// they ended. Between emitters, and for imports, there is only the time.
fn in_causal_order(mut members: Vec<Member>) -> Vec<Member> {
    members.sort_unstable_by_key(|it| (it.emitter, it.counter, it.row));
    // A resend is the same step.
    let mut seen = HashSet::new();
    members.retain(|member| seen.insert(member.leaf));
    for same_emitter in members.chunk_by_mut(|a, b| a.emitter == b.emitter) {
        let mut latest = i64::MIN;
        for member in same_emitter.iter_mut().filter(|member| member.flags & flag::IMPORT == 0) {
            latest = latest.max(member.at);
            member.at = latest;
        }
    }
    // An approval comes before its call, though it may be recorded once the call has run.
    let rank = |it: &Member| (it.at, it.emitter, it.counter);
    let approved: HashMap<_, _> =
        members.iter().filter_map(|call| Some((call.approval?, rank(call)))).collect();
    members.sort_by_key(|it| {
        approved.get(&it.id).map_or((rank(it), true), |call| (rank(it).min(*call), false))
    });
    members
}
