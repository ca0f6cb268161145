-- Made after the rows are in, since one sort is far cheaper than an insert for each.
CREATE INDEX by_id ON receipts (id);
CREATE INDEX by_time ON receipts (at);
CREATE INDEX by_run ON receipts (run, at);
CREATE INDEX by_kind ON receipts (kind, at);
CREATE INDEX by_operation ON receipts (operation, at);
CREATE INDEX by_risk ON receipts (risk, at);
CREATE INDEX by_actor ON receipts (actor, at) WHERE actor NOT NULL;
CREATE INDEX by_standing ON receipts (standing, at);
CREATE INDEX by_chain ON receipts (chain) WHERE chain NOT NULL;
CREATE INDEX by_key ON tags (key, row);
