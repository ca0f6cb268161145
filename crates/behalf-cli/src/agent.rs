//! The flags of the commands that record an agent's calls.

use std::path::PathBuf;

use behalf_capture::{Delegation, Options, Policy, Recorder, Surface};
use behalf_verifier::Status;
use behalf_verifier::chain::Chain;

use crate::files::load;
use crate::{Failure, home, terminal};

#[derive(clap::Args)]
pub(crate) struct AgentFlags {
    /// The delegation chain that authorises the calls, from `behalf delegate`
    #[arg(long, value_name = "FILE")]
    pub(crate) chain: Option<PathBuf>,

    /// The tool policy [default: policy.json in the home]
    #[arg(long, value_name = "FILE")]
    pub(crate) policy: Option<PathBuf>,
}

impl AgentFlags {
    pub(crate) fn chain(&self) -> Result<Option<Delegation>, String> {
        Ok(self.chain.as_deref().map(read_chain).transpose()?.map(Delegation::new))
    }

    /// Only the proxy lives long enough to drain in the background.
    pub(crate) fn recorder(&self, surface: Surface) -> Result<Recorder, Failure> {
        let policy = self
            .policy
            .as_ref()
            .map(|path| load("--policy", path, Policy::from_json))
            .transpose()?;
        let options =
            Options { surface, policy, drain: surface == Surface::McpProxy, ..Options::default() };
        Ok(Recorder::new(home::open()?, options)?)
    }
}

pub(crate) fn read_chain(path: &std::path::Path) -> Result<Chain, String> {
    load("--chain", path, |file| {
        Chain::from_file(&file).map_err(|verdict| verdict.reason().to_owned())
    })
}

/// Which hop keeps calls under `own`, or else under the login, from standing as they should.
pub(crate) fn shortfall(
    recorder: &Recorder,
    own: Option<&Delegation>,
) -> Result<Option<String>, Failure> {
    let Some(chain) = recorder.chain_or_login(own)? else { return Ok(None) };
    let verdicts = recorder.home().judge(&chain)?;
    let first =
        |status| verdicts.iter().enumerate().find(|(_, verdict)| verdict.status() == status);
    // A login alone, or a trigger, never gives more than asserted.
    let could_verify =
        own.is_some() && chain.chain().hops().iter().all(|hop| hop.trigger.is_none());
    let weakest = first(Status::Broken).or(first(Status::Asserted).filter(|_| could_verify));
    Ok(weakest.map(|(hop, verdict)| {
        format!(
            "calls under this chain are recorded as {}: hop {hop} is {verdict}",
            verdict.status()
        )
    }))
}

pub(crate) fn warn_of_shortfall(
    recorder: &Recorder,
    own: Option<&Delegation>,
) -> Result<(), Failure> {
    shortfall(recorder, own).map(|shortfall| shortfall.into_iter().for_each(terminal::warn))
}
