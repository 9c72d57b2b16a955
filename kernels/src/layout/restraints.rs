//! Restraints and the electric field, as both back ends read them. CUDA twin: `cuda/md/restraints.cu`.

use bytemuck::{Pod, Zeroable};

/// The most restraints in a scene.
pub const MAX_RESTRAINTS: usize = 8;

/// A restraint's spring during one stage, in the model's units. A spring constant of zero releases it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct RestraintSetting {
    pub k: f64,
    /// At step n, a distance restraint has the rest length `length + n × change_per_step`.
    pub length: f64,
    pub change_per_step: f64,
}

impl RestraintSetting {
    pub fn length_at(&self, step: u64) -> f64 {
        self.length + self.change_per_step * step as f64
    }
}

/// An atom that a spring ties to the point `anchor + offset`.
///
/// The anchor is the center of the atom's molecule. It is in fixed-point units, so it moves with a box that a
/// barostat scales, while the offsets keep the molecule's shape.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct RestrainedAtom {
    pub anchor: [i64; 3],
    /// In the model's units.
    pub offset: [f32; 3],
    /// The factor on the spring constant along each axis.
    pub weights: [f32; 3],
    pub id: u32,
    pub unused: u32,
}

/// An atom of one of the two groups of a distance restraint.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GroupAtom {
    /// The whole box edges, in fixed-point units, that bring the atom's molecule next to the rest of its
    /// group.
    pub shift: [i64; 3],
    /// The atom's share of its group's mass. It is negative in the first group.
    pub weight: f64,
    pub id: u32,
    pub unused: u32,
}

#[derive(Clone, Debug)]
pub struct RestraintParams {
    /// Its index in [`IntegratorParams::restraints`](super::IntegratorParams::restraints).
    pub number: u32,
    pub atoms: RestraintAtoms,
}

#[derive(Clone, Debug)]
pub enum RestraintAtoms {
    Position(Vec<RestrainedAtom>),
    /// `axis` is that along which the distance is taken, with its sign, or [`ALL_AXES`].
    Distance {
        atoms: Vec<GroupAtom>,
        axis: u32,
    },
}

/// The `axis` of a distance that is taken in three dimensions.
pub const ALL_AXES: u32 = 3;

/// A uniform electric field.
#[derive(Clone, Debug)]
pub struct ElectricFieldParams {
    /// The force on an elementary charge.
    pub field: [f64; 3],
    /// By template atom: its charge in elementary charges, and that charge minus the atom's share, by mass,
    /// of its molecule's net charge. The second gives the molecule's dipole about its center of mass, from
    /// which the virial follows.
    pub charges: Vec<[f64; 2]>,
}
