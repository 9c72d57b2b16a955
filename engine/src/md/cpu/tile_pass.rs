//! One pass over one tile on the CPU: the pair and external forces on each atom, followed at once by its
//! integration step or its measurement. CUDA twins: `kernels/cuda/md/pair_forces.cuh` and `fused_step.cuh`.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use glam::{Vec3A, Vec4};
use meniscus_kernels::layout::{AtomKind, EnergyTerm, ForceField, Position, Totals, Velocity};

use crate::md::forces::atom_lookup::AtomLookup;
use crate::md::forces::external::{add_wall_forces, gravity_potential};
use crate::md::forces::pair::lists::AtomForce;
use crate::md::integrate::verlet::{AtomMotion, Verlet, capped};
use crate::md::mechanics::formulas::{add_indenter_force, push_on};
use crate::md::reductions::MdReductions;
use crate::neighbor::{DisjointSlice, Halo, Tile};
use crate::space::unwrap_fixed;

pub(super) struct TilePass<'a> {
    pub verlet: Verlet<'a>,
    pub force_field: &'a ForceField,
    /// Present with bonds or charges. The pass then only stores its forces, for further terms to add to.
    pub lookup: Option<&'a AtomLookup>,
    /// By index, or empty: see `CpuManyBody::forces`.
    pub many_body_forces: &'a [[f32; 4]],
    /// By index, if a measurement is to add up the virial of each atom.
    pub virials: Option<DisjointSlice<'a, [f32; 6]>>,
    pub positions: &'a [Position],
    pub images: &'a [[i32; 3]],
    pub reference_positions: &'a [[u32; 3]],
    pub velocities: DisjointSlice<'a, Velocity>,
    /// Receives the new positions in a fused step, and otherwise the forces and energies.
    pub spare: DisjointSlice<'a, Position>,
}

