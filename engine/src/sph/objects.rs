//! Solids, drains, nozzles and brushes, as one fluid particle meets them. Twin: `kernels/cuda/objects.cuh`.

use glam::{Mat3A, UVec3, Vec3A, Vec4};
use meniscus_kernels::layout::fluid::{Form, Object, SIDES};

fn v(components: [f32; 3]) -> Vec3A {
    Vec3A::from_array(components)
}

/// `period` is zero along an axis that does not repeat.
#[inline]
pub(super) fn nearest_image(d: Vec3A, period: Vec3A) -> Vec3A {
    if period == Vec3A::ZERO {
        d
    } else {
        Vec3A::select(period.cmpgt(Vec3A::ZERO), d - period * (d / period).round(), d)
    }
}

#[inline]
pub(super) fn to_local(object: &Object, d: Vec3A) -> Vec3A {
    Mat3A::from_cols_array_2d(&object.axes).transpose() * d
}

#[inline]
pub(super) fn to_world(object: &Object, p: Vec3A) -> Vec3A {
    Mat3A::from_cols_array_2d(&object.axes) * p
}

#[inline]
pub(super) fn velocity_at(object: &Object, arm: Vec3A) -> Vec3A {
    v(object.velocity) + v(object.spin).cross(arm)
}

#[inline]
pub(super) fn acceleration_at(object: &Object, arm: Vec3A) -> Vec3A {
    v(object.acceleration) + v(object.spin_rate).cross(arm) + v(object.spin).cross(v(object.spin).cross(arm))
}

/// `q` is by how much a point lies beyond each pair of faces.
fn beyond(q: Vec3A) -> f32 {
    q.max(Vec3A::ZERO).length() + q.max_element().min(0.0)
}

fn grid_distance(form: &Form, distances: &[f32], p: Vec3A) -> f32 {
    let nodes = UVec3::from_array(form.nodes);
    let place = ((p + v(form.size)) / form.step).max(Vec3A::ZERO).min((nodes - 1).as_vec3a());
    let node = place.as_uvec3().min(nodes - 2);
    let (t, row, layer) = (place - node.as_vec3a(), nodes.x as usize, (nodes.x * nodes.y) as usize);
    let at =
        &distances[form.first as usize + node.z as usize * layer + node.y as usize * row + node.x as usize..];
    let mix = |a: f32, b: f32, t: f32| a + (b - a) * t;
    let face = |f: &[f32]| mix(mix(f[0], f[1], t.x), mix(f[row], f[row + 1], t.x), t.y);
    mix(face(at), face(&at[layer..]), t.z) + (p.abs() - v(form.size)).max(Vec3A::ZERO).length()
}

/// Negative inside.
#[inline]
pub(crate) fn distance(form: &Form, distances: &[f32], point: Vec3A) -> f32 {
    let (p, size) = (point - v(form.center), v(form.size));
    match form.kind {
        Form::HALF_SPACE => p.dot(size),
        Form::BOX => beyond(p.abs() - size),
        Form::SPHERE => p.length() - size.x,
        Form::CYLINDER => {
            beyond(Vec3A::new(p.x.abs() - size.x, (p.y * p.y + p.z * p.z).sqrt() - size.y, -1e30))
        }
        Form::GRID => grid_distance(form, distances, p),
        _ => 1e30,
    }
}

pub(super) fn outward(form: &Form, distances: &[f32], p: Vec3A, step: f32) -> Vec3A {
    if form.kind == Form::HALF_SPACE {
        return v(form.size);
    }
    let slope =
        |axis: Vec3A| distance(form, distances, p + axis * step) - distance(form, distances, p - axis * step);
    v(Vec3A::AXES.map(slope)).normalize_or_zero()
}

pub(super) struct Surroundings<'a> {
    /// Solids and drains; then nozzles and brushes.
    pub obstacles: &'a [Object],
    pub tools: &'a [Object],
    pub distances: &'a [f32],
    pub period: Vec3A,
}

