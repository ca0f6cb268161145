//! A fuzz target for each parser. No input may panic, and most targets check a property too.
//!
//! Where a signature would turn every mutation away, the target signs its input, as an emitter or
//! an agent with a key of its own could.

mod containers;
mod contents;
mod surfaces;

use anyhow::Result;

type Check = Box<dyn FnMut(&[u8]) -> Result<()>>;

/// One parser's target.
pub struct Target {
    /// Inputs that it accepts.
    pub seeds: Vec<Vec<u8>>,
    /// Fails if the input breaks a property.
    pub check: Check,
}

type Make = fn() -> Result<Target>;

/// Each target's name, and what makes it.
pub const TARGETS: [(&str, Make); 13] = [
    ("receipt", contents::receipt),
    ("envelope", containers::envelope),
    ("export", containers::export),
    ("checkpoint", containers::checkpoint),
    ("tile", containers::tile),
    ("token", contents::token),
    ("grant", contents::grant),
    ("manifest", contents::manifest),
    ("disclosure", containers::disclosure),
    ("proof", containers::proof),
    ("mcp", surfaces::mcp),
    ("hook", surfaces::hook),
    ("otlp", surfaces::otlp),
];

impl Target {
    fn new(
        seeds: impl IntoIterator<Item = impl Into<Vec<u8>>>,
        check: impl FnMut(&[u8]) -> Result<()> + 'static,
    ) -> Result<Self> {
        Ok(Self { seeds: seeds.into_iter().map(Into::into).collect(), check: Box::new(check) })
    }
}

impl std::fmt::Debug for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Target").field("seeds", &self.seeds.len()).finish_non_exhaustive()
    }
}

/// The input's lines, with empty ones for any that it lacks.
fn lines<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut lines = input.splitn(N, |byte| *byte == b'\n');
    [(); N].map(|()| lines.next().unwrap_or_default())
}

#[test]
fn every_target_holds_for_its_seeds_whole_and_cut_short() {
    for (name, make) in TARGETS {
        let Target { seeds, mut check } = make().unwrap();
        for seed in &seeds {
            for length in [seed.len(), seed.len() / 2, 0] {
                check(&seed[..length]).unwrap_or_else(|error| panic!("{name}: {error:?}"));
            }
        }
    }
}
