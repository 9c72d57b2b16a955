//! The particle data that the renderer is given. Twin: `cuda/common/render.cu`.

use bytemuck::{Pod, Zeroable};

/// The most particle values that are sampled to choose the color scale.
pub const SAMPLES: usize = 4096;

/// An atom's tag holds its species modulo this; the higher bits are flags. Further species reuse the colors
/// and radii of the first ones.
pub const TAG_SPECIES: u32 = 64;

/// The quantity that a render particle's value holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum ColorBy {
    Dye,
    Species,
    Speed,
    Pressure,
    Density,
    Vorticity,
    Energy,
    Coordination,
    /// These three are filled in on the host.
    Chain,
    Residue,
    Molecule,
    /// These three are computed first, for every atom by id.
    Structure,
    Centrosymmetry,
    Stress,
}

/// One particle, or half a bond, as the renderer sees it.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct RenderParticle {
    /// Relative to the box's initial origin.
    pub position: [f32; 3],
    pub value: f32,
    /// For an atom, its species and the flags of the engine's `view/render_frame/molecules.rs`. For a fluid
    /// particle, see [`Self::fluid_tag`].
    pub tag: u32,
    /// The same in every frame, so that the renderer can remember a particle's foam.
    pub id: u32,
}

/// The steps in 1 m/s of the speed in a fluid particle's tag.
pub const SPEED_STEPS: f32 = 32.0;

impl RenderParticle {
    /// The upper 24 bits of the particle's volume over the nominal one, as an `f32`; and a byte for its speed.
    pub fn fluid_tag(volume: f32, speed: f32) -> u32 {
        (volume.to_bits() + 0x80) & !0xff | u32::from((speed * SPEED_STEPS) as u8)
    }
}

/// The parameters with which particles are turned into render particles.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct RenderSettings {
    /// Row a is the displacement of one fixed-point unit along axis a of the cell grid.
    pub fixed_point_unit: [[f64; 3]; 3],
    /// The cell grid's origin, relative to the box's initial origin.
    pub offset: [f32; 3],
    pub gravity: [f32; 3],
    /// The radius within which neighbors contribute to density and vorticity.
    pub cutoff: f32,
    /// The radius of the first coordination shell, as a fraction of `cutoff`.
    pub shell_fraction: f32,
    /// A fluid's rest density. For atoms, the normalization that turns the kernel sum into a number density.
    pub density: f32,
    /// A fluid's dρ/dp, which is 1/c².
    pub inverse_sound_speed2: f32,
    /// A [`ColorBy`].
    pub color_by: u32,
    /// A bit for each periodic axis.
    pub periodic: u32,
    /// Subtracted from each id. The difference indexes the dyes, and selects the drawn and the sampled
    /// particles.
    pub first_id: u32,
    /// A particle is drawn if the hash of its id is at most this: see [`Self::keeps`].
    pub keep_threshold: u32,
    /// The values of particles whose ids are multiples of this are sampled.
    pub sample_stride: u32,
    /// The capacity of the output.
    pub max_particles: u32,
}

impl RenderSettings {
    /// Whether a particle survives thinning. The choice is pseudo-random, and the same in every frame.
    #[inline]
    pub fn keeps(&self, id: u32) -> bool {
        let hash = id.wrapping_mul(0x9e37_79b9);
        (hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b) <= self.keep_threshold
    }
}

/// Where the render particles of a frame are.
pub enum RenderParticles {
    Host(Vec<RenderParticle>),
    /// This many, in the GPU memory that CUDA shares with the renderer.
    Shared(usize),
    /// At the start of a buffer on the renderer's own device.
    #[cfg(feature = "wgpu")]
    InBuffer {
        buffer: wgpu::Buffer,
        count: usize,
    },
}
