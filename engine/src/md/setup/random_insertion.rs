//! Random sequential insertion of atoms: each goes to the first random point where it overlaps nothing.
//!
//! Threads and ranks give the same positions as a plain loop. They take the attempts in batches: the rank in whose slab of the
//! box a point lies tests it against the atoms from before the batch, and then all test those that pass against each other.

use std::ops::Range;

use glam::DVec3;
use rayon::prelude::*;

use super::excluded_volume::ExcludedVolume;
use super::fill_size::estimate_count;
use super::nearby_atoms::Slabs;
use super::placed_atoms::{
    AttemptCounter, GAP_FACTORS, PlacedAtoms, assign_species, clears_walls, gap, max_gaps,
};
use crate::base::diagnostic::Diagnostic;
use crate::base::random::{Purpose, random};
use crate::base::text::{counted, grouped};
use crate::md::model::{MdFill, MdModel};
use crate::ranks::nearby::{is_within, widened};
use crate::space::{ClippedRegion, Domain, SpatialHash};

/// The highest packing fractions attempted, in two and three dimensions. Random packings of equal disks and
/// spheres jam at 84% and 64%, and overlap removal becomes slow before that.
const MAX_PACKING_FRACTION: [f64; 2] = [0.78, 0.58];

/// The number of attempts in a batch.
const BATCH: u64 = 1 << 14;

/// Whether spheres of this diameter at this number density are too dense to be placed at random.
pub(super) fn exceeds_random_packing(domain: &Domain, density: f64, diameter: f64) -> bool {
    density * domain.ball_volume(diameter / 2.0) > MAX_PACKING_FRACTION[domain.dimensions - 2]
}

/// Some of the atoms that a fill has inserted.
struct InsertedAtoms<'a> {
    points: Vec<DVec3>,
    species: Vec<u16>,
    hash: SpatialHash<'a>,
}

impl<'a> InsertedAtoms<'a> {
    fn new(domain: &'a Domain, radius: f64, expected: usize) -> Self {
        Self {
            points: Vec::new(),
            species: Vec::new(),
            hash: SpatialHash::new(domain, radius, &[], expected),
        }
    }

    fn push(&mut self, point: DVec3, species: u16) {
        self.points.push(point);
        self.species.push(species);
        self.hash.push(point);
    }

    /// `gap` gives the least distance from an atom of each species.
    fn leave_room(&self, point: DVec3, gap: impl Fn(usize) -> f64) -> bool {
        self.hash
            .candidates_near(&self.points, point)
            .all(|(other, distance)| distance >= gap(self.species[other].into()))
    }
}

