use std::collections::BTreeSet;
use std::fmt::Debug;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// From this many files, syncing the whole file system once beats syncing each.
const MANY_FILES: usize = 16;

/// Where files are written. It is this small so that tests can make each write fail.
pub trait Storage: Debug + Send + Sync {
    /// Writes each `(name, bytes)`. A file appears whole or not at all, and all are durable on
    /// return. After an error, any of them may have been written.
    fn write(&self, files: &[(String, Vec<u8>)]) -> io::Result<()>;

    /// Removes a file, or a folder with its files. That there is none is no error.
    fn remove(&self, name: &str) -> io::Result<()>;
}

/// [`Storage`] in a folder, for its owner only.
#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
    scratch: PathBuf,
}

impl Folder {
    /// Storage under `root`. Files are prepared in `scratch`, on the same file system, so that a
    /// crash leaves nothing half-written under `root`.
    pub fn new(root: impl Into<PathBuf>, scratch: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), scratch: scratch.into() }
    }

    /// Makes a folder and its parents, for their owner only.
    pub fn create(path: &Path) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path)
    }
}

impl Storage for Folder {
    fn write(&self, files: &[(String, Vec<u8>)]) -> io::Result<()> {
        let sync_each = files.len() < MANY_FILES || !cfg!(target_os = "linux");
        let prepare = |(_, bytes): &(String, Vec<u8>)| {
            let mut file = NamedTempFile::new_in(&self.scratch)?;
            file.write_all(bytes)?;
            if sync_each {
                file.as_file().sync_data()?;
            }
            Ok(file.into_temp_path())
        };
        let prepared = files.iter().map(prepare).collect::<io::Result<Vec<_>>>()?;
        #[cfg(target_os = "linux")]
        if !sync_each {
            rustix::fs::syncfs(File::open(&self.scratch)?)?;
        }

        let mut folders = BTreeSet::new();
        for ((name, _), file) in files.iter().zip(prepared) {
            let path = self.root.join(name);
            if let Some(folder) = path.parent().filter(|folder| !folders.contains(*folder)) {
                Self::create(folder)?;
                // An earlier write may have made a folder on the way and died before syncing it.
                folders.extend(
                    folder
                        .ancestors()
                        .take_while(|it| it.starts_with(&self.root))
                        .map(Path::to_owned),
                );
            }
            file.persist(path)?;
        }
        // Only Unix can open a folder to sync it.
        folders.iter().filter(|_| cfg!(unix)).try_for_each(|folder| File::open(folder)?.sync_all())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let path = self.root.join(name);
        match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }
}
