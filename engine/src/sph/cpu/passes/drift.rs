//! Continuity, and the move of each particle.

use super::*;

/// Continuity, at the middle of the step, which makes the whole a leapfrog. It takes the velocities at
/// which particles really move, since shifting that pressure knew nothing of would change the volume.
pub(in crate::sph::cpu) struct Drift<'a> {
    pub shared: &'a Shared<'a>,
    pub kicked: &'a [Vec3A],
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
    type First = Move;
    type Second = ();
    const FINISHES_ALL: bool = false;

    fn wants(&self, cluster: &Cluster) -> bool {
        !cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &Pair<S>, sums: &mut [f32x8<S>; 2]) {
        let signed = pair.other.word * pair.t3;
        sums[0] = signed.abs().mul_add(dot(relative(own, pair), pair.d), sums[0]);
        sums[1] = signed.max(0.0).mul_add(pair.other.scalar - own.scalar, sums[1]);
    }

    #[inline(always)]
    fn finish(&self, index: usize, own: &Record, sums: [f32; 2], findings: &mut Findings) -> (Move, ()) {
        let (flow, mut kind, [parting, diffusion]) = (self.shared.flow, self.shared.kind(index), sums);
        if !is_fluid(kind) {
            return (Move { kind, ..Move::default() }, ());
        }
        let (transport, mut velocity) = (own.rest, self.kicked[index]);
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
            // surface only crowding is surely an error, and any crowd pushes back at once.
            let excess = if flow.has_surface == 1 {
                (fullness - 1.0 - FULLNESS_UNIT).max(0.0)
            } else {
                fullness - 1.0 - pressure / flow.stiffness
                    + if flow.speed_cap.is_finite() { Flow::BACKGROUND } else { 0.0 }
            };
            if fullness - 1.0 - FULLNESS_UNIT > CROWDED_BY {
                pressure = pressure.max(0.5 * flow.stiffness * (fullness - 1.0 - FULLNESS_UNIT - CROWDED_BY));
            }
            change += flow.stiffness * (flow.restoring * excess - scale * parting);
            kind = kind & kind::VOLUME
                | if flow.has_surface == 1 { (((1.0 - fullness) * 100.0) as u32).min(63) << 2 } else { 0 };
        } else {
            // Nothing should shift into the gap behind a nozzle's last layer, so that passes for a surface.
            kind |= 63 << 2;
        }
        let (place, around) = (self.shared.place(index, own.spot) - by / 2.0, &self.shared.around);
        if around.keep_out(&self.shared.sides, mark == HELD, flow.clearance, place, &mut by, &mut velocity) {
            findings.removed += 1;
            findings.removed_volume += (volume(kind) / Findings::VOLUME_UNIT).round_ties_even() as i64;
            kind = GONE;
        }
        let cap = flow.density * flow.speed_cap * flow.speed_cap;
        let pressure = (pressure + change * flow.carrying * flow.dt).clamp(-cap, cap);
        (Move { by: by.into(), kind, velocity: velocity.into(), pressure }, ())
    }
}
