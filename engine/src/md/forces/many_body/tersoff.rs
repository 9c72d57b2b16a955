//! The Tersoff potential (Tersoff 1988, doi:10.1103/PhysRevB.37.6991), in LAMMPS's general form.
//!
//! ```text
//! E  = ½ Σᵢⱼ f(rᵢⱼ) [A exp(−λ₁ rᵢⱼ) − b B exp(−λ₂ rᵢⱼ)]      b = (1 + (β ζ)ⁿ)^(−1/2n)
//! ζ  = Σₖ f(rᵢₖ) g(θ) exp((λ₃ (rᵢⱼ − rᵢₖ))ᵐ)                 g = γ (1 + c²/d² − c²/(d² + (cos θ − cos θ₀)²))
//! ```
//!
//! f falls from 1 to 0 as half a cosine wave between R − D and R + D. The parameters of a term of ζ are those of
//! the triplet i, j, k, and all others those of i, j, j.

use std::f64::consts::PI;

use meniscus_kernels::layout::TersoffParams;

use super::bonds::{AngularTerm, Bond, BondForce, ThreeBodyStyle, Triplets};

/// Converts the numbers of a file's entry. One of its lengths is `length`, and one of its energies `energy`.
/// The caller sets `bond_range`.
pub(super) fn from_entry(entry: &[f64], length: f64, energy: f64) -> TersoffParams {
    let [m, gamma, lambda3, c, d, cos_theta0, n, beta, lambda2, b, center, half_width, lambda1, a] =
        entry.try_into().expect("the reader has counted them");
    TersoffParams {
        bond_range: 0.0,
        cutoff: (center + half_width) * length,
        switch_start: (center - half_width) * length,
        gamma,
        c,
        // Files fill the parameters that have no effect with zeros.
        d: if c == 0.0 { 1.0 } else { d },
        cos_theta0,
        lambda3: lambda3 / length,
        is_cubic: m == 3.0,
        n,
        beta: if b == 0.0 { 0.0 } else { beta },
        lambda2: lambda2 / length,
        attraction: b * energy,
        lambda1: lambda1 / length,
        repulsion: a * energy,
    }
}

/// f and its slope.
#[inline(always)]
fn cutoff_function(p: &TersoffParams, r: f64) -> (f64, f64) {
    if r <= p.switch_start {
        return (1.0, 0.0);
    }
    if r >= p.cutoff {
        return (0.0, 0.0);
    }
    let wave_number = PI / (p.cutoff - p.switch_start);
    let (sine, cosine) = ((r - p.switch_start) * wave_number).sin_cos();
    ((1.0 + cosine) / 2.0, -wave_number * sine / 2.0)
}

/// What the bond `other` adds to ζ of `bond`, with its derivatives.
struct Zeta {
    value: f64,
    by_bond: f64,
    by_other: f64,
    by_cosine: f64,
}

#[inline(always)]
fn zeta(triplets: &Triplets<TersoffParams>, bond: &Bond, other: &Bond, cosine: f64) -> Zeta {
    let p = triplets.at(bond.element, other.element);
    let (cutoff, cutoff_slope) = cutoff_function(p, other.r);
    let (h, d2) = (cosine - p.cos_theta0, p.d * p.d);
    let denominator = d2 + h * h;
    let inverse = 1.0 / (d2 * denominator * denominator);
    let scale = p.gamma * p.c * p.c * h * inverse;
    let (angular, angular_slope) = (p.gamma + scale * h * denominator, 2.0 * scale * d2);
    let x = p.lambda3 * (bond.r - other.r);
    let (power, power_slope) = if p.is_cubic { (x * x * x, 3.0 * x * x) } else { (x, 1.0) };
    let radial = if p.lambda3 == 0.0 { 1.0 } else { power.min(69.0).exp() };
    let value = cutoff * angular * radial;
    let by_bond = value * p.lambda3 * power_slope;
    Zeta {
        value,
        by_bond,
        by_other: cutoff_slope * angular * radial - by_bond,
        by_cosine: cutoff * angular_slope * radial,
    }
}

/// The bond order b, and its derivative with respect to ζ.
#[inline(always)]
fn bond_order(p: &TersoffParams, zeta: f64) -> (f64, f64) {
    if p.beta * zeta <= 1e-30 {
        return (1.0, 0.0);
    }
    // (β ζ)ⁿ may overflow, so this works with its logarithm.
    let power = p.n * (p.beta * zeta).ln();
    let small = (-power.abs()).exp();
    let order = (-(power.max(0.0) + (1.0 + small).ln()) / (2.0 * p.n)).exp();
    (order, -order * if power > 0.0 { 1.0 } else { small } / ((1.0 + small) * 2.0 * zeta))
}

impl ThreeBodyStyle for TersoffParams {
    fn bond_range(&self) -> f64 {
        self.bond_range
    }

    #[inline(always)]
    fn site_energy(triplets: &Triplets<Self>, bonds: &[Bond], forces: &mut [BondForce]) -> f64 {
        let forces = &mut forces[..bonds.len()];
        forces.fill(BondForce::default());
        let mut total = 0.0;
        for (j, bond) in bonds.iter().enumerate() {
            let p = triplets.at(bond.element, bond.element);
            if bond.r >= p.cutoff {
                continue;
            }
            let others = || (0..bonds.len()).filter(|&k| k != j);
            let mut sum = 0.0;
            for k in others() {
                let cosine = bond.direction.dot(bonds[k].direction);
                let Zeta { value, by_bond, by_other, by_cosine } = zeta(triplets, bond, &bonds[k], cosine);
                forces[k].kept = [by_bond, by_other, by_cosine, cosine];
                sum += value;
            }
            let (order, order_slope) = bond_order(p, sum);
            let (cutoff, cutoff_slope) = cutoff_function(p, bond.r);
            let repulsion = p.repulsion / 2.0 * (-p.lambda1 * bond.r).exp();
            let attraction = p.attraction / 2.0 * (-p.lambda2 * bond.r).exp();
            let energy = repulsion - order * attraction;
            let slope =
                cutoff_slope * energy + cutoff * (p.lambda2 * order * attraction - p.lambda1 * repulsion);
            let mut own = forces[j];
            own.add_radial(bond, cutoff * energy, slope);
            total += cutoff * energy;
            let by_zeta = -cutoff * attraction * order_slope;
            for k in others() {
                let [by_bond, by_other, by_cosine, cosine] = forces[k].kept;
                let slopes = [by_zeta * by_bond, by_zeta * by_other];
                AngularTerm { energy: 0.0, slopes, cosine_slope: by_zeta * by_cosine }.add_to(
                    [&mut own, &mut forces[k]],
                    [bond, &bonds[k]],
                    cosine,
                );
            }
            forces[j] = own;
        }
        total
    }
}
