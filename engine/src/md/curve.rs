//! A potential given at points: piecewise cubic through their energies and slopes.

#[derive(Debug)]
pub(crate) struct Curve {
    /// Distance, energy and slope, by increasing distance. At least two.
    knots: Vec<[f64; 3]>,
}

impl Curve {
    /// Without `forces`, each slope is that of the polynomial through the five nearest points.
    pub(crate) fn new(radii: &[f64], energies: &[f64], forces: Option<&[f64]>) -> Self {
        // A table written up to its cutoff ends in zeros, which belong to the far side of the cut.
        let last = radii.len() - 1;
        let is_cut = energies[last] == 0.0 && forces.is_none_or(|forces| forces[last] == 0.0);
        let count = radii.len() - usize::from(is_cut);
        let slope =
            |k: usize| forces.map_or_else(|| slope_at(&radii[..count], energies, k), |forces| -forces[k]);
        let mut curve = Self { knots: (0..count).map(|k| [radii[k], energies[k], slope(k)]).collect() };
        if is_cut {
            let (energy, slope) = curve.at(radii[last]);
            curve.knots.push([radii[last], energy, slope]);
        }
        curve
    }

    pub(crate) fn range(&self) -> (f64, f64) {
        (self.knots[0][0], self.knots[self.knots.len() - 1][0])
    }

    /// The energy and its slope. NaN below the first point, with a hundredth to spare for rounding.
    pub(crate) fn at(&self, r: f64) -> (f64, f64) {
        if r < 0.99 * self.range().0 {
            return (f64::NAN, f64::NAN);
        }
        let after = self.knots.partition_point(|knot| knot[0] <= r).clamp(1, self.knots.len() - 1);
        let ([r0, u0, s0], [r1, u1, s1]) = (self.knots[after - 1], self.knots[after]);
        let (width, secant) = (r1 - r0, (u1 - u0) / (r1 - r0));
        let (t, square, cube) = ((r - r0) / width, 3.0 * secant - 2.0 * s0 - s1, s0 + s1 - 2.0 * secant);
        (u0 + width * t * (s0 + t * (square + t * cube)), s0 + t * (2.0 * square + 3.0 * t * cube))
    }

    /// The typical relative gap between the stated slopes and those of the energies.
    pub(crate) fn inconsistency(&self) -> f64 {
        let mut gaps: Vec<f64> = self
            .knots
            .windows(2)
            .map(|pair| {
                ((pair[1][1] - pair[0][1]) / (pair[1][0] - pair[0][0]), (pair[0][2] + pair[1][2]) / 2.0)
            })
            .filter(|&slopes| slopes != (0.0, 0.0))
            .map(|(secant, stated)| (secant - stated).abs() / secant.abs().max(stated.abs()))
            .collect();
        gaps.sort_by(f64::total_cmp);
        gaps.get(gaps.len() / 2).copied().unwrap_or(0.0)
    }
}

/// The derivative of Lagrange's polynomial at one of its own points.
fn slope_at(x: &[f64], y: &[f64], at: usize) -> f64 {
    let first = at.saturating_sub(2).min(x.len().saturating_sub(5));
    let others = || (first..(first + 5).min(x.len())).filter(move |&k| k != at);
    let weight =
        |j: usize| others().filter(|&k| k != j).map(|k| (x[at] - x[k]) / (x[j] - x[k])).product::<f64>();
    others().map(|j| (y[j] - y[at]) / (x[j] - x[at]) * weight(j)).sum()
}
