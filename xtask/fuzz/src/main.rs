//! libFuzzer around the target that `$FUZZ_TARGET` names. With none, it lists them.
#![no_main]

use std::cell::RefCell;
use std::path::Path;
use std::process::{abort, exit};

use anyhow::Result;
use xtask_fuzz::{TARGETS, Target};

thread_local! {
    static TARGET: RefCell<Option<Target>> = const { RefCell::new(None) };
}

/// Puts the seeds in the corpus, which is the first argument.
fn start() -> Result<()> {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let Some((_, make)) = TARGETS.iter().find(|(name, _)| *name == wanted) else {
        TARGETS.iter().for_each(|(name, _)| println!("{name}"));
        exit(0);
    };
    let (target, corpus) = (make()?, std::env::args().nth(1).unwrap_or_default());
    for (number, seed) in target.seeds.iter().enumerate().filter(|_| Path::new(&corpus).is_dir()) {
        std::fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed)?;
    }
    TARGET.set(Some(target));
    Ok(())
}

fn or_abort(result: Result<()>) {
    if let Err(error) = result {
        eprintln!("{error:?}");
        abort();
    }
}

libfuzzer_sys::fuzz_target!(init: or_abort(start()), |input: &[u8]| {
    TARGET.with_borrow_mut(|target| target.iter_mut().for_each(|target| or_abort((target.check)(input))));
});
