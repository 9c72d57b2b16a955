//! [`Measurement`]: the forces and the sums over all atoms at the current positions.

use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery};
use meniscus_kernels::layout::{
    BoxMapping, Fault, GroupSums, MinimizerStep, ParticleColumns, SavedLists, SpeciesSet, Totals,
};

use super::MdSystem;
use crate::api::solver::{DeferredColumns, FrameRequest, Halt};

/// Proof that the back end's forces and neighbor lists belong to its current positions. It borrows the
/// system, so nothing can move the atoms while it exists.
pub(in crate::md) struct Measurement<'a> {
    system: &'a mut MdSystem,
    /// Under a barostat, the virial is that of frozen solids that keep their shape: see
    /// `integrate/frozen.rs`.
    pub totals: Totals,
    /// The virial without that correction.
    pub atomic_virial: [f64; 6],
}

/// A copy of the atoms in the back end's order.
pub(in crate::md) struct AtomsAndForces {
    pub columns: ParticleColumns,
    /// Each atom's force, and then its potential energy.
    pub forces: Vec<[f32; 4]>,
}

impl MdSystem {
    /// Computes forces, energies and the virial. This never affects the trajectory.
    pub(in crate::md) fn measure(&mut self) -> Result<Measurement<'_>, Halt> {
        let totals = self.backend.measure(&self.integrator, &self.step_state)?;
        self.measurement(totals)
    }

    /// The totals that the pressure follows from. The energies among them are not valid.
    pub(in crate::md) fn measure_pressure(&mut self) -> Result<Totals, Halt> {
        let totals = self.backend.measure_pressure(&self.integrator, &self.step_state)?;
        Ok(self.measurement(totals)?.totals)
    }

    fn measurement(&mut self, mut totals: Totals) -> Result<Measurement<'_>, Halt> {
        let atomic_virial = totals.virial;
        if !self.frozen_solids.is_empty()
            && self.stage().barostat.map(|own| own.target).or(self.stage().mechanics.relaxation).is_some()
        {
            self.backend.inspect(&mut |columns, forces| {
                let arms = self.ranks.sum(self.frozen_solids.arm_virial(columns, forces));
                (0..3).for_each(|axis| totals.virial[axis] -= arms[axis]);
            })?;
        }
        Ok(Measurement { system: self, totals, atomic_virial })
    }

    /// Measures and downloads even if the run has blown up, for a diagnosis or a last frame. Some forces may
    /// then not be finite, and all are zero if no neighbor lists could be built.
    pub(in crate::md) fn download_despite_faults(&mut self) -> Result<AtomsAndForces, Halt> {
        let has_forces = match self.measure() {
            Ok(_) | Err(Halt::Fault(Fault::Unstable { .. })) => true,
            Err(Halt::Fault(_)) => false,
            Err(halt) => return Err(halt),
        };
        let (columns, mut forces) = self.backend.download()?;
        if !has_forces {
            forces.fill([0.0; 4]);
        }
        Ok(AtomsAndForces { columns, forces })
    }

    /// The parameters of a query about the atoms of some species and their neighbors within `distance`.
    pub(in crate::md) fn query_params(&self, species: SpeciesSet, distance: f64) -> AnalysisParams {
        let range = distance / self.model.cutoff;
        let list_radius = f64::from(self.mapping.cell_grid.list_radius);
        AnalysisParams {
            species,
            edges: self.mapping.edges().map(|edge| edge as f64),
            range: range as f32,
            // Two atoms may have come closer by one skin since they were sorted into cells.
            search_cells: ((range + list_radius - 1.0) / list_radius).ceil() as u32,
            ..AnalysisParams::default()
        }
    }

    /// Each atom's share of the pair and many-body virials, by id.
    pub(in crate::md) fn atom_virials(&mut self) -> Result<Vec<[f32; 6]>, Halt> {
        let mut virials = self.backend.atom_virials(&self.integrator, &self.step_state)?;
        self.inspect(|columns| virials = self.by_id(&columns.velocities, std::mem::take(&mut virials)))?;
        Ok(virials)
    }

    /// The wrapped positions in id order, if the back end can give them without the other columns.
    pub(in crate::md) fn positions_alone(&mut self) -> Result<Option<Vec<[f64; 3]>>, Halt> {
        let mapping = BoxMapping {
            fixed_point_unit: self.mapping.fixed_point_unit.to_cols_array_2d(),
            origin: self.mapping.origin.into(),
            periodic: (0..3).map(|axis| u32::from(self.mapping.periodic[axis]) << axis).sum(),
            unused: 0,
        };
        self.backend.positions(&mapping, &self.pool)
    }

    /// The atoms for a frame, with their forces unless only positions are requested.
    pub(in crate::md) fn copy_atoms(&mut self, request: FrameRequest) -> Result<DeferredColumns, Halt> {
        let has_forces = request != FrameRequest::PositionsLater;
        let may_wait = request != FrameRequest::Now && (!has_forces || self.measure().is_ok());
        if may_wait && let Some(copy) = self.backend.download_later(has_forces)? {
            return Ok(copy);
        }
        if !has_forces {
            let mut copy = ParticleColumns::default();
            self.inspect(|columns| copy = columns.clone())?;
            return Ok(Box::new(|| Ok((copy, Vec::new()))));
        }
        let AtomsAndForces { columns, forces } = self.download_despite_faults()?;
        Ok(Box::new(|| Ok((columns, forces))))
    }
}

impl Measurement<'_> {
    pub(in crate::md) fn system(&self) -> &MdSystem {
        self.system
    }

    /// Moves the atoms along the measured forces, which uses the measurement up.
    pub(in crate::md) fn take_minimizer_step(self, step: &MinimizerStep) -> Result<(), Halt> {
        self.system.backend.minimize_step(&self.system.integrator, step)?;
        self.system.step_state.step += 1;
        Ok(())
    }

    pub(in crate::md) fn download(&self) -> Result<AtomsAndForces, Halt> {
        self.system.backend.download().map(|(columns, forces)| AtomsAndForces { columns, forces })
    }

    /// What a checkpoint needs to rebuild the same neighbor lists.
    pub(in crate::md) fn saved_lists(&self) -> Result<SavedLists, Halt> {
        self.system.backend.saved_lists()
    }

    pub(in crate::md) fn query_params(&self, species: SpeciesSet, distance: f64) -> AnalysisParams {
        self.system.query_params(species, distance)
    }

    /// See `MdBackend::sum_group`.
    pub(in crate::md) fn sum_group(&mut self, group: usize) -> Result<GroupSums, Halt> {
        self.system.backend.sum_group(&self.system.integrator, &self.system.step_state, group)
    }

    /// Has the back end count or sum over the atoms, for an analysis.
    pub(in crate::md) fn query(
        &mut self,
        query: AnalysisQuery,
        params: &AnalysisParams,
        marks: &[u8],
    ) -> Result<Vec<f64>, Halt> {
        self.system.backend.run_query(query, params, marks)
    }
}
