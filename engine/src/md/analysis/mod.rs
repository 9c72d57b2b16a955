//! Analyses of a stage. A back end counts and sums; here its answers become samples, and those become results.
//! `docs/analysis.md` has the definitions.

mod contact;
mod gyration;
mod profile;
mod results;

use std::collections::VecDeque;

use glam::DMat3;
use meniscus_kernels::layout::inquiry::{Inquiry, Question};
use serde::{Deserialize, Serialize};

pub(crate) use self::contact::Contact;
use super::report;
use super::solver::MdSolver;
use crate::solver::{Halt, Solver};
use crate::space::Domain;
use crate::statistics::Blocks;

/// Larger clusters are counted with those of this size.
const CLUSTER_SIZES: usize = 1000;
/// A history is thinned to half when it has this many entries.
const LONGEST_HISTORY: usize = 2000;

#[derive(Clone, Copy)]
pub(crate) struct Analysis {
    /// It is sampled at the steps that are multiples of this.
    pub every: u64,
    /// A bit for each species that it is about.
    pub species: u64,
    pub subject: Subject,
}

#[derive(Clone, Copy)]
pub(crate) enum Subject {
    Rdf {
        partners: u64,
        range: f64,
        bins: usize,
    },
    /// Over windows of so many samples.
    Diffusion {
        lags: usize,
    },
    PressureTensor,
    SurfaceTension {
        normal: usize,
        interfaces: f64,
    },
    Viscosity {
        lags: usize,
    },
    Profile(Profile),
    Clusters {
        distance: f64,
    },
    Gyration,
    ContactAngle(Contact),
}

#[derive(Clone, Copy)]
pub(crate) struct Profile {
    /// Without one, it is along the radius.
    pub axis: Option<usize>,
    /// The thickness of all layers together, or the largest radius.
    pub extent: f64,
    pub bins: usize,
    /// Whether its centre is that of the liquid, or else of the box.
    pub follows: bool,
}

/// By stage and analysis, as far as they have been sampled.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Records(Vec<Vec<Record>>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Record {
    blocks: Blocks,
    /// The window so far, the recent stresses with the newest first, or some of the counts of clusters.
    history: VecDeque<Vec<f64>>,
    /// How often it has been sampled, and how often the history has been thinned.
    taken: u64,
    thinnings: u32,
    /// The box at the first sample. If a barostat changes it, later samples are scaled to stand for this one.
    #[serde(default)]
    cell: Option<DMat3>,
}

impl Record {
    fn domain(&self, solver: &MdSolver) -> Domain {
        solver.first_domain.with_cell(self.cell.unwrap_or(solver.first_domain.cell))
    }
}

impl MdSolver {
    pub(super) fn steps_to_a_sample(&self) -> u64 {
        let analyses = self.model.stages[self.stage()].analyses.iter();
        analyses.map(|analysis| analysis.every - self.step() % analysis.every).min().unwrap_or(u64::MAX)
    }

    /// Takes the samples that are due after a step. That changes nothing that follows.
    pub(super) fn sample(&mut self) -> Result<(), Halt> {
        let (stage, step, mut measured) = (self.stage(), self.step(), None);
        for index in 0..self.model.stages[stage].analyses.len() {
            let analysis = self.model.stages[stage].analyses[index];
            if !step.is_multiple_of(analysis.every) {
                continue;
            }
            let row = match &mut measured {
                Some(row) => row,
                none => none.insert(self.totals().map(|totals| report::observables(self, &totals))?),
            };
            let state = (row.pressure_tensor.unwrap_or_default(), row.column("temperature").unwrap_or(0.0));
            self.records.0.resize(self.records.0.len().max(stage + 1), Vec::new());
            self.records.0[stage].resize(self.model.stages[stage].analyses.len(), Record::default());
            let mut record = std::mem::take(&mut self.records.0[stage][index]);
            let outcome = self.take(analysis, state, &mut record);
            record.taken += 1;
            self.records.0[stage][index] = record;
            outcome?;
        }
        Ok(())
    }

