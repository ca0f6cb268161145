//! `behalf audit` and `behalf revoke`.

use std::process::ExitCode;

use behalf_query::{Exposure, Listed};
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::source::{Source, at_most};
use super::text::{self, count, listed};
use crate::render::BOLD;
use crate::terminal::inert;
use crate::{Failure, home};

/// Verify everything, and list what happened under revoked or expired credentials, outside a
/// grant, or unseen
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf audit --limit 0 --json")]
pub(crate) struct Audit {
    /// How many steps to list of each sort, or 0 for all
    #[arg(long, default_value_t = 20)]
    limit: usize,

    /// Exit with 1 on any call after a revocation or an expiry, broken chain, call outside its
    /// grant, orphan, shed call or counter gap
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    source: Source,
}

impl Audit {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let evidence = self.source.open_rechecked()?;
        let audit = evidence.audit(at_most(self.limit));
        let fails = self.strict && audit.as_ref().is_ok_and(|audit| !audit.is_clean());
        self.source.warn_of_open_calls()?;
        self.source
            .answer(&evidence, audit, describe)
            .map(|code| if fails { ExitCode::FAILURE } else { code })
    }
}

fn describe(audit: &behalf_query::Audit) -> String {
    let section = |title: &str, head: String, body: String| {
        format!("{BOLD}{title:<14}{BOLD:#}{head}\n{body}")
    };
    let steps =
        |title, noun, steps: &Listed| section(title, count(steps.count, noun), listed("  ", steps));
    let credentials = |title, word, all: &[Exposure]| {
        section(
            title,
            count(all.len(), "credential"),
            all.iter().map(|it| exposure(word, it)).collect(),
        )
    };
    let shares = audit
        .standing
        .iter()
        .map(|it| format!("{} {} ({:.1}%)", it.receipts, it.standing, 100.0 * it.share));
    let gaps = audit
        .gaps
        .iter()
        .flatten()
        .map(|gap| format!("  at index {}, {}\n", gap.index.unwrap_or_default(), gap.message));
    let gap_count = audit
        .gaps
        .as_ref()
        .map_or("not checked: only a log can show them".into(), |gaps| count(gaps.len(), "gap"));
    [
        section("Standing", Vec::from_iter(shares).join(", "), String::new()),
        credentials("Revoked", "revoked", &audit.revoked),
        audit
            .gaps
            .as_ref()
            .map_or("  an export has only the revocations that were put in it\n".into(), |_| {
                String::new()
            }),
        credentials("Expired", "expired", &audit.expired),
        steps("Out of grant", "call", &audit.out_of_grant),
        section(
            "Undecided",
            count(audit.grant_undecided, "call") + " whose grant could not be checked",
            String::new(),
        ),
        steps("Orphans", "call", &audit.orphans),
        steps("Shed", "loss marker", &audit.losses),
        section("Counter gaps", gap_count, gaps.collect()),
    ]
    .concat()
}

fn exposure(word: &str, Exposure { jti, ended_at, before, after, last, .. }: &Exposure) -> String {
    let at = ended_at.as_ref().map(|at| format!(" at {at}")).unwrap_or_default();
    let last =
        last.as_ref().map(|step| format!("    last    {}", text::line(step))).unwrap_or_default();
    let head = format!(
        "  {}  {word}{at}: {} before, {} after\n",
        inert(jti),
        count(before.count, "action"),
        after.count
    );
    [head, listed("    before  ", before), listed("    AFTER   ", after), last].concat()
}

/// Record that a hop, and all below it, is no longer to be used
///
/// Nothing is stopped: `behalf audit` lists what is done under it from now on.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  behalf revoke 01K5Q8Z3V7W2X9Y4B6C0D1E2F3 --reason 'laptop lost'"
)]
pub(crate) struct Revoke {
    /// The hop's jti, as `behalf why` shows it; or a person's credential id, for all their logins
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    jti: String,

    /// Why. It stays in the receipt for good
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Revoke it even if no receipt has it yet
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    source: Source,
}

impl Revoke {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let (evidence, recorder) = (self.source.open()?, home::recorder(home::existing()?)?);
        let id = evidence
            .revoke(&recorder, &self.jti, self.reason.as_deref(), self.force)
            .map_err(|error| match error {
                behalf_query::Error::UnknownJti(_) => {
                    Failure::from(format!("{error}: check it, or add --force"))
                }
                other => other.into(),
            })?;
        self.source.output.print(&json!({"receipt_id": id}), || format!("{id}\n"))
    }
}
