//! The bonded styles: what a scene or a file states, in the model's units. Each is a sum of the formulas
//! in `formulas.rs`.

use super::cmap;
use super::formulas::BondedFormula;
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
    /// A harmonic angle, plus a Urey–Bradley spring U = spring_k/2 (r − length)² between its two ends.
    CharmmAngle { k: f64, angle: f64, spring_k: f64, length: f64 },
    /// U = Σ Cₙ cosⁿ(φ − π), for n from 0 to 5.
    RyckaertBellemans([f64; 6]),
    /// The energy of `PeriodicDihedral`, reported as that of an improper.
    PeriodicImproper(Vec<CosineTerm>),
    /// U = k/2 (φ − angle)², with the difference taken between −π and π. If `is_unsigned`, as in LAMMPS, |φ|
    /// takes the place of φ.
    HarmonicImproper { k: f64, angle: f64, is_unsigned: bool },
    /// The energies of a correction map, in the order that `cmap.rs` gives.
    Cmap(Vec<f64>),
    /// Two atoms whose pair potential and Coulomb energy are scaled, and which have a Lennard-Jones energy
    /// c12/r¹² − c6/r⁶ of their own besides, without a cutoff. All four are zero for an exclusion.
    PairException { pair_scale: f64, coulomb_scale: f64, c12: f64, c6: f64 },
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
        let cosines = |terms: &[CosineTerm]| {
            terms.iter().map(|term| CosineTerm { k: term.k * energy, ..*term }).collect()
        };
        match *self {
            Self::HarmonicBond { k, length } => Self::HarmonicBond { k: k * spring, length: length * unit },
            Self::FeneBond { k, max_length, epsilon, sigma } => Self::FeneBond {
                k: k * spring,
                max_length: max_length * unit,
                epsilon: epsilon * energy,
                sigma: sigma * unit,
            },
            Self::HarmonicAngle { k, angle } => Self::HarmonicAngle { k: k * energy, angle },
            Self::PeriodicDihedral(ref terms) => Self::PeriodicDihedral(cosines(terms)),
            Self::CharmmAngle { k, angle, spring_k, length } => {
                Self::CharmmAngle { k: k * energy, angle, spring_k: spring_k * spring, length: length * unit }
            }
            Self::RyckaertBellemans(coefficients) => {
                Self::RyckaertBellemans(coefficients.map(|c| c * energy))
            }
            Self::PeriodicImproper(ref terms) => Self::PeriodicImproper(cosines(terms)),
            Self::HarmonicImproper { k, angle, is_unsigned } => {
                Self::HarmonicImproper { k: k * energy, angle, is_unsigned }
            }
            Self::Cmap(ref energies) => Self::Cmap(energies.iter().map(|value| value * energy).collect()),
            Self::PairException { pair_scale, coulomb_scale, c12, c6 } => Self::PairException {
                pair_scale,
                coulomb_scale,
                c12: c12 * energy * unit.powi(12),
                c6: c6 * energy * unit.powi(6),
            },
            Self::BondConstraint { length } => Self::BondConstraint { length: length * unit },
            Self::AngleConstraint { .. } | Self::Unsupported(_) => self.clone(),
        }
    }

    /// The formulas that the back ends sum for this style, each with its parameters. A periodic dihedral has
    /// one for each cosine, and a constraint has none.
    pub(crate) fn formulas(&self) -> Vec<(BondedFormula, Vec<f64>)> {
        let cosines = |formula, terms: &[CosineTerm]| {
            terms.iter().map(|term| (formula, vec![term.k, term.n, term.phase])).collect()
        };
        match *self {
            Self::HarmonicBond { k, length } => vec![(BondedFormula::HarmonicBond, vec![k, length])],
            Self::FeneBond { k, max_length, epsilon, sigma } => {
                vec![(BondedFormula::FeneBond, vec![k, max_length * max_length, epsilon, sigma * sigma])]
            }
            Self::HarmonicAngle { k, angle } => vec![(BondedFormula::HarmonicAngle, vec![k, angle])],
            Self::PeriodicDihedral(ref terms) => cosines(BondedFormula::CosineDihedral, terms),
            Self::CharmmAngle { k, angle, spring_k, length } => {
                let both = [
                    (BondedFormula::HarmonicAngle, vec![k, angle]),
                    (BondedFormula::UreyBradley, vec![spring_k, length]),
                ];
                both.into_iter().filter(|(_, params)| params[0] != 0.0).collect()
            }
            Self::RyckaertBellemans(coefficients) => {
                vec![(BondedFormula::RyckaertBellemans, coefficients.into())]
            }
            Self::PeriodicImproper(ref terms) => cosines(BondedFormula::CosineImproper, terms),
            Self::HarmonicImproper { k, angle, is_unsigned } => {
                vec![(BondedFormula::HarmonicImproper, vec![k, angle, is_unsigned.into()])]
            }
            Self::Cmap(ref energies) => vec![(BondedFormula::Cmap, cmap::parameters(energies))],
            Self::PairException { c12: 0.0, c6: 0.0, .. } => Vec::new(),
            Self::PairException { c12, c6, .. } => vec![(BondedFormula::LjPair, vec![c12, c6])],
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

    /// The equilibrium length or angle; zero for other terms. For FENE it is the typical bond length of a
    /// Kremer-Grest melt.
    pub(crate) fn equilibrium_value(&self) -> f64 {
        match *self {
            Self::HarmonicBond { length, .. } | Self::BondConstraint { length } => length,
            Self::FeneBond { max_length, sigma: 0.0, .. } => 0.65 * max_length,
            Self::FeneBond { max_length, sigma, .. } => (0.97 * sigma).min(0.9 * max_length),
            Self::HarmonicAngle { angle, .. }
            | Self::CharmmAngle { angle, .. }
            | Self::AngleConstraint { angle } => angle,
            _ => 0.0,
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
        "CharmmAngle" => CharmmAngle { "k" => k: f64, "angle" => angle: f64, "spring_k" => spring_k: f64, "length" => length: f64 },
        "RyckaertBellemans" => RyckaertBellemans(coefficients: [f64; 6]),
        "PeriodicImproper" => PeriodicImproper(terms: Vec<SavedCosineTerm>),
        "HarmonicImproper" => HarmonicImproper { "k" => k: f64, "angle" => angle: f64, "is_unsigned" => is_unsigned: bool },
        "Cmap" => Cmap(energies: Vec<f64>),
        "PairException" => PairException { "pair_scale" => pair_scale: f64, "coulomb_scale" => coulomb_scale: f64, "c12" => c12: f64, "c6" => c6: f64 },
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
