//! What our writer makes from fixed seeds. A change to any byte is a change to a format.

use std::collections::BTreeMap;

use anyhow::Result;
use behalf_chain::{Call, Chain, Terms};
use behalf_digest::Digest;
use behalf_log::tlog::{Checkpoint, InclusionProof};
use behalf_merkle::{Subtrees, Tree, leaf_hash};
use behalf_verifier::{DisclosureFile, ProofFile};
use serde_json::json;

use crate::{T0, World, at, call_blobs, key};

pub(super) fn files() -> Result<BTreeMap<String, Vec<u8>>> {
    let (world, now) = (World::new()?, at(0)?);
    let run = world.run(0)?;
    let header = world.header([&run]);
    let seal = |counter| world.seal(&world.receipt(0, counter, Some(&run))?);
    let sealed = [seal(0)?, seal(1)?, seal(2)?];
    let ([first, ..], [input, _]) = (&sealed, call_blobs(0, 0));

    let entries = sealed.iter().map(|sealed| Ok(leaf_hash(sealed.to_stored()?)));
    let tree = entries.collect::<Result<Tree>>()?;
    let checkpoint =
        Checkpoint { origin: header.origin.clone(), size: tree.size(), root: tree.root() };
    let (hashes, note) =
        (tree.prove_inclusion(0, tree.size())?, checkpoint.sign(&world.vkey, &world.log_key)?);
    let mut proof = ProofFile::new(first.to_stored()?, &InclusionProof { index: 0, hashes, note });
    proof.tokens = header.tokens.clone();
    let mut disclosure = DisclosureFile::new(first)?;
    disclosure.disclose(input.as_bytes(), &["$.amount".parse()?])?;

    let (issuer, agent) = (key("issuer"), key("agent"));
    let terms = |jti| {
        Terms::new(
            jti,
            [json!({"tools": {"refund.issue": {}}, "type": "attenuating_agent_token"})],
            T0 + 3600,
        )
    };
    let draft = Chain::from_issuer(
        "https://tokens.example.test",
        &issuer,
        agent.public_key(),
        &terms("root"),
        &now,
    )?
    .delegate(&agent, run.agent.public_key(), &terms("leaf"), &now)?;
    let possession = draft.prove(
        &run.agent,
        "proof",
        Call { tool: "refund.issue", arguments: input.as_bytes() },
        None,
        &now,
    )?;

    let case = |name, verified| {
        let args = json!([name, "--trust", "trust.json", "--blobs", "blobs"]);
        json!({"args": args, "exit": 0, "name": name, "standing": {"asserted": 0, "broken": 0, "verified": verified}})
    };
    let evidence = ["standard.json", "stored.json", "proof.json", "disclosure.json"];
    let index: Vec<_> =
        evidence.map(|name| case(name, 1)).into_iter().chain([case("export.jsonl", 3)]).collect();
    let texts = [
        ("index.json", serde_json::to_string_pretty(&index)?),
        ("trust.json", world.trust_file()),
        ("standard.json", first.to_standard()),
        ("stored.json", first.to_stored()?),
        ("proof.json", serde_json::to_string(&proof)?),
        ("disclosure.json", serde_json::to_string(&disclosure)?),
        ("manifest.json", serde_json::to_string(&behalf_payload::manifest(input.as_bytes()))?),
        ("behalf-tokens.txt", run.chain.tokens().join("\n")),
        ("draft-tokens.txt", draft.tokens().join("\n")),
        ("possession.txt", possession),
    ];
    let binary =
        [("pae.bin", first.pae().to_vec()), ("export.jsonl", world.export(&header, &sealed)?)];
    let named = texts.map(|(name, text)| (name, text.into_bytes())).into_iter().chain(binary);
    let blobs = run.chain.evidence().into_iter().chain([&*input]);
    let blobs = blobs.map(|blob| (format!("blobs/{}", Digest::of(blob)), blob.into()));
    Ok(named.map(|(name, bytes)| (name.into(), bytes)).chain(blobs).collect())
}
