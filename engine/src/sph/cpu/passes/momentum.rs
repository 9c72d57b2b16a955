//! Pressure and friction: the kick, the shift, and the loads on solids.

use super::*;

/// What the fluid and the loads on solids share. A record's last word is a volume, negative for a wall
/// that fluid slips along, with the particle's emptiness in its low byte.
pub(in crate::sph::cpu) struct Momentum<'a> {
    shared: &'a Shared<'a>,
    seen: &'a [Vec4],
    /// The two viscosities, as they weigh against a pressure.
    friction: [f32; 2],
}

impl<'a> Momentum<'a> {
    pub(in crate::sph::cpu) fn new(shared: &'a Shared<'a>, seen: &'a [Vec4]) -> Self {
        let flow = shared.flow;
        let viscosities =
            [(shared.torus.dimensions + 2) as f32 * flow.radial_viscosity, flow.plain_viscosity];
        Self {
            shared,
            seen,
            friction: viscosities.map(|viscosity| -2.0 * viscosity * flow.density / flow.radius),
        }
    }

    #[inline(always)]
    fn record(&self, index: usize, place: Vec3A, kind: u32) -> [Vec4; 2] {
        let (seen, word) = (
            self.seen[index],
            if is_fluid(kind) {
                kind
            } else {
                kind & (kind::VOLUME | kind::WALL) | (kind & kind::SLIP) << 30
            },
        );
        [place.extend(seen.w), seen.with_w(f32::from_bits(word))]
    }

    /// Adds the push to the first three sums. Returns each neighbor's V t³, and the rate at which it draws away.
    #[inline(always)]
    fn add<S: Simd>(
        &self,
        [radial, plain]: [f32; 2],
        own: &Record,
        pair: &Pair<S>,
        sums: &mut [f32x8<S>],
    ) -> [f32x8<S>; 2] {
        let (dv, signed) = (
            relative(own, pair),
            (pair.word.bitcast::<u32x8<S>>() & kind::VOLUME).bitcast::<f32x8<S>>() * pair.t3,
        );
        let (slope, viscous, parting) = (signed.abs(), signed.max(0.0), dot(dv, pair.d));
        add_scaled(
            sums,
            pair.d,
            (pair.scalar + own[0][3]).mul_add(slope, parting * viscous * (radial / pair.r2)),
        );
        if plain != 0.0 {
            add_scaled(sums, dv, viscous * plain);
        }
        [slope, parting]
    }

    #[inline(always)]
    fn acceleration(&self, sums: &[f32]) -> Vec3A {
        let flow = self.shared.flow;
        Vec3A::from_slice(sums) * (flow.gradient_norm / (flow.radius * flow.density))
    }
}

/// Kicks the fluid, and if it `SHIFTS`, finds how it should to stay evenly spread.
pub(in crate::sph::cpu) struct Forces<'a, const SHIFTS: bool>(pub Momentum<'a>);

#[derive(Clone, Copy, Default)]
pub(in crate::sph::cpu) struct Kicked {
    /// The velocity at which it moves, shifting included. Then its volume, negative for a wall, with its fullness in the low byte.
    pub transport: Vec4,
    pub velocity: Vec3A,
}

