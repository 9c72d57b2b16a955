//! The radial distribution function g(r), from a histogram of pair distances.

use super::results::AnalysisOutput;
use crate::base::statistics::BlockAverages;

#[derive(Clone, Copy)]
pub struct Rdf {
    /// A bit for each species that may be the second atom of a pair.
    pub partners: u64,
    pub range: f64,
    pub bins: usize,
    /// Whether pairs that share a bonded term or an exclusion are counted.
    pub counts_bonded: bool,
}

impl Rdf {
    /// `pairs` is the number of ordered pairs of the selected atoms in the whole box.
    pub(super) fn report(self, blocks: &BlockAverages, pairs: f64, output: &mut AnalysisOutput) {
        let (bins, width, domain) = (self.bins, self.range / self.bins as f64, output.domain.clone());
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
