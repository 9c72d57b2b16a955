//! One pass over one tile on the CPU: the pair and external forces on each atom, followed at once by its
//! integration step or its measurement. CUDA twins: `kernels/cuda/md/pair_forces.cuh` and `fused_step.cuh`.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::{Vec3A, Vec4};
use meniscus_kernels::layout::molecule::CoulombParams;
use meniscus_kernels::layout::{ForceParams, Position, Totals, Velocity};

use crate::md::forces::external::{add_wall_forces, gravity_potential};
use crate::md::forces::pair::cluster::LaneCoefficients;
use crate::md::forces::pair::simd::SimdPairStyle;
use crate::md::integrate::verlet::{MdReductions, Verlet, capped};
use crate::neighbor::{DisjointSlice, Halo, ListLine, Tile, gather};
use crate::space::unwrap_fixed;

/// The sums over one atom's neighbor list, with lengths in units of the longest cutoff. The energy and the
/// virial count each pair in full, so the atom's share is half of them.
#[derive(Clone, Copy, Default)]
pub(crate) struct AtomForce {
    pub force: Vec3A,
    pub energy: f32,
    pub virial: [f32; 6],
}

/// One thread's scratch space.
pub(crate) struct TileScratch {
    pub halo: Box<Halo>,
    /// One for each atom that the tile owns, in order.
    pub atom_forces: Vec<AtomForce>,
    /// For cluster lists: the current cluster's Lennard-Jones coefficients, by the neighbor's species.
    pub coefficients: Vec<LaneCoefficients>,
}

impl Default for TileScratch {
    fn default() -> Self {
        Self { halo: bytemuck::zeroed_box(), atom_forces: Vec::new(), coefficients: Vec::new() }
    }
}

pub(super) struct TilePass<'a> {
    pub verlet: Verlet<'a>,
    pub forces: &'a ForceParams,
    /// The Coulomb parameters and each atom's charge by index, if the system has charges.
    pub charges: Option<(&'a CoulombParams, &'a [f32])>,
    /// Whether bonded or PME forces are still to be added, so that this pass only stores its forces.
    pub forces_only: bool,
    pub positions: &'a [Position],
    pub images: &'a [[i32; 3]],
    pub reference_positions: &'a [[u32; 3]],
    pub velocities: DisjointSlice<'a, Velocity>,
    /// Receives the new positions in a fused step, and otherwise the forces and energies.
    pub spare: DisjointSlice<'a, Position>,
}

