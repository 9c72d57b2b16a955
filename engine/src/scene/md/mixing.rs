//! The σ, ε and cutoff of a pair of species: from an imported file's explicit pair coefficients if it has
//! them, and otherwise from the mixing (combination) rule.

use super::species::{SpeciesDecl, SpeciesTable, unknown_file_units};
use crate::base::text::quoted;
use crate::io::structure::PairCoefficients;
use crate::scene::reader::Section;

/// Takes the σ of two species and their ε, and returns the σ and ε of the pair.
pub(super) type MixingRule = fn([f64; 2], [f64; 2]) -> (f64, f64);

/// The first is the default.
pub(super) const MIXING_RULES: [(&str, MixingRule); 3] = [
    ("lorentz_berthelot", |[s, t], [e, f]| ((s + t) / 2.0, (e * f).sqrt())),
    ("geometric", |[s, t], [e, f]| ((s * t).sqrt(), (e * f).sqrt())),
    ("sixth_power", |[s, t], [e, f]| {
        let mean = (s.powi(6) + t.powi(6)) / 2.0;
        (mean.powf(1.0 / 6.0), (e * f).sqrt() * (s * t).powi(3) / mean.max(f64::MIN_POSITIVE))
    }),
];

/// One pair of species under one pair style.
pub(super) struct MixedPair<'a> {
    pub species_table: &'a SpeciesTable<'a>,
    pub decls: [&'a SpeciesDecl<'a>; 2],
    /// The style's table, such as `[pair.lennard_jones]`.
    pub family: &'a Section<'a>,
    /// The rule that the table names, if any.
    pub rule: Option<MixingRule>,
}

impl MixedPair<'_> {
    fn mix(&self, sigmas: [f64; 2], epsilons: [f64; 2]) -> (f64, f64) {
        self.rule.unwrap_or(MIXING_RULES[0].1)(sigmas, epsilons)
    }

    fn is_unlike(&self) -> bool {
        self.decls[0].name != self.decls[1].name
    }

    /// The coefficients that the imported file lists for this unlike pair, as in LAMMPS's `PairIJ Coeffs`.
    fn file_coefficients(&self) -> Option<&PairCoefficients> {
        let [a, b] = [self.decls[0].file_type?, self.decls[1].file_type?];
        self.species_table.file_pairs.unlike.get(&[a.min(b), a.max(b)])
    }

    /// Returns the pair's `sigma` or `epsilon`, as `name` says.
    pub(super) fn parameter(&self, name: &str) -> Option<f64> {
        let reader = self.family.reader;
        let changed = self.decls.into_iter().find(|decl| decl.differs_from_file());
        match (self.file_coefficients(), changed) {
            (Some(listed), None) if listed.epsilon.is_nan() => {
                return reader.report(unknown_file_units());
            }
            (Some(listed), None) => return Some(if name == "sigma" { listed.sigma } else { listed.epsilon }),
            (Some(_), Some(changed)) => self.require_rule(
                format!(
                    "the scene changes the σ or ε of {}, but the imported file has explicit cross terms for it",
                    quoted(&changed.name)
                ),
                "to recompute the cross terms by a mixing rule; or give each such pair in `between`",
            ),
            (None, _) => {}
        }
        let needed_by = format!("[{}]", self.family.key);
        let both = |name: &str| {
            let [a, b] = self.decls.map(|decl| decl.require_parameter(name, &needed_by));
            Some([a?, b?])
        };
        if name == "sigma" {
            let sigmas = both("sigma")?;
            self.check_rule(
                sigmas[0] != sigmas[1] && self.decls.iter().any(|decl| decl.has_sigma_from_file()),
            );
            return Some(self.mix(sigmas, [1.0; 2]).0);
        }
        // Only the sixth-power rule needs σ to mix ε, so with the others a species may lack σ.
        let needs_sizes = self.mix([1.0, 2.0], [1.0; 2]).1 != 1.0;
        Some(self.mix(if needs_sizes { both("sigma")? } else { [1.0; 2] }, both("epsilon")?).1)
    }

    /// The cutoff that the imported file gives the pair. As in LAMMPS, per-type cutoffs are mixed like σ.
    /// `default` is the cutoff of a type that has none in the file.
    pub(super) fn cutoff(&self, default: Option<f64>) -> Option<f64> {
        if let Some(listed) = self.file_coefficients() {
            return listed.cutoff;
        }
        let [a, b] = self.decls.map(|decl| decl.cutoff);
        a.or(b)?;
        let both = [a.or(default)?, b.or(default)?];
        self.check_rule(both[0] != both[1]);
        Some(if both[0] == both[1] { both[0] } else { self.mix(both, [1.0; 2]).0 })
    }

    /// Requires an explicit mixing rule where the imported force field may not use the default one.
    /// `rules_differ` says whether the rules give different lengths for this pair.
    fn check_rule(&self, rules_differ: bool) {
        let file = &self.species_table.file_pairs;
        if !self.is_unlike() || self.decls.iter().any(|decl| decl.has_zero_epsilon()) {
            return;
        }
        let is_from_file = self.decls.iter().all(|decl| decl.file_type.is_some());
        match (&file.unsupported, &file.mixing_warning) {
            (Some(unread), _) if file.has_unsupported_unlike && is_from_file && self.file_coefficients().is_none() => self.require_rule(
                format!("the file's {unread} cannot be read, and mixing the species' σ and ε may not give them"),
                "to use a mixing rule anyway; or give each unlike pair in `between`, or name the style, as in `PairIJ Coeffs # lj/cut`",
            ),
            (_, Some(reason)) if rules_differ => self.require_rule(
                "the imported coefficients need a mixing rule, which changes the energy".into(),
                &format!("to that of the force field: {reason}"),
            ),
            _ => {}
        }
    }

    /// Reports that `mixing` is missing. Reading continues with the default rule, to find other errors too.
    fn require_rule(&self, message: String, purpose: &str) {
        if self.rule.is_none() {
            let key = self.family.key.join("mixing");
            let help = format!("set `{key}` {purpose}");
            self.family.reader.report_missing::<()>(key, message, help);
        }
    }
}
