//! Reads the bonded types (`[bond]`, `[angle]`, `[dihedral]`, `[improper]`) and `[topology]`, which holds the
//! 1-2, 1-3 and 1-4 scaling, `rigid_hydrogens` and `hydrogen_mass`.

use std::cell::Cell;
use std::f64::consts::PI;

use meniscus_kernels::layout::ConstraintCluster;

use super::hydrogen;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{one_of, quoted, suggestion};
use crate::base::units::{QuantityKind, Units};
use crate::md::topology::{
    BondedKind, BondedStyle, BondedType, CosineTerm, LINEAR_TOLERANCE, MoleculeTemplate, SpecialScaling,
    Topology, cluster_members,
};
use crate::scene::reader::{Entry, Section, Sign};

const MAX_TYPES: usize = 10_000;
const MAX_COSINES: usize = 12;

/// One table such as `[bond.NAME]`.
struct DeclaredType<'a> {
    kind: BondedKind,
    name: &'a str,
    /// `None` if the table is invalid.
    style: Option<BondedStyle>,
    /// Whether a molecule or an imported file has looked it up.
    is_used: Cell<bool>,
}

/// The bond, angle and dihedral types that the scene declares, and the settings of `[topology]`.
pub(super) struct BondedTypes<'a> {
    /// In the order of the scene, bonds first.
    declared: Vec<DeclaredType<'a>>,
    pub scaling: SpecialScaling,
    rigid_hydrogens: bool,
    hydrogen_mass: Option<f64>,
    root: Section<'a>,
}

pub(super) fn read<'a>(root: &Section<'a>) -> BondedTypes<'a> {
    let mut declared = Vec::new();
    for kind in BondedKind::BASIC {
        let table = root.get(kind.name()).and_then(|entry| entry.table());
        let types = table.iter().flat_map(|table| table.at_most(MAX_TYPES));
        declared.extend(types.map(|(name, entry)| DeclaredType {
            kind,
            name,
            style: read_style(&entry, kind),
            is_used: Cell::new(false),
        }));
    }
    let section =
        root.section("topology", &["pair_scale", "coulomb_scale", "rigid_hydrogens", "hydrogen_mass"]);
    let [pair, coulomb] =
        ["pair_scale", "coulomb_scale"].map(|name| section.optional(name, read_scaling).flatten());
    if root.reader.units.get() == Units::Reduced {
        section.forbid(
            &["rigid_hydrogens", "hydrogen_mass"],
            "in reduced units, where hydrogen cannot be identified by its mass",
        );
    }
    BondedTypes {
        declared,
        scaling: SpecialScaling { pair, coulomb },
        rigid_hydrogens: section.flag("rigid_hydrogens"),
        hydrogen_mass: section.optional("hydrogen_mass", read_hydrogen_mass).flatten(),
        root: root.clone(),
    }
}

fn read_hydrogen_mass(entry: &Entry) -> Option<f64> {
    let mass = entry.quantity(QuantityKind::MASS, Sign::Positive)?;
    if (1.0..=4.1).contains(&mass) {
        Some(mass)
    } else {
        entry.reject(
            "`hydrogen_mass` is out of range",
            "use 1 to 4 u; 1.5 u and 3 u are usual with a time step of 4 fs",
        )
    }
}

/// Reads the scale factors of 1-2, 1-3 and 1-4 pairs, like LAMMPS's `special_bonds`.
fn read_scaling(entry: &Entry) -> Option<[f64; 3]> {
    let scaling = entry.map_items(3, |factor| factor.quantity(QuantityKind::NUMBER, Sign::NotNegative))?;
    let help =
        "give the factors of 1-2, 1-3 and 1-4 pairs, as in LAMMPS's `special_bonds`, such as [0, 0, 0.5]";
    let scaling =
        <[f64; 3]>::try_from(scaling).ok().filter(|scaling| scaling.iter().all(|&factor| factor <= 1.0));
    scaling
        .or_else(|| entry.reject(format!("{} must be three scale factors from 0 to 1", entry.name()), help))
}

fn style_names(kind: BondedKind) -> &'static [&'static str] {
    match kind {
        BondedKind::Bond => &["harmonic", "fene", "rigid"],
        BondedKind::Angle => &["harmonic", "urey_bradley", "rigid"],
        BondedKind::Dihedral => &["periodic", "ryckaert_bellemans"],
        _ => &["harmonic", "periodic"],
    }
}

fn quantity(section: &Section, name: &str, kind: QuantityKind, sign: Sign) -> Option<f64> {
    section.require(name, &format!("give {}", kind.name))?.quantity(kind, sign)
}

