//! The analyses of a stage. The back end counts and sums over atoms; this module turns its answers into
//! samples, and the samples into results. `docs/analysis.md` has the definitions.

mod contact_angle;
mod diffusion;
mod gyration;
mod migrate;
mod profile;
mod rdf;
mod results;
mod velocity_profile;
mod viscosity;

use std::collections::VecDeque;

use glam::DMat3;
use meniscus_kernels::layout::ThermostatParams;
use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery};
use serde::{Deserialize, Serialize};

use super::measure;
use super::model::MdModel;
use super::solver::MdSolver;
use crate::api::observables::Observables;
use crate::api::solver::{Halt, Solver};
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::statistics::BlockAverages;
use crate::space::Domain;

pub(crate) use self::rdf::Rdf;
pub(crate) use self::viscosity::Viscosity;
pub(crate) use contact_angle::ContactAngle;

/// The largest cluster size in the histogram. Larger clusters are counted in its last bin.
const CLUSTER_SIZES: usize = 1000;
/// A time series drops every second entry when it reaches this length.
const MAX_HISTORY: usize = 2000;

#[derive(Clone)]
pub struct Analysis {
    /// Distinguishes it from other analyses of its kind in the stage.
    pub name: Option<String>,
    /// A sample is taken at each step that is a multiple of this.
    pub every: u64,
    /// A bit for each selected species.
    pub species: u64,
    pub kind: AnalysisKind,
}

#[derive(Clone, Copy)]
pub enum AnalysisKind {
    Rdf(Rdf),
    /// A window has `lags` samples.
    Diffusion {
        lags: usize,
    },
    PressureTensor,
    SurfaceTension {
        normal: usize,
        interfaces: f64,
    },
    Viscosity(Viscosity),
    Profile(Profile),
    Clusters {
        distance: f64,
    },
    Gyration,
    ContactAngle(ContactAngle),
}

#[derive(Clone, Copy)]
pub struct Profile {
    /// The axis across the layers, or `None` for spherical shells.
    pub axis: Option<usize>,
    /// The thickness of all layers together, or the largest radius.
    pub extent: f64,
    pub bins: usize,
    /// Whether the profile is centered on the liquid, rather than on the box.
    pub follows_liquid: bool,
    /// Which quantities are reported besides the density.
    pub has_velocity: bool,
    pub has_temperature: bool,
}

/// The samples so far, by stage and then by analysis.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct AnalysisRecords(Vec<Vec<AnalysisRecord>>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct AnalysisRecord {
    blocks: BlockAverages,
    /// For diffusion, the open window; for viscosity, the recent stresses, newest first; for clusters, the
    /// thinned time series.
    history: VecDeque<Vec<f64>>,
    /// The number of times that the analysis has been sampled.
    taken: u64,
    /// The number of times that `history` has been halved.
    thinnings: u32,
    /// The box at the first sample. If a barostat changes the box, later samples are scaled to this one.
    #[serde(default)]
    cell: Option<DMat3>,
    /// For viscosity: the correlators of the stress averaged over 2, 4, 8 and more samples.
    #[serde(default)]
    coarser: Vec<viscosity::CorrelatorLevel>,
    /// For a profile: the sums that give each bin's velocity and temperature.
    #[serde(default)]
    motion: BlockAverages,
    /// For g(r): whether a checkpoint of version 0.1.0 began it. That version counted bonded pairs, so later
    /// samples do too, whatever the scene says.
    #[serde(default)]
    began_with_bonded: bool,
}

impl AnalysisRecord {
    fn domain(&self, solver: &MdSolver) -> Domain {
        solver.initial_domain.with_cell(self.cell.unwrap_or(solver.initial_domain.cell))
    }
}

/// Refuses to measure a transport coefficient under a Langevin thermostat with the default friction, in any
/// stage from `first` on.
pub(super) fn check_transport(model: &MdModel, first: usize) -> Result<(), Diagnostic> {
    for (index, stage) in model.stages.iter().enumerate().skip(first) {
        let Some(analysis) = stage.analyses.iter().find(|analysis| analysis.is_distorted(model, index))
        else {
            continue;
        };
        return Err(Key::new("stage").join(index).join("thermostat").join("langevin").diagnostic(
            format!(
                "the friction of a Langevin thermostat changes the {} that this stage measures",
                analysis.kind.name()
            ),
            "use `thermostat.bussi`, or none; if the friction stands for a solvent, give its `time`",
        ));
    }
    Ok(())
}

impl Analysis {
    fn is_distorted(&self, model: &MdModel, stage: usize) -> bool {
        let thermostat = model.stages[stage].thermostat();
        matches!(self.kind, AnalysisKind::Diffusion { .. } | AnalysisKind::Viscosity(_))
            && thermostat.is_some_and(|own| own.kind == ThermostatParams::LANGEVIN && !own.is_time_chosen)
    }
}

impl MdSolver {
    pub(super) fn steps_to_next_sample(&self) -> u64 {
        let analyses = self.model.stages[self.stage()].analyses.iter();
        analyses.map(|analysis| analysis.every - self.step() % analysis.every).min().unwrap_or(u64::MAX)
    }

