//! Reads the `[[fill]]` tables of a molecular scene, which place atoms or molecules on a lattice,
//! at random, or at listed positions.

use glam::DVec3;

use super::lattices;
use super::molecules::MoleculeLibrary;
use super::species::SpeciesTable;
use crate::base::diagnostic::Key;

use crate::base::units::{Dimension, QuantityKind, Units};
use crate::io::formats::{self, ReadOptions};
use crate::io::structure_parts::bounding_box;
use crate::md::model::{FillAmount, FillPlacement, LatticeBlock, ListedAtoms, MdFill};
use crate::ranks::Ranks;
use crate::scene::reader::{Entry, MAX_MAGNITUDE, Section, Sign};
use crate::scene::regions;
use crate::space::voronoi::MAX_GRAINS;
use crate::space::{Lattice, Region};

const MAX_FILLS: usize = 1000;
const KEYS: [&str; 18] = [
    "species",
    "molecule",
    "lattice",
    "density",
    "lattice_constant",
    "cells",
    "offset",
    "orientation",
    "c_over_a",
    "vacancies",
    "grains",
    "count",
    "positions",
    "region",
    "min_distance",
    "temperature",
    "velocity",
    "frozen",
];

/// The keys that only a lattice has.
const LATTICE_KEYS: [&str; 7] =
    ["lattice_constant", "cells", "offset", "orientation", "c_over_a", "vacancies", "grains"];

type Mixture = Vec<(usize, f64)>;

/// The keys `temperature`, `velocity` and `frozen`, which fills and `[import]` share.
pub(super) struct InitialMotion {
    temperature: Option<f64>,
    drift: DVec3,
    frozen: bool,
}

impl InitialMotion {
    pub(super) fn read(section: &Section) -> Option<Self> {
        let temperature = section
            .optional("temperature", |entry| entry.quantity(QuantityKind::TEMPERATURE, Sign::NotNegative));
        let drift = section.optional("velocity", |entry| entry.vector(QuantityKind::VELOCITY));
        let frozen = section.flag("frozen");
        if frozen {
            section.forbid(&["velocity"], "for frozen particles");
        }
        Some(Self { temperature: temperature?, drift: drift?.unwrap_or_default(), frozen })
    }

    pub(super) fn into_fill(
        self,
        key: Key,
        mixture: Vec<(usize, f64)>,
        placement: FillPlacement,
        region: Region,
        min_distance: Option<f64>,
    ) -> MdFill {
        MdFill {
            key,
            mixture,
            placement,
            molecule: None,
            template: None,
            region,
            min_distance,
            temperature: self.temperature,
            drift: self.drift,
            frozen: self.frozen,
        }
    }
}

pub(super) fn read(
    root: &Section,
    species_table: &SpeciesTable,
    molecules: &MoleculeLibrary,
) -> Option<Vec<MdFill>> {
    Some(
        root.optional("fill", |fills| {
            fills.map_items(MAX_FILLS, |fill| read_fill(fill, species_table, molecules))
        })?
        .unwrap_or_default(),
    )
}

