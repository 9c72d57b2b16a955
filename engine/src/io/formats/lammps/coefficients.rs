//! Converts between LAMMPS bonded styles and our bonded potentials, as docs.lammps.org defines the
//! coefficients. LAMMPS's harmonic K includes the factor of one half, and its angles are in degrees.

use std::f64::consts::PI;

use crate::md::topology::{BondedKind, BondedStyle, CosineTerm};

/// The harmonic K written for a constrained bond: that of flexible TIP3P water, in `real` units. It has no
/// effect, because `fix shake` holds the bond at the length on its line, where the energy is zero.
const CONSTRAINED_BOND_K: f64 = 450.0;
/// The same for a constrained angle.
const CONSTRAINED_ANGLE_K: f64 = 55.0;

/// Strips an accelerator suffix such as `/omp`, which does not change a style's coefficients.
pub(super) fn without_accelerator(style: &str) -> &str {
    ["/omp", "/kk", "/intel", "/gpu", "/opt"]
        .iter()
        .find_map(|suffix| style.strip_suffix(suffix))
        .unwrap_or(style)
}

/// Infers the style of a `Coeffs` section whose heading names none.
/// Returns `None` unless all `rows` fit exactly one of the common styles.
pub(super) fn infer_style(kind: BondedKind, rows: &[&[f64]]) -> Option<&'static str> {
    let is_integer = |number: f64| number.fract() == 0.0;
    let all_fit =
        |style: &str| !rows.is_empty() && rows.iter().all(|row| potential(kind, style, row).is_some());
    // A `class2` bond also has four numbers, but they start with its length and the third is negative.
    let is_fene = |row: &&[f64]| matches!(**row, [k, longest, epsilon, sigma] if k > longest && longest > sigma && epsilon >= 0.0);
    let is_charmm = |row: &&[f64]| matches!(**row, [_, n, phase, weight] if n >= 0.0 && is_integer(n) && is_integer(phase) && (0.0..=1.0).contains(&weight));
    match kind {
        _ if all_fit("harmonic") => Some("harmonic"),
        BondedKind::Improper => all_fit("cvff").then_some("cvff"),
        BondedKind::Cmap | BondedKind::Pair => None,
        BondedKind::Bond => (all_fit("fene") && rows.iter().all(is_fene)).then_some("fene"),
        // A `class2` angle also has four numbers, but they start with its angle.
        BondedKind::Angle => (all_fit("charmm")
            && rows.iter().all(|row| {
                (45.0..=180.0).contains(&row[1]) && row[2] >= 0.0 && (0.0..5.0).contains(&row[3])
            }))
        .then_some("charmm"),
        // With one term on each line, `fourier` has four numbers, like `opls` and `charmm`, so it
        // is ambiguous.
        BondedKind::Dihedral if all_fit("fourier") => {
            rows.iter().any(|row| row.len() > 4).then_some("fourier")
        }
        BondedKind::Dihedral if rows.iter().all(is_charmm) => {
            rows.iter().any(|row| row[2].abs() >= 60.0).then_some("charmm")
        }
        BondedKind::Dihedral => all_fit("opls").then_some("opls"),
    }
}

/// The LAMMPS styles that can be imported for a kind of bonded term.
pub(crate) fn styles(kind: BondedKind) -> &'static [&'static str] {
    match kind {
        BondedKind::Bond => &["harmonic", "fene"],
        BondedKind::Angle => &["harmonic", "charmm"],
        BondedKind::Dihedral => &["harmonic", "fourier", "opls", "charmm", "charmmfsw", "multi/harmonic"],
        BondedKind::Improper => &["harmonic", "cvff"],
        BondedKind::Cmap | BondedKind::Pair => &[],
    }
}

/// The potential that a line of coefficients describes, or `None` if it does not fit one of [`styles`].
pub(super) fn potential(kind: BondedKind, style: &str, numbers: &[f64]) -> Option<BondedStyle> {
    let cosine = |k, n: f64, degrees: f64| {
        (n >= 0.0 && n.fract() == 0.0).then_some(CosineTerm { k, n, phase: degrees.to_radians() })
    };
    Some(match (kind, style, numbers) {
        (BondedKind::Bond, "harmonic", &[k, length]) if length >= 0.0 => {
            BondedStyle::HarmonicBond { k: 2.0 * k, length }
        }
        (BondedKind::Bond, "fene", &[k, max_length, epsilon, sigma]) if max_length > 0.0 => {
            BondedStyle::FeneBond { k, max_length, epsilon, sigma }
        }
        (BondedKind::Angle, "harmonic", &[k, degrees]) => {
            BondedStyle::HarmonicAngle { k: 2.0 * k, angle: degrees.to_radians() }
        }
        (BondedKind::Dihedral, "harmonic", &[k, sign @ (1.0 | -1.0), n]) => {
            BondedStyle::PeriodicDihedral(vec![cosine(k, n, 90.0 - 90.0 * sign)?])
        }
        // The last number is the weight of the 1-4 pair, which `charmm_weight` reads.
        (BondedKind::Dihedral, "charmm" | "charmmfsw", &[k, n, degrees, 0.0..=1.0]) => {
            BondedStyle::PeriodicDihedral(vec![cosine(k, n, degrees)?])
        }
        (BondedKind::Dihedral, "multi/harmonic", &[a, b, c, d, e]) => {
            BondedStyle::RyckaertBellemans([a, -b, c, -d, e, 0.0])
        }
        (BondedKind::Angle, "charmm", &[k, degrees, 0.0, _]) => {
            BondedStyle::HarmonicAngle { k: 2.0 * k, angle: degrees.to_radians() }
        }
        (BondedKind::Angle, "charmm", &[k, degrees, spring_k, length]) => BondedStyle::CharmmAngle {
            k: 2.0 * k,
            angle: degrees.to_radians(),
            spring_k: 2.0 * spring_k,
            length,
        },
        (BondedKind::Improper, "harmonic", &[k, degrees]) => {
            BondedStyle::HarmonicImproper { k: 2.0 * k, angle: degrees.to_radians(), is_unsigned: true }
        }
        (BondedKind::Improper, "cvff", &[k, sign @ (1.0 | -1.0), n]) => {
            BondedStyle::PeriodicImproper(vec![cosine(k, n, 90.0 - 90.0 * sign)?])
        }
        (BondedKind::Dihedral, "opls", all @ [_, _, _, _]) => {
            let terms = (1..).zip(all).map(|(n, k)| CosineTerm {
                k: k / 2.0,
                n: n.into(),
                phase: PI * f64::from(1 - n % 2),
            });
            BondedStyle::PeriodicDihedral(terms.filter(|term| term.k != 0.0).collect())
        }
        (BondedKind::Dihedral, "fourier", [count, rest @ ..])
            if 3.0 * count == rest.len() as f64 && count.fract() == 0.0 =>
        {
            BondedStyle::PeriodicDihedral(
                rest.as_chunks()
                    .0
                    .iter()
                    .map(|&[k, n, degrees]| cosine(k, n, degrees))
                    .collect::<Option<_>>()?,
            )
        }
        _ => return None,
    })
}

