//! The springs that push overlapping bodies apart in `overlap_removal.rs`: their pair lists and their forces.
//!
//! On several ranks, where every body is a single atom, its forces come from the rank in whose slab of the box it lies.

use std::ops::Range;

use glam::DVec3;
use rayon::prelude::*;

use super::nearby_atoms::Slabs;
use super::placed_atoms::{PlacedAtoms, gap};
use crate::md::model::MdModel;
use crate::ranks::delivery::Delivery;
use crate::space::SpatialHash;

/// In units of a pair's gap.
pub(super) const LONGEST_REST_LENGTH: f64 = 1.19;
/// The skin of the pair lists, in units of the largest gap.
const SKIN: f64 = 0.4;

/// An entry of a body's pair list: the indices of one of its atoms and of a nearby atom, and their gap.
#[derive(Clone, Copy)]
struct ListedPair {
    id: u32,
    other: u32,
    gap: f32,
}

/// The indices of a body's atoms, and their pairs.
type PairList = (Range<usize>, Vec<ListedPair>);

/// The net effect of the springs on one body.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct SpringForces {
    pub force: DVec3,
    pub torque: DVec3,
    /// The number of compressed springs.
    pub springs: u32,
    /// The number of those that violate a gap, or are too close to a wall.
    pub overlaps: u32,
}

pub(super) struct Springs<'a> {
    model: &'a MdModel,
    max_gap: f64,
    /// The indices of each body's atoms.
    bodies: Vec<Range<usize>>,
    /// The positions at which the pair lists were built.
    reference_positions: Option<Vec<DVec3>>,
    /// On several ranks they are for the bodies in the `slab`, and index its atoms.
    lists: Vec<PairList>,
    slab: Option<SlabCopy>,
}

/// A copy of the atoms in and near a rank's slab.
struct SlabCopy {
    atoms: PlacedAtoms,
    /// From each copy to the rank that has the atom, and the indices of the atoms that the ranks have copied from this one.
    to_atoms: (Delivery, Vec<usize>),
    /// From each pair list to the rank that has the body, and the indices of the bodies whose forces arrive here.
    to_bodies: (Delivery, Vec<usize>),
}

pub(super) fn center(points: &[DVec3]) -> DVec3 {
    points.iter().sum::<DVec3>() / points.len() as f64
}

impl<'a> Springs<'a> {
    pub(super) fn new(model: &'a MdModel, max_gap: f64, bodies: Vec<Range<usize>>) -> Self {
        Self { model, max_gap, bodies, reference_positions: None, lists: Vec::new(), slab: None }
    }

    /// For each body. The pair lists are rebuilt first if some atom has moved by more than half the skin.
    pub(super) fn forces(&mut self, placed: &PlacedAtoms, rest_length_factor: f64) -> Vec<SpringForces> {
        let limit = (SKIN / 2.0 * self.max_gap).powi(2);
        let has_moved = |reference: &Vec<DVec3>| {
            placed.positions.par_iter().zip(reference).any(|(now, then)| now.distance_squared(*then) > limit)
        };
        if placed.ranks.any(self.reference_positions.as_ref().is_none_or(has_moved)) {
            self.rebuild(placed);
        } else if let Some(SlabCopy { atoms, to_atoms: (delivery, copied), .. }) = &mut self.slab {
            atoms.positions =
                delivery.reply(&Vec::from_iter(copied.iter().map(|&index| placed.positions[index])));
        }
        let atoms = self.slab.as_ref().map_or(placed, |slab| &slab.atoms);
        let forces =
            self.lists.par_iter().map(|list| self.forces_on(atoms, list, rest_length_factor)).collect();
        let Some(SlabCopy { to_bodies: (delivery, bodies), .. }) = &self.slab else { return forces };
        let mut by_body = vec![SpringForces::default(); self.bodies.len()];
        bodies.iter().zip(delivery.send(forces)).for_each(|(&body, forces)| by_body[body] = forces);
        by_body
    }

    fn list_radius(&self) -> f64 {
        (LONGEST_REST_LENGTH + SKIN) * self.max_gap
    }

