//! The weighted histogram analysis method (WHAM: Kumar et al. 1992, J. Comput. Chem. 13, 1011), which joins
//! the distances sampled under several harmonic springs into one free-energy profile.
//!
//! Errors come from a jackknife that leaves out one eighth of every window's time at once, so they allow for
//! correlation that is shorter than that.

use meniscus_engine::internal::UmbrellaWindow;

const BLOCKS: usize = 8;
/// Bins per standard deviation of the stiffest spring. The spring's energy is taken at the middle of a bin,
/// which at this width changes a profile's slope by 0.3%.
const BINS_PER_SPREAD: f64 = 5.0;
const MAX_BINS: usize = 2000;
/// A bin with fewer samples is not reported, and does not count as a link between two windows.
const FEWEST_SAMPLES: f64 = 16.0;

pub(super) struct Samples {
    pub window: UmbrellaWindow,
    /// In order of time.
    pub distances: Vec<f64>,
}

struct Histograms<'a> {
    windows: &'a [Samples],
    start: f64,
    width: f64,
    bins: usize,
    /// By window and then by bin: exp(−U/kT) of the spring.
    boltzmann: Vec<Vec<f64>>,
}

impl Histograms<'_> {
    fn center(&self, bin: usize) -> f64 {
        self.start + (bin as f64 + 0.5) * self.width
    }

    fn bin(&self, distance: f64) -> usize {
        (((distance - self.start) / self.width) as usize).min(self.bins - 1)
    }

    /// The samples in each bin over all windows, and those in each window, without the block `skipped`.
    fn counts(&self, skipped: Option<usize>) -> (Vec<f64>, Vec<f64>) {
        let mut by_bin = vec![0.0; self.bins];
        let by_window = self.windows.iter().map(|Samples { distances, .. }| {
            let kept =
                distances.iter().enumerate().filter(|(k, _)| Some(k * BLOCKS / distances.len()) != skipped);
            kept.inspect(|&(_, &distance)| by_bin[self.bin(distance)] += 1.0).count() as f64
        });
        let by_window = by_window.collect();
        (by_bin, by_window)
    }

    /// Iterates the WHAM equations from the windows' `weights`, exp(f/kT). Returns each bin's probability.
    fn solve(&self, skipped: Option<usize>, weights: &mut [f64]) -> Option<Vec<f64>> {
        let (by_bin, by_window) = self.counts(skipped);
        // Each window reaches only the bins near its spring.
        let reach = |factors: &Vec<f64>| {
            factors.iter().position(|&own| own > 1e-100).unwrap_or(0)
                ..factors.iter().rposition(|&own| own > 1e-100).map_or(0, |last| last + 1)
        };
        let reaches: Vec<_> = self.boltzmann.iter().map(reach).collect();
        for _ in 0..200_000 {
            let mut probabilities = vec![0.0; self.bins];
            for (window, reach) in reaches.iter().enumerate() {
                reach.clone().for_each(|bin| {
                    probabilities[bin] += by_window[window] * weights[window] * self.boltzmann[window][bin]
                });
            }
            probabilities
                .iter_mut()
                .zip(&by_bin)
                .for_each(|(own, &count)| *own = if count > 0.0 { count / *own } else { 0.0 });
            let mut change = 0.0_f64;
            for ((weight, factors), reach) in weights.iter_mut().zip(&self.boltzmann).zip(&reaches) {
                let new = reach.clone().map(|bin| probabilities[bin] * factors[bin]).sum::<f64>().recip();
                change = change.max((new / *weight - 1.0).abs());
                *weight = Some(new).filter(|new| new.is_normal())?;
            }
            if change < 1e-8 {
                return Some(probabilities);
            }
        }
        None
    }
}

