//! Lays the cell grid and the PME grid afresh, when a barostat has changed the box or a slab has grown thicker.

use glam::DVec3;
use meniscus_kernels::layout::Position;
use meniscus_kernels::layout::molecule::MAX_PME_EDGE;
use rayon::prelude::*;

use super::forces::electrostatics::box_thickness;
use super::solver::{MdSolver, stepper};
use crate::api::solver::Halt;

/// A mesh may grow to eight times its points, or to this many, which take 1.6 GB.
const MAX_PME_POINTS: f64 = 1e8;

impl MdSolver {
    /// Whether the mesh for the present box, or for a slab of this thickness, is within the limits.
    pub(super) fn pme_grid_within_limits(&self, thickness: f64) -> bool {
        let Some(coulomb) = self.model.electrostatics else { return true };
        let mesh = self.model.pme_grid_size(thickness);
        let first = coulomb.pme_grid_size(&self.initial_domain, box_thickness(&self.initial_domain));
        let points = |size: [u32; 3]| size.map(f64::from).iter().product::<f64>();
        mesh.iter().all(|&size| size <= MAX_PME_EDGE)
            && points(mesh) <= MAX_PME_POINTS.max(8.0 * points(first))
    }

    /// Moves the particles to a cell grid that suits the box, and so to a new stepper. `thickness` is that of a slab.
    pub(super) fn regrid(&mut self, thickness: f64) -> Result<(), Halt> {
        let (mut columns, msd_origins) = (self.backend.download()?.0, self.backend.msd_origins()?);
        let (model, old) = (&self.model, &self.mapping);
        let (mapping, occupancy) = self.pool.install(|| {
            let unwrapped = |(position, &image_flags): (&Position, _)| {
                let (point, image) = old.to_box(position.fixed, image_flags);
                point + model.domain.cell * DVec3::from(image.map(f64::from))
            };
            let points: Vec<_> = columns.positions.par_iter().zip(&columns.images).map(unwrapped).collect();
            let mut mapping = old.regridded(&model.domain, &points, model.cutoff);
            mapping.pme_grid_size = model.pme_grid_size(thickness);
            mapping.slab_thickness = thickness;
            (&mut columns.positions, &mut columns.images, &points).into_par_iter().for_each(
                |(position, image_flags, &point)| (position.fixed, *image_flags) = mapping.to_grid(point),
            );
            let list_radius = mapping.list_radius(model.cutoff);
            let occupancy = mapping.occupancy(&model.domain, &columns.positions, list_radius);
            (mapping, occupancy)
        });
        let mut renewed =
            stepper((model, &self.counts), (&mapping, occupancy, columns), self.device.clone(), &self.pool)
                .map_err(|error| Halt::Device(error.to_string()))?;
        if !msd_origins.is_empty() {
            let change = mapping.fixed_point_unit.inverse() * old.fixed_point_unit;
            let moved = |mark: &[i64; 3]| (change * DVec3::from(mark.map(|q| q as f64))).round().as_i64vec3();
            renewed
                .set_msd_origins(&msd_origins.iter().map(|mark| moved(mark).into()).collect::<Vec<_>>())?;
        }
        self.earlier_rebuilds += self.backend.rebuilds();
        (self.mapping, self.occupancy, self.backend) = (mapping, occupancy, renewed);
        Ok(())
    }
}
