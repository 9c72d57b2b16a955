//! The radial distribution function g(r), from a histogram of pair distances.

use meniscus_kernels::layout::SpeciesSet;
use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery, PARTNER, SELECTED};

use super::output::AnalysisOutput;
use super::record::AnalysisRecord;
use super::settings::{AtomSet, Rdf};
use crate::api::solver::Halt;
use crate::base::statistics::BlockAverages;
use crate::md::counts::AtomCounts;
use crate::md::system::measurement::Measurement;

impl Rdf {
    /// `volume_ratio` is the volume divided by the volume at the first sample.
    pub(super) fn sample(
        self,
        measurement: &mut Measurement,
        atoms: &AtomSet,
        volume_ratio: f64,
        record: &mut AnalysisRecord,
    ) -> Result<(), Halt> {
        let params = AnalysisParams {
            partner_species: self.partners,
            bins: self.bins as u32,
            skips_bonded: (!self.counts_bonded && !record.began_with_bonded).into(),
            ..measurement.query_params(atoms.species, self.range)
        };
        let histogram = measurement.query(AnalysisQuery::PairDistances, &params, &atoms.marks)?;
        record.blocks.add(histogram.iter().map(|pairs| pairs * volume_ratio).collect());
        Ok(())
    }

    pub(super) fn report(
        self,
        counts: &AtomCounts,
        AtomSet { species, marks, .. }: &AtomSet,
        blocks: &BlockAverages,
        output: &mut AnalysisOutput,
    ) {
        let atoms =
            |species: SpeciesSet| (counts.mobile_atoms(species) + counts.frozen_atoms(species)) as f64;
        // The ordered pairs of distinct selected atoms in the whole box.
        let marked = |bits: u8| marks.iter().filter(|&mark| mark & bits == bits).count() as f64;
        let pairs = match marks.is_empty() {
            true => atoms(*species) * atoms(self.partners) - atoms(species.intersection(self.partners)),
            false => marked(SELECTED) * marked(PARTNER) - marked(SELECTED | PARTNER),
        };
        let bins = self.bins;
        let width = self.range / self.bins as f64;
        let domain = output.domain.clone();
        let shell = |bin: usize| {
            domain.ball_volume((bin + 1) as f64 * width) - domain.ball_volume(bin as f64 * width)
        };
        let rdf = |counts: &[f64]| {
            (0..bins).map(|bin| counts[bin] * domain.volume() / shell(bin) / pairs).collect::<Vec<_>>()
        };
        let peak = |counts: &[f64]| {
            let g = rdf(counts);
            let Some(top) = (0..bins).filter(|&bin| g[bin] > 0.0).max_by(|&a, &b| g[a].total_cmp(&g[b]))
            else {
                return vec![f64::NAN; 2];
            };
            // The vertex of the parabola through the highest bin and its two neighbors.
            let (before, after) = (g[top.saturating_sub(1)], g[(top + 1).min(bins - 1)]);
            let shift = (after - before) / (2.0 * (2.0 * g[top] - before - after)).max(1e-12);
            vec![(top as f64 + 0.5 + shift) * width, g[top] + (after - before) * shift / 4.0]
        };
        let found = blocks.estimate_derived(peak);
        if found[0].mean.is_nan() {
            output.unmeasured("no pair of its atoms came within `range`");
        }
        output.value("rdf_peak_position", ["nm"; 2], found[0]);
        output.value("rdf_peak_height", [""; 2], found[1]);
        let distances = (0..bins).map(|bin| (bin as f64 + 0.5) * width);
        output.curve("rdf", ["r", "g"], distances.zip(blocks.estimate_derived(rdf)));
    }
}
