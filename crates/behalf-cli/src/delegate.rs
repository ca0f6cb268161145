//! `behalf delegate`.

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use behalf_capture::{Delegation, Error, Minted, NewHop, Recorder};
use behalf_json::{Document, Node, Raw};

use behalf_query::Evidence;
use behalf_verifier::chain::grant::{Limit, Narrowing};
use behalf_verifier::chain::{Chain, Method, MintError};
use behalf_verifier::dsse::{Jwk, PublicKey};
use behalf_verifier::receipt::TriggerKind;

use crate::agent::{read_chain, warn_of_shortfall};
use crate::files::{load, write_to};
use crate::values::{lifetime, one_of};
use crate::{Failure, home, terminal};

/// Give an agent part of your authority, and write its chain
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("what").required(true).multiple(true),
    after_help = "Exit status: 0 delegated, 1 the hop would be broken, 2 any other failure.\n\n\
                  Example:\n  behalf delegate --action orders.read --action refund.issue --limit refund.issue=100.00USD -o agent.json"
)]
pub(crate) struct Delegate {
    /// An operation that the agent may perform; may be repeated
    #[arg(long, value_name = "NAME", group = "what", value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    action: Vec<String>,

    /// A ceiling on an operation's amount, such as refund.issue=100.00USD; may be repeated
    #[arg(long, value_name = "CEILING", group = "what")]
    limit: Vec<Limit>,

    /// The whole grant instead: an RFC 9396 entry in JSON, or an array of them
    #[arg(long, value_name = "FILE", group = "what", conflicts_with_all = ["action", "limit"])]
    grant: Option<PathBuf>,

    /// How long it lasts, such as 15m or 7d [default: 8h, or as long as its parent]
    #[arg(long, value_name = "DURATION", value_parser = lifetime)]
    ttl: Option<Duration>,

    /// Delegate from this chain, whose key the home holds [default: the login]
    #[arg(long, value_name = "FILE")]
    chain: Option<PathBuf>,

    /// Start an autonomous chain, which no person's login backs
    #[arg(long, value_name = "KIND", conflicts_with = "chain", value_parser = one_of(&TriggerKind::ALL, |it| it.as_str()))]
    trigger: Option<TriggerKind>,

    /// What fires the trigger, such as a crontab line
    #[arg(long, value_name = "TEXT", requires = "trigger")]
    descriptor: Option<String>,

    /// The agent's public JWK [default: a new key, which stays in the home]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,

    /// The greatest depth that the chain may reach; the login is at 0 [default: its parent's]
    #[arg(long, value_name = "DEPTH")]
    max_depth: Option<u64>,

    /// Write the chain to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Delegate {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let recorder = home::recorder(home::open()?)?;
        // The output is opened first, so that a mistyped path mints nothing.
        let minted = write_to(self.output.as_deref(), |out| {
            let chain = self.mint(&recorder)?.chain;
            Ok(writeln!(out, "{}", chain.to_json().ok_or("a hop of the chain has no token")?)
                .map(|()| chain)?)
        });
        recorder.home().flush()?;
        let chain = match minted {
            Err(error) if matches!(error.downcast_ref(), Some(Error::NotDelegated { .. })) => {
                terminal::warn(error);
                return Ok(ExitCode::FAILURE);
            }
            minted => minted?,
        };
        self.comment_on(chain, &recorder)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Says what was minted, and what would keep calls under it from counting as they should.
    fn comment_on(&self, chain: Chain, recorder: &Recorder) -> Result<(), Failure> {
        if let Some(hop) = chain.hops().last() {
            terminal::warn(format_args!(
                "delegated as {}, until {}",
                hop.jti,
                terminal::unix_time(&hop.exp)
            ));
        }
        let (policy, evidence) = (recorder.home().policy()?, Evidence::of_home(recorder.home())?);
        for tool in
            self.limit.iter().map(Limit::operation).filter(|tool| !policy.copies_amount(tool))
        {
            terminal::warn(format_args!(
                r#"the ceiling on {tool} is checked only under a policy with "outcome_fields": ["amount", "currency"], which the home's lacks"#
            ));
        }
        for hop in chain.hops() {
            if let Some(at) = evidence.revoked_at(hop)? {
                terminal::warn(format_args!(
                    "{} was revoked at {at}, so `behalf audit` will list every call under this chain",
                    hop.jti
                ));
            }
        }
        if self.to.is_none() {
            warn_of_shortfall(recorder, Some(&Delegation::new(chain)))?;
        }
        Ok(())
    }

    fn mint(&self, recorder: &Recorder) -> Result<Minted, Failure> {
        let hop = |parent: &[Raw]| {
            let narrowing = Narrowing {
                actions: self.action.iter().map(|name| name.trim().into()).collect(),
                limits: self.limit.clone(),
            };
            Ok::<_, Failure>(NewHop {
                grant: match &self.grant {
                    Some(path) => load("--grant", path, |file| with_json(file, read_grant))?,
                    None => narrowing.below(parent)?,
                },
                to: self
                    .to
                    .as_ref()
                    .map(|path| load("--to", path, |file| with_json(file, read_key)))
                    .transpose()?,
                lifetime: self.ttl,
                max_depth: self.max_depth,
            })
        };
        let parent = match (self.trigger, &self.chain) {
            (Some(kind), _) => {
                let descriptor = self.descriptor.as_deref().unwrap_or(kind.as_str());
                return Ok(recorder.delegate_on_trigger(
                    kind,
                    descriptor.as_bytes(),
                    &hop(&[])?,
                )?);
            }
            (None, Some(path)) => read_chain(path)?,
            (None, None) => recorder
                .home()
                .login()?
                .ok_or("nobody is logged in: run `behalf login`, or give --chain or --trigger")?,
        };
        let leaf = parent.hops().last().ok_or("the chain is empty")?;
        let minted = recorder.delegate(&parent, &hop(&leaf.authorization_details)?);
        if let Err(Error::NotDelegated { cause: MintError::Broken { verdict, .. }, .. }) = &minted
            && matches!(verdict.method(), Method::ExpiryInvariant | Method::DepthInvariant)
        {
            terminal::warn(format_args!(
                "the parent ends at {}, is at depth {}, and allows a --max-depth of {}",
                terminal::unix_time(&leaf.exp),
                leaf.del_depth,
                leaf.del_max_depth
            ));
        }
        Ok(minted?)
    }
}

fn with_json<T>(file: Vec<u8>, read: fn(Node<'_>) -> Result<T, Failure>) -> Result<T, Failure> {
    let mut text = Vec::new();
    behalf_json::as_utf8(file.as_slice()).read_to_end(&mut text)?;
    read(Document::strict(&text)?.root())
}

fn read_grant(json: Node<'_>) -> Result<Vec<Raw>, Failure> {
    let entries: Vec<_> = json.items_or_self().collect();
    let has_type = |entry: &Node<'_>| entry.get("type").and_then(Node::as_str).is_some();
    if entries.is_empty() || !entries.iter().all(has_type) {
        return Err(r#"expected an object with a "type", or an array of them"#.into());
    }
    Ok(entries.into_iter().map(Raw::from).collect())
}

fn read_key(json: Node<'_>) -> Result<PublicKey, Failure> {
    Ok(Jwk::read_entry(json)?.ed25519().ok_or("it is not an Ed25519 key")?.clone())
}
