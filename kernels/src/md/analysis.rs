//! Launches the analysis kernels of `cuda/md/analysis.cu`.

use std::ffi::c_void;
use std::sync::Arc;

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{Kernel, KernelModule, argument, join_limbs};
use crate::layout::analysis::{AnalysisParams, AnalysisQuery, MAX_BINS};
use crate::neighbor::Space;

const THREADS: u32 = 256;
const KERNELS: [&str; 7] = [
    "count_pairs",
    "sum_displacements",
    "sum_dense_center",
    "count_density_profile",
    "join_clusters",
    "size_clusters",
    "count_clusters",
];
const _: () = assert!(size_of::<AnalysisParams>() == 96);

pub(crate) struct AnalysisKernels {
    kernels: Vec<Kernel>,
    /// A histogram, or sums as three limbs each (see `cuda/common/sums.cuh`).
    result: Buffer<i64>,
    /// This buffer and the two for the union-find of clusters are empty until a query needs them.
    pub msd_origins: Buffer<[i64; 3]>,
    parents: Buffer<u32>,
    sizes: Buffer<u32>,
}

impl AnalysisKernels {
    pub(crate) fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let program = KernelModule::load(context, include_str!("../../ptx/analysis.ptx"))?;
        Ok(Self {
            kernels: KERNELS.iter().map(|name| Kernel::find(&program, name)).collect::<Result<_>>()?,
            result: Buffer::zeroed(context, MAX_BINS + 1)?,
            msd_origins: Buffer::zeroed(context, 0)?,
            parents: Buffer::zeroed(context, 0)?,
            sizes: Buffer::zeroed(context, 0)?,
        })
    }

    /// Returns the numbers that [`AnalysisQuery`] documents for `query`. The neighbor lists must not be
    /// stale.
    pub(crate) fn run_query(
        &mut self,
        (space, count): (Space, usize),
        query: AnalysisQuery,
        params: &AnalysisParams,
    ) -> Result<Vec<f64>> {
        let (space, bins, result) = (space.with_count(count), params.bins as usize, self.result.address());
        assert!(bins <= MAX_BINS, "the kernels would count past their bins");
        let launch = |kernel: usize, more: &[*const c_void]| {
            let arguments = [&[argument(&space), argument(params), argument(&result)], more].concat();
            let grid = self.kernels[kernel].launch_config(THREADS, 0, count.div_ceil(THREADS as usize))?;
            // SAFETY: each call below appends its kernel's own arguments, whose buffers have an item per
            // atom.
            unsafe { self.kernels[kernel].launch(grid, &arguments) }
        };
        self.result.fill(0)?;
        let (counts, sums) = match query {
            AnalysisQuery::PairDistances => launch(0, &[]).map(|()| (bins, 0))?,
            AnalysisQuery::Displacements { origin_set: column, reset_origins } => {
                if self.msd_origins.len() < (column + 1) * count {
                    self.msd_origins.grow((column + 1) * count)?;
                }
                let msd_origins =
                    self.msd_origins.address() + (column * count * size_of::<[i64; 3]>()) as u64;
                launch(1, &[argument(&msd_origins), argument(&u32::from(reset_origins))]).map(|()| (0, 7))?
            }
            AnalysisQuery::DenseCenter => launch(2, &[]).map(|()| (0, 7))?,
            AnalysisQuery::DensityProfile => launch(3, &[]).map(|()| (bins, 0))?,
            AnalysisQuery::ClusterSizes => {
                self.parents.resize(count).and_then(|()| self.parents.fill(0xff))?;
                self.sizes.resize(count).and_then(|()| self.sizes.fill(0))?;
                let union_find = [self.parents.address(), self.sizes.address()];
                (4..7)
                    .try_for_each(|kernel| launch(kernel, &union_find.each_ref().map(argument)))
                    .map(|()| (bins + 1, 0))?
            }
        };
        let numbers: Vec<i64> = self.result.download(counts + 3 * sums)?;
        Ok(match sums {
            0 => numbers.into_iter().map(|count| count as f64).collect(),
            _ => numbers.as_chunks().0.iter().copied().map(join_limbs).collect(),
        })
    }
}
