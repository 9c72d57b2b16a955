//! Launches the many-body potentials of `cuda/md/embedded_atom.cu` and `cuda/md/three_body.cu`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{Kernel, KernelModule};
use crate::cuda::ptx::ptx;
use crate::layout::{
    EamTables, ManyBodyStyle, ManyBodyTerm, SHORTEST_STEP_TABLE, StillingerWeberParams, THREE_BODY_PARAMS,
    TersoffParams,
};

/// The third argument of the kernels. Each style reads only its own fields; see [`EamTables`].
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ManyBodyArgs {
    /// By species, or 0 if every species is element 0.
    element_of: u64,
    embedding: u64,
    densities: u64,
    pairs: u64,
    step_densities: u64,
    step_slopes: u64,
    /// By index: the slope of the embedding energy, which the first pass leaves for the second.
    pub embedding_slopes: u64,
    /// The rows of the triplets, in single and in double precision.
    params: u64,
    precise_params: u64,
    inverse_density_step: f64,
    inverse_distance_step: f32,
    /// The intervals of a step table in one unit of length.
    step_scale: f32,
    cutoff2: f32,
    /// `inverse_density_step` in single precision.
    density_scale: f32,
    elements: u32,
    density_intervals: u32,
    distance_intervals: u32,
    step_intervals: u32,
}

/// A field of `MdArgs`, which `cuda/md/pair_forces.cuh` describes.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ManyBodyColumns {
    embedded_atom: u64,
    pub three_body: u64,
}

/// One pass over the neighbor lists.
pub(super) struct ManyBodyPass {
    /// For a step, for a measurement of the pressure alone, and for a full measurement.
    pub kernels: [Kernel; 3],
    pub args: ManyBodyArgs,
    /// Whether it reads the embedding slopes that the pass before it has left.
    pub reads_slopes: bool,
}

/// All many-body terms of a system. At most one of them is an embedded-atom potential.
#[derive(Default)]
pub(super) struct CudaManyBody {
    /// In the order in which they run.
    pub passes: Vec<ManyBodyPass>,
    pub columns: ManyBodyColumns,
    /// Owns the memory that the other fields point to.
    buffers: Vec<Buffer<u8>>,
    /// The most atoms that the columns have room for.
    pub capacity: usize,
    /// From which it can be made again with more room.
    pub terms: Vec<ManyBodyTerm>,
}

type ParamRow = [f64; THREE_BODY_PARAMS];

/// The row that `Tersoff::Params` describes.
fn tersoff_row(p: &TersoffParams) -> ParamRow {
    let inverse_width = (p.cutoff - p.switch_start).max(1e-30).recip();
    let rows = [
        [p.bond_range * p.bond_range, p.cutoff, p.switch_start, inverse_width],
        [p.gamma, (p.c / p.d).powi(2), p.d * p.d, p.cos_theta0],
        [p.lambda3, p.is_cubic.into(), p.n, p.beta],
        [p.lambda2, p.attraction, p.lambda1, p.repulsion],
    ];
    bytemuck::cast(rows)
}

/// The row that `StillingerWeber::Params` describes.
fn stillinger_weber_row(p: &StillingerWeberParams) -> ParamRow {
    let rows = [
        [p.bond_range * p.bond_range, p.range, p.sigma, p.gamma * p.sigma],
        [p.pair_scale, p.b, p.p, p.q],
        [p.strength, p.cos_theta0, 0.0, 0.0],
        [0.0; 4],
    ];
    bytemuck::cast(rows)
}

