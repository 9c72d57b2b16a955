//! A fluid run's part of a checkpoint, as it is stored in the file.
//!
//! The names of these fields and variants, or the names that `serde` is given for them, are the file format,
//! and must not change. No solver uses these structs while it runs: `save_restore.rs` converts. Whatever
//! follows from the stored state, such as the forces, is computed again.

use glam::{DQuat, DVec3};
use meniscus_kernels::layout::fluid::{BoundarySite, MAX_SURFACES, kind};
use serde::{Deserialize, Serialize};

use crate::io::checkpoint::shared::{by_rank, in_blocks};
use crate::io::checkpoint::{SavedParticles, raw};

#[derive(Serialize, Deserialize)]
pub struct SavedSph {
    /// In place of a fluid particle's surface level, version 0.1.0 stored only the shortfall of its kernel
    /// sum, which is 0 in the bulk. That is near enough for the one step that reads it.
    pub(super) particles: SavedParticles,
    /// The position and the wetted gradient of each boundary particle.
    #[serde(rename = "homes", with = "raw")]
    pub(super) sites: Vec<[[f32; 3]; 2]>,
    /// The object of each site. Version 0.1.0 has none, and had it in place of each particle's surface.
    #[serde(default, with = "raw")]
    pub(super) owners: Vec<u32>,
    #[serde(with = "in_blocks")]
    pub(super) dyes: Vec<f32>,
    /// The fluid's velocities at the time of the positions, in id order, for another scene to start from.
    #[serde(serialize_with = "by_rank::serialize", deserialize_with = "in_blocks::deserialize")]
    pub(super) velocities: Vec<[f32; 3]>,
    pub spacing: f64,
    pub dimensions: usize,
    pub(super) skin: f64,
    /// These three are stored because commands can change them.
    pub(super) gravity: DVec3,
    pub(super) viscosity: f64,
    #[serde(rename = "tension")]
    pub(super) surface_tension: f64,
    pub(super) speed_cap: f32,
    pub(super) constants: SavedConstants,
    #[serde(rename = "arrangement")]
    pub(super) solids: SavedSolids,
    #[serde(rename = "spouts")]
    pub(super) emitters: Vec<SavedEmitter>,
    #[serde(rename = "hands")]
    pub(super) tools: Vec<Option<SavedTool>>,
    #[serde(rename = "handle")]
    pub(super) body_grab: Option<SavedBodyGrab>,
    pub(super) clock: SavedSphClock,
    #[serde(rename = "ledger")]
    pub(super) budget: SavedBudget,
    /// The filtered sums of each pressure gauge, rank by rank.
    pub(super) readings: Vec<[f32; 2]>,
    #[serde(default)]
    pub(super) force_filters: SavedForceFilters,
    #[serde(default)]
    pub(super) contact_readings: Vec<SavedContactReading>,
    #[serde(default)]
    pub(super) dropped: Vec<SavedDroppedBody>,
    #[serde(default)]
    pub(super) mechanics: SavedMechanics,
    #[serde(default)]
    pub(super) absorbers: Vec<SavedAbsorber>,
}

impl SavedSph {
    /// The step, and the index of its stage.
    pub(crate) fn progress(&self) -> (u64, usize) {
        let SavedStageStart(stage, ..) = self.clock.stage;
        (self.clock.step, stage)
    }

    /// The number of fluid particles.
    pub(crate) fn count(&self) -> u64 {
        self.budget.particles
    }

    /// By id. The particles must be consistent.
    pub(super) fn boundary_sites(&self) -> Vec<BoundarySite> {
        let mut owners = self.owners.clone();
        if owners.is_empty() {
            owners.resize(self.sites.len(), 0);
            for (position, stored) in self.particles.positions.iter().zip(&self.particles.velocities) {
                owners
                    .get_mut(stored.id as usize)
                    .into_iter()
                    .for_each(|owner| *owner = kind::surface(position.kind) as u32);
            }
        }
        let site = |(&[position, wetted_gradient], owner): (&[[f32; 3]; 2], u32)| BoundarySite {
            position,
            wetted_gradient,
            owner,
        };
        self.sites.iter().zip(owners).map(site).collect()
    }

