//! The surface of a solid as a mesh, for output.

use std::f64::consts::{PI, TAU};

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::fluid::SdfShape;

use super::shape::ShapeContext;
use super::spec::SolidSpec;
use crate::space::mesh::{IndexedMesh, Triangle, polygon};

/// The longest edge, in spacings, where fluid can touch it. The pressure varies little over that.
const LONGEST_EDGE: f64 = 2.0;
/// The range of the number of edges around a sphere or a cylinder.
const EDGES_AROUND: [f64; 2] = [16.0, 256.0];

/// In the frame of the solid's shape.
pub(crate) fn surface(context: ShapeContext, solid: &SolidSpec) -> IndexedMesh {
    let geometry = &solid.geometry;
    let mesh = solid.mesh.as_deref().cloned().unwrap_or_else(|| {
        let mut mesh = primitive(context, geometry.shape.kind, geometry.half_extents);
        mesh.points.iter_mut().for_each(|point| *point += Vec3::from(geometry.shape.center).as_dvec3());
        mesh
    });
    let (low, high) = context.domain.bounds();
    mesh.refined(|from, to| {
        let length = from.distance(to);
        let middle = geometry.pose.apply(from.midpoint(to));
        let can_be_wet = !solid.is_fixed() || middle.distance(middle.clamp(low, high)) < length;
        can_be_wet && length > LONGEST_EDGE * context.spacing
    })
}

fn primitive(context: ShapeContext, kind: u32, half: DVec3) -> IndexedMesh {
    let around = (TAU * half.y / context.spacing).clamp(EDGES_AROUND[0], EDGES_AROUND[1]) as u32;
    let circle = |k: u32, of: u32| (TAU * f64::from(k % of) / f64::from(of)).sin_cos();
    let corners: Vec<_> = match kind {
        SdfShape::BOX => [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]]
            .map(|[x, y]| DVec3::new(x, y, 0.0) * half)
            .into(),
        _ => (0..around)
            .map(|k| circle(k, around))
            .map(|(sin, cos)| DVec3::new(cos, sin, 0.0) * half)
            .collect(),
    };
    if context.domain.dimensions == 2 {
        return IndexedMesh::outline(corners);
    }
    // A profile of (x, radius), revolved about the x axis.
    let revolved = |profile: Vec<(f64, f64)>| -> Vec<Triangle> {
        let at = |(x, radius): (f64, f64), k: u32| {
            DVec3::new(x, radius * circle(k, around).1, radius * circle(k, around).0)
        };
        let band = |ring: &[(f64, f64)], k: u32| {
            let [a, b, c, d] = [at(ring[0], k), at(ring[0], k + 1), at(ring[1], k + 1), at(ring[1], k)];
            [[a, b, c], [a, c, d]]
        };
        profile.windows(2).flat_map(|ring| (0..around).flat_map(move |k| band(ring, k))).collect()
    };
    let triangles = match kind {
        SdfShape::BOX => polygon::extrude(&corners, half.z),
        SdfShape::CYLINDER => {
            revolved(vec![(-half.x, 0.0), (-half.x, half.y), (half.x, half.y), (half.x, 0.0)])
        }
        _ => {
            let angles = (0..=around / 2).map(|k| (PI * f64::from(k) / f64::from(around / 2)).sin_cos());
            revolved(angles.map(|(sin, cos)| (-cos * half.x, sin * half.x)).collect())
        }
    };
    IndexedMesh::welded(triangles, 1e-7 * half.min_element())
}
