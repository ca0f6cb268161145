//! The files that commands read and write.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use behalf_capture::Home;

use crate::Failure;

/// The most bytes in a trust, key or checkpoint file.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Whether `path` stands for standard input or output.
pub(crate) fn is_stream(path: &Path) -> bool {
    path == "-"
}

pub(crate) fn blobs_beside(export: &Path) -> PathBuf {
    export.with_added_extension("blobs")
}

/// Reads a small file and hands it to `parse`. An error names the file and what it was for.
pub(crate) fn load<T, E: Display>(
    what: &str,
    path: &Path,
    parse: impl FnOnce(Vec<u8>) -> Result<T, E>,
) -> Result<T, String> {
    let read = || {
        let mut bytes = Vec::new();
        let length = File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if length as u64 > MAX_FILE_BYTES {
            Err(io::Error::other("it passes the limit of 16 MiB"))
        } else {
            Ok(bytes)
        }
    };
    parse(read().map_err(|error| refusal(what, path, error))?)
        .map_err(|error| refusal(what, path, error))
}

pub(crate) fn refusal(what: &str, path: &Path, error: impl Display) -> String {
    format!("cannot use {what} {}: {error}", path.display())
}

/// Writes to standard output, or to a file that appears whole or not at all.
pub(crate) fn write_to<T>(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let buffered = |out: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 17, out);
        write(&mut out).and_then(|value| Ok(out.flush().map(|()| value)?))
    };
    let Some(path) = path.filter(|path| !is_stream(path)) else {
        return buffered(&mut io::stdout().lock());
    };
    let cannot = |error: io::Error| refusal("--output", path, error);
    if Home::default_path().is_ok_and(|home| Home::is_own_file(&home, path)) {
        return Err(refusal("--output", path, "it is one of the home's own files").into());
    }
    // A device, a pipe or a link to nothing is written to, not replaced.
    let is_device = path
        .parent()
        .is_some_and(|folder| ["/dev", "/dev/fd", "/proc/self/fd"].iter().any(|it| folder == *it));
    if is_device || path.metadata().map_or(path.is_symlink(), |found| !found.is_file()) {
        return buffered(&mut File::create(path).map_err(cannot)?);
    }
    // A link stays one, and what it leads to is replaced.
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let mut file =
        tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(cannot)?;
    let value = buffered(&mut file)?;
    file.as_file().sync_data().and_then(|()| Ok(file.persist(path)?)).map_err(cannot)?;
    Ok(value)
}
