use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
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
use crate::capture::emitted_by;
use crate::event::HOUSEKEEPING_RUN;
use crate::{Capture, Context, Delegation, Event, Intent, Policy, Position};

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
    judge: RwLock<Judge>,
    /// The login's file as last read, and the chain that it gives.
    pub(super) login: Mutex<Option<(Vec<u8>, Delegation)>>,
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
            judge: Judge::new(&home)?.into(),
            login: Mutex::default(),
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
        let (home, capture) = (&*self.home, self.capture(name, arguments.as_ref(), context)?);
        let begun_at = seconds(&capture.at);
        let taken = Intent::new(capture)?;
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

    /// [`begin`](Self::begin), for a recorder with no background drain: a full spool is flushed.
    pub fn begin_making_room(
        &self,
        name: &str,
        arguments: impl AsRef<[u8]>,
        context: &Context<'_>,
    ) -> Result<Call<'_>, Error> {
        match self.begin(name, &arguments, context) {
            Err(Error::SpoolFull(_)) => {
                self.home.flush().and_then(|()| self.begin(name, arguments, context))
            }
            begun => begun,
        }
    }

    /// Records an event. On return its receipt is durable, and on its way to the log.
    pub fn record(&self, event: &Event<'_>, context: &Context<'_>) -> Result<ReceiptId, Error> {
        let draft = event.draft(self.capture(&event.operation.name, &[], context)?)?;
        let (home, id) = (&*self.home, draft.value.receipt_id);
        let blobs = home.stage(draft.blobs.iter().map(AsRef::as_ref))?;
        home.database.transact(|spool| {
            if spool.bytes_used()? >= self.options.spool_limit {
                return Err(Error::SpoolFull(self.options.spool_limit));
            }
            spool.add_blobs(&blobs)?;
            home.spool_receipt(spool, &emitted_by(draft.value, spool.take_counter(self.surface())?))
        })?;
        self.wake_drainer();
        Ok(id)
    }

    /// The context of an event about the home: the caller's run if there is one, else the home's.
    pub fn housekeeping(&self) -> Context<'_> {
        let callers = self.run_from_environment.as_deref().filter(|run| !run.is_empty());
        Context { run_id: callers.or(Some(HOUSEKEEPING_RUN)), ..Context::default() }
    }

    pub(super) fn capture<'a>(
        &'a self,
        name: &'a str,
        arguments: &'a [u8],
        context: &'a Context<'a>,
    ) -> Result<Capture<'a>, Error> {
        let at = now()?;
        let presented = Presented { name, arguments, proof: context.proof, at: &at };
        let judge = self.judge.read().unwrap_or_else(PoisonError::into_inner);
        let judged = context.delegation.map(|chain| judge.judge(&self.home, chain, &presented));
        Ok(Capture {
            name,
            arguments,
            context,
            run: context.run(self.run_from_environment.as_deref(), &self.session),
            random: random()?,
            hops: judged.transpose()?.unwrap_or_default().0,
            at,
            policy: &self.policy,
            policy_change: self.policy_change,
        })
    }

    /// Lends the [notes](Call::set_note) of the calls detached in `session`, oldest first, and keeps
    /// what `revise` makes of them. No other process comes between.
    pub fn revise_notes(
        &self,
        session: &str,
        revise: impl FnOnce(&mut [String]),
    ) -> Result<(), Error> {
        self.home.database.transact(|spool| {
            let intents = spool.intents(Intents::InSession(session))?;
            let mut notes: Vec<_> =
                intents.iter().map(|(intent, _)| intent.note.clone().unwrap_or_default()).collect();
            revise(&mut notes);
            for ((mut intent, _), note) in intents.into_iter().zip(notes) {
                if intent.note.as_deref().unwrap_or_default() != note {
                    intent.note = Some(note);
                    spool.rewrite_intent(&intent)?;
                }
            }
            Ok(())
        })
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

    pub(super) fn surface(&self) -> Surface {
        self.options.surface
    }

    pub(super) fn reload_trust(&self) -> Result<(), Error> {
        Judge::new(&self.home)
            .map(|judge| *self.judge.write().unwrap_or_else(PoisonError::into_inner) = judge)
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
