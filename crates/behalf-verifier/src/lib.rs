//! Verifies behalf evidence offline: one envelope, an export, a log, a proof or a disclosure.
//!
//! This is the one crate that an integrator needs. Trust is an argument with no default, "now" is
//! each receipt's own `captured_at`, and nothing here touches the network. A receipt is *intact*
//! when a trusted key signed it and nothing in it is contradicted; its *standing* says how well
//! its delegation chain holds. `docs/rules.md` in the repository specifies the checks.
//!
//! ```
//! use behalf_verifier::{BlobDir, Trust, Verdict, Verifier};
//! # let folder = tempfile::tempdir()?;
//! # let behalf_testkit::Sample { trust, envelope, export, blobs: dir } = behalf_testkit::Sample::new(folder.path())?;
//! # let (bytes, reader) = (envelope.as_bytes(), export.as_slice());
//!
//! let verifier = Verifier::new(Trust::from_json(&trust)?).with_blobs(BlobDir::open(dir)?);
//! let checked = verifier.verify_envelope(bytes)?;
//! println!("{} {}", checked.receipt().operation.name, checked.standing());
//!
//! let report = verifier.verify_export(reader); // streams, on every core
//! assert_eq!(report.verdict(), Verdict::Intact);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod authentic;
mod examine;
mod input;
mod inspected;
mod ledger;
mod pipeline;
mod policy;
mod report;
mod tally;
mod trust;
mod verifier;

pub use authentic::{Authentic, Keeper};
pub use behalf_payload::{Blob, BlobDir, Blobs, MemoryBlobs};
pub use behalf_receipt::{Receipt, Status};
pub use input::{Checked, DisclosureFile, ProofFile, Rejected};
pub use inspected::{Carried, Content, Inspected, Judged, Place, Scanned, Visitor};
pub use policy::Policy;
pub use report::{
    Disclosed, Finding, FindingClass, Input, Item, KeyTrust, Listing, Note, NoteClass, Report,
    Role, Signatory, Standings, Unchecked, Verdict,
};
pub use trust::{Trust, TrustError};
pub use verifier::{Progress, Verifier};
// The crates whose types appear in this one's interface.
pub use {
    behalf_attribution as attribution, behalf_chain as chain, behalf_dsse as dsse,
    behalf_log as log, behalf_payload as payload, behalf_receipt as receipt,
};
