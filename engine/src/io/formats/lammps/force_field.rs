//! Translates a model's nonbonded interactions for LAMMPS: the pair coefficients of a data file, and the
//! commands that go with them.

use std::io::{self, Write};

use super::coefficients;
use crate::base::text::significant;
use crate::base::units::{ANGSTROM, COULOMB, KILOCALORIE, Units};
use crate::md::MdModel;
use crate::md::forces::electrostatics::CoulombMethod;
use crate::md::forces::pair::potential::{PairForm, TruncatedPotential};
use crate::md::model::{FillPlacement, PairPotentials};
use crate::md::topology::{BondedKind, BondedStyle, SpecialScaling, SystemTopology};

/// A `pair_style`, without its cutoff.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct LammpsPairStyle {
    name: &'static str,
    /// The arguments that come before the cutoff, each with a space before it.
    arguments: String,
}

/// One pair potential between two species, in the file's units.
#[derive(Clone)]
struct LammpsPairTerm {
    style: LammpsPairStyle,
    /// The arguments of `pair_coeff`, without the cutoff.
    numbers: Vec<f64>,
    cutoff: f64,
}

struct LammpsCoulomb {
    /// The pair style, such as `coul/long`.
    style: LammpsPairStyle,
    cutoff: f64,
}

/// A model's nonbonded interactions as LAMMPS styles and coefficients.
pub struct LammpsForceField {
    /// Each pair of atom types, numbered from 1 and in the order of `PairIJ Coeffs`, with its potentials.
    pairs: Vec<([usize; 2], Vec<LammpsPairTerm>)>,
    coulomb: Option<LammpsCoulomb>,
    /// Further commands, such as `pair_modify` and `kspace_style`.
    settings: Vec<String>,
    special_bond_factors: SpecialScaling,
    /// The factor on Lennard-Jones that gives an imported topology's 1-4 pairs their own coefficients.
    listed_14_scale: Option<f64>,
    /// Descriptions of the interactions that LAMMPS or its data file cannot express.
    pub omissions: Vec<&'static str>,
}

/// Joins numbers with spaces. Twelve significant digits hide the rounding error of unit conversion.
pub(super) fn format_numbers(numbers: &[f64]) -> String {
    numbers.iter().map(|&number| significant(number, 12)).collect::<Vec<_>>().join(" ")
}

/// Translates one pair potential. Returns `None` if LAMMPS has no style for it.
fn coefficients(term: &TruncatedPotential, units: Units) -> Option<LammpsPairTerm> {
    let length = units.scale(ANGSTROM);
    let energy = units.scale(KILOCALORIE);
    let shifts_force = term.shift.1 != 0.0;
    let mut arguments = String::new();
    let (style, numbers) = match term.form {
        PairForm::Mie { sigma, epsilon, n: 12.0, m: 6.0 } => {
            (if shifts_force { "lj/smooth/linear" } else { "lj/cut" }, vec![epsilon / energy, sigma / length])
        }
        PairForm::Morse { depth, alpha, r0 } => {
            let style = if shifts_force { "morse/smooth/linear" } else { "morse" };
            (style, vec![depth / energy, alpha * length, r0 / length])
        }
        _ if shifts_force => return None,
        PairForm::Mie { sigma, epsilon, n, m } => ("mie/cut", vec![epsilon / energy, sigma / length, n, m]),
        PairForm::Buckingham { a, rho, c } => {
            ("buck", vec![a / energy, rho / length, c / energy / length.powi(6)])
        }
        PairForm::Yukawa { a, kappa } => {
            arguments = format!(" {}", format_numbers(&[kappa * length]));
            ("yukawa", vec![a / energy / length])
        }
        PairForm::Table(_) | PairForm::Formula(..) => return None,
    };
    Some(LammpsPairTerm {
        style: LammpsPairStyle { name: style, arguments },
        numbers,
        cutoff: term.cutoff / length,
    })
}

