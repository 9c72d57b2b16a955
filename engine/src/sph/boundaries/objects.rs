//! How solids, outlets, inlet buffers and tools act on one fluid particle, apart from the pair sums.
//! CUDA twin: `kernels/cuda/sph/objects.cuh`.

use glam::{Mat3A, Vec3A, Vec4};
use meniscus_kernels::layout::fluid::{MAX_INLETS, ObjectGrid, SIDES, SdfShape, SphObject};

use crate::bodies::shape::{outward_normal, signed_distance};

fn v(components: [f32; 3]) -> Vec3A {
    Vec3A::from_array(components)
}

/// The minimum image of `d`. `period` is zero along an axis that is not periodic.
#[inline]
pub(crate) fn minimum_image(d: Vec3A, period: Vec3A) -> Vec3A {
    if period == Vec3A::ZERO {
        d
    } else {
        Vec3A::select(period.cmpgt(Vec3A::ZERO), d - period * (d / period).round(), d)
    }
}

#[inline]
pub(crate) fn to_local(object: &SphObject, d: Vec3A) -> Vec3A {
    Mat3A::from_cols_array_2d(&object.axes).transpose() * d
}

#[inline]
pub(crate) fn to_world(object: &SphObject, p: Vec3A) -> Vec3A {
    Mat3A::from_cols_array_2d(&object.axes) * p
}

#[inline]
pub(crate) fn velocity_at(object: &SphObject, arm: Vec3A) -> Vec3A {
    v(object.velocity) + v(object.angular_velocity).cross(arm)
}

#[inline]
pub(crate) fn acceleration_at(object: &SphObject, arm: Vec3A) -> Vec3A {
    v(object.acceleration)
        + v(object.angular_acceleration).cross(arm)
        + v(object.angular_velocity).cross(v(object.angular_velocity).cross(arm))
}

/// The velocity that an inlet buffer prescribes at `arm` from its center.
#[inline]
fn buffer_velocity(buffer: &SphObject, arm: Vec3A) -> Vec3A {
    let mut speed = buffer.inflow_speed;
    if buffer.flags & SphObject::PARABOLIC != 0 {
        let across = to_local(buffer, arm) / v(buffer.shape.size);
        speed *= parabolic_profile(buffer.shape.kind == SdfShape::CYLINDER, across.y, across.z);
    }
    velocity_at(buffer, arm) + v(buffer.axes[0]) * speed
}

/// The speed of laminar flow over that on the axis, at `y` and `z` half-widths from the axis.
pub(crate) fn parabolic_profile(is_round: bool, y: f32, z: f32) -> f32 {
    if is_round { (1.0 - y * y - z * z).max(0.0) } else { (1.0 - y * y).max(0.0) * (1.0 - z * z).max(0.0) }
}

/// Fluid is kept this far out of an inlet buffer, in units of the clearance. More would jolt each layer of
/// particles as it leaves the buffer.
const BUFFER_CLEARANCE: f32 = 0.02;

/// The gap between a point and a solid.
pub(crate) struct Gap<'a> {
    pub solid: &'a SphObject,
    /// From the solid's center to the point.
    pub arm: Vec3A,
    pub width: f32,
}

pub(crate) struct ObjectSet<'a> {
    /// Solids, outlets, and the points of cloths and ropes.
    pub obstacles: &'a [SphObject],
    /// Inlet buffers, damping zones and the forcing regions of tools.
    pub tools: &'a [SphObject],
    pub distances: &'a [f32],
    pub period: Vec3A,
    pub dt: f32,
    pub grid: &'a ObjectGrid,
    pub lists: &'a [u32],
}

