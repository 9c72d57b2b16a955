//! The shapes and the mass properties that Rapier is given for the walls and the solids.
//!
//! In two dimensions the shapes are long prisms along z, except discs, which are spheres.

use glam::{BVec3, DMat3, DQuat, DVec3, Vec3};
use meniscus_kernels::layout::fluid::SdfShape;
use rapier3d_f64::na::Matrix3;
use rapier3d_f64::prelude::*;

use super::convert::{from_vector, to_pose, to_vector};
use crate::bodies::free_body::FreeBody;
use crate::bodies::motion::Pose;
use crate::bodies::shape::ShapeContext;
use crate::bodies::spec::{BodySpec, SolidSpec};
use crate::space::Domain;
use crate::space::mesh::{IndexedMesh, polygon};

/// A mesh collides as its convex hull if that adds less than this share to its volume, and moves no point of
/// its surface by more than this share of its size.
const CONVEX_TOLERANCE: f64 = 1e-3;
/// A mesh with more triangles than this is simplified for collisions, to the resolution of its distance grid.
const MAX_TRIANGLES: usize = 2000;

fn diagonal(domain: &Domain) -> f64 {
    domain.flatten(domain.cell.diagonal()).length()
}

fn with_material(collider: ColliderBuilder, friction: f64, restitution: f64) -> ColliderBuilder {
    collider
        .density(0.0)
        .friction(friction)
        .friction_combine_rule(CoefficientCombineRule::Min)
        .restitution(restitution)
        .restitution_combine_rule(CoefficientCombineRule::Max)
}

/// A wall of the box, relative to the box's center. Unlike a half-space, a slab has bounds, which spare most
/// bodies a test against it.
pub(super) fn wall(domain: &Domain, side: usize) -> ColliderBuilder {
    let axis = side / 2;
    let mut half = DVec3::splat(4.0 * diagonal(domain));
    half[axis] = diagonal(domain) / 2.0;
    let outward = DVec3::AXES[axis] * if side.is_multiple_of(2) { -1.0 } else { 1.0 };
    let center = outward * (domain.width(axis) / 2.0 + half[axis]);
    with_material(
        ColliderBuilder::cuboid(half.x, half.y, half.z).translation(to_vector(center)),
        f64::MAX,
        0.0,
    )
}

/// A solid's shape, in the frame of that shape and without its center's offset.
pub(super) fn shape(context: ShapeContext, solid: &SolidSpec) -> Option<SharedShape> {
    let geometry = &solid.geometry;
    let half_depth = (context.domain.dimensions == 2)
        .then(|| geometry.half_extents.length().max(diagonal(context.domain)));
    let half = geometry.half_extents;
    Some(match (&solid.mesh, half_depth) {
        (Some(mesh), Some(half_depth)) => prisms(&mesh.points, half_depth)?,
        (Some(mesh), None) => mesh_shape(mesh, geometry.shape.node_spacing.into())?,
        _ if geometry.shape.kind == SdfShape::SPHERE => SharedShape::ball(half.x),
        _ if geometry.shape.kind == SdfShape::CYLINDER => SharedShape::cylinder(half.x, half.y),
        _ => SharedShape::cuboid(half.x, half.y, half_depth.unwrap_or(half.z)),
    })
}

/// A free body's mass goes with its collider. If the body had it, Rapier would diagonalize the sum of the two.
pub(super) fn collider(shape: SharedShape, solid: &SolidSpec, body: Option<&FreeBody>) -> ColliderBuilder {
    let own = solid.geometry.shape;
    let center = if solid.mesh.is_some() { DVec3::ZERO } else { Vec3::from(own.center).as_dvec3() };
    // Rapier's cylinders lie along y, and ours along x.
    let turn = if own.kind == SdfShape::CYLINDER { std::f64::consts::FRAC_PI_2 } else { 0.0 };
    let position = center - body.map_or(DVec3::ZERO, |body| body.center_of_mass);
    let pose = to_pose(Pose { position, rotation: DQuat::from_rotation_z(turn) });
    let collider =
        with_material(ColliderBuilder::new(shape).position(pose), solid.friction, solid.restitution);
    match body {
        Some(body) => collider.mass_properties(mass_properties(body).transform_by(&pose.inverse())),
        None => collider,
    }
}

