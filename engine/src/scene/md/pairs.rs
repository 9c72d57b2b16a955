//! Reads `[pair]`: the potentials between each pair of species, with their cutoffs and cutoff schemes.

use std::collections::HashMap;

use rayon::prelude::*;

use super::coulomb;
use super::many_body::{self, ManyBodyInput};
use super::mixing::MIXING_RULES;
use super::pair_styles::{PairContext, PairFamily};
use super::species::SpeciesTable;
use crate::base::diagnostic::Key;
use crate::base::text::quoted;
use crate::base::units::QuantityKind;
use crate::io::structure::{CutoffTreatment, NonbondedSettings};
use crate::md::forces::electrostatics::Electrostatics;
use crate::md::forces::many_body::potential::{Dimer, ManyBodyPotential};
use crate::md::forces::pair::potential::{CutoffScheme, PairForm, PairPotential, TruncatedPotential};
use crate::md::forces::pair::switch::{Switch, SwitchKind};
use crate::md::forces::pair::table::find_jump;
use crate::md::model::{MdFill, PairPotentials};
use crate::scene::reader::{Entry, Section};
use crate::space::{AXES, Domain, MAX_EXTENT};

/// A switch gets its start from `switch_distance`.
const SCHEMES: [(&str, CutoffScheme); 7] = [
    ("truncated", CutoffScheme::Truncated),
    ("shifted", CutoffScheme::Shifted),
    ("force_shifted", CutoffScheme::ForceShifted),
    ("switched", switched(SwitchKind::Potential)),
    ("force_switched", switched(SwitchKind::Force)),
    ("charmm_switched", switched(SwitchKind::CharmmPotential)),
    ("charmm_force_switched", switched(SwitchKind::CharmmForce)),
];

const fn switched(kind: SwitchKind) -> CutoffScheme {
    CutoffScheme::Switched(Switch { kind, start: 0.0 })
}

/// The smallest σ, as a fraction of the longest cutoff. The ratio's twelfth power must fit in an `f32`.
const MIN_SIGMA_OVER_CUTOFF: f64 = 0.01;

/// What messages call the cutoff of a many-body potential, which the scene cannot change.
const POTENTIALS_CUTOFF: &str = "the potential's cutoff";

/// The keys that every pair style has, for all pairs of species or for one.
const PAIR_KEYS: [&str; 3] = ["cutoff", "scheme", "switch_distance"];

/// A term of a pair potential, with the keys at which to report errors in its cutoff and tail correction.
struct KeyedTerm {
    term: TruncatedPotential,
    cutoff_key: Key,
    tail_key: Key,
}

/// The terms that act between one pair of species.
struct SpeciesPair {
    /// The two names, for messages: "`A` and `B`".
    names: String,
    terms: Vec<KeyedTerm>,
    /// The scales of a many-body potential, if one covers both species.
    many_body: Option<PairPotential>,
}

/// A distance that the minimum image convention limits to half the box.
#[derive(Clone)]
struct LimitedDistance {
    distance: f64,
    /// What messages call it.
    what: &'static str,
    key: Key,
}

/// The contents of `[pair]`, not yet checked against the box.
pub(super) struct PairsInput<'a> {
    section: Section<'a>,
    /// In the order of [`PairPotentials::order`].
    pairs: Vec<SpeciesPair>,
    coulomb: Option<coulomb::CoulombInput<'a>>,
    /// The cutoffs of the many-body potentials.
    many_body_cutoffs: Vec<LimitedDistance>,
}

