//! The SQLite index. It holds nothing that the evidence does not, so it can always be deleted.

mod write;

use std::path::Path;
use std::time::Duration;

use behalf_verifier::receipt::{Digest, Timestamp};
use rusqlite::{Connection, ErrorCode, Params};
use serde::{Deserialize, Serialize};
pub(crate) use write::Writer;

use crate::Integrity;
use crate::error::Result;

/// An index of another version is rebuilt.
const VERSION: u32 = 1;
/// Another process may be rebuilding a large one.
const PATIENCE: Duration = Duration::from_secs(3600);

/// The bits of a receipt's `flags`.
pub(crate) mod flag {
    /// Something that an agent did.
    pub(crate) const ACTION: i64 = 1;
    pub(crate) const IMPORT: i64 = 2;
    pub(crate) const OUT_OF_GRANT: i64 = 4;
    pub(crate) const FAILED: i64 = 8;
    pub(crate) const OPAQUE: i64 = 16;
}

/// What a key is of. The numbers are stored. A collision could only put a receipt in the wrong list.
#[derive(Clone, Copy)]
pub(crate) enum Key {
    /// The value of a column of `receipts`.
    Column = 0,
    TraceId = 1,
    SessionId = 2,
    Txn = 3,
    Acti = 4,
    ConversationId = 5,
    Subject = 6,
    Jti = 7,
    Blob = 8,
    Erased = 9,
    Revoked = 10,
    /// The leaf hash of a receipt that this one links to.
    LinksTo = 11,
    /// The leaf hash of an approval itself.
    Approval = 12,
    /// The intent digest that an approval is anchored to.
    Approves = 13,
}

impl Key {
    pub(crate) fn of(self, value: impl AsRef<[u8]>) -> i64 {
        let digest = Digest::of_parts(&[&[self as u8], value.as_ref()]);
        i64::from_be_bytes(digest.as_bytes().first_chunk().copied().unwrap_or_default())
    }
}

pub(crate) fn micros(time: &Timestamp) -> i64 {
    time.unix_nanos().div_euclid(1000) as i64
}

pub(crate) fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt))
}

/// How far the index has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    version: u32,
    /// The trust file that it was made under.
    pub(crate) trust: String,
    /// The size and root of the log that it covers.
    pub(crate) tree: Option<(u64, Digest)>,
    pub(crate) integrity: Integrity,
    /// Whether its integrity may be taken over without another look.
    pub(crate) is_settled: bool,
}

impl State {
    pub(crate) fn new(trust: String, tree: Option<(u64, Digest)>, integrity: Integrity) -> Self {
        Self { version: VERSION, trust, tree, integrity, is_settled: true }
    }
}

#[derive(Debug)]
pub(crate) struct Index(Connection);

impl Index {
    /// In a file that the system deletes.
    pub(crate) fn temporary() -> Result<Self> {
        Ok(Self::connect(Path::new(""))?)
    }

    pub(crate) fn open(path: &Path) -> Result<Self> {
        // Made here because SQLite would let others read it. Another process may make it first.
        if let Some(folder) = path.parent().filter(|_| !path.exists()) {
            let _ = tempfile::NamedTempFile::new_in(folder)?.persist_noclobber(path);
        }
        Ok(Self::connect(path)?)
    }

    fn connect(path: &Path) -> rusqlite::Result<Self> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(PATIENCE)?;
        connection.set_prepared_statement_cache_capacity(32);
        connection.execute_batch(
            "PRAGMA cache_size = -32768; PRAGMA threads = 2; SELECT count(*) FROM sqlite_schema;",
        )?;
        Ok(Self(connection))
    }

    /// `None` if it has to be rebuilt.
    pub(crate) fn state(&self) -> Option<State> {
        let json: String = self.0.query_row("SELECT json FROM state", [], |row| row.get(0)).ok()?;
        serde_json::from_str(&json).ok().filter(|state: &State| state.version == VERSION)
    }

    /// Has the next opening rebuild it. That fails only if another process is writing it anyway.
    pub(crate) fn distrust(&self) {
        let _ = self.0.execute_batch("DELETE FROM state");
    }

    /// Runs many small queries under one lock on the file, and not one each.
    pub(crate) fn reading<T>(&self, queries: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction =
            self.0.is_autocommit().then(|| self.0.unchecked_transaction()).transpose()?;
        let answer = queries();
        // There is something to commit only after `distrust`.
        let _ = transaction.map(rusqlite::Transaction::commit);
        answer
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self
            .0
            .prepare_cached(sql)
            .and_then(|mut statement| statement.query_map(values, read)?.collect());
        if rows.as_ref().is_err_and(is_damage) {
            let _ = self.0.path().map(std::fs::remove_file);
        }
        Ok(rows?)
    }

    /// The first column of each row.
    pub(crate) fn numbers(&self, sql: &str, values: impl Params) -> Result<Vec<i64>> {
        self.all(sql, values, |row| row.get(0))
    }

    /// The rows of the receipts with a tag, in the order of the evidence.
    pub(crate) fn tagged(&self, key: i64) -> Result<Vec<i64>> {
        self.numbers("SELECT DISTINCT row FROM tags WHERE key = ? ORDER BY row", [key])
    }

    /// The rows of the receipts with an id.
    pub(crate) fn with_id(&self, id: &str) -> Result<Vec<i64>> {
        self.numbers("SELECT row FROM receipts WHERE id = ? ORDER BY row", [Key::Column.of(id)])
    }
}
