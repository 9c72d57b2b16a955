//! Samples the analyses when they are due, and turns their samples into results.

use std::collections::VecDeque;

use super::from_frames::{self, PendingSamples};
use super::gyration::MoleculeKinds;
use super::output::AnalysisOutput;
use super::record::{AnalysisRecord, FrameSample};
use super::settings::{Analysis, AnalysisKind, ContactAngle};
use super::transport::is_distorted;
use super::{clusters, diffusion, geometry, pressure, structure};
use crate::api::observables::Observables;
use crate::api::solver::Halt;
use crate::base::statistics::AnalysisResults;
use crate::md::observables::observables;
use crate::md::system::MdSystem;
use crate::md::system::measurement::Measurement;

/// Other threads work on up to this many frames at once, as long as those have this many atoms together.
const MAX_PENDING_FRAMES: u64 = 4;
const MAX_PENDING_ATOMS: u64 = 8_000_000;

/// The samples of all analyses so far.
#[derive(Clone, Default)]
pub(in crate::md) struct AnalysisSamples {
    /// By stage and then by analysis. Stages that have not been sampled may be missing or empty.
    pub records: Vec<Vec<AnalysisRecord>>,
    /// What `records` still lacks, the oldest first.
    pending: VecDeque<PendingSamples>,
}

impl Drop for AnalysisSamples {
    fn drop(&mut self) {
        // The process must not end while a thread is downloading from the GPU.
        _ = self.finish_samples(0);
    }
}

impl AnalysisSamples {
    pub(in crate::md) fn new(records: Vec<Vec<AnalysisRecord>>) -> Self {
        Self { records, pending: VecDeque::new() }
    }

    /// Waits until at most `limit` frames are pending.
    pub(in crate::md) fn finish_samples(&mut self, limit: usize) -> Result<(), Halt> {
        let oldest = ..self.pending.len().saturating_sub(limit);
        self.pending.drain(oldest).try_for_each(|pending| pending.add_to(&mut self.records[pending.stage]))
    }

    /// The records of a stage, with all its pending samples. The next step reports a sample that has failed.
    fn complete_records(&self, stage: usize) -> Vec<AnalysisRecord> {
        let mut records = self.records.get(stage).cloned().unwrap_or_default();
        _ = self
            .pending
            .iter()
            .filter(|pending| pending.stage == stage)
            .try_for_each(|pending| pending.add_to(&mut records));
        records
    }

    /// Takes the samples that are due at the current step. Sampling does not affect the trajectory.
    pub(in crate::md) fn sample_if_due(&mut self, system: &mut MdSystem) -> Result<(), Halt> {
        let (step, stage_start) = (system.step(), system.clock.start_step);
        let is_due = |analysis: &Analysis| analysis.phase(step, stage_start) == 0;
        if !system.stage().analyses.iter().any(is_due) {
            return Ok(());
        }
        let stage = system.stage_index();
        self.records.resize(self.records.len().max(stage + 1), Vec::new());
        self.records[stage].resize(system.stage().analyses.len(), AnalysisRecord::default());
        let mut samplers = Vec::new();
        let mut measured = Vec::new();
        for (index, analysis) in
            system.stage().analyses.iter().enumerate().filter(|(_, analysis)| is_due(analysis))
        {
            match from_frames::sampler(system, analysis) {
                Some(sampler) => samplers.push((index, sampler)),
                None => measured.push(index),
            }
            self.records[stage][index].cell.get_or_insert(system.model.domain.cell);
        }
        if !measured.is_empty() {
            let mut measurement = system.measure()?;
            let row = observables(measurement.system(), &measurement.totals);
            for index in measured {
                sample(&mut measurement, &row, index, &mut self.records[stage][index])?;
                self.records[stage][index].taken += 1;
            }
        }
        if !samplers.is_empty() {
            let room = (MAX_PENDING_ATOMS / system.counts.particles.max(1)).min(MAX_PENDING_FRAMES) as usize;
            samplers.iter().for_each(|&(index, _)| self.records[stage][index].taken += 1);
            self.pending.push_back(PendingSamples::start(system, samplers)?);
            self.finish_samples(room)?;
        }
        Ok(())
    }

