//! Removes the overlaps of a fill that is too dense for sequential insertion, by a soft-sphere relaxation.
//!
//! Each molecule (or single atom) is a rigid body. Each pair of atoms closer than a rest length, a little
//! more than their gap, is a compressed spring. The bodies translate and rotate down the springs' energy, by
//! steepest descent with momentum, until every pair keeps its gap. Movable molecules of earlier fills take
//! part too. The result does not depend on the number of threads.

use std::ops::Range;

use glam::{DQuat, DVec3};
use rayon::prelude::*;

use super::placed_atoms::{PlacedAtoms, gap, max_gaps};
use crate::base::diagnostic::Diagnostic;
use crate::base::random::{Purpose, random};
use crate::md::model::{Conformation, MdFill, MdModel};
use crate::space::SpatialHash;

/// The springs' rest length over the gap, in each round. The first is σ for Lennard-Jones, so that the
/// run starts with little repulsive energy.
const REST_LENGTH_FACTORS: [f64; 10] = [1.19, 1.12, 1.08, 1.05, 1.03, 1.03, 1.03, 1.03, 1.03, 1.03];
const MOVES_PER_ROUND: usize = 80;
/// The relaxation gives up if more than this fraction of the bodies still overlap after half the rounds.
const MAX_STUCK_FRACTION: f64 = 0.2;
/// The fraction of its last move that a body repeats.
const MOMENTUM: f64 = 0.7;
/// The fraction of its mean spring compression that a body adds to its move.
const RESPONSE: f64 = 0.5;
/// The longest translation in one move, and the longest arc of a rotation, in units of the largest gap.
const MAX_MOVE: f64 = 0.1;
/// The skin of the pair lists, in units of the largest gap.
const SKIN: f64 = 0.4;

/// An entry of a body's pair list: the ids of one of its atoms and of a nearby atom, and their gap.
#[derive(Clone, Copy)]
struct ListedPair {
    id: u32,
    other: u32,
    gap: f32,
}

/// A molecule or a single atom, moved as a rigid body.
struct MovableMolecule {
    ids: Range<usize>,
    fill: usize,
    /// The translation of the last move.
    shift: DVec3,
    /// The rotation vector of the last move.
    rotation: DVec3,
    pairs: Vec<ListedPair>,
}

/// The net effect of the springs on one body.
#[derive(Default)]
struct SpringForces {
    force: DVec3,
    torque: DVec3,
    /// The number of compressed springs.
    springs: f64,
    /// Whether any of the body's atoms violates a gap, or is too close to a wall.
    overlaps: bool,
}

struct OverlapRelaxer<'a> {
    model: &'a MdModel,
    placed: &'a mut PlacedAtoms,
    bodies: Vec<MovableMolecule>,
    max_gap: f64,
    /// The positions at which the pair lists were built.
    reference_positions: Vec<DVec3>,
}

/// Relaxes all movable atoms placed so far. A failure is reported against the last fill.
pub(super) fn remove_overlaps(model: &MdModel, placed: &mut PlacedAtoms) -> Result<(), Diagnostic> {
    let fills = &model.fills[..placed.fill_starts.len()];
    let ends = placed.fill_starts.iter().skip(1).copied().chain([placed.positions.len()]);
    let mut bodies = Vec::new();
    for (fill, (&first, end)) in placed.fill_starts.iter().zip(ends).enumerate() {
        let atoms = fills[fill].molecule.as_ref().map_or(1, |molecule| molecule.species.len());
        let starts = (first..end).step_by(atoms).filter(|&id| placed.is_movable(model, id));
        bodies.extend(starts.map(|id| MovableMolecule {
            ids: id..id + atoms,
            fill,
            shift: DVec3::ZERO,
            rotation: DVec3::ZERO,
            pairs: Vec::new(),
        }));
    }
    let max_gap = fills.iter().flat_map(|fill| max_gaps(model, fill)).fold(0.0, f64::max);
    let mut relaxer = OverlapRelaxer { model, placed, bodies, max_gap, reference_positions: Vec::new() };
    for (round, rest_length_factor) in REST_LENGTH_FACTORS.into_iter().enumerate() {
        let stuck = relaxer.relax(rest_length_factor);
        if stuck.is_empty() {
            return Ok(());
        }
        if 2 * round >= REST_LENGTH_FACTORS.len()
            && stuck.len() as f64 > MAX_STUCK_FRACTION * relaxer.bodies.len() as f64
        {
            break;
        }
        stuck.into_iter().for_each(|body| relaxer.perturb(body, round as u64));
    }
    Err(fills[fills.len() - 1].key.diagnostic(
        "this fill finds no room: its particles still overlap after being pushed apart",
        "lower the density, or lower `min_distance` and minimize first; `count` and `density` count molecules",
    ))
}

