//! Lines that several commands share. All of the evidence's text goes through `inert`.

use anstyle::{AnsiColor, Style};
use behalf_query::{Listed, Step};

use crate::render::BOLD;
use crate::terminal::inert;

pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();

/// The colour of a status, a standing or a change, by how it starts.
pub(super) fn toned(text: &str) -> String {
    let colour = match text.split([',', ' ', ':']).next().unwrap_or_default() {
        "ok" | "verified" | "added" | "within" => AnsiColor::Green,
        "error" | "broken" | "dropped" | "widened" | "OUTSIDE" => AnsiColor::Red,
        "asserted" | "unknown" | "changed" => AnsiColor::Yellow,
        _ => return inert(text),
    };
    format!("{0}{1}{0:#}", colour.on_default(), inert(text))
}

pub(super) fn time(step: &Step) -> String {
    step.receipt().map(|receipt| inert(receipt.captured_at.as_str())).unwrap_or_default()
}

/// What a step did, how it ended, how it stands and where it came from.
pub(super) fn summary(step: &Step) -> String {
    let flags = [
        (!step.inspected.findings().is_empty(), "FAILED"),
        (step.is_out_of_grant(), "out of grant"),
        (step.after_revocation_of.is_some(), "after revocation"),
    ];
    format!(
        "{BOLD}{}{BOLD:#}  {}  {}  {FAINT}{}{FAINT:#}{}",
        inert(&step.title()),
        toned(step.status()),
        toned(&step.standing()),
        inert(&step.provenance()),
        flags
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, flag)| format!("  {BAD}{flag}{BAD:#}"))
            .collect::<String>()
    )
}

pub(super) fn line(step: &Step) -> String {
    format!("{}  {FAINT}{}{FAINT:#}  {}\n", inert(&step.address()), time(step), summary(step))
}

pub(super) fn listed(indent: &str, Listed { count, steps, .. }: &Listed) -> String {
    let more =
        (*count > steps.len()).then(|| format!("{indent}… and {} more\n", count - steps.len()));
    steps.iter().map(|step| format!("{indent}{}", line(step))).chain(more).collect()
}

/// A labelled line under a step.
pub(super) fn detail(label: &str, text: &str) -> String {
    format!("      {FAINT}{:<8}{FAINT:#} {text}\n", inert(label))
}

/// Its remarks, and what each attestation shows.
pub(super) fn remarks(step: &Step) -> String {
    let remarks = step
        .remarks()
        .into_iter()
        .map(|remark| detail("note", &format!("{BAD}{}{BAD:#}", inert(&remark))));
    let attestations = step.best.iter().flat_map(|best| &best.attestations);
    remarks
        .chain(
            attestations
                .map(|it| detail("attested", &inert(&format!("{}: {}", it.receipt_id, it.effect)))),
        )
        .collect()
}

pub(super) fn count(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
