//! The analyses that the host computes from the atoms' positions. On a GPU the steps go on meanwhile.

use std::sync::{Arc, OnceLock};
use std::thread;

use super::geometry;
use super::gyration::MoleculeKinds;
use super::record::{AnalysisRecord, FrameSample};
use super::settings::{Analysis, AnalysisKind};
use crate::api::frame::Frame;
use crate::api::solver::{FrameRequest, Halt};
use crate::md::snapshot;
use crate::md::system::MdSystem;

type Sampler = Box<dyn FnOnce(&Frame) -> FrameSample + Send>;

/// `None` for an analysis that needs no frame.
pub(super) fn sampler(system: &MdSystem, analysis: &Analysis) -> Option<Sampler> {
    let domain = system.model.domain.clone();
    let atoms = analysis.atoms.clone();
    let without_series = |values| FrameSample { values, point: None };
    Some(match analysis.kind.clone() {
        AnalysisKind::Gyration => {
            let kinds = MoleculeKinds::new(system, &atoms);
            Box::new(move |frame| without_series(kinds.sample(frame, &atoms)))
        }
        AnalysisKind::ContactAngle(angle) => {
            Box::new(move |frame| without_series(angle.sample(frame, &domain, &atoms)))
        }
        AnalysisKind::Rmsd(fit) => Box::new(move |frame| FrameSample::length(frame.time, fit.rmsd(frame))),
        AnalysisKind::Rmsf(fit) => Box::new(move |frame| without_series(fit.sample_fluctuations(frame))),
        AnalysisKind::Distance(groups) => Box::new(move |frame| {
            FrameSample::length(frame.time, geometry::distance(&groups, frame, &domain))
        }),
        AnalysisKind::Dihedral(groups) => {
            Box::new(move |frame| geometry::sample_dihedral(&groups, frame, &domain))
        }
        _ => return None,
    })
}

/// Each analysis's index within its stage, and its sample.
type Samples = Vec<(usize, FrameSample)>;

/// The samples of one frame, which another thread may still be computing.
#[derive(Clone)]
pub(super) struct PendingSamples {
    pub stage: usize,
    outcome: Arc<OnceLock<Result<Samples, String>>>,
}

impl PendingSamples {
    pub(super) fn start(system: &mut MdSystem, samplers: Vec<(usize, Sampler)>) -> Result<Self, Halt> {
        let make_frame = snapshot::deferred_frame(system, FrameRequest::PositionsLater, None)?;
        let pending = Self { stage: system.stage_index(), outcome: Arc::default() };
        let (outcome, pool) = (pending.outcome.clone(), system.pool.clone());
        let work = move || {
            let sample_all = || {
                let frame = make_frame(&pool).map_err(|error| error.to_string())?;
                Ok(pool.install(|| {
                    samplers.into_iter().map(|(index, sample)| (index, sample(&frame))).collect()
                }))
            };
            // After a panic there must still be an outcome, or the run would wait for ever.
            let caught = std::panic::catch_unwind(std::panic::AssertUnwindSafe(sample_all));
            _ = outcome.set(caught.unwrap_or_else(|_| Err("an analysis has failed".into())));
        };
        if system.is_on_gpu() {
            thread::Builder::new()
                .spawn(work)
                .map_err(|error| Halt::Device(format!("cannot start a thread: {error}")))?;
        } else {
            work();
        }
        Ok(pending)
    }

    /// Waits for the samples, and adds them to the records of their stage.
    pub(super) fn add_to(&self, records: &mut [AnalysisRecord]) -> Result<(), Halt> {
        let samples = self.outcome.wait().clone().map_err(Halt::Device)?;
        samples.into_iter().for_each(|(index, sample)| sample.add_to(&mut records[index]));
        Ok(())
    }
}
