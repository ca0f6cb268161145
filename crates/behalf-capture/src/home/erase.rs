//! Deleting payloads so that no file of the home has them, with a receipt that says so.

use std::collections::BTreeMap;
use std::time::Duration;

use behalf_receipt::{Custody, Digest, Kind, Outcome, PayloadSlot, Receipt, ReceiptId, SlotState};

use super::error::{At, Error};
use super::spool::Intents;
use super::{BLOBS, Home, Recorder};
use crate::{Context, Event};

/// Few enough for a notice to fit in a log entry.
const SLOTS_IN_A_NOTICE: usize = 256;

impl Home {
    /// The calls under way, as the orphans that they would be. Their inputs are stored already.
    pub fn open_calls(&self) -> Result<Vec<Receipt>, Error> {
        let intents = self.database.transact(|spool| spool.intents(Intents::All))?;
        Ok(intents
            .into_iter()
            .map(|(intent, position)| intent.orphan(position, "it is under way"))
            .collect())
    }
}

impl Recorder {
    /// Puts `erasure_notice`s for these blobs in the log, and only then deletes them and wipes the
    /// spool's free space. Each blob comes with the run that its notice is to be in, if any.
    pub fn erase(
        &self,
        blobs: &BTreeMap<Digest, Option<String>>,
        reason: Option<&str>,
    ) -> Result<Vec<ReceiptId>, Error> {
        let (home, mut by_run, mut notices) =
            (&*self.home, BTreeMap::<_, Vec<_>>::new(), Vec::new());
        blobs
            .iter()
            .for_each(|(digest, run)| by_run.entry(run.as_deref()).or_default().push(*digest));
        for (run, digests) in &by_run {
            for digests in digests.chunks(SLOTS_IN_A_NOTICE) {
                let slot = |digest: &Digest| {
                    PayloadSlot::new(*digest, Custody::CustomerHeld, SlotState::Deleted)
                };
                let notice = Event::of_kind(Kind::ErasureNotice, Outcome::ok()).because(reason);
                let housekeeping = self.housekeeping();
                let context = Context { run_id: run.or(housekeeping.run_id), ..housekeeping };
                notices.push(
                    self.record(&digests.iter().map(slot).fold(notice, Event::slot), &context)?,
                );
            }
        }
        home.flush()?;
        // Under the log's lock, no drain is between reading a blob in the spool and storing it.
        home.with_log(|_| {
            let store = home.path.join(BLOBS);
            blobs
                .keys()
                .try_for_each(|digest| home.storage.remove(&format!("{BLOBS}/{digest}")))
                .at(&store)?;
            if cfg!(unix) {
                std::fs::File::open(&store).and_then(|folder| folder.sync_all()).at(&store)?;
            }
            // A write that was cut short may have left a copy.
            home.sweep_files(Duration::from_secs(60));
            home.database.wipe_free_space()
        })?;
        Ok(notices)
    }
}
