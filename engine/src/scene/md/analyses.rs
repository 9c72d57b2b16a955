//! Reads a stage's `analysis`.

use meniscus_kernels::layout::analysis::{MAX_BINS, PARTNER, SELECTED};
use meniscus_kernels::layout::{MAX_SPECIES, SpeciesSet};

use super::selections::Selections;
use super::species::SpeciesTable;
use super::structure_analyses;
use crate::base::text::{closest, quoted, suggestion};
use crate::base::units::QuantityKind;
use crate::md::MdModel;
use crate::md::analysis::{Analysis, AnalysisKind, AtomSet, ContactAngle, Profile, Rdf, Viscosity};
use crate::scene::output::{Interval, read_interval};
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::{AXES, SIDES};

/// Default sampling intervals and correlation windows, in steps. None depends on the length of the stage,
/// because a run may be extended after samples have been taken.
const DEFAULT_INTERVAL: u64 = 100;
const STRUCTURE_INTERVAL: u64 = 500;
const PRESSURE_INTERVAL: u64 = 10;
const VISCOSITY_INTERVAL: u64 = 4;
const DIFFUSION_WINDOW: u64 = 2000;
const VISCOSITY_WINDOW: u64 = 600;
/// The most lag times at which the mean squared displacement is sampled.
const DIFFUSION_LAGS: u64 = 50;
/// The longest distance that an analysis may search for neighbors, in cutoffs.
const MAX_RANGE_IN_CUTOFFS: f64 = 8.0;
const MAX_NAMES: usize = 100;
const MAX_NAME_LENGTH: usize = 32;

/// The table of one analysis, with what is needed to check it.
struct AnalysisInput<'a> {
    section: Section<'a>,
    entry: Entry<'a>,
    model: &'a MdModel,
    species_table: &'a SpeciesTable<'a>,
    selections: &'a Selections,
    stage: usize,
    dt: f64,
}

pub(super) fn read<'a>(
    entry: &Entry<'a>,
    model: &'a MdModel,
    stage: usize,
    species_table: &'a SpeciesTable<'a>,
    selections: &'a Selections,
) -> Option<Vec<Analysis>> {
    let all = entry.table()?;
    let dt = model.stages[stage].dt();
    let read_kinds = |kinds: &Section<'a>, own_name: Option<&str>| {
        let wanted = AnalysisKind::NAMES.into_iter().filter_map(|name| Some((name, kinds.get(name)?)));
        let analyses = wanted.filter(|(_, entry)| entry.as_flag() != Some(false)).map(|(name, entry)| {
            let section = if entry.as_flag().is_some() {
                entry.empty_section()
            } else {
                entry.section(keys_of(name))?
            };
            let analysis = AnalysisInput { section, entry, model, species_table, selections, stage, dt }
                .analysis(name)?;
            Some(Analysis { name: own_name.map(String::from), ..analysis })
        });
        analyses.collect::<Vec<_>>()
    };
    // Checkpoints store the samples in this order, so it must not depend on the order of the keys.
    let mut named: Vec<_> = all.entries().filter(|(name, _)| !AnalysisKind::NAMES.contains(name)).collect();
    named.sort_by_key(|named| named.0);
    let mut analyses = read_kinds(&all, None);
    if named.len() > MAX_NAMES {
        return entry.reject("the stage has too many analyses", format!("use at most {MAX_NAMES} names"));
    }
    for (name, entry) in named {
        analyses.extend(read_named(name, &entry).map_or(vec![None], |kinds| read_kinds(&kinds, Some(name))));
    }
    analyses.into_iter().collect()
}

/// Reads `analysis.NAME`, a table of analyses under a name chosen by the user. A name that resembles a kind
/// of analysis, and contains no such kind, is reported as a misspelling.
fn read_named<'a>(name: &str, entry: &Entry<'a>) -> Option<Section<'a>> {
    let is_kind = |key: &str| closest(key, &AnalysisKind::NAMES).is_some();
    if !entry.is_table() || is_kind(name) && !entry.table()?.entries().any(|(key, _)| is_kind(key)) {
        let help = format!(
            "{}; a name of your own comes before the kind, as in `analysis.oxygen.rdf`",
            suggestion(name, &AnalysisKind::NAMES)
        );
        entry.reject_key(format!("unknown key {}", quoted(name)), help);
        return None;
    }
    if !(1..=MAX_NAME_LENGTH).contains(&name.len())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        let help = format!(
            "use up to {MAX_NAME_LENGTH} letters, digits and _, since it becomes part of a file's name"
        );
        entry.reject_key(format!("{} cannot name an analysis", quoted(name)), help);
    }
    entry.section(&AnalysisKind::NAMES)
}

