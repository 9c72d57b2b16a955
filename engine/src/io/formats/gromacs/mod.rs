//! GROMACS topologies (`.top` and the `.itp` files that they include) and index files (`.ndx`), as its
//! reference manual describes them under "Topologies". Lengths are in nm and energies in kJ/mol.
//!
//! `preprocessor.rs` yields the lines, `parameters.rs` collects the force field's tables, `molecule.rs`
//! builds one molecule type from them, and `system.rs` repeats the molecules.

mod index;
mod molecule;
mod parameters;
mod preprocessor;
mod styles;
mod system;

pub(crate) use index::read as read_index_file;
pub(super) use system::read as read_topology;
