//! The restraints of a model, and the springs that its stages give them.

use glam::DVec3;
use meniscus_kernels::layout::RestraintSetting;

use crate::md::selection::group::AtomGroup;

pub struct Restraint {
    pub name: String,
    pub kind: RestraintKind,
}

pub enum RestraintKind {
    /// U = k/2 Σ |r − r₀|² over the atoms, where r₀ is an atom's reference position.
    Position(Vec<ReferencePosition>),
    /// U = k/2 (d − length)², where d is the distance from the first group's center of mass to the second's.
    /// Along an `axis` it has a sign.
    Distance { groups: [AtomGroup; 2], axis: Option<usize> },
}

/// Where an atom is held: at `offset` from the center of its molecule.
pub struct ReferencePosition {
    pub id: u32,
    /// In fractions of the box's edges, so that it follows a barostat.
    pub center: DVec3,
    pub offset: DVec3,
    /// The factor on the spring constant along each axis.
    pub weights: DVec3,
}

/// A restraint's spring during one stage. A constant of zero releases the restraint.
#[derive(Clone, Copy, Default)]
pub struct Spring {
    pub k: f64,
    /// The rest length at the start and at the end of the stage.
    pub length: [f64; 2],
}

impl Spring {
    /// The same spring, held at the length with which its ramp ends.
    pub(crate) fn at_final_length(self) -> Self {
        Self { length: [self.length[1]; 2], ..self }
    }

    /// The setting for a stage of `steps` steps that starts at `first_step`.
    pub(crate) fn setting(self, first_step: u64, steps: u64) -> RestraintSetting {
        let change_per_step = (self.length[1] - self.length[0]) / steps.max(1) as f64;
        RestraintSetting {
            k: self.k,
            length: self.length[0] - change_per_step * first_step as f64,
            change_per_step,
        }
    }
}

impl Restraint {
    /// The columns of `gauges.csv` for these restraints.
    pub(crate) fn columns(all: &[Self]) -> Vec<String> {
        let distances = all.iter().filter(|own| matches!(own.kind, RestraintKind::Distance { .. }));
        distances
            .flat_map(|own| ["distance", "force", "work"].map(|part| format!("{}.{part}", own.name)))
            .collect()
    }
}

/// A stage that samples the distance of a restraint with a fixed spring.
#[derive(Clone, Copy, PartialEq)]
pub struct UmbrellaWindow {
    /// The index of the stage.
    pub stage: usize,
    /// The spring constant, in the model's units.
    pub k: f64,
    /// The spring's rest length.
    pub length: f64,
    /// The thermostat's kT.
    pub temperature: f64,
    /// The number of axes along which the distance is taken.
    pub dimensions: usize,
}
