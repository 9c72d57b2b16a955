//! What a scene asks of its groups, its indenter and its box, in model units.

use glam::DVec3;

use crate::md::integrate::barostat::PressureTarget;

/// The names of the components of a strain or a stress, and the two axes of each.
pub(crate) const COMPONENTS: [(&str, [usize; 2]); 6] =
    [("x", [0, 0]), ("y", [1, 1]), ("z", [2, 2]), ("xy", [0, 1]), ("xz", [0, 2]), ("yz", [1, 2])];

/// A group that some stage acts on.
pub struct DrivenGroup {
    pub name: String,
    /// In ascending order.
    pub ids: Vec<u32>,
}

/// A Langevin thermostat for one group.
#[derive(Clone, Copy)]
pub struct GroupThermostat {
    /// kT at the start and at the end of the stage.
    pub temperature: [f64; 2],
    pub time: f64,
}

/// What a stage does to one group. By default it leaves the group alone.
#[derive(Clone, Copy, Default)]
pub struct GroupAction {
    /// If set, the atoms ignore all forces and move at this velocity. Zero holds them.
    pub velocity: Option<DVec3>,
    /// The total, which the atoms share equally.
    pub force: Option<DVec3>,
    pub thermostat: Option<GroupThermostat>,
}

/// A sphere that repels an atom at a depth d inside it with the force `stiffness` × d², as LAMMPS's `fix indent`.
#[derive(Clone, Copy)]
pub struct Indenter {
    /// Where it starts the run.
    pub center: DVec3,
    pub radius: f64,
    pub stiffness: f64,
}

#[derive(Clone, Copy, Default)]
pub struct IndenterMotion {
    /// At the start of the stage.
    pub center: DVec3,
    pub velocity: DVec3,
    pub is_active: bool,
}

#[derive(Clone, Default)]
pub struct StageMechanics {
    /// One for each of the model's driven groups.
    pub groups: Vec<GroupAction>,
    pub indenter: IndenterMotion,
    /// By [`COMPONENTS`]: the engineering strain of one step, relative to the box at the start of the stage. A
    /// minimization applies it once, before its first step.
    pub strain: [Option<f64>; 6],
    /// The pressures to which a minimization relaxes the box.
    pub relaxation: Option<PressureTarget>,
}

impl StageMechanics {
    pub(crate) fn strains_box(&self) -> bool {
        self.strain.iter().any(Option::is_some)
    }

    pub(crate) fn is_loading(&self) -> bool {
        let velocities = self.groups.iter().filter_map(|group| group.velocity);
        self.strains_box()
            || velocities.chain([self.indenter.velocity]).any(|velocity| velocity != DVec3::ZERO)
    }

    pub(crate) fn has_group_thermostat(&self) -> bool {
        self.groups.iter().any(|group| group.thermostat.is_some())
    }

    /// Whether a push or the indenter changes the total momentum.
    pub(crate) fn exerts_force(&self) -> bool {
        self.indenter.is_active || self.groups.iter().any(|group| group.force.is_some())
    }

    /// The velocity of an atom that is held or moved. It has a bit in `groups` for each of its groups.
    pub(crate) fn prescribed_velocity(&self, groups: u32) -> Option<DVec3> {
        (0..)
            .zip(&self.groups)
            .filter(|(number, _)| groups >> number & 1 == 1)
            .find_map(|(_, action)| action.velocity)
    }

    /// What is left for the next stage after this one has lasted `duration`. All motions have stopped.
    pub(crate) fn after(&self, duration: f64) -> Self {
        let at_rest = |group: &GroupAction| GroupAction {
            velocity: group.velocity.map(|_| DVec3::ZERO),
            force: group.force,
            thermostat: group
                .thermostat
                .map(|own| GroupThermostat { temperature: [own.temperature[1]; 2], ..own }),
        };
        let center = self.indenter.center + self.indenter.velocity * duration;
        Self {
            groups: self.groups.iter().map(at_rest).collect(),
            indenter: IndenterMotion { center, velocity: DVec3::ZERO, ..self.indenter },
            ..Self::default()
        }
    }
}
