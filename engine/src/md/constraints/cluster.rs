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

    /// The two atoms of a constraint: its bond vector points from the second to the first.
    fn ends(&self, constraint: usize) -> [usize; 2] {
        if self.cluster.shape != ConstraintCluster::STAR && constraint == 2 {
            [2, 1]
        } else {
            [constraint + 1, 0]
        }
    }

    /// The difference of `vectors` between the two atoms of a constraint.
    pub(crate) fn bond_vector(&self, vectors: &ClusterVectors, constraint: usize) -> DVec3 {
        let [head, tail] = self.ends(constraint);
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
        mut rhs: PerConstraint,
        weights: &[f64; MAX_CLUSTER_ATOMS],
    ) -> PerConstraint {
        let (count, mut matrix) =
            (distance_count(self.cluster), [PerConstraint::default(); MAX_CLUSTER_ATOMS - 1]);
        let sign = |constraint: usize, atom: usize| {
            f64::from(self.ends(constraint)[0] == atom) - f64::from(self.ends(constraint)[1] == atom)
        };
        for (k, row) in matrix.iter_mut().enumerate().take(count) {
            let [head, tail] = self.ends(k);
            let bond = self.bond_vector(&self.at, k)
                + if DISPLACED { self.bond_vector(vectors, k) } else { DVec3::ZERO };
            *row = self.per_constraint(|l| {
                bond.dot(self.bond_vector(&self.at, l))
                    * (sign(l, head) * weights[head] - sign(l, tail) * weights[tail])
            });
        }
        for k in 0..count {
            for row in (0..count).filter(|&row| row != k) {
                let (factor, pivot) = (matrix[row][k] / matrix[k][k], matrix[k]);
                matrix[row]
                    .iter_mut()
                    .zip(pivot)
                    .skip(k + 1)
                    .for_each(|(entry, pivot)| *entry -= factor * pivot);
                rhs[row] -= factor * rhs[k];
            }
        }
        for k in 0..count {
            rhs[k] /= matrix[k][k];
            let ([head, tail], multiplier) = (self.ends(k), self.bond_vector(&self.at, k) * rhs[k]);
            vectors[head] += multiplier * weights[head];
            vectors[tail] -= multiplier * weights[tail];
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
    fn settle(&self, displacements: &mut ClusterVectors) {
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
        let [b0, c0, b1, c1] = [at[1], at[2], unconstrained[1] - center, unconstrained[2] - center]
            .map(|arm| axes.transpose() * arm);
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
        for (k, p) in tilted.into_iter().enumerate() {
            displacements[k] =
                center + axes * DVec3::new(p.x * cosine - p.y * sine, p.x * sine + p.y * cosine, p.z) - at[k];
        }
    }
}
