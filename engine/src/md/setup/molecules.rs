//! Inserts molecules: fixed shapes in random orientations, and chains as self-avoiding random walks.

use std::f64::consts::TAU;

use glam::{DQuat, DVec3};
use rayon::prelude::*;

use super::excluded_volume::ExcludedVolume;
use super::fill_size::estimate_count;
use super::lattice::LatticeSites;
use super::placed_atoms::{AttemptCounter, GAP_FACTORS, PlacedAtoms, clears_walls, gap, max_gaps};
use super::random_insertion::exceeds_random_packing;
use crate::base::diagnostic::Diagnostic;
use crate::base::random::{Purpose, random};
use crate::base::text::{counted, grouped};
use crate::md::model::{Conformation, FillPlacement, MdFill, MdModel, Molecule};
use crate::space::{ClippedRegion, SpatialHash};

/// The orientations tried for a molecule at a lattice site, and the directions tried for a chain's next bead.
const MAX_ORIENTATIONS: u64 = 50;

struct MoleculeInserter<'a> {
    model: &'a MdModel,
    fill: &'a MdFill,
    molecule: &'a Molecule,
    placed: &'a mut PlacedAtoms,
    near: SpatialHash<'a>,
    excluded: Option<ExcludedVolume<'a>>,
    /// The id of the fill's first atom.
    first: usize,
    /// Counts the attempts, and so indexes the random numbers.
    tries: u64,
    /// Scales the gaps to movable atoms whose ids are `soft_from` or more. Other atoms keep their full gaps.
    gap_factor: f64,
    soft_from: usize,
    /// The id of the first atom of the molecule that is being placed.
    current: usize,
}

/// Appends the atoms of a fill's molecules to `placed`, and returns their species.
pub(super) fn place(
    model: &MdModel,
    fill: &MdFill,
    molecule: &Molecule,
    placed: &mut PlacedAtoms,
) -> Result<Vec<u16>, Diagnostic> {
    if overlaps_itself(model, fill, molecule) {
        return Err(fill.key.diagnostic(
            "this chain's beads overlap their second neighbors even when it is straight",
            "give the chain an `angle` or longer bonds, or exclude the 1-3 pairs with `topology.pair_scale = [0, 0, 1]`",
        ));
    }
    let first = placed.positions.len();
    let atoms = molecule.species.len();
    let radius = max_gaps(model, fill).into_iter().fold(0.0, f64::max);
    let clearance = clearance(model, fill, molecule);
    let (sites, is_sparse) = match &fill.placement {
        FillPlacement::Lattice(block) => {
            let sites = LatticeSites::fitted(model, fill, block, placed)?;
            (Some(sites.points_clear_of_images(clearance)), clearance <= sites.spacing)
        }
        FillPlacement::ListedAtoms(listed) => (Some(listed.positions.clone()), false),
        FillPlacement::Random(_) => (None, false),
    };
    // A block of `cells` may be a crystal or cover only part of the region, so its count ignores excluded
    // volume.
    let is_block = matches!(&fill.placement, FillPlacement::Lattice(block) if block.cells.is_some());
    let excluded = if is_block { None } else { ExcludedVolume::find(model, fill, placed)? };
    let has_excluded_volume = excluded.is_some();
    let in_empty_region = sites.as_ref().map_or(estimate_count(model, fill)?.0 as usize / atoms, Vec::len);
    let wanted =
        (in_empty_region as f64 * excluded.as_ref().map_or(1.0, |own| own.free_fraction)).round() as usize;
    let density = estimate_count(model, fill)?.1 / atoms as f64;
    let own_gaps = fill.species().map(|own| gap(model, fill, own, own));
    if wanted > 1000
        && exceeds_random_packing(&model.domain, density, own_gaps.fold(0.0, f64::max))
        && !is_sparse
    {
        let message = format!("{} cannot be placed in so little room", counted(wanted as u64, "molecule"));
        return Err(fill.key.diagnostic(message, "lower the density; `count` and `density` count molecules"));
    }
    let near = SpatialHash::new(
        &model.domain,
        radius,
        &placed.positions,
        if is_sparse && !has_excluded_volume { 0 } else { first + wanted * atoms },
    );
    let mut inserter = MoleculeInserter {
        model,
        fill,
        molecule,
        placed,
        near,
        excluded,
        first,
        tries: 0,
        gap_factor: 1.0,
        soft_from: 0,
        current: first,
    };
    match (sites, &molecule.form) {
        // A solute blocks more lattice sites than its volume accounts for, so the rest are inserted at
        // random.
        (Some(sites), _) if has_excluded_volume => {
            sites.into_iter().for_each(|site| inserter.place_at_site(site));
            inserter.soft_from = 0;
            inserter.insert_randomly(wanted);
        }
        (Some(sites), Conformation::Fixed(offsets)) if is_sparse => {
            inserter.place_on_sparse_sites(&sites, offsets)
        }
        (Some(sites), _) => sites.into_iter().for_each(|site| inserter.place_at_site(site)),
        (None, _) => inserter.insert_randomly(wanted),
    }
    let count = (placed.positions.len() - first) / atoms;
    if count < wanted && !matches!(fill.placement, FillPlacement::Lattice(_)) {
        let message = format!(
            "only {} of {} of {} could be placed",
            grouped(count as u64),
            counted(wanted as u64, "molecule"),
            counted(atoms as u64, "atom")
        );
        let help = "use fewer molecules or a lattice, or lower `min_distance` and minimize first; `count` and `density` count molecules";
        return Err(fill.key.diagnostic(message, help));
    }
    if count == 0 && matches!(fill.placement, FillPlacement::Lattice(_)) {
        return Err(fill.key.diagnostic(
            "this fill makes no particles: no site has room for a molecule",
            "move or enlarge its region",
        ));
    }
    if count < wanted {
        placed.notes.push(format!(
            "{} skipped {} without room for a molecule",
            fill.key,
            counted((wanted - count) as u64, "site")
        ));
    }
    Ok(molecule.species.repeat(count))
}

