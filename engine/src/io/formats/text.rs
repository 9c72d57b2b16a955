//! Opens input files as bytes or as UTF-8 text, decompressing those named `.gz`, `.bz2` or `.xz`.

use std::io::{self, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::base::diagnostic::Diagnostic;
use crate::base::text::bytes;
use crate::io::input::open_stored;

/// Guards against decompression bombs: a file may expand to this many times its size.
/// Text full of coordinates expands 3 to 30 times.
const MAX_EXPANSION: u64 = 100;
/// Any file may expand to this many bytes, because a perfect lattice compresses very well.
const MIN_EXPANSION_LIMIT: u64 = 256_000_000;
/// The memory limit of the xz decoder, in KiB. The strongest preset of `xz` has a dictionary of 64 MiB.
const MAX_XZ_MEMORY: u32 = 256 << 10;

/// The last extension of a path, in lower case. Empty if there is none.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn is_compressed(path: &Path) -> bool {
    ["gz", "bz2", "xz"].contains(&&*extension(path))
}

/// The file's name without the extension of its compression, such as `a.xyz` for `runs/a.xyz.gz`.
pub(crate) fn uncompressed_name(path: &Path) -> &Path {
    Path::new(if is_compressed(path) { path.file_stem() } else { path.file_name() }.unwrap_or_default())
}

/// The file's bytes, decompressed.
pub(super) fn open_bytes(path: &Path) -> Result<Box<dyn Read>, Diagnostic> {
    let file = open_stored(path)?;
    let size = path.metadata().map_or(0, |metadata| metadata.len());
    let decoder: Box<dyn Read> = match &*extension(path) {
        "gz" => Box::new(flate2::read::MultiGzDecoder::new(file)),
        "bz2" => Box::new(bzip2::read::MultiBzDecoder::new(file)),
        "xz" => Box::new(lzma_rust2::XzReader::new_mem_limit(BufReader::new(file), true, MAX_XZ_MEMORY)),
        _ => return Ok(file),
    };
    let limit = size.saturating_mul(MAX_EXPANSION).max(MIN_EXPANSION_LIMIT);
    Ok(Box::new(LimitedDecoder { decoder, count: 0, limit }))
}

/// The file's text as UTF-8. An invalid byte, as in a Latin-1 comment, becomes U+FFFD.
pub(crate) fn open_text(path: &Path) -> Result<impl Read + use<>, Diagnostic> {
    Ok(decode(open_bytes(path)?))
}

/// Converts text to UTF-8 without a byte-order mark. UTF-16 is recognized by its mark.
pub(super) fn decode<R: Read>(source: R) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build(source)
}

/// The error for a file that could be opened but not read.
pub(super) fn read_error(name: impl std::fmt::Display, error: &io::Error) -> Diagnostic {
    let help = if error.kind() == io::ErrorKind::FileTooLarge {
        "decompress it first, and use the plain file"
    } else {
        "check that the file is complete, and that its extension names its format"
    };
    Diagnostic::new(format!("cannot read {name}: {error}"), help)
}

/// Fails once a decoder has produced more than `limit` bytes.
struct LimitedDecoder {
    decoder: Box<dyn Read>,
    count: u64,
    limit: u64,
}

impl Read for LimitedDecoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer).map_err(|error| {
            io::Error::other(format!("the compressed data is damaged or truncated ({error})"))
        })?;
        self.count += length as u64;
        if self.count > self.limit {
            let limit = bytes(self.limit as f64);
            let message = format!("it expands to more than {limit}, the limit for a file of its size");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        Ok(length)
    }
}
