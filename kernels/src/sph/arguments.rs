//! The arguments of the SPH kernels.

use bytemuck::{Pod, Zeroable};

use crate::layout::fluid::{SIDES, SphObject, SphParams};

/// The second argument of the passes and of the other per-particle SPH kernels. Fields of type `u64` are
/// device addresses.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SphArguments {
    pub reductions: u64,
    pub loads: u64,
    pub objects: u64,
    pub object_lists: u64,
    pub contact_angles: u64,
    pub boundary_sites: u64,
    pub junctions: u64,
    pub distances: u64,
    pub displacement_bounds: u64,
    pub transport: u64,
    pub kicked_velocity: u64,
    pub params: SphParams,
    /// The planes of the box's sides: see [`SphObject::plane`].
    pub sides: [[f32; 4]; SIDES],
    pub junction_count: u32,
}
const _: () = assert!(size_of::<SphArguments>() == 464 && size_of::<SphObject>() == 208);
