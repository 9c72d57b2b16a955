//! The formulas that a back end evaluates for the bonded styles. Each may have any number of atoms and of
//! parameters. Lengths are in units of the longest cutoff. CUDA twins: `kernels/cuda/md/bonded_styles.cuh`.

use std::f64::consts::TAU;

use glam::DVec3;
use meniscus_kernels::layout::EnergyTerm;

use super::cmap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BondedFormula {
    HarmonicBond,
    FeneBond,
    HarmonicAngle,
    CosineDihedral,
    RyckaertBellemans,
    CosineImproper,
    HarmonicImproper,
    UreyBradley,
    Cmap,
    LjPair,
}

/// The energy of a whole term, and its force on one of its atoms.
#[derive(Clone, Copy, Default)]
pub(crate) struct TermForce {
    pub energy: f64,
    pub force: DVec3,
}

impl BondedFormula {
    /// In the order in which they are summed.
    pub(crate) const ALL: &[Self] = &[
        Self::HarmonicBond,
        Self::FeneBond,
        Self::HarmonicAngle,
        Self::CosineDihedral,
        Self::RyckaertBellemans,
        Self::CosineImproper,
        Self::HarmonicImproper,
        Self::UreyBradley,
        Self::Cmap,
        Self::LjPair,
    ];

    /// How many atoms a term has, and the name under which its energy is reported.
    pub(crate) fn atoms_and_energy(self) -> (usize, EnergyTerm) {
        match self {
            Self::HarmonicBond | Self::FeneBond => (2, EnergyTerm::Bond),
            Self::HarmonicAngle => (3, EnergyTerm::Angle),
            Self::CosineDihedral | Self::RyckaertBellemans => (4, EnergyTerm::Proper),
            Self::CosineImproper | Self::HarmonicImproper => (4, EnergyTerm::Improper),
            Self::UreyBradley => (3, EnergyTerm::UreyBradley),
            Self::Cmap => (5, EnergyTerm::Cmap),
            Self::LjPair => (2, EnergyTerm::Lj14),
        }
    }

    /// Evaluates a term whose atoms are `at` these positions, for its atom number `own`. In a two-atom term
    /// that is always atom 0, which is at the origin. `params` starts with those of
    /// `BondedStyle::formulas`.
    #[inline(always)]
    pub(crate) fn force<const MEASURED: bool>(self, at: &[DVec3], own: usize, params: &[f32]) -> TermForce {
        match self {
            Self::HarmonicBond => harmonic_bond(at[1], first(params)),
            Self::FeneBond => fene_bond::<MEASURED>(at[1], first(params)),
            Self::HarmonicAngle => harmonic_angle(at, own, first(params)),
            Self::CosineDihedral | Self::CosineImproper => cosine_dihedral(at, own, first(params)),
            Self::RyckaertBellemans => ryckaert_bellemans(at, own, first(params)),
            Self::HarmonicImproper => harmonic_improper(at, own, first(params)),
            Self::UreyBradley => urey_bradley(at, own, first(params)),
            Self::Cmap => correction_map(at, own, params),
            Self::LjPair => lj_pair(at[1], first(params)),
        }
    }
}

#[inline(always)]
fn first<const N: usize>(params: &[f32]) -> [f64; N] {
    std::array::from_fn(|k| params[k].into())
}

#[inline(always)]
fn harmonic_bond(bond: DVec3, [k, length]: [f64; 2]) -> TermForce {
    let r = bond.length();
    let stretch = r - length;
    TermForce { energy: k / 2.0 * stretch * stretch, force: bond * (k * stretch / r) }
}

/// The fraction of its maximum length up to which a measurement gives a FENE bond its true energy.
pub(crate) const FENE_EXACT_UP_TO: f64 = 0.9995;

/// The FENE bond with its WCA repulsion (Kremer and Grest 1990, doi:10.1063/1.458541). At or beyond the
/// maximum length the force is NaN, which stops a run. With `MEASURED` it stays finite, for the minimizer.
#[inline(always)]
fn fene_bond<const MEASURED: bool>(bond: DVec3, [k, max_length2, epsilon, sigma2]: [f64; 4]) -> TermForce {
    let r2 = bond.length_squared();
    let slack = match 1.0 - r2 / max_length2 {
        slack if MEASURED => slack.max(1e-3),
        slack if slack > 0.0 => slack,
        _ => f64::NAN,
    };
    let mut energy = if MEASURED { -k * max_length2 / 2.0 * slack.ln() } else { 0.0 };
    let mut force_over_r = -k / slack;
    // The repulsion ends at r = 2^(1/6) σ.
    if r2 < 1.259_921_05 * sigma2 {
        let r2 = r2.max(1e-3 * sigma2);
        let s6 = (sigma2 / r2).powi(3);
        energy += epsilon * (4.0 * s6 * (s6 - 1.0) + 1.0);
        force_over_r += 24.0 * epsilon * s6 * (2.0 * s6 - 1.0) / r2;
    }
    TermForce { energy, force: bond * -force_over_r }
}

