use std::collections::BTreeMap;

use behalf_chain::Chain;
use behalf_dsse::{PrivateKey, PublicKey};
use behalf_receipt::{Correlation, HumanInLoop, Kind, RunIdProvenance};

/// What a caller knows about a call besides its name and arguments. Every field is optional.
#[derive(Clone, Debug, Default)]
pub struct Context<'a> {
    /// The kind of receipt; `tool_call` if not given.
    pub kind: Option<Kind>,
    /// The caller's own word for the kind, namespaced.
    pub kind_ext: Option<&'a str>,
    /// The run, which outranks every other source of one.
    pub run_id: Option<&'a str>,
    /// The session of the agent whose hook this is.
    pub hook_session: Option<&'a str>,
    /// A W3C `traceparent`.
    pub traceparent: Option<&'a str>,
    /// Correlation keys. `trace_id` and `session_id` default to the two fields above.
    pub correlation: Correlation,
    /// The chain that authorises the call.
    pub delegation: Option<&'a Delegation>,
    /// The proof of possession that came with the call.
    pub proof: Option<&'a str>,
    /// What the actor calls itself. With no chain, the actor's key is the emitter's.
    pub labels: BTreeMap<String, String>,
    /// The request that the intent digest covers, where that is more than the arguments.
    pub request: Option<&'a [u8]>,
    /// The protocol message that the call came in.
    pub raw_frame: Option<&'a [u8]>,
    /// Whom the arguments and the result are about, for finding them to erase.
    pub subjects: Vec<String>,
    /// The operation's own idempotency key.
    pub idempotency_key: Option<&'a str>,
    /// A person's consent, which is always marked asserted.
    pub human_in_loop: Option<HumanInLoop>,
}

/// As much of a label that a peer chose as is worth keeping. A receipt must fit in a log entry.
pub fn label(text: &str) -> String {
    text.chars().take(256).collect()
}

const LOCAL: &str = "local";

/// A chain as a call presents it.
#[derive(Clone, Debug)]
pub struct Delegation {
    pub(crate) chain: Chain,
    holder: Option<PublicKey>,
    pub(crate) route: String,
}

impl Delegation {
    /// A chain that the recording program has itself. Its leaf can be verified if the home holds
    /// the leaf's key, or each call brings a proof.
    pub fn new(chain: Chain) -> Self {
        Self { chain, holder: None, route: LOCAL.into() }
    }

    /// Shows that the recording program holds the leaf's private key.
    #[must_use]
    pub fn held_by(self, key: &PrivateKey) -> Self {
        Self { holder: Some(key.public_key().clone()), ..self }
    }

    /// Says how the chain arrived: each hop's `carriage_route`, by default `local`. For any other
    /// route, a key in the home proves nothing, since tokens can be copied.
    #[must_use]
    pub fn carried_by(self, route: impl Into<String>) -> Self {
        Self { route: route.into(), ..self }
    }

    #[cfg(feature = "home")]
    pub(crate) fn is_local(&self) -> bool {
        self.route == LOCAL
    }

    /// The key that the recording program has shown that it holds.
    pub fn holder(&self) -> Option<&PublicKey> {
        self.holder.as_ref()
    }

    /// The chain.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }
}

/// The run that a call belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// Its `run_id`.
    pub id: String,
    /// Where that came from.
    pub provenance: RunIdProvenance,
}

impl Context<'_> {
    /// The run, by the specification's precedence: this context's, `$BEHALF_RUN_ID` as given in
    /// `from_environment`, the hook's session, the trace, and last the recorder's `own_session`.
    pub fn run(&self, from_environment: Option<&str>, own_session: &str) -> Run {
        use RunIdProvenance::{Caller, HookSession, ProxySession, Traceparent};
        let sources = [
            (self.run_id, Caller),
            (from_environment, Caller),
            (self.hook_session, HookSession),
            (self.trace_id(), Traceparent),
        ];
        let first = sources
            .into_iter()
            .find_map(|(id, provenance)| Some((id.filter(|id| !id.is_empty())?, provenance)));
        let (id, provenance) = first.unwrap_or((own_session, ProxySession));
        Run { id: id.into(), provenance }
    }

    pub(crate) fn correlation(&self) -> Option<Correlation> {
        let mut keys = self.correlation.clone();
        keys.trace_id = keys.trace_id.or_else(|| self.trace_id().map(String::from));
        keys.session_id = keys.session_id.or_else(|| self.hook_session.map(String::from));
        Some(keys).filter(|keys| *keys != Correlation::default())
    }

    /// W3C Trace Context has a header that is not valid ignored.
    fn trace_id(&self) -> Option<&str> {
        let mut parts = self.traceparent?.trim().split('-');
        let mut hex = |length| {
            parts.next().filter(|part| {
                part.len() == length && part.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
            })
        };
        let (version, trace, parent, _flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        let named = [trace, parent].iter().all(|id| id.bytes().any(|digit| digit != b'0'));
        (named && version != "ff" && (version != "00" || parts.next().is_none())).then_some(trace)
    }
}
