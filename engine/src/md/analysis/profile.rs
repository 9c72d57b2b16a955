//! Density profiles about the center of a drop or a slab, and the densities of the two phases.

use std::f64::consts::TAU;
use std::ops::Range;

use glam::DVec3;
use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery};

use super::results::AnalysisOutput;
use super::{AnalysisRecord, Profile, velocity_profile};
use crate::api::solver::Halt;
use crate::md::solver::MdSolver;
use crate::space::{AXES, BoundaryKind, Domain};

/// In diameters. An atom is liquid if it has more neighbors within this distance than there are dimensions.
const SHELL: f64 = 1.5;
/// In 10–90 thicknesses of the interface. At this distance its tanh profile is within 0.14% of the bulk.
const CLEARANCE: f64 = 1.5;

impl MdSolver {
    /// The center of the box or of the liquid, in the fixed-point units of the positions.
    pub(super) fn profile_center(&mut self, profile: Profile) -> Result<DVec3, Halt> {
        let (domain, quantum) = (&self.model.domain, self.mapping.fixed_point_unit);
        let mut center = quantum.inverse() * (domain.center() - self.mapping.origin);
        if profile.follows_liquid {
            let fewest = domain.dimensions as u32 + 1;
            let query = AnalysisParams {
                min_neighbors: fewest,
                ..self.query(u64::MAX, SHELL * self.model.scales().length)
            };
            let sums = self.backend.run_query(AnalysisQuery::DenseCenter, &query)?;
            // Along a periodic axis, the center is the circular mean of the atoms' coordinates.
            let along = |axis: usize| match query.edges[axis] {
                0.0 => sums[1 + 2 * axis] / sums[0],
                edge => libm::atan2(sums[2 + 2 * axis], sums[1 + 2 * axis]) / TAU * edge,
            };
            center = if sums[0] > 0.0 { DVec3::from([0, 1, 2].map(along)) } else { center };
        }
        Ok(center)
    }

    pub(super) fn count_layers(
        &mut self,
        species: u64,
        profile: Profile,
        center: DVec3,
    ) -> Result<Vec<f64>, Halt> {
        let quantum = self.mapping.fixed_point_unit;
        let query = AnalysisParams {
            center: center.into(),
            span: profile.axis.map_or(0.0, |axis| profile.extent * quantum.inverse().row(axis).length()),
            axis: profile.axis.unwrap_or(3) as u32,
            bins: profile.bins as u32,
            ..self.query(species, profile.extent)
        };
        self.backend.run_query(AnalysisQuery::DensityProfile, &query)
    }
}

impl Profile {
    /// The profile in a changed box. Layers scale with the box; shells only shrink, to stay inside it.
    pub(super) fn stretched(self, from: &Domain, to: &Domain) -> Self {
        let ratio = |axis: usize| to.width(axis) / from.width(axis);
        let factor = self.axis.map_or((0..to.dimensions).map(ratio).fold(1.0, f64::min), ratio);
        Self { extent: self.extent * factor, ..self }
    }

    /// The coordinate of a bin's middle, relative to the profile's center.
    fn bin_center(&self, bin: usize) -> f64 {
        self.extent * ((bin as f64 + 0.5) / self.bins as f64 - if self.axis.is_some() { 0.5 } else { 0.0 })
    }

    fn volume(&self, domain: &Domain, bin: usize) -> f64 {
        let width = self.extent / self.bins as f64;
        match self.axis {
            Some(axis) => domain.volume() / domain.width(axis) * width,
            None => domain.ball_volume((bin + 1) as f64 * width) - domain.ball_volume(bin as f64 * width),
        }
    }

    /// The mean density of the bins at these distances from the center, or NaN if there are none.
    fn density(&self, domain: &Domain, counts: &[f64], distances: &Range<f64>) -> f64 {
        let bins = || (0..self.bins).filter(|&bin| distances.contains(&self.bin_center(bin).abs()));
        bins().map(|bin| counts[bin]).sum::<f64>() / bins().map(|bin| self.volume(domain, bin)).sum::<f64>()
    }

