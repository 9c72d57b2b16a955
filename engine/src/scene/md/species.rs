//! Reads `[species]`, and `[wall]`, whose defaults are each species' own σ and ε.

use super::import::Imported;
use crate::formats::AtomType;
use crate::md::model::{MAX_SPECIES, Species, Wall};
use crate::problem::Key;
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::{Domain, SIDES};
use crate::units::{Kind, Units};
use crate::words::{quoted, suggestion};

const WALL_KEYS: [&str; 4] = ["sigma", "epsilon", "attraction", "cutoff"];
const LONGEST_NAME: usize = 32;

/// The species as declared, which other tables refer to by name.
pub(super) struct Roster<'a> {
    pub members: Vec<Member<'a>>,
    /// False if a mistake may have hidden some, so that an unknown name is no further mistake.
    pub complete: bool,
}

pub(super) struct Member<'a> {
    pub name: String,
    section: Section<'a>,
    pub mass: Option<f64>,
}

impl Member<'_> {
    /// Its `sigma` or `epsilon`, which `user` needs.
    pub(super) fn parameter(&self, name: &str, user: &str) -> Option<f64> {
        let help = format!("{user} needs it: give it here, or there");
        read_parameter(name, &self.section.need(name, &help)?)
    }
}

pub(super) fn read_parameter(name: &str, entry: &Entry) -> Option<f64> {
    if name == "sigma" { entry.length() } else { entry.quantity(Kind::ENERGY, Sign::NotNegative) }
}

/// A name is a column of XYZ files, so it must stay one word there.
fn is_plain(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.chars().count())
        && name.chars().all(|c| c.is_alphanumeric() || "_+-*.()".contains(c))
}

