//! AMBER's files, as ambermd.org/FileFormats.php describes them. Lengths are in Å and energies in kcal/mol.

mod netcdf;
mod prmtop;
mod restart;
mod sections;
mod water;

pub(super) use netcdf::read as read_netcdf;
pub(super) use prmtop::read as read_topology;
pub(super) use restart::read as read_restart;

/// AMBER's velocities are in Å per 1/20.455 ps.
const VELOCITY_UNIT: f64 = 20.455;
