//! A report for a person, on one screen. `--json` has the rest.

use std::fmt::Display;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use behalf_verifier::{
    Input, KeyTrust, Listing, Report, Role, Signatory, Standings, Unchecked, Verdict,
};
use indicatif::HumanCount;

use crate::terminal::inert;

pub(crate) const BOLD: Style = Style::new().bold();
/// How many findings, notes or signers are shown, beyond one of each class.
const SHOWN: usize = 4;

pub(crate) fn report(report: &Report, home_trust: Option<&Path>) -> String {
    let (word, colour) = match report.verdict() {
        Verdict::Intact => ("INTACT", AnsiColor::Green),
        Verdict::Failed => ("FAILED", AnsiColor::Red),
        Verdict::Unverifiable => ("UNVERIFIABLE", AnsiColor::Yellow),
    };
    let style = colour.on_default().bold();
    let mut text = format!("{style}{word}{style:#}  {}\n", inert(&headline(report)));
    let disclosed = report.disclosed.iter().map(|it| {
        format!("{} {} = {}", it.role.as_deref().unwrap_or("payload"), it.path, it.value)
    });
    let sections = [
        (
            "Unreadable",
            report
                .unreadable
                .iter()
                .filter(|_| report.verdict() == Verdict::Failed || report.receipts > 0)
                .cloned()
                .collect(),
        ),
        ("Findings", listing(&report.findings)),
        ("Signed by", signers(&report.signers)),
        (
            "Trust",
            home_trust
                .iter()
                .filter(|_| !report.signers.is_empty())
                .map(|file| format!("from {}", file.display()))
                .collect(),
        ),
        ("Standing", standing(report)),
        ("Disclosed", disclosed.collect()),
        ("Notes", listing(&report.notes)),
        (
            "Not checked",
            report.not_checked.iter().flat_map(|(what, count)| unchecked(*what, *count)).collect(),
        ),
    ];
    for (title, lines) in sections {
        for (position, line) in lines.iter().enumerate() {
            text += &format!(
                "{BOLD}{:<13}{BOLD:#}{}\n",
                if position == 0 { title } else { "" },
                inert(line)
            );
        }
    }
    text
}

fn headline(report: &Report) -> String {
    let receipts = counted(report.receipts, "receipt");
    let from = report.origin.as_ref().map(|origin| format!(" from {origin:?}")).unwrap_or_default();
    let evidence = match (report.input, &report.unreadable) {
        (_, Some(reason)) if report.receipts == 0 && report.findings.is_empty() => {
            return reason.clone();
        }
        (Some(input @ (Input::Export | Input::Log)), _) => format!("{input} of {receipts}{from}"),
        (Some(input), _) => format!("one {input}{from}"),
        (None, _) => receipts,
    };
    match report.verdict() {
        Verdict::Intact => evidence,
        Verdict::Failed => format!(
            "{evidence}: {}",
            counted(report.findings.counts().map(|(_, count)| count).sum(), "finding")
        ),
        Verdict::Unverifiable if report.unreadable.is_some() => {
            format!("{evidence}: a part of it is unreadable")
        }
        Verdict::Unverifiable => format!("{evidence}: a signer is not trusted"),
    }
}

pub(crate) fn listing<Class: Copy + Ord + Display>(listing: &Listing<Class>) -> Vec<String> {
    let each = (SHOWN / listing.counts().count().max(1)).max(1);
    let mut lines = Vec::new();
    for (class, count) in listing.counts() {
        lines.extend(listing.iter().filter(|item| item.class == class).take(each).map(|item| {
            match item.index {
                Some(index) => format!("{class} at {index}: {}", item.message),
                None => format!("{class}: {}", item.message),
            }
        }));
        if count > each as u64 {
            lines.push(format!(
                "  and {} more of this class (see --json)",
                HumanCount(count - each as u64)
            ));
        }
    }
    lines
}

fn signers(signers: &[Signatory]) -> Vec<String> {
    let mut lines = Vec::new();
    for Signatory { role, trust, key, signed, .. } in signers.iter().take(SHOWN) {
        let trust = match trust {
            KeyTrust::Pinned => "pinned",
            KeyTrust::Embedded => "embedded",
            KeyTrust::NotPinned => "NOT PINNED",
            KeyTrust::Unknown => "UNKNOWN KEY",
        };
        let signed = if *role == Role::Emitter {
            format!(", {}", counted(*signed, "receipt"))
        } else {
            String::new()
        };
        lines.push(format!("{role:<7} {key}  {trust}{signed}"));
    }
    if let Some(rest @ [_, ..]) = signers.get(SHOWN..) {
        let untrusted = rest.iter().filter(|signer| !signer.trust.is_trusted()).count();
        lines.push(format!(
            "and {}, {untrusted} not trusted (see --json)",
            counted(rest.len() as u64, "more key")
        ));
    }
    for role in Role::ALL {
        let how =
            signers.iter().filter(|signer| signer.role == *role).find_map(Signatory::how_to_pin);
        lines.extend(how.map(|how| format!("To pin the {role}: {how}")));
    }
    lines
}

fn standing(report: &Report) -> Vec<String> {
    let Standings { verified, asserted, broken } = report.standing;
    let none = report.receipts - verified - asserted - broken;
    let [verified, asserted, broken] = [verified, asserted, broken].map(HumanCount);
    let rest =
        if none > 0 { format!(", {} with no standing", HumanCount(none)) } else { String::new() };
    Vec::from_iter(
        (report.receipts > 0)
            .then(|| format!("{verified} verified, {asserted} asserted, {broken} broken{rest}")),
    )
}

fn unchecked(what: Unchecked, count: u64) -> [String; 2] {
    let (why, how) = what.explanation();
    let times = if count > 1 { format!(" ({})", HumanCount(count)) } else { String::new() };
    [format!("{why}{times}"), format!("  → {how}")]
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