pub(super) fn read<'a>(
    root: &Section<'a>,
    species_table: &SpeciesTable,
    many_body: &[(&ManyBodyInput, &ManyBodyPotential)],
) -> Option<PairsInput<'a>> {
    let help = "add a table such as [pair.lennard_jones], with a `cutoff`";
    // A force field's topology implies Lennard-Jones and Coulomb, unless the scene replaces them.
    let from_topology = species_table.file_pairs.settings;
    let known = [&PairFamily::ALL.map(|family| family.name)[..], &["coulomb"], &many_body::STYLES].concat();
    let section = match from_topology {
        Some(_) => root.section("pair", &known),
        // The import has failed, and its topology may have needed no [pair].
        None if !species_table.is_complete && root.get("import").is_some() && root.get("pair").is_none() => {
            return None;
        }
        None => root.require("pair", help)?.section(&known)?,
    };
    let name = |species: usize| quoted(&species_table.decls[species].name);
    let mut pairs: Vec<_> = PairPotentials::order(species_table.decls.len())
        .map(|(a, b)| SpeciesPair {
            names: format!("{} and {}", name(a), name(b)),
            terms: Vec::new(),
            many_body: many_body.iter().find_map(|(_, potential)| {
                let Dimer { length, depth } = potential.dimer(a, b)?;
                Some(PairPotential::of_many_body(potential.cutoff, length, depth))
            }),
        })
        .collect();
    let mut is_valid = species_table.is_complete;
    for family in PairFamily::ALL {
        let is_implied = from_topology.is_some() && family.name == "lennard_jones";
        let keys = [family.keys, &PAIR_KEYS, family.shared_keys, &["between"]].concat();
        let table = match section.get(family.name) {
            Some(entry) if is_implied && entry.as_flag() == Some(false) => continue,
            Some(entry) => entry.section(&keys),
            None if is_implied => Some(section.section(family.name, &keys)),
            None => continue,
        };
        is_valid &= table.and_then(|table| read_family(&table, family, species_table, &mut pairs)).is_some();
    }
    let coulomb = match section.get("coulomb") {
        Some(entry) if entry.as_flag() == Some(false) => None,
        Some(entry) => Some(coulomb::CoulombInput::read(entry.section(&coulomb::KEYS)?, from_topology)?),
        None if from_topology.is_some() => {
            Some(coulomb::CoulombInput::read(section.section("coulomb", &[]), from_topology)?)
        }
        None => None,
    };
    // Drop terms with ε = 0, such as those of water's hydrogens. An ideal gas, which has no other terms,
    // keeps them, because its length scales come from its potential.
    let has_zero_epsilon = |keyed: &KeyedTerm| matches!(keyed.term.form, PairForm::Mie { epsilon: 0.0, .. });
    if coulomb.is_some() || !pairs.iter().flat_map(|pair| &pair.terms).all(has_zero_epsilon) {
        pairs.iter_mut().for_each(|pair| pair.terms.retain(|keyed| !has_zero_epsilon(keyed)));
    }
    let has_other_styles =
        section.entries().any(|(name, _)| !many_body::STYLES.contains(&name)) || from_topology.is_some();
    if !many_body.is_empty() && !has_other_styles {
        return check_all_covered(species_table, &pairs, many_body).map(|()| PairsInput {
            section,
            pairs,
            coulomb,
            many_body_cutoffs: cutoffs_of(many_body),
        });
    }
    let has_interactions =
        coulomb.is_some() || !many_body.is_empty() || pairs.iter().any(|pair| !pair.terms.is_empty());
    if is_valid && !has_interactions && root.reader.diagnostics.borrow().is_empty() {
        return root.reader.report(section.key.diagnostic("no potential acts between any species", help));
    }
    Some(PairsInput { section, pairs, coulomb, many_body_cutoffs: cutoffs_of(many_body) })
        .filter(|_| is_valid && has_interactions)
}

fn cutoffs_of(many_body: &[(&ManyBodyInput, &ManyBodyPotential)]) -> Vec<LimitedDistance> {
    many_body
        .iter()
        .map(|(input, potential)| LimitedDistance {
            distance: potential.cutoff,
            what: POTENTIALS_CUTOFF,
            key: input.key(),
        })
        .collect()
}