impl<const SHIFTS: bool> Pass<13> for Forces<'_, SHIFTS> {
    type Output = Kicked;

    fn wants(&self, kind: u32) -> bool {
        is_fluid(kind)
    }

    #[inline(always)]
    fn record(&self, index: usize, place: Vec3A, kind: u32) -> [Vec4; 2] {
        self.0.record(index, place, kind)
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Record, pair: &Pair<S>, sums: &mut [f32x8<S>; 13]) {
        // Plain friction is for a full box, where particles always shift.
        let [slope, parting] =
            self.0.add([self.0.friction[0], if SHIFTS { self.0.friction[1] } else { 0.0 }], own, pair, sums);
        sums[9] = (slope * pair.t).mul_add(pair.t.mul_add(-4.0, 5.0), sums[9]);
        if !SHIFTS {
            return;
        }
        add_scaled(&mut sums[3..], pair.d, (slope * pair.t3).mul_add(pair.t3 * CROWDING, slope));
        sums[10] = (slope * parting).mul_add(parting, sums[10]);
        let (bytes, own_emptiness) = (pair.word.bitcast::<u32x8<S>>() & 0xff, emptiness(own[1][3].to_bits()));
        // In the bulk nobody is empty, and the rest would be zero.
        if own_emptiness > 0.0 || bytes.simd_gt(BARELY_EMPTY).any_true() {
            let emptiness =
                ((bytes | 0x4b00_0000).bitcast::<f32x8<S>>() - (8_388_608.0 + BARELY_EMPTY as f32)).max(0.0);
            let among_fluid = bytes.simd_eq(kind::WALL).select(f32x8::splat(slope.simd, 0.0), slope);
            add_scaled(&mut sums[6..], pair.d, among_fluid * (own_emptiness - emptiness));
            sums[12] += slope - among_fluid;
            sums[11] = pair.t.mul_add((emptiness - SURFACE).max(0.0), sums[11]);
        }
    }

    #[inline(always)]
    fn finish(&self, index: usize, sums: [f32; 13], findings: &mut Findings) -> Kicked {
        let (shared, seen, [.., fullness, strain2, exposure, walls]) =
            (self.0.shared, self.0.seen[index], sums);
        let (flow, kind) = (shared.flow, shared.kind(index));
        if !is_fluid(kind) {
            return Kicked {
                transport: shared
                    .around
                    .inflow_at(|| shared.place(index))
                    .extend(f32::from_bits(kind & kind::VOLUME | SIGN)),
                velocity: Vec3A::ZERO,
            };
        }
        let acceleration = self.0.acceleration(&sums) + Vec3A::from(flow.gravity);
        let mut velocity = Vec3A::from_vec4(seen) + acceleration * flow.kick;
        let unaided = velocity;
        let held = !shared.around.tools.is_empty()
            && shared.around.apply_tools(shared.place(index), flow.kick, &mut velocity);
        if !held && velocity != unaided {
            let work = (velocity - unaided).dot(velocity + Vec3A::from_vec4(seen));
            findings.work =
                findings.work.wrapping_add((work * volume(kind) * flow.work_scale).round_ties_even() as i64);
        }
        velocity = velocity.clamp_length_max(flow.speed_cap);
        if !(velocity.length_squared() <= flow.speed_limit2 && seen.w.abs() <= flow.pressure_limit) {
            findings.culprit = findings.culprit.min(shared.columns.velocities[index].id);
        }
        findings.speed2 = findings.speed2.max(velocity.length_squared());
        if held {
            return Kicked {
                transport: velocity.extend(f32::from_bits(kind & kind::VOLUME | HELD)),
                velocity,
            };
        }
        findings.acceleration2 = findings.acceleration2.max(acceleration.length_squared());

        let (fullness, imbalance) =
            ((fullness + volume(kind)) * flow.sum_norm, Vec3A::from_slice(&sums[3..]) * flow.gradient_norm);
        let word =
            f32::from_bits(kind & kind::VOLUME | ((fullness / FULLNESS_UNIT + 0.5) as u32).min(FULLEST));
        if !SHIFTS {
            return Kicked { transport: (velocity * flow.carrying).extend(word), velocity };
        }
        let reach = flow.shift_gain * (flow.gradient_norm * strain2).sqrt() + flow.shift_floor;
        let surface = ((exposure + (emptiness(kind) - SURFACE).max(0.0)) / EXPOSED).min(1.0);
        let mut shift = imbalance * (reach.min(flow.shift_ceiling) * (1.0 - surface));
        // Near a free surface the imbalance points out of the fluid, and at the waterline away from the wall.
        // Neither is a fault, so particles shift only along an open surface, and only if its tension needs that.
        if surface > 0.0 && walls == 0.0 {
            let normal = Vec3A::from_slice(&sums[6..]).normalize_or_zero();
            shift += (imbalance - normal * imbalance.dot(normal))
                * (surface * flow.surface_shift * ramp(fullness, 0.55, 0.7));
        }
        let transport = velocity * flow.carrying + shift.clamp_length_max(flow.longest_shift) / flow.dt;
        Kicked { transport: transport.extend(word), velocity }
    }
}

/// Sums on each wall particle the opposite of what it does to the fluid.
pub(in crate::sph::cpu) struct Loads<'a>(pub Momentum<'a>);

impl Pass<3> for Loads<'_> {
    type Output = ();

    fn wants(&self, kind: u32) -> bool {
        !is_fluid(kind)
            && kind != GONE
            && self.0.shared.around.obstacles[owner(kind)].flags & Object::LOADED != 0
    }

    #[inline(always)]
    fn record(&self, index: usize, place: Vec3A, kind: u32) -> [Vec4; 2] {
        self.0.record(index, place, kind)
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Record, pair: &Pair<S>, sums: &mut [f32x8<S>; 3]) {
        self.0.add(if own[1][3] > 0.0 { self.0.friction } else { [0.0; 2] }, own, pair, sums);
    }

    #[inline(always)]
    fn finish(&self, index: usize, sums: [f32; 3], findings: &mut Findings) {
        if sums == [0.0; 3] {
            return;
        }
        let (flow, kind) = (self.0.shared.flow, self.0.shared.kind(index));
        let force = self.0.acceleration(&sums) * (volume(kind) * flow.load_scale);
        let torque = self.0.shared.mount(index).1.cross(force) / flow.radius;
        for (sum, part) in
            findings.loads[owner(kind)].iter_mut().zip([force.to_array(), torque.to_array()].as_flattened())
        {
            *sum = sum.wrapping_add(part.round_ties_even() as i64);
        }
    }
}
