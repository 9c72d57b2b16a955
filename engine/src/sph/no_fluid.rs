//! The back end of a scene that has bodies and no fluid. It holds no particles.

use meniscus_kernels::layout::fluid::{FixedLoad, PressureGauge, SphObjects, SphParams, SphReductions};
use meniscus_kernels::layout::{ParticleColumns, Position, SavedLists, Timings};

use super::backend::{ParticleVisitor, SphBackend};
use crate::api::solver::Halt;

pub(super) struct NoFluid;

impl SphBackend for NoFluid {
    fn forces(&mut self, _: &SphParams, _: SphObjects) -> Result<SphReductions, Halt> {
        Ok(SphReductions::none())
    }

    fn restore_lists(
        &mut self,
        _: &SphParams,
        _: SphObjects,
        _: &SavedLists,
        _: &[Position],
    ) -> Result<(), Halt> {
        Ok(())
    }

    fn sum_loads(&mut self, _: &SphParams, _: SphObjects) -> Result<(), Halt> {
        Ok(())
    }

    fn loads(&self) -> &[FixedLoad] {
        &[]
    }

    fn sample_pressure(&mut self, _: &[PressureGauge]) -> Result<(), Halt> {
        Ok(())
    }

    fn readings(&self) -> Result<Vec<[f32; 2]>, Halt> {
        Ok(Vec::new())
    }

    fn set_readings(&mut self, _: &[[f32; 2]]) -> Result<(), Halt> {
        Ok(())
    }

    fn saved_lists(&self) -> Result<SavedLists, Halt> {
        Ok(SavedLists::default())
    }

    fn drift(&mut self, _: &SphParams, _: SphObjects) -> Result<(), Halt> {
        Ok(())
    }

    fn add_particles(&mut self, _: &ParticleColumns) -> Result<(), Halt> {
        unreachable!("nothing is poured into a scene without fluid")
    }

    fn inspect(&self, visit: ParticleVisitor) -> Result<(), Halt> {
        visit(&ParticleColumns { pressures: Some(Vec::new()), ..ParticleColumns::default() }, &|_| None);
        Ok(())
    }

    fn take_timings(&mut self) -> Timings {
        Timings::default()
    }

    fn rebuilds(&self) -> u64 {
        0
    }

    fn peak_device_bytes(&self) -> u64 {
        0
    }
}
