//! The pair styles (`[pair.lennard_jones]`, `[pair.morse]`, …) and the parameters that each reads.
//!
//! To add a style, add a variant of `PairForm` with its energy and derivative (in `md/forces/pair/`),
//! and a row of [`PairFamily::ALL`].

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::mixing::{MixedPair, MixingRule};
use super::species::{SpeciesTable, read_parameter};
use crate::base::formula::Formula;
use crate::base::text::{quoted, suggestion};
use crate::base::units::{Dimension, Quantity, QuantityKind, Units};
use crate::io::formats::pair_table;
use crate::io::structure::CutoffTreatment;
use crate::md::forces::pair::curve::PotentialCurve;
use crate::md::forces::pair::potential::PairForm;
use crate::scene::reader::{Entry, SceneReader, Section, Sign};

/// A pair style as the scene names it: its keys, and the function that reads them.
#[derive(Clone, Copy)]
pub(super) struct PairFamily {
    pub name: &'static str,
    /// The keys that `between.A.B` may override for one pair of species.
    pub keys: &'static [&'static str],
    /// The keys that apply to all pairs of species.
    pub shared_keys: &'static [&'static str],
    pub read: fn(&mut PairContext) -> Option<PairForm>,
}

impl PairFamily {
    pub(super) const ALL: [Self; 7] = [
        Self {
            name: "lennard_jones",
            keys: &["sigma", "epsilon"],
            shared_keys: &["mixing", "tail"],
            read: lennard_jones,
        },
        Self {
            name: "mie",
            keys: &["sigma", "epsilon", "n", "m"],
            shared_keys: &["mixing", "tail"],
            read: mie,
        },
        Self { name: "morse", keys: &["depth", "alpha", "r0"], shared_keys: &[], read: morse },
        Self { name: "buckingham", keys: &["a", "rho", "c"], shared_keys: &[], read: buckingham },
        Self { name: "yukawa", keys: &["a", "kappa"], shared_keys: &[], read: yukawa },
        Self {
            name: "table",
            keys: &["file", "keyword", "length_unit", "energy_unit"],
            shared_keys: &[],
            read: tabulated,
        },
        Self { name: "formula", keys: &["formula", "parameters"], shared_keys: &["mixing"], read: formula },
    ];
}

/// Identifies a tabulated potential that has been read.
#[derive(PartialEq, Eq, Hash)]
struct TableFileKey<'a> {
    path: PathBuf,
    keyword: Option<&'a str>,
    /// The units of length and of energy, as the bits of an `f64`.
    unit_bits: [u64; 2],
}

/// Looks up the parameters of one pair style, for one pair of species at a time.
pub(super) struct PairContext<'a, 'b> {
    species_table: &'b SpeciesTable<'b>,
    mixing: Option<MixingRule>,
    pair: (usize, usize),
    /// Where keys are looked up: the pair's `between.A.B` table if there is one, then the style's table.
    tables: Vec<Section<'a>>,
    /// The dimensions of the parameters of the formula that was read last.
    dimensions: Vec<Dimension>,
    /// Tabulated potentials read so far, so that a file is read once rather than for each pair.
    curves: HashMap<TableFileKey<'a>, Option<Arc<PotentialCurve>>>,
}

impl<'a, 'b> PairContext<'a, 'b> {
    pub(super) fn new(species_table: &'b SpeciesTable<'b>, mixing: Option<MixingRule>) -> Self {
        Self {
            species_table,
            mixing,
            pair: (0, 0),
            tables: Vec::new(),
            dimensions: Vec::new(),
            curves: HashMap::new(),
        }
    }

    pub(super) fn select_pair(&mut self, pair: (usize, usize), tables: Vec<Section<'a>>) {
        (self.pair, self.tables) = (pair, tables);
    }