/// Whether a freely jointed chain has interacting 1-3 pairs that violate their gap even when it is straight.
fn overlaps_itself(model: &MdModel, fill: &MdFill, molecule: &Molecule) -> bool {
    let Conformation::Chain { step, angle: None } = molecule.form else { return false };
    molecule.species.windows(3).zip(0..).any(|(beads, first)| {
        let mut special =
            fill.template.iter().flat_map(|template| template.special_pairs(first + 2, &model.pair_scaling));
        2.0 * step < gap(model, fill, beads[0].into(), beads[2].into())
            && !special.any(|pair| pair.other == first && pair.pair_scale == 0.0)
    })
}

/// The distance between two molecules' centers at which their atoms keep their gaps in any orientation.
fn clearance(model: &MdModel, fill: &MdFill, molecule: &Molecule) -> f64 {
    let Conformation::Fixed(offsets) = &molecule.form else { return f64::INFINITY };
    let mut longest = vec![f64::NEG_INFINITY; model.species.len()];
    for (offset, &species) in offsets.iter().zip(&molecule.species) {
        longest[usize::from(species)] = longest[usize::from(species)].max(offset.length());
    }
    let pairs = (0..longest.len()).flat_map(|a| (0..=a).map(move |b| (a, b)));
    pairs.map(|(a, b)| longest[a] + longest[b] + gap(model, fill, a, b)).fold(0.0, f64::max)
}

