//! Integrates, measures or minimizes a system with bonds or charges, once its forces are complete.
//! Constraints are applied as in RATTLE. CUDA twin: `kernels/cuda/md/rattle.cu`.
//!
//! Threads take chunks of atom indices. The thread that has the central atom of a constraint cluster handles
//! the whole cluster, wherever its other atoms are. An unconstrained atom is a cluster of one.
//!
//! A Langevin thermostat acts in the middle of the drift (BAOAB: Leimkuhler and Matthews 2013, J. Chem. Phys.
//! 138, 174102; with constraints as in OpenMM's `LangevinMiddleIntegrator`). A harmonic mode then has its
//! exact distribution of positions at any stable time step, and so do the velocities at the half steps. Those
//! at whole steps are too slow by a factor √(1 − ω²dt²/4), so a measurement uses the half steps.

mod waters;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use glam::{DVec3, Vec3A};
use meniscus_kernels::layout::{
    AtomKind, ConstraintCluster, MAX_CLUSTER_ATOMS, MinimizerStep, Position, TemplateAtom, ThermostatParams,
    Velocity,
};
use rayon::prelude::*;

use super::verlet::{AtomMotion, Verlet};
use crate::md::constraints::cluster::{ClusterSolver, ClusterVectors, SINGLE_ATOM};
use crate::md::forces::atom_lookup::{AtomLookup, Coordinates};
use crate::md::forces::term::AtomForces;
use crate::md::reductions::{CHUNK, MdReductions};
use crate::neighbor::DisjointSlice;

#[derive(Clone, Copy)]
pub(crate) enum RattleTask {
    Step,
    Measure,
    Minimize(MinimizerStep),
}

pub(crate) struct Rattle<'a> {
    pub lookup: &'a AtomLookup,
    pub coordinates: Coordinates<'a>,
    pub forces: &'a AtomForces,
    /// The longest cutoff in model units, which is the unit of length of `coordinates`.
    pub cutoff: f64,
    pub verlet: Verlet<'a>,
    pub reference_positions: &'a [[u32; 3]],
    pub velocities: DisjointSlice<'a, Velocity>,
    /// Receives the new positions of a step, or the forces and energies of a measurement.
    pub spare: DisjointSlice<'a, Position>,
}

/// A working copy of one atom of a cluster. `stored` and `spare` are written back to their columns.
#[derive(Clone, Copy, Default)]
struct ClusterAtom {
    index: usize,
    stored: Velocity,
    spare: Position,
    force: Vec3A,
    mass: f32,
    inverse_mass: f32,
}

impl ClusterAtom {
    /// Whether the integrator leaves it alone: it is frozen, or a virtual site.
    fn is_passive(&self) -> bool {
        self.spare.is_frozen() || self.mass == 0.0
    }
}

#[inline(always)]
fn vectors(members: &[ClusterAtom], of: impl Fn(&ClusterAtom) -> Vec3A) -> ClusterVectors {
    let mut all = ClusterVectors::default();
    all.iter_mut().zip(members).for_each(|(vector, member)| *vector = of(member).as_dvec3());
    all
}

/// Scales all of a cluster's vectors by one factor, so that none is longer than `cap`. Returns the greatest
/// length before scaling.
fn cap_all(vectors: &mut ClusterVectors, cap: f32) -> f64 {
    let longest = vectors.iter().map(|vector| vector.length().abs()).max_by(f64::total_cmp).unwrap_or(0.0);
    if longest > cap.into() {
        vectors.iter_mut().for_each(|vector| *vector *= f64::from(cap) / longest);
    }
    longest
}

