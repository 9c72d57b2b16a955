//! An OpenMM `System`: its particles, virtual sites and constraints, and the dispatch on its forces.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::bonded::BondedForces;
use super::nonbonded::{Nonbonded, read_pairs};
use super::xml::{Document, Element};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::quoted;
use crate::io::formats::elements;
use crate::io::formats::force_field::{FileBarostat, ForceFieldFile, TermCollector, count_mismatch};
use crate::md::topology::SiteDefinition;

pub(in crate::io::formats) fn read(path: &Path, count: usize) -> Result<ForceFieldFile, Diagnostic> {
    let document = Document::read(path)?;
    let system = document.root(
        "System",
        "write the System with `XmlSerializer.serialize(system)`, as the manual's page on proteins shows",
    )?;
    let particles = system.list("Particles");
    if particles.len() != count {
        return Err(count_mismatch(|message| system.located(message), particles.len() as u64, count));
    }
    let masses: Vec<_> =
        particles.iter().map(|particle| particle.number("mass")).collect::<Result<_, _>>()?;
    let mut terms = TermCollector::default();
    for (atom, particle) in (0..).zip(particles) {
        if let Some(site) = particle.children.first() {
            terms.topology.sites.push(read_site(atom, site, count)?);
        }
    }
    let mut constrained = HashSet::new();
    for constraint in system.list("Constraints") {
        let [a, b] = constraint.particles(count)?;
        terms.constrain([a, b], constraint.number("d")?);
        constrained.insert([a.min(b), a.max(b)]);
    }

    let forces = system.list("Forces");
    let main = forces.iter().position(|force| force.get("type") == Some("NonbondedForce"));
    let mut nonbonded = main.map(|main| Nonbonded::read(&forces[main], count, &mut terms)).transpose()?;
    let mut bonded = BondedForces::default();
    let mut barostat = None;
    for (_, force) in forces.iter().enumerate().filter(|&(number, _)| Some(number) != main) {
        match (force.get("type").unwrap_or(""), &mut nonbonded) {
            _ if bonded.read(force, count, &mut terms)? => {}
            ("CustomNonbondedForce", Some(nonbonded)) => nonbonded.read_tables(force, count)?,
            ("CustomBondForce", _) => read_pairs(force, count, &mut terms)?,
            // The integrator conserves momentum, and the temperature leaves the center of mass out.
            ("CMMotionRemover", _) => {}
            ("MonteCarloBarostat", _) => {
                barostat = Some(FileBarostat {
                    pressure_in_bar: force.number("pressure")?,
                    is_semi_isotropic: false,
                })
            }
            ("MonteCarloMembraneBarostat", _)
                if !["surfaceTension", "xymode", "zmode"].iter().any(|name| force.is_set(name)) =>
            {
                barostat = Some(FileBarostat {
                    pressure_in_bar: force.number("pressure")?,
                    is_semi_isotropic: true,
                });
            }
            _ => return Err(force.unsupported()),
        }
    }
    let nonbonded = nonbonded.ok_or_else(|| {
        system.error(
            "the System has no NonbondedForce",
            "create it from a force field with charges and Lennard-Jones",
        )
    })?;
    bonded.finish(constrained, &mut terms);

    let topology = terms.finish(&masses);
    let symbols = elements::from_masses(&masses, &topology);
    // A System has no atom types, so each is named by its element and a number: C1, C2, H1 and so on.
    let mut numbers = HashMap::new();
    let mut counts = HashMap::<&str, u32>::new();
    let mut names = Vec::new();
    let mut classes = Vec::new();
    let type_of = symbols.iter().zip(&nonbonded.lennard_jones.class_of).zip(&masses).map(
        |((&symbol, &class), &mass)| {
            let symbol = if mass == 0.0 {
                "M"
            } else if symbol.is_empty() {
                "X"
            } else {
                symbol
            };
            *numbers.entry((symbol, class)).or_insert_with(|| {
                names.push(format!(
                    "{symbol}{}",
                    counts.entry(symbol).and_modify(|count| *count += 1).or_insert(1)
                ));
                classes.push(class);
                names.len() as u32 - 1
            })
        },
    );
    let mut file = ForceFieldFile {
        type_of: type_of.collect(),
        masses,
        topology,
        barostat,
        is_periodic: Some(nonbonded.is_periodic),
        ..ForceFieldFile::default()
    };
    file.set_types(&names, nonbonded.settings, |a, b| {
        nonbonded.lennard_jones.coefficients(classes[a], classes[b])
    })
    .map_err(|error| system.error(error.message, &error.help))?;
    Ok(file)
}

fn read_site(atom: u32, site: &Element, count: usize) -> Result<SiteDefinition, Diagnostic> {
    let unsupported = || {
        site.error(
            format!("this virtual site, a {}, is not supported", quoted(site.name())),
            "the supported ones are averages of two or three particles, out-of-plane sites, \
             and local sites that lie on their x axis from their first particle",
        )
    };
    let parents = match site.get("p3") {
        _ if site.get("p4").is_some() => return Err(unsupported()),
        Some(_) => site.particles::<3>(count)?,
        None => site.particles::<2>(count).map(|[first, second]| [first, second, first])?,
    };
    let number = |name: &str| site.get(name).map_or(Ok(0.0), |_| site.number(name));
    let three =
        |names: [&str; 3]| Ok::<_, Diagnostic>([number(names[0])?, number(names[1])?, number(names[2])?]);
    let (weights, distance) = match site.name() {
        "TwoParticleAverageSite" | "ThreeParticleAverageSite" => match three(["w1", "w2", "w3"])? {
            [first, second, third] if (first + second + third - 1.0).abs() < 1e-5 => {
                ([second, third, 0.0], 0.0)
            }
            _ => {
                return Err(site.error("the weights of this virtual site do not add up to 1", "correct them"));
            }
        },
        "OutOfPlaneSite" => (three(["w12", "w13", "wc"])?, 0.0),
        "LocalCoordinatesSite" => match (
            three(["wo1", "wo2", "wo3"])?,
            three(["wx1", "wx2", "wx3"])?,
            three(["pos1", "pos2", "pos3"])?,
        ) {
            ([1.0, 0.0, 0.0], [_, second, third], [x, y, z]) if x != 0.0 && y.hypot(z) < 1e-7 => {
                ([second, third, 0.0], x)
            }
            _ => return Err(unsupported()),
        },
        _ => return Err(unsupported()),
    };
    Ok(SiteDefinition { atom, parents, weights, distance })
}
