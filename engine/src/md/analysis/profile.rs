//! Density profiles about the center of a drop or a slab, and the densities of the two phases.

use std::f64::consts::TAU;
use std::ops::Range;

use glam::DVec3;
use meniscus_kernels::layout::SpeciesSet;
use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery};

use super::output::AnalysisOutput;
use super::record::AnalysisRecord;
use super::settings::{AtomSet, Profile};
use super::velocity_profile;
use crate::api::solver::Halt;
use crate::md::system::MdSystem;
use crate::md::system::measurement::Measurement;
use crate::space::{AXES, BoundaryKind, Domain};

/// In diameters. An atom is liquid if it has more neighbors within this distance than there are dimensions.
const SHELL: f64 = 1.5;
/// How far the bulk phases lie from the middle of the interface, in units of its 10%-to-90% thickness. A
/// tanh profile is then within 0.14% of the bulk.
const CLEARANCE: f64 = 1.5;

impl Profile {
    /// `first_domain` is the box at the first sample.
    pub(super) fn sample(
        self,
        measurement: &mut Measurement,
        atoms: &AtomSet,
        first_domain: &Domain,
        record: &mut AnalysisRecord,
    ) -> Result<(), Halt> {
        let system = measurement.system();
        // Layers stretch with the box, so their counts are scaled to their first volume. Shells keep their
        // size.
        let (domain, volume_ratio) = match self.axis {
            Some(_) => (&system.model.domain, system.model.domain.volume() / first_domain.volume()),
            None => (first_domain, 1.0),
        };
        let profile = self.stretched(&system.initial_domain, domain);
        let center = profile.center(measurement)?;
        if profile.has_velocity || profile.has_temperature {
            record.velocity_sums.add(velocity_profile::sample(measurement, atoms, profile, center)?);
        }
        let counts = profile.count_atoms(measurement, atoms, center)?;
        record.blocks.add(counts.iter().map(|count| count / volume_ratio).collect());
        Ok(())
    }

    /// The center of the box or of the liquid, in the fixed-point units of the positions.
    fn center(self, measurement: &mut Measurement) -> Result<DVec3, Halt> {
        let MdSystem { model, mapping, .. } = measurement.system();
        let box_center = mapping.fixed_point_unit.inverse() * (model.domain.center() - mapping.origin);
        if !self.follows_liquid {
            return Ok(box_center);
        }
        let params = AnalysisParams {
            min_neighbors: model.domain.dimensions as u32 + 1,
            ..measurement.query_params(SpeciesSet::ALL, SHELL * model.scales().length)
        };
        let sums = measurement.query(AnalysisQuery::DenseCenter, &params, &[])?;
        let liquid_atoms = sums[0];
        // Along a periodic axis, the center is the circular mean of the atoms' coordinates: the two sums are
        // of cosines and sines. Along another axis, the first is of the coordinates.
        let along = |axis: usize| match params.edges[axis] {
            0.0 => sums[1 + 2 * axis] / liquid_atoms,
            edge => libm::atan2(sums[2 + 2 * axis], sums[1 + 2 * axis]) / TAU * edge,
        };
        Ok(if liquid_atoms > 0.0 { DVec3::from([0, 1, 2].map(along)) } else { box_center })
    }

    /// The number of selected atoms in each bin.
    fn count_atoms(
        self,
        measurement: &mut Measurement,
        atoms: &AtomSet,
        center: DVec3,
    ) -> Result<Vec<f64>, Halt> {
        let to_fixed = measurement.system().mapping.fixed_point_unit.inverse();
        let params = AnalysisParams {
            center: center.into(),
            span: self.axis.map_or(0.0, |axis| self.extent * to_fixed.row(axis).length()),
            axis: self.axis.unwrap_or(3) as u32,
            bins: self.bins as u32,
            ..measurement.query_params(atoms.species, self.extent)
        };
        measurement.query(AnalysisQuery::DensityProfile, &params, &atoms.marks)
    }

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
        let width = self.extent / self.bins as f64;
        let end = self.bin_center(self.bins - 1) * 1.0001;
        let density = |distances: Range<f64>| self.density(domain, counts, &distances);
        let outwards = || (0..self.bins).map(|bin| self.bin_center(bin)).filter(|&distance| distance >= 0.0);
        let last_above = |level: f64| {
            outwards().rfind(|&distance| density(distance - width / 2.0..distance + width / 2.0) > level)
        };
        // The quarter of the atoms nearest to the center gives a first guess at the liquid's density.
        let mut so_far = outwards().scan(0.0, |sum, distance| {
            *sum += (0..self.bins)
                .filter(|&bin| (self.bin_center(bin).abs() - distance).abs() < width / 2.0)
                .map(|bin| counts[bin])
                .sum::<f64>();
            Some((distance, *sum))
        });
        let core = so_far.find(|&(_, sum)| sum >= counts.iter().sum::<f64>() / 4.0)?.0;
        let (inner, outer) = (density(0.0..core + width / 2.0), density(0.9 * end..end));
        let [near, middle, far] =
            [0.9, 0.5, 0.1].map(|fraction| last_above(outer + fraction * (inner - outer)));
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
        let domain = &output.domain.clone();
        let blocks = &record.blocks;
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
                    .map(|(axis, &names)| (names, velocity_profile::velocities(&record.velocity_sums, axis))),
            );
        }
        if self.has_temperature {
            let temperatures =
                velocity_profile::temperatures(&record.velocity_sums, output.units.temperature(1.0));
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