/// The one factor by which every listed pair that has an energy scales its ordinary Lennard-Jones potential,
/// as in AMBER and OPLS. `None` if there is none, or if a listed pair is more than three bonds apart.
fn listed_14_scale(model: &MdModel) -> Option<f64> {
    let fill = model.fills.first()?;
    let (FillPlacement::ListedAtoms(listed), Some(template)) = (&fill.placement, &fill.template) else {
        return None;
    };
    let mut scale = None;
    for (atoms, own) in template.topology.typed_terms() {
        let BondedStyle::PairException { coulomb_scale, c12, c6, .. } = own.style else { continue };
        template.graph.within_three_bonds(atoms[0]).iter().find(|&&(other, _)| other == atoms[1])?;
        let [a, b] = [0, 1].map(|end| usize::from(listed.species[atoms[end] as usize]));
        match model.pairs.get(a, b).terms.first().map(|term| &term.form) {
            _ if [coulomb_scale, c12, c6] == [0.0; 3] => {}
            Some(&PairForm::Mie { sigma, epsilon, .. }) => {
                for ratio in [c12 / sigma.powi(12), c6 / sigma.powi(6)].map(|part| part / (4.0 * epsilon)) {
                    ((ratio - *scale.get_or_insert(ratio)).abs() < 1e-5).then_some(())?;
                }
            }
            _ => (c12 == 0.0).then_some(())?,
        }
    }
    template.topology.lists_exclusions.then(|| (scale.unwrap_or(0.0) * 1e6).round() / 1e6)
}

impl LammpsForceField {
    pub(crate) fn new(model: &MdModel) -> Self {
        let count = model.species.len();
        let mut this = Self {
            pairs: Vec::new(),
            coulomb: None,
            settings: Vec::new(),
            special_bond_factors: model.pair_scaling,
            listed_14_scale: listed_14_scale(model),
            omissions: Vec::new(),
        };
        let terms = || PairPotentials::order(count).flat_map(|(a, b)| &model.pairs.get(a, b).terms);
        if terms().any(|term| coefficients(term, model.units).is_none()) {
            this.omissions.push("a table, a formula or a shifted force that LAMMPS lacks");
        } else {
            for (a, b) in (0..count).flat_map(|a| (a..count).map(move |b| (a, b))) {
                let translated =
                    model.pairs.get(a, b).terms.iter().filter_map(|term| coefficients(term, model.units));
                this.pairs.push(([a + 1, b + 1], translated.collect()));
            }
        }
        // In LAMMPS the energy shift and the tail correction each apply to all pairs or to none.
        let without_force_shift = || terms().filter(|term| term.shift.1 == 0.0);
        if without_force_shift().any(|term| term.shift.0 != 0.0) {
            this.settings.push("pair_modify shift yes".into());
            this.omissions.extend(
                without_force_shift().any(|term| term.shift.0 == 0.0).then_some("a shift of only some pairs"),
            );
        }
        if terms().any(|term| term.tail) {
            this.settings.push("pair_modify tail yes".into());
        }
        let styles = this.styles();
        if styles.iter().filter(|style| style.name == "yukawa").count() > 1 {
            this.omissions.push("Yukawa potentials of several ranges");
            this.pairs.clear();
        }
        let topologies = || model.templates().map(|template| &template.topology);
        let has_kind = |kind| topologies().any(|topology| topology.count(kind) > 0);
        let lacking = [
            (terms().any(|term| term.switch.is_some()), "the switching function"),
            (has_kind(BondedKind::Cmap), "CMAP terms"),
            (
                topologies()
                    .flat_map(|topology| &topology.types)
                    .any(|own| !coefficients::is_exact(&own.style)),
                "impropers that LAMMPS has no style for",
            ),
            (
                has_kind(BondedKind::Pair) && this.listed_14_scale.is_none(),
                "the Lennard-Jones energy of the 1-4 pairs, which have parameters of their own",
            ),
            (topologies().any(|topology| !topology.sites.is_empty()), "virtual sites"),
            (
                model.fills.iter().any(|fill| fill.has_own_masses(&model.species)),
                "masses that differ within a species",
            ),
            (
                !model.restraints.is_empty() || model.electric_field != glam::DVec3::ZERO,
                "restraints and the electric field",
            ),
        ];
        this.omissions.extend(lacking.into_iter().filter(|&(is_used, _)| is_used).map(|(_, what)| what));
        this.omissions.extend((!model.many_body.is_empty()).then_some("a many-body potential"));
        this.add_coulomb(model);
        if model.is_metal() {
            this.pairs.clear();
        }
        this
    }

