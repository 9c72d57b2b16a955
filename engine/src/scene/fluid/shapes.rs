//! Reads the `shape`, `position` and `rotation` of a solid or an outlet.

use std::f64::consts::PI;

use glam::{DQuat, DVec3};
use meniscus_kernels::layout::fluid::Form;

use super::Setting;
use super::motion::read_angle;
use crate::formats;
use crate::geometry::{DistanceGrid, Mesh};
use crate::scene::reader::{Entry, Section, Sign};
use crate::scene::regions;
use crate::space::Shape;
use crate::sph::model::Geometry;
use crate::sph::motion::Pose;
use crate::units::{Kind, Quantity};
use crate::words::{counted, significant};

pub(super) const KEYS: [&str; 3] = ["shape", "position", "rotation"];
const SHAPES: [&str; 4] = ["box", "sphere", "cylinder", "mesh"];
/// In spacings. Fluid could step across anything thinner.
const THINNEST: f64 = 1.2;
const MAX_NODES: f64 = 5e8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Outlet,
    Fixed,
    Driven,
    Free,
}

/// Where the scene puts a shape's middle, and how it turns it about that.
struct Placing {
    position: Option<DVec3>,
    rotation: DQuat,
}

pub(super) fn read(
    section: &Section,
    setting: Setting,
    usage: Use,
    distances: &mut Vec<f32>,
) -> Option<Geometry> {
    let (position, rotation) = (
        section.optional("position", |entry| entry.vector(Kind::LENGTH)),
        section.optional("rotation", read_angle),
    );
    let entry =
        section.need("shape", "give `shape.box`, `shape.sphere`, `shape.cylinder` or `shape.mesh`")?;
    let shapes = entry.section(&SHAPES)?;
    let Some((name, settings)) = shapes.either(&SHAPES) else {
        return if shapes.entries().next().is_none() {
            entry.wrong("no shape is named", "use `box`, `sphere`, `cylinder` or `mesh`")
        } else {
            None
        };
    };
    let placing =
        Placing { position: position?, rotation: DQuat::from_scaled_axis(rotation?.unwrap_or_default()) };
    let geometry = match name {
        "mesh" => read_mesh(&settings, setting, usage, &placing, distances)?,
        _ => primitive(&settings, regions::read_shape(name, &settings)?, setting, &placing),
    };
    let (low, high) = setting.domain.bounds();
    let reach = glam::DMat3::from_quat(geometry.pose.rotation).abs() * setting.domain.flatten(geometry.half);
    let middle = geometry.pose.apply(glam::Vec3::from(geometry.form.center).as_dvec3());
    if (0..setting.domain.dimensions)
        .any(|axis| middle[axis] + reach[axis] < low[axis] || middle[axis] - reach[axis] > high[axis])
        && matches!(usage, Use::Fixed | Use::Outlet)
    {
        return settings
            .wrong("this shape lies outside the box", "move it with `position`, and check its units");
    }
    Some(geometry)
}

fn primitive(entry: &Entry, shape: Shape, setting: Setting, placing: &Placing) -> Geometry {
    let is_flat = setting.domain.dimensions == 2;
    let (kind, middle, half, axis) = match shape {
        Shape::Box { min, max } => (Form::BOX, min.midpoint(max), (max - min) / 2.0, DVec3::X),
        Shape::Sphere { center, radius } => (Form::SPHERE, center, DVec3::splat(radius), DVec3::X),
        Shape::Cylinder { from, to, radius } => (
            if is_flat { Form::BOX } else { Form::CYLINDER },
            from.midpoint(to),
            DVec3::new(from.distance(to) / 2.0, radius, radius),
            to - from,
        ),
        Shape::Everywhere => unreachable!("it has no name"),
    };
    let half = if is_flat { half.with_z(0.5) } else { half };
    let volume = half.element_product()
        * match kind {
            Form::BOX => 8.0,
            Form::SPHERE if !is_flat => 4.0 / 3.0 * PI,
            _ => 2.0 * PI,
        };
    let least = THINNEST * setting.fluid.spacing / 2.0;
    if half.to_array()[..setting.domain.dimensions].iter().any(|&half| half < least * (1.0 - 1e-9)) {
        entry.reader.note(format!(
            "{} is thinner than {THINNEST} spacings, and has been thickened to that",
            entry.key
        ));
    }
    let half = half.max(DVec3::splat(least));
    // In two dimensions a box has no top or bottom to be near.
    let size = if is_flat { half.with_z(1e30) } else { half };
    let pose = Pose {
        position: placing.position.unwrap_or(middle),
        rotation: placing.rotation * crate::sph::facing(middle, axis).rotation,
    };
    Geometry {
        form: Form { kind, size: size.as_vec3().into(), ..Form::default() },
        pose,
        half: setting.domain.flatten(half),
        volume,
    }
}

