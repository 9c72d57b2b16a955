//! LAMMPS data files, as docs.lammps.org/read_data.html describes them.

mod bonded;
mod coefficients;
mod comments;
mod force_field;
mod pairs;
mod read;
mod write;

pub(crate) use coefficients::styles;
pub(crate) use force_field::LammpsForceField;
pub(crate) use read::ATOM_STYLES;
pub(super) use read::read;
pub(super) use write::write;
