//! Downloads the positions alone, in id order: the launcher of `cuda/common/positions.cu`.

use super::CudaMd;
use crate::cuda::buffer::Buffer;
use crate::cuda::error::Result;
use crate::cuda::launch::{Kernel, KernelModule, argument};
use crate::cuda::ptx::ptx;
use crate::layout::BoxMapping;

/// The buffer is allocated only while this many of them would fit, so that the neighbor lists can still grow.
const MIN_ROOM: usize = 8;

/// Made on first use, so a run that never asks pays nothing for it.
pub(super) struct PositionGatherer {
    kernel: Kernel,
    positions: Buffer<[f64; 3]>,
}

impl CudaMd {
    /// The wrapped positions in id order, or `None` if the GPU has no room to spare for them. `allocate` makes a
    /// vector of the given length.
    pub fn positions(
        &mut self,
        mapping: &BoxMapping,
        allocate: &dyn Fn(usize) -> Vec<[f64; 3]>,
    ) -> Result<Option<Vec<[f64; 3]>>> {
        self.context.bind()?;
        let count = self.passes.neighbors.count();
        let gatherer = match &mut self.position_gatherer {
            Some(gatherer) => gatherer,
            None if self.context.free_bytes()? < MIN_ROOM * count * size_of::<[f64; 3]>() => return Ok(None),
            none => none.insert(PositionGatherer {
                kernel: KernelModule::new(&self.context, ptx!("positions")).find("gather_positions"),
                positions: Buffer::zeroed(&self.context, count)?,
            }),
        };
        let space = self.passes.launches[0].space.with_count(count);
        let output = gatherer.positions.address();
        let config = gatherer.kernel.launch_config(256, 0, count.div_ceil(256))?;
        // SAFETY: the launches are planned again whenever a column is replaced. The number of atoms never
        // changes, and every id is below it.
        unsafe { gatherer.kernel.launch(config, &[argument(&space), argument(mapping), argument(&output)]) }?;
        let mut positions = allocate(count);
        gatherer.positions.download_into(&mut positions).map(|()| Some(positions))
    }
}
