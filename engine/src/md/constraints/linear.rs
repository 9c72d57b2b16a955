//! Constraints for three atoms in a line, as in carbon dioxide. CUDA twin: `RigidRotor` in
//! `kernels/cuda/md/constraints.cuh`.
//!
//! Distance constraints cannot keep a molecule straight, because none of them acts across its axis (Ciccotti,
//! Ferrario and Ryckaert 1982, doi:10.1080/00268978200100942). The molecule moves as a rigid rotor instead:
//! atom k is at C + sₖ e, where C is the center of mass, e the unit vector along the axis, and sₖ the atom's
//! *arm*. The trajectory is that of RATTLE.

use glam::DVec3;
use meniscus_kernels::layout::ConstraintCluster;

use crate::md::reductions::add_outer_product;

pub(crate) struct RigidRotor {
    axis: DVec3,
    /// Each atom's signed distance along the axis from the weighted center.
    arms: [f64; 3],
    weights: [f64; 3],
    /// The sum of weight × arm².
    inertia: f64,
}

impl RigidRotor {
    /// The atoms are weighted by their masses if `mass_weighted`, and otherwise equally.
    pub(crate) fn new(
        cluster: &ConstraintCluster,
        at: &[DVec3],
        inverse_masses: &[f64],
        mass_weighted: bool,
    ) -> Self {
        let weights = [0, 1, 2].map(|k| if mass_weighted { inverse_masses[k].recip() } else { 1.0 });
        let offsets = [0.0, -cluster.lengths[0], cluster.lengths[1]];
        let center = (0..3).map(|k| weights[k] * offsets[k]).sum::<f64>() / weights.iter().sum::<f64>();
        let arms = offsets.map(|offset| offset - center);
        let inertia = (0..3).map(|k| weights[k] * arms[k] * arms[k]).sum();
        Self { axis: (at[2] - at[1]).normalize(), arms, weights, inertia }
    }

    fn mean(&self, vectors: &[DVec3]) -> DVec3 {
        (0..3).map(|k| vectors[k] * self.weights[k]).sum::<DVec3>() / self.weights.iter().sum::<f64>()
    }

    /// The slope of the weighted least-squares line through `vectors` as a function of the arms.
    fn slope(&self, vectors: &[DVec3]) -> DVec3 {
        (0..3).map(|k| vectors[k] * (self.weights[k] * self.arms[k])).sum::<DVec3>() / self.inertia
    }

    /// Keeps only the part of `vectors` that translates or rotates the whole molecule.
    pub(crate) fn project(&self, vectors: &mut [DVec3]) {
        let center = self.mean(vectors);
        let rotation = self.slope(vectors).reject_from_normalized(self.axis);
        (0..3).for_each(|k| vectors[k] = center + rotation * self.arms[k]);
    }

    /// Corrects the displacements of atoms whose positions are `at`. If the axis would have to turn by more
    /// than a right angle, the displacements are not finite.
    pub(crate) fn constrain(&self, at: &[DVec3], displacements: &mut [DVec3]) {
        let unconstrained: [DVec3; 3] = std::array::from_fn(|k| at[k] + displacements[k]);
        let center = self.mean(&unconstrained);
        let rotation = self.slope(&unconstrained).reject_from_normalized(self.axis);
        let new_axis = rotation + self.axis * (1.0 - rotation.length_squared()).sqrt();
        (0..3).for_each(|k| displacements[k] = center + new_axis * self.arms[k] - at[k]);
    }

    /// Adds the virial of the constraint forces, which balance the other forces along the axis and the
    /// centrifugal force.
    pub(crate) fn add_virial(&self, velocities: &[DVec3], accelerations: &[DVec3], virial: &mut [f64; 6]) {
        let stretching = self.slope(accelerations).dot(self.axis) + self.slope(velocities).length_squared();
        add_outer_product(virial, self.axis * (-self.inertia * stretching), self.axis);
    }
}
