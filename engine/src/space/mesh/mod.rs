//! Triangle meshes: their repair, and their signed distance field on a grid.

mod bvh;
mod distance_grid;
mod rays;
mod repair;
mod thin_walls;
mod triangle;

pub(crate) use distance_grid::DistanceGrid;
pub(crate) use repair::TriangleMesh;
pub use thin_walls::Thickening;
pub(crate) use thin_walls::{WallSurroundings, kept_skin};
pub(crate) use triangle::{Triangle, area, bounds};
