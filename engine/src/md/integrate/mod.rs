//! How the atoms move: the integrator, and everything else that changes positions, velocities or the box.
//!
//! The CPU back end runs `verlet` and `thermostat` inside every step. With bonds or charges, constrained or
//! not, `rattle` drives `verlet`. The GPU has twins of all three in `kernels/cuda/md/`. The rest runs on the
//! host between batches of steps, and is the same for every back end.

pub(crate) mod barostat;
pub(super) mod box_change;
pub(super) mod box_relaxation;
pub(super) mod cell_rescaling;
pub(super) mod compressibility;
pub(super) mod fire;
pub(super) mod flow;
pub(super) mod frozen;
pub(super) mod minimizer;
pub(crate) mod rattle;
pub(super) mod stage;
pub(crate) mod thermostat;
pub(super) mod tool;
pub(crate) mod verlet;
