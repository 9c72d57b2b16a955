//! The loads on solids: the opposite of what their particles do to the fluid, and the uplift in a body's contacts.

use super::*;

pub(in crate::sph::cpu) struct Loads<'a>(pub Momentum<'a>);

impl Loads<'_> {
    fn is_loaded(&self, index: usize) -> bool {
        let (kind, obstacles) = (self.0.shared.kind(index), self.0.shared.around.obstacles);
        !is_fluid(kind) && kind != GONE && obstacles[owner(kind)].flags & Object::LOADED != 0
    }

    /// No particle fits in the gap between a body and a solid that it touches, but water would seep in.
    /// So what is dry of a face towards a near solid gets the seepage's pressure, or the body would stick.
    /// Faces that look along the solid are the contact's rim, whose pressure the seepage follows.
    fn seep(&self, index: usize, pressure: f32, wetted: Vec3A, loads: &mut [i64; 8]) -> Vec3A {
        let shared = self.0.shared;
        let (flow, around, kind, (body, arm)) =
            (shared.flow, &shared.around, shared.kind(index), shared.mount(index));
        let pressure_at = |arm: Vec3A| {
            (body.seepage + flow.density * arm.dot(flow.felt_gravity.into())).max(flow.least_wall_pressure)
        };
        let mut rim = to_world(body, shared.home(index).facing.into());
        let (mut dry, mut sum, mut is_near) = (rim - wetted, Vec3A::ZERO, false);
        for (k, other) in around.obstacles.iter().enumerate() {
            if k == owner(kind) || other.role != Object::SOLID {
                continue;
            }
            let apart = Vec3A::from(body.center) + arm - Vec3A::from(other.center);
            let local = to_local(other, nearest_image(apart, around.period));
            let gap = distance(&other.form, around.distances, local);
            if gap < flow.radius {
                let normal = to_world(other, outward(&other.form, around.distances, local, flow.clearance));
                sum += normal * (2.0 * dry.dot(normal) * pressure_at(arm - normal * gap));
                (dry, rim) = (dry.reject_from_normalized(normal), rim.reject_from_normalized(normal));
                is_near = true;
            }
        }
        if is_near {
            let area = rim.length() * volume(kind) * Findings::RIM_SCALE;
            accumulate(&mut loads[6..], &[area, area * (pressure - pressure_at(arm)) / flow.stiffness]);
        }
        sum
    }

    #[inline(always)]
    fn load(&self, index: usize, pressure: f32, sums: [f32; 6], findings: &mut Findings) {
        if !self.is_loaded(index) {
            return;
        }
        let (flow, kind) = (self.0.shared.flow, self.0.shared.kind(index));
        let (loads, mut push) = (&mut findings.loads[owner(kind)], Vec3A::from_slice(&sums));
        if self.0.shared.around.obstacles[owner(kind)].flags & Object::FREE != 0 {
            push += self.seep(index, pressure, Vec3A::from_slice(&sums[3..]), loads);
        }
        if push != Vec3A::ZERO {
            let force = self.0.acceleration(&push.to_array()) * (volume(kind) * flow.load_scale);
            let torque = self.0.shared.mount(index).1.cross(force) / flow.radius;
            accumulate(loads, [force.to_array(), torque.to_array()].as_flattened());
        }
    }
}

fn accumulate(sums: &mut [i64], parts: &[f32]) {
    for (sum, part) in sums.iter_mut().zip(parts) {
        *sum = sum.wrapping_add(part.round_ties_even() as i64);
    }
}

impl Pass<6> for Loads<'_> {
    type First = ();
    type Second = ();
    const FINISHES_ALL: bool = false;

    fn wants(&self, cluster: &Cluster) -> bool {
        cluster.is_passive && cluster.members().iter().any(|&index| self.is_loaded(index as usize))
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &Pair<S>, sums: &mut [f32x8<S>; 6]) {
        let (zero, rubs) = (f32x8::splat(pair.t.simd, 0.0), own.word.simd_gt(0.0));
        let friction = self.0.friction(pair.t.simd).map(|friction| rubs.select(friction, zero));
        let [slope, _] = Momentum::add::<S, true>(friction, own, pair, sums);
        add_scaled(&mut sums[3..], pair.d, slope);
    }

    #[inline(always)]
    fn finish(&self, index: usize, own: &Record, sums: [f32; 6], findings: &mut Findings) -> ((), ()) {
        self.load(index, own.scalar, sums, findings);
        ((), ())
    }

    fn finish_idle(&self, idle: &[u32], findings: &mut Findings) {
        if self.0.shared.flow.flags & Object::FREE != 0 {
            idle.iter().for_each(|&index| self.load(index as usize, 0.0, [0.0; 6], findings));
        }
    }
}
