//! The nonbonded forces of an OpenMM `System`: its `NonbondedForce`, and the custom forces into which OpenMM
//! moves Lennard-Jones when a force field has NBFIX terms or geometric mixing.

use std::collections::{HashMap, HashSet};

use super::xml::Element;
use crate::base::diagnostic::Diagnostic;
use crate::io::formats::force_field::{TermCollector, from_sigma};
use crate::io::structure::{FileCoulomb, NonbondedSettings};

/// The values of `NonbondedForce`'s `method` from which on it is periodic, and is an Ewald sum.
const CUTOFF_PERIODIC: usize = 2;
const EWALD: usize = 3;
const LJPME: usize = 5;

/// The energies of Lennard-Jones from two tables, with the power that turns the first table into c12.
const TABLES: [(&str, i32); 3] = [
    ("acoef(type1,type2)/r^12-bcoef(type1,type2)/r^6", 1),
    ("(a/r6)^2-b/r6;r6=r^6;a=acoef(type1,type2);b=bcoef(type1,type2)", 2),
    ("(a/r6)^2-b/r6;r6=r2*r2*r2;r2=r^2;a=acoef(type1,type2);b=bcoef(type1,type2)", 2),
];
const PAIR_14: &str = "4*epsilon*((sigma/r)^12-(sigma/r)^6)";

/// The Lennard-Jones potential between classes of particles.
pub(super) struct LennardJones {
    pub class_of: Vec<usize>,
    rule: Rule,
}

enum Rule {
    /// The σ and ε of each class, which mix by the Lorentz–Berthelot rule.
    Mixed(Vec<[f64; 2]>),
    /// The c12 and c6 of each ordered pair of `size` classes.
    Tabulated { size: usize, coefficients: Vec<[f64; 2]> },
}

impl LennardJones {
    pub(super) fn coefficients(&self, a: usize, b: usize) -> [f64; 2] {
        match &self.rule {
            Rule::Mixed(all) => from_sigma((all[a][0] + all[b][0]) / 2.0, (all[a][1] * all[b][1]).sqrt()),
            Rule::Tabulated { size, coefficients } => coefficients[a * size + b],
        }
    }
}

pub(super) struct Nonbonded {
    pub lennard_jones: LennardJones,
    pub settings: NonbondedSettings,
    pub is_periodic: bool,
    exclusions: HashSet<[u32; 2]>,
}

fn ordered([a, b]: [u32; 2]) -> [u32; 2] {
    [a.min(b), a.max(b)]
}

fn particles<'a>(force: &'a Element<'a>, count: usize) -> Result<&'a [Element<'a>], Diagnostic> {
    let all = force.list("Particles");
    if all.len() == count {
        Ok(all)
    } else {
        Err(force.error(
            format!("this force has {} particles, but the System has {count}", all.len()),
            "write the file again",
        ))
    }
}

fn switch_distance(force: &Element) -> Result<Option<f64>, Diagnostic> {
    force.is_set("useSwitchingFunction").then(|| force.number("switchingDistance")).transpose()
}

impl Nonbonded {
    /// Reads a `NonbondedForce`. Its charges and exceptions go to `terms`.
    pub(super) fn read(force: &Element, count: usize, terms: &mut TermCollector) -> Result<Self, Diagnostic> {
        let method = force.index("method", LJPME + 1)?;
        let lacking = [
            (method == LJPME, "LJPME, the Ewald sum of dispersion,"),
            (
                !force.list("ParticleOffsets").is_empty() || !force.list("ExceptionOffsets").is_empty(),
                "a parameter offset",
            ),
            (force.get("includeDirectSpace") == Some("0"), "a NonbondedForce without its direct space"),
        ];
        if let Some((_, what)) = lacking.iter().find(|(is_used, _)| *is_used) {
            return Err(force.error(
                format!("{what} is not supported"),
                "create the System with `nonbondedMethod=PME`, and without alchemical changes",
            ));
        }

        let mut classes = Vec::new();
        let mut numbers = HashMap::new();
        let mut class_of = Vec::new();
        for particle in particles(force, count)? {
            terms.topology.charges.push(particle.number("q")?);
            let epsilon = particle.number("eps")?;
            let own = [if epsilon == 0.0 { 0.0 } else { particle.number("sig")? }, epsilon];
            class_of.push(*numbers.entry(own.map(f64::to_bits)).or_insert_with(|| {
                classes.push(own);
                classes.len() - 1
            }));
        }

        let mut exclusions = HashSet::new();
        for exception in force.list("Exceptions") {
            let atoms = exception.particles::<2>(count)?;
            let product: f64 = atoms.iter().map(|&atom| terms.topology.charges[atom as usize]).product();
            let coulomb_scale = match exception.number("q")? {
                0.0 => 0.0,
                // Rounding lets the pairs with the same scale share a type.
                own if product != 0.0 => (own / product * 1e9).round() / 1e9,
                _ => {
                    return Err(exception.error(
                        "an exception with a charge product between uncharged particles is not supported",
                        "correct it",
                    ));
                }
            };
            terms.exclude(atoms);
            terms.add_pair(
                atoms,
                coulomb_scale,
                from_sigma(exception.number("sig")?, exception.number("eps")?),
            );
            exclusions.insert(ordered(atoms));
        }

        let settings = NonbondedSettings {
            cutoff: (method > 0).then(|| force.number("cutoff")).transpose()?,
            switch_distance: if method > 0 { switch_distance(force)? } else { None },
            tail: Some(method >= CUTOFF_PERIODIC && force.is_set("dispersionCorrection")),
            coulomb: match method {
                0 => FileCoulomb::Unstated,
                EWALD.. => FileCoulomb::Pme { tolerance: force.number("ewaldTolerance")? },
                _ => FileCoulomb::ReactionField,
            },
        };
        Ok(Self {
            lennard_jones: LennardJones { class_of, rule: Rule::Mixed(classes) },
            settings,
            is_periodic: method >= CUTOFF_PERIODIC,
            exclusions,
        })
    }

