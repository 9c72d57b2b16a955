//! The constants of the XTC format that reading and writing share.

/// The first word of a frame: 1995, or 2023 for a huge frame, whose compressed length takes 64 bits.
pub(super) const MAGIC: [u32; 2] = [1995, 2023];
/// A frame of up to this many atoms stores plain floats.
pub(super) const MAX_UNCOMPRESSED_ATOMS: u64 = 9;
