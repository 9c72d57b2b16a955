//! Thickens the walls of a thin-walled mesh, such as a tank, a pipe or a terrain, until fluid on one side no
//! longer feels the fluid on the other.
//!
//! A wall has two *skins*. If the fluid is on one side only, that skin is kept where it is, and the wall grows
//! behind it, so that a tank holds its true contents and a hull displaces its true volume. Otherwise the wall
//! grows equally on both sides. Lengths are in grid steps, as in `distance_grid.rs`.

use std::collections::HashSet;

use glam::{DVec2, DVec3, IVec3};

use super::distance_grid::{DistanceGrid, EXACT_BAND, Thickening, distance_to};
use super::triangle::{Triangle, area, bounds, centroid, normal};

/// How far a thickened wall reaches beyond its edge. Less would leave seams between the fragments.
const OVERHANG: f64 = 1.0;
/// Whether a skin is wet is tested this far in front of it.
const WET_PROBE: f64 = 2.0;
/// The space on each side of a wall is probed this far from it, where the nearest node is clear of the wall.
const SPACE_PROBE: f64 = 2.5;
/// A node this near a wall counts as on it. No ray along an axis can then pass a wall unnoticed.
const ON_WALL: f32 = 0.75;
/// Fragments are equally near a node if their distances differ by less than this.
const EQUALLY_NEAR: f64 = 0.3;
/// Fragments lie in one plane if the cosine between their normals is above this.
const PARALLEL: f64 = 0.9;
/// A skin faces up if the mean of its normal has at least this upward component.
const FACES_UP: f64 = 0.15;

/// What the scene says about a mesh's walls, in the mesh's coordinates.
pub(crate) struct WallSurroundings<'a> {
    /// The thickness that the walls need.
    pub thickness: f64,
    pub up: DVec3,
    /// Whether fluid starts at a point, or enters there.
    pub is_wet: &'a dyn Fn(DVec3) -> bool,
}

/// The index of the skin to keep: the only wet one; or if both are dry, the one that fluid would fall on.
pub(crate) fn kept_skin(is_wet: [bool; 2], upward: [f64; 2]) -> Option<usize> {
    match is_wet {
        [true, true] => None,
        [false, false] => upward.iter().position(|&upward| upward > FACES_UP),
        [first, _] => Some(usize::from(!first)),
    }
}

/// A fragment of a skin, whose thickened wall reaches from `front` before it to a thickness behind that.
pub(super) struct WallPiece {
    fragment: Triangle,
    normal: DVec3,
    front: f64,
}

/// A thin wall. The normals of each skin point away from it.
pub(super) struct ThinWall {
    skins: [Vec<Triangle>; 2],
    /// Fragments that may belong to its edges or lie in a corner, by skin. Only a kept skin needs them.
    doubtful: [Vec<Triangle>; 2],
    thickness: f64,
}

impl ThinWall {
    pub(super) fn of_sheet(fragments: Vec<Triangle>) -> Self {
        let reversed = fragments.iter().map(|&[a, b, c]| [a, c, b]).collect();
        Self { skins: [fragments, reversed], doubtful: Default::default(), thickness: 0.0 }
    }

    /// The wall that closed surfaces form, if most of it is thinner than `needed`. `grid` has their distances.
    pub(super) fn of_solid(grid: &DistanceGrid, fragments: &[Triangle], needed: f64) -> Option<Self> {
        let thickness = median_thickness(grid, fragments, needed).filter(|&median| median < 0.95 * needed)?;
        let enclosure = enclosure(grid);
        let sides = |fragment: &Triangle| {
            [SPACE_PROBE, -SPACE_PROBE - thickness].map(|distance| {
                enclosure[grid.index(grid.nearest_node(centroid(fragment) + normal(fragment) * distance))]
            })
        };
        let differs = |fragment: &&Triangle| {
            let [before, behind] = sides(fragment);
            before.abs_diff(behind) >= 2
        };
        let enclosing: f64 = fragments.iter().filter(differs).map(|&fragment| area(&[fragment])).sum();
        let has_inside = enclosing > area(fragments) / 2.0;
        let extent: DVec3 = fragments.iter().map(|&piece| normal(&piece).abs() * area(&[piece])).sum();
        let mut wall = Self { skins: Default::default(), doubtful: Default::default(), thickness };
        for fragment in fragments {
            let [before, behind] = sides(fragment);
            let is_first =
                if has_inside { before >= behind } else { normal(fragment)[extent.max_position()] > 0.0 };
            match behind {
                WALL if has_inside => wall.doubtful[usize::from(!is_first)].push(*fragment),
                WALL => {}
                _ => wall.skins[usize::from(!is_first)].push(*fragment),
            }
        }
        Some(wall)
    }

