//! The formulas that a back end evaluates for the bonded styles. Each may have any number of atoms and of
//! parameters. Lengths are in units of the longest cutoff. CUDA twins: `kernels/cuda/md/bonded_styles.cuh`.

use std::f64::consts::TAU;

use glam::{DVec2, DVec3};
use meniscus_kernels::layout::EnergyTerm;
use rustfft::num_complex::Complex64;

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

/// The most atoms in a term.
pub(crate) const MAX_TERM_ATOMS: usize = 5;

/// The energy of a term, and its force on each of its atoms.
#[derive(Clone, Copy, Default)]
pub(crate) struct TermForces {
    pub energy: f64,
    pub forces: [DVec3; MAX_TERM_ATOMS],
}

impl TermForces {
    #[inline(always)]
    pub(crate) fn new<const ATOMS: usize>(energy: f64, forces: [DVec3; ATOMS]) -> Self {
        Self { energy, forces: std::array::from_fn(|atom| forces.get(atom).copied().unwrap_or_default()) }
    }

    /// A term of two atoms, with the force on the first.
    #[inline(always)]
    pub(crate) fn of_pair(energy: f64, force: DVec3) -> Self {
        Self::new(energy, [force, -force])
    }

    /// A term whose energy changes with a dihedral angle at the rate `slope`.
    #[inline(always)]
    fn of_dihedral(energy: f64, slope: f64, gradient: [DVec3; 4]) -> Self {
        Self::new(energy, gradient.map(|part| part * -slope))
    }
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

    /// Evaluates a term whose atoms are `at` these positions, of which the first is the origin. `params`
    /// starts with those of `BondedStyle::formulas`.
    #[inline(always)]
    pub(crate) fn forces<const MEASURED: bool>(self, at: &[DVec3], params: &[f32]) -> TermForces {
        match self {
            Self::HarmonicBond => harmonic_bond(at[1], first(params)),
            Self::FeneBond => fene_bond::<MEASURED>(at[1], first(params)),
            Self::HarmonicAngle => harmonic_angle(at, first(params)),
            Self::CosineDihedral | Self::CosineImproper => cosine_dihedral(at, first(params)),
            Self::RyckaertBellemans => ryckaert_bellemans(at, first(params)),
            Self::HarmonicImproper => harmonic_improper(at, first(params)),
            Self::UreyBradley => urey_bradley(at, first(params)),
            Self::Cmap => correction_map(at, params),
            Self::LjPair => lj_pair(at[1], first(params)),
        }
    }
}

#[inline(always)]
fn first<const N: usize>(params: &[f32]) -> [f64; N] {
    std::array::from_fn(|k| params[k].into())
}

#[inline(always)]
fn harmonic_bond(bond: DVec3, [k, length]: [f64; 2]) -> TermForces {
    let r = bond.length();
    let stretch = r - length;
    TermForces::of_pair(k / 2.0 * stretch * stretch, bond * (k * stretch / r))
}

/// The fraction of its maximum length up to which a measurement gives a FENE bond its true energy.
pub(crate) const FENE_EXACT_UP_TO: f64 = 0.9995;

/// The FENE bond with its WCA repulsion (Kremer and Grest 1990, doi:10.1063/1.458541). At or beyond the
/// maximum length the force is NaN, which stops a run. With `MEASURED` it stays finite, for the minimizer.
#[inline(always)]
fn fene_bond<const MEASURED: bool>(bond: DVec3, [k, max_length2, epsilon, sigma2]: [f64; 4]) -> TermForces {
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
    TermForces::of_pair(energy, bond * -force_over_r)
}

fn harmonic_angle(at: &[DVec3], [k, theta0]: [f64; 2]) -> TermForces {
    let (a, b) = (at[0] - at[1], at[2] - at[1]);
    let normal = a.cross(b);
    let deviation = normal.length().atan2(a.dot(b)) - theta0;
    let scale = -k * deviation / normal.length().max(1e-15);
    let first = a.cross(normal) * (scale / a.length_squared());
    let last = normal.cross(b) * (scale / b.length_squared());
    TermForces::new(k / 2.0 * deviation * deviation, [first, -first - last, last])
}

