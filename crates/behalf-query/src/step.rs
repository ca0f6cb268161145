//! One receipt in its run, as every answer shows it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use behalf_json::Document;
use behalf_verifier::chain::grant::Coverage;
use behalf_verifier::receipt::{Kind, OutcomeStatus, PayloadSlot, Receipt};
use behalf_verifier::{Content, Inspected, Judged, NoteClass};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::error::{Error, Result};
use crate::evidence::{Loaded, PAGE};
use crate::grant::check_grant;
use crate::{Best, Evidence};

/// A receipt that a trusted key signed, checked just now.
#[derive(Debug)]
#[non_exhaustive]
pub struct Step {
    /// Its run.
    pub run: String,
    /// Its place in the run's causal order, from 0.
    pub number: u64,
    /// Its index in the evidence.
    pub index: u64,
    /// What attestations make of its attribution, if it has any.
    pub best: Option<Best>,
    /// The `jti` of a hop of its chain that had been revoked by its time.
    pub after_revocation_of: Option<String>,
    /// The receipt and its check.
    pub inspected: Inspected,
}

impl Evidence {
    /// The step at `RUN:STEP`, or with this receipt id.
    pub fn step(&self, address: &str) -> Result<Step> {
        let step = self.steps(&[self.row_at(address)?])?.pop();
        step.ok_or_else(|| {
            Error::NoStep(address.into(), "its receipt has changed since it was indexed".into())
        })
    }

    pub(crate) fn steps(&self, rows: &[i64]) -> Result<Vec<Step>> {
        let mut loaded = Vec::new();
        // By the page, so that the same memory serves for the entries as they are read.
        rows.chunks(PAGE).try_for_each(|page| self.load(page).map(|page| loaded.extend(page)))?;
        self.index.reading(|| self.number(loaded))
    }

    fn number(&self, loaded: Vec<Loaded>) -> Result<Vec<Step>> {
        let (mut runs, mut steps) = (HashMap::new(), Vec::new());
        for Loaded { row, run, position, inspected } in loaded {
            let (name, numbers) = match runs.entry(run) {
                Entry::Occupied(known) => &*known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(self.numbering(run)?),
            };

            let receipt = inspected.receipt();
            if receipt.is_some_and(|it| it.run_id.as_deref().unwrap_or_default() != name) {
                self.disown(position);
            } else if let Some(&number) = numbers.get(&row) {
                steps.push(Step {
                    after_revocation_of: receipt
                        .map(|it| self.revoked_before(it))
                        .transpose()?
                        .flatten(),
                    run: name.clone(),
                    number,
                    index: position,
                    best: self.best(&inspected)?,
                    inspected,
                });
            }
        }
        Ok(steps)
    }

    /// A run's name, and the step of each of its rows. A resend has none: its first copy stands for it.
    fn numbering(&self, run: i64) -> Result<(String, HashMap<i64, u64>)> {
        let name =
            self.index.all("SELECT name FROM runs WHERE run = ?", [run], |it| it.get(0))?.pop();
        Ok((
            name.unwrap_or_default(),
            self.members(run)?.into_iter().map(|member| member.row).zip(0..).collect(),
        ))
    }
}

impl Step {
    /// `RUN:STEP`.
    pub fn address(&self) -> String {
        format!("{}:{}", self.run, self.number)
    }

    /// Its receipt, unless that is of a version that this one does not read.
    pub fn receipt(&self) -> Option<&Receipt> {
        self.inspected.receipt()
    }

    pub(crate) fn judged(&self) -> Result<&Judged> {
        let opaque = || {
            Error::Refused(format!(
                "{} is of a version that this one does not read",
                self.address()
            ))
        };
        self.inspected.judged().ok_or_else(opaque)
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = &PayloadSlot> + Clone {
        self.receipt().into_iter().flat_map(|receipt| receipt.slots())
    }

    /// Its `schema_version`.
    pub fn schema_version(&self) -> String {
        let Content::Opaque(json) = self.inspected.content() else {
            return Receipt::SCHEMA_VERSION.into();
        };
        let document = Document::parse(json.as_str()).ok();
        document
            .and_then(|it| it.root().get("schema_version")?.as_str().map(String::from))
            .unwrap_or_default()
    }

    /// Its operation and target, after its kind unless that is `tool_call`. Like the methods below,
    /// this gives the evidence's own text, which the caller must keep inert.
    pub fn title(&self) -> String {
        let Some(Receipt { kind, operation, .. }) = self.receipt() else {
            return format!("a receipt of the unknown version {}", self.schema_version());
        };
        let kind = Some(kind.as_str())
            .filter(|_| *kind != Kind::ToolCall && operation.name != format!("behalf.{kind}"));
        Vec::from_iter(
            kind.into_iter().chain([&*operation.name]).chain(operation.target.as_deref()),
        )
        .join(" ")
    }

    /// `ok`, `error`, or for an orphan `unknown`.
    pub fn status(&self) -> &'static str {
        match self.receipt().map(|receipt| (receipt.kind, receipt.operation.outcome.status)) {
            None | Some((Kind::OrphanIntent, _)) => "unknown",
            Some((_, OutcomeStatus::Ok)) => "ok",
            Some((_, OutcomeStatus::Error)) => "error",
        }
    }

