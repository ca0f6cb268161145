use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use behalf_receipt::{ReceiptId, Surface};

use super::authority::{Judge, Presented};
use super::blobs::rides;
use super::call::Call;
use super::error::{At, Error};
use super::owners::Owner;
use super::spool::{Intents, Spool};
use super::{Home, SPOOL, now, random, seconds};
use crate::{Capture, Context, Intent, Policy, Position};

/// How long receipts gather before they are moved to the log together.
const GATHER: Duration = Duration::from_millis(250);
/// How often a failed move is tried again, and other processes' orphans are looked for.
const IDLE: Duration = Duration::from_secs(5);

/// How a [`Recorder`] records.
#[derive(Clone, Debug)]
pub struct Options {
    /// The surface whose key signs. A program that uses this library is `cli`.
    pub surface: Surface,
    /// The policy; by default the home's.
    pub policy: Option<Policy>,
    /// How many bytes may wait in the spool; by default 256 MiB.
    pub spool_limit: u64,
    /// What happens to a call when they do.
    pub when_full: WhenFull,
    /// Whether receipts are moved to the log in the background and when the recorder is dropped.
    /// If not, they wait, durably, for anyone's [`Home::flush`].
    pub drain: bool,
}

/// What happens to a new call when the spool is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WhenFull {
    /// `begin` fails, so that nothing happens without a receipt.
    #[default]
    Refuse,
    /// The call goes unrecorded. It takes a counter, which a signed `loss_marker` accounts for.
    Shed,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            surface: Surface::Cli,
            policy: None,
            spool_limit: 256 << 20,
            when_full: WhenFull::Refuse,
            drain: true,
        }
    }
}

/// Records calls into a [`Home`]. It is `Send + Sync`, and threads that share one share its syncs.
#[derive(Debug)]
pub struct Recorder {
    pub(super) home: Arc<Home>,
    options: Options,
    policy: Policy,
    policy_change: Option<ReceiptId>,
    judge: Judge,
    /// Names this recorder as an owner of intents, and its run where a call has no other.
    session: String,
    session_calls: AtomicU64,
    run_from_environment: Option<String>,
    _owner: Owner,
    drainer: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl Recorder {
    /// Records into the default home, which is made on first use.
    pub fn open() -> Result<Self, Error> {
        Self::open_at(Home::default_path()?)
    }

    /// Records into the home in `path`, which is made on first use.
    pub fn open_at(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(Home::open(path)?, Options::default())
    }

    /// Records into `home`. The policy, the trust file and `$BEHALF_RUN_ID` are read now.
    pub fn new(home: impl Into<Arc<Home>>, mut options: Options) -> Result<Self, Error> {
        let (home, session) = (home.into(), ReceiptId::new(&now()?, random()?).to_string());
        home.repair()?;
        let policy = options.policy.take().map_or_else(|| home.policy(), Ok)?;
        home.store_blobs([(policy.digest(), policy.as_bytes())])?;
        Ok(Self {
            policy_change: home.adopt_policy(options.surface, &policy)?,
            judge: Judge::new(&home)?,
            session_calls: AtomicU64::new(0),
            run_from_environment: std::env::var("BEHALF_RUN_ID").ok(),
            _owner: home.become_owner(&session)?,
            drainer: options.drain.then(|| start_drainer(Arc::clone(&home))).transpose()?,
            home,
            options,
            policy,
            session,
        })
    }

    /// The home. Its [`flush`](Home::flush) puts every finished call in the log at once, and
    /// reports any error that the background drain is meeting.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Takes a call before it runs. On return its intent and input are durable, and it will have
    /// a receipt whatever happens next. After an error, do not run the call.
    pub fn begin(
        &self,
        name: &str,
        arguments: impl AsRef<[u8]>,
        context: &Context<'_>,
    ) -> Result<Call<'_>, Error> {
        let (home, arguments, at) = (&*self.home, arguments.as_ref(), now()?);
        let presented = Presented { name, arguments, proof: context.proof, at: &at };
        let hops = context
            .delegation
            .map(|chain| self.judge.judge(home, chain, &presented))
            .transpose()?;
        let (run, begun_at) =
            (context.run(self.run_from_environment.as_deref(), &self.session), seconds(&at));
        let taken = Intent::new(Capture {
            name,
            arguments,
            context,
            run,
            at,
            random: random()?,
            hops: hops.unwrap_or_default(),
            policy: &self.policy,
            policy_change: self.policy_change,
        })?;
        let (intent, json) = (&taken.value, serde_json::to_vec(&taken.value).at(SPOOL)?);
        let Options { surface, spool_limit, when_full, .. } = self.options;
        let is_full = |spool: Spool<'_>| Ok::<_, Error>(spool.bytes_used()? >= spool_limit);
        // A large blob is stored ahead of the transaction, so only once there is room for its call.
        let was_full =
            taken.blobs.iter().any(|blob| !rides(blob)) && home.database.transact(is_full)?;
        let blobs = home.stage(taken.blobs.iter().filter(|_| !was_full).map(AsRef::as_ref))?;

        let position = home.database.transact(|spool| {
            let full = was_full || is_full(spool)?;
            if full && when_full == WhenFull::Refuse {
                return Err(Error::SpoolFull(spool_limit));
            }
            let ordinal = match intent.run_id() {
                own if own == self.session => self.session_calls.fetch_add(1, Relaxed),
                shared => spool.take_ordinal(shared)?,
            };
            let position = Position { emitter: spool.take_counter(surface)?, ordinal };
            if full {
                return spool.shed(&position.emitter, intent.digest()).map(|()| None);
            }
            // A call whose receipt could not be signed must not start.
            home.private_key(position.emitter.jkt)?;
            spool.add_blobs(&blobs)?;
            spool
                .add_intent(intent.id(), &json, &position, begun_at, &self.session)
                .map(|()| Some(position))
        })?;
        Ok(Call::begun(self, taken.value, position))
    }

