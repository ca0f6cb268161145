-- A `key` is 64 bits of a digest: see `Key`. No payload and no name of a person is here.
DROP TABLE IF EXISTS state;
DROP TABLE IF EXISTS runs;
DROP TABLE IF EXISTS operations;
DROP TABLE IF EXISTS receipts;
DROP TABLE IF EXISTS tags;
DROP TABLE IF EXISTS blobs;
DROP TABLE IF EXISTS hops;
DROP TABLE IF EXISTS logins;

-- How far the index has come, and under which trust.
CREATE TABLE state (only INTEGER PRIMARY KEY CHECK (only = 0), json TEXT NOT NULL);

CREATE TABLE runs (run INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE operations (name TEXT PRIMARY KEY, key INTEGER NOT NULL) WITHOUT ROWID;

-- `place` is an offset in the entry's bundle, or in the copy of an export. `at` is in microseconds.
CREATE TABLE receipts (
    row INTEGER PRIMARY KEY, position INTEGER NOT NULL, place INTEGER NOT NULL, leaf BLOB NOT NULL,
    run INTEGER NOT NULL, at INTEGER NOT NULL, emitter INTEGER NOT NULL, counter INTEGER NOT NULL,
    id INTEGER NOT NULL, approval INTEGER, flags INTEGER NOT NULL,
    kind INTEGER, operation INTEGER, risk INTEGER, actor INTEGER, standing INTEGER, chain INTEGER
);

-- What only some receipts have: correlation keys, subjects, links, anchors and erasures.
CREATE TABLE tags (key INTEGER NOT NULL, row INTEGER NOT NULL);

-- The payloads and raw frames that each receipt names. Only erasing reads it, so it has no index.
CREATE TABLE blobs (key INTEGER NOT NULL, row INTEGER NOT NULL);

-- Each chain under the `jti` of each hop, the root's credential and its ID token. Only the first
-- has `jti` and `exp`.
CREATE TABLE hops (key INTEGER NOT NULL, chain INTEGER NOT NULL, jti TEXT, exp INTEGER, PRIMARY KEY (key, chain)) WITHOUT ROWID;

-- Whether each ID token was at hand, which the standings above rest on.
CREATE TABLE logins (digest BLOB PRIMARY KEY, at_hand INTEGER NOT NULL) WITHOUT ROWID;