/// Sums the pair interactions of the atom in `slot` of the halo over its neighbor list.
#[inline(always)]
fn pair_force<S: Simd, const MEASURED: bool>(
    simd: S,
    style: &impl SimdPairStyle,
    halo: &Halo,
    slot: usize,
    list: &[ListLine],
) -> AtomForce {
    let [x, y, z, word] = halo.0[slot];
    let zero = f32x8::splat(simd, 0.0);
    let (mut force, mut energy, mut virial) = ([zero; 3], zero, [zero; 6]);
    for line in list {
        let other = |lane: usize| &halo.0[usize::from(line[lane])];
        let [xs, ys, zs, words] = gather(simd, other);
        let (dx, dy, dz) = (x - xs, y - ys, z - zs);
        let r2 = dz.mul_add(dz, dy.mul_add(dy, dx * dx));
        let term =
            style.packed_term::<S, MEASURED>(r2, word.to_bits(), words, |lane| other(lane)[3].to_bits());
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
    let mut atom_force = AtomForce { force, ..AtomForce::default() };
    if MEASURED {
        atom_force.energy = energy.reduce_sum();
        for (sum, lanes) in atom_force.virial.iter_mut().zip(virial) {
            *sum = lanes.reduce_sum();
        }
    }
    atom_force
}

/// Computes the pair forces of a tile, whose halo is already staged in `work`, into `work.atom_forces`.
pub(crate) trait TilePairForces: Sync {
    fn compute<S: Simd, const MEASURED: bool>(&self, simd: S, tile: &Tile, work: &mut TileScratch);
}

impl<L: SimdPairStyle> TilePairForces for L {
    #[inline(always)]
    fn compute<S: Simd, const MEASURED: bool>(&self, simd: S, tile: &Tile, work: &mut TileScratch) {
        let (mut lines, mut members) = (&tile.lines[..], tile.lengths.iter().zip(&mut work.atom_forces));
        for run in &tile.own {
            for (slot, (&length, atom_force)) in run.slots().zip(&mut members) {
                let list;
                (list, lines) = lines.split_at(length.into());
                *atom_force = pair_force::<S, MEASURED>(simd, self, &work.halo, slot, list);
            }
        }
    }
}

impl TilePass<'_> {
    /// # Safety
    /// No other thread may run this pass on a tile that owns any of the same atoms.
    #[inline(always)]
    pub(super) unsafe fn run<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        style: &impl TilePairForces,
        tile: &Tile,
        work: &mut TileScratch,
    ) -> MdReductions {
        tile.stage::<S, MEASURED>(simd, self.verlet.cell_grid, self.positions, &mut work.halo);
        self.charges.inspect(|charges| tile.stage_charges(charges.1, &mut work.halo));
        work.atom_forces.resize(tile.own.iter().map(|run| run.slots().len()).sum(), AtomForce::default());
        style.compute::<S, MEASURED>(simd, tile, work);

        let (mut reductions, mut atom_forces) = (MdReductions::default(), work.atom_forces.iter());
        for run in &tile.own {
            // SAFETY: a particle belongs to one run of one tile, and a pass visits each tile once.
            let (velocities, spare) =
                unsafe { (self.velocities.part(run.particles()), self.spare.part(run.particles())) };
            for (((index, velocity), spare), atom_force) in
                run.particles().zip(velocities).zip(spare).zip(&mut atom_forces)
            {
                if !MEASURED && !self.forces_only {
                    *spare = self.step(simd, index, velocity, atom_force, &mut reductions);
                    continue;
                }
                let force_energy =
                    self.force_and_energy::<MEASURED>(index, atom_force, &mut reductions.totals);
                *spare = bytemuck::cast(force_energy.to_array());
                if !self.forces_only {
                    self.measure(index, velocity, Vec3A::from_vec4(force_energy), &mut reductions);
                }
            }
        }
        reductions
    }

    /// The pair force plus gravity and the walls' forces, in model units, and the atom's energy with the
    /// walls.
    #[inline(always)]
    fn total_force(&self, index: usize, atom_force: &AtomForce, mass: f32) -> (Vec3A, f32) {
        let (field, position) = (&self.forces.external, self.positions[index]);
        let mut force = atom_force.force * field.cutoff.recip();
        if position.is_frozen() {
            return (force, 0.0);
        }
        force += Vec3A::from_array(field.gravity) * mass;
        if field.walled_sides == 0 {
            return (force, 0.0);
        }
        let fixed = unwrap_fixed(self.verlet.cell_grid, position.fixed, self.images[index]);
        let energy = add_wall_forces(field, &self.forces.walls[position.species()], fixed, &mut force);
        (force, energy)
    }

    /// One step of velocity Verlet for one atom. Updates the stored velocity and returns the new position.
    #[inline(always)]
    fn step<S: Simd>(
        &self,
        simd: S,
        index: usize,
        stored: &mut Velocity,
        atom_force: &AtomForce,
        reductions: &mut MdReductions,
    ) -> Position {
        let mut position = self.positions[index];
        if position.is_frozen() {
            return position;
        }
        let [mass, inverse_mass] = self.forces.masses[position.species()];
        let acceleration = self.total_force(index, atom_force, mass).0 * inverse_mass;
        stored.value = self.verlet.half_step_velocity(stored, acceleration, inverse_mass).into();
        self.verlet.drift(
            simd,
            (&mut position, self.reference_positions[index]),
            (stored, mass, acceleration),
            reductions,
        );
        position
    }

    /// Returns the force on an atom and, with `MEASURED`, its share of the pair energy. With `MEASURED` it
    /// also adds the atom's energies and virial to `totals`.
    #[inline(always)]
    fn force_and_energy<const MEASURED: bool>(
        &self,
        index: usize,
        atom_force: &AtomForce,
        totals: &mut Totals,
    ) -> Vec4 {
        let (position, field) = (self.positions[index], &self.forces.external);
        let mass = self.forces.masses[position.species()][0];
        let (force, wall_energy) = self.total_force(index, atom_force, mass);
        if !MEASURED {
            return force.extend(0.0);
        }
        let self_energy_of = |(style, charges): (&CoulombParams, &[f32])| {
            f64::from(style.own) * f64::from(charges[index]).powi(2)
        };
        let self_energy = self.charges.filter(|_| !position.is_frozen()).map_or(0.0, self_energy_of);
        let energy = f64::from(atom_force.energy) / 2.0 + self_energy;
        totals.interaction_energy += energy;
        totals.virial.iter_mut().zip(atom_force.virial).for_each(|(sum, part)| *sum += f64::from(part) / 2.0);
        totals.external_energy += f64::from(wall_energy);
        if field.gravity != [0.0; 3] && !position.is_frozen() {
            let fixed = unwrap_fixed(self.verlet.cell_grid, position.fixed, self.images[index]);
            totals.external_energy +=
                f64::from(mass) * gravity_potential(self.verlet.cell_grid, field, fixed);
        }
        force.extend(energy as f32)
    }

    /// Adds an atom's kinetic terms to the totals, and flags it if its force is not finite.
    #[inline(always)]
    fn measure(&self, index: usize, stored: &Velocity, force: Vec3A, reductions: &mut MdReductions) {
        let (position, (capped_force, length)) =
            (self.positions[index], capped(force, self.verlet.integrator.force_cap));
        if !length.is_finite() {
            reductions.flag_unstable(stored.id);
        }
        if !position.is_frozen() {
            let [mass, inverse_mass] = self.forces.masses[position.species()];
            let velocity = self.verlet.on_step_velocity(stored, force * inverse_mass);
            reductions.add_kinetic_terms(mass, velocity.as_dvec3(), capped_force.as_dvec3(), length);
        }
    }
}
