//! The arguments of the SPH kernels, and the checks that keep the kernels' indices in range.

use bytemuck::{Pod, Zeroable};

use crate::layout::fluid::{MAX_SURFACES, SIDES, SdfShape, SphObject, SphParams, StaticGeometry, kind};
use crate::layout::{Position, REMOVED, Velocity};

/// The second argument of the passes and of the other per-particle SPH kernels. Fields of type `u64` are
/// device addresses.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SphArguments {
    pub reductions: u64,
    pub loads: u64,
    pub objects: u64,
    pub object_lists: u64,
    pub contact_angles: u64,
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
const _: () = assert!(size_of::<SphArguments>() == 464 && size_of::<SphObject>() == 208);

/// Panics unless every boundary particle has one of the `sites`, which the kernels look up by id.
pub(super) fn check_particles(positions: &[Position], velocities: &[Velocity], sites: usize) {
    let has_site = |(position, velocity): (&Position, &Velocity)| {
        kind::is_fluid(position.kind) || position.kind == REMOVED || (velocity.id as usize) < sites
    };
    assert!(positions.iter().zip(velocities).all(has_site), "a boundary particle has no site");
}

/// Panics unless every index in the geometry is in range.
pub(super) fn check_geometry(geometry: &StaticGeometry) {
    let owners = geometry.boundary_sites.iter().map(|site| site.owner);
    let mut solids = owners.chain(geometry.junctions.iter().map(|junction| junction.solid));
    assert!(
        solids.all(|solid| (solid as usize) < geometry.load_count),
        "the kernels would write past the loads"
    );
    assert_eq!(geometry.contact_angles.len(), MAX_SURFACES, "a contact angle for each surface");
}

/// Panics unless `lists` has a list for each cell of the object grid, and they name only objects with loads.
pub(super) fn check_lists(params: &SphParams, lists: &[u32]) {
    let cells = params.object_grid.cell_count();
    let (starts, entries) = lists.split_at(cells + 1);
    assert!(
        cells > 0
            && starts.iter().all(|&start| (starts.len()..=lists.len()).contains(&(start as usize)))
            && entries.iter().all(|&object| object < params.first_tool),
        "the kernels would read past the lists of objects"
    );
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
