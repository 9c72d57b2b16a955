//! Moves particles on the CPU, and bounds how far they have moved since the neighbor lists were built.

use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::Position;

/// Bounds on the particles' displacements since the lists were built. They always include zero.
#[derive(Clone, Copy, Default)]
pub(super) struct DisplacementBounds {
    low: Vec3A,
    high: Vec3A,
    max_length2: f32,
}

impl DisplacementBounds {
    #[inline(always)]
    pub(super) fn of(displacement: Vec3A) -> Self {
        Self { low: displacement, high: displacement, max_length2: displacement.length_squared() }
    }

    #[inline(always)]
    pub(super) fn union(self, other: Self) -> Self {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        Self { low, high, max_length2: self.max_length2.max(other.max_length2) }
    }

    pub(super) fn to_array(self) -> [f32; 7] {
        let Self { low, high, max_length2 } = self;
        [low.x, low.y, low.z, high.x, high.y, high.z, max_length2]
    }

    pub(super) fn from_array(numbers: [f32; 7]) -> Self {
        Self {
            low: Vec3A::from_slice(&numbers),
            high: Vec3A::from_slice(&numbers[3..]),
            max_length2: numbers[6],
        }
    }

    /// Whether two particles may have approached each other by more than the skin.
    pub(super) fn exceed(self, half_skin2: f32) -> bool {
        self.diameter2() > 4.0 * half_skin2
    }

    /// An upper bound on the squared distance by which any two particles have approached each other. Where
    /// the flow runs in one direction, the bounding box is tighter than twice the longest displacement.
    fn diameter2(self) -> f32 {
        (self.high - self.low).length_squared().min(4.0 * self.max_length2)
    }
}

/// Moves a particle, and returns its displacement from its reference position in support radii.
#[inline(always)]
pub(super) fn displace(
    to_fixed: Vec3A,
    to_length: Vec3A,
    position: &mut Position,
    reference: [u32; 3],
    step: Vec3A,
) -> Vec3A {
    let signed = |fixed: [u32; 3]| IVec3::from_array(fixed.map(|fixed| fixed as i32));
    let moved = signed(position.fixed).wrapping_add((step * to_fixed).round().as_ivec3());
    position.fixed = moved.to_array().map(|fixed| fixed as u32);
    moved.wrapping_sub(signed(reference)).as_vec3a() * to_length
}
