//! What the other crates of Meniscus and its tests need besides the public API. Any release may change it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{DMat3, DVec3, IVec3};
use rayon::ThreadPool;

use crate::api::frame::Frame;
use crate::api::observables::Observables;
use crate::api::options::{Backend, Options};
use crate::api::simulation::Simulation;
use crate::device::portable::WgpuDevice;
use crate::io::checkpoint::file::Resumable;

pub use crate::api::starting_energy::StartingEnergy;

pub use crate::api::error::Result;
pub use crate::api::follower::{dismiss, follow};
pub use crate::api::prepare::{Prepared, RunPlan};
pub use crate::api::script::JUST_BEFORE;
pub use crate::api::solver::{ColumnScale, FrameRequest};
pub use crate::base::diagnostic::Diagnostic;
pub use crate::base::diagnostic::Key;
pub use crate::base::random::{Purpose, random};
pub use crate::base::statistics::{AnalysisResults, BlockAverages, Estimate, ResultTable};
pub use crate::base::text::{bytes, counted, grouped, quoted, shell_word, significant};
pub use crate::base::units::{Quantity, QuantityKind, Units, parse_time, split_number};
pub use crate::device::Device;
pub use crate::device::machine::{auto_thresholds, examine_cpu, examine_gpus, examine_wgpu};
pub use crate::device::memory_estimate::MemoryEstimate;
pub use crate::device::selection::{
    count_gpus, free_host_bytes, open_device, probe_gpu, probe_wgpu, thread_pool,
};
pub use crate::io::checkpoint::file::{Checkpoint, SavedSolver};
pub use crate::io::files::{
    LAST_GOOD_STEM, RUNS_FOLDER, SCENE, SUMMARY, SWEEP_TABLE_FILE, open_file, read_summary,
};
pub use crate::io::formats::csv_table::CsvTable;
pub use crate::io::formats::trajectory_reader::TrajectoryReader;
pub use crate::io::formats::{EncodedFrame, WriterState};
pub use crate::io::formats::{Format, describe, vtk};
pub use crate::io::input::InputFile;
pub use crate::io::written_atoms::WrittenAtoms;
pub use crate::md::forces::restraint::settings::UmbrellaWindow;
pub use crate::ranks::Ranks;
pub use crate::ranks::launcher::{LIBRARY_VARIABLE, Launcher, find_mpi_library};
pub use crate::scene::compare::{first_difference, scene_has_changed};
pub use crate::scene::sweep::SweepGrid;
pub use crate::scene::{
    BUILTINS, CheckedScene, Interval, LARGEST_BUILTIN, RunSettings, SceneModel, builtin_title, schema,
};
pub use crate::sph::inspect::{InspectedParticle, InspectedSolid, SphSnapshot};

/// The names of checkpoint files, and what tells a whole one from a damaged one.
pub mod checkpoint {
    pub use crate::io::checkpoint::file::{CHECKPOINT_NAMES, MAGIC, Unreadable, checksum};
}

/// The results so far of the analyses of the current stage.
pub fn analyses(simulation: &Simulation) -> AnalysisResults {
    simulation.solver.results(simulation.solver.stage())
}

/// The whole state of a fluid run, with its boundary particles; `None` for a molecular run.
pub fn inspect_fluid(simulation: &mut Simulation) -> Result<Option<SphSnapshot>> {
    let saved = simulation.save()?.parse("the saved state")?.solver;
    Ok(if let SavedSolver::Fluid(saved) = saved { Some(saved.inspect()) } else { None })
}

#[doc(hidden)]
impl Options {
    /// Whether a run's summary says where the time went.
    pub fn profile(self, profile: bool) -> Self {
        Self { profile, ..self }
    }

    pub fn is_profiled(&self) -> bool {
        self.profile
    }

    pub fn requested_backend(&self) -> Backend {
        self.backend
    }

    /// 0 stands for one for each core.
    pub fn requested_threads(&self) -> usize {
        self.threads
    }

    /// Once this is set, a run writes a checkpoint and ends.
    pub fn stop_on(self, stop: Arc<AtomicBool>) -> Self {
        Self { stop: Some(stop), ..self }
    }

    /// Which of the visible GPUs to use, counting from 0.
    pub fn gpu(self, gpu: u32) -> Self {
        Self { gpu, ..self }
    }

    /// The device for the wgpu back end: that of a renderer, which can then draw from its buffers.
    pub fn wgpu_device(self, device: WgpuDevice) -> Self {
        Self { wgpu_device: Some(device), ..self }
    }

    /// Makes this one of several ranks. All but the first must then [`follow`].
    pub fn among(self, ranks: Ranks) -> Self {
        Self { ranks, ..self }
    }

    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// For tests: run each simulation on so many ranks, which are threads of this process.
    pub fn ranks_in_threads(self, ranks_in_threads: usize) -> Self {
        Self { ranks_in_threads, ..self }
    }

    /// For tests: the margin of the neighbor lists, in σ.
    pub fn skin(self, skin: f64) -> Self {
        Self { skin: Some(skin), ..self }
    }

    /// For tests: use no more of the GPU's shared memory than this.
    pub fn shared_bytes(self, bytes: u32) -> Self {
        Self { shared_bytes: Some(bytes), ..self }
    }
}

#[doc(hidden)]
impl Simulation {
    pub fn solver(&self) -> &dyn Resumable {
        &*self.solver
    }

    pub fn solver_mut(&mut self) -> &mut dyn Resumable {
        &mut *self.solver
    }

    /// The threads that do this simulation's work on the host.
    pub fn pool(&self) -> &Arc<ThreadPool> {
        &self.pool
    }

    pub fn plan(&self) -> &RunPlan {
        &self.plan
    }

    /// How many of the script's events have taken place.
    pub fn events_played(&self) -> usize {
        self.events_played
    }

    /// Marks the script's first `count` events as played, for a run that resumes after them.
    pub fn skip_events(&mut self, count: usize) {
        self.events_played = count;
    }
}

#[doc(hidden)]
impl Observables {
    /// The measured columns of `thermo.csv`, in order. A quantity that could not be measured is `None`.
    pub fn columns(&self) -> &[(&'static str, Option<f64>)] {
        &self.columns
    }

    /// The columns of `gauges.csv`, in order.
    pub fn gauges(&self) -> &[(String, f64)] {
        &self.gauges
    }
}

#[doc(hidden)]
impl Frame {
    /// Adds the image flags to the positions, so that paths are continuous across periodic sides.
    pub fn unwrapped(mut self) -> Self {
        self.pieces = self.pieces.map(|pieces| pieces.map(Self::unwrapped));
        let cell = DMat3::from_cols_array_2d(&self.cell.unwrap_or_default());
        for (position, image) in self.positions.iter_mut().zip(&mut self.images) {
            *position =
                (DVec3::from(*position) + cell * IVec3::from(std::mem::take(image)).as_dvec3()).into();
        }
        self
    }

    pub fn periodic(&self) -> [bool; 3] {
        self.periodic
    }

    /// All that [`Self::field`] has.
    pub fn fields(&self) -> &[(&'static str, Vec<f64>)] {
        &self.fields
    }

    pub fn has_solids(&self) -> bool {
        !self.solids.is_empty()
    }
}
