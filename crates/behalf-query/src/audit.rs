//! Finding what should not have happened.

use behalf_verifier::receipt::{Kind, Timestamp};
use behalf_verifier::{NoteClass, Standings, Status, Unchecked};
use serde::Serialize;

use crate::error::{Result, refused};

use crate::index::{Key, flag, micros};
use crate::{Evidence, Step};

/// What an auditor looks for first.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// How many receipts have each standing.
    pub standing: Vec<Share>,
    /// Each revoked credential, and the actions under it or under its descendants.
    pub revoked: Vec<Exposure>,
    /// The same for each hop under which something was done after it had expired.
    pub expired: Vec<Exposure>,
    /// The calls that their grant provably does not cover.
    pub out_of_grant: Listed,
    /// How many calls their grant neither provably covers nor provably does not.
    pub grant_undecided: u64,
    /// The calls whose end nobody saw.
    pub orphans: Listed,
    /// The `loss_marker`s, for calls that were shed.
    pub losses: Listed,
    /// The first 1,000 counter gaps. `None` for an export, which may leave receipts out by design.
    pub gaps: Option<Vec<Gap>>,
}

/// One standing's part of the whole.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// The standing.
    pub standing: Status,
    /// How many receipts have it.
    pub receipts: u64,
    /// Their part of those that have any, from 0 to 1.
    pub share: f64,
}

/// The actions under a credential that has ended.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Exposure {
    /// The credential.
    pub jti: String,
    /// When it was revoked, or expired.
    pub ended_at: Option<Timestamp>,
    /// The actions captured before then.
    pub before: Listed,
    /// Those captured then or later.
    pub after: Listed,
    /// The last of all.
    pub last: Option<Step>,
}

/// Some steps.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// How many there are.
    pub count: usize,
    /// The earliest of them, up to the limit.
    pub steps: Vec<Step>,
}

/// Counters of an emitter that are in no receipt and no `loss_marker`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// The index of the first receipt past them.
    pub index: Option<u64>,
    /// Which they are.
    pub message: String,
}

impl Audit {
    /// Whether nothing was done after a revocation or an expiry, under a broken chain or outside a
    /// grant, and no call's end or receipt is lacking.
    pub fn is_clean(&self) -> bool {
        let afterwards = self.revoked.iter().chain(&self.expired).map(|exposure| &exposure.after);
        afterwards
            .chain([&self.out_of_grant, &self.orphans, &self.losses])
            .all(|steps| steps.count == 0)
            && self
                .standing
                .iter()
                .all(|share| share.standing != Status::Broken || share.receipts == 0)
            && self.gaps.as_ref().is_none_or(Vec::is_empty)
    }
}

impl Evidence {
    /// Audits all of the evidence, listing up to `limit` steps of each sort. A home must have been
    /// opened with [`of_home_rechecked`](Self::of_home_rechecked).
    pub fn audit(&self, limit: Option<usize>) -> Result<Audit> {
        let report = self
            .report
            .as_ref()
            .ok_or_else(|| refused("an audit needs the whole log checked afresh"))?;
        let of_kind = |kind: Kind| {
            self.index.numbers(
                "SELECT row FROM receipts WHERE kind = ? ORDER BY at",
                [Key::Column.of(kind.as_str())],
            )
        };
        let revoked = self
            .revocations(&of_kind(Kind::Revocation)?)?
            .into_iter()
            .map(|(jti, at)| (jti, micros(&at), Some(at)));
        let sql = "SELECT jti, min(exp) FROM hops JOIN (SELECT chain, max(at) last FROM receipts WHERE flags & ? GROUP BY chain)
            USING (chain) WHERE last >= exp GROUP BY jti ORDER BY 2, 1";
        let expired =
            self.index.all(sql, [flag::ACTION], |row| Ok((row.get(0)?, row.get::<_, i64>(1)?)))?;
        let expired = expired
            .into_iter()
            .map(|(jti, exp)| (jti, exp, Timestamp::from_unix(exp / 1_000_000).ok()));
        let exposure = |(jti, end, ended_at)| self.exposure(jti, end, ended_at, limit);

        let Standings { verified, asserted, broken } = report.standing;
        let share = |(standing, receipts)| Share {
            standing,
            receipts,
            share: receipts as f64 / (verified + asserted + broken).max(1) as f64,
        };
        let gaps = report.notes.iter().filter(|note| note.class == NoteClass::Gap);
        let out_of_grant = self.index.numbers(
            "SELECT row FROM receipts WHERE flags & ? ORDER BY at, row",
            [flag::OUT_OF_GRANT],
        )?;
        Ok(Audit {
            standing: [
                (Status::Verified, verified),
                (Status::Asserted, asserted),
                (Status::Broken, broken),
            ]
            .map(share)
            .into(),
            revoked: revoked.map(exposure).collect::<Result<_>>()?,
            expired: expired.map(exposure).collect::<Result<_>>()?,
            out_of_grant: self.listed(&out_of_grant, limit)?,
            grant_undecided: report.not_checked.get(&Unchecked::Grant).copied().unwrap_or(0),
            orphans: self.listed(&of_kind(Kind::OrphanIntent)?, limit)?,
            losses: self.listed(&of_kind(Kind::LossMarker)?, limit)?,
            gaps: self.carried.checkpoint.as_ref().map(|_| {
                gaps.map(|it| Gap { index: it.index, message: it.message.clone() }).collect()
            }),
        })
    }

    /// A chain has all its ancestors, so a descendant's actions are under the same `jti`.
    fn exposure(
        &self,
        jti: String,
        end: i64,
        ended_at: Option<Timestamp>,
        limit: Option<usize>,
    ) -> Result<Exposure> {
        let sql = "SELECT min(row), at FROM hops JOIN receipts USING (chain) WHERE key = ? AND flags & ? GROUP BY leaf ORDER BY at, counter";
        let (rows, times): (Vec<i64>, Vec<i64>) = self
            .index
            .all(sql, [Key::Jti.of(&jti), flag::ACTION], |it| {
                Ok((it.get::<_, i64>(0)?, it.get::<_, i64>(1)?))
            })?
            .into_iter()
            .unzip();
        let (before, after) = rows.split_at(times.partition_point(|at| *at < end));
        let last = self.steps(rows.last().map_or(&[], std::slice::from_ref))?.pop();
        Ok(Exposure {
            jti,
            ended_at,
            before: self.listed(before, limit)?,
            after: self.listed(after, limit)?,
            last,
        })
    }

    pub(crate) fn listed(&self, rows: &[i64], limit: Option<usize>) -> Result<Listed> {
        Ok(Listed {
            count: rows.len(),
            steps: self.steps(limit.and_then(|limit| rows.get(..limit)).unwrap_or(rows))?,
        })
    }
}
