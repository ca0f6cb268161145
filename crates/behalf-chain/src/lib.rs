//! Delegation chains: mint them, verify them offline, and compare the grants they pass on.
//!
//! Tokens follow draft-niyikiza-oauth-attenuating-agent-tokens-01, in two [`Profile`]s: the
//! draft's own, rooted in a pinned issuer, and behalf's, rooted in a person's OpenID Connect login.
//! Time comes from the caller, and nothing here reads a file or the network.
//!
//! | To | Use |
//! |---|---|
//! | mint | [`Chain`], [`Terms`], [`Chain::prove`] |
//! | allow or deny a tool call, by the draft's §7 | [`Gate`] |
//! | judge the hops that a receipt embeds | [`Checker`] |
//! | say what a grant narrowed or widened | [`grant::compare`] |
//!
//! ```
//! use behalf_chain::{Anchors, Call, Chain, Gate, Terms, TokenIssuer};
//! use behalf_dsse::PrivateKey;
//! use behalf_receipt::Timestamp;
//! use serde_json::json;
//!
//! let [issuer, agent] = [[1; 32], [2; 32]].map(|seed| PrivateKey::from_seed(&seed));
//! let (url, now) = ("https://tokens.example.test", Timestamp::from_unix(1_790_000_000)?);
//! let grant = json!({"type": "attenuating_agent_token",
//!     "tools": {"refund": {"amount": {"constraint_type": "range", "max": 100}}}});
//! let terms = Terms::new("token-1", [grant], 1_790_003_600);
//! let chain = Chain::from_issuer(url, &issuer, agent.public_key(), &terms, &now)?;
//!
//! let pinned = TokenIssuer::new(url, [issuer.public_key().clone()]);
//! let gate = Gate::new(Anchors { token_issuers: vec![pinned], ..Anchors::default() });
//! for (arguments, allowed) in [(r#"{"amount": 40}"#, true), (r#"{"amount": 400}"#, false)] {
//!     let call = Call { tool: "refund", arguments: arguments.as_bytes() };
//!     let proof = chain.prove(&agent, "proof-1", call, None, &now)?;
//!     assert_eq!(gate.authorize(chain.tokens(), call, &proof, &now).is_ok(), allowed);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod anchors;
mod chain;
mod check;
mod checked;
mod evidence;
mod gate;
pub mod grant;
mod invariants;
mod jws;
mod limits;
mod mint;
mod possession;
mod root;
mod token;
mod verdict;

pub use anchors::{Anchors, IdentityProvider, TokenIssuer};
pub use chain::{Chain, is_hop_token, token_name};
pub use check::{Checker, holder_thumbprint};
pub use checked::CheckedChain;
pub use evidence::{Evidence, Found, unverified_jti};
pub use gate::{Denial, Gate, Permit};
pub use limits::{MAX_CHAIN_BYTES, MAX_CONSTRAINT_DEPTH, MAX_HOPS, MAX_LOGIN_AGE, MAX_TOKEN_BYTES};
pub use mint::{MintError, Terms};
pub use possession::{Call, Possession, Proof};
pub use root::{is_login_statement, unverified_name};
pub use token::Profile;
pub use verdict::{Method, Verdict};
