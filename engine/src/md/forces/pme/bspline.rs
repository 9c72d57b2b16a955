//! The cardinal B-splines with which PME spreads charges onto its grid and interpolates forces from it.

use std::f64::consts::TAU;

use glam::{DVec2, Vec3A};
use meniscus_kernels::layout::PmeGrid;

/// An atom's B-spline weights and their derivatives at the points of its stencil, for the three axes at once.
pub(crate) struct BSpline<const ORDER: usize> {
    pub weights: [Vec3A; ORDER],
    pub derivatives: [Vec3A; ORDER],
}

impl<const ORDER: usize> BSpline<ORDER> {
    /// `t` is the atom's fractional position between two grid points, from 0 to 1 along each axis.
    #[inline(always)]
    pub(crate) fn at(t: Vec3A) -> Self {
        let (mut weights, mut derivatives) = ([Vec3A::ZERO; ORDER], [Vec3A::ZERO; ORDER]);
        weights[0] = Vec3A::ONE;
        for degree in 1..ORDER {
            for k in (0..=degree).rev() {
                let before = if k > 0 { weights[k - 1] } else { Vec3A::ZERO };
                derivatives[k] = before - weights[k];
                weights[k] = ((t + (degree - k) as f32) * before + ((k + 1) as f32 - t) * weights[k])
                    * (degree as f32).recip();
            }
        }
        Self { weights, derivatives }
    }
}

/// The B-spline moduli |b(m)|² of Essmann et al., which undo the splines' smoothing: those along x, then y,
/// then z. The Nyquist wave has no defined gradient, so its modulus is set to zero.
pub(crate) fn spline_moduli(pme_grid: &PmeGrid) -> Vec<f32> {
    let weights: &[Vec3A] = if pme_grid.order == 4 {
        &BSpline::<4>::at(Vec3A::ZERO).weights
    } else {
        &BSpline::<6>::at(Vec3A::ZERO).weights
    };
    let modulus = |size: u32, wave: u32| {
        let phases = (0..).map(|point| libm::sincos(TAU * f64::from(wave * point) / f64::from(size)));
        let terms = phases
            .zip(weights)
            .map(|((sine, cosine), weight)| DVec2::new(cosine, sine) * f64::from(weight.x));
        if 2 * wave == size { 0.0 } else { terms.sum::<DVec2>().length_squared().recip() as f32 }
    };
    pme_grid.size.into_iter().flat_map(|size| (0..size).map(move |wave| modulus(size, wave))).collect()
}
