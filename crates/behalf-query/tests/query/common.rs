//! A real home, and receipts written field by field.
#![cfg(test)]

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use behalf_capture::{Context, Home, Options, Outcome, Policy, ReceiptId, Recorder, Selection};
use behalf_query::{Error, Evidence, Step, demo};
use behalf_testkit::{LogWriter, Run, World, at, files};
use behalf_verifier::attribution::{Origin, attribute};
use behalf_verifier::chain::{Chain, Checker, Possession};
use behalf_verifier::dsse::Sealed;
use behalf_verifier::receipt::{Digest, PAYLOAD_TYPE, Receipt};
use behalf_verifier::{Trust, Verdict, Verifier};
use serde::Serialize;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

pub(crate) static WORLD: LazyLock<World> = LazyLock::new(|| World::new().unwrap());

const POLICY: &str = r#"{"version":"behalf.sh/tool-policy/v1","default":"low","rules":[
    {"pattern":"secret.*","custody":"dropped-with-digest"}]}"#;

/// A home that trusts [`WORLD`], and that only a flush drains.
pub(crate) struct Desk {
    pub(crate) recorder: Recorder,
    folder: TempDir,
}

impl Desk {
    pub(crate) fn new() -> Self {
        let folder = tempdir().unwrap();
        let home = Home::open(folder.path().join("home")).unwrap();
        home.edit_trust(|trust| trust.merge(world_trust())).unwrap();
        Self { recorder: recorder(home, None), folder }
    }

    /// With a policy that drops the payloads of `secret.*`.
    pub(crate) fn dropping_secrets() -> Self {
        let desk = Self::new();
        let home = Home::open(desk.home().path()).unwrap();
        Self { recorder: recorder(home, Some(Policy::from_json(POLICY).unwrap())), ..desk }
    }

    /// With the demo's twelve receipts. It does not trust [`WORLD`].
    pub(crate) fn demo() -> Self {
        let folder = tempdir().unwrap();
        let home = Home::open(folder.path().join("home")).unwrap();
        Self { recorder: demo::record(home).unwrap(), folder }
    }

    /// With these receipts in its log, and these runs' hop tokens and ID tokens.
    pub(crate) fn with(receipts: &[Receipt], runs: &[&Run]) -> Self {
        let desk = Self::new();
        runs.iter().flat_map(|run| run.chain.evidence()).for_each(|token| desk.put(token));
        desk.ingest(receipts);
        desk
    }

    pub(crate) fn home(&self) -> &Home {
        self.recorder.home()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn evidence(&self) -> Evidence {
        Evidence::of_home(self.home()).unwrap()
    }

    pub(crate) fn rechecked(&self) -> Evidence {
        Evidence::of_home_rechecked(self.home()).unwrap()
    }

    pub(crate) fn verifier(&self) -> Verifier {
        Verifier::new(self.home().trust().unwrap()).with_blobs(self.home().blobs().clone())
    }

    #[track_caller]
    pub(crate) fn assert_verifies(&self) {
        let report = self.home().verify(&self.verifier(), None).unwrap();
        assert_eq!(report.verdict(), Verdict::Intact, "{report:?}");
    }

    pub(crate) fn export(&self) -> Vec<u8> {
        let mut export = Vec::new();
        self.home().export(&Selection::default(), &mut export).unwrap();
        export
    }

    pub(crate) fn ingest(&self, receipts: &[Receipt]) {
        let export = WORLD.export(&WORLD.header([]), &seal(receipts)).unwrap();
        let ingested = self.home().ingest(export.as_slice(), None).unwrap();
        assert_eq!(ingested.added, receipts.len() as u64, "{ingested:?}");
    }

    /// Another party's log of these envelopes, read with this home's trust and blobs.
    pub(crate) fn other_log(&self, envelopes: &[Sealed]) -> Evidence {
        let folder = self.path("other");
        let mut log = LogWriter::new(&WORLD, &folder).unwrap();
        envelopes.iter().for_each(|it| log.push(it.to_stored().unwrap().as_bytes()).unwrap());
        log.finish().unwrap();
        Evidence::of_log(&folder, self.verifier()).unwrap()
    }

    pub(crate) fn call(&self, run: &str, tool: &str, input: &str, output: &str) -> ReceiptId {
        let call = self.recorder.begin(tool, input, &in_run(run)).unwrap();
        call.finish(Outcome::ok(), output).unwrap()
    }

    pub(crate) fn put(&self, blob: &str) {
        fs::write(self.blob(blob), blob).unwrap();
    }

    /// Where the home keeps this blob.
    pub(crate) fn blob(&self, blob: &str) -> PathBuf {
        self.path(&format!("home/blobs/{}", Digest::of(blob)))
    }
}

fn recorder(home: Home, policy: Option<Policy>) -> Recorder {
    Recorder::new(home, Options { policy, drain: false, ..Options::default() }).unwrap()
}

pub(crate) fn world_trust() -> Trust {
    Trust::from_json(WORLD.trust_file()).unwrap()
}

pub(crate) fn in_run(run: &str) -> Context<'_> {
    Context { run_id: Some(run), ..Context::default() }
}

