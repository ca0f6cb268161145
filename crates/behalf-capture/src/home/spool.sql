BEGIN IMMEDIATE;

-- Each key that has signed here, and the counter that its next receipt takes.
CREATE TABLE IF NOT EXISTS emitters (
    jkt TEXT PRIMARY KEY, surface TEXT NOT NULL, next_counter INTEGER NOT NULL, retired INTEGER NOT NULL
) WITHOUT ROWID;

-- How many calls each run has had, for step_key. A recorder counts its own session's itself.
CREATE TABLE IF NOT EXISTS runs (run BLOB PRIMARY KEY, calls INTEGER NOT NULL) WITHOUT ROWID;

-- The policy that each surface last used, and the policy_change that brought it in.
CREATE TABLE IF NOT EXISTS policies (surface TEXT PRIMARY KEY, digest BLOB NOT NULL, change TEXT NOT NULL) WITHOUT ROWID;

-- Calls under way. One has an owner, a live recorder; or it is detached under a key and a session.
CREATE TABLE IF NOT EXISTS intents (
    receipt_id TEXT NOT NULL UNIQUE, jkt TEXT NOT NULL, counter INTEGER NOT NULL, ordinal INTEGER NOT NULL,
    begun_at INTEGER NOT NULL, owner TEXT, key TEXT, session TEXT, bytes BLOB NOT NULL
);

-- Sealed receipts on their way to the log, and small blobs on their way to the store.
CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, receipt_id TEXT NOT NULL, digest BLOB NOT NULL, bytes TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS blobs (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);

-- Runs of counters that were shed, until each has its loss_marker.
CREATE TABLE IF NOT EXISTS losses (
    jkt TEXT NOT NULL, first_counter INTEGER NOT NULL, last_counter INTEGER NOT NULL,
    first_digest BLOB NOT NULL, last_digest BLOB NOT NULL
);

-- Envelopes that were too large to ingest, so that a resend gets no second refusal.
CREATE TABLE IF NOT EXISTS refusals (digest BLOB PRIMARY KEY, receipt_id TEXT NOT NULL) WITHOUT ROWID;

-- Proofs of possession that are still fresh enough to be replayed.
CREATE TABLE IF NOT EXISTS proofs (jti BLOB PRIMARY KEY, seen_at INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS proofs_by_age ON proofs (seen_at);

-- The last tree that may have been signed, and the ids of its latest entries.
CREATE TABLE IF NOT EXISTS tree (only INTEGER PRIMARY KEY CHECK (only = 0), size INTEGER NOT NULL, root BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS recent (log_index INTEGER PRIMARY KEY, receipt_id TEXT NOT NULL UNIQUE, digest BLOB NOT NULL);

-- The bytes that count toward the spool's limit.
CREATE TABLE IF NOT EXISTS used (only INTEGER PRIMARY KEY CHECK (only = 0), bytes INTEGER NOT NULL);
INSERT OR IGNORE INTO used VALUES (0, 0);
CREATE TRIGGER IF NOT EXISTS intent_in AFTER INSERT ON intents BEGIN UPDATE used SET bytes = bytes + octet_length(new.bytes); END;
CREATE TRIGGER IF NOT EXISTS intent_out AFTER DELETE ON intents BEGIN UPDATE used SET bytes = bytes - octet_length(old.bytes); END;
CREATE TRIGGER IF NOT EXISTS entry_in AFTER INSERT ON entries BEGIN UPDATE used SET bytes = bytes + octet_length(new.bytes); END;
CREATE TRIGGER IF NOT EXISTS entry_out AFTER DELETE ON entries BEGIN UPDATE used SET bytes = bytes - octet_length(old.bytes); END;
CREATE TRIGGER IF NOT EXISTS blob_in AFTER INSERT ON blobs BEGIN UPDATE used SET bytes = bytes + octet_length(new.bytes); END;
CREATE TRIGGER IF NOT EXISTS blob_out AFTER DELETE ON blobs BEGIN UPDATE used SET bytes = bytes - octet_length(old.bytes); END;

PRAGMA user_version = 1;
COMMIT;