/// In a scene with only many-body potentials, refuses species that would pass through each other.
fn check_all_covered(
    species_table: &SpeciesTable,
    pairs: &[SpeciesPair],
    many_body: &[(&ManyBodyInput, &ManyBodyPotential)],
) -> Option<()> {
    let is_covered = |species: usize| many_body.iter().any(|(_, potential)| potential.covers(species));
    let key = many_body[0].0.key();
    let reader = species_table.decls.first()?.section.reader;
    if let Some((_, decl)) = species_table.decls.iter().enumerate().find(|&(species, _)| !is_covered(species))
    {
        let known: Vec<_> = many_body.iter().map(|(input, _)| input.describe()).collect();
        return reader.report(key.diagnostic(
            format!("no potential covers the species {}: {}", quoted(&decl.name), known.join("; ")),
            "use a file that has this element, say which element it is in `elements`, or add a pair potential for it",
        ));
    }
    pairs.iter().find(|pair| pair.many_body.is_none()).map_or(Some(()), |pair| {
        reader.report(key.diagnostic(
            format!("no potential acts between {}", pair.names),
            "add a pair potential for them, such as [pair.morse]",
        ))
    })
}

/// Reads one pair style, and appends its term to each pair of species that it acts on.
fn read_family(
    section: &Section,
    family: PairFamily,
    species_table: &SpeciesTable,
    pairs: &mut [SpeciesPair],
) -> Option<()> {
    let pair_keys = [family.keys, &PAIR_KEYS].concat();
    let mixing = section.optional("mixing", |mixing| mixing.choice(&MIXING_RULES));
    let overrides = read_overrides(section, species_table);
    let mut is_valid = true;
    let mut context = PairContext::new(species_table, mixing.flatten());
    let mut is_used = false;
    for ((a, b), SpeciesPair { terms, many_body, .. }) in
        PairPotentials::order(species_table.decls.len()).zip(pairs.iter_mut())
    {
        let table = match overrides.get(&(a, b)) {
            Some(entry) if entry.as_flag() == Some(false) => continue,
            Some(entry) if entry.as_flag().is_none() => entry.section(&pair_keys),
            // A many-body potential has its own pair term. Only `between` adds another.
            None if many_body.is_some() => continue,
            _ => None,
        };
        is_used = true;
        context.select_pair((a, b), table.into_iter().chain([section.clone()]).collect());
        match read_term(
            &mut context,
            family,
            species_table.file_pairs.settings.filter(|_| family.name == "lennard_jones"),
        ) {
            Some(keyed) => terms.push(keyed),
            None => is_valid = false,
        }
    }
    if !is_used && !pairs.is_empty() && pairs.iter().all(|pair| pair.many_body.is_some()) {
        return section.reader.report(section.key.diagnostic(
            "this acts on no pair, since a many-body potential covers every species",
            "remove it, or add it to that potential with `between.A.B = true`",
        ));
    }
    check_cutoff_is_used(section, pairs).and(mixing).map(drop).filter(|()| is_valid)
}

/// Per-pair cutoffs in an imported file override the style's `cutoff`, as in LAMMPS. If they override it for
/// every pair, the key would silently do nothing, so it is rejected unless it agrees with them.
fn check_cutoff_is_used(family: &Section, pairs: &[SpeciesPair]) -> Option<()> {
    let Some(entry) = family.get("cutoff") else { return Some(()) };
    let terms = || pairs.iter().flat_map(|pair| &pair.terms);
    let from_file = terms().filter(|keyed| keyed.cutoff_key == Key::new("import.file"));
    let longest = from_file.map(|keyed| keyed.term.cutoff).fold(0.0, f64::max);
    if family.key != Key::new("pair.lennard_jones")
        || longest == 0.0
        || terms().any(|keyed| keyed.cutoff_key == entry.key)
        || (entry.length()? / longest - 1.0).abs() < 1e-6
    {
        return Some(());
    }
    entry.reject(
        format!(
            "the imported file gives every pair a cutoff of its own, up to {}",
            family.reader.units.get().format_length(longest)
        ),
        "remove this key to take the file's; or set `import.ignore = [\"cutoffs\"]` to use this one",
    )
}

