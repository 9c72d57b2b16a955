//! The cardinal B-splines with which PME spreads charges onto its grid and interpolates forces from it.

use std::f64::consts::TAU;

use fearless_simd::prelude::*;
use glam::DVec2;
use meniscus_kernels::layout::PmeGrid;

/// The B-spline weights of a stencil's points along one axis, as polynomials in an atom's fractional position
/// between two grid points. Each coefficient has a lane for each point, and zeros in the lanes beyond the
/// order.
#[derive(Clone, Copy)]
pub(crate) struct BSpline {
    /// From the constant up.
    coefficients: [[f32; MAX_LANES]; MAX_ORDER],
}

const MAX_ORDER: usize = 6;
const MAX_LANES: usize = 8;

impl BSpline {
    /// By the recurrence of Cox and de Boor.
    pub(crate) fn new(order: usize) -> Self {
        let mut by_point = [[0.0; MAX_ORDER]; MAX_LANES];
        by_point[0][0] = 1.0;
        for degree in 1..order {
            for k in (0..=degree).rev() {
                let before = if k > 0 { by_point[k - 1] } else { [0.0; MAX_ORDER] };
                let own = by_point[k];
                by_point[k] = std::array::from_fn(|power| {
                    let times_t = power.checked_sub(1).map_or(0.0, |lower| before[lower] - own[lower]);
                    (times_t + (degree - k) as f64 * before[power] + (k + 1) as f64 * own[power])
                        / degree as f64
                });
            }
        }
        Self {
            coefficients: std::array::from_fn(|power| by_point.map(|polynomial| polynomial[power] as f32)),
        }
    }

    /// The weight of one point at the fraction `t`.
    #[inline(always)]
    pub(crate) fn weight<const ORDER: usize>(&self, point: usize, t: f32) -> f32 {
        self.coefficients[..ORDER - 1]
            .iter()
            .rfold(self.coefficients[ORDER - 1][point], |sum, lanes| sum * t + lanes[point])
    }

    /// The weights and their derivatives at the fraction `t`, by Horner's rule.
    #[inline(always)]
    pub(crate) fn at<S: Simd, V: SimdFloat<S, Element = f32>, const ORDER: usize>(
        &self,
        simd: S,
        t: f32,
    ) -> [V; 2] {
        let t = V::splat(simd, t);
        let mut derivatives = V::from_slice(simd, &self.coefficients[ORDER - 1][..V::LEN]);
        let mut weights =
            derivatives.mul_add(t, V::from_slice(simd, &self.coefficients[ORDER - 2][..V::LEN]));
        for coefficient in self.coefficients[..ORDER - 2].iter().rev() {
            derivatives = derivatives.mul_add(t, weights);
            weights = weights.mul_add(t, V::from_slice(simd, &coefficient[..V::LEN]));
        }
        [weights, derivatives]
    }
}

/// The B-spline moduli |b(m)|² of Essmann et al., which undo the splines' smoothing: those along x, then y,
/// then z. The Nyquist wave has no defined gradient, so its modulus is set to zero.
pub(crate) fn spline_moduli(pme_grid: &PmeGrid) -> Vec<f32> {
    let weights = BSpline::new(pme_grid.order as usize).coefficients[0];
    let modulus = |size: u32, wave: u32| {
        let phases = (0..).map(|point| libm::sincos(TAU * f64::from(wave * point) / f64::from(size)));
        let terms =
            phases.zip(weights).map(|((sine, cosine), weight)| DVec2::new(cosine, sine) * f64::from(weight));
        if 2 * wave == size { 0.0 } else { terms.sum::<DVec2>().length_squared().recip() as f32 }
    };
    pme_grid.size.into_iter().flat_map(|size| (0..size).map(move |wave| modulus(size, wave))).collect()
}
