//! Places atoms on lattice sites, skipping sites too close to a wall, an earlier fill or a periodic image.

use glam::{BVec3, DMat3, DVec3};
use rayon::prelude::*;

use super::lattice_fit::{LatticeFit, LatticeLayout};

use super::placed_atoms::{PlacedAtoms, assign_some_species, clears_walls, max_gaps};
use crate::base::diagnostic::Diagnostic;
use crate::base::random::{Purpose, random};
use crate::base::text::{counted, significant};
use crate::md::model::{LatticeBlock, MdFill, MdModel, Vacancies};
use crate::ranks::Ranks;
use crate::ranks::nearby::extent_of;
use crate::space::lattice::Site;
use crate::space::voronoi::Polycrystal;
use crate::space::{ClippedRegion, SpatialHash};

/// A fill may test this many candidate sites, or 100 for each site that it keeps, whichever is more.
const MAX_CANDIDATE_SITES: f64 = 1e8;

/// A lattice whose site count is within this fraction of the target is neither thinned nor made denser.
const COUNT_TOLERANCE: f64 = 0.002;

/// Of two sites of different grains that are closer than this fraction of the lattice spacing, one is dropped.
const GRAIN_BOUNDARY_GAP: f64 = 0.75;

/// The block of lattice cells that overlaps both a fill's region and the box.
pub(super) struct LatticeSites<'a> {
    model: &'a MdModel,
    fill: &'a MdFill,
    block: &'a LatticeBlock,
    layout: LatticeLayout,
    /// The origin of the first cell.
    corner: DVec3,
    /// The number of cells along each lattice vector.
    counts: DVec3,
    /// A lower bound on the distance between two sites.
    pub spacing: f64,
    /// If set, sites are removed evenly until this many are left.
    thin_to: Option<usize>,
    /// Each of them takes a share of the rows.
    ranks: Ranks,
}

impl<'a> LatticeSites<'a> {
    /// The sites as the scene describes them, which is good enough to estimate their number.
    pub(super) fn unfitted(model: &'a MdModel, fill: &'a MdFill, block: &'a LatticeBlock) -> Self {
        Self::new(model, fill, block, LatticeFit::new(model, fill, block).unfitted())
    }

    /// The sites after fitting the lattice to the box, at the density that the scene asks for
    /// (`lattice_fit.rs`).
    pub(super) fn fitted(
        model: &'a MdModel,
        fill: &'a MdFill,
        block: &'a LatticeBlock,
        placed: &mut PlacedAtoms,
    ) -> Result<Self, Diagnostic> {
        let fit = LatticeFit::new(model, fill, block);
        let ranks = placed.ranks.clone();
        let with_layout = |layout| Self { ranks: ranks.clone(), ..Self::new(model, fill, block, layout) };
        if block.grains.is_some() {
            return Ok(with_layout(fit.unfitted()));
        }
        let Some(wanted) = fit.exact_count() else {
            let layout = fit.crystal_layout(&mut placed.notes)?;
            placed.is_lattice_strained |= layout.is_fitted;
            return Ok(with_layout(layout));
        };
        placed.is_lattice_strained = true;
        let mut denser = 1.0;
        loop {
            let sites = with_layout(fit.layout_denser_by(denser));
            let found = ranks.sum(sites.points().len()) as f64;
            let is_over = found > (1.0 + COUNT_TOLERANCE) * wanted as f64;
            // A region thinner than a cell may never reach its count, hence the limit on `denser`.
            if found >= (1.0 - COUNT_TOLERANCE) * wanted as f64 || denser > 8.0 {
                if is_over && fill.molecule.is_none() {
                    placed.notes.push(format!(
                        "{} leaves {} vacant to reach its density between the walls; for a perfect crystal, give `lattice_constant`",
                        fill.key,
                        counted(found as u64 - wanted as u64, "site")
                    ));
                }
                return Ok(Self { thin_to: is_over.then_some(wanted), ..sites });
            }
            denser *= (wanted as f64 / found).clamp(1.01, 1.1);
        }
    }

