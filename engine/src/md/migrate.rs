//! Converts the state in a checkpoint of the first release, so that its run can go on.

use super::forces::electrostatics::{CoulombMethod, DEFAULT_DAMPING};
use super::model::MdModel;
use super::solver::MdSolver;
use crate::api::solver::Solver;
use crate::space::GridMapping;

/// A slab that was started with the damped shifted force, which was the default then, has no mesh. It keeps that method,
/// since a run cannot change its forces on the way. Returns a warning if so.
pub(super) fn keep_coulomb_method(model: &mut MdModel, mapping: &GridMapping) -> Option<String> {
    let coulomb = model
        .electrostatics
        .as_mut()
        .filter(|own| own.pme_resolution().is_some() && mapping.pme_grid_size == [0; 3])?;
    coulomb.method = CoulombMethod::DampedShiftedForce { alpha: DEFAULT_DAMPING / coulomb.cutoff };
    Some(
        "this run began with the damped shifted force, which sees no charge beyond the cutoff, and keeps it; \
         for PME with the slab correction, import the run into a new scene"
            .into(),
    )
}

impl MdSolver {
    pub(super) fn migrate_from_first_release(&mut self) {
        self.update_thermal_axes();
        let barostat = self.model.stages[self.stage()].barostat.filter(|_| self.clock.stage.is_some());
        self.box_state.coupling = barostat.map(|barostat| self.initial_coupling(&barostat));
        self.migrate_records();
    }
}
