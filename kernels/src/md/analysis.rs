//! Launches the analysis kernels of `cuda/md/analysis.cu`.

use std::ffi::c_void;
use std::sync::Arc;

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{Kernel, KernelModule, argument, join_limbs};
use crate::cuda::mailbox::Mailbox;
use crate::cuda::ptx::ptx;
use crate::layout::analysis::{AnalysisParams, AnalysisQuery, MAX_BINS};
use crate::neighbor::Space;

const THREADS: u32 = 256;
/// The threads that share an atom in `count_pairs`.
const PAIR_LANES: usize = 8;

struct QueryKernels {
    count_pairs: Kernel,
    sum_displacements: Kernel,
    sum_dense_center: Kernel,
    count_density_profile: Kernel,
    join_clusters: Kernel,
    size_clusters: Kernel,
    count_clusters: Kernel,
    count_structures: Kernel,
    find_local_structure: Kernel,
}

pub(crate) struct AnalysisKernels {
    kernels: QueryKernels,
    /// A histogram, or sums as three limbs each (see `cuda/common/sums.cuh`).
    pub result: Buffer<i64>,
    /// This buffer and the two for the union-find of clusters are empty until a query needs them.
    pub msd_origins: Buffer<[i64; 3]>,
    parents: Buffer<u32>,
    sizes: Buffer<u32>,
    marks: Buffer<u8>,
    /// By id: the result of the last [`AnalysisQuery::LocalStructure`].
    pub local_structure: Buffer<f32>,
}

impl AnalysisKernels {
    pub(crate) fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let module = KernelModule::new(context, ptx!("analysis"));
        Ok(Self {
            kernels: QueryKernels {
                count_pairs: module.find_for_later("count_pairs"),
                sum_displacements: module.find_for_later("sum_displacements"),
                sum_dense_center: module.find_for_later("sum_dense_center"),
                count_density_profile: module.find_for_later("count_density_profile"),
                join_clusters: module.find_for_later("join_clusters"),
                size_clusters: module.find_for_later("size_clusters"),
                count_clusters: module.find_for_later("count_clusters"),
                count_structures: module.find_for_later("count_structures"),
                find_local_structure: module.find_for_later("find_local_structure"),
            },
            result: Buffer::zeroed(context, MAX_BINS + 1)?,
            msd_origins: Buffer::zeroed(context, 0)?,
            parents: Buffer::zeroed(context, 0)?,
            sizes: Buffer::zeroed(context, 0)?,
            marks: Buffer::zeroed(context, 0)?,
            local_structure: Buffer::zeroed(context, 0)?,
        })
    }

    /// Leaves the result of [`AnalysisQuery::LocalStructure`] on the GPU, with a centrosymmetry times `scale`.
    ///
    /// # Safety
    /// As for [`Self::run_query`].
    pub(crate) unsafe fn queue_local_structure(
        &mut self,
        space: Space,
        count: usize,
        params: &AnalysisParams,
        scale: f32,
    ) -> Result<()> {
        self.local_structure.resize(count)?;
        let (result, values) = (self.result.address(), self.local_structure.address());
        let kernel = &self.kernels.find_local_structure;
        let grid = kernel.launch_config(THREADS, 0, count.div_ceil(THREADS as usize))?;
        let space = space.with_count(count);
        let arguments =
            [argument(&space), argument(params), argument(&result), argument(&values), argument(&scale)];
        // SAFETY: the arguments match the kernel, and there is a value for each id.
        unsafe { kernel.launch(grid, &arguments) }
    }

    /// Returns the numbers that [`AnalysisQuery`] documents for `query`. The neighbor lists must not be
    /// stale.
    ///
    /// # Safety
    /// `space` must have the addresses of live columns that hold at least `count` particles.
    pub(crate) unsafe fn run_query(
        &mut self,
        space: Space,
        count: usize,
        query: AnalysisQuery,
        params: &AnalysisParams,
        marks: &[u8],
        mailbox: &mut Mailbox,
    ) -> Result<Vec<f64>> {
        let mut params = *params;
        if !marks.is_empty() {
            assert_eq!(marks.len(), count, "every atom has a mark");
            self.marks.resize(count).and_then(|()| self.marks.upload(marks))?;
            params.marks = self.marks.address();
        }
        let (space, bins, result) = (space.with_count(count), params.bins as usize, self.result.address());
        assert!(bins <= MAX_BINS, "the kernels would count past their bins");
        let lanes = if matches!(query, AnalysisQuery::PairDistances) { PAIR_LANES } else { 1 };
        let launch = |kernel: &Kernel, more: &[*const c_void]| {
            let arguments = [&[argument(&space), argument(&params), argument(&result)], more].concat();
            let grid = kernel.launch_config(THREADS, 0, (count * lanes).div_ceil(THREADS as usize))?;
            // SAFETY: each call below appends its kernel's own arguments, whose buffers have an item per
            // atom.
            unsafe { kernel.launch(grid, &arguments) }
        };
        self.result.fill(0)?;
        let (counts, sums) = match query {
            AnalysisQuery::PairDistances => launch(&self.kernels.count_pairs, &[]).map(|()| (bins, 0))?,
            AnalysisQuery::Displacements { origin_set, reset_origins } => {
                if self.msd_origins.len() < (origin_set + 1) * count {
                    self.msd_origins.grow((origin_set + 1) * count)?;
                }
                let msd_origins =
                    self.msd_origins.address() + (origin_set * count * size_of::<[i64; 3]>()) as u64;
                launch(
                    &self.kernels.sum_displacements,
                    &[argument(&msd_origins), argument(&u32::from(reset_origins))],
                )
                .map(|()| (0, 7))?
            }
            AnalysisQuery::DenseCenter => launch(&self.kernels.sum_dense_center, &[]).map(|()| (0, 7))?,
            AnalysisQuery::DensityProfile => {
                launch(&self.kernels.count_density_profile, &[]).map(|()| (bins, 0))?
            }
            AnalysisQuery::ClusterSizes => {
                self.parents.resize(count).and_then(|()| self.parents.fill(0xff))?;
                self.sizes.resize(count).and_then(|()| self.sizes.fill(0))?;
                let union_find = [self.parents.address(), self.sizes.address()];
                [&self.kernels.join_clusters, &self.kernels.size_clusters, &self.kernels.count_clusters]
                    .into_iter()
                    .try_for_each(|kernel| launch(kernel, &union_find.each_ref().map(argument)))
                    .map(|()| (bins + 1, 0))?
            }
            AnalysisQuery::StructureCounts => {
                launch(&self.kernels.count_structures, &[]).map(|()| (bins, 0))?
            }
            AnalysisQuery::LocalStructure => {
                // SAFETY: the contract is the same.
                unsafe { self.queue_local_structure(space, count, &params, 1.0) }?;
                return Ok(self.local_structure.download::<f32>(count)?.into_iter().map(f64::from).collect());
            }
        };
        let mut numbers = vec![0i64; counts + 3 * sums];
        mailbox.fetch(&self.result, &mut numbers)?;
        Ok(match sums {
            0 => numbers.into_iter().map(|count| count as f64).collect(),
            _ => numbers.as_chunks().0.iter().copied().map(join_limbs).collect(),
        })
    }
}
