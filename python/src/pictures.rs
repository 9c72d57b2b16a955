//! Pictures from the viewer's renderer, as PNG files in memory.

use meniscus_engine::Backend;
use meniscus_engine::view::SceneInfo;
use meniscus_viewer::StillRenderer;
use pyo3::prelude::*;

use crate::calls::{ProcessBound, call};
use crate::frames::{Trajectory, check_index};
use crate::scene::Scene;
use crate::simulation::Simulation;

/// A renderer for one scene, with that scene's `[view]`.
#[pyclass(frozen, module = "meniscus._native")]
pub struct Camera(ProcessBound<StillRenderer>);

#[pymethods]
impl Camera {
    #[new]
    fn new(py: Python, scene: &Scene, size: [u32; 2]) -> PyResult<Self> {
        call(py, || Ok(Self(ProcessBound::new(StillRenderer::new(&SceneInfo::of(&scene.0.check()?), size)?))))
    }

    /// The simulation must be of the same scene, apart from its `[view]`.
    fn draw(&self, py: Python, simulation: &Simulation) -> PyResult<Vec<u8>> {
        simulation.call(py, |simulation| {
            let backend = simulation.backend();
            self.0.with(|renderer| {
                renderer.draw(backend, |info, request| info.render_frame(simulation, request))
            })
        })
    }

    #[staticmethod]
    fn draw_stored(py: Python, trajectory: &Trajectory, index: usize, size: [u32; 2]) -> PyResult<Vec<u8>> {
        call(py, || {
            trajectory.0.with(|playback| {
                check_index(playback, index)?;
                StillRenderer::new(&playback.scene_info, size)?
                    .draw(Backend::Cpu, |_, request| playback.render_frame(index, request))
            })
        })
    }
}
