//! The `cargo xtask` tasks that make or check evidence. They run in the workspace's top directory.

mod bench;
mod interop;
mod tools;

use std::path::Path;

use behalf_testkit::vectors;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the golden vectors through the library.
    Vectors {
        /// Regenerate testdata/vectors from its seeds first.
        #[arg(long)]
        bless: bool,
    },
    /// Exchange evidence with behalf-verify and securesystemslib, installing both under target/.
    Interop,
    /// Time `behalf verify` beside behalf-verify, and measure its memory.
    Bench(bench::Bench),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Vectors { bless } => {
            let testdata = Path::new("testdata");
            if bless {
                vectors::bless(testdata)?;
            }
            println!("{} vectors hold", vectors::check(testdata)?);
            Ok(())
        }
        Task::Interop => interop::run(),
        Task::Bench(bench) => bench.run(),
    }
}