/// Appends the positions of a fill's atoms to `placed`, and returns their species.
pub(super) fn place(
    model: &MdModel,
    fill: &MdFill,
    placed: &mut PlacedAtoms,
) -> Result<Vec<u16>, Diagnostic> {
    let domain = &model.domain;
    let region = ClippedRegion::new(&model.domain, &fill.region);
    let radius = max_gaps(model, fill).into_iter().fold(0.0, f64::max);
    let number = placed.fill_starts.len();
    let candidate = |attempt: u64| {
        region.point(random(model.seed, attempt, number as u32, Purpose::Placement).in_unit_cube())
    };
    let (count, density) = estimate_count(model, fill)?;
    let ranks = placed.ranks.clone();
    let slabs = Slabs::expecting(domain, placed, count as usize, (0..64 * BATCH).filter_map(candidate));
    let nearby = placed.nearby(domain, slabs.own(), radius.max(ExcludedVolume::reach(model)));
    let earlier = nearby.as_ref().unwrap_or(placed);
    let excluded = ExcludedVolume::find_among(model, fill, earlier, |points, is_free| {
        ranks.sum(points.iter().filter(|&&point| slabs.is_own(point) && is_free(point)).count())
    })?;
    let count = (count * excluded.as_ref().map_or(1.0, |excluded| excluded.free_fraction)).round();
    let wanted = counted(count as u64, "particle");
    let help = "lower the density, use a lattice, or lower `min_distance` and minimize first";
    if region.volume_inside() == 0.0 {
        return Err(fill.key.diagnostic(
            "this fill makes no particles: its region is empty, or outside the box",
            "move or enlarge its region",
        ));
    }
    let total: f64 = fill.mixture.iter().map(|part| part.1).sum();
    let is_jammed = |&(species, fraction): &(usize, f64)| {
        exceeds_random_packing(domain, fraction / total * density, gap(model, fill, species, species))
    };
    // Each species is tested alone, since species that do not repel each other can share space. Small fills
    // are not tested, since a few atoms can overhang their region.
    if count > 1000.0 && fill.mixture.iter().any(is_jammed) {
        return Err(fill
            .key
            .diagnostic(format!("{wanted} cannot be placed at random in so little room"), help));
    }

    let species = assign_species(model.seed, number as u64, &fill.mixture, count as usize);
    let near_earlier = SpatialHash::new(domain, radius, &earlier.positions, 0);
    let has_room = |point: DVec3, own: usize, gap_factor: f64| {
        let keeps_gap = |(other, distance)| {
            let gap = gap(model, fill, own, earlier.species(other));
            distance >= gap || distance >= gap_factor * gap && earlier.is_movable(model, other)
        };
        clears_walls(model, fill, own, point)
            && near_earlier.candidates_near(&earlier.positions, point).all(keeps_gap)
            && excluded.as_ref().is_none_or(|excluded| excluded.is_free(earlier, point))
    };

    // The attempts of a batch that have room, each with a species for which it has. They are in order.
    let test_batch = |attempts: Range<u64>, gap_factor: f64, in_slab: &InsertedAtoms| {
        let own_points = attempts
            .into_par_iter()
            .filter_map(|attempt| Some((attempt, candidate(attempt).filter(|&point| slabs.is_own(point))?)));
        let passed = own_points.flat_map_iter(|(attempt, point)| {
            let fits = move |&own: &usize| {
                in_slab.leave_room(point, |other| gap_factor * gap(model, fill, own, other))
                    && has_room(point, own, gap_factor)
            };
            fill.species().filter(fits).map(move |own| [attempt, own as u64])
        });
        let mut passed = ranks.concat(passed.collect());
        passed.sort_unstable();
        passed
    };
    let share = ranks.share(species.len());
    let slab = widened(domain, slabs.own(), radius);
    // A batch tests each point for every species. Without batches, all atoms count as recent.
    let has_batches = !ranks.is_single()
        || species.len() > BATCH as usize && fill.mixture.len() < rayon::current_num_threads();
    let [recent_count, slab_count] =
        if has_batches { [BATCH as usize, share.len()] } else { [species.len(), 0] };
    let mut recent = InsertedAtoms::new(domain, radius, recent_count);
    let mut in_slab = InsertedAtoms::new(domain, radius, slab_count);
    let (mut batch_end, mut passed) = (0, Vec::new());
    let mut points = Vec::with_capacity(share.len());
    let mut tries = 0;
    let mut round = 0;
    let mut attempts = AttemptCounter::default();
    for (index, &own_species) in species.iter().enumerate() {
        let own = usize::from(own_species);
        let point = loop {
            if attempts.is_exhausted(round + 1 == GAP_FACTORS.len()) {
                round += 1;
                attempts = AttemptCounter::default();
                batch_end = 0;
            }
            let Some(&gap_factor) = GAP_FACTORS.get(round) else {
                return Err(fill.key.diagnostic(
                    format!("only {} of {wanted} could be placed", grouped(index as u64)),
                    help,
                ));
            };
            tries += 1;
            attempts.tries += 1;
            let Some(point) = candidate(tries) else { continue };
            attempts.hits += 1;
            if has_batches && tries >= batch_end {
                let done = std::mem::replace(&mut recent, InsertedAtoms::new(domain, radius, recent_count));
                let atoms = done.points.into_iter().zip(done.species);
                atoms
                    .filter(|atom| is_within(domain, &slab, domain.fractional(atom.0)))
                    .for_each(|(point, species)| in_slab.push(point, species));
                batch_end = tries + BATCH;
                passed = test_batch(tries..batch_end, gap_factor, &in_slab);
            }
            let clears_recent =
                || recent.leave_room(point, |other| gap_factor * gap(model, fill, own, other));
            let fits = match has_batches {
                true => passed.binary_search(&[tries, own as u64]).is_ok() && clears_recent(),
                false => clears_recent() && has_room(point, own, gap_factor),
            };
            if fits {
                break point;
            }
        };
        recent.push(point, own_species);
        points.extend(share.contains(&index).then_some(point));
        attempts.atoms += 1;
    }
    drop((recent, in_slab));
    placed.notes.extend(excluded.and_then(|excluded| excluded.note(fill)));
    placed.positions.extend(points);
    placed.has_overlaps = round > 0;
    Ok(species[share].to_vec())
}
