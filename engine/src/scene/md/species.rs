//! Reads `[species]`, and merges it with the atom types of an imported file and of the built-in water.

use super::import::{ImportedFile, UNNAMED_UNITS, UNNAMED_UNITS_HELP};
use super::water::{WATER_MODELS, WaterModel};
use crate::base::diagnostic::Key;
use crate::base::text::{quoted, suggestion};
use crate::base::units::{QuantityKind, Units, split_number};
use crate::io::structure::{AtomType, PairData};
use crate::md::model::{MAX_SPECIES, MdSpecies, WallPotential};
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::{Domain, SIDES};

const WALL_KEYS: [&str; 4] = ["sigma", "epsilon", "attraction", "cutoff"];
pub(super) const MAX_CHARGE: f64 = 1e6;
const MAX_NAME_LENGTH: usize = 32;

/// All species of the scene, in index order. Other tables refer to them by name.
pub(super) struct SpeciesTable<'a> {
    pub decls: Vec<SpeciesDecl<'a>>,
    /// False if an earlier error may have hidden some species. Unknown names are then not reported.
    pub is_complete: bool,
    /// What the imported file says about pairs of types.
    pub file_pairs: PairData,
}

/// One species as declared: its table in the scene, and what the imported file says about it.
pub(super) struct SpeciesDecl<'a> {
    pub name: String,
    section: Section<'a>,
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
    /// The per-type cutoff in the imported file.
    pub cutoff: Option<f64>,
}

