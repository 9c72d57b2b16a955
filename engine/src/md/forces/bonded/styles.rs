//! The bonded styles, and the formulas that compute them. CUDA twins: `kernels/cuda/md/bonded_styles.cuh`.
//!
//! A [`BondedStyle`] is what a scene or a file states, in the model's units. A [`BondedFormula`] is what a
//! back end evaluates, with lengths in units of the longest cutoff. It may have any number of atoms and of
//! parameters.

use glam::DVec3;
use meniscus_kernels::layout::EnergyTerm;

use crate::io::checkpoint::form::{saved_enum, saved_struct};

/// The functional form of a bonded term, with its coefficients. Angles are in radians.
#[derive(Clone, Debug, PartialEq)]
pub enum BondedStyle {
    /// U = k/2 (r − length)².
    HarmonicBond { k: f64, length: f64 },
    /// U = −k/2 R² ln(1 − r²/R²) with R = `max_length`, plus the repulsive (WCA) part of Lennard-Jones.
    FeneBond { k: f64, max_length: f64, epsilon: f64, sigma: f64 },
    /// U = k/2 (θ − angle)².
    HarmonicAngle { k: f64, angle: f64 },
    /// U = Σ k (1 + cos(n φ − phase)), where φ is π for trans.
    PeriodicDihedral(Vec<CosineTerm>),
    /// A bond constrained to `length`.
    BondConstraint { length: f64 },
    /// An angle constrained to `angle`. Both of its bonds must be constrained too.
    AngleConstraint { angle: f64 },
    /// A type from an imported file that has no usable coefficients, with the file's name for its style, if
    /// any. A checked model never contains one.
    Unsupported(Option<String>),
}

/// One term k (1 + cos(n φ − phase)) of a periodic dihedral.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CosineTerm {
    pub k: f64,
    pub n: f64,
    pub phase: f64,
}

impl BondedStyle {
    /// Converts the coefficients to other units. `unit` and `energy` are the present units of length and
    /// energy, expressed in the new ones.
    pub(crate) fn converted(&self, unit: f64, energy: f64) -> Self {
        let spring = energy / (unit * unit);
        match *self {
            Self::HarmonicBond { k, length } => Self::HarmonicBond { k: k * spring, length: length * unit },
            Self::FeneBond { k, max_length, epsilon, sigma } => Self::FeneBond {
                k: k * spring,
                max_length: max_length * unit,
                epsilon: epsilon * energy,
                sigma: sigma * unit,
            },
            Self::HarmonicAngle { k, angle } => Self::HarmonicAngle { k: k * energy, angle },
            Self::PeriodicDihedral(ref terms) => Self::PeriodicDihedral(
                terms.iter().map(|term| CosineTerm { k: term.k * energy, ..*term }).collect(),
            ),
            Self::BondConstraint { length } => Self::BondConstraint { length: length * unit },
            Self::AngleConstraint { .. } | Self::Unsupported(_) => self.clone(),
        }
    }

    /// The formulas that the back ends sum for this style, each with its parameters. A periodic dihedral has
    /// one for each cosine, and a constraint has none.
    pub(crate) fn formulas(&self) -> Vec<(BondedFormula, Vec<f64>)> {
        match *self {
            Self::HarmonicBond { k, length } => vec![(BondedFormula::HarmonicBond, vec![k, length])],
            Self::FeneBond { k, max_length, epsilon, sigma } => {
                vec![(BondedFormula::FeneBond, vec![k, max_length * max_length, epsilon, sigma * sigma])]
            }
            Self::HarmonicAngle { k, angle } => vec![(BondedFormula::HarmonicAngle, vec![k, angle])],
            Self::PeriodicDihedral(ref terms) => terms
                .iter()
                .map(|term| (BondedFormula::CosineDihedral, vec![term.k, term.n, term.phase]))
                .collect(),
            Self::BondConstraint { .. } | Self::AngleConstraint { .. } | Self::Unsupported(_) => Vec::new(),
        }
    }

    /// The approximate spring constant of a flexible bond at its equilibrium length; zero for other styles.
    pub(crate) fn stiffness(&self) -> f64 {
        match *self {
            Self::HarmonicBond { k, .. } => k,
            Self::FeneBond { k, .. } => 30.0 * k,
            _ => 0.0,
        }
    }

    /// The equilibrium length or angle; zero for dihedrals. For FENE it is the typical bond length of a
    /// Kremer-Grest melt.
    pub(crate) fn equilibrium_value(&self) -> f64 {
        match *self {
            Self::HarmonicBond { length, .. } | Self::BondConstraint { length } => length,
            Self::FeneBond { max_length, sigma: 0.0, .. } => 0.65 * max_length,
            Self::FeneBond { max_length, sigma, .. } => (0.97 * sigma).min(0.9 * max_length),
            Self::HarmonicAngle { angle, .. } | Self::AngleConstraint { angle } => angle,
            Self::PeriodicDihedral(_) | Self::Unsupported(_) => 0.0,
        }
    }
}

