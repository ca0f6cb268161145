//! Telling a live recorder from a dead one. Each holds a lock on a file of its own, which the
//! system releases however the process ends; unlike a process id, it is never someone else's.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use super::error::{At, Error};
use super::{Home, LOCKS, SCRATCH};

const PREFIX: &str = "recorder-";
/// A file in the staging folder this old belongs to no write that is still going on.
pub(super) const ABANDONED: Duration = Duration::from_secs(3600);

/// A recorder's sign of life.
#[derive(Debug)]
pub(super) struct Owner {
    path: PathBuf,
    _lock: File,
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Home {
    pub(super) fn become_owner(&self, id: &str) -> Result<Owner, Error> {
        let name = format!("{PREFIX}{id}");
        loop {
            let (lock, path) = (self.lock(&name)?, self.path.join(LOCKS).join(&name));
            // Between its making and its locking, a sweep may have taken it for a dead one's.
            if path.exists() {
                return Ok(Owner { path, _lock: lock });
            }
        }
    }

    /// Whether the recorder is gone. If so its file is removed, under its lock.
    pub(super) fn is_dead(&self, id: &str) -> Result<bool, Error> {
        let path = self.path.join(LOCKS).join(format!("{PREFIX}{id}"));
        let file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(true),
            opened => opened.at(&path)?,
        };
        match file.try_lock() {
            Ok(()) => drop(fs::remove_file(&path)),
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(error)) => return Err(error).at(path),
        }
        Ok(true)
    }

    /// Removes what dead processes left behind. None of it matters, so errors are passed over.
    pub(super) fn sweep_files(&self, abandoned: Duration) {
        let files = |folder| fs::read_dir(self.path.join(folder)).into_iter().flatten().flatten();
        for file in files(LOCKS) {
            let _ = file
                .file_name()
                .to_str()
                .and_then(|name| name.strip_prefix(PREFIX))
                .map(|id| self.is_dead(id));
        }
        let age = |file: &fs::DirEntry| file.metadata().ok()?.modified().ok()?.elapsed().ok();
        files(SCRATCH)
            .filter(|file| age(file) > Some(abandoned))
            .for_each(|file| drop(fs::remove_file(file.path())));
    }
}