    fn add_coulomb(&mut self, model: &MdModel) {
        let Some(electrostatics) = model.electrostatics.filter(|_| model.largest_charge() > 0.0) else {
            return;
        };
        let length = model.units.scale(ANGSTROM);
        let (name, arguments) = match electrostatics.method {
            CoulombMethod::DampedShiftedForce { alpha } => {
                ("coul/dsf", format!(" {}", format_numbers(&[alpha * length])))
            }
            CoulombMethod::ReactionField { .. } => return self.omissions.push("the reaction field"),
            _ => {
                self.settings.push("kspace_style pppm 1e-5".into());
                self.settings.extend((!model.domain.is_periodic(2)).then(|| "kspace_modify slab 3".into()));
                ("coul/long", String::new())
            }
        };
        let permittivity = model.units.scale(COULOMB) / electrostatics.coulomb_constant;
        self.settings
            .extend((permittivity != 1.0).then(|| format!("dielectric {}", format_numbers(&[permittivity]))));
        self.coulomb = Some(LammpsCoulomb {
            style: LammpsPairStyle { name, arguments },
            cutoff: electrostatics.cutoff / length,
        });
    }

    fn terms(&self) -> impl Iterator<Item = &LammpsPairTerm> {
        self.pairs.iter().flat_map(|pair| &pair.1)
    }

    fn styles(&self) -> Vec<LammpsPairStyle> {
        let mut styles: Vec<_> = self.terms().map(|term| term.style.clone()).collect();
        styles.sort();
        styles.dedup();
        styles
    }

    fn longest_cutoff(&self) -> f64 {
        self.terms().map(|term| term.cutoff).fold(0.0, f64::max)
    }

    /// The name and arguments of a single, non-hybrid pair style that covers every interaction,
    /// if one exists.
    fn single_style(&self) -> Option<(String, String)> {
        let [LammpsPairStyle { name, arguments }] = &self.styles()[..] else { return None };
        let cutoff = format_numbers(&[self.longest_cutoff()]);
        match &self.coulomb {
            _ if self.pairs.iter().any(|pair| pair.1.len() > 1) => None,
            None => Some(((*name).into(), format!("{arguments} {cutoff}"))),
            Some(LammpsCoulomb { style: coulomb, cutoff: coulomb_cutoff })
                if *name == "lj/cut" || (*name, coulomb.name) == ("buck", "coul/long") =>
            {
                let arguments =
                    format!("{} {cutoff} {}", coulomb.arguments, format_numbers(&[*coulomb_cutoff]));
                Some((format!("{name}/{}", coulomb.name), arguments))
            }
            Some(_) => None,
        }
    }

    /// The `pair_style` command, which must come before `read_data`.
    pub(super) fn style_command(&self) -> Option<String> {
        if let Some((name, arguments)) = self.single_style() {
            return Some(format!("pair_style {name}{arguments}"));
        }
        let coulomb = self.coulomb.iter().map(|coulomb| (coulomb.style.clone(), coulomb.cutoff));
        let all = self.styles().into_iter().map(|style| (style, self.longest_cutoff())).chain(coulomb);
        let parts: String = all
            .map(|(LammpsPairStyle { name, arguments }, cutoff)| {
                format!(" {name}{arguments} {}", format_numbers(&[cutoff]))
            })
            .collect();
        (!parts.is_empty()).then(|| format!("pair_style hybrid/overlay{parts}"))
    }

