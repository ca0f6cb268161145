//! A home, and a provider on loopback to log in at.
#![cfg(test)]
#![allow(dead_code, reason = "each test file uses a part")]

use std::path::PathBuf;
use std::time::Duration;

use behalf_capture::{Home, Minted, Recorder};
use behalf_login::{Client, Flow, Identity};
use behalf_testkit::{MockProvider, Request, browse, checked_receipts};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Desk {
    pub(crate) provider: MockProvider,
    folder: TempDir,
}

impl Desk {
    pub(crate) fn new() -> Self {
        Self { provider: MockProvider::start().unwrap(), folder: tempfile::tempdir().unwrap() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn home(&self) -> Home {
        Home::open(&self.folder).unwrap()
    }

    pub(crate) fn client(&self) -> Client {
        let mut client = Client::new(self.provider.issuer(), "behalf-cli");
        client.patience = Duration::from_secs(60);
        client
    }

    pub(crate) fn log_in(&self) -> Result<Minted, String> {
        self.log_in_as(self.client())
    }

    pub(crate) fn log_in_as(&self, client: Client) -> Result<Minted, String> {
        self.finish(Flow::start(client).map_err(|error| error.to_string())?, || ())
    }

    /// Finishes a flow, in which the browser does `first` and then visits the provider.
    pub(crate) fn finish(&self, flow: Flow, first: impl FnOnce() + Send) -> Result<Minted, String> {
        let url = flow.url();
        std::thread::scope(|scope| {
            let browser = scope.spawn(|| {
                first();
                browse(url.as_str()).unwrap()
            });
            let result = flow.finish(&Recorder::open_at(&self.folder).unwrap());
            assert_eq!(browser.join().unwrap().0, if result.is_ok() { 200 } else { 400 });
            result.map_err(|error| error.to_string())
        })
    }

    /// The provider's latest request for this path.
    pub(crate) fn request(&self, path: &str) -> Option<Request> {
        self.provider.requests().into_iter().rfind(|request| request.path == path)
    }

    pub(crate) fn whoami(&self) -> Option<Identity> {
        behalf_login::whoami(&self.home()).unwrap()
    }

    /// The receipts, once the log has verified.
    pub(crate) fn logged(&self) -> Vec<Value> {
        self.home().flush().unwrap();
        checked_receipts(self.folder.path()).unwrap()
    }
}
