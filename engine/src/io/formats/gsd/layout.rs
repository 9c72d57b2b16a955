//! The constants and the index entry of GSD's file layer.

pub(in crate::io::formats) const MAGIC: [u8; 8] = 0x65DF_65DF_65DF_65DF_u64.to_le_bytes();
pub(super) const HEADER_BYTES: u64 = 256;
/// The list of names is allocated in units of this size. In version 1, each name takes one unit.
pub(super) const NAME_BYTES: u64 = 64;
pub(super) const ENTRY_BYTES: u64 = 32;

// GSD's codes for the data types that are read and written.
pub(super) const U8: u8 = 1;
pub(super) const U32: u8 = 3;
pub(super) const U64: u8 = 4;
pub(super) const I8: u8 = 5;
pub(super) const I32: u8 = 7;
pub(super) const F32: u8 = 9;
pub(super) const F64: u8 = 10;

/// An entry of the index, laid out as in the file. It locates one chunk.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct IndexEntry {
    pub frame: u64,
    pub rows: u64,
    /// The file offset of the chunk's data; 0 marks an unused entry.
    pub location: u64,
    pub columns: u32,
    /// The position of the chunk's name in the list of names.
    pub id: u16,
    pub data_type: u8,
    pub flags: u8,
}
