//! Continuity, and the move of each particle.

use super::*;

/// Continuity, at the middle of the step, which makes the whole a leapfrog. It takes the velocities at
/// which particles really move, since shifting that pressure knew nothing of would change the volume.
/// Pressures are staged less their hydrostatic part, so that diffusion leaves that alone.
pub(in crate::sph::cpu) struct Drift<'a> {
    shared: &'a Shared<'a>,
    kicked: &'a [Kicked],
    /// Both for lengths in kernel radii.
    half_step: f32,
    weight: Vec3A,
}

impl<'a> Drift<'a> {
    pub(in crate::sph::cpu) fn new(shared: &'a Shared<'a>, kicked: &'a [Kicked]) -> Self {
        let flow = shared.flow;
        Self {
            shared,
            kicked,
            half_step: flow.dt / 2.0 / flow.radius,
            weight: Vec3A::from(flow.felt_gravity) * flow.density * flow.radius,
        }
    }
}

/// What becomes of a particle.
#[derive(Clone, Copy, Default)]
pub(in crate::sph::cpu) struct Move {
    pub by: [f32; 3],
    pub kind: u32,
    pub velocity: [f32; 3],
    pub pressure: f32,
}

impl Pass<2> for Drift<'_> {
    type Output = Move;

    fn wants(&self, kind: u32) -> bool {
        is_fluid(kind)
    }

    #[inline(always)]
    fn record(&self, index: usize, place: Vec3A, _: u32) -> [Vec4; 2] {
        let transport = self.kicked[index].transport;
        let place = place + Vec3A::from_vec4(transport) * self.half_step;
        [place.extend(self.shared.pressures[index] - place.dot(self.weight)), transport]
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Record, pair: &Pair<S>, sums: &mut [f32x8<S>; 2]) {
        let signed = pair.word * pair.t3;
        sums[0] = signed.abs().mul_add(dot(relative(own, pair), pair.d), sums[0]);
        sums[1] = signed.max(0.0).mul_add(pair.scalar - own[0][3], sums[1]);
    }

    #[inline(always)]
    fn finish(&self, index: usize, [parting, diffusion]: [f32; 2], findings: &mut Findings) -> Move {
        let (flow, mut kind, Kicked { transport, mut velocity }) =
            (self.shared.flow, self.shared.kind(index), self.kicked[index]);
        if !is_fluid(kind) {
            return Move { kind, ..Move::default() };
        }
        let (mark, mut by, scale) = (
            transport.w.to_bits() & 0xff,
            Vec3A::from_vec4(transport) * flow.dt,
            flow.gradient_norm / flow.radius,
        );
        let (mut pressure, fullness) = (self.shared.pressures[index], mark as f32 * FULLNESS_UNIT);
        let mut change = 2.0 * flow.diffusivity * scale / flow.radius * diffusion;
        if mark != HELD {
            pressure +=
                flow.density * (by - velocity * (flow.carrying * flow.dt)).dot(flow.felt_gravity.into());
            // Errors of volume would pile up, so they are slowly turned into pressure. Under a free
            // surface only crowding is surely an error, and a crowd is never under tension.
            let excess = if flow.has_surface == 1 {
                (fullness - 1.0 - FULLNESS_UNIT).max(0.0)
            } else {
                fullness - 1.0 - pressure / flow.stiffness
            };
            pressure =
                if flow.has_surface == 1 && excess > CROWDED_BY { pressure.max(0.0) } else { pressure };
            change += flow.stiffness * (flow.restoring * excess - scale * parting);
            kind = kind & kind::VOLUME
                | if flow.has_surface == 1 { (((1.0 - fullness) * 100.0) as u32).min(63) << 2 } else { 0 };
        } else {
            // Nothing should shift into the gap behind a nozzle's last layer, so that passes for a surface.
            kind |= 63 << 2;
        }
        if self.shared.around.keep_out(
            mark == HELD,
            flow.clearance,
            self.shared.place(index),
            &mut by,
            &mut velocity,
        ) {
            findings.removed += 1;
            findings.removed_volume += (volume(kind) / Findings::VOLUME_UNIT).round_ties_even() as i64;
            kind = GONE;
        }
        let cap = flow.density * flow.speed_cap * flow.speed_cap;
        Move {
            by: by.into(),
            kind,
            velocity: velocity.into(),
            pressure: (pressure + change * flow.carrying * flow.dt).clamp(-cap, cap),
        }
    }
}