/// Rapier's own `with_inertia_matrix` mixes up the axes of a body that has two equal moments, such as a wheel.
pub(super) fn mass_properties(body: &FreeBody) -> MassProperties {
    let eigen = Matrix3::from_column_slice(&body.inertia.to_cols_array()).symmetric_eigen();
    let axes = DMat3::from_cols_slice(eigen.eigenvectors.as_slice());
    let frame = to_pose(Pose {
        rotation: DQuat::from_mat3(&(axes * axes.determinant())).normalize(),
        ..Pose::IDENTITY
    });
    let moments = to_vector(DVec3::from_slice(eigen.eigenvalues.as_slice()));
    MassProperties::with_principal_inertia_frame(Vector::ZERO, body.mass, moments, frame.rotation)
}

fn hull(points: impl Iterator<Item = DVec3>) -> Option<SharedShape> {
    SharedShape::convex_hull(&points.map(to_vector).collect::<Vec<_>>())
}

/// A polygon as one convex prism, or else as one for each of its triangles.
fn prisms(corners: &[DVec3], half_depth: f64) -> Option<SharedShape> {
    let prism = |corners: &[DVec3]| {
        hull(corners.iter().flat_map(|at| [at.with_z(-half_depth), at.with_z(half_depth)]))
    };
    let corner = |index: usize| corners[index % corners.len()];
    let turn = |k: usize| (corner(k + 1) - corner(k)).cross(corner(k + 2) - corner(k + 1)).z;
    if (0..corners.len()).all(|k| turn(k) >= 0.0) {
        return prism(corners);
    }
    let least_area = 1e-9 * polygon::signed_area(corners);
    let triangles =
        polygon::triangulate(corners).into_iter().filter(|part| polygon::signed_area(part) > least_area);
    let parts: Vec<_> = triangles.filter_map(|part| Some((to_pose(Pose::IDENTITY), prism(&part)?))).collect();
    (!parts.is_empty()).then(|| SharedShape::compound(parts))
}

/// A mesh that is not convex collides by its triangles. A decomposition into convex parts would be faster, but
/// would close up a cup or the links of a chain.
fn mesh_shape(mesh: &IndexedMesh, resolution: f64) -> Option<SharedShape> {
    let simplified =
        (mesh.triangles.len() > MAX_TRIANGLES).then(|| IndexedMesh::welded(mesh.corners(), resolution));
    let mesh = simplified.as_ref().filter(|mesh| !mesh.triangles.is_empty()).unwrap_or(mesh);
    let volume = mesh.volume();
    let is_alike = |hull: &SharedShape| {
        let size = from_vector(hull.compute_local_aabb().extents()).length();
        let mut centers = mesh.corners().map(|[a, b, c]| to_vector((a + b + c) / 3.0));
        (hull.mass_properties(1.0).mass() / volume - 1.0).abs() < CONVEX_TOLERANCE
            && centers
                .all(|center| hull.distance_to_local_point(center, false).abs() < CONVEX_TOLERANCE * size)
    };
    let has_inside = volume > resolution.powi(3);
    if let Some(hull) = has_inside.then(|| hull(mesh.points.iter().copied())).flatten().filter(is_alike) {
        return Some(hull);
    }
    let points = mesh.points.iter().copied().map(to_vector).collect();
    SharedShape::trimesh_with_flags(
        points,
        mesh.triangles.clone(),
        TriMeshFlags::FIX_INTERNAL_EDGES_TWO_SIDED,
    )
    .ok()
}

/// The locked axes, along and about, that need a joint to the world. Rapier's own locks are exact for a rotation
/// only about a principal axis, and it gives no friction to a contact that cannot move along one of its tangents.
pub(super) fn jointed_locks(domain: &Domain, spec: &BodySpec) -> [BVec3; 2] {
    match spec.locked {
        _ if domain.dimensions == 2 => [BVec3::FALSE; 2],
        [along, about] if about.all() => [along, BVec3::FALSE],
        [_, about] => [BVec3::FALSE, about],
    }
}

/// In two dimensions z is left free, for the sake of friction, and the world puts the body back into the plane.
pub(super) fn dynamic_body(domain: &Domain, spec: &BodySpec) -> RigidBodyBuilder {
    let is_flat = domain.dimensions == 2;
    let along = spec.locked[0] & !jointed_locks(domain, spec)[0];
    let about = spec.locked[1];
    let can_turn = if is_flat { !about.z } else { !about.all() };
    RigidBodyBuilder::dynamic()
        .enabled_translations(!along.x, !along.y, !along.z)
        .enabled_rotations(can_turn && !is_flat, can_turn && !is_flat, can_turn)
        .gyroscopic_forces_enabled(can_turn && !is_flat)
        .can_sleep(false)
}
