//! The `cargo xtask` tasks that make or check evidence. They run in the workspace's top directory.

mod bench;
mod interop;
mod process;
mod product;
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
    /// Work with behalf-verify, securesystemslib, oidc-provider and the MCP SDK, installing each.
    Interop,
    /// Time verifying, recording, the proxy and the hook, each beside its baseline.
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
