//! The flags of the commands that record an agent's calls.

use std::path::PathBuf;

use behalf_capture::{Delegation, Options, Policy, Recorder, Surface};
use behalf_verifier::Status;
use behalf_verifier::chain::Chain;

use crate::trust_flags::load;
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
    pub(crate) fn files(&self) -> Result<(Option<Delegation>, Option<Policy>), String> {
        let chain = self.chain.as_deref().map(read_chain).transpose()?;
        let policy = self.policy.as_ref().map(|path| load("--policy", path, Policy::from_json));
        Ok((chain.map(Delegation::new), policy.transpose()?))
    }

    /// Only the proxy lives long enough to drain in the background.
    pub(crate) fn open(&self, surface: Surface) -> Result<(Recorder, Option<Delegation>), Failure> {
        let (chain, policy) = self.files()?;
        let options =
            Options { surface, policy, drain: surface == Surface::McpProxy, ..Options::default() };
        Ok((Recorder::new(home::open()?, options)?, chain))
    }
}

pub(crate) fn read_chain(path: &std::path::Path) -> Result<Chain, String> {
    load("--chain", path, |file| {
        Chain::from_file(&file).map_err(|verdict| verdict.reason().to_owned())
    })
}

/// Says which hop keeps a chain's calls from standing at least as high as `expected`, and why.
pub(crate) fn warn_if_below(
    expected: Status,
    recorder: &Recorder,
    chain: &Delegation,
) -> Result<(), Failure> {
    let verdicts = recorder.home().judge(chain)?;
    let first =
        |status| verdicts.iter().enumerate().find(|(_, verdict)| verdict.status() == status);
    let asserted = first(Status::Asserted).filter(|_| expected == Status::Verified);
    if let Some((hop, verdict)) = first(Status::Broken).or(asserted) {
        terminal::warn(format_args!(
            "calls under this chain are recorded as {}: hop {hop} is {verdict}",
            verdict.status()
        ));
    }
    Ok(())
}
