//! Reads `[pair.coulomb]`: PME, reaction field, or damped shifted force (DSF).

use glam::DVec3;
use meniscus_kernels::layout::MAX_PME_EDGE;

use crate::base::diagnostic::Key;
use crate::base::units::{COULOMB, QuantityKind};
use crate::io::structure::{FileCoulomb, NonbondedSettings};
use crate::md::forces::electrostatics::{CoulombMethod, DEFAULT_DAMPING, Electrostatics, box_thickness};
use crate::md::model::{FillPlacement, MdModel};
use crate::scene::reader::{SceneReader, Section, Sign};
use crate::space::Domain;

pub(super) const KEYS: [&str; 6] = ["method", "cutoff", "permittivity", "tolerance", "dielectric", "alpha"];
const METHODS: [&str; 3] = ["pme", "reaction_field", "damped_shifted_force"];
const DEFAULT_TOLERANCE: f64 = 5e-4;
/// The allowed PME tolerances. Single precision cannot do better than the lower limit.
const TOLERANCES: std::ops::RangeInclusive<f64> = 1e-6..=1e-2;
/// The largest product of α and the cutoff for which the polynomial fit of the DSF potential is accurate.
const MAX_DAMPING: f64 = 4.0;

/// The contents of `[pair.coulomb]`, before the defaults that depend on the box are applied.
pub(super) struct CoulombInput<'a> {
    section: Section<'a>,
    method: Option<&'static str>,
    pub cutoff: Option<(f64, Key)>,
    /// Present with an imported topology.
    from_topology: Option<FileCoulomb>,
}

impl<'a> CoulombInput<'a> {
    pub(super) fn read(section: Section<'a>, from_topology: Option<NonbondedSettings>) -> Option<Self> {
        let method = section.optional("method", |method| method.choice(&METHODS.map(|name| (name, name))));
        let cutoff = section.optional("cutoff", |cutoff| Some((cutoff.length()?, cutoff.key.clone())));
        let from_topology = from_topology.map(|own| own.coulomb);
        if method?.is_none() && matches!(from_topology, Some(FileCoulomb::ReactionField)) {
            return section.reader.report_missing(
                section.key.join("method"),
                "the System has OpenMM's reaction field, which is not supported".into(),
                "set `pair.coulomb.method` to \"pme\"; or to \"reaction_field\", which also \
                 acts between excluded atoms, as GROMACS's does",
            );
        }
        Some(Self { method: method?, cutoff: cutoff?, section, from_topology })
    }

