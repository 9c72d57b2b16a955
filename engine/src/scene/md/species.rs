//! Reads `[species]`, and merges it with the atom types of an imported file and of the built-in water.

use meniscus_kernels::layout::MAX_SPECIES;

use super::water::{WATER_MODELS, WaterModel, WaterSpecies};
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::text::{quoted, suggestion};
use crate::base::units::{QuantityKind, Units, split_number};
use crate::io::structure::{AtomType, PairData};
use crate::md::model::{MdSpecies, WallPotential};
use crate::scene::reader::{Entry, Section, Sign};

pub(super) const MAX_CHARGE: f64 = 1e6;
const MAX_NAME_LENGTH: usize = 32;

/// What an imported file contributes to the species.
pub(super) struct FileTypes<'a> {
    /// The atom types that need a species, each with its index in the file.
    pub in_use: Vec<(u32, &'a AtomType)>,
    /// False if they are only in the order in which atoms of them occur.
    pub are_ordered: bool,
    pub pairs: &'a PairData,
}

/// The error for a scene that uses an imported file's coefficients, whose units are unknown.
pub(super) fn unknown_file_units() -> Diagnostic {
    Key::new("import.file").diagnostic(
        "the file has coefficients, but does not state its units",
        "add `units = \"real\"` (kcal/mol, fs) or `units = \"metal\"` (eV, ps) to [import]",
    )
}

/// What gives the species their order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SpeciesOrigin {
    Scene,
    /// The scene neither declares nor imports species, so they are the many-body potentials' elements.
    Potentials,
    /// The list of types in an imported file, or their numbers.
    FileTypes,
    /// The order in which atoms of each type occur in an imported file.
    FileAtoms,
}

/// All species of the scene, in index order. Other tables refer to them by name.
pub(super) struct SpeciesTable<'a> {
    pub decls: Vec<SpeciesDecl<'a>>,
    /// False if an earlier error may have hidden some species. Unknown names are then not reported.
    pub is_complete: bool,
    pub origin: SpeciesOrigin,
    /// What the imported file says about pairs of types.
    pub file_pairs: PairData,
}

/// One species as declared: its table in the scene, and what the imported file says about it.
pub(super) struct SpeciesDecl<'a> {
    pub name: String,
    /// Another name that the imported file has for it, such as its element.
    pub alias: Option<String>,
    pub section: Section<'a>,
    pub mass: Option<f64>,
    pub charge: Option<f64>,
    /// The σ and ε from the imported file or the built-in water. The species' table overrides them.
    lennard_jones: Option<[f64; 2]>,
    /// Whether the imported file has σ and ε for it, but in unknown units.
    lacks_units: bool,
    /// Names the pair coefficients of the imported file that cannot be read, for messages.
    unread_coefficients: Option<String>,
    /// Whether the import failed. Missing parameters are then not reported: the file may have had them.
    import_failed: bool,
    /// The index of its atom type in the imported file.
    pub file_type: Option<u32>,
    /// That type's place in the list of LAMMPS's `pair_coeff`, from 0.
    pub lammps_index: Option<u32>,
    /// The per-type cutoff in the imported file.
    pub cutoff: Option<f64>,
}

impl SpeciesDecl<'_> {
    /// Returns `sigma` or `epsilon`, as `name` says: `None` if it is absent, `Some(None)` if it is invalid.
    pub(super) fn given_parameter(&self, name: &str) -> Option<Option<f64>> {
        let is_sigma = name == "sigma";
        let has_zero_epsilon = is_sigma && self.given_parameter("epsilon") == Some(Some(0.0));
        match self.section.get(name) {
            Some(entry) if has_zero_epsilon => Some(entry.quantity(QuantityKind::LENGTH, Sign::NotNegative)),
            Some(entry) => Some(read_parameter(name, &entry)),
            None => self
                .lennard_jones
                .map(|both| both[usize::from(!is_sigma)])
                .or(has_zero_epsilon.then_some(0.0))
                .map(Some),
        }
    }

    pub(super) fn has_zero_epsilon(&self) -> bool {
        self.given_parameter("epsilon") == Some(Some(0.0))
    }

    pub(super) fn has_sigma_from_file(&self) -> bool {
        self.file_type.is_some() && self.lennard_jones.is_some() && self.section.get("sigma").is_none()
    }

    /// Whether its table changes the imported file's σ or ε. Repeating the file's values is no change.
    pub(super) fn differs_from_file(&self) -> bool {
        let Some([sigma, epsilon]) = self.lennard_jones else { return false };
        let differs = |name, from_file: f64| {
            self.given_parameter(name)
                .flatten()
                .is_some_and(|given| (given - from_file).abs() > 1e-4 * from_file)
        };
        differs("epsilon", epsilon) || epsilon > 0.0 && differs("sigma", sigma)
    }

    /// Whether its table has `frozen = false`, which releases atoms that the imported file marks as fixed.
    pub(super) fn is_unfrozen(&self) -> bool {
        self.section.get("frozen").and_then(|frozen| frozen.as_flag()) == Some(false)
    }

    /// Returns `sigma` or `epsilon`, or reports that the table `needed_by` requires it.
    pub(super) fn require_parameter(&self, name: &str, needed_by: &str) -> Option<f64> {
        let unread = self
            .unread_coefficients
            .as_ref()
            .map_or(String::new(), |unread| format!(". The file's {unread} are not read"));
        let help = format!("{needed_by} needs it: give it here, or in that table{unread}");
        self.given_parameter(name).unwrap_or_else(|| match self.lacks_units {
            _ if self.import_failed => None,
            true => self.section.reader.report(unknown_file_units()),
            false => self.section.require(name, &help).and(None),
        })
    }
}

