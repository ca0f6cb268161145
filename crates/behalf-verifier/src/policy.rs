use std::collections::BTreeSet;

use behalf_receipt::Status;

use crate::NoteClass;

/// What an auditor demands beyond integrity. A receipt that falls short gets a `policy` finding.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    least: Option<Status>,
    denied: BTreeSet<NoteClass>,
}

impl Policy {
    /// Fails each receipt that stands lower than `least`, or is of an unknown version.
    #[must_use]
    pub fn require(self, least: Status) -> Self {
        Self { least: Some(least), ..self }
    }

    /// Fails each receipt with one of these notes.
    #[must_use]
    pub fn deny(mut self, notes: impl IntoIterator<Item = NoteClass>) -> Self {
        self.denied.extend(notes);
        self
    }

    pub(crate) fn objects_to_standing(&self, standing: Status) -> Option<String> {
        let least = self.least.filter(|least| !behalf_attribution::meets(standing, *least))?;
        Some(format!("it stands {standing}, and {least} is required"))
    }

    pub(crate) fn objects_to_note(&self, note: NoteClass) -> Option<String> {
        match self.least {
            Some(least) if note == NoteClass::Version => {
                Some(format!("it is opaque, and {least} is required"))
            }
            _ => self.denied.contains(&note).then(|| format!("its {note} note is denied")),
        }
    }
}