fn read_fill(entry: &Entry, species_table: &SpeciesTable, molecules: &MoleculeLibrary) -> Option<MdFill> {
    let section = entry.section(&KEYS)?;
    let definition = section.optional("molecule", |name| molecules.find(name));
    let atoms = definition.as_ref().and_then(Option::as_ref).map(|definition| &definition.molecule.species);
    let lattice = match section.get("positions") {
        Some(_) => Some(None),
        None => {
            let help = format!(
                "use {}, or give `positions`",
                lattices::fitting_names(entry.reader.dimensions.get())
            );
            section.require("lattice", &help).and_then(|entry| lattices::read(&section, &entry))
        }
    };
    let mut sublattices = Vec::new();
    let mixture = match section.at_most_one_of(&["species", "molecule"]) {
        Some(("species", list)) if list.is_list() => {
            sublattices = read_sublattices(&list, lattice.as_ref()?.as_ref(), species_table)?;
            let sites = lattice.iter().flatten().flat_map(|lattice| &lattice.basis);
            Some(overall_mixture(sites.map(|site| &sublattices[usize::from(site.sublattice)])))
        }
        Some(("species", one))
            if let Some(Some(lattice)) = &lattice
                && lattice.name != "custom"
                && lattice.sublattice_count() > 1 =>
        {
            one.reject(
                format!("`{}` has two sublattices", lattice.name),
                "give a species for each, as in [\"Ga\", \"As\"]",
            )
        }
        Some(("molecule", _)) => atoms.map(|atoms| {
            let count =
                |species: usize| atoms.iter().filter(|&&own| usize::from(own) == species).count() as f64;
            (0..species_table.decls.len())
                .map(|species| (species, count(species)))
                .filter(|component| component.1 > 0.0)
                .collect()
        }),
        None if species_table.decls.len() == 1 => Some(vec![(0, 1.0)]),
        _ => section
            .require(
                "species",
                "name a species, or give fractions: { A = 0.8, B = 0.2 }; or name a `molecule`",
            )
            .and_then(|species| read_mixture(&species, species_table)),
    };
    let mass = mixture.as_ref().and_then(|mixture: &Vec<_>| {
        let masses =
            mixture.iter().map(|&(species, fraction)| Some(fraction * species_table.decls[species].mass?));
        Some(
            masses.sum::<Option<f64>>()?
                / if atoms.is_some() { 1.0 } else { mixture.iter().map(|component| component.1).sum() },
        )
    });
    let placement = match section.get("positions") {
        Some(positions) => {
            section.forbid(
                &[&["lattice", "density", "count", "region", "min_distance"], &LATTICE_KEYS[..]].concat(),
                "together with `positions`",
            );
            read_positions(&positions).map(FillPlacement::ListedAtoms)
        }
        None => lattice.and_then(|lattice| read_placement(&section, lattice, sublattices, mass)),
    };
    if section.get("molecule").is_some() {
        section.forbid(&["vacancies", "grains"], "in a fill of molecules");
    }
    let region = section.optional("region", regions::read);
    let min_distance =
        section.optional("min_distance", |entry| entry.quantity(QuantityKind::LENGTH, Sign::NotNegative));
    let motion = InitialMotion::read(&section);
    let (molecule, template) =
        definition?.map(|definition| (definition.molecule, definition.template)).unzip();
    let fill = motion?.into_fill(
        section.key,
        mixture?,
        placement?,
        region?.unwrap_or(Region::EVERYWHERE),
        min_distance?,
    );
    Some(MdFill { molecule, template, ..fill })
}

/// Reads a list of points, or the path of a structure file whose first frame has them.
fn read_positions(entry: &Entry) -> Option<ListedAtoms> {
    let listed = |ranks: &Ranks, positions: Vec<DVec3>| ListedAtoms {
        bounds: Some(bounding_box(ranks, &positions)),
        positions,
        ..ListedAtoms::default()
    };
    if entry.as_text().is_none() {
        let positions = entry.map_items(usize::MAX, |position| position.vector(QuantityKind::LENGTH))?;
        return Some(listed(&Ranks::default(), positions));
    }
    let path = entry.path()?;
    let ranks = entry.reader.meet_ranks()?;
    let options = ReadOptions {
        ranks: ranks.clone(),
        accepts_unfinished: entry.reader.is_from_first_release(),
        ..ReadOptions::default()
    };
    let (format, structure) = entry.ok_or_reject(formats::read(&path, &options))?;
    let [length_unit, _] = format.units().map(|unit| entry.reader.units.get().scale(unit));
    let positions: Vec<_> = structure.positions.iter().map(|&position| position * length_unit).collect();
    if entry.reader.dimensions.get() == 2 && ranks.any(positions.iter().any(|position| position.z != 0.0)) {
        return entry
            .reject("the box is two-dimensional, and the file has a point with z ≠ 0", "make every z zero");
    }
    let (numbers, total) = ranks.number(positions.len());
    let far = positions.iter().position(|position| position.abs().max_element() > MAX_MAGNITUDE);
    if let Some((index, _)) = ranks.first(far.map(|index| numbers.start + index)) {
        return entry.reject(
            format!("point {} of the file is too far away", index + 1),
            "check the file and its units",
        );
    }
    let total = (!ranks.is_single()).then_some(total);
    Some(ListedAtoms { is_from_file: true, total, ..listed(ranks, positions) })
}

/// Reads a species name or a table of fractions. Returns species indices with their unnormalized fractions.
fn read_mixture(entry: &Entry, species_table: &SpeciesTable) -> Option<Vec<(usize, f64)>> {
    if !entry.is_table() {
        return Some(vec![(species_table.find(&entry.name_or_number()?, entry)?, 1.0)]);
    }
    let component = |(name, fraction): (&str, Entry)| {
        species_table.find(name, &fraction).zip(fraction.quantity(QuantityKind::NUMBER, Sign::NotNegative))
    };
    let mut components = entry
        .table()?
        .entries()
        .map(component)
        .collect::<Vec<_>>()
        .into_iter()
        .collect::<Option<Vec<_>>>()?;
    components.retain(|component| component.1 > 0.0);
    if components.is_empty() {
        entry.reject("no species has a fraction above zero", "write { A = 0.8, B = 0.2 }")
    } else {
        Some(components)
    }
}