impl Rattle<'_> {
    /// Runs `task` on all atoms, and leaves each chunk's sums in `reductions`.
    pub(crate) fn run(self, task: RattleTask, reductions: &mut Vec<MdReductions>) {
        let (level, count) = (Level::new(), self.reference_positions.len());
        let chunks = (0..count).into_par_iter().step_by(CHUNK);
        chunks
            .map(|first| {
                let chunk = first..count.min(first + CHUNK);
                // SAFETY: the chunks are disjoint, and this call has the columns to itself.
                dispatch!(level, simd => unsafe { self.run_chunk(simd, task, chunk) })
            })
            .collect_into_vec(reductions);
    }

    /// # Safety
    /// No other thread may run any of the same `indices`.
    #[inline(always)]
    unsafe fn run_chunk<S: Simd>(
        &self,
        simd: S,
        task: RattleTask,
        indices: std::ops::Range<usize>,
    ) -> MdReductions {
        let (lookup, mut reductions) = (self.lookup, MdReductions::default());
        let mut waters = Vec::with_capacity(CHUNK);
        for center in indices {
            let cluster = match lookup.template_atom(center).cluster {
                TemplateAtom::SATELLITE => continue,
                TemplateAtom::UNCONSTRAINED | TemplateAtom::VIRTUAL_SITE => &SINGLE_ATOM,
                number => &lookup.tables.clusters[number as usize],
            };
            if matches!(task, RattleTask::Step)
                && cluster.shape == ConstraintCluster::BENT
                && !self.coordinates.positions[center].is_frozen()
            {
                waters.push((center, cluster));
                continue;
            }
            // SAFETY: the center is one of `indices`.
            unsafe {
                match cluster.atoms as usize {
                    // A single atom gets an array of a constant size, so that its loops unroll.
                    1 => self.run_cluster(
                        simd,
                        task,
                        center,
                        cluster,
                        &mut [ClusterAtom::default(); 1],
                        &mut reductions,
                    ),
                    atoms => self.run_cluster(
                        simd,
                        task,
                        center,
                        cluster,
                        &mut [ClusterAtom::default(); MAX_CLUSTER_ATOMS][..atoms],
                        &mut reductions,
                    ),
                }
            }
        }
        // SAFETY: the centers are among `indices`.
        unsafe { self.step_waters(simd, &waters, &mut reductions) };
        reductions
    }

    /// Atom number `k` of the cluster around `center`, and its position relative to the center.
    ///
    /// # Safety
    /// No other thread may run the same cluster.
    #[inline(always)]
    unsafe fn load(&self, center: usize, cluster: &ConstraintCluster, k: usize) -> (ClusterAtom, DVec3) {
        let index = if k == 0 { center } else { self.lookup.partner(center, cluster.offsets[k - 1]) };
        let spare = self.coordinates.positions[index];
        let TemplateAtom { mass, inverse_mass, .. } = *self.lookup.template_atom(index);
        let force =
            Vec3A::from_vec4(self.forces.column[index].into()) + self.forces.net_force_correction * mass;
        // SAFETY: an atom belongs to one cluster.
        let stored = unsafe { self.velocities.part(index..index + 1) }[0];
        let at = if k == 0 { DVec3::ZERO } else { self.coordinates.separation(center, index) * self.cutoff };
        (ClusterAtom { index, stored, spare, force, mass, inverse_mass }, at)
    }

    /// # Safety
    /// No other thread may run the atom's cluster.
    #[inline(always)]
    unsafe fn store(&self, &ClusterAtom { index, stored, spare, .. }: &ClusterAtom) {
        // SAFETY: an atom belongs to one cluster.
        unsafe {
            (self.velocities.part(index..index + 1)[0], self.spare.part(index..index + 1)[0]) =
                (stored, spare)
        };
    }

    /// # Safety
    /// `cluster` must be that of the atom `center`, and no other thread may run it.
    #[inline(always)]
    unsafe fn run_cluster<S: Simd>(
        &self,
        simd: S,
        task: RattleTask,
        center: usize,
        cluster: &ConstraintCluster,
        members: &mut [ClusterAtom],
        reductions: &mut MdReductions,
    ) {
        let mut solver = ClusterSolver {
            cluster,
            at: ClusterVectors::default(),
            inverse_masses: [0.0; MAX_CLUSTER_ATOMS],
        };
        for (k, member) in members.iter_mut().enumerate() {
            // SAFETY: the caller keeps the same contract.
            (*member, solver.at[k]) = unsafe { self.load(center, cluster, k) };
            solver.inverse_masses[k] = member.inverse_mass.into();
        }
        match task {
            RattleTask::Measure => self.measure(&solver, members, reductions),
            RattleTask::Step if members[0].spare.is_frozen() => {
                let reference = self.reference_positions[center];
                reductions.needs_rebuild |=
                    self.verlet.move_with_group(simd, &mut members[0].spare, reference);
            }
            _ if members[0].is_passive() => {}
            RattleTask::Step => self.step(simd, &solver, members, reductions),
            RattleTask::Minimize(minimizer_step) => {
                self.minimize_step(simd, &solver, members, minimizer_step, reductions)
            }
        }
        // SAFETY: the caller keeps the same contract.
        members.iter().for_each(|member| unsafe { self.store(member) });
    }

    /// One leapfrog step with constrained displacements. It gives RATTLE's trajectory, because RATTLE's
    /// position and velocity corrections at a step act along the same bonds and so merge into one.
    #[inline(always)]
    fn step<S: Simd>(
        &self,
        simd: S,
        solver: &ClusterSolver,
        members: &mut [ClusterAtom],
        reductions: &mut MdReductions,
    ) {
        let dt = f64::from(self.verlet.integrator.dt);
        let unconstrained = vectors(members, |member| self.kicked(member));
        let mut thermal = ClusterVectors::default();
        if self.is_langevin() {
            thermal =
                vectors(members, |member| self.thermal(member, self.verlet.noise(member.stored.id).into()));
            solver.project(&mut thermal, true);
        }
        let mut displacements = std::array::from_fn(|k| (unconstrained[k] + thermal[k]) * dt);
        solver.constrain(&mut displacements);
        for (k, member) in members.iter_mut().enumerate() {
            self.drift(
                simd,
                member,
                (displacements[k] * dt.recip()).as_vec3a(),
                thermal[k].as_vec3a(),
                reductions,
            );
        }
    }

    /// The velocity in the middle of the coming step, before the thermostat and the constraints.
    #[inline(always)]
    fn kicked(&self, member: &ClusterAtom) -> Vec3A {
        let acceleration = member.force * member.inverse_mass;
        self.verlet.on_step_velocity(&member.stored, acceleration)
            + acceleration * (self.verlet.integrator.dt / 2.0)
    }

    /// Half of the Langevin thermostat's change of velocity, since that applies to the second half of the
    /// drift.
    #[inline(always)]
    fn thermal(&self, member: &ClusterAtom, noise: Vec3A) -> Vec3A {
        self.verlet.langevin_change(
            AtomKind(member.spare.kind),
            self.kicked(member),
            noise,
            member.inverse_mass,
        ) / 2.0
    }

    /// Moves an atom at its constrained mean `velocity`, and then adds the other half of the thermostat's
    /// change.
    #[inline(always)]
    fn drift<S: Simd>(
        &self,
        simd: S,
        member: &mut ClusterAtom,
        velocity: Vec3A,
        thermal: Vec3A,
        reductions: &mut MdReductions,
    ) {
        let acceleration = member.force * member.inverse_mass
            + (velocity - self.kicked(member)) * self.verlet.integrator.dt.recip();
        let motion = AtomMotion { id: member.stored.id, velocity, mass: member.mass, acceleration };
        self.verlet.drift(
            simd,
            &mut member.spare,
            self.reference_positions[member.index],
            motion,
            reductions,
        );
        member.stored.value = (velocity + thermal).into();
    }

    fn is_langevin(&self) -> bool {
        self.verlet.integrator.thermostat.kind == ThermostatParams::LANGEVIN
    }

    /// Adds the cluster's kinetic terms and constraint virial to the totals, and puts each atom's force and
    /// energy in its `spare`.
    fn measure(&self, solver: &ClusterSolver, members: &mut [ClusterAtom], reductions: &mut MdReductions) {
        let (mut forces, is_frozen) = (vectors(members, |member| member.force), members[0].is_passive());
        for member in &mut *members {
            member.spare =
                bytemuck::cast(member.force.extend(self.forces.column[member.index][3]).to_array());
        }
        solver.project(&mut forces, false);
        let length = cap_all(&mut forces, self.verlet.integrator.force_cap);
        if !length.is_finite() {
            reductions.flag_unstable(members[0].stored.id);
        }
        if is_frozen {
            return;
        }
        let acceleration = |member: &ClusterAtom| member.force * member.inverse_mass;
        let kick = |member: &ClusterAtom| if self.is_langevin() { Vec3A::ZERO } else { acceleration(member) };
        let mut velocities =
            vectors(members, |member| self.verlet.on_step_velocity(&member.stored, kick(member)));
        solver.project(&mut velocities, true);
        solver.add_virial(&velocities, vectors(members, acceleration), &mut reductions.totals.virial);
        for ((member, velocity), force) in members.iter().zip(velocities).zip(forces) {
            reductions.add_kinetic_terms(member.mass, velocity, force, length);
        }
    }

    /// One step of the minimizer, with forces, velocities and displacements all obeying the constraints.
    #[inline(always)]
    fn minimize_step<S: Simd>(
        &self,
        simd: S,
        solver: &ClusterSolver,
        members: &mut [ClusterAtom],
        minimizer_step: MinimizerStep,
        reductions: &mut MdReductions,
    ) {
        let mut forces = vectors(members, |member| member.force);
        solver.project(&mut forces, false);
        cap_all(&mut forces, self.verlet.integrator.force_cap);
        let mut velocities =
            vectors(members, |member| Vec3A::from(member.stored.value) * minimizer_step.velocity_factor);
        velocities
            .iter_mut()
            .zip(forces)
            .for_each(|(velocity, force)| *velocity += force * f64::from(minimizer_step.force_factor));
        solver.project(&mut velocities, false);
        cap_all(&mut velocities, minimizer_step.max_speed);
        let mut displacements = velocities.map(|velocity| velocity * f64::from(minimizer_step.dt));
        solver.constrain(&mut displacements);
        if !displacements[0].is_finite() {
            return reductions.flag_unstable(members[0].stored.id);
        }
        for ((member, velocity), displacement) in members.iter_mut().zip(velocities).zip(displacements) {
            member.stored.value = velocity.as_vec3().into();
            reductions.needs_rebuild |= self.verlet.displace(
                simd,
                &mut member.spare,
                self.reference_positions[member.index],
                displacement.as_vec3a(),
            );
        }
    }
}
