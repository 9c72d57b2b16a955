//! Reads the sections `Pair Coeffs` and `PairIJ Coeffs` of a LAMMPS data file.
//! Only Lennard-Jones coefficients are imported; the presence of others is recorded.

use super::coefficients::without_accelerator;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::quoted;
use crate::io::formats::lines::{LineReader, parse_real};
use crate::io::structure::{CutoffTreatment, PairCoefficients, Structure};

/// Collects one section. Its lines are applied only at its end, which shows whether they all fit one style.
pub(super) struct PairSection {
    heading: String,
    /// The pair style that the heading's comment names.
    style: Option<String>,
    /// The Lennard-Jones coefficients by pair of type indices, the lower first.
    parsed: Vec<([u32; 2], PairCoefficients)>,
    /// The σ and ε of 1-4 pairs, for the CHARMM styles.
    parsed_14: Vec<([u32; 2], [f64; 2])>,
    /// Whether some line has the coefficients of an unsupported style.
    has_unsupported: bool,
    /// Whether such a line is for two different types.
    has_unsupported_unlike: bool,
    /// The treatment of the cutoff that a style implies. `None` while every style is plainly truncated.
    cutoff_treatment: Option<CutoffTreatment>,
}

/// The meaning of the numbers that follow ε and σ.
enum TrailingCoefficients {
    /// The Lennard-Jones cutoff, and perhaps a Coulomb cutoff, which is ignored in favor of the scene's.
    Cutoffs,
    /// CHARMM's ε and σ for 1-4 pairs.
    /// Only dihedrals with a weight use them.
    OneFour,
}

/// What follows ε and σ in this style, or `None` if it is not a 12-6 Lennard-Jones style.
fn trailing_coefficients(style: &str) -> Option<TrailingCoefficients> {
    let has_cutoffs = ["lj/cut", "lj/smooth/linear", "lj/sf"].contains(&style)
        || ["lj/cut/coul/", "lj/cut/tip4p", "lj/long/coul/", "lj/long/tip4p"]
            .iter()
            .any(|start| style.starts_with(start));
    match style {
        _ if style.contains("soft") => None,
        _ if style.starts_with("lj/charmm") => Some(TrailingCoefficients::OneFour),
        _ => has_cutoffs.then_some(TrailingCoefficients::Cutoffs),
    }
}

/// How a style treats the cutoff, or `None` for plain truncation. CHARMM styles switch the potential off
/// between two radii, and `lj/long` sums the dispersion over all periodic images. The scene must choose.
fn cutoff_treatment(style: &str) -> Option<CutoffTreatment> {
    match style {
        "lj/smooth/linear" | "lj/sf" => Some(CutoffTreatment::ForceShifted),
        _ if style.starts_with("lj/charmm") || style.starts_with("lj/long") => {
            Some(CutoffTreatment::Other(style.into()))
        }
        _ => None,
    }
}

impl PairSection {
    pub(super) fn new(heading: &str, style: Option<&str>) -> Self {
        let style = style.map(String::from);
        Self {
            heading: heading.into(),
            style,
            parsed: Vec::new(),
            parsed_14: Vec::new(),
            has_unsupported: false,
            has_unsupported_unlike: false,
            cutoff_treatment: None,
        }
    }

    /// Reads one line. `words` are the columns after the one or two `types`.
    pub(super) fn read_line(
        &mut self,
        lines: &LineReader,
        types: [u32; 2],
        words: &[&str],
    ) -> Result<(), Diagnostic> {
        let (style, words) = match (self.style.as_deref(), words) {
            // In a hybrid style, each line starts with the name of its sub-style.
            (_, [sub_style, rest @ ..]) if self.is_hybrid(sub_style) => (*sub_style, rest),
            (Some(style), _) => (style, words),
            // With no style named, only two numbers mean Lennard-Jones: three could be Morse or Buckingham.
            (None, [_, _]) => ("lj/cut", words),
            // Four numbers are how CHARMM-GUI and charmm2lammps write their files.
            (None, [_, _, _, _]) if self.heading == "Pair Coeffs" => ("lj/charmm", words),
            (None, _) => ("", words),
        };
        let style = without_accelerator(style);
        let coefficients = match (trailing_coefficients(style), words) {
            _ if style.starts_with("coul/") => return Ok(()),
            _ if style == "none" => PairCoefficients { sigma: 0.0, epsilon: 0.0, cutoff: None },
            (Some(extra), [epsilon, sigma, rest @ ..]) => PairCoefficients {
                sigma: lines.real(sigma)?,
                epsilon: lines.real(epsilon)?,
                cutoff: match extra {
                    TrailingCoefficients::Cutoffs => {
                        rest.first().map(|cutoff| lines.real(cutoff)).transpose()?
                    }
                    TrailingCoefficients::OneFour => None,
                },
            },
            (Some(_), _) => {
                let message = format!("these are not the coefficients of the pair style {}", quoted(style));
                return Err(lines.error(message, "give ε and σ after the type"));
            }
            (None, _) => {
                self.has_unsupported = true;
                self.has_unsupported_unlike |= types[0] != types[1];
                return Ok(());
            }
        };
        if let (Some(TrailingCoefficients::OneFour), [.., epsilon, sigma]) =
            (trailing_coefficients(style), words)
        {
            self.parsed_14.push((
                [types[0].min(types[1]), types[0].max(types[1])],
                [lines.real(sigma)?, lines.real(epsilon)?],
            ));
        }
        self.cutoff_treatment = cutoff_treatment(style).or(self.cutoff_treatment.take());
        self.parsed.push(([types[0].min(types[1]), types[0].max(types[1])], coefficients));
        Ok(())
    }

    fn is_hybrid(&self, first_word: &str) -> bool {
        self.style.as_deref().map_or(parse_real(first_word).is_none(), |style| style.starts_with("hybrid"))
    }

    pub(super) fn finish(mut self, structure: &mut Structure) {
        let Self { heading, style, .. } = &self;
        if self.has_unsupported {
            let style = style
                .as_deref()
                .map_or("no named style".into(), |style| format!("the style {}", quoted(style)));
            structure.pairs.unsupported = Some(format!("`{heading}` of {style}"));
            structure.pairs.has_unsupported_unlike |= self.has_unsupported_unlike;
        }
        match style {
            None if self.has_unsupported => self.parsed.clear(),
            None if !self.parsed.is_empty() => structure
                .inferred_styles
                .push((heading.clone(), if self.parsed_14.is_empty() { "lj/cut" } else { "lj/charmm" })),
            _ => {}
        }
        if !self.parsed.is_empty() {
            structure.pairs.mixing_warning = Some(
                "LAMMPS has `geometric` for `lj/cut` and `lorentz_berthelot` for `lj/charmm`, unless its input has `pair_modify mix`".into(),
            );
        }
        if let Some(cutoff_treatment) = self.cutoff_treatment {
            structure.pairs.cutoff_treatment = cutoff_treatment;
        }
        structure.pairs.one_four.extend(self.parsed_14);
        for ([first, second], coefficients) in self.parsed {
            if first == second {
                let atom_type = &mut structure.types[first as usize];
                atom_type.lennard_jones = Some([coefficients.sigma, coefficients.epsilon]);
                atom_type.cutoff = coefficients.cutoff;
            } else {
                structure.pairs.unlike.insert([first, second], coefficients);
            }
        }
    }
}
