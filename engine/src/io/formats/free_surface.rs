//! A closed mesh around a fluid, for ParaView. In two dimensions it is a slab, four spacings thick.
//!
//! Several ranks cut the fluid into slices along its longest axis, and each makes the mesh of one slice and of a margin
//! around it. Vertices are numbered along that axis, so a rank knows the numbers of those just beyond its slice.

use glam::DVec3;
use rayon::prelude::*;
use splashsurf_lib::nalgebra::Vector3;
use splashsurf_lib::{
    GridDecompositionParameters, Parameters, Real, SpatialDecomposition, reconstruct_surface,
};

use crate::api::frame::Frame;
use crate::api::frame::pieces::MeshPieces;
use crate::io::structure_parts::bounding_box;
use crate::ranks::Ranks;
use crate::ranks::delivery::IdOrder;
use crate::space::mesh::IndexedMesh;

/// The surface is a level of the particles' smoothed volume fraction: the radius of the smoothing and the edge
/// of the marching cubes, in spacings, and that level. With these it encloses the fluid's volume.
const SMOOTHING_RADIUS: f64 = 2.0;
const CUBE_EDGE: f64 = 0.5;
const SURFACE_LEVEL: f64 = 0.6;
/// A cube depends on the particles near it, and their volumes on the particles near them.
const MARGIN: f64 = 2.0 * SMOOTHING_RADIUS + 2.0 * CUBE_EDGE;
/// The file counts the corners of its triangles in 32 bits.
const MAX_TRIANGLES: usize = u32::MAX as usize / 3;

/// The whole mesh.
pub(super) fn of_frame(frame: &Frame) -> Result<MeshPieces, String> {
    if let Some(pieces) = &frame.pieces {
        return pieces.holders.clone().free_surface();
    }
    let IndexedMesh { points, triangles, .. } = own_part(frame, &Ranks::default())?;
    Ok(MeshPieces {
        points: Frame { positions: bytemuck::cast_vec(points), ..Frame::empty() },
        triangle_count: triangles.len(),
        triangles: Box::new(std::iter::once(triangles)),
    })
}

/// This rank's part of the mesh, from its part of a frame. A corner is an index into the points of all ranks.
pub(crate) fn own_part(frame: &Frame, ranks: &Ranks) -> Result<IndexedMesh, String> {
    let Some(spacing) = frame.fluid.map(|scales| scales.spacing) else { return Ok(IndexedMesh::default()) };
    let origin = DVec3::from(frame.origin);
    let particles: Vec<_> =
        frame.positions.iter().map(|&point| (DVec3::from(point) - origin) / spacing).collect();
    let (low, high) = bounding_box(ranks, &particles);
    let axis = (high - low).max_position();
    let (particles, [start, end]) = own_slice(particles, axis, ranks);

    let layers: &[f64] = if frame.is_flat { &[-1.5, -0.5, 0.5, 1.5] } else { &[0.0] };
    let layered =
        layers.iter().flat_map(|&layer| particles.iter().map(move |&point| point + DVec3::Z * layer));
    // Two ranks add up the level in different orders. In single precision, they could put a point on different sides.
    let mesh = if ranks.is_single() { march::<f32>(layered) } else { march::<f64>(layered) };
    let IndexedMesh { points, triangles, .. } = ranks.agree(mesh)?;

    // The order of the vertices and the triangles depends on the threads, so both are sorted.
    let mut order: Vec<_> =
        points.par_iter().enumerate().map(|(vertex, &point)| (edge_of(point, axis), vertex)).collect();
    order.par_sort_unstable_by_key(|&(edge, vertex)| {
        (edge, points[vertex].to_array().map(f64::to_bits), vertex)
    });
    let [first, beyond] = [start, end].map(|cut| order.partition_point(|(edge, _)| edge[0] < cut));
    let mut places = vec![0; points.len()];
    order.iter().enumerate().for_each(|(place, &(_, vertex))| places[vertex] = place);
    let (numbers, _) = ranks.number(beyond - first);
    let mut triangles: Vec<_> = triangles
        .into_iter()
        .map(|corners| corners.map(|vertex| places[vertex as usize]))
        .filter(|&[a, b, c]| (first..beyond).contains(&a.min(b).min(c)))
        .map(|corners| corners.map(|place| (numbers.start + place - first) as u32))
        .collect();
    triangles.par_sort_unstable();
    if ranks.sum(triangles.len()) > MAX_TRIANGLES {
        return Err(
            "the free surface has too many triangles for a VTK file; turn `output.surface` off".into()
        );
    }
    let points = order[first..beyond].iter().map(|&(_, vertex)| origin + points[vertex] * spacing).collect();
    Ok(IndexedMesh { points, triangles, segments: Vec::new() })
}

