//! The fluid's pressure on the surfaces of solids, for ParaView.

use glam::{DMat3, DVec3};
use rayon::prelude::*;

use crate::api::frame::{FluidScales, Frame, SolidSurface};
use crate::space::{BoundaryKind, Domain, SpatialHash};

/// The pressure on a surface is a mean over the fluid within this many spacings.
const SAMPLING_RADIUS: f64 = 3.0;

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
