//! Readers and writers of the file formats of other programs. A reader returns the file's own numbers, and
//! the scene's import converts their units.
//!
//! The files depend on each other in one direction, in three layers:
//!
//! 1. What formats share: the [`Format`] enum, and the means to read (`text`, `lines`, `delimited`, `binary`)
//!    and to write (`output`, `aligned_frame`).
//! 2. One module for each format.
//! 3. The dispatch on the format: `reader` for one frame, `topology_reader` for a force field,
//!    `trajectory_reader` for playback, and `writer`.

mod aligned_frame;
mod amber;
mod binary;
mod checkpoint_import;
pub(crate) mod columns;
pub(crate) mod csv_table;
mod dcd;
mod delimited;
mod describe;
mod dump;
pub(crate) mod elements;
mod force_field;
mod format;
pub(crate) mod free_surface;
mod gro;
mod gromacs;
mod gsd;
mod lammps;
mod lines;
pub(crate) mod mesh_file;
mod openmm;
mod output;
pub(crate) mod pair_table;
mod pdb;
pub(crate) mod potentials;
mod reader;
mod surface_pressure;
mod text;
mod topology_reader;
pub(crate) mod trajectory_reader;
pub mod vtk;
mod writer;
mod xtc;
mod xyz;

pub use describe::describe;
pub(crate) use force_field::{FileBarostat, ForceFieldFile};
pub use format::Format;
pub(crate) use gromacs::read_index_file;
pub(crate) use lammps::{ATOM_STYLES, LammpsForceField, styles as lammps_styles};
pub use output::WriterState;
pub(crate) use reader::{ReadOptions, read};
pub(crate) use text::{open_text, uncompressed_name};
pub(crate) use topology_reader::{TopologyOptions, read_topology};
pub use writer::EncodedFrame;
