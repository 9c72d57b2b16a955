//! Reading and writing files: checkpoints, and the structure, trajectory, table and mesh formats of other
//! programs.

mod builtin_copper;
pub(crate) mod checkpoint;
pub(crate) mod files;
pub(crate) mod formats;
pub(crate) mod input;
pub(crate) mod structure;
pub(crate) mod structure_parts;
pub(crate) mod written_atoms;
