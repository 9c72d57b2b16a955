//! Frames as most programs want them: with the box's first edge along x and its second in the xy plane, in a format's units.

use glam::{DMat3, DVec3, Vec3};

use super::Format;
use crate::frame::Frame;
use crate::units::{ANGSTROM, KILOCALORIE, Units};

/// What takes the model's points to a file's: they are turned, then shifted. Lengths are still the model's.
#[derive(Clone, Copy)]
pub(super) struct Placing {
    pub turn: DMat3,
    pub shift: DVec3,
}

impl Placing {
    pub(super) fn new(format: Format, origin: DVec3, cell: Option<DMat3>, is_flat: bool) -> Self {
        let Some(cell) = cell.filter(|_| {
            [Format::LammpsData, Format::LammpsDump, Format::Gsd, Format::Xtc, Format::Dcd].contains(&format)
        }) else {
            return Self { turn: DMat3::IDENTITY, shift: DVec3::ZERO };
        };
        let x = cell.x_axis / cell.x_axis.length();
        let y = cell.y_axis.reject_from_normalized(x);
        let (y, normal) = (y / y.length(), x.cross(y / y.length()));
        let turn = DMat3::from_cols(x, y, normal * normal.dot(cell.z_axis).signum()).transpose();
        let zero = match format {
            Format::Gsd => origin + cell * DVec3::new(0.5, 0.5, if is_flat { 0.0 } else { 0.5 }),
            Format::Xtc | Format::Dcd => origin,
            _ => DVec3::ZERO,
        };
        Self { turn, shift: -(turn * zero) }
    }
}

pub(super) struct Upright<'a> {
    pub frame: &'a Frame,
    pub units: Units,
    /// Zero if the box has no size.
    pub cell: DMat3,
    pub time: f64,
    placing: Placing,
    length: f64,
    speed: f64,
}

impl<'a> Upright<'a> {
    pub(super) fn new(frame: &'a Frame, format: Format, units: Units) -> Self {
        let (cell, [length, time]) = (
            frame.cell.map(|cell| DMat3::from_cols_array_2d(&cell)),
            format.units().map(|unit| units.scale(unit)),
        );
        let placing = Placing::new(format, frame.origin.into(), cell, frame.is_flat);
        let mut cell = placing.turn * cell.unwrap_or(DMat3::ZERO) / length;
        (cell.x_axis.y, cell.x_axis.z, cell.y_axis.z) = (0.0, 0.0, 0.0);
        Self { frame, units, cell, time: frame.time / time, placing, length, speed: length / time }
    }

    fn place(&self, point: [f64; 3]) -> DVec3 {
        (self.placing.turn * DVec3::from(point) + self.placing.shift) / self.length
    }

    pub(super) fn position(&self, id: usize) -> DVec3 {
        self.place(self.frame.positions[id])
    }

    pub(super) fn positions(&self) -> impl ExactSizeIterator<Item = Vec3> {
        (0..self.frame.positions.len()).map(|id| self.position(id).as_vec3())
    }

    pub(super) fn velocity(&self, id: usize) -> Vec3 {
        (self.placing.turn * DVec3::from(self.frame.velocities[id]) / self.speed).as_vec3()
    }

    /// In LAMMPS's kcal/mol/Å, if the scene is physical.
    pub(super) fn force(&self, id: usize) -> Vec3 {
        (self.placing.turn * DVec3::from(self.frame.forces[id]) / self.units.scale(KILOCALORIE / ANGSTROM))
            .as_vec3()
    }

    pub(super) fn is_tilted(&self) -> bool {
        self.cell != DMat3::from_diagonal(self.cell.diagonal())
    }

    /// The origin, and that plus the cell's diagonal. Along an axis that does not repeat they are moved apart to hold every atom.
    pub(super) fn enclosure(&self) -> (DVec3, DVec3) {
        let mut low = self.place(self.frame.origin);
        let mut high = low + self.cell.diagonal();
        for axis in (0..3).filter(|&axis| !self.frame.periodic[axis]) {
            for along in (0..self.frame.positions.len()).map(|id| self.position(id)[axis]) {
                low[axis] = if along <= low[axis] { along.floor() - 1.0 } else { low[axis] };
                high[axis] = if along >= high[axis] { along.ceil() + 1.0 } else { high[axis] };
            }
        }
        if self.frame.is_flat { (low.with_z(-0.5), high.with_z(0.5)) } else { (low, high) }
    }
}
