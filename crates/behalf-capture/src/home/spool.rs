//! Every statement on the spool. `spool.sql` says what the tables are for.

use std::str::FromStr;

use behalf_log::tlog::Checkpoint;
use behalf_receipt::{Digest, Emitter, ReceiptId, Surface, Thumbprint};
use rusqlite::Error::FromSqlConversionFailure;
use rusqlite::types::Type;
use rusqlite::{Connection, Params, Row, params};

use super::error::At;
use super::{EmitterKey, Error, SPOOL};
use crate::{Entry, Intent, Position};

type Result<T> = std::result::Result<T, Error>;

type Blob = (Digest, Vec<u8>);

/// How many of the log's latest entries a resend is recognised among.
pub(super) const DEDUPLICATION_WINDOW: u64 = 250_000;
/// Longer than a proof stays good: 30 seconds either side of its time.
const PROOF_SECONDS: i64 = 120;
/// About how much one step of the drain takes.
const BATCH_BYTES: usize = 16 << 20;

/// The spool, inside a transaction.
#[derive(Clone, Copy)]
pub(super) struct Spool<'a>(pub(super) &'a Connection);

/// Which intents are meant.
#[derive(Clone, Copy)]
pub(super) enum Intents<'a> {
    All,
    OwnedBy(&'a str),
    Under { key: &'a str },
    InSession(&'a str),
    DetachedBefore(i64),
}

/// A run of shed calls.
pub(super) struct Loss {
    pub(super) emitter: Thumbprint,
    pub(super) counters: [u64; 2],
    pub(super) digests: [Digest; 2],
}

impl Spool<'_> {
    fn run(self, sql: &str, values: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(values)?)
    }

    fn all<T>(
        self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(sql)?.query_map(values, read)?.collect::<rusqlite::Result<_>>()?)
    }

    fn one<T>(
        self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, values, read)?.pop())
    }

    /// The first rows, up to about [`BATCH_BYTES`] of their last column.
    fn batch<T>(
        self,
        sql: &str,
        values: impl Params,
        read: impl Fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.0.prepare_cached(sql)?;
        let last = statement.column_count() - 1;
        let (mut rows, mut batch, mut bytes) = (statement.query(values)?, Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(row) = rows.next()?
        {
            bytes += 1024 + row.get_ref(last)?.as_bytes().map_or(0, <[u8]>::len);
            batch.push(read(row)?);
        }
        Ok(batch)
    }

    pub(super) fn bytes_used(self) -> Result<u64> {
        Ok(self.one("SELECT bytes FROM used", [], |row| count(row, 0))?.unwrap_or_default())
    }

    pub(super) fn emitters(self) -> Result<Vec<EmitterKey>> {
        self.all(
            "SELECT jkt, surface, next_counter, retired FROM emitters ORDER BY retired, surface",
            [],
            |row| {
                Ok(EmitterKey {
                    thumbprint: parsed(row, 0)?,
                    surface: parsed(row, 1)?,
                    receipts: count(row, 2)?,
                    retired: row.get(3)?,
                })
            },
        )
    }

    pub(super) fn replace_emitter(self, surface: Surface, key: Thumbprint) -> Result<()> {
        self.run("UPDATE emitters SET retired = 1 WHERE surface = ?", [surface.as_str()])?;
        self.run("INSERT INTO emitters VALUES (?, ?, 0, 0)", [key.as_str(), surface.as_str()])
            .map(drop)
    }

    /// The keys that are in use, or that something in the spool still waits for.
    pub(super) fn needed_emitters(self) -> Result<Vec<Thumbprint>> {
        let sql = "SELECT jkt FROM emitters WHERE NOT retired UNION SELECT jkt FROM intents UNION SELECT jkt FROM losses";
        self.all(sql, [], |row| parsed(row, 0))
    }

    /// Takes the next counter of the surface's current key.
    pub(super) fn take_counter(self, surface: Surface) -> Result<Emitter> {
        let key = self.one(
            "SELECT jkt FROM emitters WHERE surface = ? AND NOT retired",
            [surface.as_str()],
            |row| parsed(row, 0),
        )?;
        self.take_counter_of(key.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub(super) fn take_counter_of(self, key: Thumbprint) -> Result<Emitter> {
        let sql = "UPDATE emitters SET next_counter = next_counter + 1 WHERE jkt = ? RETURNING surface, next_counter - 1";
        let emitter = self.one(sql, [key.as_str()], |row| {
            Ok(Emitter::new(key, parsed(row, 0)?, count(row, 1)?))
        })?;
        Ok(emitter.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub(super) fn take_ordinal(self, run: &str) -> Result<u64> {
        let sql = "INSERT INTO runs VALUES (?, 1) ON CONFLICT DO UPDATE SET calls = calls + 1 RETURNING calls - 1";
        Ok(self.one(sql, [Digest::of(run).as_bytes()], |row| count(row, 0))?.unwrap_or_default())
    }

    /// The digest of the surface's last policy and the receipt of the change, if it ever changed.
    pub(super) fn policy(self, surface: Surface) -> Result<Option<(Digest, ReceiptId)>> {
        self.one(
            "SELECT digest, change FROM policies WHERE surface = ?",
            [surface.as_str()],
            |row| Ok((digest(row, 0)?, parsed(row, 1)?)),
        )
    }

    pub(super) fn set_policy(
        self,
        surface: Surface,
        policy: Digest,
        change: ReceiptId,
    ) -> Result<()> {
        self.run(
            "REPLACE INTO policies VALUES (?, ?, ?)",
            params![surface.as_str(), policy.as_bytes(), change.as_str()],
        )
        .map(drop)
    }

    /// Whether this is the first time that a proof's `jti` is seen.
    pub(super) fn claim_proof(self, jti: &str, now: i64) -> Result<bool> {
        self.run("DELETE FROM proofs WHERE seen_at < ?", [now - PROOF_SECONDS])?;
        Ok(self.run(
            "INSERT OR IGNORE INTO proofs VALUES (?, ?)",
            params![Digest::of(jti).as_bytes(), now],
        )? == 1)
    }

    pub(super) fn add_intent(
        self,
        id: ReceiptId,
        json: &[u8],
        position: &Position,
        now: i64,
        owner: &str,
    ) -> Result<()> {
        let (jkt, counter) = (position.emitter.jkt, counter_of(&position.emitter));
        let values =
            params![id.as_str(), jkt.as_str(), counter, position.ordinal as i64, now, owner, json];
        self.run("INSERT INTO intents VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, ?)", values).map(drop)
    }

    /// Whether the intent was still there.
    pub(super) fn rewrite_intent(self, intent: &Intent) -> Result<bool> {
        let (id, json) = (intent.id(), serde_json::to_vec(intent).at(SPOOL)?);
        let values = params![id.as_str(), json];
        self.run("UPDATE used SET bytes = bytes + coalesce((SELECT octet_length(?2) - octet_length(bytes) FROM intents WHERE receipt_id = ?1), 0)", values)?;
        Ok(self.run("UPDATE intents SET bytes = ?2 WHERE receipt_id = ?1", values)? == 1)
    }

    /// Whether a sealed receipt has an id below `id`, or a detached call began before `time`.
    pub(super) fn has_older(self, id: ReceiptId, time: i64) -> Result<bool> {
        let sql = "SELECT 1 WHERE (SELECT receipt_id FROM entries ORDER BY id LIMIT 1) < ? OR EXISTS (SELECT 1 FROM intents WHERE owner IS NULL AND begun_at < ?)";
        Ok(self.one(sql, params![id.as_str(), time], |_| Ok(()))?.is_some())
    }

    pub(super) fn detach(self, id: ReceiptId, key: &str, session: &str) -> Result<bool> {
        Ok(self.run(
            "UPDATE intents SET owner = NULL, key = ?, session = ? WHERE receipt_id = ?",
            [key, session, id.as_str()],
        )? == 1)
    }

    pub(super) fn owners(self) -> Result<Vec<String>> {
        self.all("SELECT DISTINCT owner FROM intents WHERE owner NOT NULL", [], |row| row.get(0))
    }

    /// Oldest first: all that there are, or a batch of the others.
    pub(super) fn intents(self, which: Intents<'_>) -> Result<Vec<(Intent, Position)>> {
        let (condition, value): (_, &dyn rusqlite::ToSql) = match &which {
            Intents::All => ("?", &true),
            Intents::OwnedBy(owner) => ("owner = ?", owner),
            Intents::Under { key } => ("key = ?", key),
            Intents::InSession(session) => ("session = ?", session),
            Intents::DetachedBefore(time) => ("owner IS NULL AND begun_at < ?", time),
        };
        let sql = format!(
            "SELECT jkt, surface, counter, ordinal, bytes FROM intents JOIN emitters USING (jkt) WHERE {condition} ORDER BY intents.rowid"
        );
        let read = |row: &Row<'_>| {
            let intent = serde_json::from_slice(&row.get::<_, Vec<u8>>(4)?)
                .map_err(|error| FromSqlConversionFailure(4, Type::Blob, error.into()))?;
            Ok((
                intent,
                Position {
                    emitter: Emitter::new(parsed(row, 0)?, parsed(row, 1)?, count(row, 2)?),
                    ordinal: count(row, 3)?,
                },
            ))
        };
        if let Intents::All = which {
            self.all(&sql, [value], read)
        } else {
            self.batch(&sql, [value], read)
        }
    }

    /// Whether the intent was still there. Only whoever removes it may add its entry.
    pub(super) fn remove_intent(self, id: ReceiptId) -> Result<bool> {
        Ok(self.run("DELETE FROM intents WHERE receipt_id = ?", [id.as_str()])? == 1)
    }

    pub(super) fn remove_logged_intents(self) -> Result<()> {
        self.run("DELETE FROM intents WHERE receipt_id IN (SELECT receipt_id FROM recent)", [])
            .map(drop)
    }

    /// The refusal that stands for the oversized envelope with this digest.
    pub(super) fn refusal_of(self, envelope: &Digest) -> Result<Option<ReceiptId>> {
        self.one("SELECT receipt_id FROM refusals WHERE digest = ?", [envelope.as_bytes()], |row| {
            parsed(row, 0)
        })
    }

    pub(super) fn note_refusal(self, envelope: &Digest, id: ReceiptId) -> Result<()> {
        self.run("INSERT INTO refusals VALUES (?, ?)", params![envelope.as_bytes(), id.as_str()])
            .map(drop)
    }

    pub(super) fn add_entry(self, Entry { id, digest, stored }: &Entry) -> Result<()> {
        self.run(
            "INSERT INTO entries VALUES (NULL, ?, ?, ?)",
            params![id, digest.as_bytes(), stored],
        )
        .map(drop)
    }

    /// A batch of entries with their rows, oldest first.
    pub(super) fn entries(self) -> Result<Vec<(i64, Entry)>> {
        self.batch("SELECT id, receipt_id, digest, bytes FROM entries ORDER BY id", [], |row| {
            Ok((
                row.get(0)?,
                Entry { id: row.get(1)?, digest: digest(row, 2)?, stored: row.get(3)? },
            ))
        })
    }

    pub(super) fn last_entry(self) -> Result<i64> {
        Ok(self
            .one("SELECT coalesce(max(id), 0) FROM entries", [], |row| row.get(0))?
            .unwrap_or_default())
    }

    pub(super) fn remove_entries_up_to(self, row: i64) -> Result<()> {
        self.run("DELETE FROM entries WHERE id <= ?", [row]).map(drop)
    }

    pub(super) fn add_blobs(self, blobs: &[(Digest, &[u8])]) -> Result<()> {
        let add = |(digest, bytes): &(Digest, &[u8])| {
            self.run(
                "INSERT OR IGNORE INTO blobs VALUES (NULL, ?, ?)",
                params![digest.as_bytes(), bytes],
            )
        };
        blobs.iter().try_for_each(|blob| add(blob).map(drop))
    }

    pub(super) fn last_blob(self) -> Result<i64> {
        Ok(self
            .one("SELECT coalesce(max(id), 0) FROM blobs", [], |row| row.get(0))?
            .unwrap_or_default())
    }

    /// A batch of the blobs up to `row`, with their rows.
    pub(super) fn blobs_up_to(self, row: i64) -> Result<Vec<(i64, Blob)>> {
        self.batch("SELECT id, digest, bytes FROM blobs WHERE id <= ? ORDER BY id", [row], |row| {
            Ok((row.get(0)?, (digest(row, 1)?, row.get(2)?)))
        })
    }

    pub(super) fn remove_blobs_up_to(self, row: i64) -> Result<()> {
        self.run("DELETE FROM blobs WHERE id <= ?", [row]).map(drop)
    }

    pub(super) fn shed(self, emitter: &Emitter, intent: Digest) -> Result<()> {
        let values = params![emitter.jkt.as_str(), counter_of(emitter), intent.as_bytes()];
        if self.run("UPDATE losses SET last_counter = ?2, last_digest = ?3 WHERE jkt = ?1 AND last_counter = ?2 - 1", values)? == 0 {
            self.run("INSERT INTO losses VALUES (?1, ?2, ?2, ?3, ?3)", values)?;
        }
        Ok(())
    }

    pub(super) fn take_losses(self) -> Result<Vec<Loss>> {
        self.all("DELETE FROM losses RETURNING *", [], |row| {
            Ok(Loss {
                emitter: parsed(row, 0)?,
                counters: [count(row, 1)?, count(row, 2)?],
                digests: [digest(row, 3)?, digest(row, 4)?],
            })
        })
    }

    pub(super) fn tree(self, origin: &str) -> Result<Option<Checkpoint>> {
        self.one("SELECT size, root FROM tree", [], |row| {
            Ok(Checkpoint { origin: origin.into(), size: count(row, 0)?, root: digest(row, 1)? })
        })
    }

    pub(super) fn remember_tree(self, tree: &Checkpoint) -> Result<()> {
        self.run(
            "DELETE FROM recent WHERE log_index < ?",
            [tree.size.saturating_sub(DEDUPLICATION_WINDOW) as i64],
        )?;
        self.run(
            "REPLACE INTO tree VALUES (0, ?, ?)",
            params![tree.size as i64, tree.root.as_bytes()],
        )
        .map(drop)
    }

    /// The index and digest of the first recent entry with this id.
    pub(super) fn logged(self, id: &str) -> Result<Option<(u64, Digest)>> {
        self.one("SELECT log_index, digest FROM recent WHERE receipt_id = ?", [id], |row| {
            Ok((count(row, 0)?, digest(row, 1)?))
        })
    }

    pub(super) fn note_logged(self, index: u64, id: &str, digest: &Digest) -> Result<()> {
        self.run(
            "INSERT OR IGNORE INTO recent VALUES (?, ?, ?)",
            params![index as i64, id, digest.as_bytes()],
        )
        .map(drop)
    }
}

/// Counters come from the spool, so they fit.
fn counter_of(emitter: &Emitter) -> Option<i64> {
    emitter.counter.as_decimal().to_i64()
}

fn count(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::unsigned_abs)
}

fn digest(row: &Row<'_>, column: usize) -> rusqlite::Result<Digest> {
    row.get::<_, [u8; 32]>(column).map(Digest::from)
}

fn parsed<T: FromStr<Err: std::error::Error + Send + Sync + 'static>>(
    row: &Row<'_>,
    column: usize,
) -> rusqlite::Result<T> {
    row.get::<_, String>(column)?
        .parse()
        .map_err(|error| FromSqlConversionFailure(column, Type::Text, Box::new(error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_remembered_for_as_long_as_the_window_and_no_longer() {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch(include_str!("spool.sql")).unwrap();
        let spool = Spool(&connection);
        spool.note_logged(0, "id", &Digest::ZERO).unwrap();
        for (size, known) in [(DEDUPLICATION_WINDOW, true), (DEDUPLICATION_WINDOW + 1, false)] {
            spool
                .remember_tree(&Checkpoint { origin: String::new(), size, root: Digest::ZERO })
                .unwrap();
            assert_eq!(spool.logged("id").unwrap().is_some(), known);
        }
    }
}
