//! Setting the positions, the velocities and the box of a running simulation.

use glam::{DMat3, DVec3};

use super::error::{Error, Result};
use super::simulation::Simulation;

impl Simulation {
    /// Moves the particles. `positions` has one entry for each, in the order and the units of
    /// [`Frame::positions`](crate::Frame::positions). The step, the time and the velocities stay as they are.
    ///
    /// Any periodic image may be given: an atom takes the one nearest to where it was, and molecules are made
    /// whole. Constrained distances that are off by up to 25% are corrected, as in an imported file. A fluid
    /// particle keeps its pressure. In two dimensions the third component must be zero.
    ///
    /// The call rebuilds the back end's grids and lists, so it costs as much as many steps.
    ///
    /// # Errors
    ///
    /// It refuses a wrong number of positions, a number that is not finite, a particle behind a wall or
    /// inside a solid, atoms that coincide, and a broken constraint or bond. The simulation is then
    /// unchanged.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// let before = simulation.measure()?.potential();
    /// let mut positions = simulation.snapshot()?.positions().to_vec();
    /// positions[0][0] += 0.1; // nm, away from its lattice site
    /// simulation.set_positions(&positions)?;
    /// assert!(simulation.measure()?.potential() > before);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_positions(&mut self, positions: &[[f64; 3]]) -> Result<()> {
        self.solver.set_positions(finite_vectors(positions, "positions")?)
    }

    /// Sets the velocities at the time of the positions. `velocities` has one entry for each particle, in the
    /// order and the units of [`Frame::velocities`](crate::Frame::velocities).
    ///
    /// Components that would change a constrained distance are removed. Frozen atoms stay at rest. In two
    /// dimensions the third component must be zero.
    ///
    /// # Errors
    ///
    /// It refuses a wrong number of velocities, a number that is not finite, and a speed that is too high for
    /// the time step (in a fluid, one above the speed of sound). The simulation is then unchanged.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// let before = simulation.measure()?.kinetic();
    /// let frame = simulation.snapshot()?;
    /// let halved: Vec<_> = frame.velocities().iter().map(|velocity| velocity.map(|v| v / 2.0)).collect();
    /// simulation.set_velocities(&halved)?;
    /// assert!((simulation.measure()?.kinetic() / before - 0.25).abs() < 1e-5);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_velocities(&mut self, velocities: &[[f64; 3]]) -> Result<()> {
        self.solver.set_velocities(finite_vectors(velocities, "velocities")?)
    }

    /// Gives the box three new edge vectors, as [`Frame::cell`](crate::Frame::cell) returns them. The origin
    /// and the velocities stay as they are.
    ///
    /// Atoms keep their fractional coordinates, frozen ones included, like `change_box … remap` in LAMMPS. A
    /// constraint cluster, such as a rigid water, moves with its center of mass and keeps its shape. In two
    /// dimensions the third edge and the third components are ignored.
    ///
    /// # Errors
    ///
    /// It refuses a periodic width under two cutoffs, a tilt along an axis that is not periodic, a flat or
    /// mirrored box, and whatever [`Self::set_positions`] would refuse. It also refuses a fluid's box, which
    /// its walls are built for. The simulation is then unchanged.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// let before = simulation.measure()?.column("pressure");
    /// let cell = simulation.snapshot()?.cell().unwrap();
    /// simulation.set_box(cell.map(|edge| edge.map(|length| 0.9 * length)))?;
    /// assert!(simulation.measure()?.column("pressure") > before);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_box(&mut self, edges: [[f64; 3]; 3]) -> Result<()> {
        finite_vectors(&edges, "edges")?;
        self.solver.set_box(DMat3::from_cols_array_2d(&edges))
    }
}

/// `argument` is the parameter's name, for the message.
fn finite_vectors<'a>(vectors: &'a [[f64; 3]], argument: &str) -> Result<&'a [DVec3]> {
    match vectors.iter().position(|&vector| !DVec3::from(vector).is_finite()) {
        None => Ok(bytemuck::cast_slice(vectors)),
        Some(index) => {
            Err(Error::input(format!("`{argument}[{index}]` is not finite: {:?}", vectors[index])))
        }
    }
}
