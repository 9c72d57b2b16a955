//! What ParaView is given besides a fluid's particles: the pressure on the surfaces of solids, and the free surface.

use glam::{DMat3, DVec3};
use rayon::prelude::*;
use splashsurf_lib::nalgebra::Vector3;
use splashsurf_lib::{Parameters, reconstruct_surface};

use crate::api::frame::{FluidScales, Frame, SolidSurface};
use crate::space::mesh::IndexedMesh;
use crate::space::{BoundaryKind, Domain, SpatialHash};

/// The pressure on a surface is a mean over the fluid within this many spacings.
const SAMPLING_RADIUS: f64 = 3.0;
/// The free surface is a level of the particles' smoothed volume fraction: the radius of the smoothing and the edge
/// of the marching cubes, in spacings, and that level. With these it encloses the fluid's volume.
const SMOOTHING_RADIUS: f64 = 2.0;
const CUBE_EDGE: f64 = 0.5;
const SURFACE_LEVEL: f64 = 0.6;

/// The points of a surface, in the world.
pub(super) fn placed_points(surface: &SolidSurface) -> impl Iterator<Item = DVec3> {
    surface.mesh.points.iter().map(|&point| surface.position + surface.rotation * point)
}

/// The pressure at each point of the frame's solids, in order. A cloth has that on its front minus that on its back.
pub(super) fn surface_pressures(frame: &Frame) -> Vec<f64> {
    let (Some(FluidScales { spacing, weight }), Some(cell)) = (frame.fluid, frame.cell) else {
        return vec![0.0; frame.solids.iter().map(|surface| surface.mesh.points.len()).sum()];
    };
    let sides = frame
        .periodic
        .map(|is_periodic| [if is_periodic { BoundaryKind::Periodic } else { BoundaryKind::Open }; 2]);
    let domain = Domain::new(
        3 - usize::from(frame.is_flat),
        frame.origin.into(),
        DMat3::from_cols_array_2d(&cell),
        sides,
        true,
    );
    let radius = (SAMPLING_RADIUS * spacing)
        .min(domain.narrowest_periodic().map_or(f64::INFINITY, |narrowest| narrowest.1 / 2.0));
    let of_surface = |surface: &SolidSurface| {
        let normals = surface.mesh.normals().into_iter().map(|normal| surface.rotation * normal);
        placed_points(surface)
            .zip(normals)
            .map(|(point, normal)| (point, normal, surface.is_sheet))
            .collect::<Vec<_>>()
    };
    let points: Vec<_> = frame.solids.iter().flat_map(of_surface).collect();
    // For the front of each point and for its back: the sums of the weights, the pressures and the extrapolated ones.
    // The sides are kept apart, because the fluid behind a thin wall has another pressure.
    let mut sums = vec![[DVec3::ZERO; 2]; points.len()];
    for (_, piece) in frame.pieces() {
        let particles: &[DVec3] = bytemuck::cast_slice(&piece.positions);
        let Some(pressures) = piece.field("pressure") else { break };
        let hash = SpatialHash::new(&domain, radius, particles, 0);
        (&points, &mut sums).into_par_iter().for_each(|(&(point, normal, _), sums)| {
            let mut near: Vec<_> =
                hash.candidates_near(particles, point).filter(|near| near.1 < radius).collect();
            near.sort_unstable_by_key(|near| near.0);
            near.dedup_by_key(|near| near.0);
            for (particle, distance) in near {
                let offset = domain.minimum_image(point - particles[particle]);
                let terms = DVec3::new(1.0, pressures[particle], pressures[particle] + weight.dot(offset));
                for (sum, normal) in sums.iter_mut().zip([normal, -normal]) {
                    *sum += f64::from(offset.dot(normal) <= 0.0) * (1.0 - distance / radius).powi(2) * terms;
                }
            }
        });
    }
    // Above the waterline the extrapolation would give a suction that the fluid does not have.
    let mean = |DVec3 { x: total, y: own, z: extrapolated }| {
        if total > 0.0 { extrapolated.max(own.min(0.0)) / total } else { 0.0 }
    };
    points
        .iter()
        .zip(sums)
        .map(|(&(.., is_sheet), [front, back])| mean(front) - if is_sheet { mean(back) } else { 0.0 })
        .collect()
}

/// A closed mesh around the fluid. In two dimensions it is a slab, four spacings thick.
pub(super) fn free_surface(frame: &Frame) -> Result<IndexedMesh, String> {
    let Some(FluidScales { spacing, .. }) = frame.fluid.filter(|_| frame.count() > 0) else {
        return Ok(IndexedMesh::default());
    };
    let layers: &[f64] = if frame.is_flat { &[-1.5, -0.5, 0.5, 1.5] } else { &[0.0] };
    let origin = DVec3::from(frame.origin);
    let in_spacings = |&position: &[f64; 3], layer: f64| {
        Vector3::from(((DVec3::from(position) - origin) / spacing + DVec3::Z * layer).as_vec3().to_array())
    };
    let mut particles = Vec::new();
    for &layer in layers {
        frame.pieces().for_each(|(_, piece)| {
            particles.extend(piece.positions.iter().map(|position| in_spacings(position, layer)))
        });
    }
    let parameters = Parameters {
        iso_surface_threshold: SURFACE_LEVEL as f32,
        ..Parameters::new(0.5, SMOOTHING_RADIUS as f32, CUBE_EDGE as f32)
    };
    let mesh =
        reconstruct_surface::<i64, f32>(&particles, &parameters).map_err(|error| error.to_string())?.mesh;
    // The order of the vertices and the triangles depends on the threads, so both are sorted.
    let points: Vec<_> = mesh
        .vertices
        .iter()
        .map(|vertex| origin + DVec3::new(vertex.x.into(), vertex.y.into(), vertex.z.into()) * spacing)
        .collect();
    let mut order: Vec<_> = (0..points.len()).collect();
    order.par_sort_by(|&a, &b| {
        points[a].to_array().partial_cmp(&points[b].to_array()).expect("vertices are finite")
    });
    let mut ranks = vec![0; points.len()];
    order.iter().zip(0..).for_each(|(&vertex, rank)| ranks[vertex] = rank);
    let mut triangles: Vec<_> =
        mesh.triangles.iter().map(|triangle| triangle.map(|vertex| ranks[vertex])).collect();
    triangles.par_sort_unstable();
    Ok(IndexedMesh {
        points: order.into_iter().map(|vertex| points[vertex]).collect(),
        triangles,
        segments: Vec::new(),
    })
}