fn harmonic_angle(at: &[DVec3], own: usize, [k, theta0]: [f64; 2]) -> TermForce {
    let (a, b) = (at[0] - at[1], at[2] - at[1]);
    let normal = a.cross(b);
    let deviation = normal.length().atan2(a.dot(b)) - theta0;
    let scale = -k * deviation / normal.length().max(1e-15);
    let first = a.cross(normal) * (scale / a.length_squared());
    let last = normal.cross(b) * (scale / b.length_squared());
    TermForce { energy: k / 2.0 * deviation * deviation, force: [first, -first - last, last][own] }
}

/// A spring between the two ends of an angle.
fn urey_bradley(at: &[DVec3], own: usize, params: [f64; 2]) -> TermForce {
    let spring = harmonic_bond(at[2] - at[0], params);
    TermForce { force: spring.force * (1.0 - own as f64), ..spring }
}

/// The dihedral angle of four atoms, which is π for trans, and its gradient by each atom's position (Blondel
/// and Karplus 1996, J. Comput. Chem. 17, 1132).
#[inline(always)]
pub(crate) fn dihedral(at: &[DVec3]) -> (f64, [DVec3; 4]) {
    let (b1, b2, b3) = (at[1] - at[0], at[2] - at[1], at[3] - at[2]);
    let (m, n) = (b1.cross(b2), b2.cross(b3));
    let axis = b2.length();
    let first = m * (-axis / m.length_squared().max(1e-20));
    let last = n * (axis / n.length_squared().max(1e-20));
    let lever = (first * b1.dot(b2) - last * b3.dot(b2)) / (axis * axis);
    ((axis * b1.dot(n)).atan2(m.dot(n)), [first, -first - lever, lever - last, last])
}

/// One cosine of a periodic dihedral or improper.
fn cosine_dihedral(at: &[DVec3], own: usize, [k, multiplicity, phase]: [f64; 3]) -> TermForce {
    let (angle, gradient) = dihedral(at);
    let (sine, cosine) = (multiplicity * angle - phase).sin_cos();
    TermForce { energy: k * (1.0 + cosine), force: gradient[own] * (k * multiplicity * sine) }
}

fn ryckaert_bellemans(at: &[DVec3], own: usize, coefficients: [f64; 6]) -> TermForce {
    let (angle, gradient) = dihedral(at);
    let (sine, cosine) = angle.sin_cos();
    // Horner's rule for the polynomial in cos(φ − π) and for its derivative.
    let (energy, slope) = coefficients
        .iter()
        .rfold((0.0, 0.0), |(energy, slope), c| (c - energy * cosine, energy - slope * cosine));
    TermForce { energy, force: gradient[own] * (-slope * sine) }
}

fn harmonic_improper(at: &[DVec3], own: usize, [k, rest_angle, is_unsigned]: [f64; 3]) -> TermForce {
    let (angle, gradient) = dihedral(at);
    let deviation = angle - if is_unsigned != 0.0 { rest_angle.copysign(angle) } else { rest_angle };
    let deviation = deviation - TAU * (deviation / TAU).round();
    TermForce { energy: k / 2.0 * deviation * deviation, force: gradient[own] * (-k * deviation) }
}

fn correction_map(at: &[DVec3], own: usize, params: &[f32]) -> TermForce {
    let (phi, by_first) = dihedral(&at[..4]);
    let (psi, by_second) = dihedral(&at[1..]);
    let [energy, phi_slope, psi_slope] = cmap::interpolate(params, phi, psi);
    let part = |gradient: [DVec3; 4], atom: usize| gradient.get(atom).copied().unwrap_or_default();
    TermForce {
        energy,
        force: -part(by_first, own) * phi_slope - part(by_second, own.wrapping_sub(1)) * psi_slope,
    }
}

/// Lennard-Jones without a cutoff. The force stays finite however deep the overlap.
fn lj_pair(separation: DVec3, [c12, c6]: [f64; 2]) -> TermForce {
    let inv_r2 = separation.length_squared().max(1e-4).recip();
    let inv_r6 = inv_r2.powi(3);
    let (repulsion, attraction) = (c12 * inv_r6 * inv_r6, c6 * inv_r6);
    TermForce {
        energy: repulsion - attraction,
        force: separation * ((6.0 * attraction - 12.0 * repulsion) * inv_r2),
    }
}

#[cfg(test)]
mod tests {
    use super::BondedFormula;

    #[test]
    fn cuda_has_the_same_formulas_in_the_same_order() {
        let source = include_str!("../../../../../kernels/cuda/md/bonded_styles.cuh").replace('_', "");
        let source = source.split_whitespace().collect::<Vec<_>>().join(" ");
        let names: Vec<_> = BondedFormula::ALL.iter().map(|formula| format!("{formula:?}")).collect();
        assert!(source.contains(&format!("BondedStyles = StyleList<{}>;", names.join(", "))));
        for (formula, name) in BondedFormula::ALL.iter().zip(names) {
            let (atoms, energy) = formula.atoms_and_energy();
            let energy = format!("{energy:?}").to_uppercase();
            let opening =
                format!("struct {name} {{ static constexpr u32 ATOMS = {atoms}, ENERGY = {energy};");
            assert!(source.contains(&opening), "the CUDA source lacks:\n{opening}");
        }
    }
}
