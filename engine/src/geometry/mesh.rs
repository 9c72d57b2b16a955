//! A mesh made of loose triangles: welded, split into pieces, and turned so that each faces outwards.

use std::collections::{BTreeMap, HashMap, HashSet};

use glam::DVec3;

pub(crate) type Triangle = [DVec3; 3];

/// A hole is closed if that adds less than this share to its piece's area.
const SMALL_HOLE: f64 = 0.05;
/// Corners closer than this share of the mesh's size are one.
const WELD: f64 = 1e-7;
/// Across a mesh, to measure what its pieces have in common.
const RAYS: f64 = 600.0;

pub(crate) struct Mesh {
    pub pieces: Vec<Piece>,
    /// Whether it was closed before any repair.
    pub watertight: bool,
    pub holes_closed: usize,
}

/// Triangles that hang together by their edges.
pub(crate) struct Piece {
    pub triangles: Vec<Triangle>,
    /// If not, it is a sheet with no inside.
    pub closed: bool,
}

pub(crate) fn area(triangles: &[Triangle]) -> f64 {
    triangles.iter().map(|[a, b, c]| (b - a).cross(c - a).length() / 2.0).sum()
}

fn signed_volume(triangles: &[Triangle]) -> f64 {
    let apex = triangles.first().map_or(DVec3::ZERO, |first| first[0]);
    triangles.iter().map(|[a, b, c]| (a - apex).dot((b - apex).cross(c - apex)) / 6.0).sum()
}

pub(crate) fn bounds<'a>(triangles: impl IntoIterator<Item = &'a Triangle>) -> (DVec3, DVec3) {
    triangles.into_iter().flatten().fold((DVec3::INFINITY, DVec3::NEG_INFINITY), |(low, high), &corner| {
        (low.min(corner), high.max(corner))
    })
}

/// By the solid angle that the triangles span (Van Oosterom and Strackee 1983).
fn encloses(triangles: &[Triangle], point: DVec3) -> bool {
    let angle = |triangle: &Triangle| {
        let [a, b, c] = triangle.map(|corner| (corner - point).normalize_or_zero());
        2.0 * a.dot(b.cross(c)).atan2(1.0 + a.dot(b) + b.dot(c) + c.dot(a))
    };
    triangles.iter().map(angle).sum::<f64>().abs() > 3.0 * std::f64::consts::PI
}

impl Mesh {
    pub(crate) fn new(loose: &[Triangle]) -> Self {
        let (low, high) = bounds(loose);
        let (grain, mut corners, mut known) = (WELD * low.distance(high), Vec::new(), HashMap::new());
        let mut weld = |corner: DVec3| {
            *known
                .entry(((corner - low) / grain).round().to_array().map(|steps| steps as i64))
                .or_insert_with(|| {
                    corners.push(corner);
                    corners.len() - 1
                })
        };
        let mut faces: Vec<_> = loose
            .iter()
            .map(|triangle| triangle.map(&mut weld))
            .filter(|[a, b, c]| a != b && b != c && c != a)
            .collect();
        // A face that is given twice counts once. Faces that are back to back are those of two bodies.
        let mut given = HashSet::new();
        faces.retain(|&[a, b, c]| given.insert([a, b, c].min([b, c, a]).min([c, a, b])));
        let mut mesh = Self { pieces: Vec::new(), watertight: !faces.is_empty(), holes_closed: 0 };
        for members in orient(&mut faces) {
            let mut triangles: Vec<_> =
                members.iter().map(|&face| faces[face].map(|corner| corners[corner])).collect();
            let holes = holes(members.iter().map(|&face| faces[face]));
            let patch = |hole: &Vec<[usize; 2]>| {
                let middle = hole.iter().map(|edge| corners[edge[0]]).sum::<DVec3>() / hole.len() as f64;
                hole.iter().map(|&[from, to]| [corners[to], corners[from], middle]).collect::<Vec<_>>()
            };
            let (patches, whole): (Vec<_>, _) = (holes.iter().map(patch).collect(), area(&triangles));
            let closed = patches.iter().all(|patch| area(patch) < SMALL_HOLE * whole);
            mesh.watertight &= holes.is_empty();
            if closed {
                mesh.holes_closed += patches.len();
                triangles.extend(patches.concat());
            }
            mesh.pieces.push(Piece { triangles, closed });
        }
        mesh.face_outwards();
        mesh
    }

    /// A piece inside an odd number of others is the wall of a cavity.
    fn face_outwards(&mut self) {
        let boxes: Vec<_> = self.pieces.iter().map(|piece| bounds(&piece.triangles)).collect();
        for index in 0..self.pieces.len() {
            let ((low, high), point) = (boxes[index], self.pieces[index].triangles[0][0]);
            let around = self.pieces.iter().zip(&boxes).filter(|(other, outer)| {
                outer.0.cmplt(low).all()
                    && outer.1.cmpgt(high).all()
                    && other.closed
                    && encloses(&other.triangles, point)
            });
            if (signed_volume(&self.pieces[index].triangles) < 0.0) != (around.count() % 2 == 1) {
                self.pieces[index].triangles.iter_mut().for_each(|triangle| triangle.swap(1, 2));
            }
        }
    }