    /// Chooses the skin to keep, and appends the pieces of the thickened wall to `pieces`.
    pub(super) fn thicken(
        self,
        grid: &DistanceGrid,
        surroundings: &WallSurroundings,
        pieces: &mut Vec<WallPiece>,
    ) -> Thickening {
        let needed = surroundings.thickness / grid.step;
        let is_wet = |fragment: &Triangle| {
            (surroundings.is_wet)(grid.point(centroid(fragment) + normal(fragment) * WET_PROBE))
        };
        let upward = |skin: &Vec<Triangle>| {
            let sum: DVec3 = skin.iter().map(|&fragment| normal(&fragment) * area(&[fragment])).sum();
            sum.dot(surroundings.up) / area(skin)
        };
        let kept = kept_skin(
            self.skins.each_ref().map(|skin| skin.iter().any(is_wet)),
            self.skins.each_ref().map(upward),
        );
        let (fragments, front) = match kept {
            Some(skin) => ([&self.skins[skin], &self.doubtful[skin]], 0.0),
            None => (self.skins.each_ref(), (needed - self.thickness) / 2.0),
        };
        // In a very fine mesh, one fragment for each half step and direction is enough.
        let mut taken = HashSet::new();
        let mut is_needed = |fragment: &Triangle| {
            let [a, b, c] = *fragment;
            (a.max(b).max(c) - a.min(b).min(c)).max_element() > 0.5
                || taken.insert([centroid(fragment) * 2.0, normal(fragment)].map(|v| v.round().as_ivec3()))
        };
        let needed_fragments =
            fragments.into_iter().flatten().filter(|piece| normal(piece) != DVec3::ZERO && is_needed(piece));
        pieces.extend(needed_fragments.map(|&fragment| WallPiece {
            fragment,
            normal: normal(&fragment),
            front,
        }));
        Thickening { added_share: 1.0 - self.thickness / needed, is_one_sided: kept.is_some() }
    }
}

/// The median, by area, of the solid's thickness behind its fragments. `None` if that is over `limit`.
fn median_thickness(grid: &DistanceGrid, fragments: &[Triangle], limit: f64) -> Option<f64> {
    let behind = |fragment: &Triangle| {
        let depths = (1..).map(|k| 1.5 * f64::from(k)).take_while(|&depth| depth < limit + 2.5);
        let nodes = depths.map(|depth| grid.nearest_node(centroid(fragment) - normal(fragment) * depth));
        let mut beyond = nodes.map(|node| (node, f64::from(grid.distances[grid.index(node)])));
        let (node, gap) = beyond.find(|&(_, gap)| gap > 0.0)?;
        Some((((fragment[0] - node.as_dvec3()).dot(normal(fragment)) - gap).max(0.0), area(&[*fragment])))
    };
    let mut thicknesses: Vec<_> = fragments.iter().filter_map(behind).collect();
    thicknesses.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = area(fragments) / 2.0;
    thicknesses.into_iter().find_map(|(thickness, area)| {
        left -= area;
        (left < 0.0).then_some(thickness)
    })
}

/// The [`enclosure`] of a node on a wall.
const WALL: u8 = 7;

/// For each node, how many of the six rays from it along the axes meet a wall.
fn enclosure(grid: &DistanceGrid) -> Vec<u8> {
    let mut counts: Vec<_> = grid.distances.iter().map(|&gap| if gap < ON_WALL { WALL } else { 0 }).collect();
    for axis in 0..3 {
        let mut last = grid.nodes - 1;
        last[axis] = 0;
        for start in grid.nodes_between(DVec3::ZERO, last.as_dvec3()) {
            let row = (0..grid.nodes[axis]).map(|k| grid.index(start + IVec3::AXES[axis] * k));
            let walls = row.clone().filter(|&index| counts[index] == WALL);
            let Some((first, last)) = walls.clone().next().zip(walls.clone().next_back()) else { continue };
            for index in row {
                if counts[index] != WALL {
                    counts[index] += u8::from(index > first) + u8::from(index < last);
                }
            }
        }
    }
    counts
}

