//! Collisions of rigid bodies with walls, solids and each other, solved by sequential impulses.
//!
//! Contacts are speculative: one acts from the step before its gap closes, so that nothing penetrates.
//! Collisions are perfectly inelastic, with Coulomb friction.

use glam::DVec3;
use meniscus_kernels::layout::fluid::SphObject;

use super::shape::ShapeContext;
use super::solid::SolidState;

/// Coulomb's coefficient of friction.
const FRICTION: f64 = 0.3;
const ITERATIONS: usize = 12;
/// An overlap present at the start is removed by at most this many particle spacings per step.
const MAX_DEPENETRATION: f64 = 0.01;

struct BodyContact {
    /// Indices of the free body and of the solid that it touches.
    solids: [usize; 2],
    /// From the position of each of the two to the contact point.
    arms: [DVec3; 2],
    /// Points out of the second solid.
    normal: DVec3,
    /// The lowest normal velocity allowed; negative while a gap is still open.
    min_separation_speed: f64,
    /// Impulses accumulated over the iterations.
    normal_impulse: f64,
    friction_impulse: DVec3,
}

/// Changes the velocities of the free bodies so that none penetrates a solid within `dt`.
pub(crate) fn resolve(context: ShapeContext, solids: &mut [SolidState], dt: f64) {
    let mut contacts = find_contacts(context, solids, dt);
    for _ in 0..ITERATIONS {
        for contact in &mut contacts {
            let sides = contact.solids.into_iter().zip(contact.arms);
            let normal = contact.normal;
            let inverse_mass = |solids: &[SolidState], direction| {
                sides
                    .clone()
                    .filter_map(|(solid, arm)| {
                        Some(solids[solid].body.as_ref()?.inverse_effective_mass(arm, direction))
                    })
                    .sum::<f64>()
            };
            let relative = solids[contact.solids[0]].velocity_at(contact.arms[0])
                - solids[contact.solids[1]].velocity_at(contact.arms[1]);
            let normal_impulse = (contact.normal_impulse
                + (contact.min_separation_speed - relative.dot(normal)) / inverse_mass(solids, normal))
            .max(0.0);
            let sliding = relative - normal * relative.dot(normal);
            let friction_impulse = (contact.friction_impulse
                - sliding / inverse_mass(solids, sliding.normalize_or_zero()))
            .clamp_length_max(FRICTION * normal_impulse);
            let impulse = normal * (normal_impulse - contact.normal_impulse) + friction_impulse
                - contact.friction_impulse;
            (contact.normal_impulse, contact.friction_impulse) = (normal_impulse, friction_impulse);
            for ((solid, arm), sign) in sides.zip([1.0, -1.0]) {
                solids[solid].body.iter_mut().for_each(|body| body.apply_impulse(impulse * sign, arm));
            }
        }
    }
}

fn find_contacts(context: ShapeContext, solids: &[SolidState], dt: f64) -> Vec<BodyContact> {
    let spacing = context.spacing;
    let mut contacts = Vec::new();
    for (index, (own, body)) in
        solids.iter().enumerate().filter_map(|(index, solid)| Some((index, (solid, solid.body.as_ref()?))))
    {
        for (other, obstacle) in solids
            .iter()
            .enumerate()
            .filter(|&(other, solid)| other != index && solid.role == SphObject::SOLID)
        {
            let apart = context.domain.minimum_image(body.pose.position - obstacle.pose.position);
            let local = |arm: DVec3| obstacle.pose.rotation.inverse() * (apart + arm);
            let gap = |arm: DVec3| context.distance(&obstacle.shape, local(arm)) - body.contact_radius;
            // The margin is needed because a mesh's distance grid overestimates long distances a little.
            if gap(DVec3::ZERO) > 1.5 * own.bounding_radius + spacing {
                continue;
            }
            for arm in body.contact_points.iter().map(|&point| body.pose.rotation * point) {
                let gap = gap(arm);
                if gap < spacing / 2.0 {
                    let normal = obstacle.pose.rotation * context.normal(&obstacle.shape, local(arm));
                    let arm = arm - normal * body.contact_radius;
                    let min_separation_speed = (-gap).min(MAX_DEPENETRATION * spacing) / dt;
                    contacts.push(BodyContact {
                        solids: [index, other],
                        arms: [arm, apart + arm],
                        normal,
                        min_separation_speed,
                        normal_impulse: 0.0,
                        friction_impulse: DVec3::ZERO,
                    });
                }
            }
        }
    }
    contacts
}
