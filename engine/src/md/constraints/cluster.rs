//! Distance constraints: SETTLE, SHAKE, and the velocity projection of RATTLE.
//! CUDA twin: `kernels/cuda/md/constraints.cuh`.
//!
//! A *constraint* holds two atoms at a fixed distance. Constraints come in independent *clusters*: a central
//! atom, which is atom 0, and up to four satellites bonded to it. Constraint k joins atom k + 1 to the
//! center; in a cluster with a rigid angle, constraint 2 joins atoms 1 and 2.
//!
//! - A rigid water (`BENT`) is solved in closed form by SETTLE (Miyamoto and Kollman 1992,
//!   doi:10.1002/jcc.540130805).
//! - A center with its hydrogens (`STAR`) is solved by matrix SHAKE, which corrects all the constraints
//!   together and iterates.
//! - A linear molecule (`LINEAR`) moves as a [`RigidRotor`].
//!
//! If there is no solution, the displacements become NaN and the run stops as unstable. Everything is in
//! double precision, because the correction is a small difference that is then divided by the time step.

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{ConstraintCluster, MAX_CLUSTER_ATOMS};

use super::linear::RigidRotor;
use crate::md::reductions::add_outer_product;

/// One vector for each atom of a cluster, the center first.
pub(crate) type ClusterVectors = [DVec3; MAX_CLUSTER_ATOMS];
/// One number for each constraint of a cluster.
type PerConstraint = [f64; MAX_CLUSTER_ATOMS - 1];

/// The cluster of an atom that has no constraints.
pub(crate) const SINGLE_ATOM: ConstraintCluster = ConstraintCluster {
    lengths: [0.0; MAX_CLUSTER_ATOMS - 1],
    offsets: [0; MAX_CLUSTER_ATOMS - 1],
    atoms: 1,
    shape: ConstraintCluster::STAR,
};

/// How many distances the cluster holds fixed.
pub(crate) fn distance_count(cluster: &ConstraintCluster) -> usize {
    cluster.atoms as usize - usize::from(cluster.shape == ConstraintCluster::STAR)
}

/// How many degrees of freedom a cluster's constraints remove. In three dimensions a linear molecule loses
/// one more than a triangle, since it cannot rotate about its axis.
pub(crate) fn constraint_count(cluster: &ConstraintCluster, dimensions: usize) -> usize {
    distance_count(cluster) + usize::from(cluster.shape == ConstraintCluster::LINEAR && dimensions == 3)
}

/// The two atoms of a constraint: its bond vector points from the second to the first.
#[inline(always)]
fn ends(constraint: usize, has_rigid_angle: bool) -> [usize; 2] {
    if has_rigid_angle && constraint == 2 { [2, 1] } else { [constraint + 1, 0] }
}

/// One cluster at its current positions, which satisfy the constraints.
pub(crate) struct ClusterSolver<'a> {
    pub cluster: &'a ConstraintCluster,
    /// The atoms' positions relative to the center, in model units.
    pub at: ClusterVectors,
    pub inverse_masses: [f64; MAX_CLUSTER_ATOMS],
}

