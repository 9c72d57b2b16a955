//! Geometry that every solver shares: the box, regions in it, lattices, and the torus that holds it.

mod domain;
mod folding;
mod lattice;
mod proximity;
mod region;
mod window;

pub(crate) use domain::{AXES, Domain, SIDES, Side};
pub(crate) use folding::{Crowding, Folding, MAX_EXTENT, unfold};
pub(crate) use lattice::Lattice;
pub(crate) use proximity::Proximity;
pub(crate) use region::{Region, Shape};
pub(crate) use window::Window;
