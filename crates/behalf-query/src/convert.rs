//! Writing receipts in other people's formats.

use std::io::Write;

use behalf_capture::Selection;

use crate::error::Result;
use crate::evidence::PAGE;
use crate::{Evidence, Filter};

/// A format of one JSON object a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Standard DSSE envelopes, with the signed bytes and the signature unchanged.
    Dsse,
    /// OCSF 1.9 API Activity events with the `ai_operation` profile. They are not signed, and a
    /// receipt of an unknown version has none.
    Ocsf,
}

impl Format {
    /// Its name in lower case.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Dsse => "dsse",
            Self::Ocsf => "ocsf",
        }
    }
}

impl Evidence {
    /// Writes the selected receipts in the order of the evidence, and gives how many lines it wrote.
    pub fn convert(
        &self,
        selection: &Selection,
        format: Format,
        mut out: impl Write,
    ) -> Result<u64> {
        let runs = selection
            .runs
            .iter()
            .cloned()
            .map(Some)
            .chain(selection.runs.is_empty().then_some(None));
        let (mut rows, mut lines) = (Vec::new(), 0);
        for run in runs {
            rows.extend(self.matching(
                &Filter { run, since: selection.since.clone(), ..Filter::default() },
                None,
            )?);
        }
        rows.sort_unstable();
        for page in rows.chunks(PAGE) {
            for loaded in self.load(page)? {
                let line = match format {
                    Format::Dsse => loaded.inspected.sealed().map(|sealed| sealed.to_standard()),
                    Format::Ocsf => self
                        .ocsf_event(&loaded)?
                        .map(|event| behalf_json::inert_json(&event.to_string())),
                };
                if let Some(line) = line {
                    writeln!(out, "{line}")?;
                    lines += 1;
                }
            }
        }
        Ok(lines)
    }
}