impl ClusterSolver<'_> {
    fn rotor(&self, mass_weighted: bool) -> RigidRotor {
        RigidRotor::new(self.cluster, &self.at, &self.inverse_masses, mass_weighted)
    }

    /// The difference of `vectors` between the two atoms of a constraint.
    #[inline(always)]
    pub(crate) fn bond_vector(&self, vectors: &ClusterVectors, constraint: usize) -> DVec3 {
        let [head, tail] = ends(constraint, self.cluster.shape != ConstraintCluster::STAR);
        vectors[head] - vectors[tail]
    }

    fn per_constraint(&self, of: impl Fn(usize) -> f64) -> PerConstraint {
        std::array::from_fn(
            |constraint| if constraint < distance_count(self.cluster) { of(constraint) } else { 0.0 },
        )
    }

    /// Solves for the Lagrange multipliers by Gauss-Jordan elimination, applies them to `vectors`, and
    /// returns them. Each atom's correction lies along its bonds and is multiplied by its weight. For each
    /// constraint, the dot product of the bond with the difference of `vectors` across it changes by `rhs`.
    /// With `DISPLACED`, the bond in that product is the one after the displacements `vectors`.
    fn solve_multipliers<const DISPLACED: bool>(
        &self,
        vectors: &mut ClusterVectors,
        rhs: PerConstraint,
        weights: &[f64; MAX_CLUSTER_ATOMS],
    ) -> PerConstraint {
        match (distance_count(self.cluster), self.cluster.shape) {
            (0, _) => rhs,
            (1, _) => self.solve::<DISPLACED, 1, false>(vectors, rhs, weights),
            (2, _) => self.solve::<DISPLACED, 2, false>(vectors, rhs, weights),
            (3, ConstraintCluster::STAR) => self.solve::<DISPLACED, 3, false>(vectors, rhs, weights),
            (3, _) => self.solve::<DISPLACED, 3, true>(vectors, rhs, weights),
            _ => self.solve::<DISPLACED, 4, false>(vectors, rhs, weights),
        }
    }

    /// [`Self::solve_multipliers`] for a known number of constraints, so that its loops unroll.
    #[inline(always)]
    fn solve<const DISPLACED: bool, const COUNT: usize, const HAS_RIGID_ANGLE: bool>(
        &self,
        vectors: &mut ClusterVectors,
        mut rhs: PerConstraint,
        weights: &[f64; MAX_CLUSTER_ATOMS],
    ) -> PerConstraint {
        let mut ends = [[0; 2]; COUNT];
        let mut bonds = [DVec3::ZERO; COUNT];
        for k in 0..COUNT {
            ends[k] = self::ends(k, HAS_RIGID_ANGLE);
            bonds[k] = self.at[ends[k][0]] - self.at[ends[k][1]];
        }
        let sign = |l: usize, atom: usize| f64::from(ends[l][0] == atom) - f64::from(ends[l][1] == atom);
        let mut matrix = [[0.0; COUNT]; COUNT];
        for (k, &[head, tail]) in ends.iter().enumerate() {
            let bond = if DISPLACED { bonds[k] + (vectors[head] - vectors[tail]) } else { bonds[k] };
            for (l, entry) in matrix[k].iter_mut().enumerate() {
                *entry = bond.dot(bonds[l]) * (sign(l, head) * weights[head] - sign(l, tail) * weights[tail]);
            }
        }
        for k in 0..COUNT {
            let inverse = matrix[k][k].recip();
            matrix[k].iter_mut().for_each(|entry| *entry *= inverse);
            rhs[k] *= inverse;
            let pivot = matrix[k];
            for row in 0..COUNT {
                if row != k {
                    let factor = matrix[row][k];
                    matrix[row].iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
                    rhs[row] -= factor * rhs[k];
                }
            }
        }
        for (k, &[head, tail]) in ends.iter().enumerate() {
            vectors[head] += bonds[k] * (rhs[k] * weights[head]);
            vectors[tail] -= bonds[k] * (rhs[k] * weights[tail]);
        }
        rhs
    }

    /// Removes the components of `vectors` that would change a constrained distance. Velocities are projected
    /// `mass_weighted`, as in RATTLE's second stage; the minimizer's forces are not.
    pub(crate) fn project(&self, vectors: &mut ClusterVectors, mass_weighted: bool) {
        if self.cluster.shape == ConstraintCluster::LINEAR {
            return self.rotor(mass_weighted).project(vectors);
        }
        let rhs = self.per_constraint(|constraint| {
            -self.bond_vector(&self.at, constraint).dot(self.bond_vector(vectors, constraint))
        });
        self.solve_multipliers::<false>(
            vectors,
            rhs,
            if mass_weighted { &self.inverse_masses } else { &[1.0; MAX_CLUSTER_ATOMS] },
        );
    }

    /// [`Self::project`] for the velocities of a `BENT` cluster. It has no branch, so a loop over it
    /// vectorizes.
    #[inline(always)]
    pub(crate) fn project_bent(&self, velocities: &mut ClusterVectors) {
        let mut rhs = PerConstraint::default();
        for (constraint, rhs) in rhs[..3].iter_mut().enumerate() {
            let [head, tail] = ends(constraint, true);
            *rhs = -(self.at[head] - self.at[tail]).dot(velocities[head] - velocities[tail]);
        }
        self.solve::<false, 3, true>(velocities, rhs, &self.inverse_masses);
    }

    /// Adds the virial of the constraint forces, which balance the other forces and the centrifugal force.
    pub(crate) fn add_virial(
        &self,
        velocities: &ClusterVectors,
        mut accelerations: ClusterVectors,
        virial: &mut [f64; 6],
    ) {
        if self.cluster.shape == ConstraintCluster::LINEAR {
            return self.rotor(true).add_virial(velocities, &accelerations, virial);
        }
        let rhs = self.per_constraint(|constraint| {
            -self.bond_vector(&self.at, constraint).dot(self.bond_vector(&accelerations, constraint))
                - self.bond_vector(velocities, constraint).length_squared()
        });
        let multipliers = self.solve_multipliers::<false>(&mut accelerations, rhs, &self.inverse_masses);
        for (constraint, multiplier) in multipliers.into_iter().enumerate().take(distance_count(self.cluster))
        {
            add_outer_product(
                virial,
                self.bond_vector(&self.at, constraint) * multiplier,
                self.bond_vector(&self.at, constraint),
            );
        }
    }

    /// Corrects the atoms' displacements so that the new positions satisfy the constraints. If that fails,
    /// the displacements are not finite.
    #[inline(always)]
    pub(crate) fn constrain(&self, displacements: &mut ClusterVectors) {
        match self.cluster {
            ConstraintCluster { atoms: 1, .. } => {}
            ConstraintCluster { shape: ConstraintCluster::BENT, .. } => self.settle(displacements),
            ConstraintCluster { shape: ConstraintCluster::LINEAR, .. } => {
                self.rotor(true).constrain(&self.at, displacements)
            }
            _ => self.shake(displacements),
        }
    }

    /// Iterates by Newton's method until every length holds to one part in 10¹⁰, at most 100 times.
    fn shake(&self, displacements: &mut ClusterVectors) {
        for _ in 0..100 {
            let length2 = |constraint: usize| self.cluster.lengths[constraint].powi(2);
            let rhs = self.per_constraint(|constraint| {
                (length2(constraint)
                    - (self.bond_vector(&self.at, constraint) + self.bond_vector(displacements, constraint))
                        .length_squared())
                    / 2.0
            });
            if (0..distance_count(self.cluster))
                .all(|constraint| rhs[constraint].abs() < 1e-10 * length2(constraint))
            {
                return;
            }
            self.solve_multipliers::<true>(displacements, rhs, &self.inverse_masses);
        }
        displacements[0].x = f64::NAN;
    }

    /// SETTLE. In a frame whose z is normal to the old triangle, an ideal triangle is tilted to match the
    /// atoms' unconstrained z coordinates, and then rotated about z.
    #[inline(always)]
    pub(crate) fn settle(&self, displacements: &mut ClusterVectors) {
        let (Self { at, inverse_masses, .. }, half) = (self, self.cluster.lengths[2] / 2.0);
        let height = (self.cluster.lengths[0].powi(2) - half * half).sqrt();
        let mass_fraction = inverse_masses[0] / (2.0 * inverse_masses[0] + inverse_masses[1]);
        let (top, unconstrained) = (
            2.0 * mass_fraction * height,
            [displacements[0], at[1] + displacements[1], at[2] + displacements[2]],
        );
        let (base, center) = (
            height - top,
            unconstrained[0] + (unconstrained[1] + unconstrained[2] - unconstrained[0] * 2.0) * mass_fraction,
        );
        let z = at[1].cross(at[2]);
        let (x, z) = ((unconstrained[0] - center).cross(z).normalize(), z.normalize());
        let axes = DMat3::from_cols(x, z.cross(x), z);
        let in_frame = |arm: DVec3| axes.transpose() * arm;
        let [b0, c0] = [in_frame(at[1]), in_frame(at[2])];
        let [b1, c1] = [in_frame(unconstrained[1] - center), in_frame(unconstrained[2] - center)];
        let cosine_of = |sine: f64| (1.0 - sine * sine).sqrt();
        let sin_phi = (unconstrained[0] - center).dot(z) / top;
        let cos_phi = cosine_of(sin_phi);
        let sin_psi = (b1.z - c1.z) / (2.0 * half * cos_phi);
        let up = DVec3::new(0.0, cos_phi, sin_phi);
        let side = DVec3::new(cosine_of(sin_psi), sin_psi * sin_phi, -sin_psi * cos_phi) * half;
        let tilted = [up * top, up * -base - side, up * -base + side];
        let (alpha, beta) =
            (b0.dot(tilted[1]) + c0.dot(tilted[2]), (b0.cross(tilted[1]) + c0.cross(tilted[2])).z);
        let (gamma, norm2) = ((b0.cross(b1) + c0.cross(c1)).z, alpha * alpha + beta * beta);
        let sine = (alpha * gamma - beta * (norm2 - gamma * gamma).sqrt()) / norm2;
        let cosine = cosine_of(sine);
        for (k, p) in tilted.iter().enumerate() {
            displacements[k] =
                center + axes * DVec3::new(p.x * cosine - p.y * sine, p.x * sine + p.y * cosine, p.z) - at[k];
        }
    }
}
