//! Keeps frozen solids rigid under a barostat.
//!
//! A *solid* is a cluster of frozen atoms that are linked by gaps of at most about two diameters. An atom's
//! *arm* is its offset from the center of its solid. When the box changes, each center keeps its fractional
//! coordinates and each atom keeps its arm. The pressure that resists such a change excludes the virial of
//! the arms, as the molecular pressure of rigid bodies does.
//!
//! A solid that touches its own periodic image fixes the box along that axis, so a barostat there is refused.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::ParticleColumns;

use crate::base::diagnostic::{Diagnostic, Key};
use crate::md::model::MdModel;
use crate::ranks::Ranks;
use crate::space::{AXES, Domain, GridMapping, SpatialHash};

/// The largest gap within a solid, in diameters of the largest atoms.
const LINK_DIAMETERS: f64 = 2.0;

#[derive(Clone, Default)]
pub struct FrozenSolids {
    /// The ids of the frozen atoms, ascending.
    pub(in crate::md) ids: Vec<u32>,
    /// For each of those atoms, the center of its solid in fractional coordinates.
    pub(in crate::md) centers: Vec<[f64; 3]>,
    pub(in crate::md) arms: Vec<[f64; 3]>,
    /// A bit for each Cartesian axis along which a solid touches its own image. That solid's arms are zero
    /// along the axis.
    pub(in crate::md) spanned_axes: u32,
}

impl FrozenSolids {
    /// Groups frozen atoms into solids. `atoms` gives their ids, ascending, and their unwrapped positions.
    pub(crate) fn find(
        model: &MdModel,
        domain: &Domain,
        atoms: impl Iterator<Item = (usize, DVec3)>,
    ) -> Self {
        let (ids, points): (Vec<_>, Vec<_>) = atoms.map(|(id, point)| (id as u32, point)).unzip();
        let link = model.largest_diameter().map_or(model.cutoff, |diameter| LINK_DIAMETERS * diameter);
        let link = link.min(domain.narrowest_periodic().map_or(f64::INFINITY, |narrowest| narrowest.1 / 2.0));
        let near = SpatialHash::new(domain, link, &points, 0);
        // Each atom's offset from the first atom of its solid, found by walking along the links.
        let mut offsets = vec![None; points.len()];
        let mut arms = vec![DVec3::ZERO; points.len()];
        let mut spanned_axes = 0;
        for first in 0..points.len() {
            if offsets[first].is_some() {
                continue;
            }
            offsets[first] = Some(DVec3::ZERO);
            let mut solid = vec![(first, DVec3::ZERO)];
            let mut next = 0;
            let mut spanned = glam::BVec3::FALSE;
            while let Some(&(atom, offset)) = solid.get(next) {
                for (other, _) in near.candidates_near(&points, points[atom]).filter(|found| found.1 < link) {
                    let reached = offset + domain.minimum_image(points[other] - points[atom]);
                    match offsets[other] {
                        Some(known) => spanned |= (reached - known).abs().cmpgt(DVec3::splat(1e-3 * link)),
                        None => {
                            offsets[other] = Some(reached);
                            solid.push((other, reached));
                        }
                    }
                }
                next += 1;
            }
            let center = solid.iter().map(|atom| atom.1).sum::<DVec3>() / solid.len() as f64;
            solid.iter().for_each(|&(atom, offset)| {
                arms[atom] = DVec3::select(spanned, DVec3::ZERO, offset - center)
            });
            spanned_axes |= spanned.bitmask();
        }
        let centers =
            points.iter().zip(&arms).map(|(point, arm)| domain.fractional(point - arm).into()).collect();
        Self { ids, centers, arms: arms.into_iter().map(Into::into).collect(), spanned_axes }
    }

    /// The same, where each rank gives some of the atoms, in any order. Every rank gets all solids.
    pub(crate) fn gather(
        model: &MdModel,
        domain: &Domain,
        ranks: &Ranks,
        atoms: impl Iterator<Item = (usize, DVec3)>,
    ) -> Self {
        let mut atoms = ranks.concat(atoms.map(|(id, point)| point.extend(id as f64).to_array()).collect());
        atoms.sort_unstable_by(|a, b| a[3].total_cmp(&b[3]));
        Self::find(model, domain, atoms.iter().map(|atom| (atom[3] as usize, DVec3::from_slice(atom))))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.centers.len() == self.ids.len() && self.arms.len() == self.ids.len()
    }

    /// Refuses a barostat that would strain a solid, in any stage from `first` on.
    pub(crate) fn check(&self, model: &MdModel, first: usize) -> Result<(), Diagnostic> {
        let is_spanned = |axis: &usize| self.spanned_axes >> axis & 1 == 1;
        for (index, stage) in model.stages.iter().enumerate().skip(first) {
            let Some(barostat) = stage.barostat else { continue };
            let Some(axis) =
                (0..3).filter(is_spanned).find(|&axis| barostat.target.pressures[axis].is_some())
            else {
                continue;
            };
            let help = match (0..model.domain.dimensions).rfind(|axis| !is_spanned(axis)) {
                Some(free) => {
                    format!("give a pressure only across it, as in `pressure = {{ {} = … }}`", AXES[free])
                }
                None => "remove the barostat, or let the solid move".into(),
            };
            let message = format!(
                "frozen atoms form a solid that spans the box along {}, and the barostat would strain it",
                AXES[axis]
            );
            return Err(Key::new("stage")
                .join(index)
                .join("barostat")
                .join("pressure")
                .diagnostic(message, help));
        }
        Ok(())
    }

    /// The diagonal of Σ arm ⊗ force over the frozen atoms, which is subtracted from the virial.
    pub(crate) fn arm_virial(&self, columns: &ParticleColumns, forces: &[[f32; 4]]) -> DVec3 {
        let atoms = columns.positions.iter().zip(&columns.velocities).zip(forces);
        let parts = atoms.filter(|atom| atom.0.0.is_frozen()).filter_map(|((_, stored), force)| {
            let arm = DVec3::from(self.arms[self.ids.binary_search(&stored.id).ok()?]);
            Some(arm * Vec3::from_slice(force).as_dvec3())
        });
        parts.sum()
    }

    /// Moves the frozen atoms so that each solid has its own shape again after the box has changed.
    pub(crate) fn reposition(&self, domain: &Domain, mapping: &GridMapping, columns: &mut ParticleColumns) {
        let atoms = columns.positions.iter_mut().zip(&mut columns.images).zip(&columns.velocities);
        for ((position, image_flags), stored) in atoms.filter(|atom| atom.0.0.is_frozen()) {
            let Ok(k) = self.ids.binary_search(&stored.id) else { continue };
            let point =
                domain.origin + domain.cell * DVec3::from(self.centers[k]) + DVec3::from(self.arms[k]);
            (position.fixed, *image_flags) = mapping.to_grid(point);
        }
    }
}
