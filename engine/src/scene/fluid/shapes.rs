//! Reads the `shape`, `position` and `rotation` of a solid or an outlet.

use std::f64::consts::PI;

use glam::{DQuat, DVec3};
use meniscus_kernels::layout::fluid::SdfShape;

use super::FluidContext;
use super::motion::read_angle;
use super::plates::{thickened_note, wall_thickness};
use crate::base::text::{counted, significant};
use crate::base::units::{Quantity, QuantityKind};
use crate::bodies::motion::Pose;
use crate::io::formats;
use crate::scene::reader::{Entry, Section, Sign};
use crate::scene::regions;
use crate::space::RegionShape;
use crate::space::mesh::{DistanceGrid, TriangleMesh, WallSurroundings, area};
use crate::sph::model::Geometry;

pub(super) const KEYS: [&str; 3] = ["shape", "position", "rotation"];
const SHAPES: [&str; 4] = ["box", "sphere", "cylinder", "mesh"];
/// The least thickness of a solid, in particle spacings. Fluid could leak through a thinner one.
const MIN_THICKNESS: f64 = 1.2;
/// The most nodes in the signed distance grids of all meshes together.
const MAX_NODES: f64 = 5e8;

/// What a shape is for: an outlet, or a solid that is fixed, has a prescribed motion, or is a free body.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ShapeRole {
    Outlet,
    Fixed,
    Driven,
    Free,
}

impl ShapeRole {
    /// Whether the shape can bear a lasting difference of pressure between its sides.
    fn holds_fluid_back(self) -> bool {
        matches!(self, Self::Fixed | Self::Driven)
    }
}

/// The position of a shape's center, and its rotation about that center.
struct ShapePlacement {
    position: Option<DVec3>,
    rotation: DQuat,
}

/// A mesh appends its signed distance grid to `distances`.
pub(super) fn read(
    section: &Section,
    context: FluidContext,
    role: ShapeRole,
    distances: &mut Vec<f32>,
) -> Option<Geometry> {
    let position = section.optional("position", |entry| entry.vector(QuantityKind::LENGTH));
    let rotation = section.optional("rotation", read_angle);
    let entry =
        section.require("shape", "give `shape.box`, `shape.sphere`, `shape.cylinder` or `shape.mesh`")?;
    let shapes = entry.section(&SHAPES)?;
    let Some((name, settings)) = shapes.at_most_one_of(&SHAPES) else {
        return if shapes.entries().next().is_none() {
            entry.reject("no shape is named", "use `box`, `sphere`, `cylinder` or `mesh`")
        } else {
            None
        };
    };
    let placement = ShapePlacement {
        position: position?,
        rotation: DQuat::from_scaled_axis(rotation?.unwrap_or_default()),
    };
    let geometry = match name {
        "mesh" => read_mesh(&settings, context, role, &placement, distances)?,
        _ => primitive(&settings, regions::read_shape(name, &settings)?, context, role, &placement),
    };
    let (low, high) = context.domain.bounds();
    let half_extent =
        glam::DMat3::from_quat(geometry.pose.rotation).abs() * context.domain.flatten(geometry.half_extents);
    let midpoint = geometry.pose.apply(glam::Vec3::from(geometry.shape.center).as_dvec3());
    if (0..context.domain.dimensions).any(|axis| {
        midpoint[axis] + half_extent[axis] < low[axis] || midpoint[axis] - half_extent[axis] > high[axis]
    }) && matches!(role, ShapeRole::Fixed | ShapeRole::Outlet)
    {
        return settings
            .reject("this shape lies outside the box", "move it with `position`, and check its units");
    }
    Some(geometry)
}

