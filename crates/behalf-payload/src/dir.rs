use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use behalf_digest::{Digest, Hasher};
use tempfile::NamedTempFile;

use crate::{Blob, Blobs};

/// A folder of files, each named by the hex digest of its bytes.
#[derive(Clone, Debug)]
pub struct BlobDir {
    path: PathBuf,
}

impl BlobDir {
    /// Opens a folder that exists, so that a mistyped path is not taken for an empty store.
    pub fn open(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = path.into();
        if fs::metadata(&path)?.is_dir() {
            Ok(Self { path })
        } else {
            Err(ErrorKind::NotADirectory.into())
        }
    }

    /// Opens a folder, making it, for its owner only, if it does not exist.
    pub fn create(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = path.into();
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&path)?;
        sync_folder(&path.join(".."))?;
        Self::open(path)
    }

    /// Streams a blob in and gives its digest. The file is for its owner only, appears whole or
    /// not at all, and is durable on return.
    pub fn put(&self, content: impl Read) -> io::Result<Digest> {
        let mut content = BufReader::with_capacity(1 << 17, content);
        let (mut file, mut hasher) = (NamedTempFile::new_in(&self.path)?, Hasher::default());
        while let piece @ [_, ..] = content.fill_buf()? {
            let length = piece.len();
            hasher.update(piece);
            file.write_all(piece)?;
            content.consume(length);
        }
        let digest = hasher.finish();
        file.as_file().sync_data()?;
        file.persist(self.file(&digest))?;
        sync_folder(&self.path)?;
        Ok(digest)
    }

    fn file(&self, digest: &Digest) -> PathBuf {
        self.path.join(digest.to_string())
    }
}

impl Blobs for BlobDir {
    fn open(&self, digest: &Digest) -> io::Result<Option<Blob<'_>>> {
        let path = self.file(digest);
        // Looks before opening, since a pipe or a device under a blob's name would never end.
        match fs::metadata(&path) {
            Ok(found) if found.is_file() => {
                Ok(Some(Blob { size: found.len(), reader: Box::new(File::open(path)?) }))
            }
            Ok(_) => Err(io::Error::new(ErrorKind::InvalidData, "not a regular file")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn list(&self, each: &mut dyn FnMut(Digest) -> bool) -> bool {
        // Lower-cased, since some file systems open a name in either case.
        let digest =
            |file: fs::DirEntry| file.file_name().to_ascii_lowercase().to_str()?.parse().ok();
        fs::read_dir(&self.path).is_ok_and(|mut files| {
            files.all(|file| file.is_ok_and(|file| digest(file).is_none_or(&mut *each)))
        })
    }
}

/// Makes a folder's entries durable. Only Unix can open a folder to do so.
fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}
