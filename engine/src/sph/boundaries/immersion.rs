//! How a free body lies in the fluid, from which its buoyancy is corrected.
//!
//! The pair forces on a deep body are large and nearly cancel. What remains of them depends on how the
//! particles happen to lie, and can exceed the net weight of a body that is almost neutral. So while fluid
//! surrounds a body, the ambient hydrostatic pressure is left out of those forces, and Archimedes' force is
//! added instead.

use glam::DVec3;
use meniscus_kernels::layout::fluid::{FixedLoad, SphReductions};

use crate::sph::model::SphModel;

/// The wetted share of a body's surface from which it starts to count as submerged, and at which it does so
/// fully. Disorder alone leaves a few percent dry.
const WETTED_SHARES: [f64; 2] = [0.8, 0.9];
/// The share of the wetted surface that must be near the free surface for a body to count as floating.
const NEAR_SURFACE_SHARE: f64 = 0.1;

#[derive(Clone, Copy, Default)]
pub(crate) struct Immersion {
    /// The body's true volume, and what thickening added to it.
    pub volume: f64,
    pub added_volume: f64,
    /// [`FixedLoad::wetted`] if fluid surrounded the body, without the fixed-point scale.
    pub whole_surface: f64,
    /// That sum in the last step, likewise.
    pub wetted: f64,
    /// The values of the same names in [`meniscus_kernels::layout::fluid::SphObject`].
    pub submergence: f64,
    pub ambient_pressure: f64,
}

impl Immersion {
    /// Takes in the sums of the last force computation, for the next.
    pub(crate) fn update(&mut self, load: &FixedLoad, bulk_modulus: f64) {
        self.wetted = load.wetted as f64 / f64::from(SphReductions::MEAN_SCALE);
        if load.wetted <= 0 {
            self.submergence = 0.0;
            return;
        }
        let wetted = load.wetted as f64;
        let share = self.wetted / self.whole_surface;
        let [least, most] = WETTED_SHARES;
        let is_deep = 1.0 - (load.near_surface as f64 / wetted / NEAR_SURFACE_SHARE).min(1.0);
        self.submergence = ((share - least) / (most - least)).clamp(0.0, 1.0) * is_deep;
        self.ambient_pressure = load.wetted_pressure as f64 / wetted * bulk_modulus;
    }

    /// The volume that thickening added, per unit of the wetted sum. No more than all of it can be wet.
    pub(crate) fn added_volume_per_wetted(&self, model: &SphModel) -> f64 {
        self.added_volume / model.unit_volume() / self.whole_surface.max(self.wetted)
    }

    /// The part of the buoyancy that the back end left out.
    pub(crate) fn buoyancy(&self, model: &SphModel, effective_gravity: DVec3) -> DVec3 {
        effective_gravity * (-self.submergence * model.fluid.density * self.volume)
    }
}
