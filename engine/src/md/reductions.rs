//! What a pass on the CPU sums over the atoms. CUDA twin: `kernels/cuda/md/totals.cuh`.

use glam::DVec3;
use meniscus_kernels::layout::{MAX_RESTRAINTS, Totals};

use super::integrate::thermostat::StepSums;

/// Atoms in a chunk. Chunks are summed separately and then added in order, so that results do not depend on
/// the number of threads.
pub(crate) const CHUNK: usize = 512;

/// Adds the outer product a ⊗ b to a tensor stored as xx, yy, zz, xy, xz, yz.
pub(crate) fn add_outer_product(tensor: &mut [f64; 6], a: DVec3, b: DVec3) {
    let product = [a.x * b.x, a.y * b.y, a.z * b.z, a.x * b.y, a.x * b.z, a.y * b.z];
    tensor.iter_mut().zip(product).for_each(|(sum, part)| *sum += part);
}

/// The sums and flags that a pass collects over one tile or one chunk of atoms.
#[derive(Clone, Copy, Default)]
pub(crate) struct MdReductions {
    /// What a global thermostat needs. Only a step fills it.
    pub step: StepSums,
    /// Only a measurement fills it.
    pub totals: Totals,
    /// The work that each moving restraint does in the step. It is not a sum over atoms.
    pub work: [f64; MAX_RESTRAINTS],
    /// Whether an atom has moved more than half the skin since the neighbor lists were built.
    pub needs_rebuild: bool,
    /// The lowest id of an atom whose force was not finite or whose step was too long.
    pub unstable_id: Option<u32>,
}

impl MdReductions {
    pub(crate) fn flag_unstable(&mut self, id: u32) {
        self.unstable_id = Some(self.unstable_id.map_or(id, |other| other.min(id)));
    }

    /// Adds partial sums in the given order, so that the result does not depend on the number of threads.
    pub(crate) fn add_all(&mut self, parts: &[Self]) {
        for part in parts {
            self.step.add(&part.step);
            self.totals.add(&part.totals);
            self.needs_rebuild |= part.needs_rebuild;
            part.unstable_id.inspect(|&id| self.flag_unstable(id));
        }
    }

    /// Adds a mobile atom's kinetic tensor, momentum and minimizer sums to the totals. `length` is the
    /// magnitude of its force before capping.
    #[inline(always)]
    pub(crate) fn add_kinetic_terms(&mut self, mass: f32, velocity: DVec3, capped_force: DVec3, length: f64) {
        let (totals, momentum) = (&mut self.totals, velocity * f64::from(mass));
        add_outer_product(&mut totals.kinetic_tensor, momentum, velocity);
        totals.momentum.iter_mut().zip(momentum.to_array()).for_each(|(sum, part)| *sum += part);
        totals.power += capped_force.dot(velocity);
        totals.force2 += capped_force.length_squared();
        totals.speed2 += velocity.length_squared();
        totals.largest_force = totals.largest_force.max(length);
    }
}
