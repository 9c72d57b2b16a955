//! The arguments of the SPH kernels, and the checks that keep the kernels' indices in range.

use bytemuck::{Pod, Zeroable};

use crate::layout::fluid::{SIDES, SdfShape, SphObject, SphParams, kind};
use crate::layout::{Position, REMOVED, Velocity};

/// The second argument of the passes and of the other per-particle SPH kernels. Fields of type `u64` are
/// device addresses.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SphArguments {
    pub reductions: u64,
    pub objects: u64,
    pub boundary_sites: u64,
    pub junctions: u64,
    pub distances: u64,
    pub displacement_bounds: u64,
    pub transport: u64,
    pub kicked_velocity: u64,
    pub params: SphParams,
    /// The planes of the box's sides: see [`SphObject::plane`].
    pub sides: [[f32; 4]; SIDES],
    pub junction_count: u32,
}
const _: () = assert!(size_of::<SphArguments>() == 392 && size_of::<SphObject>() == 196);

/// Panics unless every boundary particle has one of the `sites`, which the kernels look up by id.
pub(super) fn check_particles(positions: &[Position], velocities: &[Velocity], sites: usize) {
    let has_site = |(position, velocity): (&Position, &Velocity)| {
        kind::is_fluid(position.kind) || position.kind == REMOVED || (velocity.id as usize) < sites
    };
    assert!(positions.iter().zip(velocities).all(has_site), "a boundary particle has no site");
}

/// Panics unless `params` counts the objects correctly, and each distance grid lies within the `distances`.
pub(super) fn check_objects(params: &SphParams, objects: &[SphObject], distances: usize) {
    assert!(
        params.object_count as usize == objects.len() && params.first_tool <= params.object_count,
        "the kernels would read past the objects"
    );
    for shape in objects.iter().map(|object| &object.shape).filter(|shape| shape.kind == SdfShape::GRID) {
        let nodes: u128 = shape.nodes.iter().map(|&count| u128::from(count)).product();
        assert!(
            shape.nodes.iter().all(|&count| count >= 2)
                && u128::from(shape.first_node) + nodes <= distances as u128,
            "the kernels would read past the distance grids"
        );
    }
}
