//! The tools and the changes of constants, under the names that a scene's `[script]` gives them.

use meniscus_engine::{BodyShape, Command as Action, Error};
use pyo3::prelude::*;

use crate::calls::exception;

#[pyclass(frozen, module = "meniscus._native")]
pub struct Command(pub Action);

#[pymethods]
impl Command {
    /// A command ignores the arguments that it does not have.
    #[new]
    #[pyo3(signature = (name, point = [0.0; 3], radius = 0.0, value = 0.0, shape = ""))]
    fn new(py: Python, name: &str, point: [f64; 3], radius: f64, value: f64, shape: &str) -> PyResult<Self> {
        let refuse = |message| exception(py, Error::input(message));
        Ok(Self(match name {
            "grab" => Action::Grab { point, radius },
            "push" => Action::Push { point, radius },
            "stir" => Action::Stir { point, radius },
            "pour" => Action::Pour { point, radius },
            "heat" => Action::Heat { point, radius, temperature: value },
            "carry" => Action::Carry { point },
            "drop" => {
                let found = BodyShape::NAMES.into_iter().find(|known| known.0 == shape).map(|known| known.1);
                let shape = found.ok_or_else(|| {
                    refuse(format!("there is no shape `{shape}`\nhelp: use box, sphere or cylinder"))
                })?;
                Action::Drop { shape, point, radius, relative_density: value }
            }
            "move_to" => Action::MoveTo { point },
            "release" => Action::Release,
            "gravity" => Action::Gravity(point),
            "viscosity" => Action::Viscosity(value),
            "surface_tension" => Action::SurfaceTension(value),
            "temperature" => Action::Temperature(value),
            _ => return Err(refuse(format!("there is no command `{name}`"))),
        }))
    }
}