/// Reads the style and the coefficients of one bonded type.
fn read_style(entry: &Entry, kind: BondedKind) -> Option<BondedStyle> {
    let all = entry.section(style_names(kind))?;
    let Some((style, given)) = all.at_most_one_of(style_names(kind)) else {
        let help = format!("add {}, with its parameters", one_of(style_names(kind)));
        return all
            .entries()
            .next()
            .is_none()
            .then(|| entry.reject(format!("{} has no style", entry.name()), help))?;
    };
    Some(match (kind, style) {
        (BondedKind::Bond, "harmonic") => {
            let coefficients = given.section(&["k", "length"])?;
            let k = quantity(&coefficients, "k", QuantityKind::STIFFNESS, Sign::NotNegative);
            let length = quantity(&coefficients, "length", QuantityKind::LENGTH, Sign::NotNegative);
            BondedStyle::HarmonicBond { k: k?, length: length? }
        }
        (BondedKind::Bond, "fene") => {
            let coefficients = given.section(&["k", "max_length", "epsilon", "sigma"])?;
            let k = quantity(&coefficients, "k", QuantityKind::STIFFNESS, Sign::Positive);
            let max_length = quantity(&coefficients, "max_length", QuantityKind::LENGTH, Sign::Positive);
            let epsilon = quantity(&coefficients, "epsilon", QuantityKind::ENERGY, Sign::NotNegative);
            let sigma = quantity(&coefficients, "sigma", QuantityKind::LENGTH, Sign::NotNegative);
            BondedStyle::FeneBond { k: k?, max_length: max_length?, epsilon: epsilon?, sigma: sigma? }
        }
        (BondedKind::Bond, _) => BondedStyle::BondConstraint {
            length: quantity(&given.section(&["length"])?, "length", QuantityKind::LENGTH, Sign::Positive)?,
        },
        (BondedKind::Angle, "harmonic") => {
            let coefficients = given.section(&["k", "angle"])?;
            let k = quantity(&coefficients, "k", QuantityKind::BENDING, Sign::NotNegative);
            let angle = read_angle(&coefficients, "angle", [0.0, PI]);
            BondedStyle::HarmonicAngle { k: k?, angle: angle? }
        }
        (BondedKind::Angle, "urey_bradley") => {
            let coefficients = given.section(&["k", "angle", "spring_k", "length"])?;
            let k = quantity(&coefficients, "k", QuantityKind::BENDING, Sign::NotNegative);
            let angle = read_angle(&coefficients, "angle", [0.0, PI]);
            let spring_k = quantity(&coefficients, "spring_k", QuantityKind::STIFFNESS, Sign::NotNegative);
            let length = quantity(&coefficients, "length", QuantityKind::LENGTH, Sign::NotNegative);
            BondedStyle::CharmmAngle { k: k?, angle: angle?, spring_k: spring_k?, length: length? }
        }
        (BondedKind::Angle, _) => {
            BondedStyle::AngleConstraint { angle: read_rigid_angle(&given.section(&["angle"])?)? }
        }
        (_, "ryckaert_bellemans") => {
            let mut coefficients =
                given.map_items(6, |coefficient| coefficient.quantity(QuantityKind::ENERGY, Sign::Any))?;
            coefficients.resize(6, 0.0);
            BondedStyle::RyckaertBellemans(coefficients.try_into().ok()?)
        }
        (_, "harmonic") => {
            let coefficients = given.section(&["k", "angle"])?;
            let k = quantity(&coefficients, "k", QuantityKind::BENDING, Sign::NotNegative);
            let angle = read_angle(&coefficients, "angle", [-PI, PI]);
            BondedStyle::HarmonicImproper { k: k?, angle: angle?, is_unsigned: false }
        }
        _ => {
            let cosines = if given.is_list() {
                given.map_items(MAX_COSINES, read_cosine)?
            } else {
                vec![read_cosine(&given)?]
            };
            if kind == BondedKind::Improper {
                BondedStyle::PeriodicImproper(cosines)
            } else {
                BondedStyle::PeriodicDihedral(cosines)
            }
        }
    })
}

/// Reads one term k (1 + cos(n φ − phase)) of a periodic dihedral.
fn read_cosine(entry: &Entry) -> Option<CosineTerm> {
    let coefficients = entry.section(&["k", "n", "phase"])?;
    let k = quantity(&coefficients, "k", QuantityKind::ENERGY, Sign::Any);
    let n = coefficients.require("n", "give the multiplicity, a whole number").and_then(|n| n.integer(0, 12));
    let phase = coefficients
        .get("phase")
        .map_or(Some(0.0), |_| read_angle(&coefficients, "phase", [-2.0 * PI, 2.0 * PI]));
    Some(CosineTerm { k: k?, n: n? as f64, phase: phase? })
}