    /// About the atoms of some species, and their neighbors within a distance.
    fn inquiry(&self, species: u64, distance: f64) -> Inquiry {
        let (torus, range) = (&self.folding.torus, distance / self.model.cutoff);
        let reach = f64::from(torus.reach);
        Inquiry {
            sets: [species; 2],
            edges: self.folding.edges().map(|edge| edge as f64),
            range: range as f32,
            // Two atoms may have closed in by a skin since they were sorted.
            rings: ((range + reach - 1.0) / reach).ceil() as u32,
            ..Inquiry::default()
        }
    }

    fn take(
        &mut self,
        analysis: Analysis,
        (pressure, temperature): ([f64; 6], f64),
        record: &mut Record,
    ) -> Result<(), Halt> {
        let (Analysis { species, subject, .. }, dimensions) = (analysis, self.model.domain.dimensions);
        record.cell.get_or_insert(self.model.domain.cell);
        let then = record.domain(self);
        let growth = self.model.domain.volume() / then.volume();
        let sample = match subject {
            Subject::Rdf { partners, range, bins } => {
                let inquiry =
                    Inquiry { sets: [species, partners], bins: bins as u32, ..self.inquiry(species, range) };
                self.stepper.ask(Question::Pairs, &inquiry)?.iter().map(|pairs| pairs * growth).collect()
            }
            Subject::Diffusion { lags } => {
                let question = Question::Moves { marks_afresh: record.taken.is_multiple_of(lags as u64) };
                let sums = self.stepper.ask(question, &self.inquiry(species, 0.0))?;
                let [x, y, z, square] = [1, 2, 3, 4].map(|k| sums[k] / sums[0].max(1.0));
                // A lone atom's own move is no drift.
                let drift = if sums[0] > 1.0 { x * x + y * y + z * z } else { 0.0 };
                record
                    .history
                    .extend((record.taken > 0).then(|| vec![(square - drift) * self.model.cutoff.powi(2)]));
                if record.history.len() < lags {
                    return Ok(());
                }
                record.history.drain(..).flatten().collect()
            }
            Subject::PressureTensor => pressure.into(),
            Subject::Gyration => vec![gyration::mean_square(&report::frame(self)?, species)],
            Subject::ContactAngle(contact) => {
                contact.sample(&report::frame(self)?, &self.model.domain, species)
            }
            Subject::SurfaceTension { normal, .. } => {
                pressure.map(|part| part * (self.model.domain.width(normal) / then.width(normal))).into()
            }
            Subject::Viscosity { lags } => {
                // The independent parts of the traceless stress, which are alike in an isotropic fluid.
                let [xx, yy, zz, xy, xz, yz] = pressure;
                let shears = [xy, (xx - yy) / 2.0, xz, yz, (xx + yy - 2.0 * zz) / 12f64.sqrt()];
                let now = &shears[..3 * dimensions - 4];
                record.history.push_front(now.into());
                record.history.truncate(lags + 1);
                if record.history.len() <= lags {
                    return Ok(());
                }
                let product = |then: &Vec<f64>| {
                    now.iter().zip(then).map(|(a, b)| a * b).sum::<f64>() / now.len() as f64 * growth
                };
                record.history.iter().map(product).chain([temperature]).collect()
            }
            Subject::Profile(profile) if profile.axis.is_some() => {
                let profile = profile.stretched(&self.first_domain, &self.model.domain);
                self.count_layers(species, profile)?.iter().map(|count| count / growth).collect()
            }
            Subject::Profile(profile) => {
                self.count_layers(species, profile.stretched(&self.first_domain, &then))?
            }
            Subject::Clusters { distance } => {
                let inquiry = Inquiry { bins: CLUSTER_SIZES as u32, ..self.inquiry(species, distance) };
                let counts = self.stepper.ask(Question::Clusters, &inquiry)?;
                if record.history.len() == LONGEST_HISTORY {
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
