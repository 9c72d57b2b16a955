//! One pass over one tile: the load on each particle, then a step or a measurement.
//! Twin: `kernels/cuda/md.cuh`.

use fearless_simd::{f32x4, f32x8, i32x4, prelude::*};
use glam::{Mat3A, Vec3A};
use meniscus_kernels::layout::{Bath, Draw, Forces, Motion, Position, Progress, Torus, Totals, Velocity};

use super::field::{add_wall_forces, gravity_potential};
use super::law::Law;
use crate::md::bath::{StepSums, on_step};
use crate::neighbor::{Halo, Line, Scattered, Tile, gather};
use crate::random::{Purpose, random};
use crate::space::unfold;

/// What acts on one particle. Pair energy and virial count each pair in full.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    force: Vec3A,
    energy: f32,
    virial: [f32; 6],
}

/// One thread's scratch space.
pub(super) struct Workspace {
    halo: Box<Halo>,
    loads: Vec<Load>,
}

impl Default for Workspace {
    fn default() -> Self {
        Self { halo: bytemuck::zeroed_box(), loads: Vec::new() }
    }
}

/// What a pass found in one tile.
#[derive(Clone, Copy, Default)]
pub(super) struct Findings {
    pub step: StepSums,
    pub totals: Totals,
    pub moved_far: bool,
    /// The lowest id of a particle that blew up.
    pub culprit: Option<u32>,
}

impl Findings {
    pub(super) fn blame(&mut self, id: u32) {
        self.culprit = Some(self.culprit.map_or(id, |other| other.min(id)));
    }
}

pub(super) struct Pass<'a> {
    pub torus: &'a Torus,
    pub forces: &'a Forces,
    pub motion: &'a Motion,
    pub progress: &'a Progress,
    pub draw: Draw,
    pub positions: &'a [Position],
    pub windings: &'a [[i32; 3]],
    pub anchors: &'a [[u32; 3]],
    pub velocities: Scattered<'a, Velocity>,
    /// Takes the new positions of a step, or the forces of a measurement.
    pub spare: Scattered<'a, Position>,
}

#[inline(always)]
fn pair_load<S: Simd, const MEASURED: bool>(
    simd: S,
    law: &impl Law,
    halo: &Halo,
    slot: usize,
    list: &[Line],
) -> Load {
    let [x, y, z, species] = halo.0[slot];
    let zero = f32x8::splat(simd, 0.0);
    let (mut force, mut energy, mut virial) = ([zero; 3], zero, [zero; 6]);
    for line in list {
        let other = |lane: usize| &halo.0[usize::from(line[lane])];
        let [xs, ys, zs, _] = gather(simd, other);
        let (dx, dy, dz) = (x - xs, y - ys, z - zs);
        let r2 = dz.mul_add(dz, dy.mul_add(dy, dx * dx));
        let species_of = |lane| other(lane)[3].to_bits() as usize;
        let term = law.term::<S, MEASURED>(r2, species.to_bits() as usize, species_of);
        let factor = term.force_over_r;
        force = [dx.mul_add(factor, force[0]), dy.mul_add(factor, force[1]), dz.mul_add(factor, force[2])];
        if MEASURED {
            energy += term.energy;
            for (sum, product) in
                virial.iter_mut().zip([dx * dx, dy * dy, dz * dz, dx * dy, dx * dz, dy * dz])
            {
                *sum = product.mul_add(factor, *sum);
            }
        }
    }
    let force = Vec3A::new(force[0].reduce_sum(), force[1].reduce_sum(), force[2].reduce_sum());
    let mut load = Load { force, ..Load::default() };
    if MEASURED {
        load.energy = energy.reduce_sum();
        for (sum, lanes) in load.virial.iter_mut().zip(virial) {
            *sum = lanes.reduce_sum();
        }
    }
    load
}

/// Moves a particle, and says whether that takes it too far from its anchor for the lists to hold.
#[inline(always)]
pub(super) fn displace<S: Simd>(
    simd: S,
    torus: &Torus,
    motion: &Motion,
    position: &mut Position,
    anchor: [u32; 3],
    by: Vec3A,
) -> bool {
    let change =
        f32x4::from_slice(simd, &(Mat3A::from_cols_array_2d(&torus.to_quanta) * by).extend(0.0).to_array());
    let moved = i32x4::from_slice(simd, &bytemuck::cast::<_, [i32; 4]>(*position))
        + change.round_ties_even().to_int::<i32x4<S>>();
    *position = bytemuck::cast(moved.to_array());
    let gone = moved - i32x4::from_slice(simd, &[anchor[0] as i32, anchor[1] as i32, anchor[2] as i32, 0]);
    let gone = Mat3A::from_cols_array_2d(&torus.to_length)
        * Vec3A::from_vec4(gone.to_float::<f32x4<S>>().to_array().into());
    gone.length_squared() > motion.half_skin2
}

/// A vector, shortened to at most `cap`, and its length before that.
pub(super) fn capped(vector: Vec3A, cap: f32) -> (Vec3A, f64) {
    let length = vector.as_dvec3().length();
    (if length > cap.into() { vector * (f64::from(cap) / length) as f32 } else { vector }, length)
}