    /// The outcome's error, and its other members as `name=value`.
    pub fn outcome(&self) -> String {
        let outcome = self.receipt().map(|receipt| &receipt.operation.outcome);
        let members = outcome
            .iter()
            .flat_map(|it| it.other.iter())
            .map(|(name, value)| format!("{name}={}", value.compact()));
        Vec::from_iter(outcome.and_then(|it| it.error.clone()).into_iter().chain(members)).join(" ")
    }

    /// Its standing as checked now, its class, and whether it was imported.
    pub fn standing(&self) -> String {
        let Some(judged) = self.inspected.judged() else { return "no standing".into() };
        let (recorded, standing) = (&judged.receipt().attribution, judged.standing());
        let mut text = format!("{standing}, {}", recorded.class);
        if recorded.verification != standing {
            text += &format!(" (recorded as {})", recorded.verification);
        }
        if let Some(Best { verification, class, .. }) = &self.best {
            text += &format!("; current best {verification}, {class}");
        }
        text
    }

    /// Where it came from: `native` and the surface, or `import` and the importer.
    pub fn provenance(&self) -> String {
        match self.receipt() {
            Some(receipt) if receipt.is_import() => {
                format!("import ({})", receipt.provenance.importer.as_deref().unwrap_or("unnamed"))
            }
            Some(receipt) => format!("native ({})", receipt.emitter.surface),
            None => "unknown".into(),
        }
    }

    /// Its findings and notes, each after its class.
    pub fn remarks(&self) -> Vec<String> {
        let findings = self
            .inspected
            .findings()
            .iter()
            .map(|(class, message)| format!("FAILED {class}: {message}"));
        let note = |(class, message): &(NoteClass, String)| match self.inspected.judged() {
            Some(judged) if *class == NoteClass::OutOfGrant => {
                format!("{class}: {}", check_grant(judged).text)
            }
            _ => format!("{class}: {message}"),
        };
        let revoked = self
            .after_revocation_of
            .iter()
            .map(|jti| format!("revoked: it came after the revocation of {jti}"));
        findings.chain(self.inspected.notes().iter().map(note)).chain(revoked).collect()
    }

    /// Whether its leaf's grant provably does not cover it.
    pub fn is_out_of_grant(&self) -> bool {
        matches!(self.inspected.judged().and_then(Judged::coverage), Some(Coverage::Outside(_)))
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn remarks(remarks: &[(impl Serialize, String)]) -> Vec<serde_json::Value> {
            remarks
                .iter()
                .map(|(class, message)| json!({"class": class, "message": message}))
                .collect()
        }
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("run", &self.run)?;
        object.serialize_entry("step", &self.number)?;
        object.serialize_entry("index", &self.index)?;
        object.serialize_entry("leaf_hash", &self.inspected.leaf_hash())?;
        object.serialize_entry("schema_version", &self.schema_version())?;
        if let Some(judged) = self.inspected.judged() {
            let receipt = judged.receipt();
            object.serialize_entry("receipt_id", &receipt.receipt_id)?;
            object.serialize_entry("kind", &receipt.kind)?;
            object.serialize_entry("captured_at", &receipt.captured_at)?;
            object.serialize_entry("operation", &receipt.operation)?;
            object.serialize_entry("risk_class", &receipt.risk_class)?;
            object.serialize_entry("emitter", &receipt.emitter)?;
            object.serialize_entry("actor", &receipt.actor)?;
            object.serialize_entry(
                "jtis",
                &Vec::from_iter(receipt.hops().iter().map(|hop| &hop.jti)),
            )?;
            object.serialize_entry("correlation", &receipt.correlation)?;
            object.serialize_entry("run_id_provenance", &receipt.run_id_provenance)?;
            object.serialize_entry("provenance", &receipt.provenance)?;
            object.serialize_entry("attribution", &receipt.attribution)?;
            object.serialize_entry("standing", &judged.standing())?;
            object.serialize_entry("after_revocation_of", &self.after_revocation_of)?;
            object.serialize_entry("current_best", &self.best)?;
        }
        object.serialize_entry("findings", &remarks(self.inspected.findings()))?;
        object.serialize_entry("notes", &remarks(self.inspected.notes()))?;
        object.end()
    }
}
