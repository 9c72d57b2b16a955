//! The tools of a molecular scene: a grab, and a brush that heats or cools.
//!
//! They change the stored velocities every few steps, on the host, so they are the same on both back ends.

use std::collections::HashSet;

use glam::{DVec3, Vec3, Vec3A};
use serde::{Deserialize, Serialize};

use crate::api::solver::{Halt, Solver};
use crate::base::random::{Purpose, random};
use crate::md::solver::MdSolver;

/// A tool acts before each step that is a multiple of this.
pub(crate) const PERIOD: u64 = 10;
/// In √(ε/m): slow enough for a liquid to follow.
const MAX_SPEED: f64 = 1.5;
/// A patch sets out to reach the tool in so many periods.
const PERIODS_TO_ARRIVE: f64 = 12.0;
/// The share of its velocity that an atom under the brush keeps in a period.
const VELOCITY_RETAINED: f32 = 0.8;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MdTool {
    pub target: DVec3,
    pub radius: f64,
    pub action: MdToolAction,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum MdToolAction {
    /// The ids that it holds, in order, and where it holds them from their centre of mass.
    Grab(Vec<u32>, DVec3),
    /// As an energy.
    Heat(f64),
}

/// A particle that can move: its index in the columns, its id, its offset from the tool, its velocity and its mass.
type ToolAtom = (usize, u32, DVec3, DVec3, f64);

impl MdSolver {
    /// In order of id, so that sums do not depend on the order of the columns.
    fn touched(&self, point: DVec3, wanted: impl Fn(u32, DVec3) -> bool) -> Result<Vec<ToolAtom>, Halt> {
        let mut found = Vec::new();
        self.backend.inspect(&mut |columns, _| {
            for (index, (position, stored)) in columns.positions.iter().zip(&columns.velocities).enumerate() {
                let place = self.mapping.to_box(position.fixed, columns.images[index]).0;
                let offset = self.model.domain.minimum_image(place - point);
                if !position.is_frozen() && wanted(stored.id, offset) {
                    let mass = self.model.species[position.species()].mass;
                    found.push((index, stored.id, offset, Vec3::from(stored.value).as_dvec3(), mass));
                }
            }
        })?;
        found.sort_unstable_by_key(|touched| touched.1);
        Ok(found)
    }

    /// It takes the whole of each molecule that it reaches.
    pub(crate) fn grab(&self, point: DVec3, radius: f64) -> Result<MdTool, Halt> {
        let reached = self.touched(point, |_, offset| offset.length() < radius)?;
        let molecule = |id: u32| {
            let copy = self.counts.assembly.template_of(id as usize);
            copy.map_or((id as usize, 0), |(template, first, atom)| (first, template.graph.molecule_of(atom)))
        };
        let molecules: HashSet<_> = reached.iter().map(|atom| molecule(atom.1)).collect();
        let held = if self.counts.assembly.blocks.is_empty() {
            reached
        } else {
            self.touched(point, |id, _| molecules.contains(&molecule(id)))?
        };
        let action = MdToolAction::Grab(held.iter().map(|atom| atom.1).collect(), mean(&held, |atom| atom.2));
        Ok(MdTool { target: point, radius, action })
    }

    pub(crate) fn apply_tool(&mut self) -> Result<(), Halt> {
        let Some(MdTool { target, radius, action }) = &self.tool else { return Ok(()) };
        let (model, step) = (&self.model, self.step());
        let changed: Vec<(usize, DVec3)> = match action {
            MdToolAction::Grab(ids, hold) => {
                let held = self.touched(*target, |id, _| ids.binary_search(&id).is_ok())?;
                let time = PERIODS_TO_ARRIVE * PERIOD as f64 * f64::from(self.step_params.dt);
                let heaviest = held.iter().map(|atom| atom.4).fold(0.0, f64::max);
                let fastest = MAX_SPEED * (model.scales().energy / heaviest).sqrt();
                let wanted = ((*hold - mean(&held, |atom| atom.2)) / time).clamp_length_max(fastest);
                let change = (wanted - mean(&held, |atom| atom.3)) / 2.0;
                held.iter().map(|atom| (atom.0, atom.3 + change)).collect()
            }
            MdToolAction::Heat(temperature) => {
                let heated = |&(index, id, _, velocity, mass): &ToolAtom| {
                    let noise: Vec3A = random(model.seed, step, id, Purpose::Brush).normals();
                    let spread =
                        (f64::from(1.0 - VELOCITY_RETAINED * VELOCITY_RETAINED) * temperature / mass).sqrt();
                    (
                        index,
                        velocity * f64::from(VELOCITY_RETAINED)
                            + model.domain.flatten(noise.as_dvec3()) * spread,
                    )
                };
                self.touched(*target, |_, offset| offset.length() < *radius)?.iter().map(heated).collect()
            }
        };
        self.backend.edit_velocities(&mut |all| {
            changed.iter().for_each(|&(index, velocity)| all[index].value = velocity.as_vec3().into())
        })
    }
}

/// Weighted by mass.
fn mean(atoms: &[ToolAtom], of: impl Fn(&ToolAtom) -> DVec3) -> DVec3 {
    let mass: f64 = atoms.iter().map(|atom| atom.4).sum();
    atoms.iter().map(|atom| of(atom) * (atom.4 / mass)).sum()
}