    pub(crate) fn bounds(&self) -> (DVec3, DVec3) {
        bounds(self.pieces.iter().flat_map(|piece| &piece.triangles))
    }

    /// Of the closed pieces together.
    pub(crate) fn volume(&self) -> f64 {
        let closed: Vec<_> =
            self.pieces.iter().filter(|piece| piece.closed).map(|piece| &piece.triangles[..]).collect();
        let sum: f64 = closed.iter().map(|piece| signed_volume(piece)).sum();
        sum - if closed.len() > 1 { overlap(&closed.concat()) } else { 0.0 } + 0.0
    }
}

/// The volume that closed surfaces enclose more than once, along a bundle of rays in x.
fn overlap(triangles: &[Triangle]) -> f64 {
    let (low, high) = bounds(triangles);
    let (step, mut crossings) = ((high - low) / RAYS, Vec::new());
    // Rays are off the middles of their cells by odd amounts, so that none runs along an edge.
    let first = low + step * DVec3::new(0.0, 0.512_345_67, 0.472_818_28);
    for triangle in triangles {
        let [a, b, c] = triangle.map(|corner| (corner - first) / step);
        let (from, to) = (a.min(b).min(c).ceil().as_ivec3(), a.max(b).max(c).floor().as_ivec3());
        for (y, z) in (from.y..=to.y).flat_map(|y| (from.z..=to.z).map(move |z| (y, z))) {
            crossings
                .extend(crossing(&[a, b, c], DVec3::new(0.0, y.into(), z.into())).map(|hit| ((y, z), hit)));
        }
    }
    crossings.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.0.total_cmp(&b.1.0)));
    let (mut depth, mut length) = (0, 0.0);
    for pair in crossings.windows(2) {
        let [(ray, (x, entered)), (next_ray, (next_x, _))] = [pair[0], pair[1]];
        depth = if ray == next_ray { depth + entered } else { 0 };
        length += f64::from((depth - 1).max(0)) * (next_x - x);
    }
    length * step.element_product()
}

/// The x at which a line along x through `point` crosses a triangle: with 1 if it enters there, or else −1.
pub(super) fn crossing(triangle: &Triangle, point: DVec3) -> Option<(f64, i16)> {
    let [p, q, r] = triangle.map(|corner| corner - point.with_x(0.0));
    let weights = DVec3::new(q.cross(r).x, r.cross(p).x, p.cross(q).x);
    (weights.min_element() > 0.0 || weights.max_element() < 0.0)
        .then(|| (weights.dot(DVec3::new(p.x, q.x, r.x)) / weights.element_sum(), -weights.x.signum() as i16))
}

fn edges([a, b, c]: [usize; 3]) -> [[usize; 2]; 3] {
    [[a, b], [b, c], [c, a]]
}

/// Turns faces to agree with their neighbors, and returns the faces of each piece.
/// An edge with more than two faces joins none: there, two bodies touch.
fn orient(faces: &mut [[usize; 3]]) -> Vec<Vec<usize>> {
    let unordered = |[a, b]: [usize; 2]| [a.min(b), a.max(b)];
    let mut sharing: HashMap<_, Vec<_>> = HashMap::new();
    for (index, &face) in faces.iter().enumerate() {
        edges(face).into_iter().for_each(|edge| sharing.entry(unordered(edge)).or_default().push(index));
    }
    let (mut seen, mut pieces) = (vec![false; faces.len()], Vec::new());
    for first in 0..faces.len() {
        let mut piece = if std::mem::replace(&mut seen[first], true) { continue } else { vec![first] };
        for done in 0.. {
            let Some(&face) = piece.get(done) else { break };
            for edge in edges(faces[face]) {
                let &[a, b] = &sharing[&unordered(edge)][..] else { continue };
                let other = a + b - face;
                if !std::mem::replace(&mut seen[other], true) {
                    if edges(faces[other]).contains(&edge) {
                        faces[other].swap(1, 2);
                    }
                    piece.push(other);
                }
            }
        }
        pieces.push(piece);
    }
    pieces
}

/// The loops of edges that have a face on one side only.
fn holes(faces: impl Iterator<Item = [usize; 3]>) -> Vec<Vec<[usize; 2]>> {
    let mut balance = BTreeMap::new();
    for [a, b] in faces.flat_map(edges) {
        *balance.entry([a.min(b), a.max(b)]).or_insert(0i32) += if a < b { 1 } else { -1 };
    }
    let mut leaving: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for ([a, b], count) in balance.into_iter().filter(|edge| edge.1 != 0) {
        leaving.entry(if count > 0 { a } else { b }).or_default().push(if count > 0 { b } else { a });
    }
    let mut holes = Vec::new();
    while let Some(mut from) = leaving.keys().next().copied() {
        let mut hole = Vec::new();
        while let Some(to) = leaving.get_mut(&from).and_then(Vec::pop) {
            if leaving[&from].is_empty() {
                leaving.remove(&from);
            }
            hole.push([from, to]);
            from = to;
        }
        holes.push(hole);
    }
    holes
}
