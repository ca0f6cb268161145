use std::time::SystemTime;

use behalf_verifier::receipt::Timestamp;
use behalf_verifier::{Report, Verdict};
use serde::{Deserialize, Serialize};

const MAX_PROBLEMS: usize = 5;

/// How the evidence behind an answer stood when it was indexed, and in what has been read since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Integrity {
    /// When all of it was last verified. Since then, only new receipts and those shown have been.
    pub verified_at: String,
    /// How many envelopes it has.
    pub receipts: u64,
    /// How many of them no answer shows, since they were altered or no trusted key signed them.
    pub left_out: u64,
    /// Whether it has a finding.
    pub failed: bool,
    /// The first few things that keep it from being intact.
    pub problems: Vec<String>,
}

impl Integrity {
    pub(crate) fn of(report: &Report, shown: u64) -> Self {
        let findings = report.findings.iter().map(|it| match it.index {
            Some(index) => format!("{} at index {index}: {}", it.class, it.message),
            None => format!("{}: {}", it.class, it.message),
        });
        let untrusted = report.signers.iter().filter(|signer| !signer.trust.is_trusted());
        let untrusted = untrusted.map(|signer| format!("the key {} is not pinned", signer.key));
        let left_out = report.receipts.saturating_sub(shown);
        let mut problems: Vec<_> = report
            .unreadable
            .iter()
            .cloned()
            .chain(findings)
            .chain(untrusted)
            .take(MAX_PROBLEMS)
            .collect();
        if problems.is_empty() && (left_out > 0 || report.verdict() != Verdict::Intact) {
            problems.push("not all of it could be read as receipts".into());
        }
        Self {
            verified_at: Timestamp::try_from(SystemTime::now())
                .map(|now| now.to_string())
                .unwrap_or_default(),
            receipts: report.receipts,
            left_out,
            failed: report.verdict() == Verdict::Failed,
            problems,
        }
    }

    pub(crate) fn add_problem(&mut self, problem: String) {
        if self.problems.len() < MAX_PROBLEMS && !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    pub(crate) fn add_finding(&mut self, finding: String) {
        self.failed = true;
        self.add_problem(finding);
    }

    /// The verdict on the evidence.
    pub fn verdict(&self) -> Verdict {
        match (self.failed, self.problems.is_empty()) {
            (true, _) => Verdict::Failed,
            (false, true) => Verdict::Intact,
            (false, false) => Verdict::Unverifiable,
        }
    }
}
