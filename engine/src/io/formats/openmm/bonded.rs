//! The bonded forces of an OpenMM `System`.
//!
//! A System does not say which harmonic bonds are Urey–Bradley springs, or which periodic torsions are
//! impropers. Both follow from the other terms, so they are sorted out once all forces have been read.

use std::collections::{HashMap, HashSet};
use std::f64::consts::FRAC_PI_2;

use super::xml::Element;
use crate::base::diagnostic::Diagnostic;
use crate::io::formats::force_field::TermCollector;
use crate::md::forces::bonded::cmap::MAX_CMAP_SIZE;
use crate::md::topology::{BondedKind, BondedStyle, CosineTerm};

/// The energies that OpenMM's force fields and readers give harmonic impropers. The first does not wrap the
/// difference of the angles. The others end in a value of π.
const IMPROPER: &str = "k*(theta-theta0)^2";
const WRAPPED_IMPROPERS: [&str; 2] = [
    "k*min(dtheta,2*pi-dtheta)^2;dtheta=abs(theta-theta0);pi=3.14159",
    "k*dtheta_torus^2;dtheta_torus=dtheta-floor(dtheta/(2*pi)+0.5)*(2*pi);dtheta=theta-theta0;pi=3.14159",
];

#[derive(Default)]
pub(super) struct BondedForces {
    /// Each harmonic bond's atoms, k and length.
    springs: Vec<([u32; 2], f64, f64)>,
    torsions: Vec<([u32; 4], CosineTerm)>,
}

impl BondedForces {
    /// Reads a force of a system of `count` particles. Returns false if it is not a bonded one.
    pub(super) fn read(
        &mut self,
        force: &Element,
        count: usize,
        terms: &mut TermCollector,
    ) -> Result<bool, Diagnostic> {
        match force.get("type").unwrap_or("") {
            "HarmonicBondForce" => {
                for bond in force.list("Bonds") {
                    self.springs.push((bond.particles(count)?, bond.number("k")?, bond.number("d")?));
                }
            }
            "HarmonicAngleForce" => {
                for angle in force.list("Angles") {
                    let style =
                        BondedStyle::HarmonicAngle { k: angle.number("k")?, angle: angle.number("a")? };
                    terms.add(BondedKind::Angle, &angle.particles::<3>(count)?, style);
                }
            }
            "PeriodicTorsionForce" => {
                for torsion in force.list("Torsions") {
                    let cosine = CosineTerm {
                        k: torsion.number("k")?,
                        n: torsion.index("periodicity", 1000)? as f64,
                        phase: torsion.number("phase")?,
                    };
                    self.torsions.push((torsion.particles(count)?, cosine));
                }
            }
            "RBTorsionForce" => {
                for torsion in force.list("Torsions") {
                    let mut coefficients = [0.0; 6];
                    for (power, coefficient) in coefficients.iter_mut().enumerate() {
                        *coefficient = torsion.number(&format!("c{power}"))?;
                    }
                    terms.add(
                        BondedKind::Dihedral,
                        &torsion.particles::<4>(count)?,
                        BondedStyle::RyckaertBellemans(coefficients),
                    );
                }
            }
            "CustomTorsionForce" => add_impropers(force, count, terms)?,
            "CMAPTorsionForce" => add_cmap(force, count, terms)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Adds the harmonic bonds and the periodic torsions. `bonds` are the constrained pairs, the lower atom
    /// first.
    pub(super) fn finish(self, mut bonds: HashSet<[u32; 2]>, terms: &mut TermCollector) {
        let ordered = |a: u32, b: u32| [a.min(b), a.max(b)];
        let mut middles = HashMap::new();
        let mut arms = HashSet::new();
        for (atoms, _) in terms.topology.typed_terms().filter(|term| term.1.kind == BondedKind::Angle) {
            middles.insert(ordered(atoms[0], atoms[2]), atoms[1]);
            arms.extend([ordered(atoms[0], atoms[1]), ordered(atoms[1], atoms[2])]);
        }
        for ([a, b], k, length) in self.springs {
            // The ends of an angle are bonded only in a ring of three, where they are also an arm of an
            // angle.
            match middles.get(&ordered(a, b)).filter(|_| !arms.contains(&ordered(a, b))) {
                Some(&middle) => terms.add(
                    BondedKind::Angle,
                    &[a, middle, b],
                    BondedStyle::CharmmAngle { k: 0.0, angle: 0.0, spring_k: k, length },
                ),
                // A spring along a constraint has no effect.
                None if terms.is_constrained([a, b]) => {}
                None => {
                    bonds.insert(ordered(a, b));
                    terms.add(BondedKind::Bond, &[a, b], BondedStyle::HarmonicBond { k, length });
                }
            }
        }
        for (atoms, cosine) in self.torsions.into_iter().filter(|(_, cosine)| cosine.k != 0.0) {
            if atoms.windows(2).all(|pair| bonds.contains(&ordered(pair[0], pair[1]))) {
                terms.add(BondedKind::Dihedral, &atoms, BondedStyle::PeriodicDihedral(vec![cosine]));
            } else {
                terms.add(BondedKind::Improper, &atoms, BondedStyle::PeriodicImproper(vec![cosine]));
            }
        }
    }
}

fn add_impropers(force: &Element, count: usize, terms: &mut TermCollector) -> Result<(), Diagnostic> {
    let expression = force.expression();
    let is_wrapped = WRAPPED_IMPROPERS.iter().any(|known| {
        expression.strip_prefix(known).is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit()))
    });
    for torsion in force.list("Torsions") {
        if !is_wrapped && expression != IMPROPER {
            return Err(force.unsupported());
        }
        let k = 2.0 * torsion.number(&force.parameter("PerTorsionParameters", "k")?)?;
        let angle = torsion.number(&force.parameter("PerTorsionParameters", "theta0")?)?;
        if !is_wrapped && angle.abs() > FRAC_PI_2 {
            return Err(torsion.error(
                "this improper's energy jumps at 180°, near its minimum",
                "create the System with a force whose difference of angles is wrapped",
            ));
        }
        terms.add(
            BondedKind::Improper,
            &torsion.particles::<4>(count)?,
            BondedStyle::HarmonicImproper { k, angle, is_unsigned: false },
        );
    }
    Ok(())
}

fn add_cmap(force: &Element, count: usize, terms: &mut TermCollector) -> Result<(), Diagnostic> {
    let mut type_indices = Vec::new();
    for map in force.list("Maps") {
        let size = map.index("size", MAX_CMAP_SIZE + 1)?;
        if size == 0 || size % 2 == 1 || map.children.len() != size * size {
            return Err(
                map.error("this CMAP does not have an even size and an energy for each point", "correct it")
            );
        }
        // OpenMM's angles start at 0, and its first angle varies fastest.
        let from_zero = |k: usize| (k + size / 2) % size;
        let energies = (0..size * size)
            .map(|k| map.children[from_zero(k / size) + size * from_zero(k % size)].number("e"));
        type_indices
            .push(terms.type_index(BondedKind::Cmap, BondedStyle::Cmap(energies.collect::<Result<_, _>>()?)));
    }
    for torsion in force.list("Torsions") {
        let atoms = torsion.named_particles(["a1", "a2", "a3", "a4", "b4"], count)?;
        if torsion.named_particles(["b1", "b2", "b3"], count)? != atoms[1..4] {
            return Err(torsion.error(
                "a CMAP term whose two torsions do not follow each other is not supported",
                "remove it",
            ));
        }
        terms.topology.add_term(&atoms, type_indices[torsion.index("map", type_indices.len())?]);
    }
    Ok(())
}
