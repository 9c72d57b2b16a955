//! A polycrystal: the box is cut into the Voronoi cells of random points, and each cell gets the lattice in a
//! random orientation. Grains continue across periodic boundaries. The box must not be tilted.

use glam::{DMat3, DQuat, DVec3, IVec3};
use rayon::prelude::*;

use super::lattice::{Lattice, Site};
use super::{Domain, Region};
use crate::base::random::{Purpose, random};
use crate::ranks::Ranks;

pub(crate) const MAX_GRAINS: u32 = 2000;
/// The grid that bounds each grain has about this many points for each.
const SAMPLES_PER_GRAIN: f64 = 100.0;

pub(crate) struct Polycrystal<'a> {
    domain: &'a Domain,
    region: &'a Region,
    /// The corners of the part of the box that the region may cover.
    bounds: (DVec3, DVec3),
    grains: Vec<(DVec3, DMat3)>,
}

impl<'a> Polycrystal<'a> {
    /// `stream` selects the random numbers, together with `seed`.
    pub(crate) fn new(domain: &'a Domain, region: &'a Region, count: u32, seed: u64, stream: u32) -> Self {
        let ((box_low, box_high), (from, to)) = (domain.bounds(), region.bounds());
        let (low, high) = (box_low.max(from), box_high.min(to));
        let draw =
            |grain: u32, number: u64| random(seed, u64::from(stream) << 32 | number, grain, Purpose::Grain);
        let grain = |grain: u32| {
            let mut points = (4..1000)
                .map(|number| low + domain.flatten((high - low) * draw(grain, number).in_unit_cube()));
            let center = points.find(|&point| region.contains(point)).unwrap_or((low + high) / 2.0);
            // A normalized Gaussian quaternion is a uniformly random rotation.
            let [x, y, z, w] = [0, 1, 2, 3].map(|number| draw(grain, number).normal());
            let turn = if domain.dimensions == 3 {
                DQuat::from_xyzw(x, y, z, w)
            } else {
                DQuat::from_xyzw(0.0, 0.0, z, w)
            };
            (center, DMat3::from_quat(turn.normalize()))
        };
        Self { domain, region, bounds: (low, high), grains: (0..count).map(grain).collect() }
    }

    /// For each grain, the corners of a box around it, as offsets from its center.
    fn extents(&self) -> Vec<(DVec3, DVec3)> {
        let (domain, size) = (self.domain, self.bounds.1 - self.bounds.0);
        let mut pitch = size.max_element();
        let counts_at = |pitch: f64| (size / pitch).ceil().max(DVec3::ONE);
        while pitch > 0.0 && counts_at(pitch).element_product() < SAMPLES_PER_GRAIN * self.grains.len() as f64
        {
            pitch *= 0.9;
        }
        let counts = counts_at(pitch);
        let voxel = domain.flatten(size / counts);
        let empty = || vec![(DVec3::ZERO, DVec3::ZERO); self.grains.len()];
        let widen = |(low, high): (DVec3, DVec3), (from, to): (DVec3, DVec3)| (low.min(from), high.max(to));
        let samples = points_in(IVec3::ZERO, counts.as_ivec3() - 1).collect::<Vec<_>>().into_par_iter();
        let extents = samples.fold(empty, |mut extents, sample| {
            let point = self.bounds.0 + voxel * (sample.as_dvec3() + 0.5);
            let offsets: Vec<_> =
                self.grains.iter().map(|(center, _)| domain.minimum_image(point - center)).collect();
            // No grain that is farther from the voxel's center than this has any part of the voxel.
            let limit =
                offsets.iter().map(|offset| offset.length()).fold(f64::INFINITY, f64::min) + voxel.length();
            for (extent, offset) in
                extents.iter_mut().zip(offsets).filter(|(_, offset)| offset.length() <= limit)
            {
                // A voxel half a box away may be cut in two by the minimum image.
                let mirrored = domain
                    .minimum_image(offset + voxel / 2.0)
                    .min(domain.minimum_image(offset - voxel / 2.0));
                let beyond = domain
                    .minimum_image(offset + voxel / 2.0)
                    .max(domain.minimum_image(offset - voxel / 2.0));
                *extent = widen(*extent, (mirrored - voxel, beyond + voxel));
            }
            extents
        });
        extents.reduce(empty, |a, b| a.into_iter().zip(b).map(|(a, b)| widen(a, b)).collect())
    }