    fn new(model: &'a MdModel, fill: &'a MdFill, block: &'a LatticeBlock, layout: LatticeLayout) -> Self {
        let domain = &model.domain;
        let inverse = layout.edges.inverse();
        let (box_low, box_high) = domain.bounds();
        let (region_low, region_high) = fill.region.bounds();
        let (low, high) = (box_low.max(region_low), box_high.min(region_high));
        let corners = (0..8).map(|bits| {
            let corner = DVec3::select(BVec3::new(bits & 1 == 1, bits & 2 == 2, bits & 4 == 4), high, low);
            inverse * (corner - layout.start)
        });
        let mut first = (corners.clone().fold(DVec3::INFINITY, DVec3::min) + 1e-9).floor();
        let mut end = (corners.fold(DVec3::NEG_INFINITY, DVec3::max) - 1e-9).ceil();
        for (axis, cells) in
            layout.cells.iter().enumerate().filter_map(|(axis, cells)| Some((axis, (*cells)?)))
        {
            first[axis] = first[axis].max(0.0);
            end[axis] = end[axis].min(cells);
        }
        if domain.dimensions == 2 {
            first.z = 0.0;
            end.z = 1.0;
        }
        let is_empty = (0..domain.dimensions).any(|axis| low[axis] > high[axis]);
        // No length shrinks by more than the matrix's 2-norm, which is at most √(1-norm × ∞-norm).
        let shrinking = (DMat3::from_diagonal(block.lattice.cell(block.constant)) * inverse).abs();
        let largest_sum = |matrix: DMat3| {
            (0..domain.dimensions).map(|axis| matrix.col(axis).element_sum()).fold(0.0, f64::max)
        };
        let max_compression = if layout.is_fitted {
            (largest_sum(shrinking) * largest_sum(shrinking.transpose())).sqrt()
        } else {
            1.0
        };
        Self {
            model,
            fill,
            block,
            corner: layout.start + layout.edges * first,
            counts: if is_empty { DVec3::ZERO } else { (end - first).max(DVec3::ZERO) },
            spacing: block.lattice.spacing * block.constant / max_compression,
            thin_to: None,
            ranks: Ranks::default(),
            layout,
        }
    }

    fn candidate_count(&self) -> f64 {
        self.counts.element_product() * self.block.lattice.basis.len() as f64
    }

    /// The approximate number of sites in the region, and their number density.
    pub(super) fn estimate_count(&self) -> Result<(f64, f64), Diagnostic> {
        let density = self.block.lattice.basis.len() as f64 / self.layout.edges.determinant();
        let region = ClippedRegion::within_bounds(
            &self.model.domain,
            &self.fill.region,
            self.corner,
            self.corner + self.layout.edges * self.counts,
        );
        let count = (region.volume_inside() * density).round();
        if self.candidate_count()
            > (MAX_CANDIDATE_SITES / self.fill.region.shape_count() as f64).max(100.0 * count)
        {
            let message = format!(
                "the region spans {} lattice sites and holds under 1% of them",
                significant(self.candidate_count(), 3)
            );
            return Err(self
                .fill
                .key
                .join("region")
                .diagnostic(message, "split it into several fills with tighter regions"));
        }
        Ok((count, density))
    }

    /// The sites inside both the region and the box.
    fn points(&self) -> Vec<Site> {
        if let Some(grains) = self.block.grains {
            let number = self.model.fills.iter().take_while(|fill| !std::ptr::eq(*fill, self.fill)).count();
            let crystal = Polycrystal::new(
                &self.model.domain,
                &self.fill.region,
                grains,
                self.model.seed,
                number as u32,
            );
            return crystal.sites(&self.block.lattice, self.block.constant, &self.ranks);
        }
        let [nx, ny, nz] = self.counts.to_array().map(|count| count as usize);
        let rows = if self.candidate_count() > 0.0 { ny * nz } else { 0 };
        let sites = self.ranks.share(rows).into_par_iter().flat_map_iter(|row| {
            let cells = (0..nx).map(move |x| DVec3::new(x as f64, (row % ny) as f64, (row / ny) as f64));
            cells.flat_map(|cell| {
                self.block.lattice.basis.iter().map(move |site| Site {
                    point: self.corner + self.layout.edges * (cell + site.fraction),
                    sublattice: site.sublattice,
                    is_at_grain_boundary: false,
                })
            })
        });
        let mut points: Vec<_> = sites
            .filter(|site| self.fill.region.contains(site.point) && self.model.domain.contains(site.point))
            .collect();
        if let Some(kept) = self.thin_to {
            let (numbers, all) = self.ranks.number(points.len());
            let mut number = numbers.start;
            points.retain(|_| {
                number += 1;
                number * kept / all > (number - 1) * kept / all
            });
        }
        points
    }

