//! The step of rigid waters, sixteen at a time. It computes what `Rattle::step` does, in phases: the random
//! numbers and the constraints each get a loop over the waters that has no branch, and which the compiler
//! vectorizes.

use fearless_simd::prelude::*;
use glam::{DVec3, Vec3A};
use meniscus_kernels::layout::{ConstraintCluster, MAX_CLUSTER_ATOMS};

use super::{ClusterAtom, Rattle};
use crate::md::constraints::cluster::{ClusterSolver, ClusterVectors, SINGLE_ATOM};
use crate::md::reductions::MdReductions;

const LANES: usize = 16;

/// A vector for each of a water's three atoms, by atom, then by axis, and then by water.
#[derive(Default)]
struct LaneVectors([[[f64; LANES]; 3]; 3]);

impl LaneVectors {
    #[inline(always)]
    fn get(&self, atom: usize, lane: usize) -> DVec3 {
        DVec3::new(self.0[atom][0][lane], self.0[atom][1][lane], self.0[atom][2][lane])
    }

    #[inline(always)]
    fn set(&mut self, atom: usize, lane: usize, vector: DVec3) {
        [self.0[atom][0][lane], self.0[atom][1][lane], self.0[atom][2][lane]] = vector.to_array();
    }

    #[inline(always)]
    fn water(&self, lane: usize) -> ClusterVectors {
        [self.get(0, lane), self.get(1, lane), self.get(2, lane), DVec3::ZERO, DVec3::ZERO]
    }

    #[inline(always)]
    fn set_water(&mut self, lane: usize, vectors: &ClusterVectors) {
        for (atom, &vector) in vectors[..3].iter().enumerate() {
            self.set(atom, lane, vector);
        }
    }
}

/// What the constraints of a batch of waters work on. The lanes beyond the last water hold leftovers.
#[derive(Default)]
struct WaterLanes {
    at: LaneVectors,
    /// Of the center, and of each satellite.
    inverse_masses: [[f64; LANES]; 2],
    /// From the center to a satellite, and between the satellites.
    lengths: [[f64; LANES]; 2],
    velocities: LaneVectors,
    thermal: LaneVectors,
}

impl WaterLanes {
    /// Projects `thermal`, and adds it and the constraints' correction to `velocities`.
    #[inline(always)]
    fn constrain<const LANGEVIN: bool>(&mut self, dt: f64) {
        for lane in 0..LANES {
            let [bond, base] = [self.lengths[0][lane], self.lengths[1][lane]];
            let [center, satellite] = [self.inverse_masses[0][lane], self.inverse_masses[1][lane]];
            let cluster = &ConstraintCluster {
                lengths: [bond, bond, base, 0.0],
                atoms: 3,
                shape: ConstraintCluster::BENT,
                ..SINGLE_ATOM
            };
            let solver = ClusterSolver {
                cluster,
                at: self.at.water(lane),
                inverse_masses: [center, satellite, satellite, 0.0, 0.0],
            };
            let mut thermal = [DVec3::ZERO; MAX_CLUSTER_ATOMS];
            if LANGEVIN {
                thermal = self.thermal.water(lane);
                solver.project_bent(&mut thermal);
                self.thermal.set_water(lane, &thermal);
            }
            let mut moves = self.velocities.water(lane);
            for atom in 0..3 {
                moves[atom] = (moves[atom] + thermal[atom]) * dt;
            }
            solver.settle(&mut moves);
            moves.iter_mut().for_each(|displacement| *displacement *= dt.recip());
            self.velocities.set_water(lane, &moves);
        }
    }
}

impl Rattle<'_> {
    /// Takes one step for the `BENT` clusters with these centers.
    ///
    /// # Safety
    /// No other thread may run any of the same clusters.
    #[inline(always)]
    pub(super) unsafe fn step_waters<S: Simd>(
        &self,
        simd: S,
        waters: &[(usize, &ConstraintCluster)],
        reductions: &mut MdReductions,
    ) {
        let dt = f64::from(self.verlet.integrator.dt);
        let mut lanes = WaterLanes::default();
        let mut members = [[ClusterAtom::default(); LANES]; 3];
        for batch in waters.chunks(LANES) {
            for (lane, &(center, cluster)) in batch.iter().enumerate() {
                for (atom, members) in members.iter_mut().enumerate() {
                    // SAFETY: the caller keeps the same contract.
                    let (member, at) = unsafe { self.load(center, cluster, atom) };
                    lanes.at.set(atom, lane, at);
                    lanes.velocities.set(atom, lane, self.kicked(&member).as_dvec3());
                    lanes.inverse_masses[atom.min(1)][lane] = member.inverse_mass.into();
                    members[lane] = member;
                }
                [lanes.lengths[0][lane], lanes.lengths[1][lane]] = [cluster.lengths[0], cluster.lengths[2]];
            }
            if self.is_langevin() {
                for (atom, members) in members.iter().enumerate() {
                    let noise = self
                        .verlet
                        .noise_for_each::<LANES>(std::array::from_fn(|lane| members[lane].stored.id));
                    for (lane, member) in members[..batch.len()].iter().enumerate() {
                        let noise = Vec3A::new(noise[0][lane], noise[1][lane], noise[2][lane]);
                        lanes.thermal.set(atom, lane, self.thermal(member, noise).as_dvec3());
                    }
                }
                lanes.constrain::<true>(dt);
            } else {
                lanes.constrain::<false>(dt);
            }
            for (atom, members) in members.iter_mut().enumerate() {
                for (lane, member) in members[..batch.len()].iter_mut().enumerate() {
                    let velocity = lanes.velocities.get(atom, lane).as_vec3a();
                    self.drift(simd, member, velocity, lanes.thermal.get(atom, lane).as_vec3a(), reductions);
                    // SAFETY: the caller keeps the same contract.
                    unsafe { self.store(member) };
                }
            }
        }
    }
}
