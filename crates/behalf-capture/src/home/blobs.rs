//! Writing blobs into the home's store, and copying them out.

use std::path::Path;

use behalf_log::{Folder, Storage};
use behalf_payload::{Blob, BlobDir, Blobs, Fetched, fetch};
use behalf_receipt::Digest;

use super::error::{At, Error};
use super::{BLOBS, Home};

/// A larger blob goes straight to the store, and a smaller one rides in the spool's transaction.
const MAX_RIDING_BLOB: usize = 64 << 10;
/// A larger blob is copied as a stream, and smaller ones in batches that share their syncs.
const MAX_BATCHED_BLOB: u64 = 1 << 20;
const BATCH_BYTES: usize = 16 << 20;

pub(super) fn rides(blob: &[u8]) -> bool {
    blob.len() <= MAX_RIDING_BLOB
}

impl Home {
    /// Copies those of these blobs that the home has, intact, into a folder. Gives their number.
    pub fn copy_blobs_to<'d>(
        &self,
        folder: &Path,
        digests: impl IntoIterator<Item = &'d Digest>,
    ) -> Result<u64, Error> {
        let (to, storage) = (BlobDir::create(folder).at(folder)?, Folder::new(folder, folder));
        let store = |blobs: Vec<(Digest, _)>| {
            storage
                .write(&Vec::from_iter(
                    blobs.into_iter().map(|(digest, bytes)| (digest.to_string(), bytes)),
                ))
                .at(folder)
        };
        copy(&self.blobs, &to, digests, store)
    }

    pub(super) fn copy_blobs_from(&self, from: &BlobDir, digests: &[Digest]) -> Result<u64, Error> {
        copy(from, &self.blobs, digests, |blobs| self.store_blobs(blobs))
    }

    /// Makes blobs durable in the store, passing over those that it has.
    pub(super) fn store_blobs(
        &self,
        blobs: impl IntoIterator<Item = (Digest, impl Into<Vec<u8>>)>,
    ) -> Result<(), Error> {
        let new = blobs
            .into_iter()
            .filter(|(digest, _)| !matches!(fetch(&self.blobs, digest, 0), Fetched::Intact(_)));
        let files: Vec<_> =
            new.map(|(digest, bytes)| (format!("{BLOBS}/{digest}"), bytes.into())).collect();
        self.storage.write(&files).at(self.path.join(BLOBS))
    }

    /// Stores the large blobs, and gives the others for the transaction that refers to them.
    pub(super) fn stage<'b>(
        &self,
        blobs: impl IntoIterator<Item = &'b [u8]>,
    ) -> Result<Vec<(Digest, &'b [u8])>, Error> {
        let blobs = blobs.into_iter().map(|blob| (Digest::of(blob), blob));
        let (riding, large): (Vec<_>, Vec<_>) = blobs.partition(|(_, blob)| rides(blob));
        self.store_blobs(large).map(|()| riding)
    }
}

fn copy<'d>(
    from: &BlobDir,
    to: &BlobDir,
    digests: impl IntoIterator<Item = &'d Digest>,
    store: impl Fn(Vec<(Digest, Vec<u8>)>) -> Result<(), Error>,
) -> Result<u64, Error> {
    let (mut batch, mut bytes, mut count) = (Vec::new(), 0, 0);
    for digest in digests {
        let Fetched::Intact(blob) = fetch(from, digest, MAX_BATCHED_BLOB) else { continue };
        count += 1;
        if let Some(blob) = blob {
            bytes += 1024 + blob.len();
            batch.push((*digest, blob));
        } else {
            let stream = |Blob { reader, .. }| to.put(reader);
            from.open(digest)
                .and_then(|blob| blob.map(stream).transpose())
                .at(digest.to_string())?;
        }
        if bytes > BATCH_BYTES {
            store(std::mem::take(&mut batch))?;
            bytes = 0;
        }
    }
    store(batch).map(|()| count)
}