/// A refund of 12 USD, captured `counter` seconds in, with the target `ord_EMITTER_COUNTER`.
pub(crate) fn refund(emitter: usize, counter: u64, run: Option<&Run>) -> Receipt {
    WORLD.receipt(emitter, counter, run).unwrap()
}

pub(crate) fn at_second(second: i64, receipt: Receipt) -> Receipt {
    Receipt { captured_at: at(second).unwrap(), ..receipt }
}

/// The receipt as a recorder would have judged it that had `chain` and knew of `possession`.
pub(crate) fn under(chain: &Chain, possession: &Possession, mut receipt: Receipt) -> Receipt {
    let hops = chain.embed(&Checker::new(WORLD.anchors()), &receipt.captured_at, possession);
    receipt.attribution = attribute(&hops, Origin::Native);
    patched(&receipt, &[("/authority/chain", json!(hops))])
}

pub(crate) fn holds(run: &Run) -> Possession {
    Possession::Holds(run.agent.public_key().clone())
}

pub(crate) fn id_token(run: &Run) -> &str {
    run.chain.evidence().pop().unwrap()
}

/// The receipt with a value set at each JSON pointer.
pub(crate) fn patched(receipt: &Receipt, changes: &[(&str, Value)]) -> Receipt {
    let mut json = json!(receipt);
    for (pointer, value) in changes {
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        json.pointer_mut(parent).unwrap()[name] = value.clone();
    }
    Receipt::from_slice(json.to_string().as_bytes()).unwrap()
}

pub(crate) fn seal(receipts: &[Receipt]) -> Vec<Sealed> {
    receipts.iter().map(|receipt| WORLD.seal(receipt).unwrap()).collect()
}

/// The first emitter's receipt, signed as one of another version.
pub(crate) fn of_version(version: &str, receipt: &Receipt) -> Sealed {
    let mut json = json!(receipt);
    json["schema_version"] = json!(version);
    Sealed::new(PAYLOAD_TYPE, json.to_string().into_bytes(), &WORLD.emitters[0]).unwrap()
}

/// Replaces text with as many other bytes, in every file under `folder`.
pub(crate) fn edit_files(folder: &Path, from: &str, to: &str) {
    for (path, mut bytes) in files(folder) {
        if let Some(at) = bytes.windows(from.len()).position(|it| it == from.as_bytes()) {
            bytes[at..at + from.len()].copy_from_slice(to.as_bytes());
            fs::write(path, bytes).unwrap();
        }
    }
}

/// An array of what each item has at a JSON pointer.
pub(crate) fn column(items: &[impl Serialize], pointer: &str) -> Value {
    behalf_testkit::column(json!(items).as_array().unwrap(), pointer)
}

/// The steps' addresses, with spaces between.
pub(crate) fn addresses(steps: &[Step]) -> String {
    Vec::from_iter(steps.iter().map(Step::address)).join(" ")
}

#[track_caller]
pub(crate) fn refusal(answer: Result<impl Debug, Error>) -> String {
    answer.unwrap_err().to_string()
}