/// Returns the `between.A.B` entries, by their two species indices in ascending order.
fn read_overrides<'a>(
    section: &Section<'a>,
    species_table: &SpeciesTable,
) -> HashMap<(usize, usize), Entry<'a>> {
    let mut found = HashMap::new();
    let Some(between) = section.get("between").and_then(|between| between.table()) else { return found };
    for (first, row) in between.entries() {
        let (Some(a), Some(row)) = (species_table.find(first, &row), row.table()) else { continue };
        for (second, entry) in row.entries() {
            let Some(pair) = species_table.find(second, &entry).map(|b| (a.min(b), a.max(b))) else {
                continue;
            };
            if found.contains_key(&pair) {
                entry.reject_key(
                    "this pair is given twice",
                    "`between.A.B` and `between.B.A` are one pair: keep one",
                );
            }
            found.entry(pair).or_insert(entry);
        }
    }
    found
}

/// Completes a switched `scheme` with the distance at which its switch starts.
fn read_switch(
    context: &PairContext,
    scheme: CutoffScheme,
    form: &PairForm,
    cutoff: f64,
    from_topology: Option<f64>,
) -> Option<CutoffScheme> {
    let given = context.get("switch_distance");
    let CutoffScheme::Switched(Switch { kind, .. }) = scheme else {
        return given.map_or(Some(scheme), |given| {
            given.reject(
                "`switch_distance` needs a `scheme` with a switch",
                "set `scheme` to \"switched\" or \"force_switched\"",
            )
        });
    };
    if matches!(kind, SwitchKind::Force | SwitchKind::CharmmForce) && !matches!(form, PairForm::Mie { .. }) {
        return context.get("scheme")?.reject(
            "only the force of Lennard-Jones and Mie potentials can be switched",
            "use \"switched\"",
        );
    }
    let start = match from_topology.filter(|_| given.is_none()) {
        Some(start) => start,
        None => context
            .require("switch_distance", "give the distance at which the switch starts, such as \"1 nm\"")?
            .length()?,
    };
    if start > 0.0 && start < 0.999 * cutoff {
        return Some(CutoffScheme::Switched(Switch { kind, start }));
    }
    let message = format!(
        "the switch starts at {}, which is not inside the cutoff",
        context.reader().units.get().format_length(start)
    );
    let key = given.or(context.get("cutoff")).map_or(Key::new("import.topology"), |entry| entry.key);
    context.reader().report(key.diagnostic(message, "give a `switch_distance` below `cutoff`"))
}

