//! How much input is too much. Each limit lies well above any real dump.

use std::cell::Cell;
use std::io::{self, Read};

use indicatif::HumanBytes;

/// What one file or archive may hold, unpacked.
const FILE_BYTES: u64 = 16 << 30;
/// One YAML document, such as a whole list, or one JSON value. It is held in memory.
pub const DOCUMENT_BYTES: usize = 3 << 30;
/// Maps and lists inside one another.
pub const DEPTH: usize = 100;
/// How many times its own size a compressed file may unpack to, beyond `FREE_EXPANSION` bytes.
const EXPANSION: u64 = 500;
const FREE_EXPANSION: u64 = 64 << 20;

/// What the decoder of an `.xz` file may allocate. `xz -9` needs 65 MiB.
pub const XZ_MEMORY_KIB: u32 = 512 << 10;

fn too_large(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

/// Whether reading failed at a limit on size, and not at a fault in one file.
pub fn is_exceeded(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::FileTooLarge)
}

pub fn check_file_size(bytes: u64) -> io::Result<()> {
    if bytes > FILE_BYTES {
        return Err(too_large(format!("it holds more than the limit of {}", HumanBytes(FILE_BYTES))));
    }
    Ok(())
}

/// The content of a file, which fails as soon as it is past a limit.
pub struct Bounded<'a, R> {
    content: R,
    /// May start above 0, where several files count towards one limit.
    pub unpacked: u64,
    /// How much of the file itself has been read.
    packed: &'a Cell<u64>,
}

impl<'a, R> Bounded<'a, R> {
    pub fn new(content: R, packed: &'a Cell<u64>) -> Self {
        Self { content, unpacked: 0, packed }
    }
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.unpacked += count as u64;
        check_file_size(self.unpacked)?;
        if self.unpacked > FREE_EXPANSION + self.packed.get() * EXPANSION {
            return Err(too_large(format!(
                "it unpacks to more than the limit of {EXPANSION} times its size"
            )));
        }
        Ok(count)
    }
}