    /// This rank's share of the sites of all grains, grain by grain. Those of two grains may be arbitrarily close.
    pub(crate) fn sites(&self, lattice: &Lattice, constant: f64, ranks: &Ranks) -> Vec<Site> {
        let (domain, spacing) = (self.domain, lattice.spacing * constant);
        let periodic = IVec3::from([0, 1, 2].map(|axis| i32::from(domain.is_periodic(axis))));
        let extents = self.extents();
        // The edges of a grain's cell, and the first and the last cell that may have a site in it.
        let cells_of = |grain: usize| {
            let ((_, rotation), (low, high)) = (self.grains[grain], extents[grain]);
            let edges = rotation * DMat3::from_diagonal(lattice.cell(constant));
            let middle = edges.inverse() * (low + high) / 2.0;
            let half = edges.inverse().abs() * (high - low) / 2.0;
            (edges, [middle - half, middle + half].map(|corner| corner.floor().as_ivec3()))
        };
        let row_count = |grain: usize| {
            let (_, [first, last]) = cells_of(grain);
            (last.y - first.y + 1) as usize * (last.z - first.z + 1) as usize
        };
        let own_rows = ranks.share((0..self.grains.len()).map(row_count).sum());
        let mut row_numbers = 0..;
        let mut all = Vec::new();
        for (number, (&(center, _), &(low, high))) in self.grains.iter().zip(&extents).enumerate() {
            let (edges, [first, last]) = cells_of(number);
            let rows: Vec<_> = points_in(first, last.with_x(first.x))
                .filter(|_| row_numbers.next().is_some_and(|row| own_rows.contains(&row)))
                .collect();
            if rows.is_empty() {
                continue;
            }
            // The other centers, and this one's own images. A point belongs to the grain if none is nearer.
            let radius = low.abs().max(high.abs()).length();
            let images = |(other, (point, _)): (usize, &(DVec3, DMat3))| {
                let nearest = domain.minimum_image(point - center);
                points_in(-periodic, periodic)
                    .filter(move |&image| other != number || image != IVec3::ZERO)
                    .map(move |image| nearest + domain.cell * image.as_dvec3())
            };
            let mut rivals: Vec<_> = self
                .grains
                .iter()
                .enumerate()
                .flat_map(images)
                .filter(|rival| rival.length() <= 2.0 * (radius + spacing))
                .collect();
            rivals.sort_by(|a, b| a.length_squared().total_cmp(&b.length_squared()));
            let is_in_grain = |offset: DVec3| {
                let near =
                    rivals.iter().take_while(|rival| rival.length_squared() <= 4.0 * offset.length_squared());
                offset.cmpge(low).all()
                    && offset.cmple(high).all()
                    && near.into_iter().all(|rival| 2.0 * rival.dot(offset) < rival.length_squared())
            };
            let is_at_boundary = |offset: DVec3| {
                let reach = 2.0 * (offset.length() + spacing);
                let mut near = rivals.iter().take_while(|rival| rival.length() <= reach);
                near.any(|rival| rival.length() / 2.0 - offset.dot(rival.normalize()) <= spacing)
            };
            all.par_extend(rows.into_par_iter().flat_map_iter(|row| {
                let cells = (first.x..=last.x).map(move |x| row.with_x(x).as_dvec3());
                let offsets = cells.flat_map(|cell| {
                    lattice.basis.iter().map(move |site| (edges * (cell + site.fraction), site.sublattice))
                });
                offsets.filter(|&(offset, _)| is_in_grain(offset)).filter_map(|(offset, sublattice)| {
                    let point = domain.center() + domain.minimum_image(center + offset - domain.center());
                    (domain.contains(point) && self.region.contains(point)).then(|| Site {
                        point,
                        sublattice,
                        is_at_grain_boundary: is_at_boundary(offset),
                    })
                })
            }));
        }
        all
    }
}

fn points_in(first: IVec3, last: IVec3) -> impl Iterator<Item = IVec3> {
    (first.z..=last.z).flat_map(move |z| {
        (first.y..=last.y).flat_map(move |y| (first.x..=last.x).map(move |x| IVec3::new(x, y, z)))
    })
}
