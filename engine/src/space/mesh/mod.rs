//! Triangle meshes: their repair, and their signed distance field on a grid.

mod bvh;
mod distance_grid;
mod field_from_mesh;
mod indexed;
mod interior;
pub(crate) mod polygon;
mod rays;
mod repair;
mod thin_walls;
mod triangle;

pub(crate) use distance_grid::DistanceGrid;
pub use distance_grid::Thickening;
pub use indexed::IndexedMesh;
pub(crate) use indexed::normals;
pub use interior::MeshInterior;
pub(crate) use repair::TriangleMesh;
pub(crate) use thin_walls::{WallSurroundings, kept_skin};
pub(crate) use triangle::{Triangle, area, bounds};
