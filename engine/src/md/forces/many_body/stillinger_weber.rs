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

use super::bonds::{AngularTerm, Bond, BondForce, ThreeBodyStyle, Triplets};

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

/// Returns half of φ₂, and its force. That keeps the bond's exponential in φ₃, and the slope of its logarithm.
#[inline(always)]
fn radial(p: &StillingerWeberParams, bond: &Bond) -> (f64, BondForce) {
    // This stays negative although a bond's length is rounded.
    let exponent = p.sigma / (bond.r - p.range).min(-1e-6);
    let exponent_slope = -exponent * exponent / p.sigma;
    let ratio = p.sigma * bond.inverse_r;
    let (repulsion, attraction) = match (p.p, p.q) {
        (4.0, 0.0) => (p.b * ratio.powi(4), 1.0),
        _ => (p.b * ratio.powf(p.p), ratio.powf(p.q)),
    };
    let decay = p.pair_scale / 2.0 * exponent.exp();
    let energy = (repulsion - attraction) * decay;
    let slope = (p.q * attraction - p.p * repulsion) * bond.inverse_r * decay + energy * exponent_slope;
    let kept = [(p.gamma * exponent).exp(), p.gamma * exponent_slope, 0.0, 0.0];
    let mut force = BondForce { kept, ..BondForce::default() };
    force.add_radial(bond, energy, slope);
    (energy, force)
}

impl ThreeBodyStyle for StillingerWeberParams {
    fn bond_range(&self) -> f64 {
        self.bond_range
    }

    #[inline(always)]
    fn site_energy(triplets: &Triplets<Self>, bonds: &[Bond], forces: &mut [BondForce]) -> f64 {
        let mut total = 0.0;
        for (j, bond) in bonds.iter().enumerate() {
            let (radial_energy, mut own) = radial(triplets.at(bond.element, bond.element), bond);
            total += radial_energy;
            for (other, force) in bonds[..j].iter().zip(&mut *forces) {
                let cosine = bond.direction.dot(other.direction);
                let (mut energy, mut cosine_slope) = (0.0, 0.0);
                for p in [triplets.at(bond.element, other.element), triplets.at(other.element, bond.element)]
                {
                    let h = cosine - p.cos_theta0;
                    let factor = p.strength * own.kept[0] * force.kept[0] * h;
                    energy += factor * h / 2.0;
                    cosine_slope += factor;
                }
                let slopes = [energy * own.kept[1], energy * force.kept[1]];
                AngularTerm { energy, slopes, cosine_slope }.add_to([&mut own, force], [bond, other], cosine);
                total += energy;
            }
            forces[j] = own;
        }
        total
    }
}
