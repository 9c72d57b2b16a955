//! Sets up a molecular system: from a checked model to initial positions and velocities.
//!
//! `initial_state.rs` runs the steps, in this order:
//!
//! 1. `placement.rs` places the atoms of each fill, on a lattice (`lattice.rs`), at random
//!    (`random_insertion.rs`) or as molecules (`molecules.rs`).
//! 2. `initial_constraints.rs` moves the atoms of each constraint cluster onto its constraints.
//! 3. `overlap_check.rs` rejects positions that could only blow up.
//! 4. `velocities.rs` draws or imports the velocities.
//!
//! Several ranks place lattices together, a part each, and `nearby_atoms.rs` lets them test against each other's atoms.
//! `memory_estimate.rs` predicts the memory that the system needs before any of that is done.

mod excluded_volume;
mod fill_size;
mod initial_constraints;
pub(crate) mod initial_state;
mod lattice;
mod lattice_fit;
mod mechanics_check;
pub(crate) mod memory_estimate;
mod molecules;
mod nearby_atoms;
mod overlap_check;
mod overlap_removal;
mod overlap_springs;
mod placed_atoms;
mod placement;
mod random_insertion;
mod velocities;
mod velocity_shuffle;

pub(super) use initial_constraints::apply_initial_constraints;
pub(super) use overlap_check::check_overlaps;
pub(super) use placed_atoms::PlacedAtoms;
pub(super) use placement::{place_atoms, place_atoms_on};
pub(super) use velocities::{VelocityDraw, draw_maxwell_boltzmann, initial_velocities};
