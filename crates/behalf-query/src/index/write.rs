//! What the index keeps of each receipt.

use std::collections::{HashMap, HashSet};

use behalf_json::{Document, Node};
use behalf_verifier::chain::Method;
use behalf_verifier::chain::grant::Coverage;

use behalf_verifier::payload::kept_slots;
use behalf_verifier::receipt::{Correlation, Kind, OutcomeStatus, Receipt};
use behalf_verifier::{Content, Inspected, Judged};
use rusqlite::{Params, Transaction, TransactionBehavior, params};

use super::{Index, Key, State, flag, micros};

use crate::error::Result;

/// How many runs, chains and operations are remembered as written.
const REMEMBERED: usize = 1 << 16;

/// One transaction that adds receipts.
pub(crate) struct Writer<'a> {
    transaction: Transaction<'a>,
    is_rebuild: bool,
    runs: HashMap<String, i64>,
    written: HashSet<i64>,
    pub(crate) added: u64,
}

/// What a receipt of any version is ordered by.
struct Basics<'a> {
    run: &'a str,
    at: i64,
    emitter: &'a str,
    counter: Option<i64>,
    id: &'a str,
}

impl Index {
    /// Waits for any other writer.
    pub(crate) fn write(&self) -> Result<Writer<'_>> {
        let transaction = Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate)?;
        Ok(Writer {
            transaction,
            is_rebuild: false,
            runs: HashMap::new(),
            written: HashSet::new(),
            added: 0,
        })
    }
}

impl Writer<'_> {
    pub(crate) fn clear(&mut self) -> Result<()> {
        (self.is_rebuild, self.added) = (true, 0);
        self.runs.clear();
        self.written.clear();
        Ok(self.transaction.execute_batch(include_str!("tables.sql"))?)
    }

    pub(crate) fn commit(self, state: &State) -> Result<()> {
        if self.is_rebuild {
            self.transaction.execute_batch(include_str!("indexes.sql"))?;
        }
        self.run("REPLACE INTO state VALUES (0, ?)", [serde_json::to_string(state)?])?;
        Ok(self.transaction.commit()?)
    }

    fn run(&self, sql: &str, values: impl Params) -> Result<()> {
        Ok(self.transaction.prepare_cached(sql)?.execute(values).map(drop)?)
    }

    pub(crate) fn add(&mut self, position: u64, place: u64, inspected: &Inspected) -> Result<()> {
        self.added += 1;
        let judged = match inspected.content() {
            Content::Receipt(judged) => judged,
            Content::Opaque(json) => {
                let document = Document::parse(json.as_str()).ok();
                let at = |path: &[&str]| {
                    path.iter().try_fold(document.as_ref()?.root(), |node, name| node.get(name))
                };
                let [run, time, emitter, id] =
                    [&["run_id"][..], &["captured_at"], &["emitter", "jkt"], &["receipt_id"]]
                        .map(|path| at(path).and_then(Node::as_str).unwrap_or_default());
                let counter = at(&["emitter", "counter"]).and_then(|it| it.as_decimal()?.to_i64());
                let at = time.parse().map_or(0, |time| micros(&time));
                return self
                    .insert(
                        (position, place),
                        inspected,
                        Basics { run: &run, at, emitter: &emitter, counter, id: &id },
                    )
                    .map(drop);
            }
        };
        let receipt = judged.receipt();
        let basics = Basics {
            run: receipt.run_id.as_deref().unwrap_or_default(),
            at: micros(&receipt.captured_at),
            emitter: receipt.emitter.jkt.as_str(),
            counter: receipt.emitter.counter.as_decimal().to_i64(),
            id: receipt.receipt_id.as_str(),
        };
        let row = self.insert((position, place), inspected, basics)?;
        tags(inspected, receipt)
            .try_for_each(|key| self.run("INSERT INTO tags VALUES (?, ?)", [key, row]))?;
        for digest in kept_slots(receipt).map(|slot| slot.digest).chain(receipt.raw_frame_ref) {
            self.run("INSERT INTO blobs VALUES (?, ?)", [Key::Blob.of(digest.as_bytes()), row])?;
        }
        let operation = Key::Column.of(&receipt.operation.name);
        if self.is_new(operation) {
            self.run(
                "INSERT OR IGNORE INTO operations VALUES (?, ?)",
                params![receipt.operation.name, operation],
            )?;
        }
        match chain_key(judged) {
            Some(chain) if self.is_new(chain) => self.add_chain(chain, judged),
            _ => Ok(()),
        }
    }

    fn insert(
        &mut self,
        (position, place): (u64, u64),
        inspected: &Inspected,
        basics: Basics<'_>,
    ) -> Result<i64> {
        let (judged, run) = (inspected.judged(), self.run_number(basics.run)?);
        let receipt = judged.map(Judged::receipt);
        let key = |text: Option<&str>| text.map(|text| Key::Column.of(text));
        let insert =
            "INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(
            insert,
            params![
                position as i64,
                place as i64,
                *inspected.leaf_hash().as_bytes(),
                run,
                basics.at,
                Key::Column.of(basics.emitter),
                basics.counter.unwrap_or(i64::MAX),
                Key::Column.of(basics.id),
                key(receipt.and_then(|it| it
                    .human_in_loop
                    .as_ref()?
                    .approval_receipt_id
                    .as_deref())),
                judged.map_or(flag::OPAQUE, flags),
                key(receipt.map(|it| it.kind.as_str())),
                key(receipt.map(|it| &*it.operation.name)),
                key(receipt.map(|it| &*it.risk_class)),
                key(receipt.and_then(|it| Some(it.actor.as_ref()?.jkt.as_str()))),
                key(judged.map(|it| it.standing().as_str())),
                judged.and_then(chain_key),
            ],
        )?;
        Ok(self.transaction.last_insert_rowid())
    }

    fn add_chain(&self, chain: i64, judged: &Judged) -> Result<()> {
        const INSERT: &str = "INSERT OR IGNORE INTO hops VALUES (?, ?, ?, ?)";
        let hops = judged.receipt().hops();
        for hop in hops {
            let exp = hop.exp.as_decimal().scaled(6).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
            self.run(INSERT, params![Key::Jti.of(&hop.jti), chain, hop.jti, exp])?;
        }
        let Some(root) = hops.first() else { return Ok(()) };
        let (no_jti, no_exp) = (None::<&str>, None::<i64>);
        self.run(INSERT, params![Key::Jti.of(&root.credential.id), chain, no_jti, no_exp])?;
        let Some(login) = root.id_token_ref() else {
            return Ok(());
        };
        self.run(INSERT, params![Key::Blob.of(login.as_bytes()), chain, no_jti, no_exp])?;
        // A login whose check stopped before its ID token does not rest on it.
        if judged.chain_evidence().contains(&login)
            || judged
                .verdicts()
                .first()
                .is_some_and(|it| it.method() == Method::RootMaterialIncomplete)
        {
            self.run(
                "INSERT OR IGNORE INTO logins VALUES (?, ?)",
                params![login.as_bytes(), judged.chain_evidence().contains(&login)],
            )?;
        }
        Ok(())
    }

    fn is_new(&mut self, key: i64) -> bool {
        if self.written.len() == REMEMBERED {
            self.written.clear();
        }
        self.written.insert(key)
    }

    fn run_number(&mut self, name: &str) -> Result<i64> {
        if let Some(run) = self.runs.get(name) {
            return Ok(*run);
        }
        let sql =
            "INSERT INTO runs VALUES (NULL, ?1) ON CONFLICT DO UPDATE SET name = ?1 RETURNING run";
        let run = self.transaction.prepare_cached(sql)?.query_row([name], |row| row.get(0))?;
        if self.runs.len() == REMEMBERED {
            self.runs.clear();
        }
        // A long name is rare, and many of them would fill the memory.
        self.runs.extend((name.len() <= 256).then(|| (name.into(), run)));
        Ok(run)
    }
}

