//! Reads `[import]`: loads a structure file, converts it to internal units, and turns it into a fill.

mod bonding;
mod filter;
mod force_field;
mod special_bonds;
mod units;
mod velocities;

use glam::{DMat3, DVec3, IVec3};

pub(super) use force_field::TopologyExtras;

use super::bonded::BondedTypes;
use super::fills::InitialMotion;
use super::molecules::MoleculeLibrary;
use super::species::{FileTypes, SpeciesTable};
use crate::base::diagnostic::Key;
use crate::io::formats::{self, ATOM_STYLES, Format, ReadOptions};
use crate::io::structure::Structure;
use crate::io::structure_parts::bounding_box;
use crate::md::model::{FillPlacement, ListedAtoms, MdFill, MdSpecies, PairPotentials};
use crate::md::ranked::limits::needs_one_rank;
use crate::md::topology::{BondedKind, MoleculeTemplate, SpecialScaling};
use crate::ranks::Ranks;
use crate::scene::reader::{Entry, MAX_MAGNITUDE, Section};
use crate::space::{BoundaryKind, Domain, Region};

const KEYS: [&str; 15] = [
    "file",
    "topology",
    "define",
    "names",
    "index",
    "format",
    "frame",
    "units",
    "atom_style",
    "molecule",
    "ignore",
    "temperature",
    "velocity",
    "shuffle_velocities",
    "frozen",
];

/// A loaded structure file, before its types are mapped to the scene's species.
pub(super) struct ImportedFile<'a> {
    section: Section<'a>,
    file: Entry<'a>,
    format: Format,
    /// In internal units.
    pub structure: Structure,
    /// Whether the scene uses any of the file's coefficients; `None` if a bonded type has no usable ones.
    provides_coefficients: Option<bool>,
    motion: InitialMotion,
    /// The number of atoms of each type.
    type_counts: Vec<u64>,
    /// See [`FileTypes::are_ordered`].
    has_ordered_types: bool,
    /// Present with `import.topology`.
    pub extras: Option<TopologyExtras>,
}

/// The parts of the scene that are needed to turn the imported atoms into a fill.
pub(super) struct ImportContext<'a> {
    pub species_table: &'a SpeciesTable<'a>,
    pub bonded_types: &'a BondedTypes<'a>,
    pub molecules: &'a MoleculeLibrary<'a>,
    pub species: &'a [MdSpecies],
    pub domain: &'a Domain,
    pub pairs: &'a PairPotentials,
    pub has_coulomb: bool,
}

