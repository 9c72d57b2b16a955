//! Reads the `shape`, `position` and `rotation` of a solid or an outlet.

use std::f64::consts::PI;
use std::sync::Arc;

use glam::{DQuat, DVec3};
use meniscus_kernels::layout::fluid::SdfShape;

use super::FluidContext;
use super::motion::read_angle;
use super::plates::{thickened_note, wall_thickness};
use crate::base::text::{counted, significant};
use crate::base::units::QuantityKind;
use crate::bodies::motion::Pose;
use crate::scene::meshes;
use crate::scene::reader::{Entry, Section};
use crate::scene::regions::{self, SHAPES};
use crate::space::RegionShape;
use crate::space::mesh::{DistanceGrid, IndexedMesh, TriangleMesh, WallSurroundings, area, polygon};
use crate::sph::model::Geometry;

pub(super) const KEYS: [&str; 3] = ["shape", "position", "rotation"];
/// The least thickness of a solid, in particle spacings. Fluid could leak through a thinner one.
const MIN_THICKNESS: f64 = 1.2;
/// The most nodes in the signed distance grids of all meshes together.
const MAX_NODES: f64 = 5e8;

/// A polygon stands for a prism that is this many spacings high on either side of the plane.
const PRISM_HALF_HEIGHT: f64 = 50.0;
/// Without fluid, a mesh is resolved to at least this many spacings across.
const DRY_RESOLUTION: f64 = 40.0;

pub(super) struct Shape {
    pub geometry: Geometry,
    /// The surface of a mesh or a polygon, in the shape's frame.
    pub mesh: Option<Arc<IndexedMesh>>,
    /// The shape's frame before its `position` and `rotation`.
    pub frame: Pose,
}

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
    /// Whether copies of it stand elsewhere.
    is_copied: bool,
}

/// A mesh appends its signed distance grid to `distances`.
pub(super) fn read(
    section: &Section,
    context: FluidContext,
    role: ShapeRole,
    distances: &mut Vec<f32>,
) -> Option<Shape> {
    let position = section.optional("position", |entry| entry.vector(QuantityKind::LENGTH));
    let rotation = section.optional("rotation", read_angle);
    let entry = section.require(
        "shape",
        "give `shape.box`, `shape.sphere`, `shape.cylinder`, `shape.mesh` or `shape.polygon`",
    )?;
    let shapes = entry.section(&SHAPES)?;
    let Some((name, settings)) = shapes.at_most_one_of(&SHAPES) else {
        return if shapes.entries().next().is_none() {
            entry.reject("no shape is named", "use `box`, `sphere`, `cylinder`, `mesh` or `polygon`")
        } else {
            None
        };
    };
    let placement = ShapePlacement {
        position: position?,
        rotation: DQuat::from_scaled_axis(rotation?.unwrap_or_default()),
        is_copied: section.get("copies").is_some(),
    };
    let shape = match name {
        "mesh" | "polygon" => read_mesh(&settings, context, role, &placement, distances)?,
        _ => primitive(&settings, regions::read_shape(name, &settings)?, context, role, &placement),
    };
    let geometry = &shape.geometry;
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
    Some(shape)
}

fn primitive(
    entry: &Entry,
    shape: RegionShape,
    context: FluidContext,
    role: ShapeRole,
    placement: &ShapePlacement,
) -> Shape {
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
        _ => unreachable!("no other shape is a primitive"),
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
    let min_half = if is_plate || context.is_dry { 0.0 } else { MIN_THICKNESS * context.fluid.spacing / 2.0 };
    if half.to_array()[..context.domain.dimensions].iter().any(|&half| half < min_half * (1.0 - 1e-9)) {
        entry.reader.note(format!(
            "{} is thinner than {MIN_THICKNESS} spacings, and has been thickened to that",
            entry.key
        ));
    }
    let half = half.max(DVec3::splat(min_half));
    // In 2D the shape is infinite along z, so that its top and bottom are never the nearest faces.
    let size = if is_2d { half.with_z(1e30) } else { half };
    let frame = crate::sph::inlet_pose(midpoint, axis);
    let pose = Pose {
        position: placement.position.unwrap_or(midpoint),
        rotation: placement.rotation * frame.rotation,
    };
    let geometry = Geometry {
        shape: SdfShape { kind, size: size.as_vec3().into(), ..SdfShape::default() },
        pose,
        half_extents: context.domain.flatten(half),
        volume,
        thickening: None,
    };
    Shape { geometry, mesh: None, frame }
}

