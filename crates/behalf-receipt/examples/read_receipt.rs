//! Reads a receipt and says what it claims. This needs no crate but `behalf-receipt`.
//!
//! ```text
//! cargo run -p behalf-receipt --example read_receipt [receipt.json]
//! ```

use std::error::Error;
use std::process::ExitCode;

use behalf_receipt::Receipt;

const SAMPLE: &[u8] = include_bytes!("../tests/every-member.json");

fn main() -> ExitCode {
    match describe() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn describe() -> Result<(), Box<dyn Error>> {
    let bytes = std::env::args_os().nth(1).map_or_else(|| Ok(SAMPLE.to_vec()), std::fs::read)?;
    let receipt = Receipt::from_slice(&bytes)?;

    // Free text in a receipt is the emitter's, so `{:?}` escapes it for the terminal.
    let operation = &receipt.operation;
    println!("{} {} at {}", receipt.kind, receipt.receipt_id, receipt.captured_at);
    println!("operation {:?}: {}", operation.name, operation.outcome.status);
    for hop in receipt.authority.iter().flat_map(|authority| &authority.chain) {
        println!("hop {}: token {:?}, expires {}", hop.del_depth, hop.jti, hop.exp);
    }
    println!("recorded as {}, which only a verifier can confirm", receipt.attribution.verification);
    Ok(())
}