    /// Whether every index that the particles hold is in range. One rank among several lacks the dyes of the others.
    pub(crate) fn is_consistent(&self, is_whole: bool) -> bool {
        let mut particles = self.particles.positions.iter().zip(&self.particles.velocities);
        let points: usize = self.mechanics.flexibles.iter().map(|flexible| flexible.reactions.len()).sum();
        self.particles.is_consistent(true)
            && [0, self.sites.len()].contains(&self.owners.len())
            && particles.all(|(position, stored)| match (stored.id as usize).checked_sub(self.sites.len()) {
                Some(number) => {
                    (number < self.dyes.len() || !is_whole)
                        && (kind::is_fluid(position.kind)
                            || position.kind == meniscus_kernels::layout::REMOVED)
                }
                None => !kind::is_fluid(position.kind) && kind::surface(position.kind) < MAX_SURFACES,
            })
            && self
                .boundary_sites()
                .iter()
                .all(|site| (site.owner as usize) < self.solids.states.len() + points)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedConstants {
    #[serde(rename = "speed")]
    pub reference_speed: f64,
    pub sound_speed: f64,
    #[serde(default)]
    pub flow_speed: f64,
    #[serde(default)]
    pub eddy_viscosity: f64,
    pub numerical_viscosity: f64,
    #[serde(rename = "longest_step")]
    pub max_dt: f64,
    #[serde(rename = "size")]
    pub length_scale: f64,
    #[serde(rename = "has_surface")]
    pub has_free_surface: bool,
    #[serde(default)]
    pub is_duct: bool,
    #[serde(default)]
    pub is_sealed: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SavedForceFilters {
    pub readings: Vec<DVec3>,
    pub time: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedPose {
    pub position: DVec3,
    pub rotation: DQuat,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedSolids {
    #[serde(rename = "parts")]
    pub states: Vec<SavedSolid>,
    #[serde(default)]
    pub mean_pressures: Vec<f64>,
    #[serde(rename = "tank")]
    pub box_pose: SavedPose,
    pub has_moved: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedSolid {
    pub pose: SavedPose,
    /// Linear, then angular.
    #[serde(rename = "rates")]
    pub velocity: [DVec3; 2],
    #[serde(rename = "changes")]
    pub acceleration: [DVec3; 2],
    pub body: Option<SavedBody>,
    #[serde(default)]
    pub submergence: f64,
    #[serde(default)]
    pub ambient_pressure: f64,
    #[serde(default)]
    pub wetted: f64,
    #[serde(default)]
    pub openness: f64,
    #[serde(default)]
    pub holds_water_back: bool,
    /// The heap that a free body is in, and whether the body is deep.
    #[serde(default)]
    pub heap: Option<(usize, bool)>,
    #[serde(default)]
    pub motion: Option<SavedBodyMotion>,
}

/// The rest of a free body's state, which version 0.1.0 does not have.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedBodyMotion {
    pub angular_velocity: DVec3,
    /// Force, then torque.
    pub reaction: [DVec3; 2],
    pub has_left: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SavedMechanics {
    /// The contacts of the rigid bodies, in Rapier's layout. A release that cannot read them finds them again, and
    /// loses only the last step's impulses, which are the first guess of the next.
    #[serde(with = "raw")]
    pub world: Vec<u8>,
    pub joints: Vec<SavedJoint>,
    pub flexibles: Vec<SavedFlexible>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedJoint {
    pub position: f64,
    pub speed: f64,
    pub force: f64,
    pub power: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedFlexible {
    #[serde(with = "raw")]
    pub positions: Vec<DVec3>,
    #[serde(with = "raw")]
    pub velocities: Vec<DVec3>,
    #[serde(with = "raw")]
    pub mean_velocities: Vec<DVec3>,
    #[serde(with = "raw")]
    pub added_masses: Vec<f64>,
    #[serde(with = "raw")]
    pub pin_forces: Vec<DVec3>,
    #[serde(with = "raw")]
    pub reactions: Vec<DVec3>,
    pub fluid_force: DVec3,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedAbsorber {
    pub correction: f64,
    pub speed: f64,
    pub still_pressure: Option<f64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedContactReading {
    pub force: DVec3,
    pub impulse: DVec3,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedDroppedBody {
    pub shape: SavedShape,
    pub center: DVec3,
    pub radius: f64,
    pub relative_density: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum SavedShape {
    Box,
    Sphere,
    Cylinder,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedEmitter {
    pub inlet: SavedInlet,
    pub sites: Vec<DVec3>,
    #[serde(rename = "travelled")]
    pub traveled: f64,
    #[serde(default)]
    pub retreat: f64,
    #[serde(default)]
    pub unfilled: f64,
    #[serde(default)]
    pub mean_speeds: [f64; 2],
    #[serde(rename = "is_backed")]
    pub has_back_wall: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedInlet {
    pub pose: SavedPose,
    #[serde(rename = "mouth")]
    pub section: SavedSection,
    pub speed: f64,
    #[serde(default)]
    pub is_parabolic: bool,
    pub dye: f64,
    pub during: [f64; 2],
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedTool {
    #[serde(rename = "tool")]
    pub settings: SavedToolSettings,
    pub position: DVec3,
    #[serde(default)]
    pub start: DVec3,
    pub velocity: DVec3,
    pub target: DVec3,
    #[serde(rename = "spout")]
    pub emitter: Option<SavedEmitter>,
    pub is_pouring: bool,
    #[serde(rename = "glides")]
    pub is_smoothed: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedToolSettings {
    pub action: SavedAction,
    pub radius: f64,
    pub speed: Option<f64>,
    pub dye: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedBodyGrab {
    #[serde(rename = "part")]
    pub solid: usize,
    #[serde(default)]
    pub node: Option<usize>,
    pub arm: DVec3,
    pub target: DVec3,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedSphClock {
    pub step: u64,
    pub time: f64,
    pub last_dt: f64,
    pub dt: f64,
    pub stage: SavedStageStart,
    pub upcoming: SavedStageStart,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_synchronized: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedBudget {
    pub particles: u64,
    pub particle_steps: f64,
    pub inflow: f64,
    pub outflow: f64,
    pub removed: u64,
    pub work: f64,
}

/// A free body's velocity, angular momentum and seepage pressure.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedBody(pub DVec3, pub DVec3, pub Option<f64>);

/// A stage's index, and the step and the time at which it began.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SavedStageStart(pub usize, pub u64, pub f64);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum SavedSection {
    Round { radius: f64 },
    Slot { size: [f64; 2] },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum SavedAction {
    Grab,
    Push,
    Stir,
    Pour,
    Pull,
}
