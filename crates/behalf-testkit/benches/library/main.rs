//! Each public entry point, on small and large inputs: `cargo bench -p behalf-testkit`.

mod chains;
mod payloads;
mod receipts;

use std::time::Duration;

use behalf_testkit::World;
use criterion::Criterion;

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .sample_size(10)
        .configure_from_args();
    let world = World::new()?;
    receipts::bench(&mut criterion, &world)?;
    chains::bench(&mut criterion, &world)?;
    payloads::bench(&mut criterion, &world)?;
    criterion.final_summary();
    Ok(())
}

/// Times `work`, after seeing it succeed: an early error would be fast for the wrong reason.
fn time<T, E: Into<anyhow::Error>>(
    criterion: &mut Criterion,
    name: &str,
    work: impl Fn() -> Result<T, E>,
) -> anyhow::Result<()> {
    work().map_err(|error| error.into().context(name.to_owned()))?;
    criterion.bench_function(name, |bencher| bencher.iter(&work));
    Ok(())
}
