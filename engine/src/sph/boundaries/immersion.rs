//! How a free body lies in the fluid, from which its buoyancy is corrected.
//!
//! The pair forces on a deep body are large and nearly cancel. What remains of them depends on how the
//! particles happen to lie, and can exceed the net weight of a body that is almost neutral. So while fluid
//! surrounds a body, the ambient hydrostatic pressure is left out of those forces, and Archimedes' force is
//! added instead.
//!
//! The same sums give the pressure of the water that would seep into the body's contacts, where no particle fits.
//! That pressure does work whenever a gap opens and particles jump in. Inside a dense heap this would keep the bodies
//! moving for ever, so it fades out for those that others enclose.

use glam::DVec3;
use meniscus_kernels::layout::fluid::{FixedLoad, SIDES, SphReductions};

use super::particles::{WettedSums, solid_cut_cells, wetted_sums};
use crate::bodies::shape::CutCell;
use crate::sph::model::{Mobility, SphModel};

/// The wetted share of a body's surface from which it starts to count as submerged, and at which it does so
/// fully. Disorder alone leaves a few percent dry.
const WETTED_SHARES: [f64; 2] = [0.8, 0.9];
const LEAST_DRY_SHARE: f64 = 0.05;
/// The share of the wetted surface that must be near the free surface for a body to count as floating.
const NEAR_SURFACE_SHARE: f64 = 0.1;
/// The share of a body's wetted surface that is in open water, from which it starts to count as open, and at which it
/// does so fully.
const OPEN_SHARES: [f64; 2] = [0.3, 0.6];
/// The fraction by which the seepage pressure moves towards that of the open water in each step.
const SEEPAGE_RELAXATION: f64 = 0.1;

/// A body's place in a heap: see [`super::heaps`].
#[derive(Clone, Copy)]
pub(crate) struct HeapMember {
    /// The lowest index of the heap's bodies.
    pub heap: usize,
    /// Whether its seepage pressure is positive on all of the body.
    pub is_deep: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Immersion {
    /// The body's true volume, and what thickening added to it.
    pub volume: f64,
    pub added_volume: f64,
    /// [`FixedLoad::wetted`] if fluid surrounded the body, without the fixed-point scale.
    pub whole_surface: f64,
    /// The share of that surface which thickening left where it is.
    pub true_share: f64,
    /// That sum in the last step, likewise.
    pub wetted: f64,
    /// The values of the same names in [`meniscus_kernels::layout::fluid::SphObject`].
    pub submergence: f64,
    pub ambient_pressure: f64,
    pub openness: f64,
    /// A body with no `openness` gets this from [`super::seepage`]. `None` if no water reaches the body.
    pub seepage_pressure: Option<f64>,
    pub holds_water_back: bool,
    pub heap: Option<HeapMember>,
    /// The body's share of its heap's shortfall.
    pub heap_force: DVec3,
}

fn ramp(x: f64, [from, to]: [f64; 2]) -> f64 {
    ((x - from) / (to - from)).clamp(0.0, 1.0)
}

/// The immersion of a dry solid whose boundary particles are `cut_cells`, and the sums of each of those. `None`
/// if the solid's buoyancy needs no correction.
pub(crate) fn immersion(
    model: &SphModel,
    solid: usize,
    cut_cells: &[CutCell],
) -> Option<(Immersion, Vec<WettedSums>)> {
    let geometry = &model.solids[solid].geometry;
    let stands_on_floor = || {
        let below = |cell: &CutCell| geometry.pose.apply(cell.position) - model.up() * model.fluid.spacing;
        cut_cells.iter().any(|cell| model.domain.wall_distances(below(cell)).any(|wall| wall.1 < 0.0))
    };
    let thickening = match model.solids[solid].mobility {
        Mobility::Free { .. } => None,
        _ => {
            Some(geometry.thickening.filter(|_| model.has_force_gauge(SIDES + solid) && !stands_on_floor())?)
        }
    };
    let whole = solid_cut_cells(model, solid, true);
    let sums = wetted_sums(model, cut_cells, &whole);
    let volume: f64 = whole.iter().map(|cell| cell.volume).sum();
    let surface: f64 = cut_cells.iter().zip(&sums).map(|(cell, sums)| cell.volume * sums.weight).sum();
    let immersion = Immersion {
        volume: geometry.volume,
        added_volume: thickening.map_or(volume - geometry.volume, |wall| volume * wall.added_share),
        whole_surface: surface / model.unit_volume(),
        true_share: if thickening.is_some_and(|wall| wall.is_one_sided) { 0.5 } else { 0.0 },
        ..Immersion::default()
    };
    Some((immersion, sums))
}

impl Immersion {
    /// Takes in the sums of the last force computation, for the next.
    pub(crate) fn update(&mut self, load: &FixedLoad, bulk_modulus: f64) {
        self.wetted = load.wetted as f64 / f64::from(SphReductions::MEAN_SCALE);
        self.holds_water_back = load.holding_back > 0;
        if load.wetted <= 0 {
            self.submergence = 0.0;
            self.openness = 0.0;
            return;
        }
        let wetted = load.wetted as f64;
        let is_deep = 1.0 - (load.near_surface as f64 / wetted / NEAR_SURFACE_SHARE).min(1.0);
        self.submergence = ramp(self.wetted / self.whole_surface, WETTED_SHARES) * is_deep;
        self.ambient_pressure = load.wetted_pressure as f64 / wetted * bulk_modulus;

        let open = load.open as f64;
        self.openness = ramp(open / wetted, OPEN_SHARES);
        if self.openness > 0.0 {
            let in_open_water = load.open_pressure as f64 / open * bulk_modulus;
            let last = self.seepage_pressure.unwrap_or(in_open_water);
            self.seepage_pressure = Some(last + SEEPAGE_RELAXATION * (in_open_water - last));
        }
    }

    /// At the center of a body of this `radius`. A dry body has no positive pressure anywhere.
    pub(crate) fn seepage_pressure_or_dry(&self, model: &SphModel, radius: f64) -> f64 {
        self.seepage_pressure.unwrap_or(-model.fluid.density * model.hydrostatic_gravity().length() * radius)
    }

    /// In the units of `whole_surface`. It is never zero.
    pub(crate) fn dry_surface(&self) -> f64 {
        (self.whole_surface - self.wetted).max(LEAST_DRY_SHARE * self.whole_surface)
    }

    /// The volume that thickening added, per unit of the wetted sum. No more than all of it can be wet.
    pub(crate) fn added_volume_per_wetted(&self, model: &SphModel) -> f64 {
        self.added_volume / model.unit_volume() / self.whole_surface.max(self.wetted)
    }

    /// For a solid that is no free body: the weight of the fluid that its thickening displaces, which a force
    /// gauge adds. The faces that were left where they are get wet first.
    pub(crate) fn added_weight(&self, model: &SphModel, load: &FixedLoad, effective_gravity: DVec3) -> DVec3 {
        if self.added_volume == 0.0 {
            return DVec3::ZERO;
        }
        let wetted_share = load.wetted as f64 / f64::from(SphReductions::MEAN_SCALE) / self.whole_surface;
        let submerged =
            ((wetted_share / WETTED_SHARES[1]).min(1.0) - self.true_share) / (1.0 - self.true_share);
        effective_gravity * (model.fluid.density * self.added_volume * submerged.max(0.0))
    }

    /// The part of the buoyancy that the back end left out.
    pub(crate) fn buoyancy(&self, model: &SphModel, effective_gravity: DVec3) -> DVec3 {
        effective_gravity * (-self.submergence * model.fluid.density * self.volume) + self.heap_force
    }
}