// The styles as a checkpoint stores them.

saved_enum! {
    pub(crate) enum SavedBondedStyle for BondedStyle {
        "Harmonic" => HarmonicBond { "k" => k: f64, "length" => length: f64 },
        "Fene" => FeneBond {
            "k" => k: f64, "max_length" => max_length: f64, "epsilon" => epsilon: f64, "sigma" => sigma: f64
        },
        "Bend" => HarmonicAngle { "k" => k: f64, "angle" => angle: f64 },
        "Periodic" => PeriodicDihedral(terms: Vec<SavedCosineTerm>),
        "Rod" => BondConstraint { "length" => length: f64 },
        "Brace" => AngleConstraint { "angle" => angle: f64 },
        "Lacking" => Unsupported(style: Option<String>),
    }
}

saved_struct! {
    pub(crate) struct SavedCosineTerm for CosineTerm {
        "k" => k: f64,
        "n" => n: f64,
        "phase" => phase: f64,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BondedFormula {
    HarmonicBond,
    FeneBond,
    HarmonicAngle,
    CosineDihedral,
}

/// The energy of a whole term, and its force on one of its atoms.
#[derive(Clone, Copy, Default)]
pub(crate) struct TermForce {
    pub energy: f64,
    pub force: DVec3,
}

impl BondedFormula {
    /// In the order in which they are summed.
    pub(crate) const ALL: &[Self] =
        &[Self::HarmonicBond, Self::FeneBond, Self::HarmonicAngle, Self::CosineDihedral];

    /// How many atoms a term has, and the name under which its energy is reported.
    pub(crate) fn atoms_and_energy(self) -> (usize, EnergyTerm) {
        match self {
            Self::HarmonicBond | Self::FeneBond => (2, EnergyTerm::Bond),
            Self::HarmonicAngle => (3, EnergyTerm::Angle),
            Self::CosineDihedral => (4, EnergyTerm::Proper),
        }
    }

    /// Evaluates a term whose atoms are `at` these positions, for its atom number `own`. In a two-atom term
    /// that is always atom 0, which is at the origin. `params` starts with those of
    /// [`BondedStyle::formulas`].
    #[inline(always)]
    pub(crate) fn force<const MEASURED: bool>(self, at: &[DVec3], own: usize, params: &[f32]) -> TermForce {
        match self {
            Self::HarmonicBond => harmonic_bond(at[1], first(params)),
            Self::FeneBond => fene_bond::<MEASURED>(at[1], first(params)),
            Self::HarmonicAngle => harmonic_angle(at, own, first(params)),
            Self::CosineDihedral => cosine_dihedral(at, own, first(params)),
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

/// One cosine of a periodic dihedral. The derivatives are those of Blondel and Karplus 1996, J. Comput.
/// Chem. 17, 1132.
fn cosine_dihedral(at: &[DVec3], own: usize, [k, multiplicity, phase]: [f64; 3]) -> TermForce {
    let (b1, b2, b3) = (at[1] - at[0], at[2] - at[1], at[3] - at[2]);
    let (m, n) = (b1.cross(b2), b2.cross(b3));
    let axis = b2.length();
    let (sine, cosine) = (multiplicity * (axis * b1.dot(n)).atan2(m.dot(n)) - phase).sin_cos();
    let torque = k * multiplicity * sine * axis;
    let first = m * (-torque / m.length_squared().max(1e-20));
    let last = n * (torque / n.length_squared().max(1e-20));
    let lever = (first * b1.dot(b2) - last * b3.dot(b2)) / (axis * axis);
    TermForce { energy: k * (1.0 + cosine), force: [first, -first - lever, lever - last, last][own] }
}

#[cfg(test)]
mod tests {
    use super::BondedFormula;

    #[test]
    fn cuda_has_the_same_formulas_in_the_same_order() {
        let source = include_str!("../../../../../kernels/cuda/md/bonded_styles.cuh");
        let names: Vec<_> = BondedFormula::ALL.iter().map(|formula| format!("{formula:?}")).collect();
        assert!(source.contains(&format!("BondedStyles = StyleList<{}>;", names.join(", "))));
        for (formula, name) in BondedFormula::ALL.iter().zip(names) {
            let (atoms, energy) = formula.atoms_and_energy();
            let energy = format!("{energy:?}").to_uppercase();
            let opening =
                format!("struct {name} {{\n    static constexpr u32 ATOMS = {atoms}, ENERGY = {energy};");
            assert!(source.contains(&opening), "the CUDA source lacks:\n{opening}");
        }
    }
}