    /// Reads a `CustomNonbondedForce` that holds all Lennard-Jones in two tables, by pair of particle types.
    pub(super) fn read_tables(&mut self, force: &Element, count: usize) -> Result<(), Diagnostic> {
        let expression = force.expression();
        let is_only_one = matches!(&self.lennard_jones.rule, Rule::Mixed(all) if all.iter().all(|&[_, epsilon]| epsilon == 0.0));
        let known = TABLES
            .iter()
            .find(|known| known.0 == expression)
            .filter(|_| is_only_one && force.list("InteractionGroups").is_empty());
        let &(_, power) = known.ok_or_else(|| force.unsupported())?;
        let table = |name| {
            let function = force.list("Functions").iter().find(|function| {
                function.get("name") == Some(name) && function.get("type") == Some("Discrete2DFunction")
            });
            function
                .ok_or_else(|| force.unsupported())?
                .list("Values")
                .iter()
                .map(|value| value.number("v"))
                .collect::<Result<Vec<_>, _>>()
        };
        let [repulsions, attractions] = [table("acoef")?, table("bcoef")?];
        let size = repulsions.len().isqrt();
        let coefficients: Vec<_> =
            repulsions.iter().zip(&attractions).map(|(a, &b)| [a.powi(power), b]).collect();
        let is_symmetric = |k: usize| coefficients[k] == coefficients[k % size * size + k / size];
        if [repulsions.len(), attractions.len()] != [size * size; 2] || !(0..size * size).all(is_symmetric) {
            return Err(force.error(
                "this force's two tables are not square and symmetric, or differ in size",
                "write the file again",
            ));
        }

        let attribute = force.parameter("PerParticleParameters", "type")?;
        let class_of = particles(force, count)?
            .iter()
            .map(|particle| particle.index(&attribute, size))
            .collect::<Result<_, _>>()?;
        let exclusions =
            force.list("Exclusions").iter().map(|exclusion| exclusion.particles(count).map(ordered));
        let cutoff = force.is_set("method").then(|| force.number("cutoff")).transpose()?;
        if exclusions.collect::<Result<HashSet<_>, _>>()? != self.exclusions || cutoff != self.settings.cutoff
        {
            return Err(force.error(
                "this force has other exclusions or another cutoff than the NonbondedForce, \
                 which is not supported",
                "give both the same",
            ));
        }
        self.lennard_jones = LennardJones { class_of, rule: Rule::Tabulated { size, coefficients } };
        self.settings.switch_distance = if cutoff.is_some() { switch_distance(force)? } else { None };
        self.settings.tail = Some(self.is_periodic && force.is_set("useLongRangeCorrection"));
        Ok(())
    }
}

/// Reads a `CustomBondForce` that holds the Lennard-Jones of the 1-4 pairs.
pub(super) fn read_pairs(force: &Element, count: usize, terms: &mut TermCollector) -> Result<(), Diagnostic> {
    for pair in force.list("Bonds") {
        if force.expression() != PAIR_14 {
            return Err(force.unsupported());
        }
        let value = |name| pair.number(&force.parameter("PerBondParameters", name)?);
        terms.add_pair(pair.particles(count)?, 0.0, from_sigma(value("sigma")?, value("epsilon")?));
    }
    Ok(())
}
