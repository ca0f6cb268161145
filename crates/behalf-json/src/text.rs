use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Reads a text file as users save it: a byte-order mark is dropped, and UTF-16 that has one
/// becomes UTF-8. All other bytes pass untouched, so invalid UTF-8 is never repaired.
pub fn as_utf8<R: Read>(file: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}
