//! Random sequential insertion of atoms: each goes to the first random point where it overlaps nothing.

use super::excluded_volume::ExcludedVolume;
use super::fill_size::estimate_count;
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
    let excluded = ExcludedVolume::find(model, fill, placed)?;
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

    let first = placed.positions.len();
    let species = assign_species(model.seed, placed.fill_starts.len() as u64, &fill.mixture, count as usize);
    let radius = max_gaps(model, fill).into_iter().fold(0.0, f64::max);
    let mut near = SpatialHash::new(domain, radius, &placed.positions, first + species.len());
    let mut tries = 0;
    let mut round = 0;
    let mut attempts = AttemptCounter::default();
    for (done, &own) in species.iter().enumerate() {
        let own = usize::from(own);
        let species_of = |id: usize| if id < first { placed.species(id) } else { species[id - first].into() };
        let point = loop {
            if attempts.is_exhausted(round + 1 == GAP_FACTORS.len()) {
                round += 1;
                attempts = AttemptCounter::default();
            }
            let Some(&gap_factor) = GAP_FACTORS.get(round) else {
                return Err(fill
                    .key
                    .diagnostic(format!("only {} of {wanted} could be placed", grouped(done as u64)), help));
            };
            tries += 1;
            attempts.tries += 1;
            let bits = random(model.seed, tries, placed.fill_starts.len() as u32, Purpose::Placement);
            let Some(point) = region.point(bits.in_unit_cube()) else { continue };
            attempts.hits += 1;
            let keeps_gap = |(other, distance)| {
                let gap = gap(model, fill, own, species_of(other));
                distance >= gap || distance >= gap_factor * gap && placed.is_movable(model, other)
            };
            if clears_walls(model, fill, own, point)
                && near.candidates_near(&placed.positions, point).all(keeps_gap)
                && excluded.as_ref().is_none_or(|excluded| excluded.is_free(placed, point))
            {
                break point;
            }
        };
        placed.positions.push(point);
        near.push(point);
        attempts.atoms += 1;
    }
    placed.has_overlaps = round > 0;
    Ok(species)
}
