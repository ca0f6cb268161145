use anyhow::{Context, Result};
use behalf_attribution::{Origin, attribute};
use behalf_chain::{Anchors, Chain, Checker, Possession, Terms};
use behalf_digest::Digest;
use behalf_dsse::{KeySet, PrivateKey, Sealed};
use behalf_log::export::{Header, Writer};
use behalf_log::tlog::VerifierKey;
use behalf_payload::slot;
use behalf_receipt::*;
use serde_json::{Value, json};

use crate::{Provider, T0, at, key};

const EMITTERS: usize = 6;

/// A support desk: six emitters, one log, one identity provider, and the people who log in there.
#[derive(Debug)]
pub struct World {
    /// The keys that sign receipts.
    pub emitters: Vec<PrivateKey>,
    /// The key that signs checkpoints and export heads.
    pub log_key: PrivateKey,
    /// That key with its origin.
    pub vkey: VerifierKey,
    /// Where people log in.
    pub provider: Provider,
    checker: Checker,
}

/// One run of an agent, under its own three-hop chain.
#[derive(Debug)]
pub struct Run {
    /// Its `run_id`.
    pub id: String,
    /// The chain.
    pub chain: Chain,
    /// The chain as its receipts embed it.
    pub hops: Vec<Hop>,
    /// The key that the leaf confirms.
    pub agent: PrivateKey,
}