    /// The oldest call that any process has [detached](Call::detach) under `key`.
    pub fn resume(&self, key: &str) -> Result<Option<Call<'_>>, Error> {
        let found = self.home.database.transact(|spool| spool.intents(Intents::Under { key }))?;
        Ok(found.into_iter().next().map(|(intent, position)| Call::resumed(self, intent, position)))
    }

    /// Makes orphans of the calls still detached in `session`, and gives their number.
    pub fn end_session(&self, session: &str) -> Result<usize, Error> {
        let orphans =
            self.home.orphan(Intents::InSession(session), "its session ended before the call did");
        self.wake_drainer();
        orphans
    }

    pub(super) fn wake_drainer(&self) {
        // A full channel means that it is already awake.
        let _ = self.drainer.as_ref().map(|(wake, _)| wake.try_send(()));
    }
}

/// An error here loses nothing: the receipts wait in the spool, and `flush` reports the cause.
fn start_drainer(home: Arc<Home>) -> Result<(SyncSender<()>, JoinHandle<()>), Error> {
    let (wake, woken) = mpsc::sync_channel(1);
    let drain = move || {
        while woken.recv_timeout(IDLE) != Err(RecvTimeoutError::Disconnected) {
            // Cut short when the recorder is dropped.
            thread::park_timeout(GATHER);
            let _ = home.flush();
        }
    };
    Ok((
        wake,
        thread::Builder::new().name("behalf drain".into()).spawn(drain).map_err(Error::System)?,
    ))
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // Only a `begin` whose commit failed and yet landed, or a forgotten call, leaves one.
        let _ = self
            .home
            .orphan(Intents::OwnedBy(&self.session), "the recorder closed before the call ended");
        if let Some((wake, thread)) = self.drainer.take() {
            drop(wake);
            thread.thread().unpark();
            let _ = thread.join();
            let _ = self.home.flush();
        }
    }
}