/// The profile as rows of a distance, a free energy and its error. The lowest free energy is zero, and errors
/// are those of the profile about its mean. For a distance in d dimensions, the entropy of the sphere,
/// −(d − 1) kT ln r, is taken out. An error says why there is no profile.
pub(super) fn profile(windows: &[Samples]) -> Result<Vec<[f64; 3]>, String> {
    let UmbrellaWindow { temperature, dimensions, .. } = windows[0].window;
    if windows.iter().any(|own| own.distances.len() < 2 * BLOCKS) {
        return Err(format!("a window has fewer than {} samples; lengthen the stage", 2 * BLOCKS));
    }
    let all = || windows.iter().flat_map(|own| &own.distances).copied();
    let (start, end) = (all().fold(f64::INFINITY, f64::min), all().fold(f64::NEG_INFINITY, f64::max));
    let spread = windows.iter().map(|own| (temperature / own.window.k).sqrt()).fold(f64::INFINITY, f64::min);
    let bins = (((end - start) / spread * BINS_PER_SPREAD).ceil() as usize).clamp(20, MAX_BINS);
    let mut histograms =
        Histograms { windows, start, width: (end - start) / bins as f64, bins, boltzmann: Vec::new() };
    let factor = |window: &UmbrellaWindow, bin: usize| {
        (-window.k * (histograms.center(bin) - window.length).powi(2) / (2.0 * temperature)).exp()
    };
    histograms.boltzmann =
        windows.iter().map(|own| (0..bins).map(|bin| factor(&own.window, bin)).collect()).collect();
    check_overlap(windows)?;

    let unsolved = || "the WHAM equations did not converge; the windows overlap too little".to_owned();
    let mut weights = vec![1.0; windows.len()];
    let whole = histograms.solve(None, &mut weights).ok_or_else(unsolved)?;
    let parts = (0..BLOCKS).map(|block| histograms.solve(Some(block), &mut weights.clone()));
    let parts: Vec<_> = parts.collect::<Option<_>>().ok_or_else(unsolved)?;
    let (counts, _) = histograms.counts(None);
    let shown: Vec<_> = (0..bins)
        .filter(|&bin| counts[bin] >= FEWEST_SAMPLES && parts.iter().all(|part| part[bin] > 0.0))
        .collect();
    let about_mean = |probabilities: &Vec<f64>| {
        let energy = |bin: usize| {
            -temperature * (probabilities[bin] / histograms.center(bin).powi(dimensions as i32 - 1)).ln()
        };
        let mean = shown.iter().map(|&bin| counts[bin] * energy(bin)).sum::<f64>()
            / shown.iter().map(|&bin| counts[bin]).sum::<f64>();
        shown.iter().map(|&bin| energy(bin) - mean).collect::<Vec<_>>()
    };
    let energies = about_mean(&whole);
    let parts: Vec<_> = parts.iter().map(about_mean).collect();
    let lowest = energies
        .iter()
        .copied()
        .reduce(f64::min)
        .ok_or("no distance has enough samples; lengthen the stage")?;
    let row = |(k, &bin): (usize, &usize)| {
        let mean = parts.iter().map(|part| part[k]).sum::<f64>() / BLOCKS as f64;
        let squares: f64 = parts.iter().map(|part| (part[k] - mean).powi(2)).sum();
        [histograms.center(bin), energies[k] - lowest, (squares * (BLOCKS - 1) as f64 / BLOCKS as f64).sqrt()]
    };
    Ok(shown.iter().enumerate().map(row).collect())
}

/// Across a gap between the windows, WHAM would give an arbitrary difference of free energy.
fn check_overlap(windows: &[Samples]) -> Result<(), String> {
    let range = |own: &Samples| {
        let mut sorted = own.distances.clone();
        sorted.sort_by(f64::total_cmp);
        let outliers = (sorted.len() / 200).max(2);
        [sorted[outliers], sorted[sorted.len() - 1 - outliers]]
    };
    let mut ranges: Vec<_> = windows.iter().map(range).collect();
    ranges.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let mut reached = ranges[0][1];
    for [from, to] in ranges {
        if from > reached {
            return Err(format!(
                "the windows do not overlap between the distances {reached:.3} and \
                     {from:.3}; add windows there, or soften the spring"
            ));
        }
        reached = reached.max(to);
    }
    Ok(())
}
