//! The interactive tools of a molecular scene: a grab, and a brush that heats or cools.
//!
//! They change the stored velocities every few steps, on the host, so they are the same on every back end.

use std::collections::HashSet;

use glam::{DVec3, Vec3, Vec3A};

use crate::api::solver::Halt;
use crate::base::random::{Purpose, random};
use crate::md::system::MdSystem;

/// A tool acts before each step that is a multiple of this.
pub(in crate::md) const PERIOD: u64 = 10;
/// The top speed of grabbed atoms, in √(ε/m). It is slow enough for a liquid to follow.
const MAX_SPEED: f64 = 1.5;
/// Grabbed atoms get the velocity that would bring them to the tool in this many periods.
const PERIODS_TO_ARRIVE: f64 = 12.0;
/// A molecule with more atoms than this is grabbed by a part.
const MACROMOLECULE_ATOMS: usize = 60;
/// The fraction of its velocity that an atom under the brush keeps in one period.
const VELOCITY_RETAINED: f32 = 0.8;

#[derive(Clone)]
pub(in crate::md) struct MdTool {
    /// The tool's position.
    pub target: DVec3,
    pub radius: f64,
    pub action: MdToolAction,
}

#[derive(Clone)]
pub(in crate::md) enum MdToolAction {
    /// The ids of the grabbed atoms, ascending, and the offset from the tool at which their center of mass is
    /// held.
    Grab(Vec<u32>, DVec3),
    /// The brush's temperature, as kT.
    Heat(f64),
}

/// A mobile atom on which a tool acts.
struct ToolAtom {
    /// Its index in the back end's columns.
    index: usize,
    id: u32,
    /// Its position relative to the tool.
    offset: DVec3,
    velocity: DVec3,
    mass: f64,
}

impl MdTool {
    /// Grabs every molecule that has an atom within `radius` of `point`. Of a protein, it takes only the
    /// atoms there and leaves the solvent, so that a pull can unfold it.
    pub(in crate::md) fn grab(system: &MdSystem, point: DVec3, radius: f64) -> Result<Self, Halt> {
        let topology = &system.counts.topology;
        let molecule_of = |id: u32| match topology.template_of(id as usize) {
            Some((template, first, atom)) => (first, template.graph.molecule_of(atom)),
            None => (id as usize, 0),
        };
        let mut atoms = select_atoms(system, point, |_, offset| offset.length() < radius)?;
        let is_in_macromolecule = |atom: &ToolAtom| {
            topology.template_of(atom.id as usize).is_some_and(|(template, _, own)| {
                template.graph.molecule(template.graph.molecule_of(own)).len() > MACROMOLECULE_ATOMS
            })
        };
        if system.model.has_imported_topology() && atoms.iter().any(is_in_macromolecule) {
            atoms.retain(is_in_macromolecule);
        } else if !topology.blocks.is_empty() {
            let molecules: HashSet<_> = atoms.iter().map(|atom| molecule_of(atom.id)).collect();
            atoms = select_atoms(system, point, |id, _| molecules.contains(&molecule_of(id)))?;
        }
        let mut ids = system.ranks.concat(atoms.iter().map(|atom| atom.id).collect());
        ids.sort_unstable();
        let action = MdToolAction::Grab(ids, mass_weighted_mean(system, &atoms, |atom| atom.offset));
        Ok(Self { target: point, radius, action })
    }

    /// Acts for one period.
    pub(in crate::md) fn apply(&self, system: &mut MdSystem) -> Result<(), Halt> {
        let atoms = match &self.action {
            MdToolAction::Grab(ids, held_offset) => self.pull(system, ids, *held_offset)?,
            MdToolAction::Heat(temperature) => self.heat(system, *temperature)?,
        };
        system.edit_stored_velocities(|all| {
            atoms.iter().for_each(|atom| all[atom.index].value = atom.velocity.as_vec3().into())
        })
    }

    /// The grabbed atoms, with their common velocity brought halfway to the one that takes them to the tool.
    fn pull(&self, system: &MdSystem, ids: &[u32], held_offset: DVec3) -> Result<Vec<ToolAtom>, Halt> {
        let mut atoms = select_atoms(system, self.target, |id, _| ids.binary_search(&id).is_ok())?;
        let time = PERIODS_TO_ARRIVE * PERIOD as f64 * f64::from(system.integrator.dt);
        let heaviest = system.ranks.reduce(atoms.iter().map(|atom| atom.mass).fold(0.0, f64::max), f64::max);
        let max_speed = MAX_SPEED * (system.model.scales().energy / heaviest).sqrt();
        let lag = held_offset - mass_weighted_mean(system, &atoms, |atom| atom.offset);
        let wanted = (lag / time).clamp_length_max(max_speed);
        let change = (wanted - mass_weighted_mean(system, &atoms, |atom| atom.velocity)) / 2.0;
        atoms.iter_mut().for_each(|atom| atom.velocity += change);
        Ok(atoms)
    }

    /// The atoms under the brush, after one Langevin (Ornstein–Uhlenbeck) update of their velocities.
    fn heat(&self, system: &MdSystem, temperature: f64) -> Result<Vec<ToolAtom>, Halt> {
        let mut atoms = select_atoms(system, self.target, |_, offset| offset.length() < self.radius)?;
        for atom in &mut atoms {
            let noise: Vec3A =
                random(system.model.seed, system.step(), atom.id, Purpose::HeatTool).normals().into();
            let spread =
                (f64::from(1.0 - VELOCITY_RETAINED * VELOCITY_RETAINED) * temperature / atom.mass).sqrt();
            atom.velocity = atom.velocity * f64::from(VELOCITY_RETAINED)
                + system.model.domain.flatten(noise.as_dvec3()) * spread;
        }
        Ok(atoms)
    }
}

/// The mobile atoms that `is_selected` accepts, given their id and their offset from `point`. They are sorted
/// by id, so that sums over them do not depend on the back end's order.
fn select_atoms(
    system: &MdSystem,
    point: DVec3,
    is_selected: impl Fn(u32, DVec3) -> bool,
) -> Result<Vec<ToolAtom>, Halt> {
    let mut atoms = Vec::new();
    system.inspect(|columns| {
        for (index, (position, stored)) in columns.positions.iter().zip(&columns.velocities).enumerate() {
            let wrapped = system.mapping.to_box(position.fixed, columns.images[index]).0;
            let offset = system.model.domain.minimum_image(wrapped - point);
            let mass = || system.counts.topology.mass(stored.id as usize, position.species());
            if !position.is_frozen() && is_selected(stored.id, offset) && mass() > 0.0 {
                let velocity = Vec3::from(stored.value).as_dvec3();
                let mass = mass();
                atoms.push(ToolAtom { index, id: stored.id, offset, velocity, mass });
            }
        }
    })?;
    atoms.sort_unstable_by_key(|atom| atom.id);
    Ok(atoms)
}

fn mass_weighted_mean(system: &MdSystem, atoms: &[ToolAtom], vector: impl Fn(&ToolAtom) -> DVec3) -> DVec3 {
    let mass: f64 = system.ranks.sum(atoms.iter().map(|atom| atom.mass).sum());
    system.ranks.sum(atoms.iter().map(|atom| vector(atom) * (atom.mass / mass)).sum())
}