impl SpeciesDecl<'_> {
    /// Returns `sigma` or `epsilon`, as `name` says: `None` if it is absent, `Some(None)` if it is invalid.
    fn given_parameter(&self, name: &str) -> Option<Option<f64>> {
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
        let differs = |name, own: f64| {
            self.given_parameter(name).flatten().is_some_and(|given| (given - own).abs() > 1e-4 * own)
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
            true => self
                .section
                .reader
                .report(Key::new("import.file").diagnostic(UNNAMED_UNITS, UNNAMED_UNITS_HELP)),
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
        && name.chars().all(|c| c.is_alphanumeric() || "_+-*.()".contains(c))
}

impl<'a> SpeciesTable<'a> {
    /// `imported` is `None` if the import failed, and `Some(None)` if the scene has no `[import]`.
    pub(super) fn read(root: &Section<'a>, imported: Option<Option<&ImportedFile>>) -> Self {
        let (reader, declared) = (root.reader, root.get("species"));
        let file_pairs = imported.flatten().map(|file| file.structure.pairs.clone()).unwrap_or_default();
        let unread = file_pairs.unsupported.clone();
        let mut species_table =
            Self { decls: Vec::new(), is_complete: declared.is_some() || imported.is_some(), file_pairs };
        let table = declared.as_ref().and_then(Entry::table);
        let mut used = imported.flatten().map_or(Vec::new(), ImportedFile::types_in_use);
        let water = Self::choose_water(root);
        let own = || water.iter().flat_map(|water| water.species());
        // A file type with the name, σ and ε of a built-in water species is that species, not a rival to it.
        used.retain(|(_, kind)| {
            own().all(|(name, _, lennard_jones)| {
                !has_name_or_alias(kind, name) || kind.lennard_jones != Some(lennard_jones)
            })
        });
        // A file type maps to the species of its own name, or else to that of its alias (element, number or comment).
        let has_table = |name: &str| table.as_ref().is_none_or(|table| table.get(name).is_some());
        let belongs_to = |kind: &AtomType, name: &str| {
            kind.name == name || has_name_or_alias(kind, name) && !has_table(&kind.name)
        };
        let mut add = |name: &str, section: Section<'a>| {
            if species_table.decls.iter().any(|decl| decl.name == name) {
                return;
            }
            if !is_valid_name(name) {
                let help = format!("use up to {MAX_NAME_LENGTH} letters, digits and _ + - * . ( )");
                reader.report::<()>(
                    section.key.diagnostic(format!("{} cannot name a species", quoted(name)), help),
                );
            }
            let kinds = || used.iter().filter(|(_, kind)| belongs_to(kind, name));
            let (file_type, kind) = kinds().next().copied().unzip();
            let from_file = kinds().find_map(|(_, kind)| kind.mass);
            let masses_differ = kinds().any(|(_, kind)| kind.masses_differ || kind.mass != from_file);
            let mass = match (section.get("mass"), from_file) {
                (None, _) if masses_differ && !reader.is_from_first_release() => section
                    .require("mass", "its atoms have different masses in the file: give one for all, or give them types of their own")
                    .and(None),
                (None, Some(mass)) if (1e-9..1e12).contains(&mass) => Some(mass),
                (None, None) if reader.units.get() == Units::Reduced => Some(1.0),
                (None, _) if imported.is_none() => None,
                _ => section
                    .require("mass", "give a mass, such as \"39.948 g/mol\"")
                    .and_then(|mass| mass.quantity(QuantityKind::MASS, Sign::Positive)),
            };
            let (charge, lennard_jones) =
                (section.optional("charge", read_charge).flatten(), kind.and_then(|kind| kind.lennard_jones));
            let lacks_units = lennard_jones.is_some_and(|[_, epsilon]| epsilon.is_nan());
            let lennard_jones = lennard_jones.filter(|_| !lacks_units);
            let decl = SpeciesDecl {
                name: name.into(),
                section,
                mass,
                charge,
                lennard_jones,
                lacks_units,
                unread_coefficients: unread.clone(),
                import_failed: imported.is_none(),
                file_type,
                cutoff: kind.and_then(|kind| kind.cutoff),
            };
            _ = ["sigma", "epsilon"].map(|name| decl.given_parameter(name));
            species_table.decls.push(decl);
        };
        // The built-in water of an imported run needs no table, since that run's scene declared none either.
        let is_water = |kind: &AtomType| {
            WATER_MODELS
                .iter()
                .flat_map(WaterModel::species)
                .any(|own| own.0 == kind.name && Some(own.2) == kind.lennard_jones)
        };
        let undeclared = |table: &Section| {
            Vec::from_iter(
                used.iter()
                    .map(|used| used.1)
                    .filter(|kind| is_water(kind) && table.get(&kind.name).is_none()),
            )
        };
        let count =
            table.as_ref().map_or(used.len(), |table| table.entries().count() + undeclared(table).len())
                + own().count();
        match &table {
            _ if count > MAX_SPECIES => {
                species_table.is_complete = reader
                    .report(Key::new("species").diagnostic(
                        format!("there are {count} species"),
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
                    .for_each(|kind| add(&kind.name, table.section(&kind.name, &[])));
            }
            None if declared.is_some() => species_table.is_complete = false,
            // Without a `[species]` table, the file's types become the species.
            None => used
                .iter()
                .for_each(|(_, kind)| add(&kind.name, root.section("species", &[]).section(&kind.name, &[]))),
        }
        for (name, mass, lennard_jones) in own() {
            let section = root.empty_section(Key::new("species").join(name));
            if species_table.decls.iter().any(|decl| decl.name == name)
                || used.iter().any(|(_, kind)| belongs_to(kind, name))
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
                section,
                mass: Some(mass),
                charge: None,
                lennard_jones: Some(lennard_jones),
                lacks_units: false,
                unread_coefficients: None,
                import_failed: false,
                file_type: None,
                cutoff: None,
            });
        }
        if species_table.decls.is_empty() && species_table.is_complete {
            let help = "add a table such as [species.Ar], with `mass`, `sigma` and `epsilon`; for water, a fill takes `molecule = \"spce\"`";
            species_table.is_complete = reader
                .report_missing(Key::new("species"), "the scene has no species".into(), help)
                .unwrap_or(false);
        }
        used.retain(|(_, kind)| species_table.is_complete && species_table.species_of_type(kind).is_none());
        for (_, kind) in used.iter().take(MAX_SPECIES) {
            let is_numbered = kind.name.parse::<u32>().is_ok();
            let name =
                kind.alias.as_ref().filter(|alias| is_numbered && is_valid_name(alias)).unwrap_or(&kind.name);
            let message = format!(
                "the file has atoms of type {}, but the scene has no such species",
                quoted(&kind.name)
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
    pub(super) fn species_of_type(&self, kind: &AtomType) -> Option<usize> {
        let named = |name: &String| self.decls.iter().position(|decl| decl.name == *name);
        named(&kind.name).or_else(|| named(kind.alias.as_ref()?))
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

    /// Builds the model's species, with their wall potentials.
    pub(super) fn finish(&self, root: &Section, domain: &Domain, has_bonds: bool) -> Option<Vec<MdSpecies>> {
        let all = root.section("wall", &[&WALL_KEYS[..], &SIDES[..2 * domain.dimensions]].concat());
        let sides = SIDES.map(|side| all.section(side, &WALL_KEYS));
        (0..6)
            .filter(|&side| !domain.is_wall(side))
            .for_each(|side| all.forbid(&[SIDES[side]], "where the box has no wall"));
        if !(0..6).any(|side| domain.is_wall(side)) {
            root.forbid(&["wall"], "unless `box.boundary` makes a side a wall");
        }
        let finish = |decl: &SpeciesDecl| {
            let stated = ["sigma", "epsilon"].map(|name| decl.given_parameter(name).flatten());
            let walls = (0..6).map(|side| {
                let lacks = |name| sides[side].get(name).or(all.get(name)).is_none();
                let is_exempt = has_bonds
                    && (stated[0] == Some(0.0) && lacks("sigma")
                        || stated[1] == Some(0.0) && lacks("epsilon"));
                if domain.is_wall(side) && !is_exempt {
                    read_wall(decl, [&sides[side], &all])
                } else {
                    Some(WallPotential::default())
                }
            });
            let walls = walls.collect::<Option<Vec<_>>>()?.try_into().ok()?;
            Some(MdSpecies {
                name: decl.name.clone(),
                frozen: decl.section.flag("frozen"),
                mass: decl.mass?,
                charge: decl.charge.unwrap_or(0.0),
                lennard_jones: stated[0].zip(stated[1]).map(Into::into),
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

fn has_name_or_alias(kind: &AtomType, name: &str) -> bool {
    kind.name == name || kind.alias.as_deref() == Some(name)
}

/// Reads the 9-3 potential between a species and one wall. `tables` are that wall's own, then `[wall]`.
fn read_wall(decl: &SpeciesDecl, tables: [&Section; 2]) -> Option<WallPotential> {
    let given = |name: &str| tables.iter().find_map(|table| table.get(name));
    let parameter = |name: &str| {
        given(name)
            .map_or_else(|| decl.require_parameter(name, "[wall]"), |entry| read_parameter(name, &entry))
    };
    let (sigma, epsilon) = (parameter("sigma"), parameter("epsilon"));
    let attraction = given("attraction")
        .map_or(Some(1.0), |entry| entry.quantity(QuantityKind::NUMBER, Sign::NotNegative));
    let cutoff = given("cutoff").map_or(sigma.map(|sigma| 2.5 * sigma), |entry| entry.length());
    if epsilon? == 0.0 || sigma? == 0.0 {
        let key = given("epsilon").map_or(decl.section.key.join("epsilon"), |entry| entry.key);
        let message =
            format!("a wall with an `epsilon` or a `sigma` of zero cannot confine {}", quoted(&decl.name));
        return decl.section.reader.report(key.diagnostic(
            message,
            "give positive values in [wall], and `attraction = 0` if it should only repel",
        ));
    }
    Some(WallPotential { sigma: sigma?, epsilon: epsilon?, attraction: attraction?, cutoff: cutoff? })
}
