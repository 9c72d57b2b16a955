//! Measures a fluid on the GPU without downloading all particles: the launcher of `cuda/sph/measure.cuh`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{Kernel, KernelModule, argument, join_limbs};
use crate::layout::fluid::{FluidTotals, GaugeRegion};
use crate::layout::{ParticleColumns, Position, Velocity};
use crate::neighbor::Space;
use crate::sph::SphArguments;

/// `SUM_SCALE` of the kernel.
const SCALE: f64 = (1u64 << 48) as f64;

/// The totals; the particles inside a gauge region, in column order and without pressures; and their kicked
/// velocities.
pub type SphMeasurement = (FluidTotals, ParticleColumns, Vec<[f32; 4]>);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct GaugeParticle {
    position: Position,
    velocity: Velocity,
    kicked_velocity: [f32; 4],
    image: [i32; 3],
    index: u32,
}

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
    found: Buffer<MeasuredSums>,
    gauge_particles: Buffer<GaugeParticle>,
}

impl SphMeasurer {
    pub(crate) fn new(context: &Arc<CudaContext>, program: &Arc<KernelModule>) -> Result<Self> {
        Ok(Self {
            kernel: Kernel::find(program, "measure")?,
            regions: Buffer::zeroed(context, 0)?,
            found: Buffer::zeroed(context, 1)?,
            gauge_particles: Buffer::zeroed(context, 0)?,
        })
    }

    /// `kick_fraction` of the kick brings a velocity to the time of the positions. If more particles are near
    /// gauges than the buffer holds, it is grown and the kernel is run again.
    pub(crate) fn measure(
        &mut self,
        (space, count): (Space, usize),
        fluid: &SphArguments,
        kick_fraction: f32,
        regions: &[GaugeRegion],
    ) -> Result<SphMeasurement> {
        self.regions.resize(regions.len())?;
        self.regions.upload(regions)?;
        let (space, grid) =
            (space.with_count(count), self.kernel.launch_config(256, 0, count.div_ceil(256))?);
        let mut found = [MeasuredSums::zeroed()];
        loop {
            self.found.upload(&[MeasuredSums::zeroed()])?;
            let addresses = [self.regions.address(), self.found.address(), self.gauge_particles.address()];
            let lengths = [regions.len() as u32, self.gauge_particles.len() as u32];
            let ([regions, sums, gauge_particles], [probe_count, capacity]) =
                (addresses.each_ref().map(argument), lengths.each_ref().map(argument));
            let arguments = [
                argument(&space),
                argument(fluid),
                argument(&kick_fraction),
                regions,
                probe_count,
                sums,
                gauge_particles,
                capacity,
            ];
            // SAFETY: the arguments match, and each buffer goes with its length.
            unsafe { self.kernel.launch(grid, &arguments) }?;
            self.found.download_into(&mut found)?;
            if found[0].gauge_particles as usize <= self.gauge_particles.len() {
                break;
            }
            self.gauge_particles.resize(found[0].gauge_particles as usize * 3 / 2)?;
        }
        let [MeasuredSums { totals, max_speed2, gauge_particles }] = found;
        let [volume, mach2, strain2, x, y, z] = totals.map(join_limbs);
        let (density, stiffness) = (f64::from(fluid.params.density), f64::from(fluid.params.bulk_modulus));
        let (speed2, pressure2) = (mach2 / SCALE * stiffness / density, strain2 / SCALE * stiffness.powi(2));

        let mut seen: Vec<GaugeParticle> = self.gauge_particles.download(gauge_particles as usize)?;
        seen.sort_unstable_by_key(|particle| particle.index);
        let columns = ParticleColumns {
            positions: seen.iter().map(|particle| particle.position).collect(),
            velocities: seen.iter().map(|particle| particle.velocity).collect(),
            images: seen.iter().map(|particle| particle.image).collect(),
            pressures: None,
        };
        let totals = FluidTotals { volume, speed2, pressure2, position: [x, y, z], max_speed2 };
        Ok((totals, columns, seen.iter().map(|particle| particle.kicked_velocity).collect()))
    }
}