fn primitive(
    entry: &Entry,
    shape: RegionShape,
    context: FluidContext,
    role: ShapeRole,
    placement: &ShapePlacement,
) -> Geometry {
    let is_2d = context.domain.dimensions == 2;
    let (kind, midpoint, half, axis) = match shape {
        RegionShape::Box { min, max } => (SdfShape::BOX, min.midpoint(max), (max - min) / 2.0, DVec3::X),
        RegionShape::Sphere { center, radius } => (SdfShape::SPHERE, center, DVec3::splat(radius), DVec3::X),
        RegionShape::Cylinder { from, to, radius } => (
            if is_2d { SdfShape::BOX } else { SdfShape::CYLINDER },
            from.midpoint(to),
            DVec3::new(from.distance(to) / 2.0, radius, radius),
            to - from,
        ),
        RegionShape::Everywhere => unreachable!("no shape key gives this variant"),
    };
    let half = if is_2d { half.with_z(0.5) } else { half };
    let volume = half.element_product()
        * match kind {
            SdfShape::BOX => 8.0,
            SdfShape::SPHERE if !is_2d => 4.0 / 3.0 * PI,
            _ => 2.0 * PI,
        };
    // A plate is thickened later, once the other solids are known.
    let is_plate = role.holds_fluid_back() && context.plate_axis(kind, half).is_some();
    let min_half = if is_plate { 0.0 } else { MIN_THICKNESS * context.fluid.spacing / 2.0 };
    if half.to_array()[..context.domain.dimensions].iter().any(|&half| half < min_half * (1.0 - 1e-9)) {
        entry.reader.note(format!(
            "{} is thinner than {MIN_THICKNESS} spacings, and has been thickened to that",
            entry.key
        ));
    }
    let half = half.max(DVec3::splat(min_half));
    // In 2D the shape is infinite along z, so that its top and bottom are never the nearest faces.
    let size = if is_2d { half.with_z(1e30) } else { half };
    let pose = Pose {
        position: placement.position.unwrap_or(midpoint),
        rotation: placement.rotation * crate::sph::inlet_pose(midpoint, axis).rotation,
    };
    Geometry {
        shape: SdfShape { kind, size: size.as_vec3().into(), ..SdfShape::default() },
        pose,
        half_extents: context.domain.flatten(half),
        volume,
        thickening: None,
    }
}