fn center(points: &[DVec3]) -> DVec3 {
    points.iter().sum::<DVec3>() / points.len() as f64
}

impl OverlapRelaxer<'_> {
    /// Runs one round. Returns the indices of the bodies that still overlap.
    fn relax(&mut self, rest_length_factor: f64) -> Vec<usize> {
        for moves in 0.. {
            self.refresh_pairs();
            let all_forces: Vec<_> =
                self.bodies.par_iter().map(|body| self.spring_forces(body, rest_length_factor)).collect();
            let stuck: Vec<_> = (0..all_forces.len()).filter(|&body| all_forces[body].overlaps).collect();
            // Going on after the last overlap is gone leaves less potential energy to turn into heat.
            if moves == MOVES_PER_ROUND || stuck.is_empty() && moves >= MOVES_PER_ROUND / 2 {
                return stuck;
            }
            all_forces.iter().enumerate().for_each(|(body, forces)| self.descend(body, forces));
        }
        unreachable!("the moves are counted")
    }

    /// Rebuilds the pair lists if some atom has moved by more than half the skin.
    fn refresh_pairs(&mut self) {
        let model = self.model;
        let placed = &*self.placed;
        let limit = (SKIN / 2.0 * self.max_gap).powi(2);
        let has_moved = || {
            placed
                .positions
                .par_iter()
                .zip(&self.reference_positions)
                .any(|(now, then)| now.distance_squared(*then) > limit)
        };
        if !self.reference_positions.is_empty() && !has_moved() {
            return;
        }
        // Atoms that repel nothing, such as water's hydrogens, are not listed unless a fill sets
        // `min_distance`.
        let repels = |species: usize| {
            (0..model.species.len()).any(|other| model.pairs.get(species, other).contact > 0.0)
        };
        let has_gaps = model.fills.iter().any(|fill| fill.min_distance.is_some());
        let is_listed: Vec<_> = (0..model.species.len()).map(|species| has_gaps || repels(species)).collect();
        let ids: Vec<_> = (0..placed.positions.len()).filter(|&id| is_listed[placed.species(id)]).collect();
        let points: Vec<_> = ids.iter().map(|&id| placed.positions[id]).collect();
        let half_box = model.domain.narrowest_periodic().map_or(f64::INFINITY, |narrowest| narrowest.1 / 2.0);
        let near = SpatialHash::new(
            &model.domain,
            ((REST_LENGTH_FACTORS[0] + SKIN) * self.max_gap).min(half_box),
            &points,
            0,
        );
        let skin = SKIN * self.max_gap;
        self.bodies.par_iter_mut().for_each(|body| {
            body.pairs.clear();
            for id in body.ids.clone().filter(|&id| is_listed[placed.species(id)]) {
                for (k, distance) in near.candidates_near(&points, placed.positions[id]) {
                    let other = ids[k];
                    if distance > (REST_LENGTH_FACTORS[0] + SKIN) * self.max_gap || body.ids.contains(&other)
                    {
                        continue;
                    }
                    // The later of the two fills sets the gap, as it did during insertion.
                    let fill = &model.fills[placed.fill_of(id.max(other))];
                    let gap = gap(model, fill, placed.species(id), placed.species(other));
                    if distance < REST_LENGTH_FACTORS[0] * gap + skin {
                        body.pairs.push(ListedPair { id: id as u32, other: other as u32, gap: gap as f32 });
                    }
                }
            }
            body.pairs.sort_unstable_by_key(|pair| (pair.id, pair.other));
            body.pairs.dedup_by_key(|pair| (pair.id, pair.other));
        });
        self.reference_positions.clone_from(&placed.positions);
    }

    fn spring_forces(&self, body: &MovableMolecule, rest_length_factor: f64) -> SpringForces {
        let domain = &self.model.domain;
        let points = &self.placed.positions;
        let centroid = center(&points[body.ids.clone()]);
        let mut forces = SpringForces::default();
        let mut spring = |id: usize, direction: DVec3, distance: f64, gap: f64| {
            if distance < rest_length_factor * gap {
                let force = direction * (rest_length_factor * gap - distance);
                forces.force += force;
                forces.torque += (points[id] - centroid).cross(force);
                forces.springs += 1.0;
                forces.overlaps |= distance < gap * (1.0 + 1e-6);
            }
        };
        for &ListedPair { id, other, gap } in &body.pairs {
            let apart = domain.minimum_image(points[id as usize] - points[other as usize]);
            spring(id as usize, apart.normalize_or(DVec3::X), apart.length(), gap.into());
        }
        for id in body.ids.clone().filter(|&id| !self.placed.is_frozen(id)) {
            for (side, distance) in domain.wall_distances(points[id]) {
                let contact = self.model.species[self.placed.species(id)].walls[side]
                    .contact_distance()
                    .max(0.01 * self.max_gap);
                spring(id, DVec3::AXES[side / 2] * if side % 2 == 0 { 1.0 } else { -1.0 }, distance, contact);
            }
        }
        forces
    }

    /// Moves a body along its force and torque. If the move would leave the fill's region, it only rotates.
    fn descend(&mut self, index: usize, forces: &SpringForces) {
        let body = &mut self.bodies[index];
        let points = &self.placed.positions[body.ids.clone()];
        let centroid = center(points);
        let radius = points.iter().map(|point| point.distance(centroid)).fold(0.0, f64::max);
        let response = RESPONSE / forces.springs.max(2.0);
        let longest = MAX_MOVE * self.max_gap;
        body.shift = (body.shift * MOMENTUM + forces.force * response).clamp_length_max(longest);
        if radius > 0.0 {
            body.rotation = (body.rotation * MOMENTUM + forces.torque * (2.0 * response / (radius * radius)))
                .clamp_length_max(longest / radius);
        }
        let shift = body.shift;
        let rotation = DQuat::from_scaled_axis(body.rotation);
        if !self.try_move(index, shift, rotation) {
            self.bodies[index].shift = DVec3::ZERO;
            self.try_move(index, DVec3::ZERO, rotation);
        }
    }

    /// Rotates and shifts a stuck body at random, to free it from a trap such as one ring threading another.
    fn perturb(&mut self, index: usize, round: u64) {
        let draw = |k| {
            random(self.model.seed, (round << 1 | k) + (1 << 62), index as u32, Purpose::Placement)
                .in_unit_cube()
                - 0.5
        };
        let shift = self.model.domain.flatten(draw(0)) * self.max_gap;
        let rotation = draw(1) * 4.0;
        let rotation = if self.model.domain.dimensions == 2 { DVec3::Z * rotation.z } else { rotation };
        // In the first rounds, most bodies that overlap are only slow, not trapped.
        if round >= 3 {
            self.try_move(index, shift, DQuat::from_scaled_axis(rotation));
        }
    }

    /// Moves a body unless that takes its center (for a chain, any bead) out of its fill's region.
    /// Returns whether it moved.
    fn try_move(&mut self, index: usize, shift: DVec3, rotation: DQuat) -> bool {
        let MovableMolecule { ids, fill, .. } = &self.bodies[index];
        let fill = &self.model.fills[*fill];
        let points = &mut self.placed.positions[ids.clone()];
        let centroid = center(points);
        let moved = |point: DVec3| centroid + shift + rotation * (point - centroid);
        let leaves =
            |point: DVec3| is_inside(self.model, fill, point) && !is_inside(self.model, fill, moved(point));
        let is_chain = fill
            .molecule
            .as_ref()
            .is_some_and(|molecule| matches!(molecule.form, Conformation::Chain { .. }));
        let stays = if is_chain { !points.iter().any(|&point| leaves(point)) } else { !leaves(centroid) };
        points.iter_mut().filter(|_| stays).for_each(|point| *point = moved(*point));
        stays
    }
}

/// Whether a point, wrapped into the box, is in a fill's region.
fn is_inside(model: &MdModel, fill: &MdFill, point: DVec3) -> bool {
    let domain = &model.domain;
    let wrapped = domain.center() + domain.minimum_image(point - domain.center());
    domain.contains(wrapped) && fill.region.contains(wrapped)
}
