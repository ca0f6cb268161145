//! Streams lines or entries through every core, in bounded memory and in their own order.
//!
//! While the pool checks one batch, the calling thread folds the results of the one before and
//! reads the one after. So the reader need not be `Send`, and two batches are the most ever held.

use std::ops::Range;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::Progress;

const BATCH_BYTES: usize = 4 << 20;
const BATCH_ITEMS: usize = 2048;
/// The first batch is smaller, so that the pool starts early.
const FIRST_BATCH_ITEMS: usize = 64;
/// How many items one task takes: enough to share a field inversion, few enough to stay in cache.
pub(crate) const GROUP_ITEMS: usize = 16;

/// An input that ends in its first batch is checked on the calling thread for this long, since
/// starting the pool would cost more than it saves.
const WITHOUT_POOL: Duration = Duration::from_millis(5);

/// Far more values than an ordinary receipt has.
const DENSE_VALUES: usize = 1 << 15;

/// A line or an entry, and its number.
pub(crate) type Item<'a> = (u64, &'a [u8]);

#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    items: Vec<(u64, Range<usize>)>,
}

/// Runs `check` on groups of what `read` appends, and gives each result to `fold` in order. It
/// stops at the first error of either in that order, so what came before a bad line counts.
pub(crate) fn run<T: Send>(
    mut read: impl FnMut(&mut Vec<u8>) -> Result<Option<u64>, String>,
    check: impl Fn(&[Item<'_>]) -> Vec<T> + Sync,
    mut fold: impl FnMut(T) -> Result<(), String>,
    progress: impl Fn(Progress),
) -> Result<(), String> {
    let (mut current, mut next) = (Batch::default(), Batch::default());
    let mut more = current.fill(FIRST_BATCH_ITEMS, &mut read);
    let mut done = Progress { items: 0, bytes: 0, total_items: None };
    if more != Ok(true) && !current.items().any(is_dense) {
        let (started, items) = (Instant::now(), Vec::from_iter(current.items()));
        for group in items.chunks(GROUP_ITEMS / 2).take_while(|_| started.elapsed() < WITHOUT_POOL)
        {
            check(group).into_iter().try_for_each(&mut fold)?;
            done.items += group.len() as u64;
        }
        current.items.drain(..done.items as usize);
    }
    let mut results = Vec::<Vec<T>>::new();
    while !current.items.is_empty() {
        let earlier = std::mem::take(&mut results);
        rayon::in_place_scope(|scope| {
            if current.items().any(is_dense) {
                results = current.check(&check);
            } else {
                scope.spawn(|_| results = current.check(&check));
            }
            earlier.into_iter().flatten().try_for_each(&mut fold)?;
            next.items.clear();
            if more == Ok(true) {
                more = next.fill(BATCH_ITEMS, &mut read);
            }
            Ok::<_, String>(())
        })?;
        done.items += current.items.len() as u64;
        done.bytes += current.bytes.len() as u64;
        progress(done);
        std::mem::swap(&mut current, &mut next);
    }
    results.into_iter().flatten().try_for_each(fold).and(more.map(drop))
}

impl Batch {
    /// Replaces the contents, and says whether there may be more to read.
    fn fill(
        &mut self,
        most: usize,
        read: &mut impl FnMut(&mut Vec<u8>) -> Result<Option<u64>, String>,
    ) -> Result<bool, String> {
        self.bytes.clear();
        // Room for as many ordinary receipts, since growing would copy them.
        self.bytes.reserve((most << 13).min(BATCH_BYTES));
        while self.items.len() < most && self.bytes.len() < BATCH_BYTES {
            let start = self.bytes.len();
            let Some(number) = read(&mut self.bytes)? else { return Ok(false) };
            self.items.push((number, start..self.bytes.len()));
        }
        Ok(true)
    }

    fn items(&self) -> impl Iterator<Item = Item<'_>> {
        let bytes = |range: &Range<usize>| self.bytes.get(range.clone()).unwrap_or_default();
        self.items.iter().map(move |(number, range)| (*number, bytes(range)))
    }

    fn check<T: Send>(&self, check: &(impl Fn(&[Item<'_>]) -> Vec<T> + Sync)) -> Vec<Vec<T>> {
        let items: Vec<_> = self.items().collect();
        let mut results = Vec::new();
        for run in items.chunk_by(|a, b| !is_dense(*a) && !is_dense(*b)) {
            if let [alone] = run {
                results.push(check(&[*alone]));
            } else {
                let group = run.len().div_ceil(rayon::current_num_threads()).min(GROUP_ITEMS);
                results.par_extend(run.par_chunks(group).with_max_len(1).map(check));
            }
        }
        results
    }
}

/// Decoded, a line of tiny values takes some twenty times its size, and each thread's allocator
/// would keep that much. So such lines are checked one at a time, on the calling thread.
fn is_dense((_, bytes): Item<'_>) -> bool {
    bytes.len() > DENSE_VALUES
        && bytes.iter().filter(|byte| matches!(byte, b',' | b'[')).count() > DENSE_VALUES
}
