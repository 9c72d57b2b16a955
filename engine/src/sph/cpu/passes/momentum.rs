//! Pressure and friction: the kick and the shift.

use super::*;

/// What the fluid and the loads on solids share. Both read the records that [`super::Walls`] gives.
pub(in crate::sph::cpu) struct Momentum<'a> {
    pub(super) shared: &'a Shared<'a>,
    /// The two viscosities, as they weigh against a pressure.
    friction: [f32; 2],
}

impl<'a> Momentum<'a> {
    pub(in crate::sph::cpu) fn new(shared: &'a Shared<'a>) -> Self {
        let flow = shared.flow;
        let viscosities =
            [(shared.torus.dimensions + 2) as f32 * flow.radial_viscosity, flow.plain_viscosity];
        Self { shared, friction: viscosities.map(|viscosity| -2.0 * viscosity * flow.density / flow.radius) }
    }

    /// Adds the push to the first three sums. Returns the neighbor's V t³, and the rate at which it draws away.
    #[inline(always)]
    pub(super) fn add<S: Simd, const PLAIN: bool>(
        [radial, plain]: [f32x8<S>; 2],
        own: &Lanes<S>,
        pair: &Pair<S>,
        sums: &mut [f32x8<S>],
    ) -> [f32x8<S>; 2] {
        let signed = volumes(pair.other.word) * pair.t3;
        let (dv, slope, viscous) = (relative(own, pair), signed.abs(), signed.max(0.0));
        // Twelve bits are plenty for friction, and the same for both of a pair.
        let (parting, drag) = (dot(dv, pair.d), viscous * radial * pair.r2.approximate_recip());
        add_scaled(sums, pair.d, parting.mul_add(drag, (pair.other.scalar + own.scalar) * slope));
        if PLAIN {
            add_scaled(sums, dv, viscous * plain);
        }
        [slope, parting]
    }

    #[inline(always)]
    pub(super) fn friction<S: Simd>(&self, simd: S) -> [f32x8<S>; 2] {
        [f32x8::splat(simd, self.friction[0]), f32x8::splat(simd, self.friction[1])]
    }

    #[inline(always)]
    pub(super) fn acceleration(&self, sums: &[f32]) -> Vec3A {
        let flow = self.shared.flow;
        Vec3A::from_slice(sums) * (flow.gradient_norm / (flow.radius * flow.density))
    }
}

/// Kicks the fluid, and if it `SHIFTS`, finds how it should to stay evenly spread.
pub(in crate::sph::cpu) struct Forces<'a, const SHIFTS: bool>(pub Momentum<'a>);

impl<const SHIFTS: bool> Pass<13> for Forces<'_, SHIFTS> {
    /// Continuity's record, and the kicked velocity.
    type First = Record;
    type Second = Vec3A;

    fn wants(&self, cluster: &Cluster) -> bool {
        !cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &Pair<S>, sums: &mut [f32x8<S>; 13]) {
        // Plain friction is for a full box, where particles always shift.
        let [slope, parting] = Momentum::add::<S, SHIFTS>(self.0.friction(pair.t.simd), own, pair, sums);
        sums[9] = (slope * pair.t).mul_add(pair.t.mul_add(-4.0, 5.0), sums[9]);
        if !SHIFTS {
            return;
        }
        add_scaled(&mut sums[3..], pair.d, (slope * pair.t3).mul_add(pair.t3 * CROWDING, slope));
        sums[10] = (slope * parting).mul_add(parting, sums[10]);
        let (empty, is_wall) = (emptiness(pair.other.word), pair.other.word[0].to_bits() & kind::WALL != 0);
        let among_fluid = slope * f32::from(!is_wall);
        add_scaled(&mut sums[6..], pair.d, among_fluid * (emptiness(own.word) - empty));
        sums[12] += slope - among_fluid;
        sums[11] = pair.t.mul_add((empty - SURFACE).max(0.0), sums[11]);
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &Record,
        sums: [f32; 13],
        findings: &mut Findings,
    ) -> (Record, Vec3A) {
        let (shared, seen, [.., fullness, strain2, exposure, walls]) = (self.0.shared, own.rest, sums);
        let (flow, kind) = (shared.flow, seen.w.to_bits());
        let moving = |transport: Vec3A, mark: u32| {
            shared.midway(index, own.spot, transport, kind & kind::VOLUME | mark)
        };
        if !is_fluid(kind) {
            let still =
                Record { rest: Vec3A::ZERO.extend(f32::from_bits(kind & kind::VOLUME | SIGN)), ..*own };
            if shared.around.tools.is_empty() {
                return (still, Vec3A::ZERO);
            }
            return (moving(shared.around.inflow_at(shared.place(index, own.spot)), SIGN), Vec3A::ZERO);
        }
        let acceleration = self.0.acceleration(&sums) + Vec3A::from(flow.gravity);
        let mut velocity = Vec3A::from_vec4(seen) + acceleration * flow.kick;
        let unaided = velocity;
        let held = !shared.around.tools.is_empty()
            && shared.around.apply_tools(shared.place(index, own.spot), flow.kick, &mut velocity);
        if !held && velocity != unaided {
            let work = (velocity - unaided).dot(velocity + Vec3A::from_vec4(seen));
            findings.work =
                findings.work.wrapping_add((work * volume(kind) * flow.work_scale).round_ties_even() as i64);
        }
        velocity = velocity.clamp_length_max(flow.speed_cap);
        if !(velocity.length_squared() <= flow.speed_limit2 && own.scalar.abs() <= flow.pressure_limit) {
            findings.culprit = findings.culprit.min(shared.columns.velocities[index].id);
        }
        findings.speed2 = findings.speed2.max(velocity.length_squared());
        if held {
            return (moving(velocity, HELD), velocity);
        }
        findings.acceleration2 = findings.acceleration2.max(acceleration.length_squared());

        let (fullness, imbalance) =
            (fullness * flow.sum_norm, Vec3A::from_slice(&sums[3..]) * flow.gradient_norm);
        let mark = ((fullness / FULLNESS_UNIT + 0.5) as u32).min(FULLEST);
        if !SHIFTS {
            return (moving(velocity * flow.carrying, mark), velocity);
        }
        let reach = flow.shift_gain * (flow.gradient_norm * strain2).sqrt() + flow.shift_floor;
        let surface = (exposure / EXPOSED).min(1.0);
        let mut shift = imbalance * (reach.min(flow.shift_ceiling) * (1.0 - surface));
        // Near a free surface the imbalance points out of the fluid, and at the waterline away from the wall.
        // Neither is a fault, so particles shift only along an open surface, and only if its tension needs that.
        if surface > 0.0 && walls == 0.0 {
            let normal = Vec3A::from_slice(&sums[6..]).normalize_or_zero();
            shift += (imbalance - normal * imbalance.dot(normal))
                * (surface * flow.surface_shift * ramp(fullness, 0.55, 0.7));
        }
        let transport = velocity * flow.carrying + shift.clamp_length_max(flow.longest_shift) / flow.dt;
        (moving(transport, mark), velocity)
    }
}
