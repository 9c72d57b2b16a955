//! Removes the overlaps of a fill that is too dense for sequential insertion, by a soft-sphere relaxation.
//!
//! Each molecule (or single atom) is a rigid body. Each pair of atoms closer than a rest length, a little
//! more than their gap, is a compressed spring. The bodies translate and rotate down the springs' energy, by
//! steepest descent with momentum, until every pair keeps its gap. Movable molecules of earlier fills take
//! part too. The result does not depend on the number of threads or ranks.

use std::ops::Range;

use glam::{DQuat, DVec3};

use super::overlap_springs::{LONGEST_REST_LENGTH, SpringForces, Springs, center};
use super::placed_atoms::{PlacedAtoms, max_gaps};
use crate::base::diagnostic::Diagnostic;
use crate::base::random::{Purpose, random};
use crate::md::model::{Conformation, MdFill, MdModel};

/// The springs' rest length over the gap, in each round. The first is σ for Lennard-Jones, so that the
/// run starts with little repulsive energy.
const REST_LENGTH_FACTORS: [f64; 10] =
    [LONGEST_REST_LENGTH, 1.12, 1.08, 1.05, 1.03, 1.03, 1.03, 1.03, 1.03, 1.03];
const MOVES_PER_ROUND: usize = 80;
/// The relaxation gives up if more than this fraction of the bodies still overlap after half the rounds.
const MAX_STUCK_FRACTION: f64 = 0.2;
/// The fraction of its last move that a body repeats.
const MOMENTUM: f64 = 0.7;
/// The fraction of its mean spring compression that a body adds to its move.
const RESPONSE: f64 = 0.5;
/// The longest translation in one move, and the longest arc of a rotation, in units of the largest gap.
const MAX_MOVE: f64 = 0.1;

/// A molecule or a single atom, moved as a rigid body.
struct MovableMolecule {
    ids: Range<usize>,
    /// Its index among the bodies of all ranks.
    number: usize,
    fill: usize,
    /// The translation of the last move.
    shift: DVec3,
    /// The rotation vector of the last move.
    rotation: DVec3,
}

struct OverlapRelaxer<'a> {
    model: &'a MdModel,
    placed: &'a mut PlacedAtoms,
    bodies: Vec<MovableMolecule>,
    max_gap: f64,
    springs: Springs<'a>,
}

/// Relaxes all movable atoms placed so far. A failure is reported against the last fill.
pub(super) fn remove_overlaps(model: &MdModel, placed: &mut PlacedAtoms) -> Result<(), Diagnostic> {
    let fills = &model.fills[..placed.fill_starts.len()];
    let ends = placed.fill_starts.iter().skip(1).copied().chain([placed.positions.len()]);
    let (mut bodies, mut total) = (Vec::new(), 0);
    for (fill, (&first, end)) in placed.fill_starts.iter().zip(ends).enumerate() {
        let atoms = fills[fill].molecule.as_ref().map_or(1, |molecule| molecule.species.len());
        let starts = (first..end).step_by(atoms).filter(|&id| placed.is_movable(model, id));
        let (numbers, count) = placed.ranks.number(starts.clone().count());
        bodies.extend(starts.zip(numbers).map(|(id, number)| MovableMolecule {
            ids: id..id + atoms,
            number: total + number,
            fill,
            shift: DVec3::ZERO,
            rotation: DVec3::ZERO,
        }));
        total += count;
    }
    let max_gap = fills.iter().flat_map(|fill| max_gaps(model, fill)).fold(0.0, f64::max);
    let springs = Springs::new(model, max_gap, bodies.iter().map(|body| body.ids.clone()).collect());
    let mut relaxer = OverlapRelaxer { model, placed, bodies, max_gap, springs };
    for (round, rest_length_factor) in REST_LENGTH_FACTORS.into_iter().enumerate() {
        let stuck = relaxer.relax(rest_length_factor);
        let stuck_count = relaxer.placed.ranks.sum(stuck.len());
        if stuck_count == 0 {
            return Ok(());
        }
        if 2 * round >= REST_LENGTH_FACTORS.len() && stuck_count as f64 > MAX_STUCK_FRACTION * total as f64 {
            break;
        }
        stuck.into_iter().for_each(|body| relaxer.perturb(body, round as u64));
    }
    Err(fills[fills.len() - 1].key.diagnostic(
        "this fill finds no room: its particles still overlap after being pushed apart",
        "lower the density, or lower `min_distance` and minimize first; `count` and `density` count molecules",
    ))
}

impl OverlapRelaxer<'_> {
    /// Runs one round. Returns the indices of the bodies that still overlap.
    fn relax(&mut self, rest_length_factor: f64) -> Vec<usize> {
        for moves in 0.. {
            let all_forces = self.springs.forces(self.placed, rest_length_factor);
            let stuck: Vec<_> = (0..all_forces.len()).filter(|&body| all_forces[body].overlaps > 0).collect();
            // Going on after the last overlap is gone leaves less potential energy to turn into heat.
            if moves == MOVES_PER_ROUND
                || moves >= MOVES_PER_ROUND / 2 && !self.placed.ranks.any(!stuck.is_empty())
            {
                return stuck;
            }
            all_forces.iter().enumerate().for_each(|(body, forces)| self.descend(body, forces));
        }
        unreachable!("the moves are counted")
    }

    /// Moves a body along its force and torque. If the move would leave the fill's region, it only rotates.
    fn descend(&mut self, index: usize, forces: &SpringForces) {
        let body = &mut self.bodies[index];
        let points = &self.placed.positions[body.ids.clone()];
        let centroid = center(points);
        let radius = points.iter().map(|point| point.distance(centroid)).fold(0.0, f64::max);
        let response = RESPONSE / f64::from(forces.springs.max(2));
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
            random(
                self.model.seed,
                (round << 1 | k) + (1 << 62),
                self.bodies[index].number as u32,
                Purpose::Placement,
            )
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