impl Surroundings<'_> {
    /// Lets the tools act on the velocity at `place`. Returns whether a nozzle holds it.
    #[inline]
    pub(super) fn apply_tools(&self, place: Vec3A, kick: f32, velocity: &mut Vec3A) -> bool {
        let mut held = false;
        for tool in self.tools {
            let arm = nearest_image(place - v(tool.center), self.period);
            if arm.length_squared() >= tool.reach2 {
                continue;
            }
            if tool.role == Object::BRUSH {
                // Implicit, so that no rate can overshoot.
                let grip = (2.0 - 2.0 * arm.length_squared() / tool.reach2).min(1.0) * tool.rate * kick;
                *velocity += (velocity_at(tool, arm) - arm * tool.inward - *velocity) * (grip / (1.0 + grip));
            } else if distance(&tool.form, self.distances, to_local(tool, arm)) < 0.0 {
                (*velocity, held) = (velocity_at(tool, arm), true);
            }
        }
        held
    }

    /// The velocity that continuity is to see in a wall particle that stands still. Behind an inlet it is
    /// the inflow's; otherwise the fluid around would take the nozzle for a sink and a source that cancel.
    #[inline]
    pub(super) fn inflow_at(&self, place: Vec3A) -> Vec3A {
        let holds = |nozzle: &&Object| {
            let arm = nearest_image(place - v(nozzle.center), self.period);
            arm.length_squared() < nozzle.reach2
                && distance(&nozzle.form, self.distances, to_local(nozzle, arm)) < 0.0
        };
        self.tools
            .iter()
            .filter(|tool| tool.role == Object::NOZZLE)
            .find(holds)
            .map_or(Vec3A::ZERO, |nozzle| v(nozzle.velocity))
    }

    /// Shortens `by` so that it ends outside every solid; the box's sides have the last word. Returns
    /// whether it ends in a drain. A step is too short to cross the thinnest solid, so the end suffices.
    #[inline(always)]
    pub(super) fn keep_out(
        &self,
        sides: &Sides,
        held: bool,
        clearance: f32,
        place: Vec3A,
        by: &mut Vec3A,
        velocity: &mut Vec3A,
    ) -> bool {
        let mut drained = false;
        // A nozzle is solid to all fluid but its own.
        for nozzle in self.tools.iter().rev().filter(|tool| tool.role == Object::NOZZLE && !held) {
            self.leave(nozzle, clearance, place, by, velocity);
        }
        for object in self.obstacles[SIDES..].iter().rev() {
            drained |= self.leave(object, clearance, place, by, velocity);
        }
        if sides.are_within(1.5 * clearance, place + *by) {
            for side in self.obstacles[..SIDES].iter().rev() {
                drained |= self.leave(side, clearance, place, by, velocity);
            }
        }
        drained
    }

    #[inline(always)]
    fn leave(
        &self,
        object: &Object,
        clearance: f32,
        place: Vec3A,
        by: &mut Vec3A,
        velocity: &mut Vec3A,
    ) -> bool {
        // In a hollow corner, leaving one face can mean entering another.
        for _ in 0..3 {
            let arm = nearest_image(place + *by - v(object.center), self.period);
            if arm.length_squared() >= object.reach2 {
                break;
            }
            let local = to_local(object, arm);
            let gap = distance(&object.form, self.distances, local);
            if object.role == Object::DRAIN || gap > 0.99 * clearance {
                return gap < 0.0;
            }
            let normal = to_world(object, outward(&object.form, self.distances, local, clearance));
            *by += normal * (clearance - gap);
            *velocity -= normal * (*velocity - velocity_at(object, arm)).dot(normal).min(0.0);
        }
        false
    }
}

/// The box's sides as planes, for a quick test of all six: for the lower sides and then the upper,
/// the normals' three components and the planes' offsets.
pub(super) struct Sides([[Vec4; 4]; 2]);

impl Sides {
    pub(super) fn new(objects: &[Object]) -> Self {
        let mut planes = [[Vec4::ZERO, Vec4::ZERO, Vec4::ZERO, Vec4::NEG_INFINITY]; 2];
        for (side, object) in objects[..SIDES].iter().enumerate() {
            (0..4).zip(object.plane()).for_each(|(k, part)| planes[side % 2][k][side / 2] = part);
        }
        Self(planes)
    }

    #[inline(always)]
    fn are_within(&self, gap: f32, place: Vec3A) -> bool {
        let gaps = |[x, y, z, offset]: [Vec4; 4]| x * place.x + y * place.y + z * place.z - offset;
        gaps(self.0[0]).min(gaps(self.0[1])).cmplt(Vec4::splat(gap)).any()
    }
}