impl CudaManyBody {
    pub(super) fn new(context: &Arc<CudaContext>, terms: &[ManyBodyTerm], atoms: usize) -> Result<Self> {
        let mut this = Self { capacity: atoms, terms: terms.to_vec(), ..Self::default() };
        for term in terms {
            let element_of = if term.is_uniform() { 0 } else { this.upload(context, &term.element_of)? };
            let args = ManyBodyArgs { element_of, elements: term.elements as u32, ..ManyBodyArgs::default() };
            let (rows, names): (Vec<_>, _) = match &term.style {
                ManyBodyStyle::EmbeddedAtom(tables) => {
                    this.add_embedded_atom(context, tables, args, atoms)?;
                    continue;
                }
                ManyBodyStyle::Tersoff(all) => (
                    all.iter().map(tersoff_row).collect(),
                    ["step_pure_tersoff", "step_tersoff", "pressure_tersoff", "measure_tersoff"],
                ),
                ManyBodyStyle::StillingerWeber(all) => (
                    all.iter().map(stillinger_weber_row).collect(),
                    [
                        "step_pure_stillinger_weber",
                        "step_stillinger_weber",
                        "pressure_stillinger_weber",
                        "measure_stillinger_weber",
                    ],
                ),
            };
            let single: Vec<_> = rows.as_flattened().iter().map(|&value| value as f32).collect();
            let args = ManyBodyArgs {
                params: this.upload(context, &single)?,
                precise_params: this.upload(context, &rows)?,
                ..args
            };
            if this.columns.three_body == 0 {
                this.columns.three_body = this.zeroed::<[i64; 4]>(context, atoms)?;
            }
            this.add_pass(&KernelModule::new(context, ptx!("three_body")), names, term.elements == 1, args);
        }
        Ok(this)
    }

    fn add_embedded_atom(
        &mut self,
        context: &Arc<CudaContext>,
        tables: &EamTables,
        args: ManyBodyArgs,
        atoms: usize,
    ) -> Result<()> {
        let args = ManyBodyArgs {
            embedding: self.upload(context, &tables.embedding)?,
            densities: self.upload(context, &tables.densities)?,
            pairs: self.upload(context, &tables.pairs)?,
            step_densities: self.upload(context, &tables.step_densities)?,
            step_slopes: self.upload(context, &tables.step_slopes)?,
            embedding_slopes: self.zeroed::<f32>(context, atoms)?,
            inverse_density_step: tables.inverse_density_step,
            inverse_distance_step: tables.inverse_distance_step,
            step_scale: tables.step_intervals as f32 / tables.cutoff,
            cutoff2: tables.cutoff * tables.cutoff,
            density_scale: tables.inverse_density_step as f32,
            density_intervals: tables.density_intervals as u32,
            distance_intervals: tables.distance_intervals as u32,
            step_intervals: tables.step_intervals as u32,
            ..args
        };
        self.columns.embedded_atom = self.zeroed::<[f32; 4]>(context, atoms)?;
        let module = KernelModule::new(context, ptx!("embedded_atom"));
        let is_pure = args.elements == 1 && tables.step_intervals == SHORTEST_STEP_TABLE;
        for names in [
            ["step_pure_densities", "step_densities", "pressure_densities", "measure_densities"],
            ["step_pure_forces", "step_forces", "pressure_forces", "measure_forces"],
        ] {
            self.add_pass(&module, names, is_pure, args);
        }
        Ok(())
    }

    fn add_pass(
        &mut self,
        module: &KernelModule,
        [pure_step, step, pressure, measure]: [&'static str; 4],
        is_pure: bool,
        args: ManyBodyArgs,
    ) {
        let kernels =
            [if is_pure { pure_step } else { step }, pressure, measure].map(|name| module.find(name));
        self.passes.push(ManyBodyPass { kernels, args, reads_slopes: step == "step_forces" });
    }

    /// Returns the address of a copy on the GPU.
    fn upload<T: Pod>(&mut self, context: &Arc<CudaContext>, items: &[T]) -> Result<u64> {
        Ok(self.keep(Buffer::from_slice(context, bytemuck::cast_slice(items))?))
    }

    fn zeroed<T>(&mut self, context: &Arc<CudaContext>, count: usize) -> Result<u64> {
        Ok(self.keep(Buffer::zeroed(context, count * size_of::<T>())?))
    }

    fn keep(&mut self, buffer: Buffer<u8>) -> u64 {
        let address = buffer.address();
        self.buffers.push(buffer);
        address
    }
}
