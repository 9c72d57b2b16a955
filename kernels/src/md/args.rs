//! The arguments and the control block of the molecular kernels. CUDA twins: `cuda/md/pair_forces.cuh`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::many_body::ManyBodyColumns;
use super::molecules::MoleculeArgs;
use super::pair::FastClasses;
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::layout::{
    CoulombParams, ExternalField, ForceField, IntegratorParams, LennardJones, MAX_BATCH, MAX_RESTRAINTS,
    PairStyle, PairTableRef, PendingUpdate, SwitchParams, TOTAL_SUMS, ThermostatDraw, ThermostatParams,
    WallParams,
};
use crate::neighbor::KernelStatus;

/// The state that the kernels update on the GPU, and that the host reads back when it synchronizes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct MdControl {
    pub status: KernelStatus,
    /// How many of the batch's `batch_steps` steps are complete.
    pub done: u32,
    pub batch_steps: u32,
    pub first_step: u64,
    pub chain: [f64; 3],
    pub work: [f64; MAX_RESTRAINTS],
    pub pending: PendingUpdate,
    pub largest_force: f32,
    /// The sums of [`Totals`](crate::layout::Totals), each as three integer limbs (see
    /// `cuda/common/sums.cuh`).
    pub sums: [[i64; 3]; TOTAL_SUMS],
}

/// The pair term's parameters. Of `uniform` and the three arrays, each pair style reads only its own.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PairParams {
    uniform: LennardJones,
    coefficients: u64,
    table_refs: u64,
    intervals: u64,
    species: u64,
    /// For `fast_step`: see [`FastClasses`].
    class_of: u64,
    class_coefficients: u64,
    classes: u64,
    coulomb: CoulombParams,
    switching: SwitchParams,
}

/// The second argument of the force, integration and minimizer kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct MdArgs {
    pair: PairParams,
    pub field: ExternalField,
    pub integrator: IntegratorParams,
    species_masses: u64,
    walls: u64,
    thermostat_draws: u64,
    langevin_temperatures: u64,
    molecules: MoleculeArgs,
    pub many_body: ManyBodyColumns,
    /// 0, or where a measurement adds up the virial of each atom, by index.
    pub virials: u64,
    pub langevin_loss: f32,
    /// 1 in a run over several ranks. The kernels then leave the end of a step or a measurement to the host.
    pub has_ghosts: u32,
}

/// The buffers that [`MdArgs`] points to.
pub(super) struct MdBuffers {
    coefficients: Buffer<LennardJones>,
    table_refs: Buffer<PairTableRef>,
    intervals: Buffer<[f32; 4]>,
    class_of: Buffer<u32>,
    class_coefficients: Buffer<[f32; 2]>,
    species_masses: Buffer<[f32; 2]>,
    walls: Buffer<[WallParams; 6]>,
    thermostat_draws: Buffer<ThermostatDraw>,
    langevin_temperatures: Buffer<f32>,
}

impl MdBuffers {
    pub(super) fn new(context: &Arc<CudaContext>, force_field: &ForceField) -> Result<Self> {
        let (coefficients, table_refs, intervals): (&[_], &[_], &[_]) = match &force_field.pair.style {
            PairStyle::Uniform(_) => (&[], &[], &[]),
            PairStyle::Mixed(pairs) => (pairs, &[], &[]),
            PairStyle::Tabulated { table_refs, intervals } => (&[], table_refs, intervals),
        };
        let classes = FastClasses::of(&force_field.pair).unwrap_or_default();
        Ok(Self {
            class_of: Buffer::from_slice(context, &classes.class_of)?,
            class_coefficients: Buffer::from_slice(context, &classes.coefficients)?,
            coefficients: Buffer::from_slice(context, coefficients)?,
            table_refs: Buffer::from_slice(context, table_refs)?,
            intervals: Buffer::from_slice(context, intervals)?,
            species_masses: Buffer::from_slice(context, &force_field.species_masses)?,
            walls: Buffer::from_slice(context, &force_field.walls)?,
            thermostat_draws: Buffer::zeroed(context, MAX_BATCH)?,
            langevin_temperatures: Buffer::zeroed(context, MAX_BATCH)?,
        })
    }

    /// Uploads what a thermostat of this kind needs for each step of a batch.
    pub(super) fn upload_draws(&mut self, kind: u32, draws: &[ThermostatDraw]) -> Result<()> {
        match kind {
            ThermostatParams::NONE => Ok(()),
            ThermostatParams::LANGEVIN => self
                .langevin_temperatures
                .upload(&draws.iter().map(|draw| draw.temperature as f32).collect::<Vec<_>>()),
            _ => self.thermostat_draws.upload(draws),
        }
    }

    pub(super) fn args(&self, force_field: &ForceField, molecules: MoleculeArgs) -> MdArgs {
        let pair = &force_field.pair;
        MdArgs {
            pair: PairParams {
                uniform: if let PairStyle::Uniform(uniform) = pair.style {
                    uniform
                } else {
                    LennardJones::default()
                },
                coefficients: self.coefficients.address(),
                table_refs: self.table_refs.address(),
                intervals: self.intervals.address(),
                species: pair.species as u64,
                class_of: self.class_of.address(),
                class_coefficients: self.class_coefficients.address(),
                classes: self.class_coefficients.len().isqrt() as u64,
                coulomb: pair.coulomb.unwrap_or_default(),
                switching: pair.switch.unwrap_or_default(),
            },
            field: force_field.external,
            integrator: IntegratorParams::default(),
            species_masses: self.species_masses.address(),
            walls: self.walls.address(),
            thermostat_draws: self.thermostat_draws.address(),
            langevin_temperatures: self.langevin_temperatures.address(),
            langevin_loss: 0.0,
            many_body: ManyBodyColumns::default(),
            virials: 0,
            has_ghosts: 0,
            molecules,
        }
    }
}