    fn family(&self) -> &Section<'a> {
        self.tables.last().expect("a pair has been selected")
    }

    pub(super) fn reader(&self) -> &'a SceneReader<'a> {
        self.family().reader
    }

    pub(super) fn get(&self, name: &str) -> Option<Entry<'a>> {
        self.tables.iter().find_map(|table| table.get(name))
    }

    pub(super) fn require(&self, name: &str, help: &str) -> Option<Entry<'a>> {
        let [a, b] = [self.pair.0, self.pair.1].map(|species| &self.species_table.decls[species].name);
        let for_pair = format!(
            "give it here, or in `between.{a}.{b}`; `between.{a}.{b} = false` turns it off for that pair"
        );
        self.get(name).or_else(|| {
            self.family().require(name, if self.family().get("between").is_some() { &for_pair } else { help })
        })
    }

    fn quantity(&self, name: &str, kind: QuantityKind, sign: Sign) -> Option<f64> {
        self.require(name, &format!("give {}", kind.name))?.quantity(kind, sign)
    }

    fn mixed_pair(&self) -> MixedPair<'_> {
        let decls = [self.pair.0, self.pair.1].map(|species| &self.species_table.decls[species]);
        MixedPair { species_table: self.species_table, decls, family: self.family(), rule: self.mixing }
    }

    /// Returns `sigma` or `epsilon` from the imported file or the mixing rule, for a pair that states none.
    fn mixed(&self, name: &str) -> Option<f64> {
        self.mixed_pair().parameter(name)
    }

    /// The cutoff that an imported file gives the pair, unless `between.A.B` overrides it.
    pub(super) fn cutoff_from_file(&self) -> Option<f64> {
        let has_own = self.tables.len() > 1 && self.tables[0].get("cutoff").is_some();
        let default = || self.family().get("cutoff").and_then(|cutoff| cutoff.length());
        if has_own { None } else { self.mixed_pair().cutoff(default()) }
    }

    /// How the imported file treats the Lennard-Jones cutoff, if the pair's coefficients come from that file.
    pub(super) fn truncation_from_file(&self) -> CutoffTreatment {
        let decls = [self.pair.0, self.pair.1].map(|species| &self.species_table.decls[species]);
        let is_from_file = self.get("sigma").is_none() && decls.iter().any(|decl| decl.has_sigma_from_file());
        if is_from_file {
            self.species_table.file_pairs.cutoff_treatment.clone()
        } else {
            CutoffTreatment::Truncated
        }
    }

    fn mie(&self, n: Option<f64>, m: Option<f64>) -> Option<PairForm> {
        let [sigma, epsilon] = ["sigma", "epsilon"].map(|name| {
            self.get(name).map_or_else(|| self.mixed(name), |entry| read_parameter(name, &entry))
        });
        Some(PairForm::Mie { sigma: sigma?, epsilon: epsilon?, n: n?, m: m? })
    }

    /// Checks that a formula has the dimension of an energy: rescales the units of length, mass and time by
    /// arbitrary factors, and tests at a few distances that the value scales as an energy does.
    pub(super) fn check_dimension(&self, form: &PairForm, cutoff: f64) -> Option<()> {
        let (PairForm::Formula(formula, values), Units::Physical) = (form, self.reader().units.get()) else {
            return Some(());
        };
        let factor = |Dimension([length, mass, time]): Dimension| {
            1.1f64.powi(length) * 1.3f64.powi(mass) * 1.7f64.powi(time)
        };
        let scaled: Vec<_> = values
            .iter()
            .zip(&self.dimensions)
            .map(|(value, &dimension)| value * factor(dimension))
            .collect();
        let differs = |r: f64| {
            let expected = formula.evaluate(r, values).0 * factor(QuantityKind::ENERGY.dimension);
            let found = formula.evaluate(r * factor(QuantityKind::LENGTH.dimension), &scaled).0;
            (found - expected).abs() > 1e-6 * (found.abs() + expected.abs())
        };
        if [0.213, 0.471, 0.683, 0.929].into_iter().any(|fraction| differs(fraction * cutoff)) {
            let help = "give every constant that has a unit in `parameters`, such as { a = \"2 kJ/mol\", b = \"0.3 nm\" }";
            return self
                .get("formula")?
                .reject("with the units of these parameters, the formula is not an energy", help);
        }
        Some(())
    }
}

fn lennard_jones(context: &mut PairContext) -> Option<PairForm> {
    context.mie(Some(12.0), Some(6.0))
}

fn mie(context: &mut PairContext) -> Option<PairForm> {
    let [n, m] = ["n", "m"].map(|name| context.quantity(name, QuantityKind::NUMBER, Sign::Positive));
    if n.zip(m).is_some_and(|(n, m)| n < m + 1e-3 || n > 100.0) {
        return context.get("n")?.reject(
            "the repulsive exponent `n` must be above `m`, and at most 100",
            "Lennard-Jones is `n = 12` and `m = 6`",
        );
    }
    context.mie(n, m)
}

fn morse(context: &mut PairContext) -> Option<PairForm> {
    let depth = context.quantity("depth", QuantityKind::ENERGY, Sign::NotNegative);
    let alpha = context.quantity("alpha", QuantityKind::INVERSE_LENGTH, Sign::Positive);
    let r0 = context.quantity("r0", QuantityKind::LENGTH, Sign::NotNegative);
    Some(PairForm::Morse { depth: depth?, alpha: alpha?, r0: r0? })
}

fn buckingham(context: &mut PairContext) -> Option<PairForm> {
    let a = context.quantity("a", QuantityKind::ENERGY, Sign::NotNegative);
    let rho = context.quantity("rho", QuantityKind::LENGTH, Sign::Positive);
    let c = context.quantity("c", QuantityKind::DISPERSION, Sign::Any);
    Some(PairForm::Buckingham { a: a?, rho: rho?, c: c? })
}

fn yukawa(context: &mut PairContext) -> Option<PairForm> {
    let a = context.quantity("a", QuantityKind::ENERGY_LENGTH, Sign::Any);
    let kappa = context.quantity("kappa", QuantityKind::INVERSE_LENGTH, Sign::NotNegative);
    Some(PairForm::Yukawa { a: a?, kappa: kappa? })
}