fn read_mesh(
    entry: &Entry,
    context: FluidContext,
    role: ShapeRole,
    placement: &ShapePlacement,
    distances: &mut Vec<f32>,
) -> Option<Geometry> {
    let domain = context.domain;
    let spacing = context.fluid.spacing;
    if domain.dimensions == 2 {
        return entry.reject(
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
        .ok_or_reject(formats::mesh_file::read(&file.path()?))?
        .iter()
        .map(|triangle| triangle.map(|corner| corner * scale))
        .collect();
    let mesh = TriangleMesh::new(&triangles, role.holds_fluid_back());
    let (low, high) = mesh.bounds();
    let size = domain.cell.diagonal();
    let extent = (high - low).max_element().max(0.0);
    let units_help = "a mesh has no units, and is read in meters: give `unit = \"mm\"` or a `scale`, as in shape.mesh = { file = …, unit = \"mm\" }";
    if extent > size.max_element() * if role == ShapeRole::Free { 1.0 } else { 5.0 } {
        return file.reject(
            format!(
                "the mesh is {} m across, and the box only {} m",
                significant(extent, 3),
                significant(size.max_element(), 3)
            ),
            units_help,
        );
    }
    if extent < 2.0 * spacing {
        return file.reject(
            format!("the mesh is only {} m across, less than two spacings", significant(extent, 3)),
            units_help,
        );
    }
    let note = |text: String| entry.reader.note(format!("{}: {text}", entry.key));
    if mesh.holes_closed > 0 {
        note(format!("the mesh had {}, now closed", counted(mesh.holes_closed as u64, "small hole")));
    }
    if mesh.components.iter().any(|component| !component.closed) {
        if role == ShapeRole::Free || role == ShapeRole::Outlet {
            return file.reject(
                "the mesh is open, so it has no inside and no volume",
                "close its holes, or give its sheets a thickness, and export it again",
            );
        }
        note("the mesh is open, and is taken as a thin shell with no inside".into());
    }

    let midpoint = low.midpoint(high);
    let is_outside = !domain.contains(low + 1e-9 * size) || !domain.contains(high - 1e-9 * size);
    let position = placement.position.unwrap_or(if role == ShapeRole::Free && is_outside {
        domain.center()
    } else {
        midpoint
    });
    if placement.position.is_none() && position != midpoint {
        note("the mesh's own coordinates are not within the box, so it starts at the box's center; `position` moves it".into());
    }
    let pose = Pose { position, rotation: placement.rotation };
    // A fixed mesh needs distances only where it overlaps the box.
    let half_extent = glam::DMat3::from_quat(pose.rotation.inverse()).abs()
        * (size / 2.0 + 2.0 * context.fluid.support_radius());
    let box_center = midpoint + pose.to_local(domain.center());
    let (low, high) = if role == ShapeRole::Fixed && domain.narrowest_periodic().is_none() {
        (low.max(box_center - half_extent), high.min(box_center + half_extent))
    } else {
        (low, high)
    };
    if (high - low).min_element() < 0.0 {
        return file.reject("the mesh lies outside the box", "move it with `position`, and check its units");
    }
    let is_wet = |point: DVec3| context.is_wet(pose.apply(point - midpoint));
    let surroundings = WallSurroundings {
        thickness: wall_thickness(context.fluid),
        up: pose.rotation.inverse() * context.sources.up,
        is_wet: &is_wet,
    };
    let volume = mesh.volume();
    let has_sheets = mesh.components.iter().any(|component| !component.closed);
    let may_be_thin =
        role.holds_fluid_back() && (has_sheets || 2.0 * volume < area(&triangles) * surroundings.thickness);
    let margin = if may_be_thin { surroundings.thickness } else { 0.0 };
    if DistanceGrid::node_counts(low - margin, high + margin, spacing).element_product()
        + distances.len() as f64
        > MAX_NODES
    {
        return file.reject(
            "the mesh is too large for so fine a spacing",
            "raise `fluid.spacing`, or cut the mesh down to what the fluid can reach",
        );
    }
    let grid =
        DistanceGrid::new(&mesh, low - margin, high + margin, spacing, may_be_thin.then_some(&surroundings));
    if let Some(thickening) = grid.thickening {
        note(format!("its wall {}", thickened_note(context.fluid, thickening.is_one_sided)));
    } else if grid.growth > 0.0 && !has_sheets {
        note("parts of the mesh are thinner than a spacing, and have been thickened".into());
    }
    let center = (grid.center() - midpoint).as_vec3().into();
    let first_node = distances.len() as u32;
    let shape = SdfShape {
        kind: SdfShape::GRID,
        center,
        size: grid.half_size().as_vec3().into(),
        nodes: grid.nodes.as_uvec3().into(),
        node_spacing: grid.step as f32,
        first_node,
    };
    distances.extend(&grid.distances);
    Some(Geometry {
        shape,
        pose,
        half_extents: (high - low) / 2.0 + grid.growth,
        volume,
        thickening: grid.thickening,
    })
}

/// Returns the `file` entry, and the factor that converts the mesh's coordinates to meters.
fn read_scale<'a>(section: &Section<'a>) -> Option<(Entry<'a>, f64)> {
    let scale = section.optional("scale", |scale| scale.quantity(QuantityKind::NUMBER, Sign::Positive));
    let unit = section.optional("unit", |entry| match entry.ok_or_reject(Quantity::unit(entry.text()?))? {
        unit if unit.dimension == QuantityKind::LENGTH.dimension => Some(unit.in_si()),
        _ => entry.reject("this is not a unit of length", "use one such as \"mm\" or \"inch\""),
    });
    Some((
        section.require("file", "give the path of an STL or OBJ file")?,
        scale?.unwrap_or(1.0) * unit?.unwrap_or(1.0),
    ))
}
