//! XYZ, and extended XYZ as github.com/libAtoms/extxyz specifies it.
//!
//! The format states no units. Fluids are written in SI. Molecular runs in physical units are written in Å,
//! Å/fs and eV/Å, with `Time` in fs.

mod read;
mod write;

pub(super) use read::next_frame;
pub(super) use write::write;
