//! Counter-based random numbers: Philox4x32-10 (Salmon et al. 2011, doi:10.1145/2063384.2063405).
//!
//! A number is a function of (seed, step, id, purpose), so it does not depend on the thread count or on
//! resuming. The CUDA twin is `kernels/cuda/common/random.cuh`.

use glam::{DVec3, Vec3A};

/// Selects an independent stream for each use. The values are part of the counter, so changing one changes
/// results.
#[derive(Clone, Copy)]
pub enum Purpose {
    Langevin = 0,
    Bussi = 1,
    Velocity = 2,
    Placement = 3,
    Mixture = 4,
    Sample = 5,
    HeatTool = 6,
    Barostat = 7,
    Collision = 8,
}

/// 128 random bits. Its methods reuse the same bits, so their results are not independent of each other.
#[derive(Clone, Copy)]
pub struct RandomBits([u32; 4]);

#[inline(always)]
pub fn random(seed: u64, step: u64, id: u32, purpose: Purpose) -> RandomBits {
    RandomBits(philox(
        [step as u32, (step >> 32) as u32, id, purpose as u32],
        [seed as u32, (seed >> 32) as u32],
    ))
}

#[inline(always)]
fn philox(mut c: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let (a, b) = (0xD251_1F53 * u64::from(c[0]), 0xCD9E_8D57 * u64::from(c[2]));
        c = [(b >> 32) as u32 ^ c[1] ^ key[0], b as u32, (a >> 32) as u32 ^ c[3] ^ key[1], a as u32];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    c
}

impl RandomBits {
    /// Four uniform deviates strictly between 0 and 1.
    fn uniforms(self) -> [f64; 4] {
        self.0.map(|bits| (f64::from(bits) + 0.5) / 4_294_967_296.0)
    }

    /// A uniformly distributed point in the unit cube.
    pub(crate) fn in_unit_cube(self) -> DVec3 {
        DVec3::from_slice(&self.uniforms())
    }

    /// A uniformly distributed integer in `0..limit`.
    pub fn index_below(self, limit: usize) -> usize {
        let wide = u64::from(self.0[0]) << 32 | u64::from(self.0[1]);
        ((u128::from(wide) * limit as u128) >> 64) as usize
    }

    /// Three standard normal deviates in single precision, by the Box-Muller transform.
    #[inline(always)]
    pub(crate) fn normals(self) -> Vec3A {
        let radius = |bits: u32| (-2.0 * ((bits as f32 + 0.5) / 4_294_967_296.0).ln()).sqrt();
        let angle = |bits: u32| bits as i32 as f32 * (std::f32::consts::PI / 2_147_483_648.0);
        let [a, b, c, d] = self.0;
        let first = radius(a);
        let (sin, cos) = angle(b).sin_cos();
        Vec3A::new(first * cos, first * sin, radius(c) * angle(d).cos())
    }

    /// One standard normal deviate in double precision.
    pub(crate) fn normal(self) -> f64 {
        let [u, v, ..] = self.uniforms();
        (-2.0 * u.ln()).sqrt() * (std::f64::consts::TAU * v).cos()
    }
}

/// A χ² deviate for an integer number of degrees of freedom, by rejection sampling of the gamma distribution
/// (Marsaglia and Tsang 2000, doi:10.1145/358407.358414). `source(k)` gives the bits for attempt k.
pub(crate) fn chi_squared(degrees_of_freedom: f64, source: impl Fn(u32) -> RandomBits) -> f64 {
    if degrees_of_freedom < 2.0 {
        return degrees_of_freedom.max(0.0) * source(0).normal().powi(2);
    }
    let d = degrees_of_freedom / 2.0 - 1.0 / 3.0;
    let attempt = |bits: RandomBits| {
        let (x, u) = (bits.normal(), bits.uniforms()[2]);
        let v = (1.0 + x / (9.0 * d).sqrt()).powi(3);
        (v > 0.0 && u.ln() < x * x / 2.0 + d * (1.0 - v + v.ln())).then_some(2.0 * d * v)
    };
    (0..).find_map(|k| attempt(source(k))).expect("nineteen attempts in twenty succeed")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The known-answer vectors of the Random123 library.
    #[test]
    fn philox_gives_the_published_answers() {
        assert_eq!(philox([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(philox([!0; 4], [!0; 2]), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    }

    #[test]
    fn chi_squared_has_its_mean_and_variance() {
        const SAMPLES: u64 = 200_000;
        for degrees_of_freedom in [1.0, 2.0, 5.0, 26.0, 3e8] {
            let draws = (0..SAMPLES)
                .map(|step| chi_squared(degrees_of_freedom, |k| random(1, step, k, Purpose::Bussi)));
            let scores: Vec<f64> =
                draws.map(|x| (x - degrees_of_freedom) / (2.0 * degrees_of_freedom).sqrt()).collect();
            let mean = scores.iter().sum::<f64>() / SAMPLES as f64;
            let variance = scores.iter().map(|z| z * z).sum::<f64>() / SAMPLES as f64;
            // Four standard errors. That of the variance is largest, 0.008, for one degree of freedom.
            assert!(
                mean.abs() < 0.009 && (variance - 1.0).abs() < 0.034,
                "{degrees_of_freedom}: {mean} {variance}"
            );
        }
    }
}
