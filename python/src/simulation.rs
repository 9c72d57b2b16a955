//! A running simulation, and its saved states.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use meniscus_engine::internal::{JUST_BEFORE, Result};
use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::arrays::{Vectors, from_array, to_array};
use crate::calls::{Machine, ProcessBound, call, fork_warning};
use crate::commands::Command;
use crate::frames::Frame;
use crate::scene::Scene;

/// The wall time after which `advance` returns to Python, which then answers Ctrl-C and shows the progress.
const SLICE_TIME: Duration = Duration::from_millis(100);

struct Stepper {
    simulation: meniscus_engine::Simulation,
    /// The number of steps that take about [`SLICE_TIME`].
    batch: u64,
}

impl Stepper {
    /// Steps for about [`SLICE_TIME`]. Returns the number of steps taken, and whether more are wanted.
    fn advance(&mut self, steps: u64, until: f64) -> Result<(u64, bool)> {
        let simulation = &mut self.simulation;
        let first = simulation.step();
        let until = until * JUST_BEFORE;
        let started = Instant::now();
        loop {
            let taken = simulation.step() - first;
            let wants_more = taken < steps && simulation.time() < until && !simulation.is_finished();
            if !wants_more || started.elapsed() > SLICE_TIME / 2 {
                return Ok((taken, wants_more));
            }
            let batch_started = Instant::now();
            simulation.advance_batch(self.batch.min(steps - taken), until)?;
            let in_batch = (simulation.step() - first - taken) as f64;
            let fitting = in_batch * SLICE_TIME.div_duration_f64(batch_started.elapsed());
            self.batch = (fitting as u64).clamp(1, self.batch.saturating_mul(8));
        }
    }
}

#[pyclass(frozen, module = "meniscus._native")]
pub struct Simulation(ProcessBound<Stepper>);

impl Simulation {
    pub fn call<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut meniscus_engine::Simulation) -> Result<T> + Send,
    ) -> PyResult<T> {
        call(py, || self.0.with(|stepper| work(&mut stepper.simulation)))
    }
}

#[pymethods]
impl Simulation {
    #[new]
    fn new(py: Python, scene: &Scene, machine: &Machine, is_single_point: bool) -> PyResult<Self> {
        let start = match is_single_point {
            true => meniscus_engine::Simulation::single_point,
            false => meniscus_engine::Simulation::new,
        };
        call(py, || {
            Ok(Self(ProcessBound::new(Stepper { simulation: start(&scene.0, &machine.0)?, batch: 1 })))
        })
    }

    /// Returns the steps taken, whether the caller must go on, and the new warnings.
    fn advance(&self, py: Python, steps: u64, until: f64) -> PyResult<(u64, bool, Vec<String>)> {
        call(py, || {
            self.0.with(|stepper| {
                let (taken, wants_more) = stepper.advance(steps, until)?;
                Ok((taken, wants_more, stepper.simulation.take_warnings()))
            })
        })
    }

    /// The step, the time, the expected last step, the stage, the number of particles, and whether it is finished.
    fn status(&self, py: Python) -> PyResult<(u64, f64, u64, usize, u64, bool)> {
        self.call(py, |own| {
            let solver = own.solver();
            Ok((
                own.step(),
                own.time(),
                own.last_step(),
                solver.stage(),
                solver.stats().particles,
                own.is_finished(),
            ))
        })
    }

    /// The back end, its device, and the number of dimensions.
    fn describe(&self, py: Python) -> PyResult<(&'static str, String, usize)> {
        self.call(py, |own| Ok((own.backend().name(), own.plan().device.clone(), own.plan().dimensions)))
    }

    fn starting_warnings(&self, py: Python) -> PyResult<Vec<String>> {
        self.call(py, |own| Ok(own.take_warnings().into_iter().chain(fork_warning(own.plan())).collect()))
    }

    /// The fields of `meniscus.Observables`.
    fn measure<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let row = self.call(py, |own| own.measure())?;
        let as_matrix =
            |[xx, yy, zz, xy, xz, yz]: [f64; 6]| to_array(py, vec![[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]);
        let fields = PyDict::new(py);
        fields.set_item("step", row.step())?;
        fields.set_item("time", row.time())?;
        fields.set_item("thermo", row.columns().into_py_dict(py)?)?;
        fields.set_item("energies", row.energies().into_py_dict(py)?)?;
        fields.set_item("gauges", row.gauges().into_py_dict(py)?)?;
        fields.set_item("pressure_tensor", row.pressure_tensor().map(as_matrix).transpose()?)?;
        Ok(fields)
    }

    fn snapshot(&self, py: Python) -> PyResult<Frame> {
        self.call(py, |own| own.snapshot().map(Frame))
    }

    fn positions<'py>(&self, py: Python<'py>) -> PyResult<Vectors<'py>> {
        to_array(py, self.call(py, |own| own.positions())?)
    }

    fn set_positions(&self, py: Python, positions: PyReadonlyArray2<f64>) -> PyResult<()> {
        let positions = from_array(&positions)?;
        self.call(py, |own| own.set_positions(&positions))
    }

    fn set_velocities(&self, py: Python, velocities: PyReadonlyArray2<f64>) -> PyResult<()> {
        let velocities = from_array(&velocities)?;
        self.call(py, |own| own.set_velocities(&velocities))
    }

    fn set_box(&self, py: Python, edges: [[f64; 3]; 3]) -> PyResult<()> {
        self.call(py, |own| own.set_box(edges))
    }

    fn apply(&self, py: Python, command: &Command) -> PyResult<()> {
        self.call(py, |own| own.apply(command.0))
    }

    fn save(&self, py: Python) -> PyResult<SavedState> {
        self.call(py, |own| own.save().map(SavedState))
    }

    fn restore(&self, py: Python, state: &SavedState) -> PyResult<()> {
        self.call(py, |own| own.restore(&state.0))
    }
}

#[pyclass(frozen, module = "meniscus._native")]
pub struct SavedState(meniscus_engine::SavedState);

#[pymethods]
impl SavedState {
    #[staticmethod]
    fn read(py: Python, path: PathBuf) -> PyResult<Self> {
        call(py, || meniscus_engine::SavedState::read(&path).map(Self))
    }

    fn write(&self, py: Python, path: PathBuf) -> PyResult<()> {
        call(py, || self.0.write(&path))
    }
}