/// Rejects angles close to 0° or 180°, where the constraint forces diverge. Exactly linear is allowed.
fn read_rigid_angle(section: &Section) -> Option<f64> {
    match read_angle(section, "angle", [0.0, PI])? {
        angle if angle >= PI - LINEAR_TOLERANCE => Some(PI),
        angle if (10.0..=170.0).contains(&angle.to_degrees().round()) => Some(angle),
        _ => section.get("angle")?.reject(
            "an angle this close to 0 or 180 deg cannot be constrained",
            "use 10 to 170 deg, or 180 deg for a linear molecule; or make the angle `harmonic`",
        ),
    }
}

fn read_angle(section: &Section, name: &str, [min, max]: [f64; 2]) -> Option<f64> {
    let entry = section.require(name, "give an angle, such as \"109.5 deg\"")?;
    let angle = entry.angle()?;
    if (min - 1e-4..=max + 1e-4).contains(&angle) {
        return Some(angle);
    }
    entry.reject(
        format!("`{name}` is out of range"),
        format!("use {:.0} to {:.0} deg", min.to_degrees(), max.to_degrees()),
    )
}

impl BondedTypes<'_> {
    /// Looks up a type and marks it as used. Returns `Some(None)` if it is declared but invalid.
    pub(super) fn get(&self, kind: BondedKind, name: &str) -> Option<Option<BondedType>> {
        let declared =
            self.declared.iter().find(|declared| declared.kind == kind && declared.name == name)?;
        declared.is_used.set(true);
        Some(declared.style.clone().map(|style| BondedType { kind, name: name.into(), style }))
    }

    /// Looks up a type, and reports at `entry` if there is none of that name.
    pub(super) fn find(&self, kind: BondedKind, name: &str, entry: &Entry) -> Option<BondedType> {
        self.get(kind, name).unwrap_or_else(|| {
            let names: Vec<_> = self
                .declared
                .iter()
                .filter(|declared| declared.kind == kind)
                .map(|declared| declared.name)
                .collect();
            let add = || format!("add a table {}", quoted(&format!("[{}.{name}]", kind.name())));
            entry.reject(
                format!("there is no {} type {}", kind.name(), quoted(name)),
                if names.is_empty() { add() } else { suggestion(name, &names) },
            )
        })
    }

    /// Warns of unused types, which may be misspelled attempts to override an imported file's coefficients.
    pub(super) fn note_unused(&self) {
        for DeclaredType { kind, name, .. } in self.declared.iter().filter(|declared| !declared.is_used.get())
        {
            self.root.reader.note(format!("no molecule uses the {} type {}", kind.name(), quoted(name)));
        }
    }

    /// Builds a molecule template, applying `rigid_hydrogens` and `hydrogen_mass`.
    /// `species` gives an atom's name and mass.
    pub(super) fn build_template<'s>(
        &self,
        mut topology: Topology,
        species: impl Fn(u32) -> (&'s str, f64),
    ) -> Result<MoleculeTemplate, Diagnostic> {
        let mass = |atom: u32| species(atom).1;
        let is_hydrogen = |atom, bonds| hydrogen::is_hydrogen(species(atom).0, mass(atom), bonds);
        if self.rigid_hydrogens && self.root.reader.is_from_first_release() {
            hydrogen::constrain(&mut topology, |atom, _| mass(atom) < hydrogen::FIRST_RELEASE_MAX_MASS);
        } else if self.rigid_hydrogens {
            hydrogen::constrain(&mut topology, is_hydrogen);
        }
        let mut masses: Vec<_> = (0..topology.charges.len() as u32).map(mass).collect();
        if let Some(hydrogen_mass) = self.hydrogen_mass {
            hydrogen::repartition(&topology, &mut masses, hydrogen_mass, is_hydrogen)?;
        }
        let template = MoleculeTemplate::new(topology, masses)?;
        for (center, cluster) in
            template.clusters.iter().filter(|cluster| cluster.1.shape == ConstraintCluster::BENT)
        {
            let masses: Vec<_> = cluster_members(*center, cluster).map(&mass).collect();
            if masses[1] != masses[2] {
                return Err(Diagnostic::new(
                    format!("the rigid angle at atom {} has end atoms of different masses", center + 1),
                    "give both end atoms the same mass",
                ));
            }
        }
        Ok(template)
    }
}
