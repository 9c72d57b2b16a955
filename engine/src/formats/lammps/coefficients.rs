//! The bonded styles of LAMMPS that have a law here, as docs.lammps.org defines their coefficients.
//! Its harmonic K has no factor of a half, and its angles are in degrees.

use std::f64::consts::PI;

use crate::topology::{Cosine, Family, Law};

pub(crate) fn styles(family: Family) -> &'static [&'static str] {
    match family {
        Family::Bond => &["harmonic", "fene"],
        Family::Angle => &["harmonic"],
        Family::Dihedral => &["harmonic", "fourier", "opls", "charmm"],
    }
}

/// `None` if the numbers do not fit one of [`styles`].
pub(super) fn law(family: Family, style: &str, numbers: &[f64]) -> Option<Law> {
    let cosine = |k, n: f64, degrees: f64| {
        (n >= 0.0 && n.fract() == 0.0).then_some(Cosine { k, n, phase: degrees.to_radians() })
    };
    Some(match (family, style, numbers) {
        (Family::Bond, "harmonic", &[k, length]) if length >= 0.0 => Law::Harmonic { k: 2.0 * k, length },
        (Family::Bond, "fene", &[k, max_length, epsilon, sigma]) if max_length > 0.0 => {
            Law::Fene { k, max_length, epsilon, sigma }
        }
        (Family::Angle, "harmonic", &[k, degrees]) => Law::Bend { k: 2.0 * k, angle: degrees.to_radians() },
        (Family::Dihedral, "harmonic", &[k, sign @ (1.0 | -1.0), n]) => {
            Law::Periodic(vec![cosine(k, n, 90.0 - 90.0 * sign)?])
        }
        (Family::Dihedral, "charmm", &[k, n, degrees, 0.0]) => Law::Periodic(vec![cosine(k, n, degrees)?]),
        (Family::Dihedral, "charmm", [_, _, _, _]) => {
            Law::Lacking(Some("charmm with a weighting factor".into()))
        }
        (Family::Dihedral, "opls", all @ [_, _, _, _]) => {
            let terms = (1..).zip(all).map(|(n, k)| Cosine {
                k: k / 2.0,
                n: n.into(),
                phase: PI * f64::from(1 - n % 2),
            });
            Law::Periodic(terms.filter(|term| term.k != 0.0).collect())
        }
        (Family::Dihedral, "fourier", [count, rest @ ..])
            if 3.0 * count == rest.len() as f64 && count.fract() == 0.0 =>
        {
            Law::Periodic(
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

/// A style and its numbers. Constraints have none: LAMMPS leaves them to a fix.
pub(super) fn of(law: &Law) -> Option<(&'static str, Vec<f64>)> {
    let is_whole = |degrees: f64| (degrees - degrees.round()).abs() < 1e-9;
    Some(match *law {
        Law::Harmonic { k, length } => ("harmonic", vec![k / 2.0, length]),
        Law::Fene { k, max_length, epsilon, sigma } => ("fene", vec![k, max_length, epsilon, sigma]),
        Law::Bend { k, angle } => ("harmonic", vec![k / 2.0, angle.to_degrees()]),
        Law::Periodic(ref terms) if terms.is_empty() => ("charmm", vec![0.0; 4]),
        // Not every build has `fourier`.
        Law::Periodic(ref terms)
            if let [Cosine { k, n, phase }] = terms[..]
                && is_whole(phase.to_degrees()) =>
        {
            ("charmm", vec![k, n, phase.to_degrees().round(), 0.0])
        }
        Law::Periodic(ref terms) => {
            let each = terms.iter().flat_map(|term| [term.k, term.n, term.phase.to_degrees()]);
            ("fourier", [terms.len() as f64].into_iter().chain(each).collect())
        }
        Law::Rod { .. } | Law::Brace { .. } | Law::Lacking(_) => return None,
    })
}