/// Errors that no scene key can fix, such as unsupported terms, are reported first, then unknown units.
pub(super) fn read<'a>(entry: &Entry<'a>, bonded_types: &BondedTypes) -> Option<ImportedFile<'a>> {
    let section = entry.section(&KEYS)?;
    let format = section.optional("format", |format| format.choice(&Format::NAMES));
    let frame = section.optional("frame", |frame| frame.integer(i32::MIN.into(), i32::MAX.into()));
    let atom_style =
        section.optional("atom_style", |style| style.choice(&ATOM_STYLES.map(|name| (name, name))));
    let ignored = section.optional("ignore", filter::read_ignored);
    let motion = InitialMotion::read(&section);
    let file = section.require("file", "give the path of a structure, a trajectory or a checkpoint")?;
    let (format, frame, atom_style, path) = (format?, frame?.unwrap_or(0), atom_style?, file.state_path()?);
    let ranks = section.reader.meet_ranks()?.clone();
    if let Some(molecules) =
        section.get("topology").or(section.get("molecule")).filter(|_| !ranks.is_single())
    {
        return section.reader.report(needs_one_rank(&molecules.key, "bonds, charges or PME"));
    }
    let accepts_unfinished = section.reader.is_from_first_release();
    let options = ReadOptions { format, frame, atom_style, ranks, accepts_unfinished };
    let (format, mut structure) = file.ok_or_reject(formats::read(&path, &options))?;
    if structure.is_truncated && frame < 0 {
        section.reader.note(format!(
            "the imported file ends within a frame, so `import.frame` counts back from frame {}, the last complete one",
            structure.frame_count - 1
        ));
    }

    let ignored = ignored?.unwrap_or_default();
    ignored.iter().for_each(|&part| filter::ignore(&mut structure, part));
    if structure.needs_topology && structure.had_fills {
        return file.reject(
            "this run joined a topology with fills, and no topology describes all of its atoms",
            "continue it with `meniscus resume`, and add a stage with `--set`",
        );
    }
    let topology = section.get("topology");
    if topology.is_none() {
        section.forbid(&["define", "names"], "without `topology`");
        if structure.needs_topology && section.get("molecule").is_none() {
            return file.reject(
                "this run took its force field from a topology, which its checkpoint does not hold",
                "give that file as `import.topology` here too; the run's folder has a copy in inputs/",
            );
        }
    } else if ignored
        .iter()
        .any(|part| ![filter::Ignorable::Velocities, filter::Ignorable::Momenta].contains(part))
    {
        return section.get("ignore")?.reject(
            "with `topology`, only velocities can be ignored",
            "override the force field in [species] or [pair]",
        );
    }
    let has_ordered_types = if section.reader.is_from_first_release() {
        filter::as_in_first_release(&mut structure, format);
        true
    } else {
        filter::keep_types_apart(&mut structure.types, format);
        filter::order_types(&mut structure, format)
    };
    if section.get("molecule").is_some() || topology.is_some() {
        filter::ignore(&mut structure, filter::Ignorable::Bonds);
        structure.inferred_styles.clear();
    }
    if let Some(terms) = structure.unsupported.first() {
        return file.reject(
            format!("the file has {terms}, which are not supported"),
            "remove them from the file; or set `import.ignore = [\"bonds\"]` to import the atoms without any bonded terms",
        );
    }
    let has_charges = structure.ranks.any(structure.topology.charges.iter().any(|&charge| charge != 0.0));
    if !structure.ranks.is_single() && (structure.has_skipped_terms || has_charges) {
        let (what, part) = if structure.has_skipped_terms {
            ("bonds or constraints", "bonds")
        } else {
            ("charges or PME", "charges")
        };
        let mut refusal = needs_one_rank(&file.key, what);
        refusal.help += &format!("; to leave the file's {part} out, add \"{part}\" to `import.ignore`");
        return section.reader.report(refusal);
    }
    let has_styles = bonding::check_styles(&structure.topology, &file, bonded_types);
    filter::resolve_frozen(&mut structure, &section, &file)?;
    let has_energy_unit = units::convert(&mut structure, format, &section, &file)?;
    units::check_ranges(&mut structure, &file)?;
    if section.get("temperature").is_none() {
        velocities::drop_stale_column(&mut structure, &file)?;
    }
    let extras = match &topology {
        Some(entry) => Some(force_field::merge(&mut structure, &section, entry, bonded_types.scaling)?),
        None => None,
    };
    let has_energy_unit = has_energy_unit || extras.is_some();
    for (heading, style) in &structure.inferred_styles {
        section.reader.note(format!(
            "the imported file's `{heading}` name no style, and their columns are read as `{style}`"
        ));
    }
    let has_pairs = structure.types.iter().any(|atom_type| atom_type.lennard_jones.is_some());
    let has_bonded = has_styles.and_then(|()| {
        bonding::resolve_styles(&mut structure.topology, &file, bonded_types, has_energy_unit)
    });
    let provides_coefficients = has_bonded.map(|has_bonded| has_bonded || has_pairs);
    let type_counts =
        tally(&structure.ranks, structure.types.len(), structure.type_of.iter().map(|&own| own as usize));
    Some(ImportedFile {
        section,
        file,
        format,
        structure,
        provides_coefficients,
        has_ordered_types,
        type_counts,
        motion: motion?,
        extras,
    })
}

/// How many atoms on all ranks have each of so many `kinds`. `atoms` gives the kind of each of this rank's.
fn tally(ranks: &Ranks, kinds: usize, atoms: impl Iterator<Item = usize>) -> Vec<u64> {
    let mut counts = vec![0; kinds];
    atoms.for_each(|kind| counts[kind] += 1);
    ranks.sum_each(&mut counts);
    counts
}