fn read_mesh(
    entry: &Entry,
    setting: Setting,
    usage: Use,
    placing: &Placing,
    distances: &mut Vec<f32>,
) -> Option<Geometry> {
    let (domain, spacing) = (setting.domain, setting.fluid.spacing);
    if domain.dimensions == 2 {
        return entry.wrong(
            "a mesh needs three dimensions",
            "use a box, a sphere or a cylinder, or give the box a third size",
        );
    }
    let (file, scale) = if entry.is_table() {
        read_scale(&entry.section(&["file", "scale", "unit"])?)?
    } else {
        (entry.clone(), 1.0)
    };
    let triangles: Vec<_> = file
        .accept(formats::mesh::read(&file.path()?))?
        .iter()
        .map(|triangle| triangle.map(|corner| corner * scale))
        .collect();
    let mesh = Mesh::new(&triangles);
    let ((low, high), size) = (mesh.bounds(), domain.cell.diagonal());
    let (extent, units) = (
        (high - low).max_element().max(0.0),
        "a mesh has no units, and is read in metres: give `unit = \"mm\"` or a `scale`, as in shape.mesh = { file = …, unit = \"mm\" }",
    );
    if extent > size.max_element() * if usage == Use::Free { 1.0 } else { 5.0 } {
        return file.wrong(
            format!(
                "the mesh is {} m across, and the box only {} m",
                significant(extent, 3),
                significant(size.max_element(), 3)
            ),
            units,
        );
    }
    if extent < 2.0 * spacing {
        return file.wrong(
            format!("the mesh is only {} m across, less than two spacings", significant(extent, 3)),
            units,
        );
    }
    let note = |text: String| entry.reader.note(format!("{}: {text}", entry.key));
    if mesh.holes_closed > 0 {
        note(format!("the mesh had {}, now closed", counted(mesh.holes_closed as u64, "small hole")));
    }
    if mesh.pieces.iter().any(|piece| !piece.closed) {
        if usage == Use::Free || usage == Use::Outlet {
            return file.wrong(
                "the mesh is open, so it has no inside and no volume",
                "close its holes, or give its sheets a thickness, and export it again",
            );
        }
        note("the mesh is open, and is taken as a thin shell with no inside".into());
    }

    let (middle, is_astray) =
        (low.midpoint(high), !domain.contains(low + 1e-9 * size) || !domain.contains(high - 1e-9 * size));
    let position =
        placing.position.unwrap_or(if usage == Use::Free && is_astray { domain.middle() } else { middle });
    if placing.position.is_none() && position != middle {
        note("the mesh's own coordinates are not within the box, so it starts at the box's centre; `position` moves it".into());
    }
    let pose = Pose { position, rotation: placing.rotation };
    // Of a fixed mesh, only what is in the box matters.
    let reach =
        glam::DMat3::from_quat(pose.rotation.inverse()).abs() * (size / 2.0 + 2.0 * setting.fluid.radius());
    let seen = middle + pose.undo(domain.middle());
    let (low, high) = if usage == Use::Fixed && domain.narrowest().is_none() {
        (low.max(seen - reach), high.min(seen + reach))
    } else {
        (low, high)
    };
    if (high - low).min_element() < 0.0 {
        return file.wrong("the mesh lies outside the box", "move it with `position`, and check its units");
    }
    if DistanceGrid::shape(low, high, spacing).element_product() + distances.len() as f64 > MAX_NODES {
        return file.wrong(
            "the mesh is too large for so fine a spacing",
            "raise `fluid.spacing`, or cut the mesh down to what the fluid can reach",
        );
    }
    let grid = DistanceGrid::new(&mesh, low, high, spacing);
    if grid.thickened && mesh.pieces.iter().all(|piece| piece.closed) {
        note("parts of the mesh are thinner than a spacing, and have been thickened".into());
    }
    let (center, first) = ((grid.center() - middle).as_vec3().into(), distances.len() as u32);
    let form = Form {
        kind: Form::GRID,
        center,
        size: grid.half().as_vec3().into(),
        nodes: grid.nodes.as_uvec3().into(),
        step: grid.step as f32,
        first,
    };
    distances.extend(&grid.distances);
    Some(Geometry {
        form,
        pose,
        half: (high - low) / 2.0 + if grid.thickened { spacing } else { 0.0 },
        volume: mesh.volume(),
    })
}

/// The file, and what turns its numbers into metres.
fn read_scale<'a>(section: &Section<'a>) -> Option<(Entry<'a>, f64)> {
    let scale = section.optional("scale", |scale| scale.quantity(Kind::NUMBER, Sign::Positive));
    let unit = section.optional("unit", |entry| match entry.accept(Quantity::unit(entry.text()?))? {
        unit if unit.dimension == Kind::LENGTH.dimension => Some(unit.in_si()),
        _ => entry.wrong("this is not a unit of length", "use one such as \"mm\" or \"inch\""),
    });
    Some((
        section.need("file", "give the path of an STL or OBJ file")?,
        scale?.unwrap_or(1.0) * unit?.unwrap_or(1.0),
    ))
}