fn tabulated(context: &mut PairContext) -> Option<PairForm> {
    let unit = |name: &str, kind: QuantityKind| {
        if context.reader().units.get() == Units::Reduced {
            context.tables.iter().for_each(|table| table.forbid(&[name], "in reduced units"));
            return Some(1.0);
        }
        let entry = context
            .require(name, &format!("name the unit of that column, such as \"{}\"", kind.usual_unit))?;
        let unit = entry.ok_or_reject(Quantity::unit(entry.text()?))?;
        if unit.dimension == kind.dimension {
            Some(unit.value)
        } else {
            entry.reject(
                format!("this is not the unit of {}", kind.name),
                format!("use one such as \"{}\"", kind.usual_unit),
            )
        }
    };
    let length = unit("length_unit", QuantityKind::LENGTH);
    let energy = unit("energy_unit", QuantityKind::ENERGY);
    let keyword = context.get("keyword").map_or(Some(None), |keyword| keyword.text().map(Some));
    let file = context.require("file", "give the path of a table of distances and energies")?;
    let path = file.path()?;
    let keyword = keyword?;
    let length = length?;
    let energy = energy?;
    let checks_units =
        context.reader().units.get() == Units::Physical && !context.reader().is_from_first_release();
    let table_key =
        TableFileKey { path: path.clone(), keyword, unit_bits: [length, energy].map(f64::to_bits) };
    let curve = context.curves.entry(table_key).or_insert_with(|| {
        let table = file.ok_or_reject(pair_table::read(&path, keyword))?;
        let keys =
            [("length_unit", QuantityKind::LENGTH, length), ("energy_unit", QuantityKind::ENERGY, energy)];
        for (named, (key, kind, stated)) in table.units.iter().zip(keys).filter(|_| checks_units) {
            let unit = Quantity::unit(named).ok().filter(|unit| unit.dimension == kind.dimension);
            if unit.is_some_and(|unit| (unit.value / stated - 1.0).abs() > 1e-6) {
                return file.reject(
                    format!(
                        "the table's header has the unit {}, but `{key}` gives a different one",
                        quoted(named)
                    ),
                    format!("set `{key}` to that, or correct the header"),
                );
            }
        }
        let scaled = |column: &[f64], unit: f64| column.iter().map(|value| value * unit).collect::<Vec<_>>();
        let forces = scaled(&table.forces, energy / length);
        let curve = PotentialCurve::new(
            &scaled(&table.radii, length),
            &scaled(&table.energies, energy),
            Some(&forces[..]).filter(|forces| !forces.is_empty()),
        );
        if !forces.is_empty() && curve.inconsistency() > 0.2 {
            return file.reject(
                "the table's forces are not the negative derivative of its energies",
                "check the third column's sign and unit, or leave it out",
            );
        }
        Some(Arc::new(curve))
    });
    curve.clone().map(PairForm::Table)
}

fn formula(context: &mut PairContext) -> Option<PairForm> {
    let entry =
        context.require("formula", "give the energy as a function of `r`, such as \"a * exp(-r / b)\"")?;
    let formula = entry.ok_or_reject(Formula::parse(entry.text()?))?;
    let tables: Vec<_> = context.tables.iter().filter_map(|table| table.get("parameters")?.table()).collect();
    let used: Vec<_> = formula.parameters.iter().map(String::as_str).collect();
    // Report unused parameters, except in the style's table when other pairs' formulas may use them.
    if context.tables.len() > 1 || context.family().get("between").is_none() {
        let own = context.tables[0].get("parameters").and_then(|parameters| parameters.table());
        for (name, parameter) in
            own.iter().flat_map(Section::entries).filter(|(name, _)| !used.contains(name))
        {
            parameter.reject_key(
                format!("the formula has no parameter {}", quoted(name)),
                if used.is_empty() { "remove it".into() } else { suggestion(name, &used) },
            );
        }
    }
    let value = |&name: &&str| match (tables.iter().find_map(|table| table.get(name)), name) {
        (Some(given), _) => given
            .any_quantity(QuantityKind::NUMBER)
            .map(|(value, dimension)| (value, dimension.unwrap_or(QuantityKind::NUMBER.dimension))),
        (None, "sigma") => Some((context.mixed(name)?, QuantityKind::LENGTH.dimension)),
        (None, "epsilon") => Some((context.mixed(name)?, QuantityKind::ENERGY.dimension)),
        (None, _) => entry.reject(
            format!("the formula uses {}, which has no value", quoted(name)),
            "add it to `parameters`; the distance is `r`",
        ),
    };
    let values;
    (values, context.dimensions) =
        used.iter().map(value).collect::<Vec<_>>().into_iter().collect::<Option<(Vec<_>, Vec<_>)>>()?;
    Some(PairForm::Formula(Arc::new(formula), values))
}
