//! Checks every index that the host gives a GPU for a fluid, since the kernels do not.

use crate::layout::fluid::{MAX_SURFACES, SdfShape, SphObject, SphParams, StaticGeometry, kind};
use crate::layout::{Position, REMOVED, Velocity};

/// Panics unless every boundary particle has one of the `sites`, which the kernels look up by id.
pub(crate) fn check_particles(positions: &[Position], velocities: &[Velocity], sites: usize) {
    let has_site = |(position, velocity): (&Position, &Velocity)| {
        kind::is_fluid(position.kind) || position.kind == REMOVED || (velocity.id as usize) < sites
    };
    assert!(positions.iter().zip(velocities).all(has_site), "a boundary particle has no site");
}

/// Panics unless every index in the geometry is in range.
pub(crate) fn check_geometry(geometry: &StaticGeometry) {
    let owners = geometry.boundary_sites.iter().map(|site| site.owner);
    let mut solids = owners.chain(geometry.junctions.iter().map(|junction| junction.solid));
    assert!(
        solids.all(|solid| (solid as usize) < geometry.load_count),
        "the kernels would write past the loads"
    );
    assert_eq!(geometry.contact_angles.len(), MAX_SURFACES, "a contact angle for each surface");
}

/// Panics unless `lists` has a list for each cell of the object grid, and they name only objects with loads.
pub(crate) fn check_lists(params: &SphParams, lists: &[u32]) {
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
pub(crate) fn check_objects(params: &SphParams, objects: &[SphObject], distances: usize) {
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