/// `from_topology` holds the defaults that an imported topology gives this style.
fn read_term(
    context: &mut PairContext,
    family: PairFamily,
    from_topology: Option<NonbondedSettings>,
) -> Option<KeyedTerm> {
    let form = (family.read)(context);
    // If the scene gives `scheme` or `tail`, the imported file's treatment of the cutoff is ignored entirely.
    let is_stated = family.name != "lennard_jones" || context.get("scheme").or(context.get("tail")).is_some();
    let truncation = if is_stated { CutoffTreatment::Truncated } else { context.truncation_from_file() };
    let scheme = match &truncation {
        _ if let Some(scheme) = context.get("scheme") => scheme.choice(&SCHEMES),
        _ if from_topology.is_some_and(|own| own.switch_distance.is_some()) => Some(switched(SwitchKind::Potential)),
CutoffTreatment::Truncated | CutoffTreatment::Tail => Some(CutoffScheme::Truncated),
        CutoffTreatment::Shifted => Some(CutoffScheme::Shifted),
        CutoffTreatment::ForceShifted => Some(CutoffScheme::ForceShifted),
        CutoffTreatment::Other(style) if style.starts_with("lj/charmm") => context.reader().report_missing(
 Key::new("pair.lennard_jones.scheme"),
 format!("the file's pair style {} switches Lennard-Jones off between two distances that a data \
      file does not hold", quoted(style)),
 format!("set `pair.lennard_jones.scheme` to \"charmm_{}switched\", and `switch_distance` and \
      `cutoff` to the first two numbers of `pair_style`", if style.starts_with("lj/charmmfsw") { "force_" } else { "" }),
),
CutoffTreatment::Other(style) => context.reader().report_missing(
            Key::new("pair.lennard_jones.scheme"),
            format!("the file's pair style {} is not a truncated or shifted Lennard-Jones potential, and is not supported", quoted(style)),
            "set `pair.lennard_jones.scheme` to use a plain cutoff, which changes the energy; `tail = true` comes close to `lj/long` in a uniform liquid",
        ),
    };
    let tail = context.get("tail").filter(|tail| tail.flag() == Some(true));
    let from_file = (family.name == "lennard_jones").then(|| context.cutoff_from_file()).flatten();
    let (cutoff, key) = match (context.get("cutoff"), &form) {
        _ if let Some(cutoff) = from_file => (cutoff, Key::new("import.file")),
        (None, _) if let Some(cutoff) = from_topology.and_then(|own| own.cutoff) => {
            (cutoff, Key::new("import.topology"))
        }
        (None, _) if from_topology.is_some() => {
            return context.reader().report_missing(
                Key::new("pair.lennard_jones.cutoff"),
                "the topology does not say where the nonbonded forces end, and that changes \
                 the energy"
                    .into(),
                "set `pair.lennard_jones.cutoff` as the force field prescribes: \"0.9 nm\" for AMBER, \
       \"1 nm\" for OPLS, and \"1.2 nm\" with a switched force for CHARMM; in a vacuum, a \
       length that spans the molecule",
            );
        }
        (None, Some(PairForm::Table(curve))) => (curve.range().1, context.get("file")?.key),
        (None, None) if family.name == "table" => return None,
        _ => context
            .require("cutoff", "give the distance beyond which the potential is zero")
            .and_then(|entry| Some((entry.length()?, entry.key)))?,
    };
    let form = form?;
    let scheme =
        read_switch(context, scheme?, &form, cutoff, from_topology.and_then(|own| own.switch_distance))?;
    let reader = context.reader();
    let allows_tail = matches!(scheme, CutoffScheme::Truncated | CutoffScheme::Switched(_));
    let topology_tail = from_topology.filter(|_| context.get("tail").is_none()).map(|own| own.tail);
    if topology_tail == Some(None) && context.get("scheme").is_none() {
        reader.note(
            "the topology does not say how Lennard-Jones ends, so it is truncated with no \
             dispersion correction: in [pair.lennard_jones], AMBER and OPLS need `tail = \
             true`, and CHARMM needs `scheme = \"force_switched\"`"
                .into(),
        );
    }
    let has_topology_tail = allows_tail && topology_tail == Some(Some(true));
    match (&form, &tail) {
        (_, Some(tail)) if !allows_tail => {
            return tail.reject(
                "a tail correction needs a truncated potential, not a shifted one",
                "use `scheme = \"truncated\"`, or remove `tail`",
            );
        }
        (PairForm::Mie { m, .. }, Some(tail)) if *m <= reader.dimensions.get() as f64 => {
            return tail.reject(
                "the tail correction diverges unless `m` is above the number of dimensions",
                "raise `m`, or remove `tail`",
            );
        }
        (PairForm::Table(curve), _)
            if !(curve.range().0 < cutoff && cutoff <= curve.range().1 * (1.0 + 1e-9)) =>
        {
            let [from, to] = <[f64; 2]>::from(curve.range()).map(|end| reader.units.get().format_length(end));
            return reader.report(key.diagnostic(
                "the cutoff lies outside the table",
                format!("the table runs from {from} to {to}"),
            ));
        }
        _ => {}
    }
    context.check_dimension(&form, cutoff)?;
    Some(KeyedTerm {
        term: TruncatedPotential::new(
            form,
            cutoff,
            scheme,
            tail.is_some() || truncation == CutoffTreatment::Tail || has_topology_tail,
        ),
        tail_key: tail
            .map_or(Key::new(if has_topology_tail { "import.topology" } else { "import.file" }), |tail| {
                tail.key
            }),
        cutoff_key: key,
    })
}

