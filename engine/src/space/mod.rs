//! Geometry that all solvers share: the box, its mapping to the cell grid, regions, lattices and meshes.

mod clipped_region;
mod domain;
pub(crate) mod flood;
mod grid_mapping;
pub(crate) mod lattice;
mod local_structure;
pub(crate) mod mesh;
mod occupancy;
pub(crate) mod orientation;
mod region;
mod spatial_hash;
pub(crate) mod voronoi;

pub(crate) use clipped_region::ClippedRegion;
pub(crate) use domain::{AXES, BoundaryKind, Domain, SIDES};
pub(crate) use grid_mapping::{GridMapping, MAX_EXTENT, unwrap_fixed, wrap_fixed};
pub(crate) use lattice::Lattice;
pub(crate) use local_structure::NearestNeighbors;
pub(crate) use occupancy::Occupancy;
pub(crate) use region::{Region, RegionShape};
pub(crate) use spatial_hash::SpatialHash;