    /// The sites, without those that a periodic image comes closer to than both `gap` and the lattice
    /// spacing.
    pub(super) fn points_clear_of_images(&self, gap: f64) -> Vec<DVec3> {
        let mut points = self.points();
        self.skip_own_images(&mut points, gap.min(0.99 * self.spacing));
        points.into_iter().map(|site| site.point).collect()
    }

    /// Appends the sites that have room for an atom to `placed`, and returns their species.
    pub(super) fn place(&self, placed: &mut PlacedAtoms) -> Result<Vec<u16>, Diagnostic> {
        let model = self.model;
        let fill = self.fill;
        let gaps = max_gaps(model, fill);
        let mut points = self.points();
        let sites = self.ranks.sum(points.len());
        if (0..6).any(|side| model.domain.is_wall(side)) {
            points
                .retain(|site| fill.mixture.iter().all(|part| clears_walls(model, fill, part.0, site.point)));
        }
        let clear_of_walls = self.ranks.sum(points.len());
        // The gap is capped at the lattice spacing, so that a compressed crystal can continue an earlier
        // fill.
        let spacing = if fill.min_distance.is_some() { f64::INFINITY } else { 0.99 * self.spacing };
        let is_frozen = model.is_frozen(fill);
        if self.ranks.any(!placed.positions.is_empty()) {
            let radius = gaps.iter().fold(0.0, |a, &b| b.max(a));
            let nearby = placed.nearby(
                &model.domain,
                extent_of(&model.domain, points.iter().map(|site| site.point)),
                radius,
            );
            let placed = nearby.as_ref().unwrap_or(placed);
            let earlier = SpatialHash::new(&model.domain, radius, &placed.positions, 0);
            let gap = |other| {
                let max_gap = gaps[placed.species(other)];
                match is_frozen && placed.is_frozen(other) && fill.min_distance.is_none() {
                    // Frozen atoms do not interact, so this only keeps two fills from sharing a site.
                    true => max_gap.min(self.spacing / 2.0),
                    false => max_gap
                        .min(spacing.max(model.pairs.get(fill.mixture[0].0, placed.species(other)).core)),
                }
            };
            let is_clear = |&Site { point, .. }: &Site| {
                earlier
                    .candidates_near(&placed.positions, point)
                    .all(|(other, distance)| distance >= gap(other))
            };
            points = points.into_par_iter().filter(is_clear).collect();
        }
        let clear_of_earlier = self.ranks.sum(points.len());
        let own_gap = fill.mixture.iter().map(|part| gaps[part.0]).fold(0.0, f64::max);
        let is_polycrystal = self.block.grains.is_some();
        let own_gap = if is_polycrystal {
            fill.min_distance.unwrap_or(GRAIN_BOUNDARY_GAP * self.spacing)
        } else {
            own_gap
        };
        self.skip_own_images(&mut points, own_gap.min(0.99 * self.spacing));

        let kept = self.ranks.sum(points.len());
        let outside = match (self.block.cells, fill.region.is_everywhere()) {
            (Some(cells), true) if !self.layout.is_fitted && !is_polycrystal => {
                (cells.element_product() * self.block.lattice.basis.len() as f64) as u64 - sites as u64
            }
            _ => 0,
        };
        let skips = [
            (outside, "outside the box"),
            ((sites - clear_of_walls) as u64, "too close to a wall"),
            ((clear_of_walls - clear_of_earlier) as u64, "too close to earlier particles"),
            // Every polycrystal loses sites at its grain boundaries.
            (
                if is_polycrystal { 0 } else { (clear_of_earlier - kept) as u64 },
                "too close to periodic images",
            ),
        ];
        let skips: Vec<_> = skips
            .iter()
            .filter(|skip| skip.0 > 0)
            .map(|(count, why)| format!("{} {why}", counted(*count, "site")))
            .collect();
        if kept == 0 {
            let why = if skips.is_empty() {
                "no lattice site lies in both its region and the box".into()
            } else {
                format!("it skips {}", skips.join(" and "))
            };
            return Err(fill
                .key
                .diagnostic(format!("this fill makes no particles: {why}"), "move or enlarge its region"));
        }
        if !skips.is_empty() {
            placed.notes.push(format!("{} skipped {}", fill.key, skips.join(" and ")));
        }
        self.remove_vacancies(&mut points, placed)?;
        placed.positions.par_extend(points.par_iter().map(|site| site.point));
        Ok(self.species_of(&points, placed))
    }

