//! Presents a frame in a format's units and orientation. Most formats need a restricted triclinic
//! box, with the first edge along x and the second in the xy plane, so other boxes are rotated.

use std::borrow::Cow;

use glam::{DMat3, DVec3, Vec3};

use super::format::Format;
use super::output::{Array, field_unit};
use crate::api::frame::Frame;
use crate::base::units::{ANGSTROM, EV, KILOCALORIE, Units};
use crate::md::topology::Residue;

/// Maps a position in the model to one in a file: `rotation * position + shift`, in the model's length unit.
/// The rotation includes a reflection if the model's box is left-handed.
#[derive(Clone, Copy)]
pub(super) struct FileTransform {
    pub rotation: DMat3,
    pub shift: DVec3,
}

impl FileTransform {
    pub(super) fn new(format: Format, origin: DVec3, cell: Option<DMat3>, is_flat: bool) -> Self {
        let Some(cell) = cell.filter(|_| {
            [
                Format::LammpsData,
                Format::LammpsDump,
                Format::Gsd,
                Format::Xtc,
                Format::Dcd,
                Format::Gro,
                Format::Pdb,
            ]
            .contains(&format)
        }) else {
            return Self { rotation: DMat3::IDENTITY, shift: DVec3::ZERO };
        };
        let x = cell.x_axis / cell.x_axis.length();
        let y = cell.y_axis.reject_from_normalized(x);
        let y = y / y.length();
        let normal = x.cross(y);
        let rotation = DMat3::from_cols(x, y, normal * normal.dot(cell.z_axis).signum()).transpose();
        // The point that the format puts at its origin: the box's center in GSD, its corner in the others.
        let zero = match format {
            Format::Gsd => origin + cell * DVec3::new(0.5, 0.5, if is_flat { 0.0 } else { 0.5 }),
            Format::Xtc | Format::Dcd | Format::Gro | Format::Pdb => origin,
            _ => DVec3::ZERO,
        };
        Self { rotation, shift: -(rotation * zero) }
    }
}

/// A frame whose accessors return values in the orientation and units of a file.
#[derive(Clone, Copy)]
pub(super) struct AlignedFrame<'a> {
    pub frame: &'a Frame,
    pub units: Units,
    /// The rotated box, with the edges as columns. Zero if the frame has no box.
    pub cell: DMat3,
    pub time: f64,
    transform: FileTransform,
    length_unit: f64,
    speed_unit: f64,
}

impl<'a> AlignedFrame<'a> {
    pub(super) fn new(frame: &'a Frame, format: Format, units: Units) -> Self {
        let cell = frame.cell.map(|cell| DMat3::from_cols_array_2d(&cell));
        let [length, time] = format.units_for(frame.is_metal).map(|unit| units.scale(unit));
        let transform = FileTransform::new(format, frame.origin.into(), cell, frame.is_flat);
        let mut cell = transform.rotation * cell.unwrap_or(DMat3::ZERO) / length;
        (cell.x_axis.y, cell.x_axis.z, cell.y_axis.z) = (0.0, 0.0, 0.0);
        Self {
            frame,
            units,
            cell,
            time: frame.time / time,
            transform,
            length_unit: length,
            speed_unit: length / time,
        }
    }

