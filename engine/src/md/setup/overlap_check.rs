//! Rejects initial positions that could only blow up: overlapping atoms, and atoms in or behind a wall.

use rayon::prelude::*;

use super::nearby_atoms::Slabs;
use super::placed_atoms::{PlacedAtoms, coincidence_distance};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::significant;
use crate::md::counts::AtomCounts;
use crate::md::forces::bonded::formulas::FENE_EXACT_UP_TO;
use crate::md::forces::bonded::styles::BondedStyle;
use crate::md::forces::pair::potential::PairPotential;
use crate::md::model::{FillPlacement, MdFill, MdModel};
use crate::space::{MAX_EXTENT, SIDES, SpatialHash};

/// The largest energy of a pair or a wall, in ε, that `meniscus energy` accepts. The back ends cap energies
/// some way above it, to keep their sums finite in single precision.
const SINGLE_POINT_LIMIT: f64 = 1e12;

/// Checks the initial positions. Of several errors of a kind, it reports the one with the lowest atom id.
pub(in crate::md) fn check_overlaps(
    model: &MdModel,
    placed: &PlacedAtoms,
    counts: &AtomCounts,
) -> Result<(), Diagnostic> {
    let check = OverlapCheck::new(model, placed, counts);

    let radius = model.pairs.distinct().iter().map(|pair| check.safe_distance(pair)).fold(0.0, f64::max);
    // The search is skipped if the way in which every fill was placed rules out overlaps.
    let is_safe = |fill: &MdFill| match &fill.placement {
        _ if fill.min_distance.is_some_and(|distance| distance < radius) => false,
        // Molecules are placed clear of each other, but one that is not a single constraint cluster may
        // overlap itself.
        _ if let Some(template) = fill.template.as_ref().filter(|_| fill.molecule.is_some()) => {
            template.clusters.first().is_some_and(|cluster| cluster.1.atoms as usize == template.atom_count())
        }
        FillPlacement::Lattice(block) => {
            (if block.grains.is_some() { 0.7 } else { 0.99 }) * block.lattice.spacing * block.constant
                >= radius
        }
        FillPlacement::Random(_) => true,
        FillPlacement::ListedAtoms(_) => false,
    };
    if !placed.is_lattice_strained && model.fills.iter().all(is_safe) {
        return Ok(());
    }
    let nearby = placed.nearby(&model.domain, Slabs::new(&model.domain, placed).own(), radius);
    placed.ranks.agree(check_all(model, nearby.as_ref().unwrap_or(placed), counts, radius))
}

fn check_all(
    model: &MdModel,
    placed: &PlacedAtoms,
    counts: &AtomCounts,
    radius: f64,
) -> Result<(), Diagnostic> {
    let check = OverlapCheck::new(model, placed, counts);
    let ids = || (0..placed.positions.len()).into_par_iter();
    if let Some(diagnostic) = ids().find_map_first(|id| check.check_position(id)) {
        return Err(diagnostic);
    }
    let near = SpatialHash::new(&model.domain, radius, &placed.positions, 0);
    let overlap = ids().find_map_first(|id| {
        let too_close = |&(other, distance): &(usize, f64)| {
            other != id
                && (model.frozen_atoms_interact() || !(placed.is_frozen(id) && placed.is_frozen(other)))
                && check.is_too_close(check.pair(id, other), distance)
                && (distance < coincidence_distance(model) || !counts.is_excluded(model, id, other))
        };
        let (other, distance) = near
            .candidates_near(&placed.positions, placed.positions[id])
            .filter(too_close)
            .min_by_key(|found| found.0)?;
        Some(check.overlap_error(id, other, distance))
    });
    overlap.map_or(Ok(()), Err)
}

/// Refuses a FENE bond at or beyond its maximum length, where the energy is infinite. A measurement would
/// give it a finite energy, so that the minimizer can shorten it.
pub(super) fn check_bond_lengths(
    model: &MdModel,
    placed: &PlacedAtoms,
    counts: &AtomCounts,
) -> Result<(), Diagnostic> {
    let check = OverlapCheck::new(model, placed, counts);
    for (first, template) in counts.topology.copies() {
        for (atoms, bond) in template.topology.typed_terms() {
            let BondedStyle::FeneBond { max_length, .. } = bond.style else { continue };
            let [a, b] = [0, 1].map(|end| first + atoms[end] as usize);
            let length = model.domain.minimum_image(placed.positions[a] - placed.positions[b]).length();
            if length >= FENE_EXACT_UP_TO * max_length {
                let message = format!(
                    "the FENE bond between {} and {} is {} long, which is too near or beyond its `max_length`",
                    check.name(a),
                    check.name(b),
                    model.units.format_length(length)
                );
                return Err(check.fill_error(
                    a,
                    message,
                    "check the positions and the units of the lengths, or minimize first",
                ));
            }
        }
    }
    Ok(())
}

