//! Counter-based random numbers: Philox4x32-10 (Salmon et al. 2011, doi:10.1145/2063384.2063405).
//!
//! A number is a function of (seed, step, id, purpose), so it does not depend on the thread count or on
//! resuming. The CUDA twin is `kernels/cuda/common/random.cuh`.

use glam::DVec3;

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
    Waves = 9,
    Vacancy = 10,
    Grain = 11,
}

/// 128 random bits. Its methods reuse the same bits, so their results are not independent of each other.
#[derive(Clone, Copy)]
pub struct RandomBits([u32; 4]);

#[inline(always)]
pub fn random(seed: u64, step: u64, id: u32, purpose: Purpose) -> RandomBits {
    let counter = [[step as u32], [(step >> 32) as u32], [id], [purpose as u32]];
    let [[a], [b], [c], [d]] = philox(counter, [seed as u32, (seed >> 32) as u32]);
    RandomBits([a, b, c, d])
}

/// The [`RandomBits::normals`] of several ids, by component. The loops over the ids vectorize.
#[inline(always)]
pub(crate) fn normals_for_each<const N: usize>(
    seed: u64,
    step: u64,
    ids: [u32; N],
    purpose: Purpose,
) -> [[f32; N]; 3] {
    let counters = [[step as u32; N], [(step >> 32) as u32; N], ids, [purpose as u32; N]];
    let [a, b, c, d] = philox(counters, [seed as u32, (seed >> 32) as u32]);
    let [mut x, mut y, mut z] = [[0.0; N]; 3];
    for lane in 0..N {
        [x[lane], y[lane], z[lane]] = RandomBits([a[lane], b[lane], c[lane], d[lane]]).normals();
    }
    [x, y, z]
}

/// Runs `N` counters side by side. The argument and the result are indexed by word.
#[inline(always)]
fn philox<const N: usize>([mut a, mut b, mut c, mut d]: [[u32; N]; 4], mut key: [u32; 2]) -> [[u32; N]; 4] {
    for _ in 0..10 {
        for lane in 0..N {
            let (first, second) = (0xD251_1F53 * u64::from(a[lane]), 0xCD9E_8D57 * u64::from(c[lane]));
            (a[lane], b[lane]) = ((second >> 32) as u32 ^ b[lane] ^ key[0], second as u32);
            (c[lane], d[lane]) = ((first >> 32) as u32 ^ d[lane] ^ key[1], first as u32);
        }
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    [a, b, c, d]
}

/// ln((bits + ½) / 2³²). With the argument as 2ᵉ m and m near 1, ln m = 2 artanh((m − 1) / (m + 1)).
#[inline(always)]
fn ln_of_uniform(bits: u32) -> f32 {
    let uniform = ((bits as f32 + 0.5) / 4_294_967_296.0).to_bits() as i32;
    let exponent = (uniform - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits((uniform - (exponent << 23)) as u32);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    let series = 2.0 + s2 * (2.0 / 3.0 + s2 * (2.0 / 5.0 + s2 * (2.0 / 7.0 + s2 * (2.0 / 9.0))));
    exponent as f32 * std::f32::consts::LN_2 + s * series
}

/// The sine and the cosine of 2π bits / 2³², from the Taylor series for half that angle.
#[inline(always)]
fn sin_cos_of_turn(bits: u32) -> [f32; 2] {
    let half = bits as i32 as f32 * (std::f32::consts::PI / 4_294_967_296.0);
    let mut sine = 1.0;
    let mut cosine = 1.0;
    for &power in &[12.0f32, 10.0, 8.0, 6.0, 4.0, 2.0] {
        sine = 1.0 - sine * (half * half) * (power * (power + 1.0)).recip();
        cosine = 1.0 - cosine * (half * half) * (power * (power - 1.0)).recip();
    }
    sine *= half;
    [2.0 * sine * cosine, (cosine - sine) * (cosine + sine)]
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

    /// Three standard normal deviates in single precision, by the Box-Muller transform. It has no branch and
    /// no call, so a loop over it vectorizes.
    #[inline(always)]
    pub(crate) fn normals(self) -> [f32; 3] {
        let [a, b, c, d] = self.0;
        let first = (-2.0 * ln_of_uniform(a)).sqrt();
        let [sine, cosine] = sin_cos_of_turn(b);
        [first * cosine, first * sine, (-2.0 * ln_of_uniform(c)).sqrt() * sin_cos_of_turn(d)[1]]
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
        assert_eq!(philox([[0]; 4], [0; 2]).concat(), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(philox([[!0]; 4], [!0; 2]).concat(), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    }

    #[test]
    fn the_series_of_the_normal_deviates_are_good_to_single_precision() {
        for bits in (0..=u32::MAX).step_by(65_521).chain([1, 2, 1 << 31, u32::MAX]) {
            let exact = f64::from((bits as f32 + 0.5) / 4_294_967_296.0).ln();
            assert!((f64::from(ln_of_uniform(bits)) - exact).abs() <= -2.5e-7 * exact, "{bits}");
            let (sine, cosine) = (f64::from(bits) * std::f64::consts::TAU / 4_294_967_296.0).sin_cos();
            for (ours, exact) in sin_cos_of_turn(bits).into_iter().zip([sine, cosine]) {
                assert!((f64::from(ours) - exact).abs() < 6e-7, "{bits}");
            }
        }
    }

    #[test]
    fn ids_draw_the_same_deviates_together_as_alone() {
        let ids = [7, 0, u32::MAX];
        let together = normals_for_each(1 << 40, 5 << 32, ids, Purpose::Langevin);
        for (lane, id) in ids.into_iter().enumerate() {
            assert_eq!(
                together.map(|lanes| lanes[lane]),
                random(1 << 40, 5 << 32, id, Purpose::Langevin).normals()
            );
        }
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