/// A spring between the two ends of an angle.
fn urey_bradley(at: &[DVec3], params: [f64; 2]) -> TermForces {
    let spring = harmonic_bond(at[2] - at[0], params);
    TermForces::new(spring.energy, [spring.forces[0], DVec3::ZERO, spring.forces[1]])
}

/// The dihedral angle of four atoms, which is π for trans, and its gradient by each atom's position.
#[inline(always)]
pub(crate) fn dihedral(at: &[DVec3]) -> (f64, [DVec3; 4]) {
    let (direction, gradient) = dihedral_direction(at);
    (direction.y.atan2(direction.x), gradient)
}

/// The same with the angle as a multiple of its cosine and sine (Blondel and Karplus 1996, J. Comput. Chem.
/// 17, 1132).
#[inline(always)]
fn dihedral_direction(at: &[DVec3]) -> (DVec2, [DVec3; 4]) {
    let (b1, b2, b3) = (at[1] - at[0], at[2] - at[1], at[3] - at[2]);
    let (m, n) = (b1.cross(b2), b2.cross(b3));
    let axis = b2.length();
    let first = m * (-axis / m.length_squared().max(1e-20));
    let last = n * (axis / n.length_squared().max(1e-20));
    let lever = (first * b1.dot(b2) - last * b3.dot(b2)) / (axis * axis);
    (DVec2::new(m.dot(n), axis * b1.dot(n)), [first, -first - lever, lever - last, last])
}

/// One cosine of a periodic dihedral or improper.
fn cosine_dihedral(at: &[DVec3], [k, multiplicity, phase]: [f64; 3]) -> TermForces {
    let (direction, gradient) = dihedral_direction(at);
    let turn = direction.normalize_or(DVec2::X);
    let Complex64 { re: cosine, im: sine } =
        Complex64::new(turn.x, turn.y).powi(multiplicity as i32) * Complex64::cis(-phase);
    TermForces::of_dihedral(k * (1.0 + cosine), -k * multiplicity * sine, gradient)
}

fn ryckaert_bellemans(at: &[DVec3], coefficients: [f64; 6]) -> TermForces {
    let (direction, gradient) = dihedral_direction(at);
    let DVec2 { x: cosine, y: sine } = direction.normalize_or(DVec2::X);
    // Horner's rule for the polynomial in cos(φ − π) and for its derivative.
    let (energy, slope) = coefficients
        .iter()
        .rfold((0.0, 0.0), |(energy, slope), c| (c - energy * cosine, energy - slope * cosine));
    TermForces::of_dihedral(energy, slope * sine, gradient)
}

fn harmonic_improper(at: &[DVec3], [k, rest_angle, is_unsigned]: [f64; 3]) -> TermForces {
    let (angle, gradient) = dihedral(at);
    let deviation = angle - if is_unsigned != 0.0 { rest_angle.copysign(angle) } else { rest_angle };
    let deviation = deviation - TAU * (deviation / TAU).round();
    TermForces::of_dihedral(k / 2.0 * deviation * deviation, k * deviation, gradient)
}

fn correction_map(at: &[DVec3], params: &[f32]) -> TermForces {
    let (phi, by_first) = dihedral(&at[..4]);
    let (psi, by_second) = dihedral(&at[1..]);
    let [energy, phi_slope, psi_slope] = cmap::interpolate(params, phi, psi);
    let part = |gradient: [DVec3; 4], atom: usize| gradient.get(atom).copied().unwrap_or_default();
    let force =
        |atom: usize| -part(by_first, atom) * phi_slope - part(by_second, atom.wrapping_sub(1)) * psi_slope;
    TermForces { energy, forces: std::array::from_fn(force) }
}

/// Lennard-Jones without a cutoff. The force stays finite however deep the overlap.
fn lj_pair(separation: DVec3, [c12, c6]: [f64; 2]) -> TermForces {
    let inv_r2 = separation.length_squared().max(1e-4).recip();
    let inv_r6 = inv_r2.powi(3);
    let (repulsion, attraction) = (c12 * inv_r6 * inv_r6, c6 * inv_r6);
    TermForces::of_pair(repulsion - attraction, separation * ((6.0 * attraction - 12.0 * repulsion) * inv_r2))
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
