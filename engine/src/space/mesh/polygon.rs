//! Simple polygons in the plane z = 0: their check, their triangles, and the prism that stands for them as a mesh.

use glam::DVec3;

use super::triangle::Triangle;

/// Twice the signed area of a triangle: positive if it runs counterclockwise.
fn turn(a: DVec3, b: DVec3, c: DVec3) -> f64 {
    (b - a).cross(c - a).z
}

/// Positive if the corners run counterclockwise.
pub(crate) fn signed_area(corners: &[DVec3]) -> f64 {
    corners.windows(2).map(|edge| turn(corners[0], edge[0], edge[1]) / 2.0).sum()
}

/// Two edges that cross or touch without being neighbors, by the indices of their first corners.
pub(crate) fn crossing_edges(corners: &[DVec3]) -> Option<[usize; 2]> {
    let count = corners.len();
    let edge = |index: usize| [corners[index], corners[(index + 1) % count]];
    let meet = |[a, b]: [DVec3; 2], [c, d]: [DVec3; 2]| {
        let bounds_overlap = a.min(b).cmple(c.max(d)).all() && c.min(d).cmple(a.max(b)).all();
        bounds_overlap && turn(a, b, c) * turn(a, b, d) <= 0.0 && turn(c, d, a) * turn(c, d, b) <= 0.0
    };
    let mut pairs = (0..count).flat_map(|i| (i + 2..count - usize::from(i == 0)).map(move |j| [i, j]));
    pairs.find(|&[i, j]| meet(edge(i), edge(j)))
}

/// Cuts a counterclockwise polygon into triangles, by clipping its ears one after another.
pub(crate) fn triangulate(corners: &[DVec3]) -> Vec<Triangle> {
    let mut left = corners.to_vec();
    let mut triangles = Vec::new();
    let mut start = 0;
    while left.len() >= 3 {
        let count = left.len();
        let around = |tip: usize| [tip + count - 1, tip, tip + 1].map(|index| left[index % count]);
        let is_ear = |tip: &usize| {
            let [a, b, c] = around(*tip);
            let is_inside = |&p: &DVec3| {
                ![a, b, c].contains(&p)
                    && turn(a, b, p) >= 0.0
                    && turn(b, c, p) >= 0.0
                    && turn(c, a, p) >= 0.0
            };
            turn(a, b, c) > 0.0 && !left.iter().any(is_inside)
        };
        // What is left without an ear has no area.
        let tip = (start..start + count).find(is_ear).unwrap_or(start) % count;
        triangles.push(around(tip));
        left.remove(tip);
        start = tip + 1;
    }
    triangles
}

/// The closed prism over a counterclockwise polygon, from z = −`half_height` to `half_height`.
pub(crate) fn extrude(corners: &[DVec3], half_height: f64) -> Vec<Triangle> {
    let low = |point: DVec3| point.with_z(-half_height);
    let high = |point: DVec3| point.with_z(half_height);
    let edges = corners.iter().zip(corners.iter().cycle().skip(1));
    let walls = edges.flat_map(|(&a, &b)| [[low(a), low(b), high(b)], [low(a), high(b), high(a)]]);
    let caps =
        triangulate(corners).into_iter().flat_map(|[a, b, c]| [[a, b, c].map(high), [a, c, b].map(low)]);
    walls.chain(caps).collect()
}