/// A coordinate in half edges of the cubes, rounded down.
fn half_edges(coordinate: f64) -> i64 {
    (2.0 * coordinate / CUBE_EDGE).floor() as i64
}

/// Returns the particles of this rank's slice and its margin, and where the slice starts and ends, in [`half_edges`].
fn own_slice(particles: Vec<DVec3>, axis: usize, ranks: &Ranks) -> (Vec<DVec3>, [i64; 2]) {
    if ranks.is_single() {
        return (particles, [i64::MIN, i64::MAX]);
    }
    let cuts =
        IdOrder::even_starts(ranks, &Vec::from_iter(particles.iter().map(|point| half_edges(point[axis]))));
    let mut lists = vec![Vec::new(); ranks.count()];
    for point in particles {
        let [first, last] = [-MARGIN, MARGIN]
            .map(|shift| cuts.partition_point(|&cut| cut <= half_edges(point[axis] + shift)));
        lists[first..=last].iter_mut().for_each(|list| list.push(point));
    }
    let cut =
        |rank: usize| rank.checked_sub(1).map_or(i64::MIN, |k| cuts.get(k).copied().unwrap_or(i64::MAX));
    (ranks.all_to_all(&lists), [cut(ranks.rank()), cut(ranks.rank() + 1)])
}

/// The middle of the cubes' edge on which a vertex lies, in [`half_edges`] and with `axis` first. Unlike the vertex, it
/// has no rounding error.
fn edge_of(vertex: DVec3, axis: usize) -> [i64; 3] {
    let in_edges = vertex / CUBE_EDGE;
    let mut middle = in_edges.round();
    let along = (in_edges - middle).abs().max_position();
    middle[along] = in_edges[along].floor() + 0.5;
    [0, 1, 2].map(|k| (2.0 * middle[(axis + k) % 3]) as i64)
}

/// Marching cubes around particles whose positions are in spacings. The cubes' corners are at multiples of their edge.
fn march<R: Real>(particles: impl Iterator<Item = DVec3>) -> Result<IndexedMesh, String> {
    let particles: Vec<_> =
        particles.map(|point| Vector3::from(point.to_array().map(R::from_float))).collect();
    if particles.is_empty() {
        return Ok(IndexedMesh::default());
    }
    let [radius, smoothing, edge, level] =
        [0.5, SMOOTHING_RADIUS, CUBE_EDGE, SURFACE_LEVEL].map(R::from_float);
    // Otherwise the library takes a slightly different kernel for a small slice.
    let blocks = GridDecompositionParameters { auto_disable: false, ..Default::default() };
    let parameters = Parameters {
        iso_surface_threshold: level,
        spatial_decomposition: SpatialDecomposition::UniformGrid(blocks),
        ..Parameters::new(radius, smoothing, edge)
    };
    let mesh =
        reconstruct_surface::<i64, R>(&particles, &parameters).map_err(|error| error.to_string())?.mesh;
    let point =
        |vertex: &Vector3<R>| DVec3::from([0, 1, 2].map(|k| vertex[k].to_f64().expect("it is a float")));
    Ok(IndexedMesh {
        points: mesh.vertices.iter().map(point).collect(),
        triangles: mesh.triangles.iter().map(|corners| corners.map(|vertex| vertex as u32)).collect(),
        segments: Vec::new(),
    })
}