/// The arguments and the result of an emitter's call with this counter.
pub fn call_blobs(emitter: usize, counter: u64) -> [String; 2] {
    [
        format!(r#"{{"order_id":"ord_{emitter}_{counter}","amount":"12.00","currency":"USD"}}"#),
        format!(r#"{{"refund_id":"rf_{emitter}_{counter}","state":"issued"}}"#),
    ]
}

/// Members are in sorted order, so the text is the same whether or not `serde_json` keeps order.
fn desk_grant(actions: &[&str], ceiling: &str) -> [Value; 1] {
    [json!({
        "actions": actions,
        "locations": ["https://desk.example.test"],
        "privileges": [{"limit": {"amount": ceiling, "currency": "USD"}, "operation": "refund.issue"}],
        "type": "sh.behalf/support-desk",
    })]
}

impl World {
    /// The same world every time.
    pub fn new() -> Result<Self> {
        let (provider, log_key) = (Provider::new()?, key("log"));
        Ok(Self {
            emitters: (0..EMITTERS).map(|number| key(&format!("emitter {number}"))).collect(),
            vkey: VerifierKey::new("log.example.test/desk", log_key.public_key().clone())?,
            checker: Checker::new(Self::anchors_of(&provider)),
            log_key,
            provider,
        })
    }

    fn anchors_of(provider: &Provider) -> Anchors {
        Anchors { identity_providers: vec![provider.pin().clone()], ..Anchors::default() }
    }

    /// The anchors that pin the provider.
    pub fn anchors(&self) -> Anchors {
        Self::anchors_of(&self.provider)
    }

    /// A trust file that pins the emitters, the log and the provider.
    pub fn trust_file(&self) -> String {
        let emitters: KeySet = self.emitters.iter().map(|key| key.public_key().clone()).collect();
        let pins = json!({"emitters": emitters, "identity_providers": [self.provider.pin()], "logs": [self.vkey]});
        format!("{pins:#}\n")
    }

    /// The run with this number: a person, an orchestrator, and an agent that may refund 50 USD.
    pub fn run(&self, number: u64) -> Result<Run> {
        self.run_for(number, number)
    }

    /// The same, on behalf of the person with this number.
    pub fn run_for(&self, person: u64, number: u64) -> Result<Run> {
        let (id, person, now) = (format!("run-{number}"), format!("person {person}"), at(-600)?);
        let [device, lead, agent] =
            [person.clone(), format!("{id} lead"), format!("{id} agent")].map(|label| key(&label));
        let id_token =
            self.provider.sign(&Provider::claims(&person, device.public_key()).to_string())?;
        let terms = |hop, actions, ceiling| {
            Terms::new(format!("{id}-hop{hop}"), desk_grant(actions, ceiling), T0 + 86_400)
        };
        let all = ["tickets.read", "orders.read", "refund.issue"];
        let chain = Chain::from_login(
            &device,
            &id_token,
            &Anchors::default(),
            &terms(0, &all, "100.00"),
            &now,
        )?
        .delegate(
            &device,
            lead.public_key(),
            &terms(1, &["orders.read", "refund.issue"], "100.00"),
            &now,
        )?
        .delegate(
            &lead,
            agent.public_key(),
            &terms(2, &["refund.issue"], "50.00"),
            &now,
        )?;
        let hops = chain.embed(&self.checker, &now, &Possession::Holds(agent.public_key().clone()));
        Ok(Run { id, chain, hops, agent })
    }

    /// A refund of 12 USD, recorded by an emitter under its counter, in a run or with no chain.
    pub fn receipt(&self, emitter: usize, counter: u64, run: Option<&Run>) -> Result<Receipt> {
        let jkt = self.emitters.get(emitter).context("no such emitter")?.public_key().thumbprint();
        let (now, [input, output]) = (at((counter % 80_000) as i64)?, call_blobs(emitter, counter));
        let random = *Digest::of(&input).as_bytes().first_chunk().context("a digest is short")?;
        let outcome = Outcome::ok().with("amount", json!("12.00")).with("currency", json!("USD"));
        let operation = Operation {
            target: Some(format!("ord_{emitter}_{counter}")),
            ..Operation::new("refund.issue", outcome)
        };
        let (id, emitter) =
            (ReceiptId::new(&now, random), Emitter::new(jkt, Surface::McpProxy, counter));
        let mut builder = Receipt::builder(Kind::ToolCall, id, now, emitter, operation)
            .run(run.map_or("no-chain", |run| &run.id), RunIdProvenance::Caller)
            .risk("high", Digest::of("policy"))
            .intent(Digest::of(format!("refund.issue\n{input}")))
            .step_key(Digest::of(format!(
                "refund.issue\n$.amount,$.currency,$.order_id\n{counter}"
            )))
            .slot(slot("input", "application/json", input.as_bytes()))
            .slot(slot("output", "application/json", output.as_bytes()));
        if let Some(Run { hops, agent, .. }) = run {
            let labels = Some([("mcp_server".into(), "desk".into())].into());
            let actor = Actor {
                labels,
                emitter_to_actor: Some(Asserted),
                ..Actor::new(agent.public_key().thumbprint())
            };
            builder = builder.actor(actor).authority(hops.clone(), attribute(hops, Origin::Native));
        }
        Ok(builder.build()?)
    }

    /// Signs a receipt with the key of the emitter that it names.
    pub fn seal(&self, receipt: &Receipt) -> Result<Sealed> {
        let key =
            self.emitters.iter().find(|key| key.public_key().thumbprint() == receipt.emitter.jkt);
        Ok(Sealed::new(PAYLOAD_TYPE, receipt.to_vec()?, key.context("no such emitter")?)?)
    }

    /// The header of an export that carries this world's keys and these runs' tokens.
    pub fn header<'a>(&self, runs: impl IntoIterator<Item = &'a Run>) -> Header {
        let keys = self.emitters.iter().chain([&self.log_key]).map(|key| key.public_key().clone());
        let tokens =
            runs.into_iter().flat_map(|run| run.chain.tokens()).map(String::as_str).collect();
        Header { tokens, ..Header::new(self.vkey.name(), keys) }
    }

    /// An export of these envelopes.
    pub fn export(&self, header: &Header, envelopes: &[Sealed]) -> Result<Vec<u8>> {
        let mut writer = Writer::new(Vec::new(), header)?;
        envelopes.iter().try_for_each(|sealed| writer.push(sealed))?;
        Ok(writer.finish(&self.log_key)?)
    }
}
