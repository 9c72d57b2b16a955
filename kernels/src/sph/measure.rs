//! Measures a fluid on the GPU without downloading all particles: the launcher of `cuda/sph/measure.cuh`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{Kernel, KernelModule, argument, join_limbs};
use crate::cuda::mailbox::Mailbox;
use crate::layout::fluid::{FluidTotals, GaugeParticle, GaugeRegion, SphMeasurement};
use crate::neighbor::Space;
use crate::sph::arguments::SphArguments;

/// `SUM_SCALE` of the kernel.
const SCALE: f64 = (1u64 << 48) as f64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MeasuredSums {
    totals: [[i64; 3]; 6],
    max_speed2: f32,
    gauge_particles: u32,
}

pub(crate) struct SphMeasurer {
    kernel: Kernel,
    regions: Buffer<GaugeRegion>,
    sums: Buffer<MeasuredSums>,
    gauge_particles: Buffer<GaugeParticle>,
}

impl SphMeasurer {
    pub(crate) fn new(context: &Arc<CudaContext>, module: &KernelModule) -> Result<Self> {
        Ok(Self {
            kernel: module.find("measure"),
            regions: Buffer::zeroed(context, 0)?,
            sums: Buffer::zeroed(context, 1)?,
            gauge_particles: Buffer::zeroed(context, 0)?,
        })
    }

    /// `kick_fraction` of the kick brings a velocity to the time of the positions. If more particles are near
    /// gauges than the buffer holds, it is grown and the kernel is run again.
    ///
    /// # Safety
    /// `space` and `fluid` must address live columns of at least `count` particles.
    pub(crate) unsafe fn measure(
        &mut self,
        space: Space,
        count: usize,
        fluid: &SphArguments,
        kick_fraction: f32,
        regions: &[GaugeRegion],
        mailbox: &mut Mailbox,
    ) -> Result<SphMeasurement> {
        self.regions.resize(regions.len())?;
        self.regions.upload(regions)?;
        let space = space.with_count(count);
        let config = self.kernel.launch_config(256, 0, count.div_ceil(256))?;
        let mut measured = [MeasuredSums::zeroed()];
        loop {
            self.sums.upload(&[MeasuredSums::zeroed()])?;
            let addresses = [self.regions.address(), self.sums.address(), self.gauge_particles.address()];
            let lengths = [regions.len() as u32, self.gauge_particles.len() as u32];
            let [regions, sums, gauge_particles] = addresses.each_ref().map(argument);
            let [region_count, capacity] = lengths.each_ref().map(argument);
            let arguments = [
                argument(&space),
                argument(fluid),
                argument(&kick_fraction),
                regions,
                region_count,
                sums,
                gauge_particles,
                capacity,
            ];
            // SAFETY: the arguments match, and each buffer goes with its length.
            unsafe { self.kernel.launch(config, &arguments) }?;
            mailbox.fetch(&self.sums, &mut measured)?;
            if measured[0].gauge_particles as usize <= self.gauge_particles.len() {
                break;
            }
            self.gauge_particles.resize(measured[0].gauge_particles as usize * 3 / 2)?;
        }
        let [MeasuredSums { totals, max_speed2, gauge_particles }] = measured;
        let [volume, mach2, strain2, x, y, z] = totals.map(join_limbs);
        let density = f64::from(fluid.params.density);
        let bulk_modulus = f64::from(fluid.params.bulk_modulus);
        let speed2 = mach2 / SCALE * bulk_modulus / density;
        let pressure2 = strain2 / SCALE * bulk_modulus.powi(2);

        let totals = FluidTotals { volume, speed2, pressure2, position: [x, y, z], max_speed2 };
        Ok(SphMeasurement::new(totals, self.gauge_particles.download(gauge_particles as usize)?))
    }
}
