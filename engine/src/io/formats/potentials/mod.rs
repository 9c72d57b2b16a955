//! Reads the files of many-body potentials, as LAMMPS and the NIST repository distribute them. The numbers are
//! returned as the file has them: lengths in Å, and energies in eV unless its first line says otherwise.

pub(crate) mod eam;
pub(crate) mod triplets;
mod variants;