/// Reads a list with a species or a mixture for each sublattice. The fractions of each add up to 1.
fn read_sublattices(
    list: &Entry,
    lattice: Option<&Lattice>,
    species_table: &SpeciesTable,
) -> Option<Vec<Mixture>> {
    let normalized = |mixture: Mixture| {
        let total: f64 = mixture.iter().map(|component| component.1).sum();
        mixture.into_iter().map(|(species, fraction)| (species, fraction / total)).collect()
    };
    let all = list.map_items(usize::MAX, |entry| read_mixture(entry, species_table).map(normalized))?;
    match lattice.map(Lattice::sublattice_count) {
        Some(count) if count == all.len() => Some(all),
        Some(count @ 2..) => list.reject(format!("the lattice needs {count} species, and this list has {}", all.len()), "give one for each sublattice, or for each site of your own basis"),
        _ => list.reject("a list of species needs a lattice with several sublattices", "use `zincblende`, `rocksalt` or your own basis; for a random alloy, give fractions: { A = 0.8, B = 0.2 }"),
    }
}

/// The sum of the mixtures of all sites of a unit cell.
fn overall_mixture<'a>(sites: impl Iterator<Item = &'a Mixture>) -> Mixture {
    let mut sums = std::collections::BTreeMap::new();
    sites.flatten().for_each(|&(species, fraction)| *sums.entry(species).or_default() += fraction);
    sums.into_iter().collect()
}

/// `mass` converts a mass density: it is the mean mass of a particle, or the mass of the molecule.
fn read_placement(
    section: &Section,
    lattice: Option<Lattice>,
    sublattices: Vec<Mixture>,
    mass: Option<f64>,
) -> Option<FillPlacement> {
    let Some(lattice) = lattice else {
        section.forbid(&LATTICE_KEYS, "in a random fill");
        return Some(FillPlacement::Random(match section.at_most_one_of(&["count", "density"]) {
            Some(("count", count)) => FillAmount::Count(count.integer(0, i64::MAX)? as u64),
            _ => FillAmount::Density(read_density(
                &section.require("density", "give a `density` or a `count`")?,
                mass,
            )?),
        }));
    };
    section.forbid(&["count"], "on a lattice, where `cells` or `region` sets the number of particles");
    let constant = match section.at_most_one_of(&["density", "lattice_constant"]) {
        Some(("lattice_constant", constant)) => constant.length(),
        _ => section
            .require("density", "give a `density` or a `lattice_constant`")
            .and_then(|density| read_density(&density, mass))
            .map(|density| lattice.constant_for(density)),
    };
    let cells = section
        .optional("cells", |cells| cells.components(|count| Some(count.integer(1, 1_000_000_000)? as f64)));
    let offset = section.optional("offset", |offset| offset.vector(QuantityKind::NUMBER));
    let vacancies = section.optional("vacancies", lattices::read_vacancies);
    let grains = section.optional("grains", |grains| Some(grains.integer(1, MAX_GRAINS.into())? as u32));
    if section.get("grains").is_some() {
        section.forbid(
            &["orientation", "offset"],
            "in a polycrystal, whose grains are placed and turned at random",
        );
    }
    let cells = cells?.map(|cells| cells.max(DVec3::ONE));
    Some(FillPlacement::Lattice(LatticeBlock {
        lattice,
        constant: constant?,
        is_by_density: section.get("density").is_some(),
        cells,
        offset: offset?.unwrap_or_default(),
        sublattices,
        vacancies: vacancies?,
        grains: grains?,
    }))
}

/// Reads a number density. A scene in physical units may give a mass density instead.
fn read_density(entry: &Entry, mass: Option<f64>) -> Option<f64> {
    let dimensions = entry.reader.dimensions.get();
    let per_volume = -(dimensions as i32);
    let usual_unit = if dimensions == 3 { "g/cm^3" } else { "nm^-2" };
    let kind = QuantityKind { dimension: Dimension([per_volume, 0, 0]), name: "a density", usual_unit };
    let by_mass = Dimension([per_volume, 1, 0]);
    if entry.reader.units.get() == Units::Physical && entry.any_quantity(kind)?.1 == Some(by_mass) {
        return Some(entry.quantity(QuantityKind { dimension: by_mass, ..kind }, Sign::Positive)? / mass?);
    }
    entry.quantity(kind, Sign::Positive)
}
