//! Turns the samples of a stage's analyses into values and tables, in the units of `thermo.csv`.

use super::{Analysis, AnalysisKind, AnalysisRecord, CLUSTER_SIZES, ContactAngle};
use crate::api::solver::Solver;
use crate::base::statistics::{AnalysisResults, Estimate, ResultTable};
use crate::base::units::Units;
use crate::md::solver::MdSolver;
use crate::space::Domain;

/// Collects the results of one analysis, and adds its name to theirs if it has one.
pub(super) struct AnalysisOutput<'a> {
    results: &'a mut AnalysisResults,
    analysis: &'a Analysis,
    /// How messages refer to its stage.
    stage: &'a str,
    pub units: Units,
    /// The box at the first sample.
    pub domain: Domain,
    /// The time between two samples.
    pub interval: f64,
}

impl AnalysisOutput<'_> {
    /// Adds a value. `unit` is its unit in a physical scene of two dimensions and of three.
    pub(super) fn value(&mut self, name: &str, unit: [&'static str; 2], estimate: Estimate) {
        let name = self.analysis.name.as_ref().map_or(name.into(), |own| format!("{own}.{name}"));
        let unit = if self.units == Units::Reduced && unit[0] != "°" {
            ""
        } else {
            unit[self.domain.dimensions - 2]
        };
        self.results.values.push((name, unit, estimate));
    }

    pub(super) fn table(&mut self, name: &str, columns: &[&'static str], rows: Vec<Vec<Option<f64>>>) {
        let name = self.analysis.name.as_ref().map_or(name.into(), |own| format!("{name}-{own}"));
        self.results.tables.push(ResultTable { name, columns: columns.into(), rows });
    }

    /// Adds a table whose rows are an abscissa, a mean and its error.
    pub(super) fn curve(
        &mut self,
        name: &str,
        columns: [&'static str; 2],
        points: impl Iterator<Item = (f64, Estimate)>,
    ) {
        let rows =
            points.map(|(place, estimate)| [Some(place)].into_iter().chain(estimate.cells()).collect());
        self.table(name, &[columns[0], columns[1], "error"], rows.collect());
    }

    /// Adds a warning that says why there is no value, and returns the empty estimate.
    pub(super) fn unmeasured(&mut self, why: &str) -> Estimate {
        let own = self.analysis.name.as_ref().map_or(String::new(), |name| format!("{name}."));
        let warning = format!("in {} `{own}{}` has no value: {why}", self.stage, self.analysis.kind.name());
        self.results.warnings.push(warning);
        Estimate::UNMEASURED
    }
}

impl AnalysisKind {
    pub(crate) const NAMES: [&str; 9] = [
        "rdf",
        "diffusion",
        "pressure_tensor",
        "surface_tension",
        "viscosity",
        "profile",
        "clusters",
        "gyration",
        "contact_angle",
    ];

    pub(super) fn name(&self) -> &'static str {
        Self::NAMES[match self {
            Self::Rdf(_) => 0,
            Self::Diffusion { .. } => 1,
            Self::PressureTensor => 2,
            Self::SurfaceTension { .. } => 3,
            Self::Viscosity(_) => 4,
            Self::Profile(_) => 5,
            Self::Clusters { .. } => 6,
            Self::Gyration => 7,
            Self::ContactAngle(_) => 8,
        }]
    }
}

impl MdSolver {
    pub(in crate::md) fn stage_results(&self, stage: usize) -> AnalysisResults {
        let (mut results, own) = (AnalysisResults::default(), &self.model.stages[stage]);
        for (index, analysis) in own.analyses.iter().enumerate() {
            let record = self.records.0.get(stage).and_then(|records| records.get(index));
            let mut output = AnalysisOutput {
                results: &mut results,
                analysis,
                stage: &own.label,
                units: self.model.units,
                domain: record.map_or(self.initial_domain.clone(), |record| record.domain(self)),
                interval: analysis.every as f64 * own.dt(),
            };
            match record.filter(|record| record.blocks.samples > 0) {
                // This is refused before a stage starts, so only a stage that version 0.1.0 began gets here.
                Some(_) if analysis.is_distorted(&self.model, stage) => {
                    let none = output.unmeasured("the friction of the Langevin thermostat has changed it");
                    output.value(analysis.kind.name(), [""; 2], none);
                }
                Some(record) => self.report(analysis, record, &mut output),
                None => {
                    _ = output.unmeasured(
                        "the stage was too short for a sample; lengthen it, or shorten `every` or `window`",
                    )
                }
            }
        }
        if !own.analyses.is_empty() || stage + 1 == self.model.stages.len() {
            results.warnings.extend(self.pressure_warning(stage));
        }
        // An unfinished run may still collect the samples that it lacks.
        if !self.is_finished() {
            results.warnings.clear();
        }
        results
    }

    /// The numbers of mobile and of frozen atoms of these species.
    pub(super) fn count_atoms(&self, species: u64) -> [u64; 2] {
        let chosen = (0..).zip(&self.counts.by_species).filter(|(own, _)| species >> own & 1 == 1);
        chosen.fold([0; 2], |sum, (_, count)| [sum[0] + count[0], sum[1] + count[1]])
    }

    fn report(&self, analysis: &Analysis, record: &AnalysisRecord, output: &mut AnalysisOutput) {
        let (blocks, dimensions) = (&record.blocks, output.domain.dimensions);
        match analysis.kind {
            AnalysisKind::Rdf(rdf) => {
                let count = |species: u64| self.count_atoms(species).iter().sum::<u64>() as f64;
                let pairs =
                    count(analysis.species) * count(rdf.partners) - count(analysis.species & rdf.partners);
                rdf.report(blocks, pairs, output);
            }
            AnalysisKind::Diffusion { lags } => self.report_diffusion(analysis.species, lags, blocks, output),
            AnalysisKind::PressureTensor => {
                let parts = ["xx", "yy", "zz", "xy", "xz", "yz"].into_iter().zip(blocks.estimates());
                for (part, estimate) in parts.filter(|part| dimensions == 3 || !part.0.ends_with('z')) {
                    output.value(&format!("pressure_{part}"), ["bar nm", "bar"], estimate);
                }
            }
            AnalysisKind::SurfaceTension { normal, interfaces } => {
                let tension = |p: &[f64]| {
                    let along = (p[..dimensions].iter().sum::<f64>() - p[normal]) / (dimensions - 1) as f64;
                    vec![(p[normal] - along) * output.domain.width(normal) / interfaces]
                };
                output.value("surface_tension", ["bar nm²", "bar nm"], blocks.estimate_derived(tension)[0]);
            }
            AnalysisKind::Viscosity(viscosity) => viscosity.report(record, output),
            AnalysisKind::Profile(profile) => {
                profile.stretched(&self.initial_domain, &output.domain).report(record, output)
            }
            AnalysisKind::ContactAngle(_) => {
                let mut angle = blocks.estimate_derived(|means| vec![ContactAngle::angle(means)])[0];
                if angle.mean.is_nan() {
                    angle = output.unmeasured("the liquid is a film, or too thin for a fit");
                }
                output.value("contact_angle", ["°"; 2], angle);
            }
            AnalysisKind::Gyration => self.molecule_kinds(analysis.species).report(blocks, output),
            AnalysisKind::Clusters { .. } => {
                let found = blocks.estimate_derived(|counts| {
                    vec![counts[CLUSTER_SIZES], counts[..CLUSTER_SIZES].iter().sum()]
                });
                output.value("largest_cluster", [""; 2], found[0]);
                output.value("clusters", [""; 2], found[1]);
                let sizes = (1..).map(f64::from).zip(blocks.estimates()).take(CLUSTER_SIZES);
                output.curve("cluster-sizes", ["size", "clusters"], sizes.filter(|size| size.1.mean != 0.0));
                let rows = record.history.iter().map(|entry| entry.iter().copied().map(Some).collect());
                output.table("clusters", &["time", "largest", "clusters"], rows.collect());
            }
        }
    }
}