/// Reads a mesh, or in two dimensions a polygon.
fn read_mesh(
    entry: &Entry,
    context: FluidContext,
    role: ShapeRole,
    placement: &ShapePlacement,
    distances: &mut Vec<f32>,
) -> Option<Shape> {
    let domain = context.domain;
    let spacing = context.fluid.spacing;
    let half_height = PRISM_HALF_HEIGHT * spacing;
    let corners = if entry.key.0.last().is_some_and(|name| name == "polygon") {
        Some(meshes::read_polygon(entry)?)
    } else {
        None
    };
    let (file, triangles) = match &corners {
        Some(corners) => (entry.clone(), polygon::extrude(corners, half_height)),
        None => meshes::read_mesh(entry)?,
    };
    let noun = if corners.is_some() { "polygon" } else { "mesh" };
    let mesh = TriangleMesh::new(&triangles, role.holds_fluid_back());
    let (low, high) = mesh.bounds();
    let (low, high) = (domain.flatten(low), domain.flatten(high));
    let size = domain.flatten(domain.cell.diagonal());
    let extent = (high - low).max_element().max(0.0);
    let spacing = if context.is_dry && extent > 1e-3 * spacing {
        spacing.min(extent / DRY_RESOLUTION)
    } else {
        spacing
    };
    let units_help = match corners {
        Some(_) => "check the units of its corners",
        None => {
            "a mesh has no units, and is read in meters: give `unit = \"mm\"` or a `scale`, as in shape.mesh = { file = …, unit = \"mm\" }"
        }
    };
    if extent > size.max_element() * if role == ShapeRole::Free { 1.0 } else { 5.0 } {
        return file.reject(
            format!(
                "the {noun} is {} m across, and the box only {} m",
                significant(extent, 3),
                significant(size.max_element(), 3)
            ),
            units_help,
        );
    }
    if extent < 2.0 * spacing {
        return file.reject(
            format!("the {noun} is only {} m across, less than two spacings", significant(extent, 3)),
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
        note(format!(
            "the {noun}'s own coordinates are not within the box, so it starts at the box's center; `position` moves it"
        ));
    }
    let pose = Pose { position, rotation: placement.rotation };
    // A fixed mesh needs distances only where it overlaps the box.
    let half_extent = glam::DMat3::from_quat(pose.rotation.inverse()).abs()
        * (size / 2.0 + 2.0 * context.fluid.support_radius());
    let box_center = midpoint + pose.to_local(domain.center());
    let (low, high) =
        if role == ShapeRole::Fixed && !placement.is_copied && domain.narrowest_periodic().is_none() {
            (low.max(box_center - half_extent), high.min(box_center + half_extent))
        } else {
            (low, high)
        };
    if (high - low).min_element() < 0.0 {
        return file.reject(
            format!("the {noun} lies outside the box"),
            "move it with `position`, and check its units",
        );
    }
    let is_wet = |point: DVec3| context.is_wet(domain.flatten(pose.apply(point - midpoint)));
    let surroundings = WallSurroundings {
        thickness: wall_thickness(context.fluid),
        up: pose.rotation.inverse() * -context.gravity.normalize_or_zero(),
        is_wet: &is_wet,
    };
    let volume = mesh.volume();
    let has_sheets = mesh.components.iter().any(|component| !component.closed);
    let may_be_thin = role.holds_fluid_back()
        && !context.is_dry
        && (has_sheets || 2.0 * volume < area(&triangles) * surroundings.thickness);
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
    let mut grid =
        DistanceGrid::new(&mesh, low - margin, high + margin, spacing, may_be_thin.then_some(&surroundings));
    if corners.is_some() {
        grid.flatten();
    }
    if let Some(thickening) = grid.thickening {
        note(format!("its wall {}", thickened_note(context.fluid, thickening.is_one_sided)));
    } else if grid.growth > 0.0 && !has_sheets && !context.is_dry {
        note(format!("parts of the {noun} are thinner than a spacing, and have been thickened"));
    }
    let center = (grid.center() - midpoint).as_vec3().into();
    let first_node = distances.len() as u32;
    let shape = SdfShape {
        kind: SdfShape::GRID,
        center,
        size: if corners.is_some() { grid.half_size().with_z(1e30) } else { grid.half_size() }
            .as_vec3()
            .into(),
        nodes: grid.nodes.as_uvec3().into(),
        node_spacing: grid.step as f32,
        first_node,
    };
    distances.extend(&grid.distances);
    let (surface, volume) = match corners {
        Some(corners) => (
            IndexedMesh::outline(corners.iter().map(|corner| corner - midpoint).collect()),
            polygon::signed_area(&corners),
        ),
        None => {
            let triangles = mesh.components.iter().flat_map(|component| &component.triangles);
            (
                IndexedMesh::welded(
                    triangles.map(|triangle| triangle.map(|corner| corner - midpoint)),
                    1e-9 * extent,
                ),
                volume,
            )
        }
    };
    let half_extents = domain.flatten((high - low) / 2.0 + grid.growth);
    let geometry = Geometry { shape, pose, half_extents, volume, thickening: grid.thickening };
    Some(Shape { geometry, mesh: Some(Arc::new(surface)), frame: Pose::at(midpoint) })
}
