//! The shapes that rays can hit (solids, and the triangles and segments of cloths and ropes), in a bounding volume
//! hierarchy that is built for each frame. Twin: `shaders/solids.wgsl`.

use bytemuck::{Pod, Zeroable};
use glam::{Mat3, Vec3};
use meniscus_engine::view::{ObjectPoses, RenderMesh, RenderPose, RenderSolid, SceneInfo, SdfShape};

/// The kinds that follow those of [`SdfShape`].
const TRIANGLE: u32 = 6;
const SEGMENT: u32 = 7;
/// The roles that follow those of `SolidRole`.
const ROPE: u32 = 3;
const CLOTH: u32 = 4;
/// In place of a shape, marks a node that has children.
const INNER: u32 = u32::MAX;

/// A solid's pose and signed distance function, with the solver's fields. A triangle has its corners in `position`,
/// `center` and `size`, and their normals in `nodes`. A segment has its ends in the first two.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Shape {
    position: [f32; 3],
    /// Of a segment.
    radius: f32,
    rotation: [f32; 4],
    center: [f32; 3],
    node_spacing: f32,
    size: [f32; 3],
    role: u32,
    nodes: [u32; 3],
    first_node: u32,
    kind: u32,
    /// Chooses among the colors of its role.
    color: u32,
    padding: [u32; 2],
}

/// Nodes are in depth-first order, so a node's first child follows it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct TreeNode {
    low: [f32; 3],
    /// The first node that is not below this one.
    next: u32,
    high: [f32; 3],
    shape: u32,
}

#[derive(Default)]
pub(super) struct ShapeTree {
    pub shapes: Vec<Shape>,
    pub nodes: Vec<TreeNode>,
}

/// A shape's bounds and its index.
type Leaf = (Vec3, Vec3, u32);

/// Four signed bytes, as WGSL's `unpack4x8snorm` reads them.
fn packed(normal: Vec3) -> u32 {
    u32::from_le_bytes((normal * 127.0).round().extend(0.0).to_array().map(|part| part as i8 as u8))
}

impl ShapeTree {
    pub(super) fn new(scene_info: &SceneInfo, objects: &ObjectPoses) -> Self {
        let mut tree = Self::default();
        let mut leaves = Vec::new();
        let extent = scene_info.cell.diagonal().length() as f32;
        let own = scene_info
            .solids
            .iter()
            .zip(&objects.solids)
            .filter_map(|(solid, pose)| Some((*solid, (*pose)?)));
        for (solid, pose) in own.chain(objects.dropped.iter().copied()) {
            leaves.push(tree.add_solid(&solid, pose, extent));
        }
        for (mesh, color) in objects.meshes.iter().zip(0..) {
            tree.add_mesh(mesh, color, &mut leaves);
        }
        if !leaves.is_empty() {
            tree.add_nodes(&mut leaves);
        }
        tree
    }

    fn push(&mut self, shape: Shape) -> u32 {
        self.shapes.push(shape);
        self.shapes.len() as u32 - 1
    }

    /// `extent` is the scene's size. In two dimensions a shape has no end along z, and is cut off far beyond that.
    fn add_solid(&mut self, solid: &RenderSolid, (position, rotation): RenderPose, extent: f32) -> Leaf {
        let shape = solid.shape;
        let size = shape.size.map(|half| half.min(1e4 * extent));
        let index = self.push(Shape {
            position: position.into(),
            radius: 0.0,
            rotation: rotation.into(),
            center: shape.center,
            node_spacing: shape.node_spacing,
            size,
            role: solid.role as u32,
            nodes: shape.nodes,
            first_node: shape.first_node,
            kind: shape.kind,
            color: self.shapes.len() as u32,
            padding: [0; 2],
        });
        let half = if shape.kind == SdfShape::SPHERE {
            Vec3::splat(size[0])
        } else {
            Mat3::from_quat(rotation).abs() * Vec3::from(size)
        };
        let center = position + rotation * Vec3::from(shape.center);
        let half = half.min(Vec3::splat(2.0 * solid.bounding_radius)) + 1e-3 * extent;
        (center - half, center + half, index)
    }

    fn add_mesh(&mut self, mesh: &RenderMesh, color: u32, leaves: &mut Vec<Leaf>) {
        let plain = Shape { role: if mesh.is_cloth { CLOTH } else { ROPE }, color, ..Shape::zeroed() };
        for corners in &mesh.triangles {
            let [a, b, c] = corners.map(|corner| mesh.points[corner as usize]);
            let nodes = corners.map(|corner| packed(mesh.normals[corner as usize]));
            let index = self.push(Shape {
                kind: TRIANGLE,
                position: a.into(),
                center: b.into(),
                size: c.into(),
                nodes,
                ..plain
            });
            leaves.push((a.min(b).min(c) - 0.01 * mesh.radius, a.max(b).max(c) + 0.01 * mesh.radius, index));
        }
        for ends in &mesh.segments {
            let [a, b] = ends.map(|end| mesh.points[end as usize]);
            let index = self.push(Shape {
                kind: SEGMENT,
                position: a.into(),
                center: b.into(),
                radius: mesh.radius,
                ..plain
            });
            leaves.push((a.min(b) - 1.1 * mesh.radius, a.max(b) + 1.1 * mesh.radius, index));
        }
    }

    /// Splits the leaves in half along the axis on which their centers are spread widest.
    fn add_nodes(&mut self, leaves: &mut [Leaf]) {
        let union = |(low, high): (Vec3, Vec3), (from, to): (Vec3, Vec3)| (low.min(from), high.max(to));
        let empty = (Vec3::INFINITY, Vec3::NEG_INFINITY);
        let (low, high) = leaves.iter().map(|leaf| (leaf.0, leaf.1)).fold(empty, union);
        let node = self.nodes.len();
        let shape = if let [leaf] = leaves { leaf.2 } else { INNER };
        self.nodes.push(TreeNode { low: low.into(), next: 0, high: high.into(), shape });
        if shape == INNER {
            let (least, most) =
                leaves.iter().map(|leaf| (leaf.0 + leaf.1, leaf.0 + leaf.1)).fold(empty, union);
            let axis = (most - least).max_position();
            let half = leaves.len() / 2;
            leaves.select_nth_unstable_by(half, |a, b| (a.0 + a.1)[axis].total_cmp(&(b.0 + b.1)[axis]));
            let (lower, upper) = leaves.split_at_mut(half);
            self.add_nodes(lower);
            self.add_nodes(upper);
        }
        self.nodes[node].next = self.nodes.len() as u32;
    }
}