    /// The commands that follow `read_data`. They include the coefficients of a `hybrid/overlay` style,
    /// because a data file has only one line for each pair of types.
    pub(super) fn commands_after_read_data(&self) -> Vec<String> {
        let mut commands = Vec::new();
        if self.single_style().is_none() {
            commands
                .extend(self.coulomb.iter().map(|coulomb| format!("pair_coeff * * {}", coulomb.style.name)));
            for ([a, b], terms) in &self.pairs {
                let has_no_interaction = terms.is_empty() && self.coulomb.is_none();
                commands.extend(has_no_interaction.then(|| format!("pair_coeff {a} {b} none")));
                commands.extend(terms.iter().map(|LammpsPairTerm { style, numbers, cutoff }| {
                    format!(
                        "pair_coeff {a} {b} {} {} {}",
                        style.name,
                        format_numbers(numbers),
                        format_numbers(&[*cutoff])
                    )
                }));
            }
        }
        commands.extend(self.settings.iter().cloned());
        commands
    }

    /// Writes `Pair Coeffs` or `PairIJ Coeffs`, unless the style is hybrid. Every pair is listed, so LAMMPS's
    /// mixing rule does not matter. Cutoffs are listed only if they differ between pairs.
    pub(super) fn write_section(&self, out: &mut impl Write) -> io::Result<()> {
        let (Some((style, _)), Some(first)) = (self.single_style(), self.terms().next()) else {
            return Ok(());
        };
        // A pair that does not interact still needs a line. It gets coefficients of zero strength.
        let mut zero_term = LammpsPairTerm { cutoff: self.longest_cutoff(), ..first.clone() };
        zero_term.numbers[0] = 0.0;
        match zero_term.style.name {
            "buck" => zero_term.numbers[2] = 0.0,
            "lj/cut" => zero_term.numbers[1] = 0.0,
            _ => {}
        }
        let lists_cutoffs = self.terms().any(|term| term.cutoff != first.cutoff);
        let has_one_type = self.pairs.len() == 1;
        writeln!(out, "\n{} Coeffs # {style}\n", if has_one_type { "Pair" } else { "PairIJ" })?;
        for ([a, b], terms) in &self.pairs {
            let term = terms.first().unwrap_or(&zero_term);
            let types = if has_one_type { a.to_string() } else { format!("{a} {b}") };
            let numbers: Vec<_> =
                term.numbers.iter().copied().chain(lists_cutoffs.then_some(term.cutoff)).collect();
            writeln!(out, "{types} {}", format_numbers(&numbers))?;
        }
        Ok(())
    }

    /// The `special_bonds` command. Returns `None` if molecules differ in the scaling of their 1-2, 1-3 or
    /// 1-4 pairs, because LAMMPS has one setting for all.
    pub(super) fn special_bonds(&self, topology: &SystemTopology) -> Option<String> {
        // For 1-2, 1-3 and 1-4 pairs: the factors of the pair potential and of Coulomb, once such
        // a pair is seen.
        let mut factors = [None; 3];
        for template in topology.blocks.iter().map(|block| &block.template) {
            for atom in 0..template.atom_count() as u32 {
                let scaled: Vec<_> = template.special_pairs(atom, &self.special_bond_factors).collect();
                for (other, bonds) in template.graph.within_three_bonds(atom) {
                    let pair_factors = scaled
                        .iter()
                        .find(|pair| pair.other == other)
                        .map_or([1.0; 2], |pair| [pair.pair_scale, pair.coulomb_scale]);
                    let listed =
                        self.listed_14_scale.filter(|_| bonds == 3 && template.topology.lists_exclusions);
                    let pair_factors = [pair_factors[0] + listed.unwrap_or(0.0), pair_factors[1]];
                    (*factors[bonds - 1].get_or_insert(pair_factors) == pair_factors).then_some(())?;
                }
            }
        }
        let [pair, coulomb] = [0, 1].map(|interaction| {
            format_numbers(&factors.map(|pair| pair.map_or(0.0, |pair| pair[interaction])))
        });
        Some(format!("special_bonds lj {pair} coul {coulomb}"))
    }
}
