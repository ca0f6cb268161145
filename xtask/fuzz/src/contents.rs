//! What lies inside a signature.

use anyhow::{Result, ensure};
use behalf_json::{Document, Node, Raw, Value};
use behalf_testkit::{Provider, World, at, call_blobs, jws, key};
use behalf_verifier::chain::grant::{Grant, Narrowing, Relation, Request, Rules, compare};
use behalf_verifier::chain::{Chain, Checker, Possession};
use behalf_verifier::dsse::{Sealed, Signer};
use behalf_verifier::payload::{self, Path};
use behalf_verifier::receipt::{PAYLOAD_TYPE, Receipt, Status};

use crate::containers::verifier;
use crate::{Target, lines};

const EVERY_MEMBER: &[u8] =
    include_bytes!("../../../crates/behalf-receipt/tests/every-member.json");

pub(crate) fn receipt() -> Result<Target> {
    let (world, verifier) = (World::new()?, verifier()?);
    let seed = world.receipt(0, 0, Some(&world.run(0)?))?.to_vec()?;
    Target::new([seed, EVERY_MEMBER.into()], move |input| {
        let receipt = Receipt::from_slice(input);
        if let Ok(receipt) = &receipt {
            ensure!(Receipt::from_slice(&receipt.to_vec()?)? == *receipt);
        }
        for emitter in world.emitters.iter().take(1) {
            let checked = verifier.verify_envelope(
                Sealed::new(PAYLOAD_TYPE, input, emitter)?.to_standard().as_bytes(),
            );
            ensure!(checked.ok().is_none_or(|checked| receipt.as_ref() == Ok(checked.receipt())));
        }
        Ok(())
    })
}

/// A header and claims, signed as a chain's next hop, as a proof of possession, and as an ID token.
pub(crate) fn token() -> Result<Target> {
    let world = World::new()?;
    let (run, checker, now) = (world.run(0)?, Checker::new(world.anchors()), at(0)?);
    let decoded = |token: &str| behalf_testkit::decoded(token).join("\n");
    let [input, _] = call_blobs(0, 0);
    let call = behalf_verifier::chain::Call { tool: "refund.issue", arguments: input.as_bytes() };
    let (lead, device) = (key("run-0 lead"), key("person 0"));
    let login = format!("{{}}\n{}", Provider::claims("person 0", device.public_key()));
    let mut seeds = Vec::from_iter(run.chain.tokens().iter().map(|token| decoded(token)));
    seeds.extend([decoded(&run.chain.prove(&run.agent, "p", call, None, &now)?), login]);
    seeds.extend(run.chain.to_json().into_iter().chain(run.chain.tokens().last().cloned()));
    let whole = checker.check(&run.hops, &run.chain.evidence());
    Target::new(seeds, move |input| {
        let [header, claims] = lines(input).map(String::from_utf8_lossy);
        let (above, id_token) = (
            run.chain.tokens().iter().take(2).cloned(),
            run.chain.evidence().pop().map(String::from),
        );
        let next_hop =
            Chain::from_tokens(above.chain([jws(&header, &claims, |it| lead.sign(it))?]), id_token);
        for chain in [next_hop, Chain::from_json(input), Chain::from_tokens([&*header], None)]
            .into_iter()
            .flatten()
        {
            let hops = chain.embed(&checker, &now, &Possession::TakenOnTrust);
            for (parent, hop) in hops
                .iter()
                .zip(hops.iter().skip(1))
                .filter(|(_, hop)| hop.verification.status == Status::Verified)
            {
                ensure!(parent.verification.status == Status::Verified && hop.exp <= parent.exp);
            }
        }
        drop(whole.check_proof(
            jws(&header, &claims, |it| run.agent.sign(it))?.as_bytes(),
            "refund.issue",
            None,
            &now,
        ));
        // Signing with RSA would take most of the time, so only a token with a subject is tried.
        if claims.contains("\"sub\"") {
            let terms = behalf_verifier::chain::Terms::new("root", Vec::<Raw>::new(), i64::MAX);
            drop(Chain::from_login(
                &device,
                &world.provider.sign(&claims)?,
                &world.anchors(),
                &terms,
                &now,
            ));
        }
        Ok(())
    })
}

