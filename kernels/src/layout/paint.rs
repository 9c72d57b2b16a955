//! What a renderer is given of the particles. Twin: `cuda/paint.cu`.

use bytemuck::{Pod, Zeroable};

/// So many values are brought back, to choose a colour scale by.
pub const SAMPLES: usize = 4096;

/// What a dot's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Tint {
    Dye,
    Species,
    Speed,
    Pressure,
    Density,
    Vorticity,
    Energy,
    Coordination,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Dot {
    /// From the box's origin, as it lay at the start.
    pub place: [f32; 3],
    pub value: f32,
    /// An atom's species, with the marks of the engine's `sketch/sticks.rs`; or the bits of a fluid particle's volume in spacings.
    pub tag: u32,
}

/// How particles become dots.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Easel {
    /// Row a is the displacement of one quantum along axis a.
    pub quantum: [[f64; 3]; 3],
    /// The place of the torus's origin.
    pub offset: [f32; 3],
    pub gravity: [f32; 3],
    /// Neighborhoods reach this far, and the first shell ends at this share of it.
    pub cutoff: f32,
    pub shell: f32,
    /// A fluid's density at rest, and its rise with pressure. For atoms, what turns Σ W into a number density.
    pub density: f32,
    pub compliance: f32,
    pub tint: u32,
    /// A bit for each periodic axis.
    pub periodic: u32,
    /// Numbers count from this id.
    pub first_id: u32,
    /// See [`Self::keeps`].
    pub kept: u32,
    /// Of the numbers that are sampled.
    pub stride: u32,
    /// The most dots that there is room for.
    pub most: u32,
}

impl Easel {
    /// Whether a particle is drawn. The choice is as good as random, and the same in every frame.
    #[inline]
    pub fn keeps(&self, number: u32) -> bool {
        let hash = number.wrapping_mul(0x9e37_79b9);
        (hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b) <= self.kept
    }
}

/// Where the dots of a picture are.
pub enum Dots {
    Host(Vec<Dot>),
    /// So many, in the memory that the renderer shares.
    Shared(usize),
}
