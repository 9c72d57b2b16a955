//! Makes a new cell grid and a new PME grid, when the old ones no longer suit the box or the atoms.
//!
//! A back end's buffers are sized by its grids, so the atoms move to a new back end.

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{MAX_PME_EDGE, ParticleColumns, Position};
use rayon::prelude::*;

use super::{GriddedAtoms, MdSystem};
use crate::api::solver::Halt;
use crate::md::backend::MdBackend;
use crate::md::forces::electrostatics::box_thickness;
use crate::ranks::Ranks;
use crate::space::{Domain, GridMapping};

/// A PME grid may grow to eight times its initial size or to this many points (1.2 GB), whichever is more.
const MAX_PME_POINTS: f64 = 1e8;

impl MdSystem {
    /// Whether the cell grid and the PME grid still suit a box that a barostat has scaled.
    pub(in crate::md) fn grids_suit_box(&self) -> bool {
        let Self { model, mapping, .. } = self;
        model
            .electrostatics
            .is_none_or(|coulomb| coulomb.pme_grid_suits(mapping.pme_grid_size, &model.domain))
            && mapping.cells_still_fit(&model.domain, model.cutoff)
    }

    /// Whether a PME grid for the current box would be within the limits. Here and below, `slab_thickness` is
    /// the extent of a slab's charges, and zero in any other box.
    pub(in crate::md) fn pme_grid_within_limits(&self, slab_thickness: f64) -> bool {
        let Some(coulomb) = self.model.electrostatics else { return true };
        let size = self.model.pme_grid_size(slab_thickness);
        let initial_size = coulomb.pme_grid_size(&self.initial_domain, box_thickness(&self.initial_domain));
        let points = |size: [u32; 3]| size.map(f64::from).iter().product::<f64>();
        size.iter().all(|&edge| edge <= MAX_PME_EDGE)
            && points(size) <= MAX_PME_POINTS.max(8.0 * points(initial_size))
    }

    /// Moves the atoms to grids that suit the current box.
    pub(in crate::md) fn regrid(&mut self, slab_thickness: f64) -> Result<(), Halt> {
        let columns = self.backend.download()?.0;
        let Self { mapping, model, .. } = &*self;
        let unwrapped = |(position, &grid_image): (&Position, _)| {
            let (point, image) = mapping.to_box(position.fixed, grid_image);
            point + model.domain.cell * DVec3::from(image.map(f64::from))
        };
        let points: Vec<_> =
            self.pool.install(|| columns.positions.par_iter().zip(&columns.images).map(unwrapped).collect());
        let atoms = self.on_new_grids(columns, &points, slab_thickness);
        drop(points);
        self.move_to(atoms, self.mapping.fixed_point_unit, |_| Ok(()))
    }

    /// Puts the atoms of `columns` at the unwrapped positions `points`, on new grids for the current box.
    pub(in crate::md) fn on_new_grids(
        &self,
        columns: ParticleColumns,
        points: &[DVec3],
        slab_thickness: f64,
    ) -> GriddedAtoms {
        let Self { ranks, model, mapping, .. } = self;
        self.pool.install(|| {
            let mut atoms =
                GriddedAtoms::regridded(ranks, &model.domain, model.cutoff, mapping, columns, points);
            atoms.mapping.pme_grid_size = model.pme_grid_size(slab_thickness);
            atoms.mapping.slab_thickness = slab_thickness;
            atoms
        })
    }

    /// Moves to a new back end on the same device, once `check` has accepted it. The origins of mean squared
    /// displacements come along: `old_unit` turns their fixed-point coordinates into lengths in the new box.
    pub(in crate::md) fn move_to(
        &mut self,
        atoms: GriddedAtoms,
        old_unit: DMat3,
        check: impl FnOnce(&mut dyn MdBackend) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let mut msd_origins = self.msd_origins()?;
        convert_origins(&mut msd_origins, old_unit, &atoms.mapping);
        self.replace_backend(atoms, self.device.clone(), |backend| {
            if !msd_origins.is_empty() {
                backend.set_msd_origins(&msd_origins)?;
            }
            check(backend)
        })
    }
}

/// Converts the origins of mean squared displacements from the fixed-point unit `old_unit` to that of a new mapping.
pub(in crate::md) fn convert_origins(origins: &mut [[i64; 3]], old_unit: DMat3, new: &GridMapping) {
    let change = new.fixed_point_unit.inverse() * old_unit;
    for origin in origins {
        *origin = (change * DVec3::from(origin.map(|fixed| fixed as f64))).round().as_i64vec3().into();
    }
}

impl GriddedAtoms {
    /// Puts the atoms of `columns` at the unwrapped positions `points`, on a new cell grid with the list radius of the
    /// `old` one.
    pub(in crate::md) fn regridded(
        ranks: &Ranks,
        domain: &Domain,
        cutoff: f64,
        old: &GridMapping,
        mut columns: ParticleColumns,
        points: &[DVec3],
    ) -> Self {
        let (sample, particles) = ranks.grid_sample(points, |index| columns.velocities[index].id);
        let mapping = old.regridded(domain, &sample, particles, cutoff);
        (&mut columns.positions, &mut columns.images, points)
            .into_par_iter()
            .for_each(|(position, image, &point)| (position.fixed, *image) = mapping.to_grid(point));
        let list_radius = mapping.list_radius(cutoff);
        Self::new(ranks, domain, mapping, list_radius, columns)
    }
}
