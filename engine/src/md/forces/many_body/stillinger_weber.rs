//! The Stillinger–Weber potential (Stillinger and Weber 1985, doi:10.1103/PhysRevB.31.5262).
//!
//! ```text
//! φ₂ = A ε [B (σ/r)ᵖ − (σ/r)^q] exp(σ / (r − aσ))
//! φ₃ = λ ε (cos θ − cos θ₀)² exp(γσ / (rᵢⱼ − aσ)) exp(γσ / (rᵢₖ − aσ))
//! ```
//!
//! λ, ε and θ₀ of φ₃ are those of the triplet i, j, k, and the parameters of a bond those of i, j, j. Where a
//! file's entries differ between two orders of the same atoms, this takes the mean of the two energies.

use meniscus_kernels::layout::StillingerWeberParams;

use super::bonds::{AngularTerm, Bond, RadialTerm, ThreeBodyStyle, Triplets};

/// Converts the numbers of a file's entry. One of its lengths is `length`, and one of its energies `energy`.
pub(super) fn from_entry(entry: &[f64], length: f64, energy: f64) -> StillingerWeberParams {
    let [epsilon, sigma, a, lambda, gamma, cos_theta0, scale, b, p, q, tolerance] =
        entry.try_into().expect("the reader has counted them");
    let sigma = sigma * length;
    // A tolerance ends the potential where the slower of its two exponentials has fallen to it.
    let shortening = if tolerance > 0.0 { -gamma.min(1.0) / tolerance.min(0.01).ln() } else { 0.0 };
    StillingerWeberParams {
        bond_range: (a - shortening).max(0.0) * sigma,
        range: a * sigma,
        sigma,
        gamma,
        pair_scale: scale * epsilon * energy,
        b,
        p,
        q,
        strength: lambda * epsilon * energy,
        cos_theta0,
    }
}

/// 1 / (r − aσ), which stays negative although a bond's length is rounded.
#[inline(always)]
fn inverse_to_range(p: &StillingerWeberParams, r: f64) -> f64 {
    1.0 / (r - p.range).min(-1e-6)
}

impl ThreeBodyStyle for StillingerWeberParams {
    fn bond_range(&self) -> f64 {
        self.bond_range
    }

    /// The weight is the bond's exponential in φ₃.
    #[inline(always)]
    fn radial<'a>(triplets: &Triplets<Self>, bond: &Bond, _: impl Iterator<Item = &'a Bond>) -> RadialTerm {
        let p = triplets.at(bond.element, bond.element);
        let (to_range, ratio) = (inverse_to_range(p, bond.r), p.sigma / bond.r);
        let (repulsion, attraction) = match (p.p, p.q) {
            (4.0, 0.0) => (p.b * ratio.powi(4), 1.0),
            _ => (p.b * ratio.powf(p.p), ratio.powf(p.q)),
        };
        let decay = p.pair_scale / 2.0 * (p.sigma * to_range).exp();
        let energy = (repulsion - attraction) * decay;
        RadialTerm {
            energy,
            slope: (p.q * attraction - p.p * repulsion) / bond.r * decay
                - energy * p.sigma * to_range * to_range,
            weight: (p.gamma * p.sigma * to_range).exp(),
        }
    }

    #[inline(always)]
    fn angular(triplets: &Triplets<Self>, [a, b]: [&Bond; 2], cosine: f64, weights: [f64; 2]) -> AngularTerm {
        let (mut energy, mut cosine_slope) = (0.0, 0.0);
        for p in [triplets.at(a.element, b.element), triplets.at(b.element, a.element)] {
            let h = cosine - p.cos_theta0;
            let factor = p.strength * weights[0] * weights[1] * h;
            energy += factor * h / 2.0;
            cosine_slope += factor;
        }
        let slope = |bond: &Bond| {
            let p = triplets.at(bond.element, bond.element);
            -energy * p.gamma * p.sigma * inverse_to_range(p, bond.r).powi(2)
        };
        AngularTerm { energy, slopes: [slope(a), slope(b)], cosine_slope }
    }
}
