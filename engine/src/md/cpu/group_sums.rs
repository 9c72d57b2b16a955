//! Sums over the atoms of a group, for its gauges. CUDA twin: `kernels/cuda/md/group_sums.cu`.

use glam::Vec3A;
use meniscus_kernels::layout::{
    AtomKind, ForceField, GROUP_SUMS, GroupSums, MAX_DRIVEN_GROUPS, ThermostatParams,
};
use rayon::prelude::*;

use crate::md::forces::atom_lookup::AtomLookup;
use crate::md::integrate::verlet::Verlet;
use crate::md::mechanics::formulas::{add_indenter_force, push_on};
use crate::md::reductions::CHUNK;
use crate::neighbor::MdNeighborList;
use crate::space::unwrap_fixed;

/// See `MdBackend::sum_group`. The forces of a measurement must be in the spare column.
pub(super) fn sum_group(
    neighbors: &MdNeighborList,
    force_field: &ForceField,
    lookup: Option<&AtomLookup>,
    verlet: Verlet,
    group: usize,
) -> GroupSums {
    let MdNeighborList { cell_grid, columns, spare, .. } = neighbors;
    let forces: &[[f32; 4]] = bytemuck::cast_slice(spare);
    let mechanics = &verlet.integrator.mechanics;
    let of_atom = |index: usize| {
        let position = columns.positions[index];
        let kind = AtomKind(position.kind);
        if if group < MAX_DRIVEN_GROUPS { kind.groups() >> group & 1 == 0 } else { kind.is_frozen() } {
            return None;
        }
        if columns.velocities[index].is_ghost() {
            return None;
        }
        let fixed = unwrap_fixed(cell_grid, position.fixed, columns.images[index]);
        if group == MAX_DRIVEN_GROUPS {
            let mut push = Vec3A::ZERO;
            add_indenter_force(
                cell_grid,
                mechanics,
                force_field.external.cutoff,
                verlet.step_state.step,
                fixed,
                &mut push,
            );
            return Some(GroupSums { force: push.as_dvec3().into(), ..GroupSums::default() });
        }
        let force = Vec3A::from_slice(&forces[index]);
        let own = GroupSums {
            force: force.as_dvec3().into(),
            position: fixed.map(|own| own as f64),
            ..GroupSums::default()
        };
        if kind.is_frozen() {
            return Some(own);
        }
        let mass = lookup.map_or_else(
            || force_field.species_masses[kind.species()][0],
            |lookup| lookup.template_atom(index).mass,
        );
        // With tables, a Langevin step is BAOAB, whose half-step velocities have the right temperature.
        let is_kicked = lookup.is_none() || verlet.integrator.thermostat.kind != ThermostatParams::LANGEVIN;
        let acceleration = if is_kicked { force / mass } else { Vec3A::ZERO };
        let velocity = verlet.on_step_velocity(&columns.velocities[index], acceleration).as_dvec3();
        Some(GroupSums {
            force: (force - push_on(mechanics, kind)).as_dvec3().into(),
            momentum: (velocity * f64::from(mass)).into(),
            twice_kinetic: f64::from(mass) * velocity.length_squared(),
            mobile_mass: mass.into(),
            mobile_count: 1.0,
            ..own
        })
    };
    let add = |sums: [f64; GROUP_SUMS], parts: [f64; GROUP_SUMS]| std::array::from_fn(|k| sums[k] + parts[k]);
    let chunks =
        (0..forces.len()).into_par_iter().fold_chunks_with(CHUNK, [0.0; GROUP_SUMS], |sums, index| {
            of_atom(index).map_or(sums, |own| add(sums, bytemuck::cast(own)))
        });
    bytemuck::cast(chunks.collect::<Vec<_>>().into_iter().fold([0.0; GROUP_SUMS], add))
}
