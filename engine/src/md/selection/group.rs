//! A group of atoms that is treated as one body, for its center of mass or for a fit.

use glam::{DMat3, DVec3, IVec3};

use crate::api::frame::Frame;

#[derive(Clone, Copy)]
pub struct GroupMember {
    pub id: u32,
    pub mass: f64,
    /// The box edges to add to its unwrapped position. They bring the molecules of a group together, wherever
    /// a file had them, and stay the same for the whole run.
    pub image: IVec3,
}

#[derive(Clone)]
pub struct AtomGroup {
    /// In order of id.
    pub members: Vec<GroupMember>,
}

impl AtomGroup {
    pub(crate) fn mass(&self) -> f64 {
        self.members.iter().map(|member| member.mass).sum()
    }

    /// The members' positions in a frame.
    pub(crate) fn positions(&self, frame: &Frame) -> Vec<DVec3> {
        let cell = DMat3::from_cols_array_2d(&frame.cell.unwrap_or_default());
        let position = |&GroupMember { id, image, .. }: &GroupMember| {
            DVec3::from(frame.positions[id as usize])
                + cell * (IVec3::from(frame.images[id as usize]) + image).as_dvec3()
        };
        self.members.iter().map(position).collect()
    }

    /// The center of mass of the members at these positions.
    pub(crate) fn center(&self, positions: &[DVec3]) -> DVec3 {
        self.members.iter().zip(positions).map(|(member, position)| member.mass * position).sum::<DVec3>()
            / self.mass()
    }
}
