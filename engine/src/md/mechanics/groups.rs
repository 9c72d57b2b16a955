//! Marks the atoms of the driven groups, when a stage begins.

use glam::DVec3;

use crate::api::solver::Halt;
use crate::md::system::MdSystem;

/// Gives each atom the bits of its groups, and freezes or releases it as the current stage asks.
pub(in crate::md) fn mark_atoms(system: &mut MdSystem) -> Result<(), Halt> {
    if system.model.driven_groups.is_empty() {
        return Ok(());
    }
    let mut groups_of = vec![0u8; system.counts.particles as usize];
    for (number, group) in system.model.driven_groups.iter().enumerate() {
        group.ids.iter().for_each(|&id| groups_of[id as usize] |= 1 << number);
    }
    let mechanics = system.stage().mechanics.clone();
    let velocity_of =
        |id: u32| -> Option<DVec3> { mechanics.prescribed_velocity(groups_of[id as usize].into()) };
    system
        .replace_kinds(|id, kind| kind.in_groups(groups_of[id as usize].into(), velocity_of(id).is_some()))?;
    // An atom that a later stage releases goes on at the velocity that it was given last.
    system.edit_stored_velocities(|all| {
        for stored in all {
            stored.value = velocity_of(stored.id).map_or(stored.value, |velocity| velocity.as_vec3().into());
        }
    })
}
