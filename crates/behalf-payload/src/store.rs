use std::collections::HashMap;
use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use behalf_digest::{Digest, Hasher};

/// A source of blobs, by the digest of their bytes. It need not check them: [`fetch`] does.
pub trait Blobs: Send + Sync {
    /// What is stored under `digest`, if anything.
    fn open(&self, digest: &Digest) -> io::Result<Option<Blob<'_>>>;

    /// Shows every stored digest to `each` until that returns false, and says whether it got to
    /// the end. A store that lists faster than it answers for absent blobs should implement it.
    fn list(&self, _each: &mut dyn FnMut(Digest) -> bool) -> bool {
        false
    }
}

/// A stored blob, not yet read or checked.
pub struct Blob<'a> {
    /// Its length in bytes.
    pub size: u64,
    /// Its bytes.
    pub reader: Box<dyn Read + 'a>,
}

impl fmt::Debug for Blob<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blob").field("size", &self.size).finish_non_exhaustive()
    }
}

/// What a store holds under a digest. Bytes are `None` when there are more than the caller keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fetched {
    /// Bytes with that digest.
    Intact(Option<Vec<u8>>),
    /// Bytes with another digest.
    Altered(Option<Vec<u8>>),
    /// Something that could not be read.
    Unreadable(io::ErrorKind),
    /// Nothing.
    Absent,
}

impl Fetched {
    /// The bytes, if they are intact and were kept.
    pub fn intact(self) -> Option<Vec<u8>> {
        if let Self::Intact(bytes) = self { bytes } else { None }
    }
}

/// Reads and hashes the blob under `digest`. One over `keep` bytes is streamed and not kept.
pub fn fetch(store: &(impl Blobs + ?Sized), digest: &Digest, keep: u64) -> Fetched {
    let read = || {
        let Some(Blob { size, reader }) = store.open(digest)? else { return Ok(Fetched::Absent) };
        let mut reader = reader.take(size);
        let (found, bytes) = match usize::try_from(size) {
            Ok(length) if size <= keep => {
                let mut bytes = vec![0; length];
                reader.read_exact(&mut bytes)?;
                (Digest::of(&bytes), Some(bytes))
            }
            _ => {
                let mut hasher = Hasher::default();
                io::copy(&mut io::BufReader::with_capacity(1 << 17, reader), &mut hasher)?;
                (hasher.finish(), None)
            }
        };
        Ok(if found == *digest { Fetched::Intact(bytes) } else { Fetched::Altered(bytes) })
    };
    read().unwrap_or_else(|error: io::Error| Fetched::Unreadable(error.kind()))
}

/// Blobs in memory.
#[derive(Clone, Default)]
pub struct MemoryBlobs(HashMap<Digest, Vec<u8>>);

impl MemoryBlobs {
    /// Adds a blob and gives its digest.
    pub fn put(&mut self, bytes: impl Into<Vec<u8>>) -> Digest {
        let bytes = bytes.into();
        let digest = Digest::of(&bytes);
        self.0.insert(digest, bytes);
        digest
    }
}

impl<B: Into<Vec<u8>>> FromIterator<B> for MemoryBlobs {
    fn from_iter<I: IntoIterator<Item = B>>(blobs: I) -> Self {
        Self(blobs.into_iter().map(Into::into).map(|bytes| (Digest::of(&bytes), bytes)).collect())
    }
}

impl Blobs for MemoryBlobs {
    fn open(&self, digest: &Digest) -> io::Result<Option<Blob<'_>>> {
        let bytes = self.0.get(digest).map(Vec::as_slice);
        Ok(bytes.map(|bytes| Blob { size: bytes.len() as u64, reader: Box::new(bytes) }))
    }
}

/// Shows no content, which may be private.
impl fmt::Debug for MemoryBlobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl<T: Blobs + ?Sized> Blobs for Arc<T> {
    fn open(&self, digest: &Digest) -> io::Result<Option<Blob<'_>>> {
        T::open(self, digest)
    }

    fn list(&self, each: &mut dyn FnMut(Digest) -> bool) -> bool {
        T::list(self, each)
    }
}
