//! Mints a delegation chain, seals a receipt with a key held elsewhere, and verifies it in memory.
//!
//! ```text
//! cargo run -p behalf-verifier --example seal_and_verify
//! ```
//!
//! The seeds, ids and time are fixed so that the output is. Real ones come from a secure generator
//! and a clock.

use std::error::Error;

use behalf_attribution::{Origin, attribute};
use behalf_receipt::{
    Actor, Digest, Emitter, Kind, Operation, Outcome, PAYLOAD_TYPE, Receipt, ReceiptId,
    RunIdProvenance, Status, Surface, Timestamp,
};
use behalf_verifier::chain::{Chain, Checker, Possession, Terms, TokenIssuer};
use behalf_verifier::dsse::{PrivateKey, PublicKey, SignError, Signature, Signer, Unsealed};
use behalf_verifier::payload::slot;
use behalf_verifier::{MemoryBlobs, NoteClass, Policy, Trust, Verifier};
use serde_json::json;

const ISSUER: &str = "https://tokens.example.test";
const NOW: i64 = 1_790_000_000;

fn main() -> Result<(), Box<dyn Error>> {
    let [issuer, lead, agent] = [1, 2, 3].map(|seed| PrivateKey::from_seed(&[seed; 32]));
    let kms = Kms(PrivateKey::from_seed(&[4; 32]));
    let now = Timestamp::from_unix(NOW)?;

    // Trust comes from outside the evidence: who may issue roots, and who may sign receipts.
    let mut trust = Trust::nothing();
    trust.pin_token_issuer(TokenIssuer::new(ISSUER, [issuer.public_key().clone()]));
    trust.pin_emitter(kms.public_key().clone());

    // The issuer lets a lead agent refund up to 100, and the lead passes on up to 50.
    let (wide, narrow) = (refunds_up_to(100, "token-1"), refunds_up_to(50, "token-2"));
    let root = Chain::from_issuer(ISSUER, &issuer, lead.public_key(), &wide, &now)?;
    let chain = root.delegate(&lead, agent.public_key(), &narrow, &now)?;

    // The agent refunds 40. Its receipt embeds the chain, and only digests of the arguments.
    let arguments = r#"{"amount": 40}"#;
    let possession = Possession::Holds(agent.public_key().clone());
    let hops = chain.embed(&Checker::new(trust.anchors().clone()), &now, &possession);
    let attribution = attribute(&hops, Origin::Native);
    let id = ReceiptId::new(&now, [7; 10]);
    let emitter = Emitter::new(kms.public_key().thumbprint(), Surface::Cli, 0);
    let refund = Operation::new("refund.issue", Outcome::ok());
    let receipt = Receipt::builder(Kind::ToolCall, id, now, emitter, refund)
        .run("run-1", RunIdProvenance::Caller)
        .risk("high", Digest::of("the policy file"))
        .actor(Actor::new(agent.public_key().thumbprint()))
        .authority(hops, attribution)
        .slot(slot("input", "application/json", arguments.as_bytes()))
        .build()?;

    // Sealing takes two steps, so the call between them may be remote or asynchronous.
    let unsealed = Unsealed::new(PAYLOAD_TYPE, receipt.to_vec()?);
    let signature = kms.sign(&unsealed.pae())?;
    let envelope = unsealed.attach(kms.public_key(), signature)?.to_standard();

    // The verifier gets the envelope, the chain's tokens and the arguments.
    let blobs: MemoryBlobs = chain.evidence().into_iter().chain([arguments]).collect();
    let policy = Policy::default().require(Status::Verified).deny([NoteClass::OutOfGrant]);
    let verifier = Verifier::new(trust).with_blobs(blobs).with_policy(policy);
    let checked = verifier.verify_envelope(envelope.as_bytes())?;

    println!("{:?} stands {}", checked.receipt().operation.name, checked.standing());
    println!("signed by {}", checked.signer());
    Ok(())
}

/// An hour's leave to call `refund.issue` with an `amount` of at most `max`.
fn refunds_up_to(max: u32, token_id: &str) -> Terms {
    let grant = json!({
        "type": "attenuating_agent_token",
        "tools": {"refund.issue": {"amount": {"constraint_type": "range", "max": max}}},
    });
    Terms::new(token_id, [grant], NOW + 3600)
}

/// Stands in for a key service, which signs bytes and never gives out its key.
struct Kms(PrivateKey);

impl Kms {
    fn public_key(&self) -> &PublicKey {
        self.0.public_key()
    }

    fn sign(&self, message: &[u8]) -> Result<Signature, SignError> {
        self.0.sign(message)
    }
}