impl TilePass<'_> {
    /// Stages a tile's positions, species and charges for the pair forces.
    pub(super) fn stage<const MEASURED: bool>(&self, tile: &Tile, halo: &mut Halo) {
        dispatch!(Level::new(), simd => {
            tile.stage::<_, MEASURED>(simd, self.verlet.cell_grid, self.positions, halo);
            if let Some((lookup, coulomb)) = self.lookup.zip(self.force_field.pair.coulomb.as_ref()) {
                tile.stage_charges(&lookup.charges, coulomb.packing, halo);
            }
        })
    }

    /// Completes the pass for a tile, given the pair forces on the atoms that it owns.
    ///
    /// # Safety
    /// No other thread may run this pass on a tile that owns any of the same atoms.
    pub(super) unsafe fn finish<const MEASURED: bool>(
        &self,
        tile: &Tile,
        atom_forces: &[AtomForce],
    ) -> MdReductions {
        // SAFETY: the caller keeps the same contract.
        dispatch!(Level::new(), simd => unsafe { self.finish_with::<_, MEASURED>(simd, tile, atom_forces) })
    }

    /// # Safety
    /// As for [`Self::finish`].
    #[inline(always)]
    unsafe fn finish_with<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        tile: &Tile,
        atom_forces: &[AtomForce],
    ) -> MdReductions {
        let (mut reductions, mut atom_forces) = (MdReductions::default(), atom_forces.iter());
        for run in &tile.own {
            // SAFETY: a particle belongs to one run of one tile, and a pass visits each tile once.
            let (velocities, spare) =
                unsafe { (self.velocities.part(run.particles()), self.spare.part(run.particles())) };
            for (((index, velocity), spare), atom_force) in
                run.particles().zip(velocities).zip(spare).zip(&mut atom_forces)
            {
                if velocity.is_ghost() {
                    continue;
                }
                if !MEASURED && self.lookup.is_none() {
                    *spare = self.step(simd, index, velocity, atom_force, &mut reductions);
                    continue;
                }
                let force_energy =
                    self.force_and_energy::<MEASURED>(index, atom_force, &mut reductions.totals);
                *spare = bytemuck::cast(force_energy.to_array());
                if MEASURED && let Some(virials) = &self.virials {
                    // SAFETY: as above.
                    let own = unsafe { &mut virials.part(index..index + 1)[0] };
                    own.iter_mut().zip(atom_force.virial).for_each(|(sum, part)| *sum += part / 2.0);
                }
                if self.lookup.is_none() {
                    self.measure(index, velocity, Vec3A::from_vec4(force_energy), &mut reductions);
                }
            }
        }
        reductions
    }

    /// The pair and many-body forces plus the external ones, in model units, and the atom's energy with the walls
    /// and the indenter.
    #[inline(always)]
    fn total_force(&self, index: usize, atom_force: &AtomForce, mass: f32) -> (Vec3A, f32) {
        let (field, position) = (&self.force_field.external, self.positions[index]);
        let mut force = atom_force.force;
        if let Some(&many_body) = self.many_body_forces.get(index) {
            force += Vec3A::from_vec4(many_body.into());
        }
        force *= field.cutoff.recip();
        if position.is_frozen() {
            return (force, 0.0);
        }
        force += Vec3A::from_array(field.gravity) * mass;
        let mechanics = &self.verlet.integrator.mechanics;
        if mechanics.group_count > 0 {
            force += push_on(mechanics, AtomKind(position.kind));
        }
        if field.walled_sides == 0 && mechanics.indenter.stiffness == 0.0 {
            return (force, 0.0);
        }
        let fixed = unwrap_fixed(self.verlet.cell_grid, position.fixed, self.images[index]);
        let mut energy =
            add_wall_forces(field, &self.force_field.walls[position.species()], fixed, &mut force);
        if mechanics.indenter.stiffness != 0.0 {
            let step = self.verlet.step_state.step;
            energy +=
                add_indenter_force(self.verlet.cell_grid, mechanics, field.cutoff, step, fixed, &mut force);
        }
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
            reductions.needs_rebuild |=
                self.verlet.move_with_group(simd, &mut position, self.reference_positions[index]);
            return position;
        }
        let [mass, inverse_mass] = self.force_field.species_masses[position.species()];
        let acceleration = self.total_force(index, atom_force, mass).0 * inverse_mass;
        let velocity =
            self.verlet.half_step_velocity(AtomKind(position.kind), stored, acceleration, inverse_mass);
        stored.value = velocity.into();
        let motion = AtomMotion { id: stored.id, velocity, mass, acceleration };
        self.verlet.drift(simd, &mut position, self.reference_positions[index], motion, reductions);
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
        let (position, field) = (self.positions[index], &self.force_field.external);
        let mass = match self.lookup {
            Some(lookup) => lookup.template_atom(index).mass,
            None => self.force_field.species_masses[position.species()][0],
        };
        let (force, wall_energy) = self.total_force(index, atom_force, mass);
        if !MEASURED {
            return force.extend(0.0);
        }
        let self_energy = match self.lookup.zip(self.force_field.pair.coulomb.as_ref()) {
            Some((lookup, coulomb)) if !position.is_frozen() => {
                f64::from(coulomb.self_energy) * f64::from(lookup.charges[index]).powi(2)
            }
            _ => 0.0,
        };
        totals.energies[EnergyTerm::Lj as usize] += f64::from(atom_force.lj_energy) / 2.0;
        totals.energies[EnergyTerm::Coulomb as usize] +=
            f64::from(atom_force.coulomb_energy) / 2.0 + self_energy;
        let energy = f64::from(atom_force.energy) / 2.0 + self_energy;
        totals.interaction_energy += energy;
        totals.virial.iter_mut().zip(atom_force.virial).for_each(|(sum, part)| *sum += f64::from(part) / 2.0);
        totals.external_energy += f64::from(wall_energy);
        if field.gravity != [0.0; 3] && !position.is_frozen() {
            let fixed = unwrap_fixed(self.verlet.cell_grid, position.fixed, self.images[index]);
            totals.external_energy +=
                f64::from(mass) * gravity_potential(self.verlet.cell_grid, field, fixed);
        }
        force.extend(energy as f32 + self.many_body_forces.get(index).map_or(0.0, |own| own[3]))
    }

    /// Adds an atom's kinetic terms to the totals, and flags it if its force is not finite.
    #[inline(always)]
    fn measure(&self, index: usize, stored: &Velocity, force: Vec3A, reductions: &mut MdReductions) {
        let position = self.positions[index];
        let (capped_force, length) = capped(force, self.verlet.integrator.force_cap);
        if !length.is_finite() {
            reductions.flag_unstable(stored.id);
        }
        if !position.is_frozen() {
            let [mass, inverse_mass] = self.force_field.species_masses[position.species()];
            let velocity = self.verlet.on_step_velocity(stored, force * inverse_mass);
            reductions.add_kinetic_terms(mass, velocity.as_dvec3(), capped_force.as_dvec3(), length);
        }
    }
}
