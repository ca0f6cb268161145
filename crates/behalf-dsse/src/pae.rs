use behalf_digest::Digest;

/// The pre-authentication encoding of a payload: the bytes that a DSSE signature covers.
#[derive(Clone, Debug)]
pub struct Pae<'a> {
    prefix: String,
    payload: &'a [u8],
}

impl<'a> Pae<'a> {
    /// Frames `payload` without copying it.
    pub fn new(payload_type: &str, payload: &'a [u8]) -> Self {
        use std::fmt::Write;
        let mut prefix = String::with_capacity(payload_type.len() + 32);
        // Writing to a `String` cannot fail.
        let _ = write!(prefix, "DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len());
        Self { prefix, payload }
    }

    /// The encoding, as the pieces to join.
    pub fn parts(&self) -> [&[u8]; 2] {
        [self.prefix.as_bytes(), self.payload]
    }

    /// The encoding in one piece.
    pub fn to_vec(&self) -> Vec<u8> {
        self.parts().concat()
    }

    /// The SHA-256 of the encoding.
    pub fn digest(&self) -> Digest {
        Digest::of_parts(&self.parts())
    }
}
