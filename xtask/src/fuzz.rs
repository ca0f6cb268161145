//! `cargo xtask fuzz`: libFuzzer on stable Rust, with the coverage flags that cargo-fuzz would pass.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::output;

const FLAGS: &str = "--cfg fuzzing -Cdebug-assertions -Coverflow-checks -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(clap::Args)]
pub(crate) struct Fuzz {
    /// The targets; by default all.
    targets: Vec<String>,

    /// How long to run each.
    #[arg(long, default_value_t = 300)]
    seconds: u32,
}

impl Fuzz {
    pub(crate) fn run(&self) -> Result<()> {
        let (root, host) =
            (crate::root(), output(Command::new("rustc").args(["--print", "host-tuple"]))?);
        // Naming the target keeps the flags off build scripts, which have no libFuzzer to link.
        let build = "build --quiet --release --package xtask-fuzz --features libfuzzer --target-dir target/fuzz --target";
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(build.split(' ')).arg(host.trim()).current_dir(&root).env("RUSTFLAGS", FLAGS);
        output(cargo.env("CARGO_PROFILE_RELEASE_LTO", "off"))?;

        let folder = root.join("target/fuzz");
        let fuzzer = folder.join(host.trim()).join("release/fuzzer");
        let known = output(Command::new(&fuzzer).env_remove("FUZZ_TARGET"))?;
        ensure!(
            self.targets.iter().all(|name| known.lines().any(|own| own == name)),
            "the targets are:\n{known}"
        );
        for name in known
            .lines()
            .filter(|name| self.targets.is_empty() || self.targets.iter().any(|own| own == name))
        {
            let corpus = folder.join("corpus").join(name);
            std::fs::create_dir_all(&corpus)?;
            let mut command = Command::new(&fuzzer);
            command.arg(corpus).arg(format!("-max_total_time={}", self.seconds));
            command.args([
                "-timeout=10",
                "-verbosity=0",
                "-print_funcs=0",
                "-print_final_stats=1",
                &format!("-artifact_prefix={name}-"),
            ]);
            println!("== {name}");
            ensure!(
                command.env("FUZZ_TARGET", name).current_dir(&folder).status()?.success(),
                "{name} failed: its input is in target/fuzz"
            );
        }
        Ok(())
    }
}
