//! DCD trajectories, as CHARMM, X-PLOR, NAMD, OpenMM and LAMMPS write them. Lengths are in Å.
//!
//! The file is a series of Fortran records, each with its length (the *marker*) before and after it, in the
//! byte order of the machine that wrote it. The first is the *control record*: `CORD` and 20 words of 32
//! bits. It gives one time interval for all frames. Fixed atoms are stored in the first frame only.

mod layout;
mod read;
mod write;

pub(super) use read::DcdIndex;
pub(super) use write::{append, rewind};