    /// Takes the samples that are due after a step. Sampling does not affect the trajectory.
    pub(super) fn sample(&mut self) -> Result<(), Halt> {
        let (stage, step, mut measured) = (self.stage(), self.step(), None);
        for index in 0..self.model.stages[stage].analyses.len() {
            if !step.is_multiple_of(self.model.stages[stage].analyses[index].every) {
                continue;
            }
            let row = match &mut measured {
                Some(row) => row,
                none => none.insert(self.totals().map(|totals| measure::observables(self, &totals))?),
            };
            self.records.0.resize(self.records.0.len().max(stage + 1), Vec::new());
            self.records.0[stage].resize(self.model.stages[stage].analyses.len(), AnalysisRecord::default());
            let mut record = std::mem::take(&mut self.records.0[stage][index]);
            let outcome = self.take_sample(index, row, &mut record);
            record.taken += 1;
            self.records.0[stage][index] = record;
            outcome?;
        }
        Ok(())
    }

    /// A query about the atoms of some species and their neighbors within `distance`.
    fn query(&self, species: u64, distance: f64) -> AnalysisParams {
        let (grid, range) = (&self.mapping.cell_grid, distance / self.model.cutoff);
        let list_radius = f64::from(grid.list_radius);
        AnalysisParams {
            species_masks: [species; 2],
            edges: self.mapping.edges().map(|edge| edge as f64),
            range: range as f32,
            // Two atoms may have come closer by one skin since they were sorted into cells.
            search_cells: ((range + list_radius - 1.0) / list_radius).ceil() as u32,
            ..AnalysisParams::default()
        }
    }

    /// Samples the current stage's analysis of this index.
    fn take_sample(
        &mut self,
        index: usize,
        row: &Observables,
        record: &mut AnalysisRecord,
    ) -> Result<(), Halt> {
        let analyses = &self.model.stages[self.stage()].analyses;
        let Analysis { species, kind: subject, .. } = analyses[index];
        let pressure = row.pressure_tensor.unwrap_or_default();
        record.cell.get_or_insert(self.model.domain.cell);
        let then = record.domain(self);
        let growth = self.model.domain.volume() / then.volume();
        let sample = match subject {
            AnalysisKind::Rdf(rdf) => {
                let query = AnalysisParams {
                    species_masks: [species, rdf.partners],
                    bins: rdf.bins as u32,
                    skips_bonded: (!rdf.counts_bonded && !record.began_with_bonded).into(),
                    ..self.query(species, rdf.range)
                };
                self.backend
                    .run_query(AnalysisQuery::PairDistances, &query)?
                    .iter()
                    .map(|pairs| pairs * growth)
                    .collect()
            }
            AnalysisKind::Diffusion { lags } => {
                let earlier = analyses[..index].iter();
                let column =
                    earlier.filter(|other| matches!(other.kind, AnalysisKind::Diffusion { .. })).count();
                return self.sample_displacements(species, lags, column, record);
            }
            AnalysisKind::PressureTensor => pressure.into(),
            AnalysisKind::Gyration => {
                gyration::mean_squares(&measure::frame(self)?, &self.molecule_kinds(species), species)
            }
            AnalysisKind::ContactAngle(contact) => {
                contact.sample(&measure::frame(self)?, &self.model.domain, species)
            }
            AnalysisKind::SurfaceTension { normal, .. } => {
                // The pressure that a barostat sees carries the normal stress through frozen solids. That part
                // is no surface tension, so the plain virial is used.
                let pressure = match self.box_state.solids.is_empty() {
                    true => pressure,
                    false => {
                        let totals = self.backend.measure(&self.step_params, &self.progress)?;
                        measure::observables(self, &totals).pressure_tensor.unwrap_or_default()
                    }
                };
                pressure.map(|part| part * (self.model.domain.width(normal) / then.width(normal))).into()
            }
            AnalysisKind::Viscosity(viscosity) => {
                viscosity.sample(row, self.model.domain.dimensions, growth, record);
                return Ok(());
            }
            AnalysisKind::Profile(profile) => {
                // Layers stretch with the box, and shells do not.
                let (domain, scale) =
                    if profile.axis.is_some() { (&self.model.domain, growth) } else { (&then, 1.0) };
                let profile = profile.stretched(&self.initial_domain, domain);
                let center = self.profile_center(profile)?;
                if profile.has_velocity || profile.has_temperature {
                    record.motion.add(self.sample_velocity_profile(species, profile, center)?);
                }
                self.count_layers(species, profile, center)?.iter().map(|count| count / scale).collect()
            }
            AnalysisKind::Clusters { distance } => {
                let query = AnalysisParams { bins: CLUSTER_SIZES as u32, ..self.query(species, distance) };
                let counts = self.backend.run_query(AnalysisQuery::ClusterSizes, &query)?;
                if record.history.len() == MAX_HISTORY {
                    record.history = record.history.drain(..).step_by(2).collect();
                    record.thinnings += 1;
                }
                let entry = vec![self.time(), counts[CLUSTER_SIZES], counts[..CLUSTER_SIZES].iter().sum()];
                record.history.extend(record.taken.is_multiple_of(1 << record.thinnings).then_some(entry));
                counts
            }
        };
        record.blocks.add(sample);
        Ok(())
    }
}