struct OverlapCheck<'a> {
    model: &'a MdModel,
    placed: &'a PlacedAtoms,
    counts: &'a AtomCounts,
    /// The largest energy of a pair or a wall that is accepted, in ε. A minimization accepts any.
    limit: Option<f64>,
}

impl<'a> OverlapCheck<'a> {
    fn new(model: &'a MdModel, placed: &'a PlacedAtoms, counts: &'a AtomCounts) -> Self {
        let limit = if model.is_single_point {
            Some(SINGLE_POINT_LIMIT)
        } else {
            (!model.stages[0].minimizes()).then_some(PairPotential::OVERLAP)
        };
        Self { model, placed, counts, limit }
    }

    fn help(&self) -> &'static str {
        if self.model.is_single_point {
            "move them apart, or check the units of the lengths"
        } else {
            "move them apart, check the units of the lengths, or make the first stage `minimize = true`"
        }
    }

    fn pair(&self, a: usize, b: usize) -> &PairPotential {
        self.model.pairs.get(self.placed.species(a), self.placed.species(b))
    }

    /// The distance from which on the two atoms of a pair are always accepted.
    fn safe_distance(&self, pair: &PairPotential) -> f64 {
        pair.inner.max(coincidence_distance(self.model)).max(self.limit.map_or(0.0, |_| pair.core))
    }

    fn is_too_close(&self, pair: &PairPotential, distance: f64) -> bool {
        let is_over = |limit: f64| {
            distance < pair.core
                && if pair.terms.is_empty() {
                    !self.model.is_single_point
                } else {
                    pair.at(distance).0 > limit * pair.epsilon
                }
        };
        distance < pair.inner.max(coincidence_distance(self.model)) || self.limit.is_some_and(is_over)
    }

    fn name(&self, id: usize) -> String {
        self.counts.describe_atom(self.model, self.placed.id(id), self.placed.species(id))
    }

    /// An error that points at the fill which made the atom `id`.
    fn fill_error(&self, id: usize, message: String, help: &str) -> Diagnostic {
        self.model.fills[self.counts.fill_of(self.placed.id(id))].key.diagnostic(message, help)
    }

    /// An error if the atom is too far from the box, or too close to a wall or behind it.
    fn check_position(&self, id: usize) -> Option<Diagnostic> {
        let model = self.model;
        let point = self.placed.positions[id];
        if (point - model.domain.origin).abs().max_element() > MAX_EXTENT * model.cutoff {
            let message =
                format!("{} is more than {MAX_EXTENT} cutoffs from the box's origin", self.name(id));
            return Some(self.fill_error(id, message, "check its position, and the units of the lengths"));
        }
        let mut walls = model.domain.wall_distances(point).filter(|_| !self.placed.is_frozen(id));
        walls.find_map(|(side, distance)| {
            let wall = &model.species[self.placed.species(id)].walls[side];
            if distance < coincidence_distance(model) {
                let message = format!("{} is on or behind the wall at {}", self.name(id), SIDES[side]);
                return Some(self.fill_error(id, message, "move it, or change `box.origin` or `box.size`"));
            }
            (wall.energy(distance) > self.limit? * wall.epsilon).then(|| {
                let message = format!(
                    "{} is only {} from the wall at {}",
                    self.name(id),
                    model.units.format_length(distance),
                    SIDES[side]
                );
                self.fill_error(id, message, self.help())
            })
        })
    }

    fn overlap_error(&self, id: usize, other: usize, distance: f64) -> Diagnostic {
        let pair = self.pair(id, other);
        let units = self.model.units;
        let both = format!("{} and {}", self.name(id), self.name(other));
        let apart = format!("{both} are {} apart", units.format_length(distance));
        if distance < coincidence_distance(self.model) {
            self.fill_error(
                other,
                format!("{both} are at the same place"),
                "remove one; along a periodic axis, 0 and the box's width are the same position",
            )
        } else if distance < pair.inner {
            let help = format!("keep them at least {} apart", units.format_length(pair.inner));
            self.fill_error(
                other,
                format!("{apart}, where their potential is undefined or has turned over"),
                &help,
            )
        } else if pair.terms.is_empty() {
            self.fill_error(other, format!("{apart}, less than half the length of their bond"), self.help())
        } else {
            let energy = significant(pair.at(distance).0 / pair.epsilon, 2);
            self.fill_error(
                other,
                format!(
                    "{apart}: they overlap with an energy of {energy} ε, and the limit is {} ε",
                    significant(self.limit.unwrap_or(f64::INFINITY), 5)
                ),
                self.help(),
            )
        }
    }
}