/// The factor with which a dihedral adds the Lennard-Jones and Coulomb energies of its two ends.
pub(super) fn charmm_weight(kind: BondedKind, style: &str, numbers: &[f64]) -> f64 {
    match (kind, style, numbers) {
        (BondedKind::Dihedral, "charmm" | "charmmfsw", &[_, _, _, weight]) => weight,
        _ => 0.0,
    }
}

/// The LAMMPS style and coefficients of a potential. Returns `None` for an imported type without
/// coefficients, which a checked scene allows only if no atom uses it.
pub(super) fn from_potential(potential: &BondedStyle) -> Option<(&'static str, Vec<f64>)> {
    let is_integer = |degrees: f64| (degrees - degrees.round()).abs() < 1e-9;
    Some(match *potential {
        BondedStyle::HarmonicBond { k, length } => ("harmonic", vec![k / 2.0, length]),
        BondedStyle::FeneBond { k, max_length, epsilon, sigma } => {
            ("fene", vec![k, max_length, epsilon, sigma])
        }
        BondedStyle::HarmonicAngle { k, angle } => ("harmonic", vec![k / 2.0, angle.to_degrees()]),
        BondedStyle::PeriodicDihedral(ref terms) if terms.is_empty() => ("charmm", vec![0.0; 4]),
        // Prefer `charmm` where it fits, because not every build of LAMMPS has `fourier`.
        BondedStyle::PeriodicDihedral(ref terms)
            if let [CosineTerm { k, n, phase }] = terms[..]
                && is_integer(phase.to_degrees()) =>
        {
            ("charmm", vec![k, n, phase.to_degrees().round(), 0.0])
        }
        BondedStyle::PeriodicDihedral(ref terms) => {
            let each = terms.iter().flat_map(|term| [term.k, term.n, term.phase.to_degrees()]);
            ("fourier", [terms.len() as f64].into_iter().chain(each).collect())
        }
        BondedStyle::BondConstraint { length } => ("harmonic", vec![CONSTRAINED_BOND_K, length]),
        BondedStyle::AngleConstraint { angle } => ("harmonic", vec![CONSTRAINED_ANGLE_K, angle.to_degrees()]),
        BondedStyle::CharmmAngle { k, angle, spring_k, length } => {
            ("charmm", vec![k / 2.0, angle.to_degrees(), spring_k / 2.0, length])
        }
        // The powers of cos ψ are sums of cosines of its multiples.
        BondedStyle::RyckaertBellemans([a, b, c, d, e, f]) => {
            let amplitudes =
                [-(b + 0.75 * d + 0.625 * f), (c + e) / 2.0, -(d / 4.0 + 0.3125 * f), e / 8.0, -f / 16.0];
            let constant = (a + c / 2.0 + 0.375 * e - amplitudes.iter().sum::<f64>()) / 2.0;
            let terms =
                (0..).zip([constant].into_iter().chain(amplitudes)).flat_map(|(n, k)| [k, n.into(), 0.0]);
            ("fourier", [6.0].into_iter().chain(terms).collect())
        }
        BondedStyle::HarmonicImproper { k, angle, .. } => {
            ("harmonic", vec![k / 2.0, angle.to_degrees().abs()])
        }
        BondedStyle::PeriodicImproper(ref terms) => match terms[..] {
            [CosineTerm { k, n, phase }] if phase.sin().abs() < 1e-4 => {
                ("cvff", vec![k, phase.cos().round(), n])
            }
            _ => return None,
        },
        BondedStyle::Cmap(_) | BondedStyle::PairException { .. } | BondedStyle::Unsupported(_) => {
            return None;
        }
    })
}

/// Whether LAMMPS has a style with the energy of this one, if it is an improper.
pub(super) fn is_exact(potential: &BondedStyle) -> bool {
    match *potential {
        BondedStyle::HarmonicImproper { angle, is_unsigned, .. } => is_unsigned || angle.sin().abs() < 1e-4,
        BondedStyle::PeriodicImproper(_) => from_potential(potential).is_some(),
        _ => true,
    }
}