    /// The same for a piece of the frame.
    pub(super) fn of<'b>(&self, piece: &'b Frame) -> AlignedFrame<'b> {
        let Self { units, cell, time, transform, length_unit, speed_unit, .. } = *self;
        AlignedFrame { frame: piece, units, cell, time, transform, length_unit, speed_unit }
    }

    /// The lowest and the highest coordinates of any atom.
    pub(super) fn extent(&self) -> (DVec3, DVec3) {
        let mut extent = (DVec3::INFINITY, DVec3::NEG_INFINITY);
        for (_, piece) in self.frame.pieces() {
            let points = piece.positions.iter().map(|&point| self.transform_point(point));
            extent = points.fold(extent, |(low, high), point| (low.min(point), high.max(point)));
        }
        extent
    }

    fn transform_point(&self, point: [f64; 3]) -> DVec3 {
        (self.transform.rotation * DVec3::from(point) + self.transform.shift) / self.length_unit
    }

    pub(super) fn position(&self, id: usize) -> DVec3 {
        self.transform_point(self.frame.positions[id])
    }

    pub(super) fn positions(&self) -> impl ExactSizeIterator<Item = Vec3> {
        (0..self.frame.positions.len()).map(|id| self.position(id).as_vec3())
    }

    /// A value for each atom, computed on the current thread pool from its piece and its index in that.
    pub(super) fn array<T: bytemuck::Pod + Send>(
        self,
        value: impl Fn(&AlignedFrame, usize) -> T + Sync + 'a,
    ) -> Array<'a> {
        Array::of_particles(self.frame, move |piece, k| value(&self.of(piece), k))
    }

    pub(super) fn velocity(&self, id: usize) -> Vec3 {
        (self.transform.rotation * DVec3::from(self.frame.velocities[id]) / self.speed_unit).as_vec3()
    }

    /// The values of the frame's fields for one atom, in the same units as [`Self::force`].
    pub(super) fn fields(&self, id: usize) -> impl Iterator<Item = f32> {
        let rotation = self.transform.rotation;
        let stress = rotation * self.frame.stress(id).unwrap_or_default() * rotation.transpose();
        let axis = |letter: u8| usize::from(letter - b'x');
        self.frame.fields.iter().map(move |(name, values)| {
            let value = match name.strip_prefix("stress_").map(str::as_bytes) {
                Some(&[a, b]) => stress.col(axis(a))[axis(b)],
                _ => values[id],
            };
            (value / field_unit(name, self.length_unit, self.energy_unit())) as f32
        })
    }

    /// LAMMPS's kcal/mol or eV if the scene has physical units.
    fn energy_unit(&self) -> f64 {
        self.units.scale(if self.frame.is_metal { EV } else { KILOCALORIE })
    }

    /// The force in [`Self::energy_unit`] per Å if the scene has physical units, and otherwise unconverted.
    pub(super) fn force(&self, id: usize) -> Vec3 {
        let unit = self.energy_unit() / self.units.scale(ANGSTROM);
        (self.transform.rotation * DVec3::from(self.frame.forces[id]) / unit).as_vec3()
    }

    /// Refuses a frame with a coordinate outside `range`, which would overflow a field of fixed width.
    pub(super) fn check_range(&self, range: std::ops::Range<f32>) -> std::io::Result<()> {
        let (low, high) = self.extent();
        if low.min_element() as f32 >= range.start && (high.max_element() as f32) < range.end {
            Ok(())
        } else {
            Err(std::io::Error::other("an atom is too far from the origin for this format's columns"))
        }
    }

    /// An atom's name and residue. One without names in the frame is a residue of its own, named after its species.
    pub(super) fn label(&self, id: usize) -> (&str, Cow<'_, Residue>) {
        let labels = self.frame.labels.as_ref();
        if let Some(labels) = labels.filter(|labels| id < labels.len()) {
            return (labels.name(id), Cow::Borrowed(labels.residue(id)));
        }
        let name = &self.frame.species_names[self.frame.species[id] as usize];
        let part = labels.map(|labels| labels.part).unwrap_or_default();
        let number = part.residue_number_after(self.frame.ids[id] as usize);
        (name, Cow::Owned(Residue { name: name.clone(), number, chain: ' ' }))
    }

    pub(super) fn is_tilted(&self) -> bool {
        self.cell != DMat3::from_diagonal(self.cell.diagonal())
    }

    /// LAMMPS's (xlo, ylo, zlo) and (xhi, yhi, zhi). Along a non-periodic axis they widen to hold every atom.
    pub(super) fn box_bounds(&self) -> (DVec3, DVec3) {
        let mut low = self.transform_point(self.frame.origin);
        let mut high = low + self.cell.diagonal();
        if self.frame.periodic.contains(&false) {
            let (least, most) = self.extent();
            for axis in (0..3).filter(|&axis| !self.frame.periodic[axis]) {
                low[axis] = if least[axis] <= low[axis] { least[axis].floor() - 1.0 } else { low[axis] };
                high[axis] = if most[axis] >= high[axis] { most[axis].ceil() + 1.0 } else { high[axis] };
            }
        }
        if self.frame.is_flat { (low.with_z(-0.5), high.with_z(0.5)) } else { (low, high) }
    }
}