impl Pass<'_> {
    #[inline(always)]
    pub(super) fn run<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        law: &impl Law,
        tile: &Tile,
        work: &mut Workspace,
    ) -> Findings {
        tile.stage::<S, MEASURED>(simd, self.torus, self.positions, &mut work.halo);
        work.loads.resize(tile.lengths.len(), Load::default());
        let (mut lines, mut members) = (&tile.lines[..], tile.lengths.iter().zip(&mut work.loads));
        for run in &tile.own {
            for (slot, (&length, load)) in run.slots().zip(&mut members) {
                let list;
                (list, lines) = lines.split_at(length.into());
                *load = pair_load::<S, MEASURED>(simd, law, &work.halo, slot, list);
            }
        }

        let (mut findings, mut loads) = (Findings::default(), work.loads.iter());
        for run in &tile.own {
            // SAFETY: a particle belongs to one run of one tile, and a pass visits each tile once.
            let (velocities, spare) =
                unsafe { (self.velocities.part(run.particles()), self.spare.part(run.particles())) };
            for (((index, velocity), spare), load) in
                run.particles().zip(velocities).zip(spare).zip(&mut loads)
            {
                if MEASURED {
                    *spare = bytemuck::cast(
                        self.measure(index, velocity, load, &mut findings)
                            .extend(load.energy / 2.0)
                            .to_array(),
                    );
                } else {
                    *spare = self.step(simd, index, velocity, load, &mut findings);
                }
            }
        }
        findings
    }

    /// The whole force on a particle, and its energy in the walls' field.
    #[inline(always)]
    fn total_force(&self, index: usize, load: &Load, mass: f32) -> (Vec3A, f32) {
        let (field, position) = (&self.forces.field, self.positions[index]);
        let mut force = load.force * field.cutoff.recip();
        if position.is_frozen() {
            return (force, 0.0);
        }
        force += Vec3A::from_array(field.gravity) * mass;
        if field.walled_sides == 0 {
            return (force, 0.0);
        }
        let quanta = unfold(self.torus, position.quanta, self.windings[index]);
        let energy = add_wall_forces(field, &self.forces.walls[position.species()], quanta, &mut force);
        (force, energy)
    }

    /// Velocity Verlet. Returns the new position.
    #[inline(always)]
    fn step<S: Simd>(
        &self,
        simd: S,
        index: usize,
        stored: &mut Velocity,
        load: &Load,
        findings: &mut Findings,
    ) -> Position {
        let (mut position, motion) = (self.positions[index], self.motion);
        if position.is_frozen() {
            return position;
        }
        let [mass, inverse_mass] = self.forces.masses[position.species()];
        let acceleration = self.total_force(index, load, mass).0 * inverse_mass;
        let mut velocity = on_step(stored.value.into(), acceleration, &self.progress.pending);
        if motion.bath.kind == Bath::LANGEVIN {
            let noise = random(motion.seed, self.progress.step, stored.id, Purpose::Langevin).normals();
            let noise = if self.torus.dimensions == 2 { noise.with_z(0.0) } else { noise };
            let loss = (1.0 - motion.bath.decay) as f32;
            velocity += noise * (loss * (2.0 - loss) * self.draw.temperature as f32 * inverse_mass).sqrt()
                - velocity * loss;
        }
        let half_kick = acceleration * (motion.dt / 2.0);
        velocity += half_kick;
        stored.value = velocity.into();
        let by = velocity * motion.dt;
        if by.length_squared() <= motion.max_move2 {
            findings.moved_far |= displace(simd, self.torus, motion, &mut position, self.anchors[index], by);
        } else {
            findings.blame(stored.id);
        }
        if motion.bath.is_global() {
            findings.step.momentum += (velocity * mass).as_dvec3();
            findings.step.kinetic += f64::from(mass / 2.0 * velocity.length_squared());
            findings.step.excess += f64::from(mass / 2.0 * half_kick.length_squared());
        }
        position
    }

    /// Adds a particle to the totals. Returns the force on it.
    #[inline(always)]
    fn measure(&self, index: usize, stored: &Velocity, load: &Load, findings: &mut Findings) -> Vec3A {
        let (position, field) = (self.positions[index], &self.forces.field);
        let [mass, inverse_mass] = self.forces.masses[position.species()];
        let (force, wall_energy) = self.total_force(index, load, mass);
        let (pull, length) = capped(force, self.motion.force_cap);
        if !length.is_finite() {
            findings.blame(stored.id);
        }
        let totals = &mut findings.totals;
        totals.pair_energy += f64::from(load.energy) / 2.0;
        totals.virial.iter_mut().zip(load.virial).for_each(|(sum, part)| *sum += f64::from(part) / 2.0);
        if position.is_frozen() {
            return force;
        }
        totals.field_energy += f64::from(wall_energy);
        if field.gravity != [0.0; 3] {
            let quanta = unfold(self.torus, position.quanta, self.windings[index]);
            totals.field_energy += f64::from(mass) * gravity_potential(self.torus, field, quanta);
        }
        let v = on_step(stored.value.into(), force * inverse_mass, &self.progress.pending).as_dvec3();
        let (p, pull) = (v * f64::from(mass), pull.as_dvec3());
        let flux = [p.x * v.x, p.y * v.y, p.z * v.z, p.x * v.y, p.x * v.z, p.y * v.z];
        totals.momentum_flux.iter_mut().zip(flux).for_each(|(sum, part)| *sum += part);
        totals.momentum.iter_mut().zip(p.to_array()).for_each(|(sum, part)| *sum += part);
        totals.power += pull.dot(v);
        totals.force2 += pull.length_squared();
        totals.speed2 += v.length_squared();
        totals.largest_force = totals.largest_force.max(length);
        force
    }
}
