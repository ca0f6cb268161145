//! A progress bar on a terminal's standard error, for work that turns out to be long.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use behalf_verifier::Progress;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(400);

/// Clears the bar when dropped.
pub(crate) struct Bar {
    shown: Arc<OnceLock<ProgressBar>>,
    file_size: Option<u64>,
}

impl Bar {
    pub(crate) fn new(file_size: Option<u64>) -> Self {
        Self { shown: Arc::default(), file_size }
    }

    pub(crate) fn updater(&self) -> impl Fn(Progress) + Send + Sync + 'static {
        let (shown, file_size, started) = (Arc::clone(&self.shown), self.file_size, Instant::now());
        move |progress| {
            if started.elapsed() >= PATIENCE {
                let bar = shown.get_or_init(|| new_bar(progress.total_items.or(file_size)));
                bar.set_position(if progress.total_items.is_some() {
                    progress.items
                } else {
                    progress.bytes
                });
                bar.set_message(format!("{} receipts checked", HumanCount(progress.items)));
            }
        }
    }
}

/// indicatif draws nothing where standard error is not a terminal.
fn new_bar(length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{bar:30} {msg}, {eta} left"),
        None => (ProgressBar::no_length(), "{msg} in {elapsed}"),
    };
    bar.with_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
    )
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.shown.get().into_iter().for_each(ProgressBar::finish_and_clear);
    }
}