impl ObjectSet<'_> {
    /// The indices of the obstacles near a point, other than the sides of the box, in rising order.
    #[inline(always)]
    pub(crate) fn near(&self, point: Vec3A) -> impl DoubleEndedIterator<Item = usize> {
        self.grid.list_at(self.lists, point.into()).iter().map(|&index| index as usize)
    }

    /// A solid's outward normal at `arm` from its center, in the world. `step` is that of the finite differences.
    pub(crate) fn normal_at(&self, solid: &SphObject, arm: Vec3A, step: f32) -> Vec3A {
        to_world(solid, outward_normal(&solid.shape, self.distances, to_local(solid, arm), step))
    }

    /// The solids other than `own` that are within `range` of a point.
    pub(crate) fn solids_within(
        &self,
        range: f32,
        point: Vec3A,
        own: usize,
    ) -> impl Iterator<Item = Gap<'_>> {
        let others = (0..SIDES).chain(self.near(point)).filter(move |&index| index != own);
        let others = others.map(|index| &self.obstacles[index]);
        others.take_while(|solid| solid.flags & SphObject::POINT == 0).filter_map(move |solid| {
            let arm = minimum_image(point - v(solid.center), self.period);
            if solid.role != SphObject::SOLID || arm.length() > solid.range2.sqrt() + range {
                return None;
            }
            let width = signed_distance(&solid.shape, self.distances, to_local(solid, arm));
            (width < range).then_some(Gap { solid, arm, width })
        })
    }

    /// The acceleration that the drag of ropes gives the fluid at `position`.
    pub(crate) fn rope_reaction(&self, support_radius: f32, position: Vec3A) -> Vec3A {
        let near = self.near(position).map(|index| &self.obstacles[index]);
        near.filter(|point| point.flags & SphObject::DRAGS != 0).fold(Vec3A::ZERO, |sum, point| {
            let distance = minimum_image(position - v(point.center), self.period).length();
            sum + v(point.reaction) * (1.0 - distance / support_radius).max(0.0).powi(3)
        })
    }

    /// Applies tools and inlets to a particle's velocity. Returns the index of the buffer that it is in.
    #[inline]
    pub(crate) fn apply_tools(&self, position: Vec3A, kick_dt: f32, velocity: &mut Vec3A) -> Option<usize> {
        let mut buffer = None;
        for (index, tool) in self.tools.iter().enumerate() {
            let arm = minimum_image(position - v(tool.center), self.period);
            if arm.length_squared() >= tool.range2 {
                continue;
            }
            if tool.role == SphObject::FORCING {
                // The relaxation is implicit, so it cannot overshoot at any rate.
                let relaxation = (2.0 - 2.0 * arm.length_squared() / tool.range2).min(1.0)
                    * tool.relaxation_rate
                    * kick_dt;
                *velocity += (velocity_at(tool, arm) - arm * tool.inward_rate - *velocity)
                    * (relaxation / (1.0 + relaxation));
            } else if tool.role == SphObject::DAMPING {
                let depth = 0.5 + 0.5 * arm.dot(v(tool.axes[0])) / tool.shape.size[0];
                if depth > 0.0 && depth <= 1.0 {
                    let relaxation = depth * depth * tool.relaxation_rate * kick_dt;
                    *velocity += (velocity_at(tool, arm) - *velocity) * (relaxation / (1.0 + relaxation));
                }
            } else if signed_distance(&tool.shape, self.distances, to_local(tool, arm)) < 0.0 {
                (*velocity, buffer) = (buffer_velocity(tool, arm), Some(index));
            }
        }
        buffer
    }

    /// The velocity that the continuity equation uses for a stationary boundary particle. Behind an inlet it
    /// is the inflow velocity; otherwise the fluid would see a source and a sink there that cancel.
    #[inline]
    pub(crate) fn inflow_at(&self, position: Vec3A) -> Vec3A {
        let within = |buffer: &SphObject| {
            let arm = minimum_image(position - v(buffer.center), self.period);
            let is_inside = buffer.role == SphObject::INLET_BUFFER
                && arm.length_squared() < buffer.range2
                && signed_distance(&buffer.shape, self.distances, to_local(buffer, arm)) < 0.0;
            is_inside.then(|| buffer_velocity(buffer, arm))
        };
        self.tools.iter().find_map(within).unwrap_or(Vec3A::ZERO)
    }

    /// From where a buffer's center will be at the end of the step, to `point`.
    #[inline]
    fn arm_after_step(&self, buffer: &SphObject, point: Vec3A) -> Vec3A {
        minimum_image(point - v(buffer.center) - v(buffer.velocity) * self.dt, self.period)
    }

    /// A particle that appeared all at once would send out a sound wave. So while its cell is still partly
    /// behind an inlet's opening, it stands for the part in front, and moves as that part's centroid does.
    /// Returns the share of that part after the step, which falls to zero as the particle flows out.
    #[inline]
    pub(crate) fn emerge(&self, spacing: f32, position: Vec3A, displacement: &mut Vec3A) -> Option<f32> {
        self.tools
            .iter()
            .filter(|tool| tool.role == SphObject::INLET_BUFFER && tool.inlet < MAX_INLETS as u32)
            .find_map(|buffer| {
                let arm = self.arm_after_step(buffer, position + *displacement);
                let local = to_local(buffer, arm);
                if arm.length_squared() >= buffer.range2
                    || signed_distance(&buffer.shape, self.distances, local) >= 0.0
                {
                    return None;
                }
                let advance = (buffer_velocity(buffer, arm) - velocity_at(buffer, arm))
                    .dot(v(buffer.axes[0]))
                    * self.dt;
                let start = local.x - advance;
                let front = start + start.min(spacing / 2.0) + advance;
                let end = (front / 2.0).max(front - spacing / 2.0);
                *displacement += v(buffer.axes[0]) * (end - local.x);
                (front < spacing).then_some(front / spacing)
            })
    }

    /// Corrects `displacement` so that it ends outside every solid, the box's sides last. Returns whether it
    /// ends in an outlet. A step is too short to cross the thinnest solid, so only the end point is tested.
    #[inline(always)]
    pub(crate) fn prevent_penetration(
        &self,
        sides: &SidePlanes,
        in_inlet_buffer: bool,
        clearance: f32,
        position: Vec3A,
        displacement: &mut Vec3A,
        velocity: &mut Vec3A,
    ) -> bool {
        let mut is_in_outlet = false;
        for buffer in self.tools.iter().rev().filter(|tool| tool.role == SphObject::INLET_BUFFER) {
            let arm = self.arm_after_step(buffer, position + *displacement);
            if in_inlet_buffer || arm.length_squared() >= buffer.range2 {
                continue;
            }
            let local = to_local(buffer, arm);
            let gap = signed_distance(&buffer.shape, self.distances, local);
            if gap < BUFFER_CLEARANCE * clearance {
                // A buffer is solid to all fluid but its own, except at its front while fluid flows out.
                let normal = outward_normal(&buffer.shape, self.distances, local, clearance);
                if buffer.inflow_speed >= 0.0 || normal.x < 0.5 {
                    let normal = to_world(buffer, normal);
                    *displacement += normal * (BUFFER_CLEARANCE * clearance - gap);
                    *velocity -= normal * (*velocity - buffer_velocity(buffer, arm)).dot(normal).min(0.0);
                }
            }
        }
        for object in self.near(position + *displacement).rev().map(|index| &self.obstacles[index]) {
            is_in_outlet |= self.push_out_of(object, clearance, position, displacement, velocity);
        }
        if sides.are_within(1.5 * clearance, position + *displacement) {
            for side in self.obstacles[..SIDES].iter().rev() {
                is_in_outlet |= self.push_out_of(side, clearance, position, displacement, velocity);
            }
        }
        is_in_outlet
    }

    /// Moves the end point out of one solid, and removes the velocity into it. An outlet moves nothing, and
    /// returns whether the point is inside it.
    #[inline(always)]
    fn push_out_of(
        &self,
        object: &SphObject,
        clearance: f32,
        position: Vec3A,
        displacement: &mut Vec3A,
        velocity: &mut Vec3A,
    ) -> bool {
        // In a concave corner, leaving one face can mean entering another.
        for _ in 0..3 {
            let arm = minimum_image(position + *displacement - v(object.center), self.period);
            if arm.length_squared() >= object.range2 {
                break;
            }
            let local = to_local(object, arm);
            let gap = signed_distance(&object.shape, self.distances, local);
            if object.role == SphObject::OUTLET || gap > 0.99 * clearance {
                return gap < 0.0;
            }
            let normal = to_world(object, outward_normal(&object.shape, self.distances, local, clearance));
            *displacement += normal * (clearance - gap);
            *velocity -= normal * (*velocity - velocity_at(object, arm)).dot(normal).min(0.0);
        }
        false
    }
}

/// The sides of the box as planes, laid out to test all six at once: for the lower sides and then the upper,
/// the x, y and z components of the normals, and the offsets.
pub(crate) struct SidePlanes([[Vec4; 4]; 2]);

impl SidePlanes {
    pub(crate) fn new(objects: &[SphObject]) -> Self {
        let mut planes = [[Vec4::ZERO, Vec4::ZERO, Vec4::ZERO, Vec4::NEG_INFINITY]; 2];
        for (side, object) in objects[..SIDES].iter().enumerate() {
            (0..4).zip(object.plane()).for_each(|(k, part)| planes[side % 2][k][side / 2] = part);
        }
        Self(planes)
    }

    #[inline(always)]
    fn are_within(&self, gap: f32, position: Vec3A) -> bool {
        let gaps = |[x, y, z, offset]: [Vec4; 4]| x * position.x + y * position.y + z * position.z - offset;
        gaps(self.0[0]).min(gaps(self.0[1])).cmplt(Vec4::splat(gap)).any()
    }
}