    /// The results of a stage's analyses so far.
    pub(in crate::md) fn results(&self, system: &MdSystem, stage_index: usize) -> AnalysisResults {
        let stage = &system.model.stages[stage_index];
        let initial_domain = &system.initial_domain;
        let mut results = AnalysisResults::default();
        let records = self.complete_records(stage_index);
        for (index, analysis) in stage.analyses.iter().enumerate() {
            let record = records.get(index);
            let mut output = AnalysisOutput {
                results: &mut results,
                analysis,
                stage: &stage.label,
                units: system.model.units,
                domain: record.map_or(initial_domain.clone(), |record| record.domain(initial_domain)),
                interval: analysis.every as f64 * stage.dt(),
            };
            match record.filter(|record| record.blocks.samples > 0) {
                // This is refused before a stage starts, so only a stage that version 0.1.0 began gets here.
                Some(_) if is_distorted(analysis, stage) => {
                    let none = output.unmeasured("the friction of the Langevin thermostat has changed it");
                    output.value(analysis.kind.name(), [""; 2], none);
                }
                Some(record) => report(system, analysis, record, &mut output),
                None => {
                    output.unmeasured(
                        "the stage was too short for a sample; lengthen it, or shorten `every` or `window`",
                    );
                }
            }
        }
        results
    }
}

/// Samples the current stage's analysis of this index. `row` holds the measurement's observables.
fn sample(
    measurement: &mut Measurement,
    row: &Observables,
    index: usize,
    record: &mut AnalysisRecord,
) -> Result<(), Halt> {
    let system = measurement.system();
    let domain = &system.model.domain;
    let analyses = &system.stage().analyses;
    let Analysis { ref atoms, kind, .. } = analyses[index].clone();
    let time = system.time();

    let first_domain = record.domain(&system.initial_domain);
    let volume_ratio = domain.volume() / first_domain.volume();
    match kind {
        AnalysisKind::Rdf(rdf) => rdf.sample(measurement, atoms, volume_ratio, record)?,
        AnalysisKind::Diffusion { lags } => {
            let is_diffusion = |other: &&Analysis| matches!(other.kind, AnalysisKind::Diffusion { .. });
            let origin_set = analyses[..index].iter().filter(is_diffusion).count();
            diffusion::sample(measurement, atoms, lags, origin_set, record)?
        }
        AnalysisKind::PressureTensor => record.blocks.add(row.pressure_tensor.unwrap_or_default().into()),
        AnalysisKind::SurfaceTension { normal, .. } => {
            record.blocks.add(pressure::sample_surface_tension(measurement, normal, &first_domain))
        }
        AnalysisKind::Viscosity(viscosity) => viscosity.sample(row, domain.dimensions, volume_ratio, record),
        AnalysisKind::Profile(profile) => profile.sample(measurement, atoms, &first_domain, record)?,
        AnalysisKind::Clusters { distance } => clusters::sample(measurement, atoms, distance, record)?,
        AnalysisKind::Umbrella(restraint) => {
            FrameSample::length(time, measurement.totals.restraint_distances[restraint]).add_to(record)
        }
        AnalysisKind::Structure => structure::sample(measurement, atoms, record)?,
        _ => unreachable!("the other analyses sample frames"),
    }
    Ok(())
}

fn report(system: &MdSystem, analysis: &Analysis, record: &AnalysisRecord, output: &mut AnalysisOutput) {
    let blocks = &record.blocks;
    match analysis.kind {
        AnalysisKind::Rdf(rdf) => rdf.report(&system.counts, &analysis.atoms, blocks, output),
        AnalysisKind::Diffusion { lags } => diffusion::report(system, &analysis.atoms, lags, blocks, output),
        AnalysisKind::PressureTensor => pressure::report_tensor(blocks, output),
        AnalysisKind::SurfaceTension { normal, interfaces } => {
            pressure::report_surface_tension(normal, interfaces, blocks, output)
        }
        AnalysisKind::Viscosity(viscosity) => viscosity.report(record, output),
        AnalysisKind::Profile(profile) => {
            profile.stretched(&system.initial_domain, &output.domain).report(record, output)
        }
        AnalysisKind::Clusters { .. } => clusters::report(record, output),
        AnalysisKind::Structure => structure::report(record, output),
        AnalysisKind::Gyration => MoleculeKinds::new(system, &analysis.atoms).report(blocks, output),
        AnalysisKind::ContactAngle(_) => ContactAngle::report(blocks, output),
        AnalysisKind::Rmsd(_) => geometry::report_length("rmsd", "rmsd", record, output),
        AnalysisKind::Rmsf(ref fit) => fit.report_fluctuations(blocks, output),
        AnalysisKind::Distance(_) => geometry::report_length("distance", "distance", record, output),
        AnalysisKind::Dihedral(_) => geometry::report_dihedral(record, output),
        AnalysisKind::Umbrella(_) => geometry::report_length("umbrella", "distance", record, output),
    }
}