    /// Applies the defaults and checks the method against the box. `longest` is the longest cutoff of the
    /// other pair potentials, or zero if there are none.
    pub(super) fn finish(&self, domain: &Domain, longest: f64) -> Option<Electrostatics> {
        let section = &self.section;
        let units = self.section.reader.units.get();
        let given = |name, kind, sign| section.optional(name, |entry| entry.quantity(kind, sign));
        let cutoff =
            self.cutoff.as_ref().map(|given| given.0).or(Some(longest).filter(|&longest| longest > 0.0));
        let cutoff = cutoff.or_else(|| {
            section.require("cutoff", "give the real-space cutoff, such as \"1 nm\"").and(None)
        })?;
        let periodic_axes = (0..3).filter(|&axis| domain.is_periodic(axis)).count();
        let is_damped = periodic_axes < 3 && section.get("alpha").is_some();
        // A molecule from a topology in a vacuum feels the plain Coulomb force: a reaction field of
        // dielectric 1.
        let is_vacuum =
            self.from_topology.is_some() && periodic_axes == 0 && self.method.is_none() && !is_damped;
        let name = self.method.unwrap_or(
            METHODS[if is_vacuum {
                1
            } else if periodic_axes < 2 || is_damped {
                2
            } else {
                0
            }],
        );
        let usual_tolerance = match self.from_topology {
            Some(FileCoulomb::Pme { tolerance }) => tolerance.clamp(*TOLERANCES.start(), *TOLERANCES.end()),
            _ => DEFAULT_TOLERANCE,
        };
        for (method, key) in METHODS
            .into_iter()
            .zip(["tolerance", "dielectric", "alpha"])
            .filter(|(method, _)| *method != name)
        {
            section.forbid(&[key], &format!("unless `method` is \"{method}\", and here it is \"{name}\""));
        }
        let method = match name {
            "pme" if periodic_axes < 2 => {
                let help = "use \"damped_shifted_force\" or \"reaction_field\"";
                return section.get("method")?.reject(
                    "particle-mesh Ewald (PME) needs a box that is periodic along two or three axes",
                    help,
                );
            }
            "pme" => {
                match given("tolerance", QuantityKind::NUMBER, Sign::Positive)?.unwrap_or(usual_tolerance) {
                    tolerance if TOLERANCES.contains(&tolerance) => CoulombMethod::Pme { tolerance },
                    _ => {
                        return section
                            .get("tolerance")?
                            .reject("`tolerance` is out of range", "use 1e-6 to 0.01");
                    }
                }
            }
            "reaction_field" => CoulombMethod::ReactionField {
                dielectric: given("dielectric", QuantityKind::NUMBER, Sign::Positive)?
                    .unwrap_or(if is_vacuum { 1.0 } else { f64::INFINITY }),
            },
            _ => match given("alpha", QuantityKind::INVERSE_LENGTH, Sign::NotNegative)?
                .unwrap_or(DEFAULT_DAMPING / cutoff)
            {
                alpha if alpha * cutoff <= MAX_DAMPING => CoulombMethod::DampedShiftedForce { alpha },
                _ => {
                    let help = format!(
                        "use at most {}",
                        units.format_value(MAX_DAMPING / cutoff, QuantityKind::INVERSE_LENGTH)
                    );
                    return section
                        .get("alpha")?
                        .reject("`alpha` is too large: the force would vanish well inside the cutoff", help);
                }
            },
        };
        let coulomb_constant = units.scale(COULOMB)
            / given("permittivity", QuantityKind::NUMBER, Sign::Positive)?.unwrap_or(1.0);
        let electrostatics = Electrostatics {
            method,
            cutoff,
            coulomb_constant,
            is_vacuum: is_vacuum && section.get("dielectric").is_none(),
            is_explicit: self.method.is_some() || is_damped || is_vacuum,
        };
        match electrostatics.pme_grid_size(domain, box_thickness(domain)).into_iter().max() {
            Some(points) if points > MAX_PME_EDGE => section.reader.report(section.key.diagnostic(
                format!("the PME grid would have {points} points along an edge of the box, and the limit is {MAX_PME_EDGE}"),
                "lengthen `cutoff`, raise `tolerance`, or use `method = \"damped_shifted_force\"`",
            )),
            _ => Some(electrostatics),
        }
    }
}

/// Warns if a molecule in a vacuum is wider than the cutoff, where its user expects every pair to count.
pub(super) fn check_vacuum(reader: &SceneReader, model: &MdModel) -> Option<()> {
    let cutoff = model.electrostatics.filter(|own| own.is_vacuum)?.cutoff;
    let FillPlacement::ListedAtoms(listed) = &model.fills.first()?.placement else { return None };
    let farthest = |from: DVec3| {
        listed.positions.iter().copied().max_by(|a, b| a.distance(from).total_cmp(&b.distance(from)))
    };
    let end = farthest(*listed.positions.first()?)?;
    let width = farthest(end)?.distance(end);
    let [shown_width, shown_cutoff] = [width, cutoff].map(|length| model.units.format_length(length));
    (width > cutoff).then(|| {
        reader.note(format!(
            "the atoms span {shown_width}, but charges beyond the cutoff of {shown_cutoff} do \
         not interact: lengthen `pair.lennard_jones.cutoff`"
        ))
    })
}