/// A parent's grant, a child's, and a call's arguments. What the parent forbids, a child that is
/// no broader cannot allow.
pub(crate) fn grant() -> Result<Target> {
    let seeds = [
        r#"[{"type":"t","actions":["a","b.*"],"locations":["x"],"privileges":["p",{"operation":"a","limit":{"amount":"9.00","currency":"USD"}}]}]
[{"type":"t","actions":["a"],"locations":["x"],"privileges":[{"operation":"a*","limit":{"amount":1,"currency":"USD"}}]}]
{"n":5}"#,
        r#"[{"type":"attenuating_agent_token","tools":{"a":{"n":{"constraint_type":"all","constraints":[{"constraint_type":"range","min":1,"max":9},{"constraint_type":"not_one_of","excluded":[3]}]},"s":{"constraint_type":"any","constraints":[{"constraint_type":"subset","allowed":[1,2]},{"constraint_type":"contains","required":[1]},{"constraint_type":"wildcard"}]}}}}]
[{"type":"attenuating_agent_token","tools":{"a":{"n":{"constraint_type":"all","constraints":[{"constraint_type":"exact","value":5},{"constraint_type":"not_one_of","excluded":[3,4]}]},"s":{"constraint_type":"one_of","values":[[1]]}}}}]
{"n":5,"s":[1]}"#,
    ];
    let narrowing = Narrowing { actions: vec!["a".into()], limits: vec!["a=1USD".parse()?] };
    Target::new(seeds, move |input| {
        use behalf_verifier::chain::grant::Coverage::{Outside, Within};
        let [parent, child, arguments] = lines(input);
        let entries = |json| {
            Document::strict(json)
                .map(|it| Vec::from_iter(it.root().items().map(Raw::from)))
                .unwrap_or_default()
        };
        drop(narrowing.below(&entries(parent)));
        let ([parent, child], arguments) = (
            [parent, child].map(|json| Grant::new(&entries(json))),
            Value::from_slice(arguments).ok(),
        );
        let amount = arguments.as_ref().and_then(|it| it.get("n")).zip(Some("USD"));
        let request = Request { operation: "a", amount, arguments: arguments.as_ref() };
        drop((compare(&parent, &child, Rules::Draft).to_string(), child.ceiling("a", "USD")));
        ensure!(compare(&parent, &parent, Rules::Behalf).relation() == Relation::Unchanged);
        if compare(&parent, &child, Rules::Behalf).relation() <= Relation::Attenuated {
            ensure!(!matches!(
                (parent.covers(&request), child.covers(&request)),
                (Outside(_), Within)
            ));
        }
        Ok(())
    })
}

/// A path and a blob. Whatever is disclosed of a blob must hold under its manifest.
pub(crate) fn manifest() -> Result<Target> {
    Target::new(
        [r#"$.a[1]['b c\n']
{"a":[1.50e2,{"b c\n":[null,true,{},[],"\u00e9"]}],"z":-0}"#],
        |input| {
            let [path, blob] = lines(input);
            let Some(manifest) = payload::manifest(blob) else { return Ok(()) };
            ensure!(payload::fields_give_root(&manifest));
            let document = Document::strict(blob)?;
            let first = document
                .root()
                .members()
                .next()
                .map(|(name, _): (_, Node<'_>)| Path::default().member(&name));
            let given = String::from_utf8_lossy(path).parse::<Path>().ok();
            for path in [given, first, Some(Path::default())].into_iter().flatten() {
                ensure!(path.to_string().parse::<Path>()? == path);
                for (disclosure, root) in
                    payload::disclose(blob, &[path]).unwrap_or_default().iter().zip(manifest.root)
                {
                    disclosure.verify(&root)?;
                }
            }
            Ok(())
        },
    )
}
