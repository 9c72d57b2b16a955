//! Places particles at random, one after another, each where it overlaps nothing.

use super::{Placed, clears_walls, expect, gap, mixture, widest_gaps};
use crate::md::model::{Fill, Model};
use crate::problem::Problem;
use crate::random::{Purpose, random};
use crate::space::{Proximity, Window};
use crate::words::{counted, grouped};

/// Placing equal discs or spheres this way jams at 55% and 38% of the space, and crawls before that.
const FULLEST: [f64; 2] = [0.52, 0.35];
/// The search is given up when it has had this many tries, and this many more for each particle placed.
const FIRST_TRIES: u64 = 1_000_000;
const TRIES_EACH: u64 = 300;

/// Appends the points, and returns their species.
pub(super) fn place(model: &Model, fill: &Fill, placed: &mut Placed) -> Result<Vec<u8>, Problem> {
    let (domain, window) = (&model.domain, Window::around(&model.domain, &fill.region));
    let (count, density) = expect(model, fill)?;
    let wanted = counted(count as u64, "particle");
    let help = "lower the density, use a lattice, or lower `min_distance` and minimise first";
    if window.volume_inside() == 0.0 {
        return Err(fill.key.problem(
            "this fill makes no particles: its region is empty, or outside the box",
            "move or enlarge its region",
        ));
    }
    let total: f64 = fill.mixture.iter().map(|part| part.1).sum();
    let taken = |&(species, share): &(usize, f64)| {
        share / total * density * domain.ball(gap(model, fill, species, species) / 2.0)
    };
    // Species that do not repel each other can share space, and a few particles can overhang their region.
    if count > 1000.0 && fill.mixture.iter().map(taken).fold(0.0, f64::max) > FULLEST[domain.dimensions - 2] {
        return Err(fill.key.problem(format!("{wanted} cannot be placed at random in so little room"), help));
    }

    let (first, species) = (placed.points.len(), mixture(model, fill, placed, count as usize));
    let radius = widest_gaps(model, fill).into_iter().fold(0.0, f64::max);
    let mut near = Proximity::new(domain, radius, &placed.points, first + species.len());
    let mut tries = 0;
    for (done, &own) in species.iter().enumerate() {
        let own = usize::from(own);
        let species_of = |id: usize| if id < first { placed.species(id) } else { species[id - first].into() };
        let point = loop {
            tries += 1;
            if tries > FIRST_TRIES + TRIES_EACH * done as u64 {
                return Err(fill
                    .key
                    .problem(format!("only {} of {wanted} found room", grouped(done as u64)), help));
            }
            let bits = random(model.seed, tries, placed.firsts.len() as u32, Purpose::Placement);
            let Some(point) = window.point(bits.point()) else { continue };
            let keeps_gap = |(other, distance)| distance >= gap(model, fill, own, species_of(other));
            if clears_walls(model, fill, own, point) && near.around(&placed.points, point).all(keeps_gap) {
                break point;
            }
        };
        placed.points.push(point);
        near.push(point);
    }
    Ok(species)
}
