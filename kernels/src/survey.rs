//! Measures a fluid on the card: the launcher of `cuda/survey.cuh`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::buffer::Buffer;
use crate::card::Card;
use crate::error::Result;
use crate::launch::{Kernel, Program, argument, join_limbs};
use crate::layout::fluid::{Probe, Tally};
use crate::layout::{Columns, Position, Velocity};
use crate::neighbor::Space;
use crate::sph::Fluid;

const SCALE: f64 = (1u64 << 48) as f64;

/// The tally; the particles in reach of a probe, in their order but without pressures; and their kicked velocities.
pub type Surveyed = (Tally, Columns, Vec<[f32; 4]>);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sighting {
    position: Position,
    velocity: Velocity,
    kicked: [f32; 4],
    winding: [i32; 3],
    index: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Survey {
    totals: [[i64; 3]; 6],
    speed2: f32,
    sightings: u32,
}

pub(crate) struct Surveyor {
    kernel: Kernel,
    probes: Buffer<Probe>,
    found: Buffer<Survey>,
    sightings: Buffer<Sighting>,
}

impl Surveyor {
    pub(crate) fn new(card: &Arc<Card>, program: &Arc<Program>) -> Result<Self> {
        Ok(Self {
            kernel: Kernel::find(program, "survey")?,
            probes: Buffer::zeroed(card, 0)?,
            found: Buffer::zeroed(card, 1)?,
            sightings: Buffer::zeroed(card, 0)?,
        })
    }

    /// `share` of the kick brings a velocity to the time of the positions.
    pub(crate) fn survey(
        &mut self,
        (space, count): (Space, usize),
        fluid: &Fluid,
        share: f32,
        probes: &[Probe],
    ) -> Result<Surveyed> {
        self.probes.resize(probes.len())?;
        self.probes.upload(probes)?;
        let (space, grid) = (space.with_count(count), self.kernel.grid(256, 0, count.div_ceil(256))?);
        let mut found = [Survey::zeroed()];
        loop {
            self.found.upload(&[Survey::zeroed()])?;
            let addresses = [self.probes.address(), self.found.address(), self.sightings.address()];
            let lengths = [probes.len() as u32, self.sightings.len() as u32];
            let ([probes, sums, sightings], [probe_count, room]) =
                (addresses.each_ref().map(argument), lengths.each_ref().map(argument));
            let arguments = [
                argument(&space),
                argument(fluid),
                argument(&share),
                probes,
                probe_count,
                sums,
                sightings,
                room,
            ];
            // SAFETY: the arguments match, and each buffer goes with its length.
            unsafe { self.kernel.launch(grid, &arguments) }?;
            self.found.download_into(&mut found)?;
            if found[0].sightings as usize <= self.sightings.len() {
                break;
            }
            self.sightings.resize(found[0].sightings as usize * 3 / 2)?;
        }
        let [Survey { totals, speed2: fastest2, sightings }] = found;
        let [volume, mach2, strain2, x, y, z] = totals.map(join_limbs);
        let (density, stiffness) = (f64::from(fluid.flow.density), f64::from(fluid.flow.stiffness));
        let (speed2, pressure2) = (mach2 / SCALE * stiffness / density, strain2 / SCALE * stiffness.powi(2));

        let mut seen: Vec<Sighting> = self.sightings.download(sightings as usize)?;
        seen.sort_unstable_by_key(|sighting| sighting.index);
        let columns = Columns {
            positions: seen.iter().map(|sighting| sighting.position).collect(),
            velocities: seen.iter().map(|sighting| sighting.velocity).collect(),
            windings: seen.iter().map(|sighting| sighting.winding).collect(),
            scalars: None,
        };
        let tally = Tally { volume, speed2, pressure2, quanta: [x, y, z], fastest2 };
        Ok((tally, columns, seen.iter().map(|sighting| sighting.kicked).collect()))
    }
}
