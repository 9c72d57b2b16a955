//! Triangle meshes: their repair, and their signed distance field on a grid.

mod bvh;
mod distance_grid;
mod rays;
mod repair;

pub(crate) use distance_grid::DistanceGrid;
pub(crate) use repair::{Triangle, TriangleMesh, area, bounds};
