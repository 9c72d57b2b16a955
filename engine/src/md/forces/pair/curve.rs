//! A pair potential that the user gives as a table: a cubic Hermite spline through its energies and slopes.

#[derive(Debug)]
pub(crate) struct PotentialCurve {
    /// At least two knots, each a distance, an energy and a slope dU/dr, in order of increasing distance.
    knots: Vec<[f64; 3]>,
}

impl PotentialCurve {
    /// Without `forces`, each slope is that of the polynomial through the five nearest energies.
    pub(crate) fn new(radii: &[f64], energies: &[f64], forces: Option<&[f64]>) -> Self {
        // A table that was written up to its cutoff may end in a row of zeros. That row is the value beyond
        // the cutoff, so the last knot is extrapolated from the others instead.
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

    /// The first and the last distance of the table.
    pub(crate) fn range(&self) -> (f64, f64) {
        (self.knots[0][0], self.knots[self.knots.len() - 1][0])
    }

    /// The energy and dU/dr. Both are NaN more than 1% below the first distance; the margin allows for
    /// rounding.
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

    /// The median relative difference between the table's slopes and the finite differences of its energies.
    /// It is large if the forces are not the derivative of the energies.
    pub(crate) fn inconsistency(&self) -> f64 {
        let mut mismatches: Vec<f64> = self
            .knots
            .windows(2)
            .map(|pair| {
                ((pair[1][1] - pair[0][1]) / (pair[1][0] - pair[0][0]), (pair[0][2] + pair[1][2]) / 2.0)
            })
            .filter(|&slopes| slopes != (0.0, 0.0))
            .map(|(secant, stated)| (secant - stated).abs() / secant.abs().max(stated.abs()))
            .collect();
        mismatches.sort_by(f64::total_cmp);
        mismatches.get(mismatches.len() / 2).copied().unwrap_or(0.0)
    }
}

/// The derivative at `x[at]` of the Lagrange polynomial through the five nearest points.
fn slope_at(x: &[f64], y: &[f64], at: usize) -> f64 {
    let first = at.saturating_sub(2).min(x.len().saturating_sub(5));
    let others = || (first..(first + 5).min(x.len())).filter(move |&k| k != at);
    let weight =
        |j: usize| others().filter(|&k| k != j).map(|k| (x[at] - x[k]) / (x[j] - x[k])).product::<f64>();
    others().map(|j| (y[j] - y[at]) / (x[j] - x[at]) * weight(j)).sum()
}
