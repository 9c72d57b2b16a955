//! GSD files of the `hoomd` schema (gsd.readthedocs.io, "File layer" and "HOOMD Schema").
//!
//! A file has a header, a list of names, an index and data. A *chunk* is a named two-dimensional array that
//! belongs to one frame, and the index has an entry for each. Versions 1 and 2 are read, and 2 is written.
//! The format states no units; runs in physical units write nm, ps and g/mol.

mod layout;
mod read;
mod write;

pub(super) use layout::MAGIC;
pub(super) use read::GsdIndex;
pub(super) use write::{append, rewind};
