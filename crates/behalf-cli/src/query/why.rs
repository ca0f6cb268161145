//! `behalf why` and `behalf alias`.

use std::process::ExitCode;

use behalf_query::{AliasChange, Aliases, HopView, Within};
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::source::{Output, Source, aliases};
use super::text::{self, BAD, FAINT, toned};
use crate::render::BOLD;
use crate::terminal::{inert, unix_time};
use crate::{Failure, home};

/// Show on whose behalf a step was taken, and whether its grant covered it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  behalf why ticket-7:0")]
pub(crate) struct Why {
    /// The step, counting from 0; or a receipt's id
    #[arg(value_name = "RUN:STEP")]
    address: String,

    #[command(flatten)]
    source: Source,
}

impl Why {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let evidence = self.source.open()?;
        self.source.answer(&evidence, evidence.why(&self.address, &aliases()?), describe)
    }
}

pub(super) fn describe(why: &behalf_query::Why) -> String {
    let mut text = text::line(&why.step) + &text::remarks(&why.step) + "\n";
    let branch = |depth: usize| {
        depth.checked_sub(1).map(|above| "   ".repeat(above) + "└─ ").unwrap_or_default()
    };
    for (depth, hop) in why.hops.iter().enumerate() {
        text += &format!(
            "{}{BOLD}{}{BOLD:#}  {}\n",
            branch(depth),
            inert(&hop.holder()),
            toned(&format!("{}: {}", hop.status, hop.reason))
        );
        text.extend(about(hop).iter().map(|line| format!("{}│  {line}\n", "   ".repeat(depth))));
    }
    if why.hops.is_empty() {
        text += "nobody: the receipt has no chain\n";
    }
    text +=
        &format!("{}{BOLD}{}{BOLD:#}\n\n", branch(why.hops.len().max(1)), inert(&why.step.title()));

    let within = match why.grant.within {
        Within::Yes => "within",
        Within::No => "OUTSIDE",
        Within::Unknown => "unknown",
        Within::NotApplicable => "none",
    };
    text +=
        &format!("{BOLD}Grant{BOLD:#}       {}\n", toned(&format!("{within}: {}", why.grant.text)));
    let approvals =
        why.approvals.iter().map(|approval| format!("asserted, in {}", text::line(approval)));
    text.extend(
        approvals
            .chain(why.approvals.is_empty().then(|| "none is linked\n".into()))
            .map(|line| format!("{BOLD}Approval{BOLD:#}    {line}")),
    );
    text + &format!(
        "{BOLD}Comparator{BOLD:#}  {}\n{BOLD}Aliases{BOLD:#}     version {}\n",
        why.comparator, why.aliases_version
    )
}

fn about(hop: &HopView) -> Vec<String> {
    let origin = match (&hop.changes, &hop.trigger) {
        (Some(_), _) => None,
        (None, Some(trigger)) => Some(format!("started by a {}, and no person", trigger.kind)),
        (None, None) => Some(format!("{} at {}", hop.credential.id, hop.credential.issuer)),
    };
    let key = hop
        .key
        .filter(|_| hop.name.is_some())
        .map(|key| format!(", key {key}"))
        .unwrap_or_default();
    let facts =
        origin.into_iter().chain([format!("jti {}, until {}{key}", hop.jti, unix_time(&hop.exp))]);
    let mut lines: Vec<_> = facts.map(|fact| format!("{FAINT}{}{FAINT:#}", inert(&fact))).collect();
    lines.extend(hop.revoked_at.as_ref().map(|at| format!("{BAD}revoked at {at}{BAD:#}")));
    match hop.changes.as_deref() {
        Some([]) => lines.push("the same grant".into()),
        changes => lines.extend(
            changes
                .unwrap_or_default()
                .iter()
                .map(|it| toned(&format!("{}: {}", it.direction, it.description))),
        ),
    }
    lines.extend(hop.grant.iter().map(|entry| format!("grants {}", inert(entry.as_str()))));
    lines
}

/// Name a key or a person on this machine, or list the names
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  behalf alias 5Z_1Im00rZSwxxGn9weythNcZGXTew_0r1_UvRh7agA 'refund agent'"
)]
pub(crate) struct Alias {
    /// A key's thumbprint, or a person's credential id, as `behalf why` shows them
    #[arg(allow_hyphen_values = true, requires = "change")]
    key: Option<String>,

    /// Its name
    #[arg(group = "change", value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,

    /// Forget its name, and its earlier ones
    #[arg(long, group = "change", requires = "key")]
    remove: bool,

    /// List every change, and not only the present names
    #[arg(long)]
    history: bool,

    #[command(flatten)]
    output: Output,
}

impl Alias {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let map = match &self.key {
            Some(key) => Aliases::set(&home::existing()?, key, self.name.as_deref())?,
            None => Aliases::of(&home::existing()?)?,
        };
        let changes = if self.history { map.history().iter().collect() } else { map.current() };
        self.output.print(&json!({"version": map.version(), "aliases": changes}), || {
            let line = |AliasChange { version, key, name, .. }: &AliasChange| {
                format!(
                    "{}  {}  {FAINT}since version {version}{FAINT:#}\n",
                    inert(key),
                    inert(name.as_deref().unwrap_or("(removed)"))
                )
            };
            changes
                .iter()
                .copied()
                .map(line)
                .chain([format!("version {}\n", map.version())])
                .collect()
        })
    }
}