fn chain_key(judged: &Judged) -> Option<i64> {
    judged.chain_digest().map(|digest| Key::Column.of(digest.as_bytes()))
}

fn flags(judged: &Judged) -> i64 {
    let receipt = judged.receipt();
    let flags = [
        (flag::ACTION, receipt.kind.is_action() || receipt.kind == Kind::Import),
        (flag::IMPORT, receipt.is_import()),
        (flag::OUT_OF_GRANT, matches!(judged.coverage(), Some(Coverage::Outside(_)))),
        (
            flag::FAILED,
            receipt.operation.outcome.status == OutcomeStatus::Error
                && receipt.kind != Kind::OrphanIntent,
        ),
    ];
    flags.into_iter().filter(|(_, holds)| *holds).map(|(flag, _)| flag).sum()
}

fn tags<'a>(inspected: &Inspected, receipt: &'a Receipt) -> impl Iterator<Item = i64> + 'a {
    let correlation = receipt.correlation.iter().flat_map(
        |Correlation { trace_id, session_id, txn, acti, conversation_id }| {
            [
                (Key::TraceId, trace_id),
                (Key::SessionId, session_id),
                (Key::Txn, txn),
                (Key::Acti, acti),
                (Key::ConversationId, conversation_id),
            ]
        },
    );
    let (slots, links) = (receipt.slots(), receipt.links.iter().flatten());
    let anchors = links.clone().filter_map(|link| link.anchor.as_ref());
    let is_approval = receipt.kind == Kind::Approval;
    let approved = anchors
        .clone()
        .filter_map(|it| it.intent_digest)
        .chain(receipt.attempt.as_ref().and_then(|it| it.intent_digest));
    correlation
        .filter_map(|(key, value)| Some(key.of(value.as_ref()?)))
        .chain(
            slots
                .clone()
                .flat_map(|slot| slot.subjects.iter().flatten())
                .map(|subject| Key::Subject.of(subject)),
        )
        .chain(
            slots
                .filter(|_| receipt.kind == Kind::ErasureNotice)
                .map(|slot| Key::Erased.of(slot.digest.as_bytes())),
        )
        .chain(links.filter_map(|link| Some(Key::LinksTo.of(link.target_leaf_hash?.as_bytes()))))
        .chain(anchors.filter_map(|anchor| Some(Key::Jti.of(anchor.jti.as_ref()?))))
        .chain(
            approved.filter(move |_| is_approval).map(|intent| Key::Approves.of(intent.as_bytes())),
        )
        .chain(receipt.revoked().map(|jti| Key::Revoked.of(jti)))
        .chain(is_approval.then(|| Key::Approval.of(inspected.leaf_hash().as_bytes())))
}
