//! Binds a new device key to a person: the OpenID Connect authorization code flow, with the key's
//! thumbprint as its `nonce`.
//!
//! It follows OpenID Connect Core §3.1 and Discovery §4, with PKCE (RFC 7636), a loopback redirect
//! (RFC 8252) and the `iss` response parameter (RFC 9207). No access or refresh token is kept.
//! Opening a browser is left to the caller.
//!
//! ```no_run
//! use behalf_capture::Recorder;
//! use behalf_login::{Client, Flow};
//!
//! let flow = Flow::start(Client::new("https://login.example.com", "behalf-cli"))?;
//! println!("Open {}", flow.url());
//! let recorder = Recorder::open()?;
//! flow.finish(&recorder)?;
//! println!("{:?}", behalf_login::whoami(recorder.home())?.map(|identity| identity.name));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod callback;
mod error;
mod flow;
mod provider;
mod whoami;

pub use error::Error;
pub use flow::{Client, Flow};
pub use whoami::{Identity, whoami};