impl<'a> Roster<'a> {
    /// `imported` is `None` if the import failed.
    pub(super) fn read(root: &Section<'a>, imported: Option<Option<&Imported>>) -> Self {
        let (reader, declared) = (root.reader, root.get("species"));
        let mut roster = Self { members: Vec::new(), complete: declared.is_some() || imported.is_some() };
        let table = declared.as_ref().and_then(Entry::table);
        let mut used = imported.flatten().map_or(Vec::new(), Imported::types_in_use);
        let mut add = |name: &str, section: Section<'a>| {
            if !is_plain(name) {
                let help = format!("use up to {LONGEST_NAME} letters, digits and _ + - * . ( )");
                reader.report::<()>(
                    section.key.problem(format!("{} cannot name a species", quoted(name)), help),
                );
            }
            for name in ["sigma", "epsilon"] {
                section.optional(name, |entry| read_parameter(name, entry));
            }
            let from_file = used.iter().find(|kind| is_called(kind, name)).and_then(|kind| kind.mass);
            let mass = match (section.get("mass"), from_file) {
                (None, Some(mass)) if (1e-9..1e12).contains(&mass) => Some(mass),
                (None, None) if reader.units.get() == Units::Reduced => Some(1.0),
                (None, _) if imported.is_none() => None,
                _ => section
                    .need("mass", "give one, such as \"39.948 g/mol\"")
                    .and_then(|mass| mass.quantity(Kind::MASS, Sign::Positive)),
            };
            roster.members.push(Member { name: name.into(), section, mass });
        };
        let count = table.as_ref().map_or(used.len(), |table| table.entries().count());
        match &table {
            _ if count > MAX_SPECIES => {
                roster.complete =
                    reader
                        .report(Key::new("species").problem(
                            format!("there are {count} species"),
                            format!("use at most {MAX_SPECIES}"),
                        ))
                        .unwrap_or(false);
            }
            Some(table) => {
                for (name, entry) in table.entries() {
                    if !entry.is_table() {
                        entry.unwanted(
                            format!("{} is not a species", quoted(name)),
                            "each species has a table with its name, such as [species.Ar]",
                        );
                        roster.complete = false;
                        continue;
                    }
                    add(name, table.section(name, &["mass", "sigma", "epsilon", "frozen"]));
                }
            }
            None if declared.is_some() => roster.complete = false,
            // With no table at all, the file's types are the species.
            None => used
                .iter()
                .for_each(|kind| add(&kind.name, root.section("species", &[]).section(&kind.name, &[]))),
        }
        if roster.members.is_empty() && roster.complete {
            let help = "add a table such as [species.Ar], with `mass`, `sigma` and `epsilon`";
            roster.complete =
                reader.lack(Key::new("species"), "the scene has no species".into(), help).unwrap_or(false);
        }
        used.retain(|kind| roster.complete && roster.of_type(kind).is_none());
        for kind in used.iter().take(MAX_SPECIES) {
            let message = format!(
                "the file has atoms of type {}, and the scene has no such species",
                quoted(&kind.name)
            );
            reader.report::<()>(
                Key::new("import.file")
                    .problem(message, format!("add a table {}", quoted(&format!("[species.{}]", kind.name)))),
            );
        }
        roster
    }

    pub(super) fn of_type(&self, kind: &AtomType) -> Option<usize> {
        self.members.iter().position(|member| is_called(kind, &member.name))
    }

    /// The species that `entry` names, by its value or by its key.
    pub(super) fn find(&self, name: &str, entry: &Entry) -> Option<usize> {
        let names: Vec<_> = self.members.iter().map(|member| member.name.as_str()).collect();
        let found = names.iter().position(|&known| known == name);
        if found.is_none() && self.complete {
            entry.wrong::<()>(format!("there is no species {}", quoted(name)), suggestion(name, &names));
        }
        found
    }

    pub(super) fn finish(&self, root: &Section, domain: &Domain) -> Option<Vec<Species>> {
        let all = root.section("wall", &[&WALL_KEYS[..], &SIDES[..2 * domain.dimensions]].concat());
        let sides = SIDES.map(|side| all.section(side, &WALL_KEYS));
        (0..6)
            .filter(|&side| !domain.is_wall(side))
            .for_each(|side| all.forbid(&[SIDES[side]], "where the box has no wall"));
        if !(0..6).any(|side| domain.is_wall(side)) {
            root.forbid(&["wall"], "unless `box.boundary` makes a side a wall");
        }
        let finish = |member: &Member| {
            let walls = (0..6).map(|side| {
                if domain.is_wall(side) {
                    read_wall(member, [&sides[side], &all])
                } else {
                    Some(Wall::default())
                }
            });
            let walls = walls.collect::<Option<Vec<_>>>()?.try_into().ok()?;
            Some(Species {
                name: member.name.clone(),
                frozen: member.section.flag("frozen"),
                mass: member.mass?,
                walls,
            })
        };
        self.members
            .iter()
            .map(finish)
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Option<_>>()
            .filter(|_| self.complete)
    }
}

fn is_called(kind: &AtomType, name: &str) -> bool {
    kind.name == name || kind.alias.as_deref() == Some(name)
}

/// `tables` are the side's own, and then that of all walls.
fn read_wall(member: &Member, tables: [&Section; 2]) -> Option<Wall> {
    let given = |name: &str| tables.iter().find_map(|table| table.get(name));
    let parameter = |name: &str| {
        given(name).map_or_else(|| member.parameter(name, "[wall]"), |entry| read_parameter(name, &entry))
    };
    let (sigma, epsilon) = (parameter("sigma"), parameter("epsilon"));
    let attraction =
        given("attraction").map_or(Some(1.0), |entry| entry.quantity(Kind::NUMBER, Sign::NotNegative));
    let cutoff = given("cutoff").map_or(sigma.map(|sigma| 2.5 * sigma), |entry| entry.length());
    if epsilon? == 0.0 {
        let key = given("epsilon").map_or(member.section.key.join("epsilon"), |entry| entry.key);
        let message = format!("a wall with an `epsilon` of zero cannot hold {}", quoted(&member.name));
        return member.section.reader.report(key.problem(
            message,
            "give [wall] a positive `epsilon`, and `attraction = 0` if it should only repel",
        ));
    }
    Some(Wall { sigma: sigma?, epsilon: epsilon?, attraction: attraction?, cutoff: cutoff? })
}
