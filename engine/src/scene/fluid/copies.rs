//! Reads the `copies` of a `[[solid]]`, which repeat it on a grid.

use std::f64::consts::TAU;

use glam::{DQuat, DVec3};

use crate::base::random::{Purpose, random};
use crate::base::units::QuantityKind;
use crate::bodies::motion::Pose;
use crate::scene::reader::{Entry, Sign};
use crate::sph::model::MAX_SOLIDS;

pub(super) struct Copies {
    counts: DVec3,
    step: DVec3,
    /// The largest random offset along each axis.
    jitter: DVec3,
    is_rotated: bool,
    is_flat: bool,
}

impl Copies {
    pub(super) fn read(entry: &Entry) -> Option<Self> {
        let section = entry.section(&["count", "step", "jitter", "random_rotation"])?;
        let counts = section
            .require("count", "give the number of copies along each axis, such as [4, 4, 2]")
            .and_then(|count| count.components(|count| Some(count.integer(1, MAX_SOLIDS as i64)? as f64)));
        let step = section
            .require("step", "give the distance from one copy to the next along each axis")
            .and_then(|step| step.vector(QuantityKind::LENGTH));
        let jitter =
            section.optional("jitter", |jitter| jitter.quantity(QuantityKind::LENGTH, Sign::NotNegative));
        let is_rotated = section.flag("random_rotation");
        let is_flat = entry.reader.dimensions.get() == 2;
        let jitter = DVec3::new(1.0, 1.0, f64::from(!is_flat)) * jitter?.unwrap_or(0.0);
        let counts = counts?.max(DVec3::ONE);
        if (counts.cmpgt(DVec3::ONE) & step?.cmpeq(DVec3::ZERO)).any() {
            return section.get("step")?.reject(
                "copies would start in the same place",
                "give a step along each axis that has more than one",
            );
        }
        Some(Self { counts, step: step?, jitter, is_rotated, is_flat })
    }

    pub(super) fn count(&self) -> f64 {
        self.counts.element_product()
    }

    /// The pose of each copy, with x running fastest. `first` is the index of the first among the solids.
    pub(super) fn poses(&self, original: Pose, seed: u64, first: usize) -> impl Iterator<Item = Pose> {
        let [across, along, _] = self.counts.as_uvec3().to_array();
        (0..self.count() as u32).map(move |copy| {
            let draw = |step| random(seed, step, first as u32 + copy, Purpose::Placement).in_unit_cube();
            let cell =
                glam::UVec3::new(copy % across, copy / across % along, copy / across / along).as_dvec3();
            let position = original.position + cell * self.step + (2.0 * draw(1) - 1.0) * self.jitter;
            let turn = if self.is_rotated { self.rotation(draw(2)) } else { DQuat::IDENTITY };
            Pose { position, rotation: turn * original.rotation }
        })
    }

    /// A uniformly distributed rotation from three uniform numbers (Shoemake 1992, Graphics Gems III).
    fn rotation(&self, uniform: DVec3) -> DQuat {
        if self.is_flat {
            return DQuat::from_rotation_z(TAU * uniform.x);
        }
        let [(x, y), (z, w)] = [uniform.y, uniform.z].map(|share| (TAU * share).sin_cos());
        let [first, second] = [1.0 - uniform.x, uniform.x].map(f64::sqrt);
        DQuat::from_xyzw(first * x, first * y, second * z, second * w)
    }
}