impl MoleculeInserter<'_> {
    /// A uniform random point in the unit cube.
    fn random_point(&self, attempt: u64) -> DVec3 {
        random(self.model.seed, attempt, self.placed.fill_starts.len() as u32, Purpose::Placement)
            .in_unit_cube()
    }

    /// A uniformly distributed rotation (Shoemake, Graphics Gems III, 1992); about z in two dimensions.
    fn random_rotation(&self, attempt: u64) -> DQuat {
        let [u, a, b] = self.random_point(attempt).to_array();
        let ((x, y), (z, w)) = (libm::sincos(TAU * a), libm::sincos(TAU * b));
        if self.model.domain.dimensions == 2 {
            return DQuat::from_xyzw(0.0, 0.0, z, w);
        }
        let (first, second) = ((1.0 - u).sqrt(), u.sqrt());
        DQuat::from_xyzw(first * x, first * y, second * z, second * w)
    }

    fn next_attempt(&mut self) -> u64 {
        self.tries += 1;
        self.tries
    }

    /// Whether the molecule's `atom` at `point` clears the walls, and keeps its gap from every atom not
    /// exempt.
    fn has_room(&self, atom: usize, point: DVec3, is_exempt: impl Fn(usize) -> bool) -> bool {
        let own = self.molecule.species[atom].into();
        let species = &self.molecule.species;
        let species_of = |id: usize| {
            id.checked_sub(self.first)
                .map_or_else(|| self.placed.species(id), |k| species[k % species.len()].into())
        };
        let keeps_gap = |(other, distance)| {
            let gap = gap(self.model, self.fill, own, species_of(other));
            let is_soft = || {
                (self.soft_from..self.current).contains(&other) && self.placed.is_movable(self.model, other)
            };
            distance >= gap || is_exempt(other) || distance >= self.gap_factor * gap && is_soft()
        };
        clears_walls(self.model, self.fill, own, point)
            && (self.placed.positions.is_empty()
                || self.near.candidates_near(&self.placed.positions, point).all(keeps_gap))
    }

    fn fits(&self, site: DVec3, rotation: DQuat, offsets: &[DVec3]) -> bool {
        offsets
            .iter()
            .enumerate()
            .all(|(atom, &offset)| self.has_room(atom, site + rotation * offset, |_| false))
    }

    /// Places all molecules in parallel. The sites must be so far apart that only walls and earlier fills can
    /// block a molecule.
    fn place_on_sparse_sites(&mut self, sites: &[DVec3], offsets: &[DVec3]) {
        let rotated = sites.par_iter().enumerate().filter_map(|(number, &site)| {
            let mut rotations =
                (0..MAX_ORIENTATIONS).map(|k| self.random_rotation(MAX_ORIENTATIONS * number as u64 + k));
            Some((site, rotations.find(|&rotation| self.fits(site, rotation, offsets))?))
        });
        let atoms: Vec<_> = rotated
            .flat_map_iter(|(site, rotation)| offsets.iter().map(move |&offset| site + rotation * offset))
            .collect();
        self.placed.positions.par_extend(atoms);
    }

    /// Tries to place one molecule at a site. On a lattice, the gaps to this fill's own molecules are reduced
    /// until it fits; walls and earlier fills can still make it skip the site.
    fn place_at_site(&mut self, site: DVec3) {
        let rounds =
            if matches!(self.fill.placement, FillPlacement::Lattice(_)) { GAP_FACTORS.len() } else { 1 };
        self.soft_from = self.first;
        for &gap_factor in &GAP_FACTORS[..rounds] {
            self.gap_factor = gap_factor;
            if (0..MAX_ORIENTATIONS).any(|_| self.try_at(site)) {
                self.placed.has_overlaps |= gap_factor < 1.0;
                return;
            }
        }
    }

    fn insert_randomly(&mut self, wanted: usize) {
        let region = ClippedRegion::new(&self.model.domain, &self.fill.region);
        let end = self.first + wanted * self.molecule.species.len();
        // Overlap removal moves a chain as a rigid body, which works only for short ones. So chains get the
        // most attempts at every gap factor.
        let is_chain = matches!(self.molecule.form, Conformation::Chain { .. });
        for gap_factor in GAP_FACTORS {
            let first_try = self.tries;
            let first_atom = self.placed.positions.len();
            let mut attempts = AttemptCounter::default();
            self.gap_factor = gap_factor;
            while self.placed.positions.len() < end && !attempts.is_exhausted(is_chain || gap_factor == 0.0) {
                let attempt = self.next_attempt();
                if let Some(site) = region.point(self.random_point(attempt)) {
                    self.try_at(site);
                    attempts.hits += 1;
                }
                attempts.tries = self.tries - first_try;
                attempts.atoms = (self.placed.positions.len() - first_atom) as u64;
            }
            self.placed.has_overlaps |= gap_factor < 1.0 && attempts.atoms > 0;
        }
    }

    fn push(&mut self, point: DVec3) {
        self.placed.positions.push(point);
        self.near.push(point);
    }

    fn truncate(&mut self, length: usize) {
        self.placed.positions.drain(length..).rev().for_each(|point| self.near.pop(point));
    }

    /// One attempt to place a molecule at a site. Returns whether it succeeded.
    fn try_at(&mut self, site: DVec3) -> bool {
        self.current = self.placed.positions.len();
        if self.excluded.as_ref().is_some_and(|excluded| !excluded.is_free(self.placed, site)) {
            return false;
        }
        match self.molecule.form {
            Conformation::Fixed(ref offsets) => {
                let attempt = self.next_attempt();
                let rotation = self.random_rotation(attempt);
                let fits = self.fits(site, rotation, offsets);
                offsets.iter().filter(|_| fits).for_each(|&offset| self.push(site + rotation * offset));
                fits
            }
            Conformation::Chain { step, angle } => {
                self.has_room(0, site, |_| false) && self.grow_chain(site, step, angle)
            }
        }
    }

    /// Grows a chain bead by bead. A trapped end backtracks, by one more bead each time that it fails to pass
    /// the longest length so far. Returns false, with nothing placed, if it gives up.
    fn grow_chain(&mut self, site: DVec3, step: f64, angle: Option<f64>) -> bool {
        let start = self.placed.positions.len();
        let beads = self.molecule.species.len();
        let mut longest = 1;
        let mut backtracks = 0;
        self.push(site);
        while let length = self.placed.positions.len() - start
            && length < beads
        {
            if let Some(point) = (0..MAX_ORIENTATIONS).find_map(|_| self.next_bead(start, step, angle)) {
                self.push(point);
                (longest, backtracks) =
                    if length >= longest { (length + 1, 0) } else { (longest, backtracks) };
                continue;
            }
            backtracks += 1;
            if backtracks > longest.min(200) {
                self.truncate(start);
                return false;
            }
            self.truncate(start + length.saturating_sub(backtracks).max(1));
        }
        true
    }

    /// One attempt to find a position for the next bead of the chain whose first bead has the id `start`.
    fn next_bead(&mut self, start: usize, step: f64, angle: Option<f64>) -> Option<DVec3> {
        let attempt = self.next_attempt();
        let chain = &self.placed.positions[start..];
        let any = self.random_rotation(attempt) * DVec3::X;
        let back = chain.last_chunk().map(|[before, last]| (before - last) / step);
        let direction = match (back, angle) {
            (Some(back), Some(angle)) => {
                back * angle.cos() + any.reject_from(back).try_normalize()? * angle.sin()
            }
            (Some(back), None) if any.dot(back) > 0.5 => return None,
            _ => any,
        };
        let bead = chain.len();
        let point = chain[chain.len() - 1] + direction * step;
        let mut exempt = vec![start + bead - 1];
        let special = self
            .fill
            .template
            .iter()
            .flat_map(|template| template.special_pairs(bead as u32, &self.model.pair_scaling));
        exempt.extend(
            special
                .filter(|pair| pair.pair_scale == 0.0 || angle.is_some() && pair.other as usize + 2 == bead)
                .map(|pair| start + pair.other as usize),
        );
        (self.fill.region.contains(point) && self.has_room(bead, point, |id| exempt.contains(&id)))
            .then_some(point)
    }
}