impl PairsInput<'_> {
    /// Makes the checks that need the box or all potentials at once, and builds the potentials.
    pub(super) fn finish(
        mut self,
        domain: &Domain,
        fills: &[MdFill],
    ) -> Option<(PairPotentials, Option<Electrostatics>)> {
        // The dispersion correction that a topology implies applies only where it can.
        if !(0..domain.dimensions).all(|axis| domain.is_periodic(axis)) {
            let implied = self
                .pairs
                .iter_mut()
                .flat_map(|pair| &mut pair.terms)
                .filter(|keyed| keyed.tail_key == Key::new("import.topology"));
            implied.for_each(|keyed| keyed.term.tail = false);
        }
        let reader = self.section.reader;
        let errors_before = self.section.reader.diagnostics.borrow().len();
        let units = reader.units.get();
        let report = |key: &Key, message: String, help: String| {
            reader.report::<()>(key.diagnostic(message, help));
        };
        let terms = || self.pairs.iter().flat_map(|pair| &pair.terms);
        let longest = terms().map(|keyed| keyed.term.cutoff).fold(0.0, f64::max);
        let electrostatics = self.coulomb.as_ref().and_then(|coulomb| coulomb.finish(domain, longest));
        let coulomb_cutoff = self
            .coulomb
            .iter()
            .filter_map(|coulomb| coulomb.cutoff.clone())
            .map(|(cutoff, key)| LimitedDistance { distance: cutoff, what: "the cutoff", key });
        let many_body_cutoffs = self.many_body_cutoffs.iter().cloned();
        let longest = coulomb_cutoff
            .clone()
            .chain(many_body_cutoffs.clone())
            .fold(longest, |longest, coulomb| coulomb.distance.max(longest));
        let min_distances = fills.iter().filter_map(|fill| {
            Some(LimitedDistance {
                distance: fill.min_distance?,
                what: "`min_distance`",
                key: fill.key.join("min_distance"),
            })
        });
        let is_thin = domain.dimensions == 3 && domain.width(2) < longest;
        let hint_2d = if is_thin { "; a 2D system needs `dimensions = 2` in [box]" } else { "" };
        let cutoffs = terms().map(|keyed| LimitedDistance {
            distance: keyed.term.cutoff,
            what: "the cutoff",
            key: keyed.cutoff_key.clone(),
        });
        for LimitedDistance { distance, what, key } in
            cutoffs.chain(coulomb_cutoff).chain(many_body_cutoffs).chain(min_distances)
        {
            if let Some((axis, width)) =
                domain.narrowest_periodic().filter(|narrowest| distance > narrowest.1 / 2.0 * (1.0 + 1e-12))
            {
                let message = format!(
                    "{what}, {}, is more than half the box's narrowest width, {} across {}",
                    units.format_length(distance),
                    units.format_length(width),
                    AXES[axis]
                );
                let shorten = match what {
                    POTENTIALS_CUTOFF => String::new(),
                    _ => format!("use at most {}, or ", units.format_length(rounded_down(width / 2.0))),
                };
                report(
                    &key,
                    message,
                    format!("{shorten}widen the box to {}{hint_2d}", units.format_length(2.0 * distance)),
                );
            }
        }
        if longest > 0.0
            && (0..domain.dimensions).any(|axis| domain.cell.col(axis).length() > MAX_EXTENT * longest)
        {
            let help = format!(
                "keep its edges under {}; along an open axis, the box need not contain the particles",
                units.format_length(MAX_EXTENT * longest)
            );
            report(&Key::new("box.size"), format!("the box is more than {MAX_EXTENT} cutoffs wide"), help);
        }
        // A force field has many σ for one cutoff, and one of them is enough to show the mistake.
        let mut blamed_cutoffs = Vec::new();
        for KeyedTerm { term, cutoff_key, tail_key } in terms() {
            if term.tail && !(0..domain.dimensions).all(|axis| domain.is_periodic(axis)) {
                report(
                    tail_key,
                    "a tail correction assumes a uniform fluid in a periodic box".into(),
                    "set `tail = false`".into(),
                );
            }
            match term.form {
                PairForm::Mie { sigma, .. }
                    if (sigma < MIN_SIGMA_OVER_CUTOFF * longest || sigma > 10.0 * term.cutoff)
                        && !blamed_cutoffs.contains(&cutoff_key) =>
                {
                    blamed_cutoffs.push(cutoff_key);
                    let message = format!(
                        "σ is {}, out of all proportion to a cutoff of {}",
                        units.format_length(sigma),
                        units.format_length(if sigma < longest { longest } else { term.cutoff })
                    );
                    report(
                        cutoff_key,
                        message,
                        "check their units; a cutoff is usually 2.5 σ, and may be 0.1 to 100 σ".into(),
                    );
                }
                _ => {}
            }
        }
        if reader.diagnostics.borrow().len() > errors_before
            || self.coulomb.is_some() != electrostatics.is_some()
        {
            return None;
        }

        let terms: Vec<Vec<_>> = self
            .pairs
            .iter()
            .map(|pair| pair.terms.iter().map(|keyed| keyed.term.clone()).collect())
            .collect();
        let pairs: Vec<_> = terms.into_par_iter().map(PairPotential::new).collect();
        let may_jump =
            |pair: &PairPotential| pair.terms.iter().any(|term| matches!(term.form, PairForm::Formula(..)));
        let jumps: Vec<_> =
            pairs.par_iter().map(|pair| if may_jump(pair) { find_jump(pair) } else { None }).collect();
        for ((pair, jump), SpeciesPair { names, .. }) in
            pairs.iter().zip(jumps).zip(&self.pairs).filter(|((pair, _), _)| !pair.terms.is_empty())
        {
            let (energy, slope) = pair.at(pair.cutoff * (1.0 - 1e-9));
            if !(energy.abs() < 1e15 && slope.abs() < 1e15) || pair.inner > 0.98 * pair.cutoff {
                let message =
                    format!("the potential between {names} is undefined or enormous just inside its cutoff");
                report(&self.section.key, message, "check its parameters and their units".into());
            } else if pair.inner > 0.0 && pair.contact == pair.inner {
                let radius = units.format_length(pair.inner);
                let energy = units.format_value(pair.at(pair.inner).0, QuantityKind::ENERGY);
                reader.note(format!("the potential between {names} is undefined or stops being repulsive below {radius}, where its energy is only {energy}; a pair that gets closer stops the run"));
            } else if let Some((radius, jump)) = jump {
                let radius = units.format_length(radius);
                let jump = units.format_value(jump, QuantityKind::ENERGY);
                reader.note(format!("the potential between {names} jumps by {jump} near {radius}; a discontinuity exerts no force, so energy will not be conserved"));
            }
        }
        let with_scales = |(pair, input): (PairPotential, SpeciesPair)| {
            input.many_body.filter(|_| !pair.interacts()).unwrap_or(pair)
        };
        Some((
            PairPotentials::new(pairs.into_iter().zip(self.pairs).map(with_scales).collect()),
            electrostatics,
        ))
    }
}

/// Rounds down to the four digits that messages show, so that a suggested limit is valid when typed in.
fn rounded_down(value: f64) -> f64 {
    let unit = 10f64.powf(value.log10().floor() - 3.0);
    (value / unit + 1e-9).floor() * unit
}