    /// The ranges of distance from the center that hold bulk liquid and bulk vapor, if there is an interface
    /// with room on both sides.
    fn phases(&self, domain: &Domain, counts: &[f64]) -> Option<[Range<f64>; 2]> {
        let (width, end) = (self.extent / self.bins as f64, self.bin_center(self.bins - 1) * 1.0001);
        let density = |distances: Range<f64>| self.density(domain, counts, &distances);
        let outwards = || (0..self.bins).map(|bin| self.bin_center(bin)).filter(|&place| place >= 0.0);
        let last_above =
            |level: f64| outwards().rfind(|&place| density(place - width / 2.0..place + width / 2.0) > level);
        // The quarter of the atoms nearest to the center gives a first guess at the liquid's density.
        let mut so_far = outwards().scan(0.0, |sum, place| {
            *sum += (0..self.bins)
                .filter(|&bin| (self.bin_center(bin).abs() - place).abs() < width / 2.0)
                .map(|bin| counts[bin])
                .sum::<f64>();
            Some((place, *sum))
        });
        let core = so_far.find(|&(_, sum)| sum >= counts.iter().sum::<f64>() / 4.0)?.0;
        let (inner, outer) = (density(0.0..core + width / 2.0), density(0.9 * end..end));
        let [near, middle, far] = [0.9, 0.5, 0.1].map(|share| last_above(outer + share * (inner - outer)));
        let margin = CLEARANCE * (far? - near?).max(width);
        let phases = [0.0..middle? - margin, middle? + margin..end];
        (inner > 1.5 * outer && phases.iter().all(|phase| density(phase.clone()).is_finite()))
            .then_some(phases)
    }

    pub(super) fn report(&self, record: &AnalysisRecord, output: &mut AnalysisOutput) {
        const VELOCITIES: [[&str; 2]; 3] = [
            ["velocity_x", "velocity_x_error"],
            ["velocity_y", "velocity_y_error"],
            ["velocity_z", "velocity_z_error"],
        ];
        let (domain, blocks) = (&output.domain.clone(), &record.blocks);
        let densities = blocks.estimate_derived(|counts| {
            (0..self.bins).map(|bin| counts[bin] / self.volume(domain, bin)).collect()
        });
        let mut series = vec![(["density", "error"], densities)];
        if self.has_velocity {
            let names = if self.axis.is_some() {
                &VELOCITIES[..domain.dimensions]
            } else {
                &[["velocity_r", "velocity_r_error"]]
            };
            series.extend(
                names
                    .iter()
                    .enumerate()
                    .map(|(axis, &names)| (names, velocity_profile::velocities(&record.motion, axis))),
            );
        }
        if self.has_temperature {
            let temperatures = velocity_profile::temperatures(&record.motion, output.units.temperature(1.0));
            series.push((["temperature", "temperature_error"], temperatures));
        }
        let shift = self.axis.filter(|_| !self.follows_liquid).map_or(0.0, |axis| domain.center()[axis]);
        let row = |bin: usize| {
            [Some(shift + self.bin_center(bin))]
                .into_iter()
                .chain(series.iter().flat_map(|own| own.1[bin].cells()))
                .collect()
        };
        let columns: Vec<_> = [self.axis.map_or("r", |axis| AXES[axis])]
            .into_iter()
            .chain(series.iter().flat_map(|own| own.0))
            .collect();
        output.table("profile", &columns, (0..self.bins).map(row).collect());
        // The empty layer along a wall would be mistaken for vapor.
        let is_walled = (0..3).any(|axis| {
            self.axis.is_none_or(|own| own == axis) && domain.sides[axis].contains(&BoundaryKind::Wall)
        });
        if let Some(phases) =
            self.phases(domain, &blocks.means()).filter(|_| self.follows_liquid && !is_walled)
        {
            let found = blocks.estimate_derived(|counts| {
                phases.iter().map(|phase| self.density(domain, counts, phase)).collect()
            });
            for (name, density) in ["liquid_density", "vapour_density"].into_iter().zip(found) {
                output.value(name, ["nm⁻²", "nm⁻³"], density);
            }
        }
    }
}