/// Reads a `sigma` or an `epsilon`, as `name` says.
pub(super) fn read_parameter(name: &str, entry: &Entry) -> Option<f64> {
    if name == "sigma" { entry.length() } else { entry.quantity(QuantityKind::ENERGY, Sign::NotNegative) }
}

/// Reads a charge in elementary charges. The unit `e` is optional.
pub(super) fn read_charge(entry: &Entry) -> Option<f64> {
    match (entry.as_number(), entry.as_text().and_then(split_number)) {
        (Some(charge), _) | (_, Some((charge, "e"))) if charge.abs() <= MAX_CHARGE => Some(charge),
        _ => entry.reject(
            format!("{} must be a charge of up to {MAX_CHARGE} e", entry.name()),
            "write it as in -0.82 or \"-0.82 e\"",
        ),
    }
}

/// A species name is written as a column of XYZ files, so it must be a single word.
fn is_valid_name(name: &str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&name.chars().count())
        && name.chars().all(|c| c.is_alphanumeric() || "_+-*.()'".contains(c))
}

impl<'a> SpeciesTable<'a> {
    /// `imported` is `None` if the import failed, and `Some(None)` if the scene has no `[import]`.
    /// `elements` are those of the many-body potentials, or `None` if these could not be read. If there are any,
    /// masses may be left open.
    pub(super) fn read(
        root: &Section<'a>,
        imported: Option<Option<FileTypes>>,
        elements: Option<&[String]>,
    ) -> Self {
        let has_many_body = elements.is_none_or(|elements| !elements.is_empty());
        let import_failed = imported.is_none();
        let reader = root.reader;
        let declared = root.get("species");
        let origin = match &imported {
            _ if declared.is_some() => SpeciesOrigin::Scene,
            Some(Some(file)) if file.are_ordered => SpeciesOrigin::FileTypes,
            Some(None) if has_many_body => SpeciesOrigin::Potentials,
            Some(None) => SpeciesOrigin::Scene,
            _ => SpeciesOrigin::FileAtoms,
        };
        let (mut used, file_pairs) =
            imported.flatten().map(|file| (file.in_use, file.pairs.clone())).unwrap_or_default();
        let unread = file_pairs.unsupported.clone();
        let has_topology = file_pairs.settings.is_some();
        let is_complete = declared.is_some() || !import_failed && elements.is_some();
        let mut species_table = Self { decls: Vec::new(), is_complete, origin, file_pairs };
        let table = declared.as_ref().and_then(Entry::table);
        let water = Self::choose_water(root);
        let water_species = || water.iter().flat_map(|water| water.species());
        // A file type with the name, σ and ε of a built-in water species is that species, and no conflict.
        used.retain(|(_, atom_type)| {
            water_species().all(|WaterSpecies { name, lennard_jones, .. }| {
                !has_name_or_alias(atom_type, name) || atom_type.lennard_jones != Some(lennard_jones)
            })
        });
        // A file type maps to the species of its name, or else of its alias (element, number or comment).
        let has_table = |name: &str| table.as_ref().is_none_or(|table| table.get(name).is_some());
        let belongs_to = |atom_type: &AtomType, name: &str| {
            atom_type.name == name || has_name_or_alias(atom_type, name) && !has_table(&atom_type.name)
        };
        let mut add = |name: &str, section: Section<'a>| {
            if species_table.decls.iter().any(|decl| decl.name == name) {
                return;
            }
            if !is_valid_name(name) {
                let help = format!("use up to {MAX_NAME_LENGTH} letters, digits and _ + - * . ( ) '");
                reader.report::<()>(
                    section.key.diagnostic(format!("{} cannot name a species", quoted(name)), help),
                );
            }
            let file_types = || used.iter().filter(|(_, atom_type)| belongs_to(atom_type, name));
            let (file_type, atom_type) = file_types().next().copied().unzip();
            let from_file = file_types().find_map(|(_, atom_type)| atom_type.mass);
            let masses_differ =
                file_types().any(|(_, atom_type)| atom_type.masses_differ || atom_type.mass != from_file);
            let mass = match (section.get("mass"), from_file) {
                (None, _) if masses_differ && !reader.is_from_first_release() => section
                    .require("mass", "its atoms have different masses in the file: give one for all, or give them types of their own")
                    .and(None),
                (None, Some(mass)) if (1e-9..1e12).contains(&mass) || atom_type.is_some_and(|own| own.is_virtual_site) => Some(mass),
                (None, None) if reader.units.get() == Units::Reduced => Some(1.0),
                (None, _) if import_failed || has_many_body => None,
                _ => section
                    .require("mass", "give a mass, such as \"39.948 g/mol\"")
                    .and_then(|mass| mass.quantity(QuantityKind::MASS, Sign::Positive)),
            };
            let charge = section.optional("charge", read_charge).flatten();
            let lennard_jones = atom_type.and_then(|atom_type| atom_type.lennard_jones);
            let lacks_units = lennard_jones.is_some_and(|[_, epsilon]| epsilon.is_nan());
            let lennard_jones = lennard_jones.filter(|_| !lacks_units);
            let decl = SpeciesDecl {
                name: name.into(),
                alias: atom_type.and_then(|atom_type| atom_type.alias.clone()),
                section,
                mass,
                charge,
                lennard_jones,
                lacks_units,
                unread_coefficients: unread.clone(),
                import_failed,
                file_type,
                lammps_index: atom_type.and_then(|atom_type| atom_type.lammps_index).or(file_type),
                cutoff: atom_type.and_then(|atom_type| atom_type.cutoff),
            };
            _ = ["sigma", "epsilon"].map(|name| decl.given_parameter(name));
            species_table.decls.push(decl);
        };
        // The built-in water of an imported run needs no table, since that run's scene declared none either.
        // Nor do the types of a force field's topology.
        let is_water = |atom_type: &AtomType| {
            WATER_MODELS.iter().flat_map(WaterModel::species).any(|water| {
                water.name == atom_type.name && Some(water.lennard_jones) == atom_type.lennard_jones
            })
        };
        let undeclared = |table: &Section| {
            Vec::from_iter(used.iter().map(|used| used.1).filter(|atom_type| {
                (has_topology || is_water(atom_type)) && table.get(&atom_type.name).is_none()
            }))
        };
        let count =
            table.as_ref().map_or(used.len(), |table| table.entries().count() + undeclared(table).len())
                + water_species().count();
        match &table {
            _ if count > MAX_SPECIES => {
                species_table.is_complete = reader
                    .report(Key::new("species").diagnostic(
                        format!("there are {count} species, counting each atom type of an imported file"),
                        format!("use at most {MAX_SPECIES}"),
                    ))
                    .unwrap_or(false);
            }
            Some(table) => {
                for (name, entry) in table.entries() {
                    if !entry.is_table() {
                        entry.reject_key(
                            format!("{} is not a species", quoted(name)),
                            "each species has a table with its name, such as [species.Ar]",
                        );
                        species_table.is_complete = false;
                        continue;
                    }
                    add(name, table.section(name, &["mass", "sigma", "epsilon", "charge", "frozen"]));
                }
                undeclared(table)
                    .into_iter()
                    .for_each(|atom_type| add(&atom_type.name, table.section(&atom_type.name, &[])));
            }
            None if declared.is_some() => species_table.is_complete = false,
            None if origin == SpeciesOrigin::Potentials => elements
                .into_iter()
                .flatten()
                .for_each(|name| add(name, root.section("species", &[]).section(name, &[]))),
            // Without a `[species]` table, the file's types become the species.
            None => used.iter().for_each(|(_, atom_type)| {
                add(&atom_type.name, root.section("species", &[]).section(&atom_type.name, &[]))
            }),
        }
        for WaterSpecies { name, mass, lennard_jones } in water_species() {
            let section = root.empty_section(Key::new("species").join(name));
            if species_table.decls.iter().any(|decl| decl.name == name)
                || used.iter().any(|(_, atom_type)| belongs_to(atom_type, name))
            {
                let help = "give the other species another name, such as `O1`; to take a file's atoms as water, set `import.molecule`";
                let key = if table.as_ref().is_some_and(|table| table.get(name).is_some()) {
                    section.key
                } else {
                    Key::new("import.file")
                };
                reader.report::<()>(
                    key.diagnostic(format!("the species `{name}` belongs to the built-in water"), help),
                );
                continue;
            }
            species_table.decls.push(SpeciesDecl {
                name: name.into(),
                alias: None,
                section,
                mass: Some(mass),
                charge: None,
                lennard_jones: Some(lennard_jones),
                lacks_units: false,
                unread_coefficients: None,
                import_failed: false,
                file_type: None,
                lammps_index: None,
                cutoff: None,
            });
        }
        if species_table.decls.is_empty() && species_table.is_complete {
            let help = "add a table such as [species.Ar], with `mass`, `sigma` and `epsilon`; for water, a fill takes `molecule = \"spce\"`";
            species_table.is_complete = reader
                .report_missing(Key::new("species"), "the scene has no species".into(), help)
                .unwrap_or(false);
        }
        used.retain(|(_, atom_type)| {
            species_table.is_complete && species_table.species_of_type(atom_type).is_none()
        });
        for (_, atom_type) in used.iter().take(MAX_SPECIES) {
            let is_numbered = atom_type.name.parse::<u32>().is_ok();
            let name = atom_type
                .alias
                .as_ref()
                .filter(|alias| is_numbered && is_valid_name(alias))
                .unwrap_or(&atom_type.name);
            let message = format!(
                "the file has atoms of type {}, but the scene has no such species",
                quoted(&atom_type.name)
            );
            reader.report::<()>(
                Key::new("import.file")
                    .diagnostic(message, format!("add a table {}", quoted(&format!("[species.{}]", name)))),
            );
        }
        species_table
    }

    /// The built-in water model in use, if any. A scene may use only one, since each defines `O` and `H`.
    fn choose_water(root: &Section) -> Option<&'static WaterModel> {
        let all = WaterModel::in_use(root);
        let (water, first) = all.first()?;
        if let Some((_, other)) = all.iter().find(|other| other.0.name != water.name) {
            other.reject::<()>(
                format!("the scene already has the water `{}`", water.name),
                "use one built-in model",
            );
        }
        if root.reader.units.get() == Units::Reduced {
            first.reject::<()>("the built-in water needs physical units", "remove `units = \"reduced\"`");
        }
        Some(water)
    }

    /// The index of the species that an imported atom type maps to.
    pub(super) fn species_of_type(&self, atom_type: &AtomType) -> Option<usize> {
        let named = |name: &String| self.decls.iter().position(|decl| decl.name == *name);
        named(&atom_type.name).or_else(|| named(atom_type.alias.as_ref()?))
    }

    /// Returns the index of the species `name`, or reports at `entry` that there is none.
    pub(super) fn find(&self, name: &str, entry: &Entry) -> Option<usize> {
        let names: Vec<_> = self.decls.iter().map(|decl| decl.name.as_str()).collect();
        let found = names.iter().position(|&known| known == name);
        if found.is_none() && self.is_complete {
            entry.reject::<()>(format!("there is no species {}", quoted(name)), suggestion(name, &names));
        }
        found
    }

    /// Builds the model's species. `wall_potentials` gives a species' potential at each side of the box.
    pub(super) fn finish(
        &self,
        wall_potentials: impl Fn(&SpeciesDecl) -> Option<[WallPotential; 6]>,
    ) -> Option<Vec<MdSpecies>> {
        let finish = |decl: &SpeciesDecl| {
            let [sigma, epsilon] = ["sigma", "epsilon"].map(|name| decl.given_parameter(name).flatten());
            let walls = wall_potentials(decl)?;
            Some(MdSpecies {
                name: decl.name.clone(),
                frozen: decl.section.flag("frozen"),
                mass: decl.mass?,
                charge: decl.charge.unwrap_or(0.0),
                lennard_jones: sigma.zip(epsilon).map(Into::into),
                walls,
            })
        };
        self.decls
            .iter()
            .map(finish)
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Option<_>>()
            .filter(|_| self.is_complete)
    }
}

fn has_name_or_alias(atom_type: &AtomType, name: &str) -> bool {
    atom_type.name == name || atom_type.alias.as_deref() == Some(name)
}