    fn remove_vacancies(&self, sites: &mut Vec<Site>, placed: &PlacedAtoms) -> Result<(), Diagnostic> {
        let (numbers, total) = self.ranks.number(sites.len());
        let count = match self.block.vacancies {
            None => return Ok(()),
            Some(Vacancies::Count(count)) => count as usize,
            Some(Vacancies::Fraction(fraction)) => (fraction * total as f64).round() as usize,
        };
        if count >= total {
            let message = format!("this would empty all of the fill's {}", counted(total as u64, "site"));
            return Err(self
                .fill
                .key
                .join("vacancies")
                .diagnostic(message, "give a smaller number, or a fraction such as 0.01"));
        }
        // Each site is vacant with the chance that leaves exactly the right number.
        let mut left = count;
        let mut is_vacant = |number: usize| {
            let draw =
                random(self.model.seed, placed.fill_starts.len() as u64, number as u32, Purpose::Vacancy);
            let is_vacant = draw.index_below(total - number) < left;
            left -= usize::from(is_vacant);
            is_vacant
        };
        (0..numbers.start).for_each(|number| _ = is_vacant(number));
        let mut own = numbers.map(is_vacant);
        sites.retain(|_| own.next() == Some(false));
        Ok(())
    }

    fn species_of(&self, sites: &[Site], placed: &PlacedAtoms) -> Vec<u16> {
        let stream = placed.fill_starts.len() as u64;
        if self.block.sublattices.is_empty() {
            let (numbers, total) = self.ranks.number(sites.len());
            return assign_some_species(self.model.seed, stream, &self.fill.mixture, total, numbers);
        }
        let mut counts = vec![0; self.block.sublattices.len()];
        sites.iter().for_each(|site| counts[usize::from(site.sublattice)] += 1);
        let each = (0..).zip(&self.block.sublattices).zip(counts);
        let mut lists: Vec<_> = each
            .map(|((number, mixture), count)| {
                // The lists are used up from their ends.
                let (numbers, total) = self.ranks.number(count);
                assign_some_species(
                    self.model.seed,
                    number << 32 | stream,
                    mixture,
                    total,
                    total - numbers.end..total - numbers.start,
                )
            })
            .collect();
        sites.iter().filter_map(|site| lists[usize::from(site.sublattice)].pop()).collect()
    }

    /// Where the lattice is incommensurate with the box, sites come closer than `gap` across periodic
    /// boundaries, and in a polycrystal across grain boundaries too. Keeps the first of each such pair.
    fn skip_own_images(&self, points: &mut Vec<Site>, gap: f64) {
        let domain = &self.model.domain;
        let margin = DVec3::from_array(
            [0, 1, 2].map(|axis| if domain.is_periodic(axis) { gap / domain.width(axis) } else { -1.0 }),
        );
        let is_near_boundary = |site: &Site| {
            site.is_at_grain_boundary
                || (0.5 - (domain.fractional(site.point) - 0.5).abs()).cmplt(margin).any()
        };
        let own: Vec<_> =
            points.par_iter().filter(|site| is_near_boundary(site)).map(|site| site.point).collect();
        let (numbers, total) = self.ranks.number(own.len());
        let mut kept = Vec::new();
        let mut near = SpatialHash::new(domain, gap, &kept, total);
        let is_kept = |point: DVec3| {
            let is_clear = near.candidates_near(&kept, point).all(|(_, distance)| distance >= gap);
            if is_clear {
                kept.push(point);
                near.push(point);
            }
            is_clear
        };
        let are_kept: Vec<_> = self.ranks.concat(own).into_iter().take(numbers.end).map(is_kept).collect();
        let mut are_kept = are_kept[numbers].iter();
        points.retain(|site| !is_near_boundary(site) || are_kept.next() == Some(&true));
    }
}
