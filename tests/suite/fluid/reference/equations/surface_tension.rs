//! Surface tension and wetting in the reference step.

use std::f64::consts::PI;

use super::{Neighbor, Physics, ROUNDING, Real, Step, Term, Vector, kernel_norm, ramp};

impl Step<'_> {
    /// The direction of `gradient`, turned towards the contact angle near a wall, and the curvature, in inverse
    /// support radii, that stands for any turn beyond 0.8 radians.
    fn surface_normal(&self, i: usize, gradient: Vector) -> (Vector, Real) {
        let Physics { dimensions, surface_tension, contact_angle, .. } = self.physics;
        let radius = self.physics.support_radius();
        let particles = &self.after.particles;
        let normal = gradient.normalize_or_zero();
        let wall = || self.neighbors_after[i].iter().filter(|n| !particles[n.j].is_fluid());
        let wall_share: Real = wall().map(|n| n.w).sum();
        if wall_share.value == 0.0 || !particles[i].is_fluid() {
            return (normal, Real::default());
        }
        let wall_gradient = wall().map(|n| n.r * n.f).sum::<Vector>() * radius;
        let wall_normal = wall_gradient.normalize_or_zero();
        let along_wall = normal - wall_normal * normal.dot(wall_normal);
        let distance =
            ((wall_share * 4.0).at_least(1e-9).map_monotone(f64::ln) * -0.155 + 0.167).clamp(0.0, 0.7);
        let curvature = (0.7 * particles[i].pressure * radius / (surface_tension * (dimensions - 1) as f64))
            .clamp(-0.8, 0.8);
        let calibrated = contact_angle * self.factor(Term::ContactAngle)
            + 0.035
            + match dimensions {
                2 => 0.12 * contact_angle.cos().min(0.0).powi(2),
                _ => 0.16 * contact_angle.cos().max(0.0),
            };
        let slope = normal.dot(wall_normal).map_monotone(|cos| cos.clamp(-1.0, 1.0).asin()) * -2.0 + PI;
        let angle = (slope + 0.8).at_most(calibrated).give_or_take(16.0 * ROUNDING);
        let cos = ((distance * curvature - angle.map_monotone(|angle| -angle.cos()))
            / (1.0 - 0.2 * curvature))
            .clamp(-1.0, 1.0);
        let wanted =
            along_wall.normalize_or_zero() * (Real::from(1.0) - cos * cos).sqrt() + wall_normal * cos;
        let nearness = ramp(wall_gradient.length(), 0.0, 0.5);
        let weight = nearness * ramp(along_wall.length(), 0.0, 0.2);
        let rest = nearness * (Real::from(calibrated) - angle) * self.factor(Term::DisjoiningPressure);
        ((normal * (Real::from(1.0) - weight) + wanted * weight).normalize_or_zero(), rest)
    }

    /// The kick of surface tension on every particle. It opens the next step, at the new positions.
    pub fn surface_tension_kicks(&self) -> Vec<Vector> {
        let Physics { dimensions, spacing, density, surface_tension, .. } = self.physics;
        let radius = self.physics.support_radius();
        let particles = &self.after.particles;
        if surface_tension == 0.0 {
            return vec![Vector::default(); particles.len()];
        }
        // Minus the gradient of the kernel sum, per support radius.
        let gradient =
            |neighbors: &Vec<Neighbor>| neighbors.iter().map(|n| n.r * n.f).sum::<Vector>() * radius;
        let gradients: Vec<_> = self.neighbors_after.iter().map(gradient).collect();
        let (normals, at_wall): (Vec<_>, Vec<_>) =
            (0..particles.len()).map(|i| self.surface_normal(i, gradients[i])).unzip();
        let kick = |i: usize| {
            let tangential = |vector: Vector| vector - normals[i] * vector.dot(normals[i]);
            let volume = |j: usize| particles[j].volume / spacing.powi(dimensions as i32);
            let weight = |n: &Neighbor| gradients[n.j].dot(gradients[n.j]) * n.t * volume(n.j);
            let fluid = || self.neighbors_after[i].iter().filter(|n| particles[n.j].is_fluid());
            // A least-squares fit of the neighbors' normals against their offsets along the surface.
            let fit_numerator: Real =
                fluid().map(|n| weight(n) * tangential(n.r).dot(normals[n.j]) / -radius).sum();
            let fit_denominator: Real =
                fluid().map(|n| weight(n) * tangential(n.r).dot(n.r) / radius.powi(2)).sum();
            let own = particles[i].volume * kernel_norm(&self.physics);
            let kernel_sum = self.neighbors_after[i].iter().map(|n| n.w).sum::<Real>() + own;
            let protrusion = (Real::from(0.62) - kernel_sum).at_least(0.0) * 5.0;
            let fitted = (fit_numerator / (fit_denominator + 1e-3) + protrusion + at_wall[i])
                .clamp(-1.5, 1.5)
                / radius;
            let depth = 0.45 * spacing * self.factor(Term::CurvatureDepth);
            let curvature = fitted / (fitted * depth + 1.0) * (dimensions as f64 - 1.0);
            let pressure = curvature * (surface_tension * self.factor(Term::SurfaceTension));
            let acceleration = gradients[i] * (pressure * (-2.0 / (density * radius)));
            acceleration * (ramp(gradients[i].length(), 0.03, 0.1) * self.after.kick_dt)
        };
        (0..particles.len()).map(kick).collect()
    }
}
