//! Random sequential insertion of atoms: each goes to the first random point where it overlaps nothing.
//!
//! On several ranks, each inserts all atoms of the fill and then keeps its share. Only the earlier fills are divided: the
//! rank in whose slab of the box a point lies tests it against those.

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
use crate::space::{ClippedRegion, Domain, SpatialHash};

/// The highest packing fractions attempted, in two and three dimensions. Random packings of equal disks and
/// spheres jam at 84% and 64%, and overlap removal becomes slow before that.
const MAX_PACKING_FRACTION: [f64; 2] = [0.78, 0.58];

/// Several ranks test this many attempts at a time.
const BATCH: u64 = 1 << 14;

/// Whether spheres of this diameter at this number density are too dense to be placed at random.
pub(super) fn exceeds_random_packing(domain: &Domain, density: f64, diameter: f64) -> bool {
    density * domain.ball_volume(diameter / 2.0) > MAX_PACKING_FRACTION[domain.dimensions - 2]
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
    let (ranks, slabs) = (placed.ranks.clone(), Slabs::new(domain, placed));
    let nearby = placed.nearby(domain, slabs.own(), radius.max(ExcludedVolume::reach(model)));
    let earlier = nearby.as_ref().unwrap_or(placed);
    let excluded = ExcludedVolume::find_among(model, fill, earlier, |points, is_free| {
        ranks.sum(points.iter().filter(|&&point| slabs.is_own(point) && is_free(point)).count())
    })?;
    let (count, density) = estimate_count(model, fill)?;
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

    let number = placed.fill_starts.len();
    let species = assign_species(model.seed, number as u64, &fill.mixture, count as usize);
    let near_earlier = SpatialHash::new(domain, radius, &earlier.positions, 0);
    let candidate = |attempt: u64| {
        region.point(random(model.seed, attempt, number as u32, Purpose::Placement).in_unit_cube())
    };
    let has_room = |point: DVec3, own: usize, gap_factor: f64| {
        let keeps_gap = |(other, distance)| {
            let gap = gap(model, fill, own, earlier.species(other));
            distance >= gap || distance >= gap_factor * gap && earlier.is_movable(model, other)
        };
        clears_walls(model, fill, own, point)
            && near_earlier.candidates_near(&earlier.positions, point).all(keeps_gap)
            && excluded.as_ref().is_none_or(|excluded| excluded.is_free(earlier, point))
    };
    // By attempt and then by species of the mixture, for the batch that starts at an attempt: 1 if there is room.
    let test_batch = |first: u64| {
        let tests = (first..first + BATCH).into_par_iter().flat_map_iter(|attempt| {
            let point = candidate(attempt).filter(|&point| slabs.is_own(point));
            fill.mixture
                .iter()
                .map(move |&(own, _)| u8::from(point.is_some_and(|point| has_room(point, own, 1.0))))
        });
        let mut results: Vec<_> = tests.collect();
        ranks.sum_each(&mut results);
        results
    };
    let mut batch = (u64::MAX, Vec::new());
    let mut points = Vec::with_capacity(species.len());
    let mut near = SpatialHash::new(domain, radius, &points, species.len());
    let mut tries = 0;
    let mut round = 0;
    let mut attempts = AttemptCounter::default();
    'atoms: for &own in &species {
        let own = usize::from(own);
        let point = loop {
            if attempts.is_exhausted(round + 1 == GAP_FACTORS.len()) {
                round += 1;
                attempts = AttemptCounter::default();
            }
            if round > 0 && !ranks.is_single() {
                // Removing the overlaps takes the whole system, so the caller starts again.
                break 'atoms;
            }
            let Some(&gap_factor) = GAP_FACTORS.get(round) else {
                return Err(fill.key.diagnostic(
                    format!("only {} of {wanted} could be placed", grouped(points.len() as u64)),
                    help,
                ));
            };
            tries += 1;
            attempts.tries += 1;
            let Some(point) = candidate(tries) else { continue };
            attempts.hits += 1;
            let keeps_gap = |(other, distance): (usize, f64)| {
                distance >= gap_factor * gap(model, fill, own, species[other].into())
            };
            let mut is_clear = || {
                if ranks.is_single() {
                    return has_room(point, own, gap_factor);
                }
                if batch.0 != tries / BATCH {
                    batch = (tries / BATCH, test_batch(tries - tries % BATCH));
                }
                let results = &batch.1[(tries % BATCH) as usize * fill.mixture.len()..];
                fill.mixture.iter().zip(results).any(|(part, &result)| part.0 == own && result == 1)
            };
            if near.candidates_near(&points, point).all(keeps_gap) && is_clear() {
                break point;
            }
        };
        points.push(point);
        near.push(point);
        attempts.atoms += 1;
    }
    let share = ranks.share(points.len());
    placed.notes.extend(excluded.and_then(|excluded| excluded.note(fill)));
    placed.positions.extend(&points[share.clone()]);
    placed.has_overlaps = round > 0;
    Ok(species[share].to_vec())
}
