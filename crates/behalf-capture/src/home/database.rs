//! The spool's SQLite connection. A transaction is the lock between processes; within one,
//! threads that arrive together share a transaction, and so the cost of its sync.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use rusqlite::Connection;

use super::error::{At, Error};
use super::spool::Spool;

/// The spool's format, in SQLite's `user_version`.
const VERSION: i64 = 1;
/// The most threads in one commit, so that the first of them is not kept waiting.
const MAX_SHARERS: usize = 256;
/// About a minute of waiting for another process.
const MAX_RETRIES: i32 = 60_000;

type Commit = Arc<OnceLock<Result<(), Arc<rusqlite::Error>>>>;

#[derive(Debug)]
pub(super) struct Database {
    state: Mutex<State>,
    /// Threads on their way to the lock. While there is one, it will see to the commit.
    arriving: AtomicUsize,
    #[cfg(test)]
    pub(super) faults: OnceLock<Arc<super::faults::Faults>>,
}

#[derive(Debug)]
struct State {
    connection: Connection,
    /// The open transaction's result, and how many threads wait for it.
    open: Option<(Commit, usize)>,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let open = || {
            let mut connection = Connection::open(path)?;
            connection.busy_handler(Some(retry))?;
            connection.set_prepared_statement_cache_capacity(48);
            connection.execute_batch(
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;",
            )?;
            let version =
                || connection.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0));
            if version()? == 0 {
                connection.execute_batch(concat!(
                    "PRAGMA journal_mode = WAL;",
                    include_str!("spool.sql")
                ))?;
            }
            version().map(|version| (connection, version))
        };
        let (connection, version) = open().at(path)?;
        if version != VERSION {
            return Err(format!("this version reads only spool format {VERSION}, not {version}"))
                .at(path);
        }
        Ok(Self {
            state: Mutex::new(State { connection, open: None }),
            arriving: AtomicUsize::new(0),
            #[cfg(test)]
            faults: OnceLock::new(),
        })
    }

    /// Runs `work` all or nothing, and returns once it is durable.
    pub(super) fn transact<T>(
        &self,
        work: impl FnOnce(Spool<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.arriving.fetch_add(1, SeqCst);
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        self.arriving.fetch_sub(1, SeqCst);
        let State { connection, open } = &mut *state;
        let (commit, sharers) = match open.take() {
            Some(shared) => shared,
            None => run(connection, "BEGIN IMMEDIATE").map(|()| (Commit::default(), 0))?,
        };

        // Caught so that even a panic undoes its work and sees to the others' commit.
        let result = catch_unwind(AssertUnwindSafe(|| {
            run(connection, "SAVEPOINT work")
                .map_err(Error::from)
                .and_then(|()| work(Spool(connection)))
        }));
        let undone =
            if matches!(result, Ok(Ok(_))) { Ok(()) } else { run(connection, "ROLLBACK TO work") };
        // After some errors, such as a full disk, SQLite has rolled back everyone's work.
        match undone.and_then(|()| run(connection, "RELEASE work")) {
            Ok(()) if sharers < MAX_SHARERS && self.arriving.load(SeqCst) > 0 => {
                *open = Some((commit.clone(), sharers + 1))
            }
            released => {
                let ended = released.and_then(|()| self.commit(connection));
                if !connection.is_autocommit() {
                    let _ = run(connection, "ROLLBACK");
                }
                commit.get_or_init(|| ended.map_err(Arc::new));
            }
        }
        drop(state);
        let committed = commit.wait().clone().map_err(Error::Spool);
        result
            .unwrap_or_else(|panic| resume_unwind(panic))
            .and_then(|value| committed.map(|()| value))
    }

    /// Rewrites the file and empties its write-ahead log, so that no deleted row lingers in either.
    pub(super) fn wipe_free_space(&self) -> Result<(), Error> {
        loop {
            let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            // Otherwise another thread is on its way to commit.
            if state.open.is_none() {
                state.connection.execute_batch("VACUUM")?;
                let busy =
                    state
                        .connection
                        .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
                let refusal = "another process holds the spool, which may still have erased bytes: erase again";
                return if busy { Err(Error::Refused(refusal.into())) } else { Ok(()) };
            }
            drop(state);
            std::thread::yield_now();
        }
    }

    fn commit(&self, connection: &Connection) -> rusqlite::Result<()> {
        #[cfg(test)]
        if let Some(faults) = self.faults.get() {
            let commit = || run(connection, "COMMIT").map_err(std::io::Error::other);
            return faults
                .around(commit)
                .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()));
        }
        run(connection, "COMMIT")
    }
}

fn run(connection: &Connection, statement: &str) -> rusqlite::Result<()> {
    connection.prepare_cached(statement)?.execute([]).map(drop)
}

/// SQLite's own handler backs off to a tenth of a second, in which a busy neighbour starves us.
fn retry(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if attempts < 10 { 100 } else { 1000 }));
    attempts < MAX_RETRIES
}