fn keys_of(kind: &str) -> &'static [&'static str] {
    match kind {
        "rdf" => &["every", "range", "bins", "between", "bonded"],
        "diffusion" => &["window", "species", "atoms"],
        "pressure_tensor" => &["every"],
        "surface_tension" => &["every", "normal", "interfaces"],
        "viscosity" => &["every", "window"],
        "rmsd" | "rmsf" => &["every", "atoms", "fit"],
        "distance" | "dihedral" => &["every", "between"],
        "umbrella" => &["every", "restraint"],
        "gyration" | "structure" => &["every", "species", "atoms"],
        "contact_angle" => &["every", "surface", "species", "atoms"],
        "profile" => {
            &["every", "along", "width", "range", "follow", "species", "atoms", "velocity", "temperature"]
        }
        _ => &["every", "distance", "species", "atoms"],
    }
}

impl AnalysisInput<'_> {
    fn analysis(&self, name: &str) -> Option<Analysis> {
        if structure_analyses::NAMES.contains(&name) {
            let kind = structure_analyses::read(
                name,
                &self.entry,
                &self.section,
                self.model,
                self.stage,
                self.selections,
            )?;
            let every =
                self.steps("every", if name == "umbrella" { DEFAULT_INTERVAL } else { STRUCTURE_INTERVAL })?;
            return Some(Analysis { name: None, every, atoms: AtomSet::of_species(SpeciesSet::ALL), kind });
        }
        let domain = &self.model.domain;
        let size = self.model.scales().length;
        if !domain.sized
            && !["diffusion", "clusters", "profile", "gyration", "contact_angle", "structure"].contains(&name)
        {
            return self
                .entry
                .reject(format!("`{name}` needs the volume of the box"), "give `size` in [box]");
        }
        let mut atoms = match self.section.at_most_one_of(&["species", "atoms"]) {
            Some(("species", entry)) => AtomSet::of_species(self.species_set(&entry)?),
            Some((_, entry)) => self.marked(&[(self.selections.ids(self.model, &entry)?, SELECTED)])?,
            None => AtomSet::of_species(SpeciesSet::ALL),
        };
        let (every, kind) = match name {
            "rdf" => {
                let between = self.section.optional("between", |entry| self.two_sets(entry));
                let bins = self.section.optional("bins", |bins| bins.integer(3, MAX_BINS as i64));
                let range = self.pair_distance("range", 4.0 * size)?;
                let partners;
                (atoms, partners) = between?.unwrap_or((atoms, SpeciesSet::ALL));
                (
                    self.steps("every", DEFAULT_INTERVAL)?,
                    AnalysisKind::Rdf(Rdf {
                        partners,
                        range,
                        bins: bins?.unwrap_or(200) as usize,
                        counts_bonded: self.section.flag("bonded"),
                    }),
                )
            }
            "diffusion" => {
                let window = self.steps("window", DIFFUSION_WINDOW)?.max(4);
                let every = window.div_ceil(DIFFUSION_LAGS);
                (every, AnalysisKind::Diffusion { lags: (window / every) as usize })
            }
            "pressure_tensor" => (self.steps("every", PRESSURE_INTERVAL)?, AnalysisKind::PressureTensor),
            "surface_tension" => {
                let interfaces = self.section.optional("interfaces", |count| count.integer(1, 100));
                let normal =
                    self.section.optional("normal", |normal| normal.choice(&self.axis_choices()))?.flatten();
                let normal = normal.unwrap_or(domain.dimensions - 1);
                let interfaces = interfaces?.unwrap_or(2) as f64;
                (self.steps("every", PRESSURE_INTERVAL)?, AnalysisKind::SurfaceTension { normal, interfaces })
            }
            "viscosity" => {
                let every = self.steps("every", VISCOSITY_INTERVAL)?;
                let window = self.steps("window", VISCOSITY_WINDOW)?;
                if !(1..=MAX_BINS as u64).contains(&(window / every)) {
                    let help = format!("make `window` 1 to {MAX_BINS} times `every`");
                    return self
                        .entry
                        .reject(format!("the window is {window} steps, with a sample every {every}"), help);
                }
                let is_window_chosen = self.section.get("window").is_some();
                (
                    every,
                    AnalysisKind::Viscosity(Viscosity { lags: (window / every) as usize, is_window_chosen }),
                )
            }
            "gyration" if self.model.templates().all(|template| template.graph.bond_count() == 0) => {
                return self
                    .entry
                    .reject("`gyration` needs molecules, but the scene has no bonds", "remove it");
            }
            "gyration" => (self.steps("every", DEFAULT_INTERVAL)?, AnalysisKind::Gyration),
            "contact_angle" => {
                (self.steps("every", DEFAULT_INTERVAL)?, AnalysisKind::ContactAngle(self.contact_angle()?))
            }
            "structure" if domain.dimensions == 2 => {
                return self.entry.reject("common-neighbor analysis needs three dimensions", "remove it");
            }
            "structure" => (self.steps("every", STRUCTURE_INTERVAL)?, AnalysisKind::Structure),
            "profile" => (self.steps("every", DEFAULT_INTERVAL)?, AnalysisKind::Profile(self.profile()?)),
            _ => (
                self.steps("every", DEFAULT_INTERVAL)?,
                AnalysisKind::Clusters { distance: self.pair_distance("distance", 1.5 * size)? },
            ),
        };
        Some(Analysis { name: None, every, atoms, kind })
    }

    fn contact_angle(&self) -> Option<ContactAngle> {
        let domain = &self.model.domain;
        let size = self.model.scales().length;
        let up = domain.dimensions - 1;
        let surface = match self
            .section
            .optional("surface", |entry| entry.quantity(QuantityKind::LENGTH, Sign::Any))?
        {
            Some(surface) => surface,
            None if domain.is_wall(2 * up) => domain.origin[up] + size / 2.0,
            None => {
                let help = "make it a wall in `box.boundary`, or give the height of the substrate's top as `surface`";
                return self.entry.reject(
                    format!("`contact_angle` needs a floor, but {} is not a wall", SIDES[2 * up]),
                    help,
                );
            }
        };
        Some(ContactAngle { surface, size })
    }

    fn profile(&self) -> Option<Profile> {
        let domain = &self.model.domain;
        let section = &self.section;
        let choices: Vec<_> = [("radius", None)].into_iter().chain(self.axis_choices()).collect();
        let follows = section.optional("follow", Entry::flag);
        let width = section.optional("width", Entry::length);
        let axis = section.optional("along", |along| along.choice(&choices))?.flatten();
        let extent = match axis {
            Some(_) if !domain.sized => {
                return self
                    .entry
                    .reject("a profile along an axis needs the size of the box", "give `size` in [box]");
            }
            Some(axis) => {
                section.forbid(&["range"], "in a profile along an axis, whose bins span the box");
                domain.width(axis)
            }
            None => {
                let half =
                    (0..domain.dimensions).map(|axis| domain.width(axis) / 2.0).fold(f64::INFINITY, f64::min);
                let default = if domain.sized { half } else { 2.0 * half };
                self.bounded_length(
                    "range",
                    default,
                    domain.narrowest_periodic().map_or(f64::INFINITY, |narrowest| narrowest.1 / 2.0),
                )?
            }
        };
        let bins = match width?.map(|width| (extent / width).round()) {
            Some(bins) if bins > MAX_BINS as f64 => {
                return section
                    .get("width")?
                    .reject(format!("this makes more than {MAX_BINS} bins"), "increase `width`");
            }
            bins => bins.unwrap_or(4.0 * extent / self.model.scales().length),
        };
        Some(Profile {
            axis,
            extent,
            bins: (bins as usize).clamp(1, MAX_BINS),
            follows_liquid: follows?.unwrap_or(true),
            has_velocity: section.flag("velocity"),
            has_temperature: section.flag("temperature"),
        })
    }

    fn axis_choices(&self) -> Vec<(&'static str, Option<usize>)> {
        (0..self.model.domain.dimensions).map(|axis| (AXES[axis], Some(axis))).collect()
    }

    /// The set in which each list of ids has its mark.
    fn marked(&self, lists: &[(Vec<u32>, u8)]) -> Option<AtomSet> {
        let all = self.selections.part(self.model, &self.entry)?;
        let mut marks = vec![0; all.total];
        lists.iter().for_each(|(ids, mark)| ids.iter().for_each(|&id| marks[id as usize] |= mark));
        let is_mobile = |&index: &usize| {
            !all.is_frozen[index] && self.model.frozen_ids.binary_search(&(all.id(index) as u32)).is_err()
        };
        Some(AtomSet {
            species: SpeciesSet::ALL,
            marks: marks.into(),
            mobile_count: all.ranks.sum(all.indices(&lists[0].0).filter(is_mobile).count() as u64),
        })
    }

    /// Reads the `between` of g(r): the first atoms of the pairs, and the species of their partners. Each
    /// side is a species, a list of species, or else a selection.
    fn two_sets(&self, entry: &Entry) -> Option<(AtomSet, SpeciesSet)> {
        let Ok::<[Entry; 2], _>(sides) = entry.list()?.try_into() else {
            return entry.reject(
                "`between` must list two species, two lists of species or two selections",
                "write [\"A\", \"B\"]",
            );
        };
        let is_selection = |side: &Entry| {
            side.as_text().is_some_and(|text| {
                self.species_table.decls.iter().all(|decl| decl.name != text)
                    && self.selections.may_be_selection(text)
            })
        };
        if !sides.iter().any(is_selection) {
            let [own, partners] = sides.each_ref().map(|side| self.species_set(side));
            return Some((AtomSet::of_species(own?), partners?));
        }
        let [own, partners] =
            sides.each_ref().map(|side| {
                if is_selection(side) {
                    return self.selections.ids(self.model, side);
                }
                let species = self.species_set(side)?;
                let atoms = self.selections.part(self.model, side)?;
                Some(atoms.collect_ids(
                    (0..atoms.len()).filter(|&index| species.contains(atoms.species[index].into())),
                ))
            });
        Some((self.marked(&[(own?, SELECTED), (partners?, PARTNER)])?, SpeciesSet::ALL))
    }

    /// Reads a species or a list of species.
    fn species_set(&self, entry: &Entry) -> Option<SpeciesSet> {
        let find = |entry: &Entry| self.species_table.find(entry.text()?, entry);
        let members = if entry.is_list() { entry.map_items(MAX_SPECIES, find)? } else { vec![find(entry)?] };
        Some(members.into_iter().collect())
    }

    /// Reads an interval given in steps or as a time, and returns steps.
    fn steps(&self, name: &str, default: u64) -> Option<u64> {
        Some(match self.section.optional(name, read_interval)? {
            None => default,
            Some(Interval::Steps(steps)) => steps,
            Some(Interval::Time(time)) => ((time / self.dt).round() as u64).max(1),
        })
    }

    /// Reads a distance between atoms, limited by the minimum image convention and by the neighbor search.
    fn pair_distance(&self, name: &str, default: f64) -> Option<f64> {
        let half =
            self.model.domain.narrowest_periodic().map_or(f64::INFINITY, |narrowest| narrowest.1 / 2.0);
        self.bounded_length(name, default, half.min(MAX_RANGE_IN_CUTOFFS * self.model.cutoff))
    }

    /// Reads an optional length of at most `max`. A default above `max` is clamped.
    fn bounded_length(&self, name: &str, default: f64, max: f64) -> Option<f64> {
        let length = self.section.optional(name, |entry| match entry.length()? {
            length if length <= max * (1.0 + 1e-9) => Some(length),
            _ => entry.reject(
                format!("`{name}` is more than half the box, or too long compared with the pair cutoff"),
                format!("use at most {}", self.model.units.format_length(max)),
            ),
        });
        Some(length?.unwrap_or(default).min(max))
    }
}