    fn rebuild(&mut self, placed: &PlacedAtoms) {
        let domain = &self.model.domain;
        (self.lists, self.slab) = Default::default();
        self.reference_positions = Some(placed.positions.clone());
        let slabs = Slabs::new(domain, placed);
        let Some(atoms) = placed.nearby(domain, slabs.own(), self.list_radius()) else {
            self.lists = self.pair_lists(placed, self.bodies.clone());
            return;
        };
        let is_own =
            |&index: &usize| slabs.is_own(atoms.positions[index]) && atoms.is_movable(self.model, index);
        self.lists = self
            .pair_lists(&atoms, (0..atoms.ids.len()).filter(is_own).map(|index| index..index + 1).collect());
        let holder = placed.holders();
        let to_holders = |ids: Vec<u32>| {
            let delivery = Delivery::new(&placed.ranks, ids.len(), |k| holder(ids[k]));
            let indices: Vec<_> = delivery
                .send(ids)
                .into_iter()
                .map(|id| placed.index(id).expect("this rank holds it"))
                .collect();
            (delivery, indices)
        };
        let to_atoms = to_holders(atoms.ids.clone());
        let mut to_bodies = to_holders(self.lists.iter().map(|list| atoms.ids[list.0.start]).collect());
        to_bodies
            .1
            .iter_mut()
            .for_each(|index| *index = self.bodies.partition_point(|body| body.start < *index));
        self.slab = Some(SlabCopy { atoms, to_atoms, to_bodies });
    }

    fn pair_lists(&self, placed: &PlacedAtoms, bodies: Vec<Range<usize>>) -> Vec<PairList> {
        let model = self.model;
        // Atoms that repel nothing, such as water's hydrogens, are not listed unless a fill sets `min_distance`.
        let repels = |species: usize| {
            (0..model.species.len()).any(|other| model.pairs.get(species, other).contact > 0.0)
        };
        let has_gaps = model.fills.iter().any(|fill| fill.min_distance.is_some());
        let is_listed: Vec<_> = (0..model.species.len()).map(|species| has_gaps || repels(species)).collect();
        let ids: Vec<_> = (0..placed.positions.len()).filter(|&id| is_listed[placed.species(id)]).collect();
        let points: Vec<_> = ids.iter().map(|&id| placed.positions[id]).collect();
        let half_box = model.domain.narrowest_periodic().map_or(f64::INFINITY, |narrowest| narrowest.1 / 2.0);
        let near = SpatialHash::new(&model.domain, self.list_radius().min(half_box), &points, 0);
        let list = |body: Range<usize>| {
            let mut pairs = Vec::new();
            for id in body.clone().filter(|&id| is_listed[placed.species(id)]) {
                for (k, distance) in near.candidates_near(&points, placed.positions[id]) {
                    let other = ids[k];
                    if distance > self.list_radius() || body.contains(&other) {
                        continue;
                    }
                    // The later of the two fills sets the gap, as it did during insertion.
                    let fill = &model.fills[placed.fill_of(id.max(other))];
                    let gap = gap(model, fill, placed.species(id), placed.species(other));
                    if distance < LONGEST_REST_LENGTH * gap + SKIN * self.max_gap {
                        pairs.push(ListedPair { id: id as u32, other: other as u32, gap: gap as f32 });
                    }
                }
            }
            pairs.sort_unstable_by_key(|pair| (pair.id, pair.other));
            pairs.dedup_by_key(|pair| (pair.id, pair.other));
            (body, pairs)
        };
        bodies.into_par_iter().map(list).collect()
    }

    fn forces_on(
        &self,
        placed: &PlacedAtoms,
        (body, pairs): &PairList,
        rest_length_factor: f64,
    ) -> SpringForces {
        let domain = &self.model.domain;
        let points = &placed.positions;
        let centroid = center(&points[body.clone()]);
        let mut forces = SpringForces::default();
        let mut spring = |id: usize, direction: DVec3, distance: f64, gap: f64| {
            if distance < rest_length_factor * gap {
                let force = direction * (rest_length_factor * gap - distance);
                forces.force += force;
                forces.torque += (points[id] - centroid).cross(force);
                forces.springs += 1;
                forces.overlaps += u32::from(distance < gap * (1.0 + 1e-6));
            }
        };
        for &ListedPair { id, other, gap } in pairs {
            let apart = domain.minimum_image(points[id as usize] - points[other as usize]);
            spring(id as usize, apart.normalize_or(DVec3::X), apart.length(), gap.into());
        }
        for id in body.clone().filter(|&id| !placed.is_frozen(id)) {
            for (side, distance) in domain.wall_distances(points[id]) {
                let contact = self.model.species[placed.species(id)].walls[side]
                    .contact_distance()
                    .max(0.01 * self.max_gap);
                spring(id, DVec3::AXES[side / 2] * if side % 2 == 0 { 1.0 } else { -1.0 }, distance, contact);
            }
        }
        forces
    }
}