impl ImportedFile<'_> {
    /// With `import.molecule`, no type of the file needs a species.
    pub(super) fn types(&self) -> FileTypes<'_> {
        let is_used =
            |index: u32| self.type_counts[index as usize] > 0 && self.section.get("molecule").is_none();
        let in_use = (0..).zip(&self.structure.types).filter(|&(index, _)| is_used(index)).collect();
        FileTypes { in_use, are_ordered: self.has_ordered_types, pairs: &self.structure.pairs }
    }

    /// With `import.topology`: see [`MdModel::typical_diameter`](crate::md::MdModel::typical_diameter).
    pub(super) fn typical_diameter(&self) -> Option<f64> {
        /// That of water, in nm, for a system in which no atom has a size.
        const FALLBACK: f64 = 0.315;
        let sized = self.structure.types.iter().zip(&self.type_counts).filter_map(|(own, &count)| {
            let [sigma, epsilon] = own.lennard_jones?;
            (epsilon > 0.0).then_some((own.mass > Some(4.5), count, sigma))
        });
        let most_abundant = sized.max_by_key(|&(is_heavy, count, _)| (is_heavy, count));
        self.extras.as_ref().map(|_| most_abundant.map_or(FALLBACK, |(.., sigma)| sigma))
    }

    /// The lowest and the highest coordinates of the atoms. All ranks must call it.
    pub(super) fn bounding_box(&self) -> (DVec3, DVec3) {
        bounding_box(&self.structure.ranks, &self.structure.positions)
    }

    pub(super) fn has_bonds(&self) -> bool {
        self.section.get("molecule").is_some() || !self.structure.topology.terms.is_empty()
    }

    /// The file's own box, across whose periodic boundaries its molecules may be split, whatever the scene's
    /// box is. An axis only a few bonds wide is taken to enclose the molecules rather than to be periodic.
    fn file_domain(&self, template: &MoleculeTemplate) -> Option<Domain> {
        let Structure { cell, origin, periodic, .. } = self.structure;
        let cell = cell.map(|cell| DMat3 {
            z_axis: if cell.z_axis == DVec3::ZERO { DVec3::Z } else { cell.z_axis },
            ..cell
        });
        let mut file_domain = Domain::new(
            3,
            origin,
            cell.filter(|cell| cell.determinant() != 0.0)?,
            [[BoundaryKind::Open; 2]; 3],
            true,
        );
        let bonds = template.topology.types.iter().filter(|bonded| bonded.kind == BondedKind::Bond);
        let longest = bonds.map(|bonded| bonded.style.equilibrium_value()).fold(0.0, f64::max);
        for axis in (0..3).filter(|&axis| periodic.is_none_or(|periodic| periodic[axis])) {
            if file_domain.width(axis) > 3.0 * longest {
                file_domain.sides[axis] = [BoundaryKind::Periodic; 2];
            }
        }
        Some(file_domain)
    }

    /// Warns if `box.size` differs slightly from the file's box, which often means that it is left over from
    /// before an NPT run. A large difference is taken to be intended.
    fn note_box_mismatch(&self, domain: &Domain) {
        let Some(cell) = self.structure.cell else { return };
        let is_a_little_off = |axis: usize| {
            let change = (domain.cell.col(axis).length() / cell.col(axis).length() - 1.0).abs();
            domain.is_periodic(axis) && (1e-4..0.1).contains(&change)
        };
        if (0..3).any(is_a_little_off) {
            self.section.reader.note(
                "`box.size` differs a little from the imported box, and the atoms are not scaled to it: leave it out to take the file's".into(),
            );
        }
    }

    /// The 1-2, 1-3 and 1-4 scaling: the scene's, or else that of the run that wrote the file.
    fn special_scaling(
        &self,
        template: Option<&MoleculeTemplate>,
        species: &[u16],
        scene: &ImportContext,
    ) -> Option<SpecialScaling> {
        let reader = self.section.reader;
        let stated = scene.bonded_types.scaling;
        let from_file = self.structure.special_bond_factors;
        if stated.pair.is_some() || stated.coulomb.is_some() && reader.is_from_first_release() {
            return Some(stated);
        }
        let merged = SpecialScaling { pair: from_file.pair, coulomb: stated.coulomb.or(from_file.coulomb) };
        if self.format != Format::LammpsData || self.extras.is_some() {
            return Some(merged);
        }
        let Some(template) = template.filter(|_| self.section.get("molecule").is_none()) else {
            return Some(stated);
        };
        if from_file.pair.is_some() {
            // A scaling that equals the default for the file's molecules is not imposed on the molecules of
            // the scene's fills.
            return Some(if special_bonds::is_default(template, &from_file) { stated } else { merged });
        }
        let is_ambiguous = self.provides_coefficients? && !reader.is_from_first_release();
        let has_coulomb = scene.has_coulomb && stated.coulomb.is_none();
        let separation = || special_bonds::ambiguous_separation(template, species, scene.pairs, has_coulomb);
        match is_ambiguous.then(separation).flatten() {
            None => Some(stated),
            Some(bonds) => reader.report_missing(
                Key::new("topology.pair_scale"),
                format!("a LAMMPS data file does not store the scaling of 1-{} pairs, which changes the energy", bonds + 1),
                "set `topology.pair_scale` to the input's `special_bonds`: [0, 0, 0] if it has none, [0, 1, 1] for FENE chains, \
                 [0, 0, 0.5] for OPLS, and for AMBER also `coulomb_scale = [0, 0, 0.8333]`",
            ),
        }
    }

    /// Returns the fill of the imported atoms, and the 1-2, 1-3 and 1-4 scaling for the whole scene.
    pub(super) fn into_fill(mut self, scene: &ImportContext) -> Option<(MdFill, SpecialScaling)> {
        let ImportContext { species_table, bonded_types, molecules, species, domain, .. } = *scene;
        self.provides_coefficients?;
        let bonding::ImportedTopology { species: atom_species, template } = match self.section.get("molecule")
        {
            Some(name) => {
                bonding::from_molecule(&self.structure, &name, molecules.find(&name)?, species_table)?
            }
            None => bonding::from_file(&mut self, species_table, bonded_types)?,
        };
        let scaling = self.special_scaling(template.as_deref(), &atom_species, scene)?;
        let file_domain = template.as_deref().and_then(|template| self.file_domain(template));
        self.note_box_mismatch(domain);
        if let Some(template) = template.as_ref().filter(|_| self.extras.is_some()) {
            force_field::check_bonds(
                &template.topology,
                &self.structure.positions,
                &Vec::from_iter(file_domain.iter().chain([domain])),
                &self.file,
            )?;
        }
        self.section.reader.meet_ranks()?;

        let Structure {
            ranks,
            cell,
            ids,
            mut positions,
            images,
            mut velocities,
            momenta,
            mut frozen,
            types,
            type_of,
            labels,
            ..
        } = self.structure;
        if velocities.is_empty() {
            let mass = |atom: usize| {
                let from_file = types[type_of[atom] as usize].mass.filter(|&mass| mass > 0.0);
                from_file.unwrap_or(species[usize::from(atom_species[atom])].mass)
            };
            velocities = momenta.iter().enumerate().map(|(atom, momentum)| momentum / mass(atom)).collect();
        }
        let is_unfrozen: Vec<_> = species_table.decls.iter().map(|decl| decl.is_unfrozen()).collect();
        frozen
            .iter_mut()
            .zip(&atom_species)
            .for_each(|(is_frozen, &species)| *is_frozen &= !is_unfrozen[usize::from(species)]);
        if domain.dimensions == 2 {
            let plane = ranks.first(positions.first().map(|position| position.z)).map_or(0.0, |(z, _)| z);
            if ranks.any(positions.iter().any(|position| (position.z - plane).abs() > 1e-6)) {
                return self.file.reject(
                    "the file's atoms are not in one plane of constant z",
                    "use `dimensions = 3` in [box]",
                );
            }
            positions.iter_mut().chain(&mut velocities).for_each(|vector| vector.z = 0.0);
        }
        let (numbers, total) = ranks.number(positions.len());
        let fast = velocities.iter().position(|velocity| velocity.abs().max_element() > MAX_MAGNITUDE);
        if let Some((fast, _)) = ranks.first(fast.map(|index| numbers.start + index)) {
            return self.file.reject(
                format!("the velocity of particle {} is too large", fast + 1),
                "check the file and its units",
            );
        }
        // Image flags count the file's box vectors, so they apply only along periodic axes whose box vector
        // is still the file's.
        let kept = IVec3::from([0, 1, 2].map(|axis| {
            i32::from(
                domain.is_periodic(axis) && cell.is_some_and(|cell| cell.col(axis) == domain.cell.col(axis)),
            )
        }));
        for (position, image) in positions.iter_mut().zip(images) {
            *position += domain.cell * (IVec3::from(image) * kept).as_dvec3();
        }
        if let Some(template) = &template {
            for domain in file_domain.iter().chain([domain]) {
                positions
                    .chunks_mut(template.atom_count())
                    .for_each(|copy| template.graph.make_whole(domain, copy));
            }
        }
        let starts_run = |&index: &usize| index == 0 || ids[index] != ids[index - 1].wrapping_add(1);
        let id_runs = ranks.concat(
            (0..ids.len())
                .filter(starts_run)
                .map(|index| [(numbers.start + index) as u64, ids[index]])
                .collect(),
        );
        let shuffles_velocities = self.section.flag("shuffle_velocities");
        let counts = tally(&ranks, species.len(), atom_species.iter().map(|&own| own.into()));
        let placement = FillPlacement::ListedAtoms(ListedAtoms {
            species_in_use: (0..).zip(counts).filter(|&(_, count)| count > 0).map(|(own, _)| own).collect(),
            is_from_file: true,
            bounds: None,
            total: (!ranks.is_single()).then_some(total),
            positions,
            velocities,
            species: atom_species,
            id_runs,
            frozen,
            labels: labels.map(Into::into),
            shuffles_velocities,
        });
        let fill = self.motion.into_fill(
            self.section.key.join("file"),
            Vec::new(),
            placement,
            Region::EVERYWHERE,
            None,
        );
        Some((MdFill { template, ..fill }, scaling))
    }
}