/// The pieces that are nearest to a node, one for each of up to three planes, and their distances. Several are
/// equally near if the node faces a fold or a corner of the wall.
#[derive(Clone, Copy)]
struct NearestPieces([(f32, u32); 3]);

impl NearestPieces {
    const NONE: Self = Self([(f32::INFINITY, 0); 3]);

    fn reach(&self) -> f64 {
        f64::from(self.0[0].0) + EQUALLY_NEAR
    }

    fn insert(&mut self, pieces: &[WallPiece], distance: f64, piece: usize) {
        let is_parallel = |&(distance, other): &(f32, u32)| {
            distance.is_finite() && pieces[other as usize].normal.dot(pieces[piece].normal).abs() > PARALLEL
        };
        let slot = self.0.iter().position(is_parallel).unwrap_or(2);
        if (distance as f32) < self.0[slot].0 {
            self.0[slot] = (distance as f32, piece as u32);
            self.0.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
    }

    /// The signed distance from `point` to the thickened wall, which is rounded at a fold but not at an edge.
    fn wall_distance(&self, pieces: &[WallPiece], point: DVec3, thickness: f64) -> f64 {
        let distance = f64::from(self.0[0].0);
        let near = self.0.iter().filter(|near| f64::from(near.0) < self.reach());
        let near = near.map(|near| (&pieces[near.1 as usize], f64::from(near.0)));
        let height_over = |piece: &WallPiece| (point - piece.fragment[0]).dot(piece.normal);
        // The piece that faces the point most squarely tells on which side of the wall it is.
        let cosine = |&(piece, distance): &(&WallPiece, f64)| height_over(piece).abs() / (distance + 1e-6);
        let facing = near.clone().max_by(|a, b| cosine(a).total_cmp(&cosine(b)));
        let (facing, _) = facing.expect("the nearest piece is near");
        let side = height_over(facing).signum();
        let folds_away = |piece: &&WallPiece| {
            side * (centroid(&piece.fragment) - facing.fragment[0]).dot(facing.normal) < 0.0
        };
        // The part of the way from the wall to the point that lies along those normals, by Gram–Schmidt.
        let mut across = facing.normal * height_over(facing);
        let mut axes = vec![facing.normal];
        for piece in near.map(|near| near.0).filter(folds_away) {
            let axis = axes.iter().fold(piece.normal, |rest, axis| rest.reject_from(*axis));
            if axis.length_squared() > 1.0 - PARALLEL * PARALLEL {
                across += axis * ((height_over(piece) - across.dot(piece.normal)) / axis.length_squared());
                axes.push(axis);
            }
        }
        let height = side * across.length().min(distance);
        let beside = (distance * distance - height * height).sqrt();
        let front = facing.front;
        // Straight over a piece, the wall's edge may be any distance away.
        let past_edge = if beside < 0.01 { -thickness } else { beside - OVERHANG };
        let gaps = DVec2::new((height - front).max(front - thickness - height), past_edge);
        gaps.max(DVec2::ZERO).length() + gaps.max_element().min(0.0)
    }
}

/// Adds thickened walls to the distances of `grid`. Each node takes its distance from the nearest pieces only,
/// so that no wall grows through the kept skin of another at a corner.
pub(super) fn add_walls(grid: &mut DistanceGrid, pieces: &[WallPiece], thickness: f64) {
    // Only the nodes near a wall have an entry in `nearest`. The others have 0 for its index.
    let mut entries = vec![0u32; grid.distances.len()];
    let mut nearest = vec![(IVec3::ZERO, NearestPieces::NONE)];
    let reach = thickness + EXACT_BAND;
    for (piece, WallPiece { fragment, .. }) in pieces.iter().enumerate() {
        let (low, high) = bounds([fragment]);
        for node in grid.nodes_between(low - reach, high + reach) {
            let entry = &mut entries[grid.index(node)];
            let point = node.as_dvec3();
            if point.distance(point.clamp(low, high)) >= nearest[*entry as usize].1.reach().min(reach) {
                continue;
            }
            if *entry == 0 {
                *entry = nearest.len() as u32;
                nearest.push((node, NearestPieces::NONE));
            }
            nearest[*entry as usize].1.insert(pieces, distance_to(fragment, point), piece);
        }
    }
    for (node, near) in &nearest[1..] {
        let index = grid.index(*node);
        let wall = near.wall_distance(pieces, node.as_dvec3(), thickness);
        grid.distances[index] = grid.distances[index].min(wall as f32);
    }
}
